"""`agent_call`: one run of an agent in a sandbox of its own, of which only its words come back."""

from contextlib import aclosing

from razzou_harness.agents.contract import Agent, Brief, Result, agent_of
from razzou_harness.daemon.functions.caller import Caller
from razzou_harness.daemon.functions.paying import Tab
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.sandboxes import use_by
from razzou_harness.design.config import Config, Player
from razzou_harness.functions import Refused
from razzou_harness.network.policy import Role
from razzou_harness.sandbox.driver import Allowance, Call, Exit, Process
from razzou_harness.text import one_line

SAID_CHARS = 15_000
_PROMPT = "You work unattended, so nobody can answer a question. Only your last message is read, and no file is kept."
# It reaches no more than its caller does.
_NETWORKS: dict[str, Role] = {"architect": "architect", "manager": "manager", "reviewer": "manager"}


async def consult(
    parts: Parts, caller: Caller, tab: Tab, prompt: str, agent: str, model: str | None, timeout: int
) -> str:
    state, driver = parts.state, parts.driver
    player = _player(state.design.config, parts.sandboxes.agents[agent].name, model)
    found = agent_of(parts.sandboxes.agents, player)
    use = use_by(found, _NETWORKS.get(caller.role, "developer"))._replace(called=True)
    stored = {(key.provider, key.host) for key in await driver.keys.list()}
    if lacking := [each.host for each in parts.sandboxes.access(use).providers if (each.name, each.host) not in stored]:
        raise Refused(f"No key is stored for {lacking[0]}. The owner stores one with: harness keys set {lacking[0]}")
    turn, attempt = state.team.turns.get(caller.sandbox), state.attempts.get(caller.subject)
    commit = turn.commit if turn else attempt.base if attempt and attempt.base else state.trunk
    launch = found.launch(Brief("developer", player, _PROMPT, None, {}))
    async with parts.sandboxes.fresh(use, commit) as sandbox:
        for path, content in launch.files.items():
            await driver.put(sandbox, path, content)
        if found.model_host:
            usd = await tab.reserve_agent(sandbox, found.name, player.model, found.model_host)
            await driver.allow(sandbox, Allowance(usd, player.model, state.design.config.spend.prices, found.figures))
        env = {**launch.env, **state.design.config.sandbox.env, "HARNESS_ROLE": "helper"}
        await driver.start(sandbox, Process(launch.argv, timeout, env, prompt.encode(errors="replace"), 5))
        said, result, end = await _follow(parts, sandbox, found)
        if result.ending == "finished" and not end.timed_out:
            return said
        if found.model_host and (await driver.metered(sandbox)).exhausted:
            raise Refused(f"{agent} was stopped at its allowance of ${usd:.2f}. Give it less to do.")
    if end.timed_out:
        raise Refused(f"{agent} ran past its timeout of {timeout} s, and was stopped.")
    fix = f" The owner stores another with: harness keys set {found.model_host}" * (result.ending == "bad_key")
    raise Refused(f"{agent} ended early ({result.ending.replace('_', ' ')}): {one_line(result.detail, 1000)}{fix}")


def _player(config: Config, agent: str, model: str | None) -> Player:
    """With the project's settings for that agent, if it has any."""
    roles = config.roles
    own = next((each for each in (*roles.developer.players, *roles.manager.players) if each.agent == agent), None)
    if not own and agent == "command":
        raise Refused('The agent "command" runs roles.developer.command, and this project has none.')
    player = own or Player(agent=agent, effort=None)
    return player.model_copy(update={"model": model}) if model else player


async def _follow(parts: Parts, sandbox: str, agent: Agent) -> tuple[str, Result, Exit]:
    normalizer, said = agent.normalizer(), ""
    async with aclosing(parts.driver.follow(sandbox, 0)) as stream:
        async for item in stream:
            if isinstance(item, Call):  # it has no tools
                continue
            for entry in normalizer.flush() if isinstance(item, Exit) else normalizer.feed(item):
                if entry.kind != "notice":
                    said = f"{said}\n{entry.text}"[-SAID_CHARS:].strip() if entry.kind == "text" else ""
            if isinstance(item, Exit) or normalizer.complete:  # a CLI may linger after its result
                end = item if isinstance(item, Exit) else Exit(0, False, 0, "")
                return said, normalizer.result(end.code, end.tail), end
    raise Refused("Its sandbox ended.")

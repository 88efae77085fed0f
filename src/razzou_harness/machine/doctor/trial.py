"""Starts sandboxes as the roles' are started, and looks at what is inside."""

import asyncio
import fcntl
import secrets
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

from razzou_harness.agents.contract import Agent
from razzou_harness.machine.doctor.checkup import Checkup
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.players import BUILDERS, ROLES, Role, players
from razzou_harness.network.registries import discover_registries
from razzou_harness.sandbox.driver import Driver, NeedsRepair, Process, SandboxError, SandboxSpec, Unreachable
from razzou_harness.sandbox.images import image_of
from razzou_harness.text import listing

_OURS = {"git": "git --version", "bash": "bash --version"}
_FIXES = {
    "local": "Install that under /usr, or add its folder to toolchains in the machine's settings (docs/sandbox.md).",
    "openshell": "Add that to the agents' image, and run `harness doctor --build-images`.",
}


def trial(checkup: Checkup, usable: Collection[str]) -> Iterator[Finding]:
    """`usable` names the agents that have no finding of their own already."""
    checkup.drivers.folder.mkdir(0o700, parents=True, exist_ok=True)
    # Each agent is tried once for each of its keys, in the first role that has it.
    tries: dict[tuple[str, str | None], tuple[Role, Agent]] = {}
    for role in ROLES:
        for agent in checkup.agents_as(role):
            if agent.binary and agent.name in usable:
                tries.setdefault((agent.name, agent.model_host), (role, agent))
    with (checkup.drivers.folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # or two doctors would sweep away each other's sandbox
        yield from _builders(checkup, [(role, agent) for role, agent in tries.values() if role in BUILDERS])
        for agent in (agent for role, agent in tries.values() if role not in BUILDERS):
            yield _architect(checkup, agent)


def _builders(checkup: Checkup, tries: Sequence[tuple[Role, Agent | None]]) -> Iterator[Finding]:
    wanted = {name: test for stack in checkup.stacks for name, test in stack.programs.items()}
    for player in players(checkup.config):
        if player.agent == "command" and player.command and "/" not in player.command[0]:
            wanted |= _has(player.command[0])  # init.sh may install it
    needed, lacking, tests = dict(_OURS), [], wanted | _OURS
    for role, agent in tries or [("developer", None)]:
        own = _has(str(agent.binary)) if agent else {}
        lacking += checkup.use_driver(partial(_lacking, checkup, role, agent, tests | own))
        needed, tests = needed | own, {}
    fix = _FIXES[checkup.kind]
    if missing := [name for name in needed if name in lacking]:
        yield Finding("sandbox", "fail", f"it starts, but has no {listing(missing)}", fix)
        return
    runtime = "bubblewrap" if checkup.kind == "local" else "OpenShell"
    yield Finding("sandbox", "ok", f"one starts on {runtime}, with {listing(needed)}")
    if lacking:
        yield Finding("programs", "warn", f"a sandbox has no {listing(lacking)}", fix)
    elif wanted:
        yield Finding("programs", "ok", f"a sandbox has {listing(wanted)}")


def _architect(checkup: Checkup, agent: Agent) -> Finding:
    name, problem, fix = f"architect {agent.name}", f"a sandbox has no {agent.binary}", _FIXES[checkup.kind]
    try:
        if not checkup.use_driver(partial(_lacking, checkup, "architect", agent, _has(str(agent.binary)))):
            return Finding(name, "ok", f"a sandbox starts with {agent.binary}")
    except (NeedsRepair, Unreachable) as error:
        problem, fix = error.problem, error.fix
    except SandboxError as error:
        problem, fix = str(error), "Correct that, and run this again."
    return checkup.lack(name, ["architect"], problem, fix)


def _has(program: str) -> dict[str, str]:
    return {program: f"command -v -- {shlex.quote(program)}"}


async def _lacking(
    checkup: Checkup, role: Role, agent: Agent | None, tests: dict[str, str], driver: Driver
) -> list[str]:
    # A missing role has a finding of its own, and a gateway would refuse the sandbox for it.
    aws, name = checkup.config.aws, f"doc-{secrets.token_hex(6)}"
    has_role = bool(aws and any(key.provider == aws.provider for key in await driver.keys.list()))
    host, programs = (agent.model_host, (str(agent.binary),)) if agent else (None, ())
    access = checkup.access(role, discover_registries(checkup.drivers.folders.cache), host, with_aws=has_role)
    for left_over in await driver.list():
        await driver.delete(left_over)
    await driver.open()
    try:
        await driver.create(SandboxSpec(name, access, programs, image=image_of(checkup.config)))
        ends = await asyncio.gather(*(driver.exec(name, Process(("sh", "-c", test), 60)) for test in tests.values()))
    except BaseException:
        with suppress(SandboxError):  # the first error is the one to tell, and the next run sweeps
            await driver.delete(name)
        raise
    await driver.delete(name)
    return [program for program, end in zip(tests, ends, strict=True) if end.code]

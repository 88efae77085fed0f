"""An attempt up to the agent's launch: the base must be green, and the feature's own checks must fail."""

import asyncio
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from razzou_harness.agents.contract import agent_of
from razzou_harness.core import attempts, ledger, players
from razzou_harness.core.checks import AttemptChecks, attempt_checks
from razzou_harness.core.commands import Launch, Prepare
from razzou_harness.core.events import (
    AttemptEnded,
    AttemptPrepared,
    AttemptReadied,
    AttemptStarted,
    ChecksFlaked,
    Paused,
)
from razzou_harness.core.needs import START_ANEW
from razzou_harness.core.records import Failure, Hold, Pause
from razzou_harness.core.state import Attempt, State, plan_of
from razzou_harness.daemon import launches, limits, merging, spend, workspace
from razzou_harness.daemon.check_run import BASE, Subject
from razzou_harness.daemon.checking import Verdict, describe, fixable_by_developer, is_green, of_baseline, proof
from razzou_harness.daemon.installing import MISLEADS, after_init
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.recovery import accepted_at
from razzou_harness.daemon.sandboxes import use_by, use_for
from razzou_harness.daemon.transcript import Transcript
from razzou_harness.design.config import Player
from razzou_harness.git.run import TooLarge
from razzou_harness.roles import developer
from razzou_harness.sandbox.driver import FILES, ProgramMissing, SandboxGone
from razzou_harness.text import listing

_EARLIER_WORK = f"{FILES}/earlier-attempt.patch"
FRESH_FOR = 10  # times what getting ready took, so that doing it again costs a tenth at most
MAKE_WAY_SEC = 0.4  # at most, since at a crowded gate some work is always waiting


class _Base(NamedTuple):
    """Others land meanwhile, so the checks are chosen together with the commit."""

    commit: str
    checks: AttemptChecks


async def _player(parts: Parts, key: str) -> Player | None:
    """Pauses if nobody may start."""
    if not await parts.keys.check():
        return None
    player = limits.next_player(parts, players.developers(parts.state, key))
    if isinstance(player, Pause):
        parts.journal.record(Paused(pause=player))
        return None
    free = not agent_of(parts.sandboxes.agents, player).model_host
    return player if free or spend.may_start(parts, "developer") else None


async def launch(parts: Parts, command: Launch) -> None:
    key, attempt, run = command.subject, parts.state.attempts[command.subject], None
    if not (player := await _player(parts, key)):
        return
    agent = agent_of(parts.sandboxes.agents, player)
    same = (agent.name, player.model) == (attempt.agent, attempt.model)  # a usage limit may have come or gone
    try:
        if same and agent.model_host:
            run = await spend.reserve(parts, attempt.sandbox, agent, player.model, "developer", key, attempt.number)
            if not run:
                return
    except SandboxGone:
        same = False
    facts = {name: getattr(attempt, name) for name in ("sandbox", "base", "agent", "failed_before", "policy_digest")}
    prepared = AttemptPrepared(feature=key, attempt=attempt.number, proof=attempt.proof, run=run, **facts)
    parts.journal.record(prepared if same else attempts.withdraw(attempt))


def in_the_way(state: State) -> bool:
    """An attempt that gets ready ahead of need begins when an agent ends, and would slow the start of its checks."""
    attempts = state.attempts.values()
    taken = sum(each.phase in ("running", "ready") for each in attempts)
    finished = (each.phase == "collecting" or (each.phase == "checking" and not each.built) for each in attempts)
    return state.swarming and taken >= state.design.config.swarm.max_developers and any(finished)


async def prepare(parts: Parts, command: Prepare) -> None:
    state, key = parts.state, command.subject
    if not (player := await _player(parts, key)):
        return
    if key not in state.attempts:
        parts.journal.record(AttemptStarted(feature=key, attempt=state.features[key].launched + 1))
    if in_the_way(state):
        with suppress(TimeoutError):
            async with asyncio.timeout(MAKE_WAY_SEC):
                await parts.journal.until(lambda: not in_the_way(state))
    attempt, commit, checks = state.attempts[key], state.base(plan_of(key)), attempt_checks(state, key)
    if state.merging(plan_of(key)) == key:
        commit = (await merging.merged(parts, plan_of(key), commit, state.trunk)).commit
    folder = parts.project.attempt_folder(key, attempt.number)
    if (folder / "stream.jsonl").exists():  # from before the log was lost; it would be taken for this attempt's
        shutil.rmtree(folder)
    transcript = Transcript(folder)

    async def once(first: Verdict | None, cold: bool = False) -> Verdict | None:
        run = partial(_try, parts, attempt, player, _Base(commit, checks), transcript, first, cold)
        return await parts.absences.outlast(run, bool, transcript.note)

    try:
        # A flaky check or a registry's hiccup gets one more run before the owner is troubled.
        first = await once(None)
        verdict = first and await once(first)
        if verdict and (snapshot := verdict.snapshot) and not (verdict := await once(None, cold=True)):
            parts.snapshots.discard(snapshot.name, MISLEADS)
    except ProgramMissing as error:
        parts.journal.record(Paused(pause=Pause(reason="no_start", message=str(error))))
        return
    if verdict:
        branch = state.branch_of(plan_of(key)) if state.plans[plan_of(key)].head else state.branch
        message = f"{branch} fails before any work on {key}. Commit a repair, or resume to try again."
        message += f"\n{describe(verdict, branch)}"
        failure = Failure(cause="baseline_failed", message=message, results=tuple(verdict.failed))
        fixable = bool(state.plans[plan_of(key)].head) and fixable_by_developer(verdict)
        hold = Hold(reason="failing", message=message, command="harness resume", fixable=fixable)
        parts.journal.record(AttemptEnded(feature=key, attempt=attempt.number, failure=failure, hold=hold))


async def _try(
    parts: Parts,
    attempt: Attempt,
    player: Player,
    start: _Base,
    transcript: Transcript,
    first: Verdict | None,
    cold: bool,
) -> Verdict | None:
    """Records how it went, unless the base is broken: then it gives the verdict."""
    state, key, agent = parts.state, attempt.feature, agent_of(parts.sandboxes.agents, player)
    (base, checks), began = start, parts.clock.now()
    transcript.note(f"Attempt {attempt.number} of {key} starts from {base[:12]}.")
    async with after_init(parts, use_by(agent), Subject(base, base, state.design, transcript, cold)) as run:
        sandbox = run.sandbox
        passed = proof(parts, await parts.mirror.tree(base), checks.standing)  # only now is its image known
        joins = state.merging(plan_of(key)) == key  # then init.sh may fail: a manifest with markers installs nothing
        if (joins or not run.broken) and (left := await workspace.note_init(parts.driver, sandbox)):
            transcript.note(f"init.sh left {listing(left)}. Put them in .gitignore, or a later change to them lands.")
        fix = state.fix(key)  # it has no check to fail first, and may be there because the branch is red
        if not fix:
            transcript.note(f"Before the work, one of these must fail: {listing(check.id for check in checks.own)}.")
            await run.run([*checks.project, *checks.own] if is_green(state, passed) else checks.all)
        own = [result for result in run.results if any(result.id == check.id for check in checks.own)]
        baseline = Verdict(tuple(r for r in run.results if r not in own), await run.refusals(), run.snapshot)
        if baseline.failed and not joins:
            return baseline
        if first:
            parts.journal.record(ChecksFlaked(checks=tuple(result.id for result in first.failed), feature=key))

        failing = tuple(result.id for result in own if not result.passed)
        if not (failing or attempt.rebuild or fix):
            passing = listing(result.id for result in own)
            reason = f"Its checks pass before any work ({passing})" if passing else "It has no pre-merge check"
            message = f"{reason}, so nothing could show that it was built. Commit a check that fails without it."
            if key in await accepted_at(parts.mirror, base):
                message = f"Git has it as accepted, so the event log is an older copy. Make a new one: {START_ANEW}"
            failure = Failure(cause="already_passing", message=message)
            parts.journal.record(AttemptEnded(feature=key, attempt=attempt.number, failure=failure))
            return None

        parts.sandboxes.expect(use_for(checks.all))
        await workspace.hand_over(parts.driver, sandbox, agent.skills_dir)
        await _brief(parts, attempt, player, start, sandbox, transcript.folder)
        now = parts.clock.now()
        parts.journal.record(
            AttemptReadied(
                feature=key,
                attempt=attempt.number,
                sandbox=sandbox,
                base=base,
                agent=agent.name,
                failed_before=failing,
                policy_digest=parts.sandboxes.access(use_by(agent)).digest,
                proof="" if fix or is_green(state, passed) else of_baseline(passed),
                model=player.model,
                fresh_until=now + FRESH_FOR * (now - began),
            )
        )
        return None


async def _brief(parts: Parts, attempt: Attempt, player: Player, start: _Base, sandbox: str, folder: Path) -> None:
    state, key, base = parts.state, attempt.feature, start.commit
    (progress,), files = await parts.mirror.read([f"{base}:{ledger.FILE}"]), {}
    with suppress(TooLarge):
        if (saved := state.features[key].budget.saved_work) and (patch := await parts.mirror.patch(*saved)):
            files[_EARLIER_WORK] = patch
    task = developer.task(
        state, attempt, start.checks, (progress or b"").decode(errors="replace"), next(iter(files), None)
    )
    env = {"HARNESS_FEATURE": key, "HARNESS_ATTEMPT": str(attempt.number), BASE: base}
    minutes = state.design.config.roles.developer.attempt_timeout_minutes
    assignment = launches.Assignment("developer", player, task, minutes, base, env, files)
    await launches.stage(parts, sandbox, folder, assignment)

"""Checks an attempt's candidate, and finds whose fault a failure is."""

from collections.abc import Sequence

from razzou_harness.core.checks import AttemptChecks, attempt_checks
from razzou_harness.core.commands import Judge
from razzou_harness.core.events import AttemptEnded, CandidateBuilt, CandidateFailed, CandidateReady
from razzou_harness.core.gate.line import ahead_of
from razzou_harness.core.gate.steps import begun
from razzou_harness.core.records import Built, Candidate, Failure, Hold
from razzou_harness.core.state import Attempt, State, plan_of
from razzou_harness.daemon import installing, tfplan
from razzou_harness.daemon.candidate import Refused, build
from razzou_harness.daemon.check_run import TRIPWIRE
from razzou_harness.daemon.checking import Verdict, check_commit, describe, fixable_by_developer, is_green, proof
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.recovery.history import landings
from razzou_harness.daemon.sandboxes import CHECKS, use_by, use_for
from razzou_harness.daemon.transcript import Transcript
from razzou_harness.design.plans import TERRAFORM_PLAN, Check
from razzou_harness.git.run import TooLarge
from razzou_harness.sandbox.driver import CheckoutFailed
from razzou_harness.text import listing, one_line


async def judge(parts: Parts, command: Judge) -> None:
    state, key = parts.state, command.subject
    attempt, plan = state.attempts[key], plan_of(key)
    ahead = {each.feature: each.built for each in ahead_of(state, plan, key) if each.built}
    checks, joins = attempt_checks(state, key, ahead), state.merging(plan) == key
    trunk = next((each.trunk for each in ahead.values()), state.plans[plan].trunk or state.trunk)
    parent, trunk = command.head or trunk, state.trunk if joins else trunk
    gates = _unlisted_gates(state, {gate for each in ahead.values() for gate in each.gates})
    # The same commit as before a crash, so that what has passed on top of it stands.
    now = attempt.built.time if attempt.built and begun(state, command) else parts.clock.now()
    transcript = Transcript(parts.project.attempt_folder(key, attempt.number))
    parts.sandboxes.expect(use_for(checks.all))
    try:
        made, sensitive, protected = await build(parts, attempt, [parent, *[trunk] * joins], checks.all, gates, now)
        built = Built(old=command.head, commit=made.commit, trunk=trunk, epoch=command.epoch, gates=gates, time=now)
        if built != attempt.built:
            parts.journal.record(CandidateBuilt(feature=key, built=built))
        if len(state.attempts) == 1 and len(state.backlog.left[plan]) > 1:
            installing.expect(parts, use_by(parts.sandboxes.developers[0]), made.commit)
        on_top = f", on top of {listing(ahead)}" * bool(ahead)
        transcript.note(f"Checking {made.commit[:12]} in a fresh sandbox{on_top}:")
        verdict, flaky = await _check_fairly(
            parts, attempt, made.commit, trunk if joins else parent, checks, transcript
        )
    except Refused as refused:
        if refused.cause == "checks_failed" and parent != attempt.base and not joins:
            refused.message += await _unseen(parts, attempt.base, parent)
        failure, hold = _failure(attempt, refused), _hold(state, command, refused)
        if command.head and command.head != state.plans[plan].head:
            transcript.note(f"{refused.message} That counts only if the work ahead of it lands.")
            facts = {"old": command.head, "epoch": command.epoch, "failure": failure, "hold": hold}
            parts.journal.record(CandidateFailed(feature=key, **facts))
        else:
            transcript.note(refused.message)
            parts.journal.record(AttemptEnded(feature=key, attempt=attempt.number, failure=failure, hold=hold))
        return
    candidate = Candidate(
        kind="feature",
        plan=plan,
        feature=key,
        old=command.head,
        commit=made.commit,
        tree=made.tree,
        trunk=trunk,
        epoch=command.epoch,
        results=verdict.results,
        flaky=flaky,
        refusals=verdict.refusals,
        gates=gates,
        proof=proof(parts, made.tree, checks.all),
        sensitive=sensitive,
        protected=protected,
    )
    parts.journal.record(CandidateReady(candidate=candidate))


def _unlisted_gates(state: State, carried: set[str]) -> tuple[str, ...]:
    done = (name for name, action in state.actions.items() if action.state == "done" and not action.in_ledger)
    actions = state.design.actions
    return tuple(name for name in done if name not in carried and name in actions and actions[name].kind == "gate")


async def _unseen(parts: Parts, base: str, parent: str) -> str:
    """Its checks may have passed for its Developer."""
    others = await landings(parts.mirror, f"{base}..{parent}")
    return f" It was checked together with {listing(others)}, which its checkout didn't have." * bool(others)


def _failure(attempt: Attempt, refused: Refused) -> Failure:
    """A collision is nobody's fault, and git's word. So it is free however often it comes."""
    return Failure(
        cause=refused.cause,
        message=refused.message,
        results=tuple(refused.verdict.failed),
        refusals=attempt.refusals + refused.verdict.refusals,
        witnessed=bool(refused.files),
        files=refused.files,
    )


def _hold(state: State, command: Judge, refused: Refused) -> Hold | None:
    if refused.cause != "branch_broken":
        return None
    failures = describe(refused.verdict, state.branch_of(plan_of(command.subject)) if command.head else state.branch)
    message = f"{refused.message} Commit a repair, or resume to try again.\n{failures}"
    fixable = bool(command.head) and fixable_by_developer(refused.verdict)
    return Hold(reason="failing", message=message, command="harness resume", fixable=fixable)


async def _check_fairly(
    parts: Parts, attempt: Attempt, commit: str, parent: str, checks: AttemptChecks, transcript: Transcript
) -> tuple[Verdict, tuple[str, ...]]:
    """No feature is escalated on a snapshot's word. Earlier attempts aren't worth a whole install."""
    try:
        return await _check(parts, attempt, commit, parent, checks, transcript)
    except Refused as refused:
        if refused.cause == "checks_failed" and refused.verdict.snapshot and parts.state.used_up(attempt.feature, 1):
            transcript.note("That was its last attempt. Once more, without the snapshot:")
            if not (cold := await check_commit(parts, commit, parent, checks.all, transcript, cold=True)).failed:
                return cold, ()
        raise


async def _check(
    parts: Parts, attempt: Attempt, commit: str, parent: str, checks: AttemptChecks, transcript: Transcript
) -> tuple[Verdict, tuple[str, ...]]:
    """The passing run, and the checks that failed before it. An older check may be flaky, or broken by others."""
    own = {check.id for check in checks.own}
    flaky: tuple[str, ...] = ()
    for _ in range(2):
        try:
            verdict = await check_commit(parts, commit, parent, checks.all, transcript)
        except (CheckoutFailed, TooLarge) as error:
            async with parts.sandboxes.fresh(CHECKS, parent):  # raises if it isn't the attempt's doing
                raise Refused("error", f"Its files can't be checked out: {one_line(str(error), 500)}") from None
        failed = tfplan.causes([result.id for result in verdict.failed], checks.all)
        if not failed:
            return verdict, flaky
        if TRIPWIRE in failed:
            raise Refused("protected_files", verdict.failed[-1].output, verdict)
        if own.intersection(failed):
            await _doubt_parent(
                parts, attempt, parent, checks, [name for name in failed if name not in own], transcript
            )
            raise Refused("checks_failed", f"Checks failed: {listing(failed)}.", verdict)
        again = "The Terraform plan failed" if TERRAFORM_PLAN in failed else "Only older checks failed"
        transcript.note("Without the change, on its parent:" if flaky else f"{again}. Once more:")
        flaky = failed
    if parts.state.fix(attempt.feature):
        raise Refused("checks_failed", f"Checks failed: {listing(flaky)}.", verdict)
    planning = tfplan.needing(checks.own) if TERRAFORM_PLAN in flaky else []  # they alone may ask for the plan
    await _blame_parent(parts, attempt, parent, [*checks.standing, *planning], flaky, transcript)
    raise Refused("checks_failed", f"It broke what passed before: {listing(flaky)}.", verdict)


async def _doubt_parent(
    parts: Parts, attempt: Attempt, parent: str, checks: AttemptChecks, older: list[str], transcript: Transcript
) -> None:
    """A commit of the owner's may have broken everything under it, its own checks too."""
    moved = parent != attempt.base and not ahead_of(parts.state, plan_of(attempt.feature), attempt.feature)
    if older and moved and not is_green(parts.state, proof(parts, await parts.mirror.tree(parent), checks.standing)):
        transcript.note("Older checks failed too. Without the change, on its parent:")
        await _blame_parent(parts, attempt, parent, checks.standing, older, transcript)


async def _blame_parent(
    parts: Parts, attempt: Attempt, parent: str, checks: list[Check], failed: Sequence[str], transcript: Transcript
) -> None:
    before = await check_commit(parts, parent, parent, checks, transcript)
    if {result.id for result in before.failed}.issuperset(failed):
        message = f"{listing(failed)} fails on {parent[:12]} too, without {attempt.feature}."
        raise Refused("branch_broken", message, before)

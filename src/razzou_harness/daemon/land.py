"""The one place where a plan moves a branch, and only ever to a candidate."""

from razzou_harness.core.commands import Land
from razzou_harness.core.events import (
    AttemptEnded,
    CandidateDropped,
    Event,
    FeatureAccepted,
    PlanHeld,
    PlanMerged,
    PlanSynced,
)
from razzou_harness.core.merging import stands
from razzou_harness.core.records import Candidate, Failure, Hold, Receipt
from razzou_harness.core.state import Attempt, State
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.transcript import Transcript
from razzou_harness.forge.contract import ContentRefused, ForgeRefused, InTheWay

MOST_SYNCS = 5  # for one `harness merge`


async def land(parts: Parts, command: Land) -> None:
    state, candidate = parts.state, parts.state.plans[command.subject].landing
    assert candidate
    merging = candidate.kind == "merge"
    branch = state.branch if merging else state.branch_of(candidate.plan)
    attempt = state.attempts.get(candidate.feature or "")
    async with parts.observer.lock:
        try:
            await parts.observer.catch_up()
            if state.plans[candidate.plan].landing is not candidate:
                return
            wanted = candidate.epoch == state.epoch and not (attempt and attempt.halt) and stands(state, candidate)
            moved = wanted and await parts.forge.move(branch, candidate.old, candidate.commit)
        except (InTheWay, ForgeRefused) as error:
            if attempt and isinstance(error, ContentRefused):  # another attempt can leave that out
                failure = Failure(cause="error", message=str(error), refusals=attempt.refusals)
                parts.journal.record(AttemptEnded(feature=attempt.feature, attempt=attempt.number, failure=failure))
                return
            again = f"harness merge {candidate.plan}" if merging else "harness resume"
            hold = Hold(reason="in_the_way", message=f"{candidate.plan} has to wait. {error}", command=again)
            parts.journal.record(CandidateDropped(plan=candidate.plan, hold=hold))
            return
        if not moved and not await _already_there(parts, branch, candidate):
            parts.journal.record(CandidateDropped(plan=candidate.plan))
            await parts.observer.look_locked()
            return
        chasing = candidate.kind == "sync" and state.plans[candidate.plan].merge_requested
        if merging:
            await parts.observer.look_locked()  # so that what starts next builds on the new trunk
            if state.plans[candidate.plan].landing is not candidate:  # the look has recorded the merge
                return
        if candidate.feature:
            folder = parts.project.attempt_folder(candidate.feature, state.attempts[candidate.feature].number)
            Transcript(folder).note(f"Landed on {branch} as {candidate.commit[:12]}.")
        parts.journal.record(landed(state, candidate))
        if not moved:
            await parts.observer.look_locked()  # the owner may have built on it since
        if chasing:
            _limit_syncs(parts, candidate.plan)


def _limit_syncs(parts: Parts, plan: str) -> None:
    """A trunk that moves faster than the checks run would keep a merge going for good."""
    state, syncs = parts.state, parts.observer.syncs
    syncs[plan] += 1
    if syncs[plan] + state.behind(plan) > MOST_SYNCS and state.plans[plan].merge_requested:
        message = f"{plan} isn't merged: {state.branch} moved each time that its checks ran. Try when it is quieter."
        hold = Hold(reason="in_the_way", message=message, command=f"harness merge {plan}")
        parts.journal.record(PlanHeld(plan=plan, hold=hold))


async def _already_there(parts: Parts, branch: str, candidate: Candidate) -> bool:
    """A crash may have come between moving the branch and recording it."""
    head = (await parts.forge.branches(branch)).get(branch)
    if head is None:
        return False
    await parts.forge.fetch(head, branch)
    return await parts.mirror.contains(head, candidate.commit)


def landed(state: State, candidate: Candidate) -> Event:
    if candidate.feature:
        fix = state.fix(candidate.feature) is not None
        return FeatureAccepted(
            feature=candidate.feature, receipt=receipt(state.attempts[candidate.feature], candidate, fix)
        )
    if candidate.kind == "merge":
        return PlanMerged(plan=candidate.plan, commit=candidate.commit)
    return PlanSynced(plan=candidate.plan, commit=candidate.commit, trunk=candidate.trunk, epoch=candidate.epoch)


def receipt(attempt: Attempt, candidate: Candidate, fix: bool) -> Receipt:
    assert attempt.reviewer
    return Receipt(
        feature=attempt.feature,
        attempt=attempt.number,
        commit=candidate.commit,
        tree=candidate.tree,
        summary=attempt.summary,
        checks=candidate.results,
        failed_before=attempt.failed_before,
        rebuild=attempt.rebuild,
        flaky=tuple(dict.fromkeys(attempt.flaky + candidate.flaky)),
        reviewer=attempt.reviewer,
        agent=attempt.agent,
        model=attempt.usage.model,
        cost_usd=attempt.usage.cost_usd,
        input_tokens=attempt.usage.input_tokens,
        output_tokens=attempt.usage.output_tokens,
        policy_digest=attempt.policy_digest,
        refusals=attempt.refusals + candidate.refusals,
        fix=fix,
        sensitive=candidate.sensitive,
        protected=candidate.protected,
        review_note=attempt.review_note,
    )

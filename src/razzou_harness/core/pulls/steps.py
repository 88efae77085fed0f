"""From a finished plan or a submitted design to a merged pull request, and on to its deployment."""

import hashlib
from collections.abc import Iterator

from razzou_harness.core import merging, rounds
from razzou_harness.core.commands import AwaitCi, Diagnose, MergePull, Publish, PublishDesign, ReadEstimate, Step, Sync
from razzou_harness.core.events import Paused, PauseLifted
from razzou_harness.core.pulls.estimate import estimate, unread
from razzou_harness.core.pulls.events import MergeWithdrawn
from razzou_harness.core.records import Pause, PauseReason
from razzou_harness.core.reviews.outcome import obstacle, outcome
from razzou_harness.core.state import State
from razzou_harness.text import listing


def _digest(*texts: str | None) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]


def closed(state: State, name: str) -> bool:
    return name in state.pulls and state.pulls[name].pull.state == "closed"


def plan_version(state: State, name: str) -> str:
    plan, design = state.plans[name], state.design.plans[name]
    return _digest(plan.head, plan.summary, design.title, design.kind)


def green(state: State, name: str, commit: str | None) -> bool:
    """A repository may have no CI, if none is required."""
    ci = state.pulls[name].ci_of(commit) if name in state.pulls else None
    return bool(ci and (ci.state == "passed" or (ci.state == "absent" and not ci.missing)))


def why_not_green(state: State, name: str, commit: str | None) -> str:
    pull, ci = state.pulls[name].pull, state.pulls[name].ci_of(commit)
    if ci.state == "absent":
        fix = "See that Actions are on and the workflow is on the trunk, or correct github.requiredChecks."
        return f"{listing(ci.missing)} never ran on {pull.url}. {fix}"
    if ci.state == "failed":
        return f"CI fails on {pull.url}: {listing(job.name for job in ci.jobs if job.state != 'passed')}."
    return f"CI is still running on {pull.url}."


def ready(state: State, name: str) -> bool:
    """Of a validated plan: only its merge is left."""
    pull = state.pulls.get(name)
    if not pull or pull.published != plan_version(state, name) or closed(state, name) or pull.conflicts:
        return False
    current = not (state.design.config.own_ci and state.behind(name))
    return current and green(state, name, state.plans[name].head) and not rounds.unheard(state, name)


def deliver(state: State, name: str) -> Iterator[Step]:
    """For a plan that is built and validated."""
    plan, pull = state.plans[name], state.pulls.get(name)
    assert plan.head
    if closed(state, name) or (state.managed and plan.summary is None and not plan.merge_requested):
        return
    if pull and pull.pull.merge:
        yield AwaitCi(name)  # the observer is about to record it
        return
    if not pull and state.behind(name) and not plan.just_synced:
        yield Sync(name, plan.head, state.epoch)
        return
    if not pull or pull.published != plan_version(state, name):
        yield Publish(name, plan_version(state, name))
        return
    ci = pull.ci_of(plan.head)
    # Each push starts CI anew and dismisses approvals. So a running CI is left to finish, and on a team's trunk, which
    # moves all day, only a conflict is reason enough.
    if state.behind(name) and (pull.conflicts or (state.design.config.own_ci and ci.state != "pending")):
        yield Sync(name, plan.head, state.epoch)
    elif ci.state == "failed":
        yield Diagnose(name, ci.version)
    elif green(state, name, plan.head):
        yield from (_asked_for if plan.merge_requested else _unasked)(state, name, plan.head)
    elif plan.merge_requested:
        yield MergeWithdrawn(plan=name, why=why_not_green(state, name, plan.head))
    elif ci.state == "pending":
        yield AwaitCi(name)


def _asked_for(state: State, name: str, head: str) -> Iterator[Step]:
    """The table doesn't bind the owner. The statuses do: with an admin's token, the forge would pass over them."""
    if state.swarming and obstacle(state, name):
        way = "`harness switches` can turn that reviewer off."
        yield MergeWithdrawn(plan=name, why=f"{outcome(state, name).reason} {way}")
    elif state.swarming and (lacking := merging.statuses(state, name)):
        yield MergeWithdrawn(plan=name, why=lacking.reason)
    elif outcome(state, name).state == "passed":
        yield MergePull(name, head, state.trunk)


def _unasked(state: State, name: str, head: str) -> Iterator[Step]:
    turn = merging.ruling(state, name).turn
    if job := unread(state, name):
        yield ReadEstimate(name, head, job)
    elif turn == "daemon":
        yield MergePull(name, head, state.trunk)
    elif turn == "forge" or estimate(state, name).state == "awaited":
        yield AwaitCi(name)


def deploy(state: State, name: str) -> Iterator[Step]:
    """For a merged plan. Plans share their deployment, so one at a time sees to its failure."""
    ci = state.plans[name].deploy
    if not ci or ci.state == "pending":
        yield AwaitCi(name)
    elif not state.halted and not any(
        (other.hold and other.hold.reason == "deploy") or (other.repair and not other.deployed)
        for key, other in state.plans.items()
        if key in state.design.plans and key not in state.dropped
    ):
        yield Diagnose(name, ci.version)


def design_version(state: State, name: str) -> str:
    submission = state.team.modules[name].submission
    assert submission
    return _digest(submission.commit, submission.summary, state.trunk)


def decide(state: State) -> Iterator[Step]:
    for name, module in state.team.modules.items() if state.hosted else ():
        if module.submission and name not in state.cancelled:
            pull = state.pulls.get(name)
            if not pull or pull.published != design_version(state, name):
                yield PublishDesign(name, design_version(state, name))
            elif pull.ci_of(module.submission.commit).state == "pending" and not pull.conflicts:
                yield AwaitCi(name)
    wanted = {pause.reason: pause for _, pause in reversed([*stoppages(state)])}
    reasons: tuple[PauseReason, ...] = ("pull_request", "deploy")
    for reason in reasons:
        if wanted.get(reason) != state.pauses.get(reason):
            yield Paused(pause=wanted[reason]) if reason in wanted else PauseLifted(reason=reason)


def stoppages(state: State) -> Iterator[tuple[str, Pause]]:
    """Troubles of one plan for which all work stops. Each pause lasts as long as its cause."""
    for name in state.design.plans if state.hosted else ():
        plan, hold = state.plans[name], state.plans[name].hold
        if plan.verified or name in state.dropped:
            continue
        if hold and hold.reason == "rewritten" and name in state.pulls:
            yield name, Pause(reason="pull_request", message=hold.message, command=hold.command)
        elif closed(state, name):
            ways = "resume to drop that fix" if plan.repair else f"`harness cancel {name}`, or resume to get a new one"
            message = f"The pull request of {name} was closed unmerged: {state.pulls[name].pull.url}"
            yield name, Pause(reason="pull_request", message=f"{message}\nReopen it, or {ways}.")
        elif hold and hold.round in ("ci", *rounds.AFTER_MERGE):
            reason: PauseReason = "pull_request" if hold.round == "ci" else "deploy"
            if hold.reason == "deploy" and not hold.fixable:
                yield name, Pause(reason=reason, message=hold.message)
            elif hold.fixable and rounds.limit(state, hold.round) and rounds.used_up(state, name, hold.round):
                message = f"{hold.message}\nIts fix rounds are used up. Resuming grants as many again."
                yield name, Pause(reason=reason, message=message)

"""Which reviews should be under way, what the forge should be told, and the fix rounds that a block opens."""

from collections.abc import Iterator

from razzou_harness.core import rounds
from razzou_harness.core.commands import Brief, Play, PostReview, Step
from razzou_harness.core.events import Cancelled
from razzou_harness.core.pulls import steps as pulls
from razzou_harness.core.pulls.estimate import estimate
from razzou_harness.core.reviews.outcome import obstacle, outcome, posting
from razzou_harness.core.reviews.records import Reviewer
from razzou_harness.core.reviews.standing import finished, head_of, required, review_of, standing, unposted, why_skipped
from razzou_harness.core.reviews.wording import guidance
from razzou_harness.core.state import State
from razzou_harness.core.team import turns
from razzou_harness.core.team.records import Item


def decide(state: State) -> Iterator[Step]:
    reviewers = required(state)
    due = {item: None for name in state.design.plans if reviewers and (item := _due(state, name))}
    playing = {sandbox: turn.item for sandbox, turn in state.team.turns.items() if turn.item.reviewer}
    for sandbox, item in playing.items():
        yield Play(sandbox, halt=not _wanted(state, item))
    busy = {item.subject for item in playing.values()}
    ready = [item for item in due if item.subject not in busy and _may_start(state, item)]
    for item in ready[: max(state.design.config.swarm.max_plans - len(playing), 0)]:
        yield Brief(item.subject, item)
    for subject, pull in state.pulls.items() if reviewers else ():
        # Only the full run shows whether a head changes infrastructure.
        complete = subject in state.team.modules or (finished(state, subject) and state.plans[subject].validated)
        if complete and pull.pull.state == "open" and (head := head_of(state, subject)):
            yield from (PostReview(subject, head, each) for each in reviewers if unposted(state, subject, each))
    for name in state.reviews.heads if state.swarming else ():
        if name in state.design.plans:
            yield from _rounds(state, name)


def _due(state: State, name: str) -> Item | None:
    """Advice is given whatever the first reviewer said. In Swarm that head wouldn't merge anyway."""
    if not finished(state, name):
        return None
    among = filter(None, [obstacle(state, name)]) if state.swarming else required(state)
    reviewer = next((each for each in among if standing(state, name, each) == "due"), None)
    return reviewer and Item(kind=reviewer, subject=name, version=state.plans[name].head or "")


def _wanted(state: State, item: Item) -> bool:
    name, reviewer = item.subject, item.reviewer
    current = reviewer in required(state) and finished(state, name) and state.plans[name].head == item.version
    return bool(current and reviewer and standing(state, name, reviewer) == "due")


def reviewable(state: State, name: str) -> bool:
    """Of a finished plan: as far as anyone knows, this very head would be merged."""
    plan, pull = state.plans[name], state.pulls.get(name)
    submitted = plan.summary is not None or not state.managed
    if not (plan.validated and submitted) or plan.hold or plan.landing or plan.merge_requested:
        return False
    if not state.hosted:
        return not (state.swarming and state.behind(name))
    return bool(pull and pull.pull.state == "open") and pulls.ready(state, name)


def _may_start(state: State, item: Item) -> bool:
    awaited = item.reviewer == "cost" and estimate(state, item.subject).state == "awaited"
    return not awaited and reviewable(state, item.subject) and turns.may_start(state, item)


def _rounds(state: State, name: str) -> Iterator[Step]:
    for reviewer, review in state.reviews.heads[name].reviews.items():
        if review.fix and review.fix == state.open_fix(name) and _released(state, name, reviewer):
            yield Cancelled(subject=review.fix)
    plan = state.plans[name]
    if not finished(state, name) or plan.hold or plan.merge_requested or outcome(state, name).state != "blocked":
        return
    # Its findings are posted first, since they belong to the head that the round will replace.
    if (blocker := obstacle(state, name)) and not posting(state, name):
        verdict = review_of(state, name, blocker).verdict
        assert verdict
        yield rounds.opening(state, name, blocker, "harness", guidance(blocker, verdict))


def _released(state: State, name: str, reviewer: Reviewer) -> bool:
    return reviewer not in required(state) or bool(why_skipped(state, name, reviewer))

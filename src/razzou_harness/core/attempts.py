"""Each attempt's steps up to the gate."""

from collections.abc import Iterator

from razzou_harness.core.commands import Collect, Develop, Prepare, Step
from razzou_harness.core.events import AttemptEnded
from razzou_harness.core.gate.line import must_sync, review_waits_for_owner
from razzou_harness.core.records import Cause, Failure
from razzou_harness.core.state import Attempt, State, module_of, plan_of

STUCK_FEATURES = 3  # from that many on, the trouble is hardly their own


def decide(state: State) -> Iterator[Step]:
    for attempt in state.attempts.values():
        yield from _advance(state, attempt)


def _advance(state: State, attempt: Attempt) -> Iterator[Step]:
    key = attempt.feature
    if attempt.phase == "landing":
        return  # its branch may have moved already; only landing can tell
    if state.design.definitions.get(key) != attempt.definition:
        yield _end(attempt, "design_changed", "The feature was redefined or removed.")
    elif attempt.halt and attempt.phase not in ("running", "collecting"):  # so its work is kept
        yield _end(attempt, attempt.halt.cause, attempt.halt.message)
    elif attempt.phase in ("starting", "ready"):
        # An outage interrupts nothing: the step waits it out.
        held = state.pauses.keys() - {"gateway_down"} or state.team.holds(module_of(key))
        # Its plan's first feature may have landed since, and brought a branch that lacks this design.
        outdated = attempt.epoch != state.epoch or must_sync(state, plan_of(key))
        if held or waits_for_owner(state, attempt) or outdated:
            yield withdraw(attempt)
        elif attempt.phase == "starting":
            yield Prepare(key, state.epoch)
    elif attempt.phase == "running":
        yield Develop(key, attempt.number, halt=attempt.halt is not None)
    elif attempt.phase == "collecting":
        yield Collect(key, attempt.number)
    elif attempt.failure:
        yield _end(attempt, attempt.failure.cause, attempt.failure.message, attempt.failure.witnessed)


def _end(attempt: Attempt, cause: Cause, message: str, witnessed: bool = False) -> AttemptEnded:
    failure = Failure(cause=cause, message=message, refusals=attempt.refusals, witnessed=witnessed)
    return AttemptEnded(feature=attempt.feature, attempt=attempt.number, failure=failure)


def withdraw(attempt: Attempt) -> AttemptEnded:
    return _end(attempt, "withdrawn", "Put back before its agent started.")


def waits_for_owner(state: State, attempt: Attempt) -> bool:
    if attempt.phase == "running":
        return False
    plan = plan_of(attempt.feature)
    errors = state.stuck and (stuck(state, plan) or state.stuck_on(attempt.feature))
    behind_merge = state.merging(plan) not in (None, attempt.feature)
    return bool(state.plans[plan].hold or errors or behind_merge or review_waits_for_owner(state, attempt))


def stuck(state: State, plan: str) -> bool:
    """On a step that keeps failing. In Swarm, one feature's doesn't stop the others."""
    steps = [step for step in state.stuck if f" {plan}/" in f"{step}/"]
    return len(steps) >= (STUCK_FEATURES if state.swarming else 1) or any(step.endswith(f" {plan}") for step in steps)

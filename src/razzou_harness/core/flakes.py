"""Which checks are known to be flaky."""

from razzou_harness.core import events as e
from razzou_harness.core.state import Flaky, State
from razzou_harness.design.plans import TERRAFORM_PLAN

CURED_AFTER = 20  # features that it passed at once


def apply(state: State, event: e.Event) -> None:
    match event:
        case e.ChecksFlaked():
            _count(state, event.checks)
            if attempt := state.attempts.get(event.feature or ""):
                attempt.flaky = event.checks
        case e.CandidateReady():
            _count(state, event.candidate.flaky)
        case e.FeatureAccepted(receipt=receipt):
            for name in {result.id for result in receipt.checks}.intersection(state.flaky).difference(receipt.flaky):
                state.flaky[name].passes_since += 1
                if state.flaky[name].passes_since >= CURED_AFTER:
                    del state.flaky[name]


def _count(state: State, checks: tuple[str, ...]) -> None:
    for name in checks:
        state.flaky[name] = Flaky(state.flaky.get(name, Flaky()).times + 1)


def known(state: State) -> dict[str, int]:
    """How often each has flaked, of those that the design still has."""
    if not state.flaky:
        return {}
    names = ("init.sh", TERRAFORM_PLAN)
    return {name: flaky.times for name, flaky in state.flaky.items() if name in names or name in state.design.check_ids}

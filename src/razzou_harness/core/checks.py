"""Which checks a commit is held to."""

from razzou_harness.core.state import State, plan_of
from razzou_harness.design.plans import Check


def own_checks(state: State, feature: str) -> list[Check]:
    return [check for check in state.design.features[feature].checks if check.phase == "pre-merge"]


def standing_checks(state: State, plan: str, building: str | None = None) -> list[Check]:
    """What must stay green on the plan's branch: the project's checks, and those of the accepted work in it."""
    return _checks(state, _accepted(state, plan, building), "pre-merge")


def post_deploy_checks(state: State, plan: str) -> list[Check]:
    return _checks(state, [key for key in _accepted(state, plan, None) if plan_of(key) == plan], "post-deploy")


def _accepted(state: State, plan: str, building: str | None) -> list[str]:
    design = state.design
    plans = [name for name in design.plans if name == plan or state.plans[name].merged]
    accepted = [key for name in plans for key in design.features_of(name) if state.features[key].accepted]
    # A feature that is being rebuilt has already replaced what it supersedes.
    rebuilt = [key for key in design.features_of(plan) if key == building or state.features[key].rebuild]
    superseded = {old for key in (*accepted, *rebuilt) for old in design.supersedes(key)}
    return [key for key in accepted if key not in superseded]


def _checks(state: State, features: list[str], phase: str) -> list[Check]:
    checks = [*state.design.config.checks, *(check for key in features for check in state.design.features[key].checks)]
    return [check for check in checks if check.phase == phase]

"""How events change pull requests, deployments and repairs."""

from razzou_harness.core import events as e
from razzou_harness.core.pulls import events as p
from razzou_harness.core.pulls.estimate import too_dear
from razzou_harness.core.pulls.steps import closed
from razzou_harness.core.records import Ci
from razzou_harness.core.rounds import AFTER_MERGE
from razzou_harness.core.state import PlanState, PullState, State, plan_of
from razzou_harness.core.team import events as t


def apply(state: State, event: e.Event) -> None:
    _pulls(state, event)
    _repairs(state, event)
    _self_merging(state, event)


def _pulls(state: State, event: e.Event) -> None:
    match event:
        case p.PullPublished(pull=pull):
            state.pull_numbers[pull.branch] = pull.number
            if event.subject in state.plans:
                state.plans[event.subject].overruled = False
            if event.new:
                # One that a lost log knew may have reviews of earlier commits, which have had their round.
                heard = [each.id for each in pull.objections if each.commit != pull.head]
                state.pulls[event.subject] = PullState(pull, event.version, heard=heard)
            state.pulls[event.subject].published = event.version
        case p.PullRead():
            state.pulls[event.subject].pull, state.pulls[event.subject].conflicts = event.pull, event.conflicts
        case p.CiRead(ci=ci):
            state.pulls[event.subject].ci = ci
            if plan := state.plans.get(event.subject):
                _lift(plan, "ci", ci)
                if ci.state == "passed":  # on a re-run, or after the owner's own repair
                    state.drop_fix(event.subject, "ci")
        case p.DeployRead(ci=ci):
            plan = state.plans[event.plan]
            plan.deploy = ci
            _lift(plan, "deploy", ci)
            if (ci.state == "passed" or ci.reverted) and plan.head is None:
                state.drop_fix(event.plan, "deploy")
        case p.MergeWithdrawn():
            state.plans[event.plan].merge_requested, state.plans[event.plan].refusal = False, event.why
        case e.MergeRequested():
            state.plans[event.plan].refusal = ""
        case e.FixOpened() if event.objections:
            state.pulls[plan_of(event.feature)].heard += event.objections
        case (
            p.PullForgotten(subject=name)
            | e.PlanMerged(plan=name)
            | t.DesignMerged(module=name)
            | t.DesignClosed(module=name)
        ):
            state.pulls.pop(name, None)
            state.stuck = {step: why for step, why in state.stuck.items() if not step.endswith(f" {name}")}
            if name in state.plans:
                state.plans[name].overruled = isinstance(event, p.PullForgotten)
        case t.DesignSubmitted(module=name) if name in state.pulls:
            if state.pulls[name].pull.branch != event.submission.branch:
                del state.pulls[name]
        case e.DesignRead() if not state.hosted:
            state.pulls.clear()


def _self_merging(state: State, event: e.Event) -> None:
    match event:
        case p.ExtrasRead():
            state.pulls[event.plan].extras, state.plans[event.plan].refused = event.extras, None
        case p.EstimateRead(pricing=pricing):
            usd = too_dear(state, event.plan) if pricing.usd is None else pricing.usd
            state.pulls[event.plan].pricing = pricing.model_copy(update={"usd": usd})
        case p.MergeWithdrawn() if event.refused:
            state.plans[event.plan].refused = event.refused
        case p.CiRead(subject=name) | p.PullRead(subject=name) | e.MergeRequested(plan=name) if name in state.plans:
            state.plans[name].refused = None
        case e.PlanReopened():
            state.plans[event.plan].undone = True
        case e.CheckoutCleared():
            state.plans[event.plan].hold = None
        case e.DesignRead():
            state.rules = None
        case p.RulesRead() if state.swarming:
            state.rules = event.rules
        case e.ModeSet():
            state.rules = None
            for plan in state.plans.values():
                plan.validated &= plan.infra is not None or not state.swarming
    if isinstance(event, p.RulesRead | e.Resumed | e.DaemonStarted):
        for plan in state.plans.values():
            plan.refused = None
            if state.swarming and plan.hold and plan.hold.reason == "in_the_way" and not state.hosted:
                plan.hold = None


def _lift(plan: PlanState, reason: str, ci: Ci) -> None:
    if plan.hold and plan.hold.reason == reason and plan.hold.version != ci.version:
        plan.hold = None


def _repairs(state: State, event: e.Event) -> None:
    match event:
        case e.FixOpened():
            name, _, round_id = event.feature.rpartition("/")
            plan = state.plans[name]
            if event.round in AFTER_MERGE:
                plan.repair, plan.shelved = f"fix/{name}-{round_id.removeprefix('fix')}", (plan.head, plan.trunk)
                plan.head, plan.trunk, plan.validated, plan.summary = None, None, False, event.guidance
                plan.rounds = {"deploy": plan.rounds["deploy"]}  # the others are each pull request's own
            plan.fixes[round_id].branch = plan.repair
        case e.PlanMerged():
            plan = state.plans[event.plan]
            if plan.repair:
                plan.head, plan.trunk = plan.shelved
            plan.repair, plan.deploy = None, None
        case e.PlanReopened() if state.plans[event.plan].repair:
            _abandon(state, event.plan)
        case e.Resumed():
            for name, plan in state.plans.items():
                _resume(state, name, plan)


def _resume(state: State, name: str, plan: PlanState) -> None:
    was_closed = closed(state, name) and name not in state.dropped
    plan.overruled = bool(plan.hold and plan.hold.reason == "rewritten")
    if plan.deploy and plan.deploy.state == "absent":
        plan.deploy = None  # it is waited for anew
    if plan.repair and (was_closed or plan.overruled):
        _abandon(state, name)
    elif was_closed:
        del state.pulls[name]
        plan.rounds.clear()


def _abandon(state: State, name: str) -> None:
    plan = state.plans[name]
    for key in [f"{name}/{round_id}" for round_id, fix in plan.fixes.items() if fix.branch == plan.repair]:
        state.features[key].accepted = False
        if key not in state.cancelled:
            state.cancelled.append(key)
        state.dropped.add(key)
    plan.head, plan.trunk = plan.shelved
    plan.repair, plan.hold, plan.overruled = None, None, False
    state.pulls.pop(name, None)


def end_empty_repairs(state: State, event: e.Event) -> None:
    """Its round was cancelled before anything landed."""
    if isinstance(event, e.Cancelled | e.AttemptEnded | p.DeployRead):
        for name, plan in state.plans.items():
            if plan.repair and plan.head is None and not plan.landing and not state.open_fix(name):
                _abandon(state, name)

"""How each event changes the state."""

from typing import get_args

from razzou_harness.core import cancelling, flakes, functions, players, recovery, rounds, spend
from razzou_harness.core import events as e
from razzou_harness.core.gate import apply as gate
from razzou_harness.core.pulls import apply as pulls
from razzou_harness.core.records import Charged, Hold, Interrupted, Pause
from razzou_harness.core.reviews import apply as reviews
from razzou_harness.core.state import ActionState, Attempt, Budget, FeatureState, Fix, PlanState, State, plan_of
from razzou_harness.core.team import apply as team
from razzou_harness.core.team import events as t
from razzou_harness.core.team import items

FREE_INTERRUPTIONS = 2  # an agent can fake one, so they can't all be free
# `resume` can't overrule these.
_LIFTED_BY_REPAIR = ("invalid_design", "missing_key", "gateway_down", "low_disk", "forge_down", "forge_access")


# The frequent events, which leave the backlog as it is but for the feature that they name.
_OF_ONE_FEATURE = {
    *(e.AttemptStarted, e.AttemptReadied, e.AttemptPrepared, e.AgentFinished, e.WorkCollected, e.AttemptEnded),
    *(e.CandidateBuilt, e.CandidateFailed, e.CandidateReady, e.AttemptApproved, e.FeatureAccepted),
    *(e.FeatureEscalated, e.FeatureRetried, e.RunSettled, e.AccountReported, e.ChecksFlaked),
    *(t.TurnStarted, t.TurnEnded, t.FeatureGuided, t.DeveloperAsked, t.DeveloperAnswered),
    *functions.EVENTS,
}


def apply(state: State, event: e.Event) -> None:
    key = getattr(event, "feature", None)
    # The end of a fix round, or of a cancelled feature, may change what else is cancelled.
    plain = not key or (key in state.design.places and key not in state.dropped and not state.fix(key))
    if not (narrow := plain and type(event) in _OF_ONE_FEATURE):
        state.forget_backlog()
    for rule in (
        _project,
        recovery.apply,
        functions.apply,
        spend.apply,
        players.apply,
        _attempts,
        gate.apply,
        _plans,
        _actions,
        flakes.apply,
        pulls.apply,
        cancelling.apply,
        pulls.end_empty_repairs,
        team.apply,
        reviews.apply,
    ):
        rule(state, event)
    gate.admit(state)
    if not narrow:
        state.forget_backlog()
    elif key:
        state.refile(key)


def _project(state: State, event: e.Event) -> None:
    match event:
        case e.DesignRead():
            state.loaded, state.digest, state.branch = event.design, event.digest, event.branch
            _define(state)
            _move_trunk(state, event.commit)
            _new_epoch(state)
        case e.TrunkMoved():
            _move_trunk(state, event.commit)
        case e.DesignRejected():
            state.seen = event.commit
            _pause(state, Pause(reason="invalid_design", message=event.message, command=event.command))
            _withdraw_merges(state)
        case e.Paused():
            _pause(state, event.pause)
        case t.TurnEnded() if event.pause:
            _pause(state, event.pause)
        case e.PauseLifted():
            state.pauses.pop(event.reason, None)
            if event.reason == "low_disk":
                state.stuck.clear()  # most likely for want of room
        case e.Resumed():
            state.pauses = {reason: pause for reason, pause in state.pauses.items() if reason in _LIFTED_BY_REPAIR}
            state.stuck.clear()
            for plan in state.plans.values():
                plan.rounds.clear()
                plan.hold = plan.hold if plan.hold and plan.hold.reason == "rewritten" else None
        case e.CapsSet():
            state.caps = event.caps
            _unready(state)
        case e.ModeSet():
            state.mode = event.mode
            for attempt in state.attempts.values():
                if attempt.phase in ("starting", "ready"):
                    attempt.epoch = -1  # it is put back, and the new mode chooses
        case e.StepFailed():
            state.stuck[event.step] = event.message
        case e.DaemonStarted():
            state.pauses.pop("stop_at", None)  # that was the last daemon's
            state.stuck.clear()  # a restart is often the repair
            _withdraw_merges(state)  # whoever asked has given up, or has seen an error
            _unready(state)  # a reboot takes sandboxes away


def _unready(state: State) -> None:
    for attempt in state.attempts.values():
        if attempt.phase == "ready":
            attempt.phase = "starting"


def _define(state: State) -> None:
    state.forget_design()
    for key in state.design.plans:
        state.plans.setdefault(key, PlanState())
    for key, definition in state.design.definitions.items():
        feature = state.features.setdefault(key, FeatureState(definition))
        if feature.definition != definition and not state.plans[plan_of(key)].merged:
            feature.rebuild, feature.accepted, feature.budget = feature.rebuild or feature.accepted, False, Budget()
        feature.definition = definition
    for key, plan in state.plans.items():
        plan.merge_requested = plan.merge_requested and key in state.design.plans and state.built(key)


def _move_trunk(state: State, commit: str) -> None:
    state.trunk = state.seen = commit
    state.pauses.pop("invalid_design", None)
    for name, plan in state.plans.items():
        if plan.hold and not _outlasts_trunk(state, name, plan.hold):
            plan.hold = None


def _withdraw_merges(state: State) -> None:
    for plan in state.plans.values():
        plan.merge_requested = False


def _new_epoch(state: State) -> None:
    state.epoch += 1
    for plan in state.plans.values():
        plan.validated = False


def _outlasts_trunk(state: State, name: str, hold: Hold) -> bool:
    """A new commit on the trunk may be the repair. But a trunk that moves all day must not undo each Manager's turn."""
    if hold.reason == "deploy":
        return state.deploys
    if hold.reason in ("ci", "conflict") and name in state.design.plans and state.hosted:
        item = items.trouble(state, name)
        return (hold.reason == "ci" and not state.design.config.own_ci) or bool(item and not items.parked(state, item))
    return hold.reason == "rewritten"


def _pause(state: State, pause: Pause) -> None:
    current = state.pauses.get(pause.reason)
    if not (current and current.until and pause.until and current.until > pause.until):
        state.pauses[pause.reason] = pause


def _attempts(state: State, event: e.Event) -> None:
    match event:
        case e.AttemptStarted():
            feature = state.features[event.feature]
            attempt = Attempt(event.feature, event.attempt, feature.definition, state.epoch, feature.rebuild)
            state.attempts[event.feature] = attempt
        case e.AttemptReadied():
            attempt = _set_up(state, event)
            attempt.phase, attempt.model, attempt.fresh_until = "ready", event.model, event.fresh_until
        case e.AttemptPrepared():
            _set_up(state, event).phase = "running"
            state.features[event.feature].launched = event.attempt
            state.features[event.feature].budget.unguided = False
            state.plans[plan_of(event.feature)].just_synced = False
        case e.AgentFinished():
            attempt = state.attempts[event.feature]
            attempt.phase, attempt.summary, attempt.usage = "collecting", event.summary, event.usage
            attempt.failure = event.failure
            if event.pause:
                _pause(state, event.pause)
        case e.WorkCollected():
            attempt = state.attempts[event.feature]
            attempt.phase, attempt.work, attempt.refusals = "checking", event.commit, event.refusals
            attempt.failure = attempt.failure or event.failure
            if event.empty:  # it must not take the place of an earlier attempt's saved work
                attempt.work = ""
        case e.AttemptEnded():
            attempt, feature = gate.turn_away(state, event), state.features[event.feature]
            state.plans[plan_of(event.feature)].hold_up(event.hold)
            if attempt.definition == feature.definition:
                _charge(feature.budget, attempt, event)
        case e.FeatureEscalated():
            state.features[event.feature].budget.escalated = True
        case e.FeatureRetried():
            state.grant(event.feature)
            state.features[event.feature].budget.note = event.note
        case e.FixOpened():
            name, _, round_id = event.feature.rpartition("/")
            plan = state.plans[name]
            hold = plan.hold
            log = hold.log if hold and hold.round == event.round else ""
            plan.fixes[round_id] = Fix(event.by, event.title, event.guidance, event.round, log)
            rounds.count(plan, event)
            # A round that doesn't take the trunk in would only meet the same conflict.
            if hold and (hold.reason == "ci" or (hold.fixable and hold.round in ("plan", event.round))):
                plan.hold = None
            state.outdate_summary(event.feature)
            _define(state)


def _set_up(state: State, event: e.AttemptReadied | e.AttemptPrepared) -> Attempt:
    attempt = state.attempts[event.feature]
    attempt.sandbox, attempt.base, attempt.agent, attempt.proof = event.sandbox, event.base, event.agent, event.proof
    attempt.failed_before, attempt.policy_digest = event.failed_before, event.policy_digest
    state.remember(event.proof)
    return attempt


def _charge(budget: Budget, attempt: Attempt, event: e.AttemptEnded) -> None:
    cause = event.failure.cause
    if attempt.work and cause != "no_change":
        budget.saved_work = (attempt.base, attempt.work)
    if event.failure.files:
        budget.collisions, budget.collided = budget.collisions + 1, event.failure.files
    if event.failure.witnessed:
        return
    if cause in get_args(Interrupted):
        budget.interruptions += 1
    if cause in get_args(Charged) or (cause in get_args(Interrupted) and budget.interruptions > FREE_INTERRUPTIONS):
        budget.charged, budget.failure = budget.charged + 1, event.failure
        budget.unguided, budget.guidance = cause != "rejected", ""  # a rejection is its own guidance
    elif cause == "already_passing":
        budget.escalated, budget.failure = True, event.failure


def _features_of(state: State, plan: str) -> dict[str, FeatureState]:
    return {key: feature for key, feature in state.features.items() if plan_of(key) == plan}


def _forget_fixes(state: State, plan: str) -> None:
    """They repaired a branch that is gone."""
    for key in [f"{plan}/{name}" for name in state.plans[plan].fixes]:
        state.features[key].accepted = False
        state.cancelled.append(key)
        state.dropped.add(key)


def _plans(state: State, event: e.Event) -> None:
    match event:
        case e.PlanSynced():
            state.plans[event.plan].advance(event.commit, event.trunk, event.epoch)
            state.plans[event.plan].just_synced = True
        case e.BranchMoved():
            # On a forge each needless merge of the trunk would start CI anew.
            epoch = state.plans[event.plan].epoch if state.hosted and event.trunk else -1
            state.plans[event.plan].advance(event.commit, event.trunk, epoch)
            state.plans[event.plan].hold, state.plans[event.plan].overruled = None, False
            state.drop_fix(event.plan, "conflict")  # the owner may have resolved it
            for feature in _features_of(state, event.plan).values() if event.commit is None else ():
                feature.rebuild, feature.commit = False, None  # its earlier build is gone, so it must fail first
            if event.commit is None:
                _forget_fixes(state, event.plan)
                state.plans[event.plan].protected = []
        case e.PlanHeld():
            state.plans[event.plan].hold_up(event.hold)
        case e.PlanValidated():
            plan = state.plans[event.plan]
            plan.validated, plan.infra = True, event.infra
            plan.protected = sorted({*plan.protected, *event.protected})
            state.remember(event.proof)
        case e.MergeRequested():
            state.plans[event.plan].merge_requested, state.plans[event.plan].hold = True, None
        case e.PlanMerged():
            plan = state.plans[event.plan]
            plan.merged, plan.merge_requested, plan.landing, plan.hold = event.commit, False, None, None
            state.drop_fix(event.plan)
            for key, feature in _features_of(state, event.plan).items():
                # The merge itself may have brought a new definition, which is read first. Merged work isn't rebuilt.
                feature.accepted |= feature.rebuild and key not in state.dropped
                feature.rebuild = False
            _new_epoch(state)
        case e.PlanReopened():
            plan = state.plans[event.plan]
            plan.merged, plan.verified, plan.hold = None, False, None
            _new_epoch(state)
        case e.PlanVerified():
            state.plans[event.plan].verified = True
        case e.PlanRecovered():
            merged = event.commit if event.merged else None
            state.plans[event.plan] = PlanState(head=event.commit, merged=merged, verified=event.merged)
            for key, (definition, attempt, commit) in event.accepted.items():
                state.features[key] = FeatureState(definition, attempt, True, commit, budget=Budget(charged=1))


def _actions(state: State, event: e.Event) -> None:
    match event:
        case e.ActionClaimed():
            state.actions[event.action] = ActionState("verifying")
        case e.ActionDone():
            action = state.design.actions.get(event.action)
            state.actions[event.action] = ActionState("done", minutes=(action and action.estimated_minutes) or 0)
        case e.ActionRefused():
            state.actions[event.action] = ActionState("refused", event.message)

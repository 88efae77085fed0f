"""The state as the owner sees it. Its JSON is public: add to it, and change nothing."""

from typing import Any

from razzou_harness.core import flakes
from razzou_harness.core.gate.line import line
from razzou_harness.core.gate.steps import window
from razzou_harness.core.hours import hours
from razzou_harness.core.merging import ruling
from razzou_harness.core.needs import needs
from razzou_harness.core.pulls.estimate import estimate
from razzou_harness.core.pulls.steps import ready
from razzou_harness.core.reviews import needs as reviews
from razzou_harness.core.reviews.outcome import outcome
from razzou_harness.core.state import State, module_of
from razzou_harness.core.team import items, turns
from razzou_harness.design.config import SpendConfig


def status(state: State) -> dict[str, Any]:
    plans = state.design.plans if state.loaded else {}
    actions, why = state.design.actions if state.loaded else {}, state.team.order
    return {
        "paused": [pause.model_dump(exclude={"command"}) for pause in state.pauses.values()],
        "mode": state.mode,
        "switches": state.switches.model_dump(),
        "trunk": {"branch": state.branch, "commit": state.seen},
        "modules": {name: _module(state, name) for name in modules(state)},
        "plans": {key: _plan(state, key) for key in plans},
        "features": _features(state) if state.loaded else {},
        "actions": {key: _action(state, key) for key in actions},
        "turns": [_turn(state, sandbox) for sandbox in state.team.turns],
        "called": [*state.spend.calls],
        "queued": _queued(state) if state.loaded else [],
        "managed": bool(state.loaded and state.managed),
        "flaky": flakes.known(state),
        "caps": state.caps.model_dump(),
        "spend": _spend(state),
        "usage": {host: account.model_dump() for host, account in state.accounts.items()},
        "needs": [need._asdict() | {"id": need.id, "why": why.get(need.id)} for need in needs(state)],
    }


def _spend(state: State) -> dict[str, Any]:
    caps = (state.design.config.spend if state.loaded else SpendConfig()).model_dump(by_alias=True, exclude={"prices"})
    running = [run.model_dump() for run in state.spend.open.values()]
    return {"totalUsd": state.spend.total_usd, "days": dict(state.spend.days), "caps": caps, "running": running}


def modules(state: State) -> list[str]:
    declared = (*state.design.plans, *state.design.actions) if state.loaded else ()
    return [*dict.fromkeys((*map(module_of, declared), *state.team.modules))]


def _module(state: State, name: str) -> dict[str, Any]:
    """One that the owner wrote has no title, and no state but `cancelled`."""
    module, time = state.team.modules.get(name), hours(state, name)
    design = module and module.submission and module.submission.model_dump(exclude={"work", "proof"})
    return {
        "state": "cancelled" if name in state.cancelled else module and module.phase,
        "title": module and module.title,
        "proposals": len(module.proposals) if module else 0,
        "accepted": module and module.accepted,
        "design": design,
        "pull": _pull(state, name, design["commit"]) if design else None,
        "ownerHours": state.team.hours.get(name),
        "ownerMinutes": time._asdict(),
    }


def _action(state: State, key: str) -> dict[str, Any]:
    facts = state.design.actions[key].model_dump(by_alias=True, exclude={"id", "verify"})
    return {"state": state.actions[key].state if key in state.actions else "open", **facts}


def _turn(state: State, sandbox: str) -> dict[str, Any]:
    item, waiting = state.team.turns[sandbox].item, turns.waits_for_owner(state, sandbox)
    return {"role": item.role, "kind": item.kind, "subject": item.subject, "sandbox": sandbox, "waiting": waiting}


def _queued(state: State) -> list[dict[str, Any]]:
    """What gets a turn as soon as one may start."""
    busy = {turn.item for turn in state.team.turns.values()}
    due = (item for item in items.live(state) if not (items.parked(state, item) or turns.given_up(state, item)))
    return [{"role": item.role, "kind": item.kind, "subject": item.subject} for item in due if item not in busy]


def plan_state(state: State, key: str) -> str:
    plan = state.plans[key]
    if plan.settled and state.deploys and not (plan.deployed or plan.verified):
        return "deploying" if not plan.deploy or plan.deploy.state == "pending" else "deploy_failed"
    if plan.settled:
        return "completed" if plan.verified else "verify_failed" if plan.hold else "verifying"
    if key in state.dropped:
        return "cancelled"
    if state.built(key):
        submitted = plan.validated and (plan.summary is not None or not state.managed)
        submitted = submitted and outcome(state, key).state in ("passed", "owner")
        if key in state.pulls:
            return "ready_to_merge" if submitted and not plan.hold and ready(state, key) else "pr_open"
        return "ready_to_merge" if submitted and not state.hosted else "validating"
    if state.open_fix(key):
        return "fixing"
    begun = plan.head or state.backlog.begun[key] or not state.backlog.left[key].isdisjoint(state.attempts)
    return "active" if begun else "pending"


def feature_state(state: State, key: str) -> str:
    feature = state.features[key]
    if key in state.attempts:
        return "in_progress"
    if key in state.dropped:
        return "cancelled"
    return "accepted" if feature.accepted else "escalated" if feature.budget.escalated else "pending"


def _plan(state: State, key: str) -> dict[str, Any]:
    plan, title = state.plans[key], state.design.plans[key].title
    facts = {"branch": state.branch_of(key), "head": plan.head, "merge": plan.merged, "summary": plan.summary}
    more = {"protected": [*plan.protected], "pull": _pull(state, key, plan.head), "gate": _gate(state, key)}
    word = plan_state(state, key)
    return {
        "state": word,
        "title": title,
        **facts,
        **more,
        "reviews": reviews.shown(state, key),
        **_merging(state, key, word),
    }


def _merging(state: State, key: str, word: str) -> dict[str, Any]:
    """Who has the next move, once nothing is left but the merge; and the cost estimate of its head."""
    found = ruling(state, key) if word == "ready_to_merge" else None
    usd = estimate(state, key).usd if key in state.pulls else None
    return {"merging": found and {"turn": found.turn, "reason": found.reason}, "monthlyUsd": usd}


def _gate(state: State, key: str) -> dict[str, Any]:
    words = {"built": "checking", "passed": "passed", "failed": "failed"}
    found = {place.attempt.feature: words.get(place.standing) for place in line(state, key)}
    queue = [{"feature": each, "state": found.get(each) or "waiting"} for each in state.plans[key].queue]
    return {"window": window(state, key), "queue": queue}


def _pull(state: State, subject: str, head: str | None) -> dict[str, Any] | None:
    if not (pull := state.pulls.get(subject)):
        return None
    return pull.pull.model_dump(include={"number", "url", "state"}) | {"ci": pull.ci_of(head).state}


def _features(state: State) -> dict[str, dict[str, Any]]:
    """A row that can't have changed is the same object as last time, and none is ever altered."""
    rows, outdated = state.backlog.rows, state.backlog.outdated
    moved = (key for key, attempt in state.attempts.items() if key in rows and rows[key]["phase"] != attempt.phase)
    for key in (*outdated, *moved) if rows else state.design.features:
        if (row := _feature(state, key)) != rows.get(key):
            rows[key] = row
    outdated.clear()
    return dict(rows)


def _feature(state: State, key: str) -> dict[str, Any]:
    feature, attempt = state.features[key], state.attempts.get(key)
    return {
        "state": feature_state(state, key),
        "attempts": feature.budget.charged,
        "commit": feature.commit if feature.accepted else None,
        "title": state.design.features[key].title,
        "collisions": 0 if feature.accepted else feature.budget.collisions,
        "phase": attempt.phase if attempt else None,
        "sandbox": attempt.sandbox if attempt and attempt.phase in ("running", "collecting") else None,
    }

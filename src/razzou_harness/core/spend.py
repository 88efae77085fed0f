"""What is spent and reserved. A run reserves its allowance at launch, and is settled by its sandbox's meter."""

from collections import Counter
from collections.abc import Collection, Iterator

from razzou_harness.core import events as e
from razzou_harness.core.commands import Settle
from razzou_harness.core.records import Cap
from razzou_harness.core.state import State
from razzou_harness.core.team.events import TurnEnded, TurnStarted

DAYS_KEPT = 7
CRUMB = 0.01  # less than this share of a cap would only buy an agent's first look around
REVIEWER_SHARE = 0.5
LEAST_SHARE = 0.1  # of a cap that Developers divide; with less, each would be stopped before it got anywhere


def apply(state: State, event: e.Event) -> None:
    spend = state.spend
    match event:
        case e.AttemptPrepared() | TurnStarted() if event.run:
            spend.open[event.sandbox] = event.run
        case e.AgentFinished() if state.attempts[event.feature].sandbox not in spend.open:
            spend.total_usd += event.usage.cost_usd or 0  # launched before there were meters
        case e.AgentFinished():
            spend.finished[state.attempts[event.feature].sandbox] = event.usage
        case TurnEnded() if event.sandbox in spend.open:
            spend.finished[event.sandbox] = event.usage
        case e.RunSettled():
            spend.finished.pop(event.sandbox, None)
            del spend.open[event.sandbox]
            spend.total_usd += event.metered.usd
            spend.days[event.run.day] = spend.days.get(event.run.day, 0) + event.metered.usd
            spend.days = dict(sorted(spend.days.items())[-DAYS_KEPT:])
        case e.DesignRead():
            state.pauses.pop("spend_cap", None)  # the cap may have been raised; if not, the next attempt meets it again


def decide(state: State) -> Iterator[Settle]:
    yield from map(Settle, sorted(state.spend.open.keys() - state.at_work()))


def settling(state: State) -> bool:
    """What such a run didn't use is about to be free again. One that can't be settled stays reserved in full.

    In Swarm some run is always ending, so only the reservation itself waits for that.
    """
    return not state.swarming and any(step.step not in state.stuck for step in decide(state))


def taken(state: State, day: str, freed: Collection[str] = ()) -> tuple[float, float]:
    """What is spent or reserved, on that day and in all. `freed` are sandboxes whose reservation doesn't count."""
    spend = state.spend
    reserved = [(run.day, run.allowance_usd or 0) for sandbox, run in spend.open.items() if sandbox not in freed]
    today = spend.days.get(day, 0) + sum(usd for its_day, usd in reserved if its_day == day)
    return today, spend.total_usd + sum(usd for _, usd in reserved)


def allowance(
    state: State, day: str, role: str = "developer", freed: Collection[str] = ()
) -> tuple[float | None, Cap | None]:
    """What a new run may spend, and the cap that says so. 0 if it may not start."""
    caps, (today, ever) = state.design.config.spend, taken(state, day, freed)
    # Of a cap that all runs share, a Developer leaves enough for the Manager to answer it, and an Architect, which
    # may wait long for the owner, enough for the rest of the team. So does a reviewer, which reads a whole plan.
    share = {"developer": 0.95 if state.managed else 1, "architect": 0.5, "reviewer": REVIEWER_SHARE}.get(role, 1)
    # Of equals the first wins: a total cap doesn't lift at midnight, and a run that had a whole attempt's is charged.
    limits: list[tuple[Cap, float | None, float]] = [
        ("attempt", caps.attempt_usd, 0),
        ("total", caps.total_usd, ever),
        ("day", caps.day_usd, today),
    ]
    crumb = CRUMB / 10 if role == "manager" else CRUMB
    left = [(cap - used if cap - used >= cap * crumb else 0, name) for name, cap, used in limits if cap]
    left = [
        (usd if name == "attempt" else min(usd * share, usd - _kept(state, role, name, usd)), name)
        for usd, name in left
    ]
    if role == "developer" and not caps.attempt_usd:
        rivals = _rivals(state)
        left = [(max(usd / rivals, min(usd, getattr(caps, f"{name}_usd") * LEAST_SHARE)), name) for usd, name in left]
    return min(left, key=lambda each: each[0], default=(None, None))


def _enough(state: State, cap: Cap) -> float:
    """To get somewhere."""
    caps = state.design.config.spend
    return float(caps.attempt_usd or getattr(caps, f"{cap}_usd") * LEAST_SHARE) / 2


def _kept(state: State, role: str, cap: Cap, left: float) -> float:
    """For the Manager. What each Developer leaves would be the next one's, so in Swarm it is a fixed sum."""
    if not (role == "developer" and state.swarming and state.managed):
        return 0
    return float(min(_enough(state, cap), getattr(state.design.config.spend, f"{cap}_usd") * LEAST_SHARE, left / 2))


def starts_short(state: State, day: str, role: str, live: Collection[str]) -> bool:
    """Other runs hold so much that this one would soon be stopped. They give back what they don't use."""
    if role == "architect" or not state.swarming:
        return False
    if role != "developer":  # a Developer may be waiting for its answer
        live = [name for name in live if state.spend.open[name].role in ("manager", "reviewer")]
    (usd, cap), (later, _) = allowance(state, day, role), allowance(state, day, role, live)
    return bool(cap and usd is not None and later and usd < min(later / 2, _enough(state, cap)))


def affordable(state: State) -> tuple[int, Cap] | None:
    """How many Developers' allowances fit in a shared cap, if that is fewer than may run."""
    config, caps = state.design.config, state.design.config.spend
    shared: list[tuple[float | None, Cap]] = [(caps.day_usd, "day"), (caps.total_usd, "total")]
    fits = [(max(round(usd / (caps.attempt_usd or usd * LEAST_SHARE)), 1), cap) for usd, cap in shared if usd]
    return min(fits) if fits and min(fits)[0] < config.swarm.max_developers else None


def _rivals(state: State) -> int:
    """The Developers that are about to start. The first must not take all, or they would run one after another."""
    phases = Counter(attempt.phase for attempt in state.attempts.values() if state.swarming)
    free = state.design.config.swarm.max_developers - phases["running"]
    return max(min(free, phases["starting"] + phases["ready"]), 1)

"""What is left of the design, filed so that a decision costs what the live work does.

It follows from the state and is never stored. An event of one feature refiles that one; any other drops it all.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from razzou_harness.core.state import State


class Backlog:
    def __init__(self, state: "State") -> None:
        design = state.design
        self._places, self._chains = design.places, design.chains if state.swarming else {}
        self.left: dict[str, set[str]] = {name: set() for name in design.plans}  # neither accepted nor cancelled
        self.ready: dict[str, list[str]] = {name: [] for name in design.plans}  # nothing else is awaited; by `rank`
        self.troubled: list[str] = []  # after a charged attempt, a collision or an escalation
        self.gates: set[str] = set()  # open, and in some feature's way
        self.begun: dict[str, set[str]] = {name: set() for name in design.plans}
        self.rows: dict[str, dict[str, Any]] = {}  # each feature's status, once that was asked for
        self.outdated: set[str] = set()  # of those
        self._open = {
            name
            for name in design.plans
            if not state.plans[name].settled
            and all(state.plans[each].merged for each in design.plan_dependencies(name))
        }
        for key in design.features:
            self._file(state, key)

    def rank(self, feature: str) -> tuple[int, int]:
        """In Swarm the longest chain goes first. Otherwise, and among equals, the order of the files holds."""
        return -self._chains.get(feature, 0), self._places[feature]

    def is_ready(self, feature: str) -> bool:
        ready = self.ready[feature.rpartition("/")[0]]
        return feature in ready[(at := bisect_left(ready, self.rank(feature), key=self.rank)) : at + 1]

    def refile(self, state: "State", feature: str) -> None:
        self.outdated.add(feature)
        for key in (feature, *(state.design.dependants[feature] if state.features[feature].accepted else ())):
            self._file(state, key)

    def _file(self, state: "State", key: str) -> None:
        plan, feature = key.rpartition("/")[0], state.features[key]
        budget, left = feature.budget, not (feature.accepted or key in state.dropped)
        (self.left[plan].add if left else self.left[plan].discard)(key)
        begun = feature.launched or budget.escalated or not left
        (self.begun[plan].add if begun else self.begun[plan].discard)(key)
        gates = state.open_gates(key) if left and state.design.actions else []
        self.gates.update(gates)
        ready = left and plan in self._open and not (budget.escalated or gates) and _supplied(state, key, plan)
        _keep(self.ready[plan], key, ready, self.rank)
        troubled = left and bool(budget.escalated or budget.charged or budget.collisions)
        _keep(self.troubled, key, troubled, self._places.__getitem__)


def _supplied(state: "State", key: str, plan: str) -> bool:
    """Another plan's feature reaches this plan's branch only through the trunk."""
    homes = ((other, other.rpartition("/")[0]) for other in state.design.feature_dependencies(key))
    return all(state.features[other].accepted if home == plan else state.plans[home].merged for other, home in homes)


def _keep(ordered: list[str], key: str, wanted: bool, rank: Callable[[str], Any]) -> None:
    at = bisect_left(ordered, rank(key), key=rank)
    ordered[at : at + (key in ordered[at : at + 1])] = [key] * wanted

"""What the log adds up to. Only `apply` changes it. It holds live work and totals, never history."""

import shlex
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from razzou_harness.core.backlog import Backlog
from razzou_harness.core.records import (
    Account,
    Built,
    Candidate,
    Caps,
    Ci,
    Extras,
    Failure,
    Hold,
    Mode,
    Pause,
    PauseReason,
    Pricing,
    Pull,
    Refusal,
    Round,
    Run,
    Switches,
    TrunkRules,
    Usage,
)
from razzou_harness.core.reviews.state import Reviews
from razzou_harness.core.team.state import Team
from razzou_harness.design.model import Design

Phase = Literal["starting", "ready", "running", "collecting", "checking", "reviewing", "landing"]
FIRST_WINDOW = 8
PROOFS_KEPT = 64


def plan_of(feature: str) -> str:
    return feature.rpartition("/")[0]


def module_of(key: str) -> str:
    return key.partition("/")[0]


def branch_of(plan: str) -> str:
    return f"plan/{plan}"


@dataclass
class Exchange:
    """A Developer's question to the Manager."""

    id: str
    question: str
    answer: str | None = None


@dataclass
class Fix:
    by: Literal["owner", "manager", "harness"]
    title: str
    guidance: str
    round: Round = "plan"
    log: str = ""  # of the failure that it is for
    branch: str | None = None  # of the Fix PR that it is part of


@dataclass
class Setback:
    """How an attempt failed on top of others at the gate."""

    old: str
    epoch: int
    failure: Failure
    hold: Hold | None


@dataclass
class Attempt:
    feature: str
    number: int
    definition: str
    epoch: int
    rebuild: bool
    phase: Phase = "starting"
    sandbox: str = ""
    base: str = ""
    agent: str = ""
    model: str = ""
    proof: str = ""  # of its baseline
    fresh_until: float = 0
    failed_before: tuple[str, ...] = ()
    policy_digest: str = ""
    summary: str = ""
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None
    work: str = ""  # its change, as one commit on `base`
    refusals: tuple[Refusal, ...] = ()
    built: Built | None = None
    candidate: Candidate | None = None  # `built`, once it has passed
    setback: Setback | None = None
    reviewer: str | None = None  # once approved; that survives a clean rebase
    checked: Candidate | None = None  # the last one that passed, which a review goes by
    review_note: str = ""
    flaky: tuple[str, ...] = ()  # in its baseline
    exchanges: dict[str, Exchange] = field(default_factory=dict)  # by the call that asked
    halt: Failure | None = None  # the Manager or the owner has stopped it


@dataclass
class Budget:
    """Belongs to one definition of a feature."""

    charged: int = 0
    interruptions: int = 0
    grants: int = 0
    escalated: bool = False
    failure: Failure | None = None  # the next attempt's guidance, with `note`
    note: str = ""
    saved_work: tuple[str, str] | None = None  # base and commit of the last attempt that left any
    unguided: bool = False  # the Manager has said nothing since the last failure
    guidance: str = ""
    permits: int = 0  # attempts beyond the budget that the Manager may grant
    collisions: int = 0
    collided: tuple[str, ...] = ()  # the files of the last one


@dataclass
class FeatureState:
    definition: str
    launched: int = 0
    accepted: bool = False
    commit: str | None = None
    rebuild: bool = False
    budget: Budget = field(default_factory=Budget)


@dataclass
class PlanState:
    head: str | None = None  # None until its first feature lands: till then it builds on the trunk itself
    trunk: str | None = None  # the trunk commit that `head` is known to contain
    epoch: int = -1  # at which it took that in
    just_synced: bool = False
    validated: bool = False
    queue: list[str] = field(default_factory=list)  # features whose work waits at the gate, the approved first
    window: int = FIRST_WINDOW  # how many of them are checked at once
    landing: Candidate | None = None
    hold: Hold | None = None
    merge_requested: bool = False
    merged: str | None = None
    verified: bool = False
    fixes: dict[str, Fix] = field(default_factory=dict)  # by "fix1"
    summary: str | None = None  # the Manager's, once it has submitted the plan as it stands
    protected: list[str] = field(default_factory=list)  # files that it changes; with any, only the owner may merge it
    rounds: dict[str, int] = field(default_factory=dict)  # fix rounds by kind, since the owner last stepped in
    # A merged plan whose deployment failed is repaired on a branch of its own. `head` is then that branch's.
    repair: str | None = None
    shelved: tuple[str | None, str | None] = (None, None)  # `head` and `trunk` as they were merged
    deploy: Ci | None = None
    overruled: bool = False  # a rewritten branch may be adopted, and a deleted one pushed again
    refusal: str = ""  # why its merge was last withdrawn
    refused: str | None = None  # the head that the forge wouldn't merge; the daemon tries again only after news
    undone: bool = False  # the owner once took its merge off the trunk
    infra: bool | None = None  # whether the head that was last validated changes iac/

    @property
    def settled(self) -> bool:
        """All its work is on the trunk."""
        return self.merged is not None and self.repair is None

    @property
    def deployed(self) -> bool:
        return self.deploy is not None and self.deploy.state == "passed"

    def advance(self, head: str | None, trunk: str | None, epoch: int) -> None:
        self.head, self.trunk, self.epoch = head, trunk, epoch
        self.landing, self.validated = None, False

    def hold_up(self, hold: Hold | None) -> None:
        if hold:
            self.hold, self.merge_requested = hold, False


@dataclass
class PullState:
    pull: Pull
    published: str
    ci: Ci | None = None
    conflicts: bool = False
    heard: list[str] = field(default_factory=list)  # objections that have been acted on
    extras: Extras | None = None
    pricing: Pricing | None = None

    @property
    def open_command(self) -> str:
        return f"xdg-open {shlex.quote(self.pull.url)}"

    def extras_of(self, commit: str | None) -> Extras:
        return self.extras if self.extras and self.extras.commit == commit else Extras(commit=commit or "")

    def ci_of(self, commit: str | None) -> Ci:
        return self.ci if self.ci and self.ci.commit == commit else Ci(commit=commit or "", state="pending")


@dataclass
class Flaky:
    times: int = 0
    passes_since: int = 0


@dataclass
class ActionState:
    state: Literal["verifying", "done", "refused"]
    message: str = ""
    in_ledger: bool = False
    minutes: int = 0  # as estimated when it was done; they stay spent if a redesign removes it


@dataclass
class PaidCall:
    """A host function's use of a model."""

    caller: str
    live: bool = True


@dataclass
class Spend:
    total_usd: float = 0
    days: dict[str, float] = field(default_factory=dict)  # the last few
    open: dict[str, Run] = field(default_factory=dict)  # by sandbox, until settled
    finished: dict[str, Usage] = field(default_factory=dict)  # likewise, since it may outlast its attempt
    calls: dict[str, PaidCall] = field(default_factory=dict)  # those of `open` that host functions made
    drawn: dict[str, float] = field(default_factory=dict)  # what each caller's have cost


@dataclass
class State:
    loaded: Design | None = None  # the last good design
    digest: str = ""
    branch: str = ""
    trunk: str = ""  # the newest trunk commit with a good design
    seen: str = ""  # the newest trunk commit
    # Counts what changes the set of checks: a new design, a merged plan. A branch from an older epoch takes the
    # trunk in before anything is judged on it, so it is never held to checks of work that it doesn't contain.
    epoch: int = 0
    pauses: dict[PauseReason, Pause] = field(default_factory=dict)
    mode: Mode = "manual"
    switches: Switches = field(default_factory=Switches)
    rules: TrunkRules | None = None  # read only in Swarm, and anew for each design
    caps: Caps = field(default_factory=Caps)
    spend: Spend = field(default_factory=Spend)
    # By caller and name: when each began, and what its caller had spent.
    pipelines: dict[str, dict[str, tuple[float, float]]] = field(default_factory=dict)
    accounts: dict[str, Account] = field(default_factory=dict)  # by the model's host
    stuck: dict[str, str] = field(default_factory=dict)
    plans: dict[str, PlanState] = field(default_factory=dict)
    features: dict[str, FeatureState] = field(default_factory=dict)
    attempts: dict[str, Attempt] = field(default_factory=dict)  # live ones, by feature
    actions: dict[str, ActionState] = field(default_factory=dict)
    proofs: list[str] = field(default_factory=list)  # digests of the latest passing check runs
    flaky: dict[str, Flaky] = field(default_factory=dict)  # by check
    cancelled: list[str] = field(default_factory=list)  # as the owner named them
    dropped: set[str] = field(default_factory=set)  # the plans and features that this leaves unbuilt
    pulls: dict[str, PullState] = field(default_factory=dict)  # live ones, by plan or by the module of a design
    pull_numbers: dict[str, int] = field(default_factory=dict)  # the last of each branch
    team: Team = field(default_factory=Team)
    reviews: Reviews = field(default_factory=Reviews)

    @cached_property
    def design(self) -> Design:
        """With each fix round as a feature of its plan."""
        assert self.loaded, "nothing is decided before a design is read"
        rounds = {
            f"{key}/{name}": (fix.title, fix.guidance)
            for key, plan in self.plans.items()
            for name, fix in plan.fixes.items()
        }
        return self.loaded.with_fixes(rounds) if rounds else self.loaded

    def forget_design(self) -> None:
        vars(self).pop("design", None)
        self.forget_backlog()

    @cached_property
    def backlog(self) -> Backlog:
        return Backlog(self)

    def forget_backlog(self) -> None:
        vars(self).pop("backlog", None)

    def refile(self, feature: str) -> None:
        if "backlog" in vars(self):
            self.backlog.refile(self, feature)

    @property
    def swarming(self) -> bool:
        return self.mode == "swarm"

    @property
    def most_checks(self) -> int:
        swarm = self.design.config.swarm
        return swarm.max_checks or swarm.max_developers

    @property
    def managed(self) -> bool:
        return self.design.config.roles.manager.agent != "none"

    @property
    def halted(self) -> bool:
        """Paused, but not just for an outage of the forge: a step waits that out, and so keeps its naps."""
        return bool(self.pauses.keys() - {"forge_down"})

    @property
    def hosted(self) -> bool:
        return self.design.config.hosted

    @property
    def deploys(self) -> bool:
        """Every merge is followed by a job that deploys it."""
        return self.hosted and self.design.config.terraform is not None

    def branch_of(self, plan: str) -> str:
        return self.plans[plan].repair or branch_of(plan)

    def has_architect(self, module: str) -> bool:
        playing = self.design.config.roles.architect.agent != "none"
        return playing and module in self.team.modules and module not in self.cancelled

    def design_undone(self, module: str) -> bool:
        """Its Architect's design was merged, and left the trunk again before any of it was."""
        merged = (key for key, plan in self.plans.items() if plan.merged)
        return self.team.modules[module].merged and module not in map(module_of, (*self.design.plans, *merged))

    def accepted(self, feature: str) -> bool:
        """For a key that the design may never have had."""
        return feature in self.features and self.features[feature].accepted

    def fix(self, feature: str) -> Fix | None:
        plan, _, name = feature.rpartition("/")
        return self.plans[plan].fixes.get(name)

    def _open_fixes(self, plan: str) -> dict[str, Fix]:
        fixes = {f"{plan}/{name}": fix for name, fix in self.plans[plan].fixes.items()}
        return {key: fix for key, fix in fixes.items() if not self.accepted(key) and key not in self.dropped}

    def open_fix(self, plan: str) -> str | None:
        """There is one at a time, but a conflict's goes ahead of another."""
        return self.merging(plan) or next(iter(self._open_fixes(plan)), None)

    def drop_fix(self, plan: str, *rounds: Round) -> None:
        """Cancels its open rounds of such a kind, or of any if none is named."""
        for key, fix in self._open_fixes(plan).items():
            if not rounds or fix.round in rounds:
                self.cancelled.append(key)
                self.dropped.add(key)

    def merging(self, plan: str) -> str | None:
        """Its open round, if that is to merge the trunk in. Nothing else of the plan moves meanwhile."""
        if not self.plans[plan].fixes:
            return None
        return next((key for key, fix in self._open_fixes(plan).items() if fix.round == "conflict"), None)

    def outdate_summary(self, feature: str) -> None:
        """Not for a round that only gets the same work through."""
        if not (fix := self.fix(feature)) or fix.round in ("plan", "review"):
            self.plans[plan_of(feature)].summary = None

    def remember(self, proof: str | None) -> None:
        if proof and proof not in self.proofs:
            self.proofs = [*self.proofs[1 - PROOFS_KEPT :], proof]

    def used_up(self, feature: str, more: int = 0) -> bool:
        budget = self.features[feature].budget
        return budget.charged + more >= self.design.config.roles.developer.max_attempts + budget.grants

    def grant(self, feature: str) -> None:
        """Ends its escalation, with one attempt left at least."""
        budget, limit = self.features[feature].budget, self.design.config.roles.developer.max_attempts
        budget.escalated, budget.unguided = False, False
        budget.grants = max(budget.grants, budget.charged + 1 - limit)

    def base(self, plan: str) -> str:
        return self.plans[plan].head or self.trunk

    def built(self, plan: str) -> bool:
        return plan not in self.dropped and not self.backlog.left[plan]

    def stale(self, plan: str) -> bool:
        return self.plans[plan].head is not None and self.plans[plan].epoch != self.epoch

    def behind(self, plan: str) -> bool:
        return self.plans[plan].head is not None and self.plans[plan].trunk != self.trunk

    def open_gates(self, feature: str) -> list[str]:
        gates = self.design.gates_of(feature)
        return [gate for gate in gates if gate not in self.actions or self.actions[gate].state != "done"]

    def stuck_on(self, subject: str) -> str | None:
        """The error of a step that keeps failing for this plan, one of its features, or this owner action."""
        return next((error for step, error in self.stuck.items() if f" {subject}/" in f"{step}/"), None)

    def at_work(self) -> set[str]:
        attempts = (attempt for attempt in self.attempts.values() if attempt.phase in ("running", "collecting"))
        calls = (name for name, call in self.spend.calls.items() if call.live)
        return {*(attempt.sandbox for attempt in attempts), *self.team.turns, *calls}

    def sandboxes(self) -> set[str]:
        """Those that must survive a restart, if only for their meter. Any other of this project is a left-over."""
        ready = (attempt.sandbox for attempt in self.attempts.values() if attempt.phase == "ready")
        return self.at_work().union(self.spend.open, ready)

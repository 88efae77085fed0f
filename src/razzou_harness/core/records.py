"""The values that events carry. They are stored, so a field may be added with a default but never changed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class Refusal(Record):
    """Requests of one kind that a sandbox's policy refused."""

    target: str
    reason: str
    count: int
    last: float


class Caps(Record):
    """What one sandbox may use. None is no cap."""

    cpus: float | None = None
    memory_mib: int | None = None
    processes: int | None = None


class CheckResult(Record):
    id: str
    exit: int
    duration_ms: int
    timed_out: bool = False
    output: str = ""  # its end, kept only for a failure

    @property
    def passed(self) -> bool:
        return self.exit == 0 and not self.timed_out

    @property
    def verdict(self) -> str:
        return "passed" if self.passed else "timed out" if self.timed_out else f"failed with exit {self.exit}"


class Usage(Record):
    """What a run cost, by the agent's own figures."""

    model: str | None = None
    cost_usd: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0


class Window(Record):
    """One of a subscription's usage windows."""

    name: str
    percent: float  # 100 if requests are being refused
    resets_at: float | None = None


class Figures(Record):
    """Where in its sandbox an agent's CLI logs each request's tokens, as JSON lines. Fields are dotted paths."""

    files: str  # a glob
    input: str
    output: str
    cache_read: str | None = None
    cache_write: str | None = None
    input_includes_cache: bool = False
    model: str | None = None
    request: str | None = None  # an id; of lines that share one, the last counts


class Metered(Record):
    """What a sandbox's requests to its model have cost so far."""

    usd: float = 0
    input_tokens: int = 0  # cache reads and writes included
    output_tokens: int = 0
    assumed: bool = False  # some model had no price, and was charged at the dearest
    exhausted: bool = False  # the allowance refused a request, or ended the agent
    from_log: bool = False  # by the CLI's log in the sandbox, which may leave calls out
    # The API's last answer, where the proxy itself saw it.
    last_answer: Literal["usage_limit", "overloaded", "unreachable"] | None = None
    resets_at: float | None = None


class Account(Record):
    """What a model's host has last said of the owner's subscription."""

    limited_until: float | None = None
    windows: tuple[Window, ...] = ()


Cap = Literal["attempt", "day", "total"]


class Run(Record):
    """One agent's time with its model, and what is reserved for that."""

    role: str
    subject: str
    attempt: int
    agent: str
    model: str
    host: str
    day: str  # on which it began, in the machine's time zone; all its cost counts there
    allowance_usd: float | None = None
    cap: Cap | None = None  # the one that set the allowance
    cap_usd: float | None = None  # the whole of that cap, at the launch


# The comments on these, and on the reasons for a pause, are the manual's tables, which `scripts/docs` writes.
Charged = Literal[
    "blocked",  # The Developer reported that it couldn't go on
    "timed_out",  # It met its deadline
    "no_report",  # It ended with no valid report
    "error",  # The agent failed, or its work couldn't be used
    "no_change",  # It changed nothing
    "protected_files",  # It changed what is protected
    "checks_failed",  # A check or `init.sh` failed on its work
    "over_budget",  # It used up `spend.attemptUsd`, or nearly all of the day's cap
    "looping",  # It kept repeating a call that fails
    "rejected",  # The Manager rejected it
    "aborted",  # The Manager stopped it
]
Interrupted = Literal[
    "usage_limit",  # The vendor reported a usage limit
    "model_outage",  # The model's API was overloaded or failing
    "conflict",  # Its work conflicts with what reached the branch meanwhile
    "sandbox_lost",  # Its sandbox is gone, as after a reboot
    "branch_broken",  # The branch broke under it
    "silent",  # The agent printed nothing for too long
    "over_share",  # In Swarm, it used up its share of the day's cap
]
Free = Literal[
    "no_start",  # The agent died before any output
    "bad_key",  # Its key was refused
    "design_changed",  # The feature was redefined or removed
    "baseline_failed",  # The checks failed before the work
    "already_passing",  # The feature's own checks passed before the work, so it is escalated
    "withdrawn",  # It was put back before its agent started
    "spend_cap",  # It met the day's or the total cap
    "cancelled",  # You cancelled it
    "cut_off",  # The machine slept, or lost its network
]
Cause = Charged | Interrupted | Free


class Failure(Record):
    """Why an attempt ended without landing."""

    cause: Cause
    message: str
    results: tuple[CheckResult, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    witnessed: bool = False  # an interruption that the harness saw too, so the agent didn't make it up
    files: tuple[str, ...] = ()  # in which it collided with what landed meanwhile


PauseReason = Literal[
    "owner",  # With `harness resume`
    "invalid_design",  # When a valid one is committed. Running work keeps the last good design
    "missing_key",  # With `harness keys set`. A key stored from another project is noticed within a minute
    "bad_key",  # With `harness keys set`
    "no_start",  # With `harness resume`, once the agent can start
    "usage_limit",  # A minute after the reported reset, or in an hour if there is none
    "model_outage",  # In 10 minutes, or sooner if the API couldn't be reached
    "gateway_down",  # Once OpenShell's gateway answers
    "spend_cap",  # When you commit a higher cap; the day's also at midnight
    "usage_ceiling",  # A minute after the usage window resets
    "stop_at",  # With `harness resume`, or the next `harness up`
    "manager",  # With `harness resume`, or once the item that the Manager left open is gone
    "offline",  # Once the network is back, or with `harness resume`
    "low_disk",  # Once there is room
    "forge_down",  # Once GitHub answers
    "forge_access",  # Once GitHub lets the harness in
    "pull_request",  # Once the closed, rewritten or red pull request is put right, or with `harness resume`
    "deploy",  # Once the deployment is put right, or with `harness resume`
]


class Pause(Record):
    """While there is one, nothing new starts. One with `until` lifts by itself."""

    reason: PauseReason
    message: str
    command: str = "harness resume"
    until: float | None = None


# What a fix round is for. `security` and `cost` are the reviewers of those names, and `review` a person.
Round = Literal["plan", "conflict", "ci", "deploy", "verify", "review", "security", "cost"]


class Hold(Record):
    """Stops one plan until the owner acts, or a fix round opens."""

    reason: Literal["failing", "conflict", "in_the_way", "rewritten", "ci", "deploy"]
    message: str
    command: str
    fixable: bool = False  # the work itself is at fault, so a fix round could repair it
    round: Round = "plan"
    version: str = ""  # of the CI runs that it is about
    log: str = ""  # of their failed jobs


class Job(Record):
    """The newest run of one CI job on a commit, or the newest status of one name."""

    name: str
    state: Literal["pending", "passed", "failed", "cancelled", "skipped"]
    id: str  # by which the forge finds its log; a re-run has another
    url: str = ""
    native: bool = True  # the forge's own CI ran it; anyone who may write can post the other kind


class Ci(Record):
    """What CI makes of a commit. `absent`: a job that counts has still not begun."""

    commit: str
    state: Literal["pending", "passed", "failed", "absent"]
    jobs: tuple[Job, ...] = ()  # those that count
    missing: tuple[str, ...] = ()
    reverted: bool = False  # of a deployment: the trunk no longer has what was to be deployed

    @property
    def version(self) -> str:
        """Changes with a re-run."""
        return " ".join(
            ["reverted" if self.reverted else self.state, *(job.id for job in self.jobs if self.state == "failed")]
        )


class Extras(Record):
    """What a commit shows besides CI, for Swarm: the required statuses, and the job `cost`."""

    commit: str
    jobs: tuple[Job, ...] = ()
    late: bool = False  # one of them is missing, long after CI has passed


class Pricing(Record):
    """What one run of the job `cost` made of a commit."""

    commit: str
    job: str
    usd: float | None = None  # the change in dollars a month
    why: str = ""  # if there is no figure


class TrunkRules(Record):
    """How the forge's rules for the trunk differ from Swarm's. With no `problem` they don't."""

    problem: str = ""
    command: str = ""


class Objection(Record):
    """A review that asks for changes and still stands, by someone who may write to the repository."""

    id: str
    reviewer: str
    commit: str
    text: str  # with its comments on lines, each under its file and line


class Pull(Record):
    number: int
    url: str
    branch: str
    head: str
    state: Literal["open", "closed", "merged"]
    merge: str | None = None  # the trunk's commit, once it is merged
    objections: tuple[Objection, ...] = ()


Mode = Literal["manual", "swarm"]


class Switches(Record):
    """What the owner has decided for Swarm. They can narrow what the config asks for, and never widen it."""

    infra_merges: Literal["owner", "daemon"] = "owner"
    fix_merges: Literal["owner", "daemon"] = "daemon"
    security_review: Literal["on", "off"] = "on"
    cost_review: Literal["on", "infra-only", "off"] = "on"


class Built(Record):
    """The commit that an attempt would land, before its checks. Those behind it at the gate are built on it."""

    old: str | None  # the branch's head, or the commit of the attempt ahead
    commit: str
    trunk: str  # the trunk commit that it contains
    epoch: int
    gates: tuple[str, ...] = ()  # whose ledger lines it carries
    time: float = 0  # with which it is built again, the same, after a crash


class Candidate(Record):
    """A commit whose exact tree passed its checks. Landing only moves a branch from `old` to it."""

    kind: Literal["feature", "sync", "merge"]  # onto the plan branch; the trunk into it; it into the trunk
    plan: str
    old: str | None  # None: the branch doesn't exist yet
    commit: str
    tree: str
    trunk: str  # the trunk commit that it contains
    epoch: int
    feature: str | None = None
    results: tuple[CheckResult, ...] = ()
    flaky: tuple[str, ...] = ()  # failed once, and passed when all ran again
    refusals: tuple[Refusal, ...] = ()
    gates: tuple[str, ...] = ()  # whose ledger lines it carries
    proof: str | None = None
    sensitive: tuple[str, ...] = ()  # existing tests that it changes, and build files that a check calls
    protected: tuple[str, ...] = ()  # changed, as protect.review allows
    unasked: bool = False  # a merge that the daemon decided on


class Receipt(Record):
    """The evidence for one accepted feature."""

    feature: str
    attempt: int
    commit: str
    tree: str
    summary: str
    checks: tuple[CheckResult, ...]
    failed_before: tuple[str, ...]
    rebuild: bool  # exempt from failing first
    flaky: tuple[str, ...]
    reviewer: str
    agent: str
    model: str | None
    cost_usd: float | None
    input_tokens: int
    output_tokens: int
    policy_digest: str
    refusals: tuple[Refusal, ...]
    fix: bool = False  # a fix round, which has no check of its own
    sensitive: tuple[str, ...] = ()
    review_note: str = ""
    protected: tuple[str, ...] = ()

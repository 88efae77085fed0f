"""The control API: `POST /v1/<name>` with one of these as its JSON body.

The reply is 200 and `{"message"}`, or an error status and `{"error"}`. The docstrings, and the texts beside the
fields, become the OpenAPI description. What is in `PUBLIC` may only be added to.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from razzou_harness.errors import HarnessError, InvalidInput, OwnerNeeded

MOST_CHARS = 20_000  # of a goal, message, answer or note


@dataclass(frozen=True)
class Request:
    pass


@dataclass(frozen=True)
class Pause(Request):
    """Start nothing new. A running agent finishes."""


@dataclass(frozen=True)
class Resume(Request):
    """Lift the pauses, and try again whatever had failed."""


@dataclass(frozen=True)
class Refresh(Request):
    """Look at the branches and the keys now."""

    key_stored: bool = False
    rules_set: bool = False  # at the forge


@dataclass(frozen=True)
class Retry(Request):
    """Give an escalated feature one more attempt, or take up again what was cancelled."""

    feature: Annotated[str, "An escalated feature, such as app/P1/F01, or a cancelled module, plan or feature."]
    note: Annotated[str, "Guidance for the Developer. What was cancelled takes none."] = ""


@dataclass(frozen=True)
class Merge(Request):
    """Merge a finished plan, or an Architect's design, into the trunk.

    The reply waits for the checks. The merge goes on if the client leaves.
    """

    plan: Annotated[str, "A plan, such as app/P1, or a design's branch, such as arch/app."]
    commit: Annotated[str | None, "Only for a design: the commit that you read. Any other is then refused."] = None


@dataclass(frozen=True)
class Done(Request):
    """Claim an owner action.

    The reply waits for its `verify`, and is 500 if that fails.
    """

    action: Annotated[str, "An owner action, such as app/A1."]
    note: Annotated[str, "A note to record with it."] = ""


@dataclass(frozen=True)
class Recover(Request):
    """Rebuild a lost event log."""


@dataclass(frozen=True)
class SetCaps(Request):
    """Set all the caps of new sandboxes.

    A cap that is left out is removed. `harness sandboxes caps` keeps the others, refuses more than this machine has,
    and says which caps won't be enforced.
    """

    cpus: Annotated[float | None, "CPUs. null: no cap."] = field(default=None, metadata={"ge": 0.5, "le": 1024})
    memory_mib: Annotated[int | None, "Memory, in MiB. null: no cap."] = field(
        default=None, metadata={"ge": 2**10, "le": 2**26}
    )
    processes: Annotated[int | None, "Processes and threads. null: no cap."] = field(
        default=None, metadata={"ge": 128, "le": 2**22}
    )


@dataclass(frozen=True)
class SetMode(Request):
    """Switch the mode.

    `harness mode` also sets the ruleset at GitHub. After this route, `harness github-setup` does.
    """

    mode: Annotated[Literal["manual", "swarm"], "Manual builds one feature at a time. Swarm builds many, and merges."]


@dataclass(frozen=True)
class SetSwitches(Request):
    """Set what Swarm merges by itself, and which reviewers run.

    A switch that is null or left out stays as it is.
    """

    infra_merges: Annotated[Literal["owner", "daemon"] | None, "Who merges infrastructure with no estimate."] = None
    fix_merges: Annotated[Literal["owner", "daemon"] | None, "Who merges the fix of a failed deployment."] = None
    security_review: Annotated[Literal["on", "off"] | None, "Whether the security reviewer runs."] = None
    cost_review: Annotated[Literal["on", "infra-only", "off"] | None, "What the cost reviewer runs on."] = None


@dataclass(frozen=True)
class NewModule(Request):
    """Start a module, with an Architect of its own."""

    module: Annotated[str, "Its id: up to 40 letters, digits and hyphens."]
    title: Annotated[str, "What it is, on one line."]
    goal: Annotated[str, "What the Architect starts from. By default, the title."] = ""
    owner_hours: Annotated[float | None, "The hours that its owner actions may take, 0 to 10000. null: any."] = None


@dataclass(frozen=True)
class Accept(Request):
    """Accept an Architect's proposal."""

    module: Annotated[str, "The Architect's module."]
    version: Annotated[int | None, "The proposal's number, from 1. null: the latest."] = None


@dataclass(frozen=True)
class Answer(Request):
    """Answer a question from an Architect or the Manager."""

    question: Annotated[str, "Its id, such as q1: the subject of its need in the status."]
    text: Annotated[str, "The answer, of up to 20,000 characters."]


@dataclass(frozen=True)
class Message(Request):
    """Write to the Manager, or to an Architect.

    To an Architect that has a question open, it is the answer.
    """

    text: Annotated[str, "The message, of up to 20,000 characters."]
    architect: Annotated[str | None, "The module whose Architect gets it. null: the Manager."] = None


@dataclass(frozen=True)
class SetHours(Request):
    """Set how many of the owner's hours a module's owner actions may take."""

    module: Annotated[str, "The module's id."]
    hours: Annotated[float | None, "From 0 to 10000. null, or left out: no limit."] = None


@dataclass(frozen=True)
class Revise(Request):
    """Start a fix round on a plan that isn't merged."""

    plan: Annotated[str, "A plan, such as app/P1."]
    note: Annotated[str, "The Developer's task, of up to 20,000 characters."]


@dataclass(frozen=True)
class Cancel(Request):
    """Stop a module, plan or feature, and what depends on it.

    Branches and saved work are kept.
    """

    subject: Annotated[str, "A module, plan or feature, such as app, app/P1 or app/P1/F01."]


@dataclass(frozen=True)
class Script(Request):
    """Run the owner's script. The message is its outcome, as JSON."""

    code: str
    id: str = ""


@dataclass(frozen=True)
class CallFunction(Request):
    """Call a host function as the owner. The arguments and the message are JSON."""

    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True)
class StopScript(Request):
    """End the script or call of that id."""

    id: str


def checked_length(name: str, text: str) -> str:
    if len(text) > MOST_CHARS:
        raise InvalidInput(f"The {name} has over {MOST_CHARS:,} characters. Commit it as a file, and name that file.")
    return text


def checked_hours(hours: float | None) -> float | None:
    """The command line asks too, since JSON couldn't carry nan or inf to the daemon."""
    if hours is not None and not 0 <= hours <= 10_000:
        raise InvalidInput(f"--owner-hours: {hours:g} is no number of hours. Give one from 0 to 10000.")
    return hours


def route(kind: type[Request]) -> str:
    return f"/v1/{kind.__name__.lower()}"


ROUTES: dict[str, type[Request]] = {route(kind): kind for kind in Request.__subclasses__()}
PUBLIC = {
    path: kind for path, kind in ROUTES.items() if kind not in (Refresh, Recover, Script, CallFunction, StopScript)
}
ERRORS: dict[int, type[HarnessError]] = {400: InvalidInput, 409: OwnerNeeded, 500: HarnessError}
# With this header (RFC 7240) unknown fields are ignored, so that a later release's command can talk to this daemon.
LENIENT = {"prefer": "handling=lenient"}

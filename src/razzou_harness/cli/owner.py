"""The owner's decisions."""

from typing import Annotated

import typer

from razzou_harness.api import requests
from razzou_harness.cli.common import (
    Dir,
    Json,
    Kind,
    PlanKey,
    ask,
    completer,
    current_status,
    find,
    find_branch,
    find_key,
    keys_of,
    named,
    project_of,
    say,
    section,
    set_going,
)
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import printable

_WORK: tuple[Kind, ...] = ("module", "plan", "feature")


def pause(context: typer.Context, dir: Dir = None) -> None:
    """Start nothing new. A running agent finishes."""
    say(ask(project_of(context, dir), requests.Pause()))


def resume(context: typer.Context, dir: Dir = None) -> None:
    """Lift pauses, and try again whatever had failed."""
    set_going(project_of(context, dir), requests.Resume())


def _retriable(status: Json) -> list[str]:
    larger = section(status, "module") | status["plans"]
    return [*status["features"], *(key for key, each in larger.items() if each["state"] == "cancelled")]


def retry(
    context: typer.Context,
    what: Annotated[
        str,
        typer.Argument(
            metavar="feature|plan|module",
            help="An escalated feature, or what you cancelled.",
            autocompletion=completer(_retriable),
        ),
    ],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Guidance for the Developer.")] = "",
    dir: Dir = None,
) -> None:
    """Give an escalated feature one more attempt, or take up again what you cancelled."""
    project = project_of(context, dir)
    status = current_status(project)
    larger = named(status, ("module", "plan"), what)
    # A feature may have the id of its module.
    revives = any(section(status, kind)[key]["state"] == "cancelled" for kind, key in larger)
    kind, key = find(project, ["feature"] if named(status, ["feature"], what) and not revives else _WORK, what)
    cancelled = section(current_status(project), kind)[key]["state"] == "cancelled"
    if kind != "feature" and not cancelled:
        raise HarnessError(f"{key} isn't cancelled. For one more attempt, name its escalated feature.")
    if cancelled and note:
        raise InvalidInput(f"--note: {key} is cancelled, and only an escalated feature takes a note. Leave it out.")
    set_going(project, requests.Retry(key, printable(note)))


def merge(
    context: typer.Context,
    what: Annotated[
        str,
        typer.Argument(
            metavar="plan|design",
            help="A plan such as app/P1, or a design's branch such as arch/app.",
            autocompletion=keys_of("plan", "design"),
        ),
    ],
    dir: Dir = None,
) -> None:
    """Merge a finished plan, or an Architect's design, into the trunk. If that has moved, checks run on the result."""
    project = project_of(context, dir)
    kind, key = find_branch(project, ("plan", "design"), what)
    carries_on = " The daemon goes on with the merge if you leave." if project.daemon() else ""
    slow = f"Running the checks of {key}.{carries_on}" if kind == "plan" else f"Merging {key}."
    say(ask(project, requests.Merge(key), slow))


def revise(
    context: typer.Context,
    plan: PlanKey,
    note: Annotated[list[str], typer.Argument(metavar="note", help="What should be different.")],
    dir: Dir = None,
) -> None:
    """Have a plan's work changed before you merge it. A Developer gets your note, and every check still has to pass."""
    project = project_of(context, dir)
    set_going(project, requests.Revise(find_key(project, "plan", plan), printable(" ".join(note))))


def cancel(
    context: typer.Context,
    what: Annotated[
        str,
        typer.Argument(
            metavar="module|plan|feature", help="Such as app, app/P1 or app/P1/F01.", autocompletion=keys_of(*_WORK)
        ),
    ],
    dir: Dir = None,
) -> None:
    """Stop a module, plan or feature, and what depends on it. Its branch and its work are kept."""
    project = project_of(context, dir)
    say(ask(project, requests.Cancel(find(project, _WORK, what)[1])))


def recover(context: typer.Context, dir: Dir = None) -> None:
    """Rebuild a lost .harness/ from the trunk, branches and pull requests, or take over the TypeScript tool's."""
    say(ask(project_of(context, dir), requests.Recover(), "Reading the trunk and the branches."))

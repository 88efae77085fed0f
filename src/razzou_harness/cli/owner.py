"""The owner's decisions."""

from typing import Annotated

import typer

from razzou_harness.api import requests
from razzou_harness.api.project import Project
from razzou_harness.cli.common import Dir, FeatureKey, PlanKey, ask, find_key, project_of, say


def _set_going(project: Project, request: requests.Request) -> None:
    message = ask(project, request)
    say(message if project.daemon() else f"{message} The daemon isn't running: `harness up` starts it.")


def pause(context: typer.Context, dir: Dir = None) -> None:
    """Start nothing new. A running agent finishes."""
    say(ask(project_of(context, dir), requests.Pause()))


def resume(context: typer.Context, dir: Dir = None) -> None:
    """Lift the pause, and try again whatever had failed."""
    _set_going(project_of(context, dir), requests.Resume())


def retry(
    context: typer.Context,
    feature: FeatureKey,
    note: Annotated[str, typer.Option(help="Guidance for the Developer.")] = "",
    dir: Dir = None,
) -> None:
    """Give an escalated feature one more attempt."""
    project = project_of(context, dir)
    _set_going(project, requests.Retry(find_key(project, "feature", feature), note))


def done(
    context: typer.Context,
    action: Annotated[str, typer.Argument(help="An owner action, such as app/create-account.")],
    note: Annotated[str, typer.Option(help="Kept in the event log.")] = "",
    dir: Dir = None,
) -> None:
    """Say that you have done an owner action. Its `verify` runs first."""
    say(ask(project_of(context, dir), requests.Done(action, note), f"Verifying {action}."))


def merge(context: typer.Context, plan: PlanKey, dir: Dir = None) -> None:
    """Merge a finished plan into the trunk. If the trunk has moved, the checks run on the result first."""
    project = project_of(context, dir)
    key = find_key(project, "plan", plan.removeprefix("plan/") if plan.count("/") > 1 else plan)  # or its branch
    carries_on = " The daemon goes on with the merge if you leave." if project.daemon() else ""
    say(ask(project, requests.Merge(key), f"Running the checks of {key}.{carries_on}"))


def recover(context: typer.Context, dir: Dir = None) -> None:
    """Rebuild a lost .harness/ from progress.txt on the trunk and the plan branches."""
    say(ask(project_of(context, dir), requests.Recover()))

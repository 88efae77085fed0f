"""`harness diff`."""

import os
from typing import Annotated

import typer

from razzou_harness.api.requests import Refresh
from razzou_harness.cli.common import Dir, ask, current_status, find_branch, keys_of, note, project_of
from razzou_harness.errors import InvalidInput
from razzou_harness.text import visible

_COLOURS = {"+": 32, "-": 31, "@": 36, "d": 1}  # "diff --git"


def diff(
    context: typer.Context,
    what: Annotated[
        str,
        typer.Argument(
            metavar="plan|feature|design",
            help="Such as app/P1, app/P1/F01, or the branch arch/app.",
            autocompletion=keys_of("plan", "feature", "design"),
        ),
    ],
    stat: Annotated[bool, typer.Option("--stat", help="Only list the files.")] = False,
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="For a feature: the saved work of this attempt.")
    ] = None,
    dir: Dir = None,
) -> None:
    """Show what a plan, a feature or an Architect's design changes."""
    project = project_of(context, dir)
    from razzou_harness.app.diff import Changes

    if project.daemon():
        ask(project, Refresh())  # so that it is what `merge` would take
    kind, key = find_branch(project, ("plan", "feature", "design"), what)
    if attempt and kind != "feature":
        raise InvalidInput(f"--attempt goes with a feature, and {key} is a {kind}.")
    changes = Changes(project, current_status(project))
    if kind == "feature":
        change = changes.of_feature(key, attempt)
    else:
        change = changes.of_plan(key) if kind == "plan" else changes.of_design(key)
    text = changes.text(change, stat=stat)
    note(f"{change.about}{':' if text else ', changes nothing.'}")
    coloured = os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for line in map(visible, text.split("\n")[:-1]):
        colour = coloured and _COLOURS.get(line[:1])
        print(f"\x1b[{colour}m{line}\x1b[0m" if colour else line)

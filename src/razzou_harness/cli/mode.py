"""The mode, and the owner's switches."""

from typing import Annotated, Literal

import typer

from razzou_harness.api import requests
from razzou_harness.cli.common import AsJson, Dir, ask, current_status, note, project_of, say, say_json, status_with


def mode(
    context: typer.Context,
    to: Annotated[
        Literal["manual", "swarm"] | None, typer.Argument(metavar="mode", help="Leave it out to print the mode.")
    ] = None,
    dir: Dir = None,
) -> None:
    """Show or switch the mode. Manual builds one feature at a time, and you merge. Swarm builds many, and merges."""
    project = project_of(context, dir)
    if to is None:
        say(current_status(project).get("mode", "manual"))  # an earlier release had no other
        return
    if "mode" not in current_status(project):  # either step may refuse, and must do so before any rule is changed
        ask(project, requests.Refresh())
        status_with(project, "mode")
    from razzou_harness.app.mode import switch

    switch(project.root, to, lambda request: say(ask(project, request)), note)


def switches(
    context: typer.Context,
    infra_merges: Annotated[
        Literal["owner", "daemon"] | None, typer.Option(help="Who merges infrastructure that has no cost estimate.")
    ] = None,
    fix_merges: Annotated[
        Literal["owner", "daemon"] | None, typer.Option(help="Who merges the fix of a failed deployment.")
    ] = None,
    security_review: Annotated[Literal["on", "off"] | None, typer.Option(help="The security reviewer.")] = None,
    cost_review: Annotated[Literal["on", "infra-only", "off"] | None, typer.Option(help="The cost reviewer.")] = None,
    as_json: AsJson = False,
    dir: Dir = None,
) -> None:
    """Show or set what Swarm merges by itself, and which reviewers run."""
    project = project_of(context, dir)
    message = ask(project, requests.SetSwitches(infra_merges, fix_merges, security_review, cost_review))
    if as_json:
        say_json(current_status(project)["switches"])
    else:
        say(message)

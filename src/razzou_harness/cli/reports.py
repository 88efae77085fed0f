"""Commands that only read."""

from typing import Annotated

import typer

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.cli.common import (
    AsJson,
    Dir,
    Json,
    current_status,
    find_key,
    nap,
    project_of,
    say,
    say_json,
    sound_log,
)
from razzou_harness.cli.hints import idle_hints
from razzou_harness.cli.wording import event_detail, event_line, receipt_lines, status_lines
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import printable

Follow = Annotated[bool, typer.Option("--follow", "-f", help="Keep printing what comes.")]


def status(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show the modules, plans and features, who is at work, and what needs you."""
    project = project_of(context, dir)
    with sound_log(project):
        found, daemon = current_status(project), project.daemon()
    if as_json:
        say_json({**found, "daemon": {"pid": daemon.pid} if daemon else None})
        return
    say(f"The daemon is running, as process {daemon.pid}." if daemon else "The daemon isn't running.")
    say("\n".join([*status_lines(found), *idle_hints(project.root, found, bool(daemon))]))


def events(context: typer.Context, as_json: AsJson = False, follow: Follow = False, dir: Dir = None) -> None:
    """Print the event log."""
    with sound_log(project := project_of(context, dir)):
        _print_events(project, as_json, follow)


def _print_events(project: Project, as_json: bool, follow: bool) -> None:
    seq = 0
    while True:
        for event in reader.events(project.database, seq):
            seq = event["seq"]
            if as_json:
                say_json(event)
            else:
                line = printable(event_line(event) or event_detail(event))
                say(f"{seq:5} {event['ts']} {event['type']:18} " + line.replace("\n", "\n" + " " * 50))
        if not follow:
            return
        nap()


def why(
    context: typer.Context,
    what: Annotated[str, typer.Argument(metavar="commit|feature", help="A commit, or a feature such as app/P1/F01.")],
    as_json: AsJson = False,
    dir: Dir = None,
) -> None:
    """Show the receipt of an accepted feature: what was checked, on which tree, and at what cost."""
    with sound_log(project := project_of(context, dir)):
        receipt = _receipt(project, what)
        if as_json:
            say_json(receipt)
        else:
            say("\n".join(receipt_lines(receipt)))


def _receipt(project: Project, what: str) -> Json:
    import subprocess

    command = ["git", "rev-parse", "-q", "--verify", "--end-of-options", f"{what}^{{commit}}"]
    commit = subprocess.run(command, cwd=project.root, capture_output=True, check=False).stdout.decode().strip()
    receipt = reader.receipt(project.database, commit or what)
    if not receipt and commit:
        raise HarnessError(f"{commit[:12]} has no receipt: it is no feature that the harness accepted in this folder.")
    if not receipt:
        try:
            key = find_key(project, "feature", what)
        except InvalidInput as error:
            raise InvalidInput(f"{what} is no commit here. {error}") from None
        if not (receipt := reader.receipt(project.database, key)):
            state = current_status(project)["features"][key]["state"]
            reason = "was recovered from git" if state == "accepted" else f"is {state} (see `harness logs {key}`)"
            raise HarnessError(f"{key} {reason}, so it has no receipt.")
    return receipt

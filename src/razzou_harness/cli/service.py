"""`harness service`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import typer

from razzou_harness.api.project import Project
from razzou_harness.cli.common import AsJson, Dir, Json, chosen_dir, project_of, say, say_json
from razzou_harness.cli.keys import on_terminal

app = typer.Typer(no_args_is_help=True, help="Run the daemon as a systemd user service.")


@app.command()
def install(
    context: typer.Context,
    linger: Annotated[
        bool | None, typer.Option("--linger/--no-linger", help="Start at boot, and carry on when you log out.")
    ] = None,
    dir: Dir = None,
) -> None:
    """Write this project's unit, and start it. Run it again after an upgrade, or when your PATH has changed."""
    from razzou_harness.app import service

    project = project_of(context, dir)
    if linger is None and on_terminal():
        service.check_installable(project)  # a refusal comes before the question
        question = "Start your user's services at boot, and keep them running when you log out?"
        linger = not service.lingering() and typer.confirm(question, default=True, err=True)
    say(service.install(project, linger=bool(linger)))


@app.command()
def status(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show whether the service is installed and running."""
    from razzou_harness.app import service

    facts = asdict(service.status(project_of(context, dir)))
    if as_json:
        say_json(facts)
    else:
        say("\n".join(_status_lines(facts)))


def _status_lines(facts: Json) -> Iterator[str]:
    if not facts["installed"]:
        yield "This project has no service. `harness service install` makes one."
        return
    state = "installed, but systemd doesn't answer" if facts["state"] == "unknown" else facts["state"]
    yield f"{facts['unit']} is {state}. Its log: journalctl --user -u {facts['unit']}"
    if facts["outdated"]:
        yield "Its unit is out of date. `harness service install` writes it again."
    elif facts["state"] in ("inactive", "failed"):
        yield "`harness service install` starts it."
    if not facts["lingering"]:
        yield "It stops when you log out. `harness service install --linger` changes that."


@app.command()
def uninstall(context: typer.Context, dir: Dir = None) -> None:
    """Stop the service and remove its unit. Agents that are at work carry on."""
    from razzou_harness.app import service

    folder = chosen_dir(context, dir)
    # A project that was moved or deleted has left its unit behind.
    say(service.uninstall(Project(folder.resolve()) if folder else project_of(context, dir)))

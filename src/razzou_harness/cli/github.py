"""The harness's login at GitHub, and the repository's rules."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from razzou_harness.api import client
from razzou_harness.api.project import Project, find_root
from razzou_harness.api.requests import Refresh
from razzou_harness.cli.common import Dir, chosen_dir, note, say
from razzou_harness.cli.guide import Guide
from razzou_harness.cli.keys import EXTRA_ARGUMENTS, on_terminal, piped_secret, refuse_arguments
from razzou_harness.errors import HarnessError, InvalidInput

if TYPE_CHECKING:
    from razzou_harness.app.doctor import Finding

app = typer.Typer(no_args_is_help=True, help="The GitHub App that pushes branches and opens pull requests.")
token = typer.Typer(no_args_is_help=True, help="A fine-grained token, in place of the App.")
Repo = Annotated[str | None, typer.Option(help="The repository. By default, the project's.", metavar="OWNER/NAME")]


def _show(root: Path, findings: "Iterable[Finding]") -> None:
    guide, failed = Guide(root, asks=False), False
    for finding in findings:
        guide.show(finding)
        failed |= finding.status == "fail"
    if failed:
        raise typer.Exit(HarnessError.exit_status)


def _tell_daemon(root: Path, news: Refresh) -> None:
    with suppress(HarnessError):  # it looks again by itself
        client.send(Project(root), news)


@app.command()
def create(
    org: Annotated[str | None, typer.Option(help="The organization to own it. By default, your own account.")] = None,
    name: Annotated[str | None, typer.Option(help="Its name. By default, <org>-harness.")] = None,
    dir: Dir = None,
) -> None:
    """Make the App in your browser, and store its key on this machine."""
    from razzou_harness.app.github import create_app

    say(create_app(org, name, note))


@app.command("check")
def check_app(context: typer.Context, repo: Repo = None, dir: Dir = None) -> None:
    """Show the App, where it is installed and what it may do there."""
    root = find_root(chosen_dir(context, dir))
    from razzou_harness.app.github import app_findings

    _show(root, app_findings(root, repo))


@token.command("set", context_settings=EXTRA_ARGUMENTS)
def set_token(
    context: typer.Context,
    repo: Repo = None,
    stdin: Annotated[bool, typer.Option("--stdin", help="Read the token from standard input.")] = False,
    dir: Dir = None,
) -> None:
    """Try a token, and store it. It is asked for at a hidden prompt."""
    refuse_arguments(context, "--stdin")
    root, terminal = find_root(chosen_dir(context, dir)), on_terminal()
    from razzou_harness.app.github import set_token

    def read(how_to_make: str) -> str:
        if terminal:
            note(how_to_make)
            return Guide(root, asks=True).ask("The token (hidden)", hidden=True)
        if not stdin:
            raise InvalidInput(f"There is no terminal to ask on. Pipe the token in, and add --stdin.\n{how_to_make}")
        return piped_secret()

    findings, message = set_token(root, repo, read)
    _show(root, findings)
    say(message)
    _tell_daemon(root, Refresh(key_stored=True))


@token.command("check")
def check_token(context: typer.Context, repo: Repo = None, dir: Dir = None) -> None:
    """Show whose the stored token is, and what it may do. No command prints it."""
    root = find_root(chosen_dir(context, dir))
    from razzou_harness.app.github import token_findings

    _show(root, token_findings(root, repo))


@token.command()
def remove(context: typer.Context, repo: Repo = None, dir: Dir = None) -> None:
    """Delete the token from this machine."""
    from razzou_harness.app.github import remove_token

    say(remove_token(find_root(chosen_dir(context, dir)), repo))


def github_setup(
    context: typer.Context,
    repo: Repo = None,
    mode: Annotated[
        Literal["manual", "swarm"] | None,
        typer.Option(help="The mode that the rules are for. By default, the project's."),
    ] = None,
    dir: Dir = None,
) -> None:
    """Set the repository's merge settings and ruleset, with your own `gh` login."""
    root = find_root(chosen_dir(context, dir))
    from razzou_harness.app.github import set_up

    _show(root, set_up(root, repo, mode))
    _tell_daemon(root, Refresh(rules_set=True))

"""`harness setup` and `harness doctor`."""

import sys
from dataclasses import asdict
from getpass import getpass
from typing import Annotated, Literal

import typer

from razzou_harness.api.project import find_root
from razzou_harness.cli.common import AsJson, Dir, chosen_dir, note, say_json
from razzou_harness.cli.guide import Guide
from razzou_harness.cli.keys import on_terminal, piped_secret, refuse_arguments
from razzou_harness.cli.setup import Auth, Manage, Owner, Repo, on_github
from razzou_harness.errors import HarnessError, InvalidInput


def setup(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, and take every offer.")] = False,
    driver: Annotated[
        Literal["auto", "local", "openshell"] | None, typer.Option(help="Set sandbox.driver in the config.")
    ] = None,
    key_stdin: Annotated[bool, typer.Option("--key-stdin", help="Read the model's key from standard input.")] = False,
    commit: Annotated[bool | None, typer.Option(help="Commit setup's own files on the trunk.")] = None,
    service: Annotated[bool | None, typer.Option(help="Run the daemon as a systemd user service.")] = None,
    linger: Annotated[bool | None, typer.Option(help="Keep the service running while you are logged out.")] = None,
    repo: Repo = None,
    owner: Owner = None,
    auth: Auth = None,
    token_stdin: Annotated[bool, on_github("--token-stdin", help="Read GitHub's token from standard input.")] = False,
    manage: Manage = None,
    push: Annotated[bool | None, on_github(help="Push setup's commit.")] = None,
    aws_region: Annotated[str | None, on_github(help="Deploy to this region with Terraform.")] = None,
    state_bucket: Annotated[str | None, on_github(help="The S3 bucket for Terraform's state.")] = None,
    plan_role: Annotated[str | None, on_github(help="The role that CI plans with.", metavar="ARN")] = None,
    apply_role: Annotated[str | None, on_github(help="The role that CI applies with.", metavar="ARN")] = None,
    dir: Dir = None,
) -> None:
    """Go from nothing to a running service, guided. Run it again at any time: it skips what is done."""
    if context.args and not (key_stdin or token_stdin):
        raise InvalidInput("`harness setup` takes no arguments. Name a folder with --dir.")
    refuse_arguments(context, f"--{'token' if token_stdin else 'key'}-stdin with a pipe")
    root, terminal = find_root(chosen_dir(context, dir)), on_terminal()
    if not yes and not terminal:
        raise InvalidInput(
            "There is no terminal to ask on. Add --yes to take every offer, and --key-stdin to pipe the model's key "
            "in. --no-commit, --no-service and --no-linger leave those steps out."
        )
    if linger and service is False:
        raise InvalidInput("--linger is for the service, so it can't go with --no-service.")
    if token_stdin and key_stdin and not terminal:
        raise InvalidInput("Only one can be piped in. First store the token: harness github-token set --stdin")
    if token_stdin and auth == "app":
        raise InvalidInput("--token-stdin can't go with --auth app.")
    from razzou_harness.app.setup import Answers, Aws, Link, Setup

    try:
        key = _secret("The model's key") if key_stdin else None
        token = _secret("GitHub's token") if token_stdin else None
        link = Link(repo, owner, "token" if token_stdin else auth, manage)
        aws = Aws(aws_region, state_bucket, plan_role, apply_role)
        answers = Answers(driver, key, commit, service, linger, terminal, link, token, push, aws)
        steps = Setup(root, answers, Guide(root, asks=not yes))
        steps.prepare()
        done = steps.finish()
    except (KeyboardInterrupt, EOFError):
        raise HarnessError("Stopped. `harness setup` carries on from here.") from None
    raise typer.Exit(0 if done else HarnessError.exit_status)


def _secret(name: str) -> str:
    return getpass(f"{name} (hidden): ") if on_terminal() else piped_secret()


def doctor(
    context: typer.Context,
    as_json: AsJson = False,
    build_images: Annotated[bool, typer.Option("--build-images", help="Build the agents' image.")] = False,
    probe: Annotated[bool, typer.Option("--probe", help="Try from sandboxes what must be refused.")] = False,
    live: Annotated[bool, typer.Option("--live", help="With --probe: aim at real outside targets too.")] = False,
    dir: Dir = None,
) -> None:
    """Check what this project needs of the machine, and say how to repair what is wrong."""
    if live and not probe:
        raise InvalidInput("--live goes with --probe: harness doctor --probe --live")
    root = find_root(chosen_dir(context, dir))
    from razzou_harness.app.doctor import Repairs, doctor

    guide = Guide(root, asks=on_terminal() and sys.stderr.isatty() and not as_json)
    repairs = Repairs(note, ask_key=guide.get_key, build_images=build_images)
    try:
        report = doctor(root, repairs, (lambda _: None) if as_json else guide.show, probe=probe, live=live)
    except (KeyboardInterrupt, EOFError):
        raise HarnessError("Stopped.") from None
    if as_json:
        say_json({"ok": report.ok, "findings": [asdict(finding) for finding in report.findings]})
    raise typer.Exit(0 if report.ok else HarnessError.exit_status)

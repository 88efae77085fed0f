"""`harness`."""

import errno
import os
import sys
from typing import Annotated

import typer

from razzou_harness import __version__
from razzou_harness.cli import (
    actions,
    agents,
    build,
    check,
    ci,
    cost,
    daemon,
    dashboard,
    diff,
    functions,
    github,
    keys,
    logs,
    machine,
    mode,
    notify,
    owner,
    prompts,
    reports,
    sandboxes,
    script,
    service,
    setup,
    team,
    upgrade,
)
from razzou_harness.cli.common import Dir, note
from razzou_harness.cli.help import Commands
from razzou_harness.errors import HarnessError

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # its tables cut the names of flags short in a narrow terminal
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog='To begin, watch `harness demo`, or run `harness build "<goal>"` in your repository. '
    "`harness help <command>` has a command's flags.",
)


def _version_flag(given: bool) -> None:
    if given:
        version()
        raise typer.Exit


@app.callback()
def root(
    dir: Dir = None,
    _: Annotated[bool, typer.Option("--version", callback=_version_flag, is_eager=True, hidden=True)] = False,
) -> None:
    """Has coding agents build what you ask for, and keeps only what passes its checks in a fresh sandbox."""


def version(dir: Dir = None) -> None:
    """Print the version."""
    print(__version__)


for panel, commands in {
    "Build": (build.build, build.attach, team.accept, team.answer, team.message),
    "Decide": (owner.merge, owner.revise, owner.cancel, owner.retry, actions.actions, actions.done, actions.budget),
    "Set up": (
        setup.demo,
        machine.setup,
        machine.doctor,
        setup.init,
        setup.validate,
        check.check,
        setup.policy,
        prompts.prompt,
        upgrade.upgrade,
        version,
    ),
    "GitHub": (github.github_setup, ci.install_ci, ci.lock),
    "Run": (daemon.up, daemon.down, owner.pause, owner.resume, mode.mode, mode.switches, owner.recover, script.script),
    "Look": (dashboard.dashboard, reports.status, logs.logs, diff.diff, reports.why, cost.cost, reports.events),
}.items():
    for command in commands:
        settings = keys.EXTRA_ARGUMENTS if command in (machine.setup, script.script) else None
        app.command(rich_help_panel=panel, context_settings=settings)(command)
app.add_typer(team.module, name="module", cls=Commands, rich_help_panel="Build")
app.add_typer(keys.app, name="keys", cls=Commands, rich_help_panel="Set up")
app.add_typer(agents.app, name="agents", cls=Commands, rich_help_panel="Set up")
app.add_typer(functions.app, name="functions", cls=Commands, rich_help_panel="Set up")
app.add_typer(notify.app, name="notify", cls=Commands, rich_help_panel="Set up")
app.add_typer(github.app, name="github-app", cls=Commands, rich_help_panel="GitHub")
app.add_typer(github.token, name="github-token", cls=Commands, rich_help_panel="GitHub")
app.add_typer(service.app, name="service", cls=Commands, rich_help_panel="Run")
app.add_typer(sandboxes.app, name="sandboxes", cls=Commands, rich_help_panel="Look")


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if error.errno not in (errno.EPIPE, errno.EIO):  # a reader or terminal that left is no failure of ours
                raise


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name=None if sys.argv[0].endswith("harness") else "harness")
        finally:
            _flush()
    except HarnessError as error:
        note(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        note(
            f"{os.fsdecode(error.filename)}: {error.strerror}"
            if isinstance(error.filename, str | os.PathLike)
            else str(error)
        )
        sys.exit(HarnessError.exit_status)

"""`harness keys`."""

import sys
from getpass import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from razzou_harness.api.project import Project, find_root
from razzou_harness.api.requests import Refresh
from razzou_harness.cli.common import AsJson, Dir, ask, chosen_dir, say, say_json
from razzou_harness.errors import InvalidInput

if TYPE_CHECKING:
    from razzou_harness.app.worktree import KeyRing

app = typer.Typer(no_args_is_help=True, help="Store the keys that sandboxes use without ever holding them.")
Host = Annotated[str, typer.Argument(help="api.anthropic.com, or a host of network.apis.")]


def _open(context: typer.Context, folder: Path | None) -> tuple[Project, "KeyRing"]:
    from razzou_harness.app.worktree import KeyRing

    root = find_root(chosen_dir(context, folder))
    return Project(root), KeyRing(root)


def _tell(project: Project, key_stored: bool) -> None:
    if project.database.exists():
        ask(project, Refresh(key_stored))


@app.command("set")
def set_key(
    context: typer.Context,
    host: Host,
    stdin: Annotated[bool, typer.Option("--stdin", help="Read the key from standard input.")] = False,
    dir: Dir = None,
) -> None:
    """Store a host's key. It is asked for at a hidden prompt."""
    project, ring = _open(context, dir)
    name = ring.providers(host)[0].host
    if not stdin and not sys.stdin.isatty():
        raise InvalidInput("There is no terminal to ask on. Pipe the key in, and add --stdin.")
    hidden = sys.stdin.isatty()
    ring.set(host, getpass(f"Key for {name}: ") if hidden else sys.stdin.buffer.read(65536).decode(errors="replace"))
    say(f"Stored the key for {name}.")
    _tell(project, key_stored=True)


@app.command("list")
def list_keys(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show which hosts have a key. No command prints one."""
    rows = _open(context, dir)[1].rows()
    if as_json:
        say_json(rows)
    for row in () if as_json else rows:
        state = f"stored, as {row['variable']}" if row["stored"] else f"missing: harness keys set {row['host']}"
        say(f"{row['host']}  {state}")


@app.command()
def remove(context: typer.Context, host: Host, dir: Dir = None) -> None:
    """Delete a host's key. Running sandboxes lose it at once."""
    project, ring = _open(context, dir)
    say(f"Removed the key for {host}." if ring.remove(host) else f"No key was stored for {host}.")
    _tell(project, key_stored=False)

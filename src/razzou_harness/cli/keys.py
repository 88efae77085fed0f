"""`harness keys`."""

import json
import re
import sys
from getpass import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from razzou_harness.api.project import Project, find_root
from razzou_harness.api.requests import Refresh
from razzou_harness.cli.common import AsJson, Dir, ask, chosen_dir, note, say, say_json
from razzou_harness.errors import InvalidInput

if TYPE_CHECKING:
    from razzou_harness.app.keys import KeyRing

app = typer.Typer(
    no_args_is_help=True, help="Store the keys of models, APIs and host functions. No sandbox ever holds one."
)
Host = Annotated[
    str,
    typer.Argument(
        help="api.anthropic.com, api.openai.com, aws, proxy, one of network.apis, or a registry's or function's host."
    ),
]
ForFunctions = Annotated[
    bool, typer.Option("--functions", help="The host functions' key, where the host is also a model's or an API's.")
]
_NO_TERMINAL = "There is no terminal to ask on. Pipe the key in, and add --stdin."
EXTRA_ARGUMENTS = {"allow_extra_args": True}


def _open(context: typer.Context, folder: Path | None) -> tuple[Project, "KeyRing"]:
    from razzou_harness.app.keys import KeyRing

    root = find_root(chosen_dir(context, folder))
    return Project(root), KeyRing(root)


def _tell(project: Project, key_stored: bool) -> None:
    if project.database.exists():
        ask(project, Refresh(key_stored))


def _prompt(label: str, *, hidden: bool = True) -> str:
    try:
        if hidden:
            return getpass(f"{label}: ")
        print(f"{label}: ", end="", file=sys.stderr, flush=True)
        return input()
    except (KeyboardInterrupt, EOFError):
        print(file=sys.stderr)  # or the shell's prompt would follow ours on its line
        raise
    except UnicodeDecodeError:
        raise InvalidInput("That is not plain text. Nothing was stored.") from None


def store_key(ring: "KeyRing", host: str, secret: str, *, typed: bool = False) -> None:
    if warning := ring.set(host, secret, typed=typed):
        note(f"warning: {warning}")


def ask_for_key(ring: "KeyRing", host: str, role_arn: str | None = None) -> None:
    """Ask on the terminal, and store. An answer of the wrong shape raises InvalidInput."""
    if ring.takes_role(host):
        arn = ring.checked_arn(role_arn or _prompt("ARN of the view role", hidden=False))
        ring.set_role(arn, _prompt("Access key id of the user who may assume it"), _prompt("Secret access key"))
    else:
        store_key(ring, host, _prompt(f"Key for {ring.providers(host)[0].host}"), typed=True)


def on_terminal() -> bool:
    """Of standard input, which may be closed."""
    return bool(sys.stdin and sys.stdin.isatty())


def piped_secret() -> str:
    data = sys.stdin.buffer.read(65536) if sys.stdin else b""
    return data.decode(json.detect_encoding(data), errors="replace")


def _set_for_functions(ring: "KeyRing", host: str, stdin: bool) -> None:
    if not (stdin or on_terminal()):
        raise InvalidInput(_NO_TERMINAL)
    ring.functions.set(host, _prompt(f"Key for {host}") if on_terminal() else piped_secret())
    say(f"Stored the key for {host}. Only host functions get it.")


def _read_key(ring: "KeyRing", host: str, role_arn: str | None) -> None:
    if ring.takes_role(host) and not role_arn:
        raise InvalidInput("With --stdin, name the view role with --role-arn.")
    text = piped_secret()
    if not role_arn:
        return store_key(ring, host, text)
    words = re.findall(r"[^\s,]+", text.removeprefix("Access key ID,Secret access key"))  # as in the console's file
    if len(words) != 2:
        raise InvalidInput("Give the access key id and the secret access key, one on each line. Nothing was stored.")
    return ring.set_role(role_arn, *words)


def refuse_arguments(context: typer.Context, flag: str) -> None:
    """For a command with `EXTRA_ARGUMENTS`. One is probably the key, which the usual error would print."""
    if context.args:
        raise InvalidInput(f"A key is no argument, which others could see. Type it at the prompt, or use {flag}.")


@app.command("set", context_settings=EXTRA_ARGUMENTS)
def set_key(
    context: typer.Context,
    host: Host,
    stdin: Annotated[
        bool, typer.Option("--stdin", help="Read the key from standard input. For aws: the key's id, then its secret.")
    ] = False,
    role_arn: Annotated[str | None, typer.Option(help="For aws: the view role.", metavar="ARN")] = None,
    functions: ForFunctions = False,
    dir: Dir = None,
) -> None:
    """Store a host's key. It is asked for at a hidden prompt."""
    refuse_arguments(context, "--stdin")
    project, ring = _open(context, dir)
    unwanted = None if functions else ring.unwanted(host)
    functions = functions or unwanted is not None
    name = ring.functions.wanted(host, unwanted) if functions else ring.providers(host)[0].host
    if role_arn is not None and (functions or not ring.takes_role(host)):
        raise InvalidInput("--role-arn goes only with `harness keys set aws`.")
    if functions:
        _set_for_functions(ring, name, stdin)
        return
    if on_terminal():
        ring.rows()  # a gateway that is down says so before the owner fetches a key
        ask_for_key(ring, host, role_arn)
    elif stdin:
        _read_key(ring, host, role_arn)
    else:
        raise InvalidInput(_NO_TERMINAL)
    say(f"Stored the key for {name}.")
    _tell(project, key_stored=True)


@app.command("list")
def list_keys(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show which hosts have a key. No command prints one."""
    ring = _open(context, dir)[1]
    rows, of_functions = ring.rows(), ring.function_rows(all_stored=not as_json)
    if as_json:
        say_json([*rows, *of_functions])
    for row in () if as_json else rows:
        stored = f"stored, as {row['variable']}" if row["variable"] else "stored"
        state = stored if row["stored"] else f"missing: harness keys set {row['host']}"
        twice = sum(other["host"] == row["host"] for other in rows) > 1
        say(f"{row['host']}  {state}" + f"  (provider {row['provider']})" * twice)
    for row in () if as_json else of_functions:
        state = "stored" if row["stored"] else f"missing: harness keys set {row['host']} --functions"
        say(f"{row['host']}  {state}  (for functions)")
    for advice in ring.advice():
        note(advice)


@app.command()
def remove(context: typer.Context, host: Host, functions: ForFunctions = False, dir: Dir = None) -> None:
    """Delete a host's key. Running sandboxes lose it at once."""
    project, ring = _open(context, dir)
    unwanted = None if functions else ring.unwanted(host)
    if unwanted and not ring.functions.has(host):  # a key may outlive its function
        ring.functions.wanted(host, unwanted)
    if functions or unwanted:
        say(f"Removed the key for {host}." if ring.functions.remove(host) else f"No key was stored for {host}.")
        return
    say(f"Removed the key for {host}." if ring.remove(host) else f"No key was stored for {host}.")
    if ring.functions.has(host):
        note(f"Host functions still have a key of their own. To remove it: harness keys remove {host} --functions")
    _tell(project, key_stored=False)

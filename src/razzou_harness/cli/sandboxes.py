"""`harness sandboxes`."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from razzou_harness.api.project import Project
from razzou_harness.cli.common import AsJson, Dir, Json, ask, completer, project_of, say, say_json
from razzou_harness.cli.wording import amount
from razzou_harness.errors import InvalidInput
from razzou_harness.text import one_line

if TYPE_CHECKING:
    from razzou_harness.app.sandboxes import Sandboxes

app = typer.Typer()
_USES = {"preparing": "next attempt", "checks": "check run", "call": "agent_call", "left_over": "left-over"}
_CAPS = {"cpus": "CPUs", "memoryMib": "Memory", "processes": "Processes"}


def _served(status: Json) -> list[str]:
    turns = ("manager" if turn["role"] == "manager" else turn["subject"] for turn in status.get("turns", ()))
    return [*status["features"], *dict.fromkeys(turns)]


Target = Annotated[
    str,
    typer.Argument(
        help="A sandbox, a feature, a module for its Architect, or manager.", autocompletion=completer(_served)
    ),
]


def _open(context: typer.Context, folder: Path | None) -> tuple[Project, "Sandboxes"]:
    from razzou_harness.app.sandboxes import Sandboxes

    earlier = context.parent and context.parent.params.get("dir")
    project = project_of(context, folder or (Path(earlier) if earlier else None))
    return project, Sandboxes(project)


def _wants_json(context: typer.Context, as_json: bool) -> bool:
    return as_json or bool(context.parent and context.parent.params.get("as_json"))


@app.callback(invoke_without_command=True)
def sandboxes(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """List the sandboxes, see what they were refused, cap them, or open a shell in one."""
    if not context.invoked_subcommand:
        list_sandboxes(context, as_json, dir)


@app.command("list")
def list_sandboxes(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show each sandbox: what it serves, its load against its caps, and how many requests it was refused."""
    rows = _open(context, dir)[1].rows()
    if _wants_json(context, as_json):
        say_json(rows)
    elif rows:
        _say_table(rows)
    else:
        say("No sandboxes: no agent or check is running.")


def _say_table(rows: list[Json]) -> None:
    head = ["NAME", "ROLE", "SERVES", "STATE", "AGE", *(label.upper() for label in _CAPS.values()), "REFUSED"]
    table = [head, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        say("  ".join(map(str.ljust, cells, widths)).rstrip())
    if refused := next((row for row in rows if row["refused"]), None):
        say(f"\nTo see what was refused: harness sandboxes refusals {refused['name']}")
    if any(row["use"] == "left_over" for row in rows):
        say("\nThe daemon deletes left-overs when it starts.")


def _cells(row: Json) -> list[str]:
    serves = _USES.get(row["use"]) or f"{row['feature']} attempt {row['attempt']}"
    if turn := row["turn"]:
        serves = f"{turn['subject']} {turn['kind'].replace('_', ' ')}".strip()
    elif row["use"] == "preparing" and row["role"] != "developer":
        serves = "next turn"
    used = [amount(name, row["load"][name]) if row["load"] else "-" for name in _CAPS]
    capped = [f" of {amount(name, row['caps'][name])}" if row["caps"][name] else "" for name in _CAPS]
    facts = [one_line(row["name"], 40), row["role"], serves, row["state"], _age(row["created"])]
    return [*facts, *map(str.__add__, used, capped), str(row["refused"])]


def _age(since: float | None) -> str:
    if not since:
        return "-"
    minutes, seconds = divmod(max(int(time.time() - since), 0), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m" if minutes else f"{seconds}s"


@app.command()
def refusals(context: typer.Context, target: Target, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show the requests that a sandbox was refused, and the change that would allow each."""
    rows = _open(context, dir)[1].refusals(target)
    if _wants_json(context, as_json):
        say_json(rows)
        return
    for row in rows:
        when = f"{row['count']}x, last {_age(row['last'])} ago" if row["last"] else f"{row['count']}x"
        say(f"{one_line(row['target'], 200)}  ({one_line(row['reason'], 200)}, {when})\n  {row['fix']}")
    say(
        "\nA change to harness/config.json counts once committed, for new sandboxes."
        if rows
        else "Nothing was refused."
    )


@app.command()
def caps(
    context: typer.Context,
    cpus: Annotated[str | None, typer.Option(metavar="N", help="Cores: 0.5 or more, or none for no cap.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="SIZE", help="1G or more, or none for no cap.")] = None,
    processes: Annotated[
        str | None, typer.Option(metavar="N", help="Threads count too: 128 or more, or none for no cap.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove every cap that isn't given here.")] = False,
    as_json: AsJson = False,
    dir: Dir = None,
) -> None:
    """Show or set what each new sandbox may use."""
    project, view = _open(context, dir)
    flags = {"cpus": cpus, "memory": memory, "processes": processes}
    given = {flag: text for flag, text in flags.items() if text is not None}
    message = ask(project, view.caps_request(given, clear)) if given or clear else None
    found = view.caps()
    if _wants_json(context, as_json):
        say_json(found)
        return
    say(message or "Each new sandbox may use:")
    for name, label in _CAPS.items():
        cap, why = found["caps"][name], found["unenforced"].get(name)
        say(f"  {label:10} {amount(name, cap) if cap else 'no cap'}" + (f"  NOT ENFORCED: {why}" if why else ""))


@app.command()
def shell(
    context: typer.Context,
    target: Target,
    command: Annotated[list[str] | None, typer.Argument(help="After --, what to run instead of bash.")] = None,
    dir: Dir = None,
) -> None:
    """Open a shell in an agent's sandbox. What you change in its checkout counts as the agent's work."""
    if not (os.isatty(0) and os.isatty(1)):
        raise InvalidInput("A shell needs a terminal, for both its input and its output. Over ssh, add -t.")
    raise typer.Exit(_open(context, dir)[1].shell(target, command or ()))

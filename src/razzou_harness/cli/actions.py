"""What only the owner can do, and the hours that they have for it."""

from collections.abc import Iterator
from typing import Annotated

import typer

from razzou_harness.api import requests
from razzou_harness.cli.common import (
    AsJson,
    Dir,
    Json,
    ask,
    completer,
    find_key,
    keys_of,
    project_of,
    say,
    say_json,
    status_with,
)
from razzou_harness.errors import InvalidInput
from razzou_harness.text import listing, one_line, printable

OwnerHours = Annotated[
    float | None,
    typer.Option(metavar="N", callback=requests.checked_hours, help="The hours that you have for its owner actions."),
]


def _to_do(status: Json) -> list[str]:
    return [need["subject"] for need in status["needs"] if need["kind"] in ("gate", "task")]


def actions(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """List the owner actions: what only you can do, how, and what waits for it."""
    status = status_with(project_of(context, dir), "actions")
    if as_json:
        say_json(status["actions"])
    else:
        say("\n".join(_action_lines(status)) or "The committed design has no owner actions.")


def _action_lines(status: Json) -> Iterator[str]:
    """Those to do come first, in the order of what needs the owner."""
    needs = {need["subject"]: need for need in status["needs"] if need["kind"] in ("gate", "task")}
    for key in {**needs, **status["actions"]}:
        action = status["actions"][key]
        yield f"{key}  {action['kind']}, {action['state']}  {one_line(action['title'], 70)}"
        if need := needs.get(key):
            facts = [
                f"About {action['estimatedMinutes']} minutes." if action["estimatedMinutes"] else "",
                f"When: {one_line(action['when'], 200)}." * (action["when"] != "anytime"),
                f"It holds up {listing(action['blocks'])}." * bool(action["blocks"]),
            ]
            lines = [" ".join(filter(None, facts)), one_line(need["why"] or "", 500)]
            lines += printable(need["message"]).split("\n")[1:]
            yield from (f"    | {line}" for line in lines if line)
            yield f"  -> {need['command']}"
    for name, module in status["modules"].items():
        if module["ownerHours"] is not None:
            yield _hours_line(name, module)


def _hours_line(name: str, module: Json) -> str:
    time, hours = module["ownerMinutes"], module["ownerHours"]
    limit = (
        "no limit on your hours" if hours is None else f"{hours:g} h, or {time['available']} minutes less the reserve"
    )
    unestimated = f" With no estimate: {listing(time['unestimated'])}." * bool(time["unestimated"])
    return f"{name}: {limit}. {time['done']} minutes done, {time['planned']} to do.{unestimated}"


def done(
    context: typer.Context,
    action: Annotated[
        str, typer.Argument(help="An owner action, such as app/create-account.", autocompletion=completer(_to_do))
    ],
    note: Annotated[str, typer.Option(help="Kept in the event log.")] = "",
    dir: Dir = None,
) -> None:
    """Say that you have done an owner action. Its `verify` runs first."""
    project = project_of(context, dir)
    key = printable(action) if "/" in action else find_key(project, "owner action", action)
    say(ask(project, requests.Done(key, printable(note)), f"Verifying {key}."))


def budget(
    context: typer.Context,
    module: Annotated[
        str | None,
        typer.Option(
            help="Which module. To set hours, needed unless there is only one.", autocompletion=keys_of("module")
        ),
    ] = None,
    owner_hours: OwnerHours = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the limit.")] = False,
    dir: Dir = None,
) -> None:
    """Show or set how many of your hours a module's owner actions may take. For dollars, see `harness cost`."""
    if clear and owner_hours is not None:
        raise InvalidInput("Give --owner-hours or --clear, not both.")
    project = project_of(context, dir)
    modules = status_with(project, "modules")["modules"]
    names = [*modules] if module is None else [find_key(project, "module", module)]
    if not clear and owner_hours is None:
        modules = status_with(project, "modules")["modules"]
        say("\n".join(_hours_line(name, modules[name]) for name in names) or "There is no module yet.")
    elif len(names) == 1:
        say(ask(project, requests.SetHours(names[0], owner_hours)))
    else:
        raise InvalidInput(f"Name one with --module. The modules are: {listing(names) or 'none yet'}.")

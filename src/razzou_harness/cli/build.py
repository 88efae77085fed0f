"""`harness build` and `harness attach`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from razzou_harness.api import original, reader, requests
from razzou_harness.api.project import Project, find_root
from razzou_harness.cli.actions import OwnerHours
from razzou_harness.cli.common import Dir, Json, architects, ask, chosen_dir, completer, project_of, status_with
from razzou_harness.cli.guide import Guide
from razzou_harness.errors import HarnessError, InvalidInput, OwnerNeeded
from razzou_harness.text import listing, printable, suggestion

if TYPE_CHECKING:
    from razzou_harness.cli.conversation_terminal import Terminal

_EXAMPLE = 'harness build "add CSV export to the reports page"'


def build(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="goal", help="What to build, in your own words.")],
    module: Annotated[
        str | None, typer.Option(metavar="ID", help="The new module's id. By default, one is made from the goal.")
    ] = None,
    owner_hours: OwnerHours = None,
    dir: Dir = None,
) -> None:
    """Say what to build. An Architect designs it with you, and the team builds it. Leaving stops nothing."""
    if not (goal := printable(" ".join(words)).strip()):
        raise InvalidInput(f"The goal is empty. Say what to build, as in: {_EXAMPLE}")
    requests.checked_length("goal", goal)
    from razzou_harness.app.build import check_id, prepare
    from razzou_harness.cli.conversation import Conversation
    from razzou_harness.cli.conversation_daemon import start_daemon

    if module is not None:
        check_id(module)
    project = Project(find_root(chosen_dir(context, dir)))
    original.refuse_unmoved(project)
    with _terminal() as terminal:
        prepare(project.root, _Guide(project.root, terminal))
        if (name := _begun(project, goal, module)) and _is_finished(project, name):
            terminal.say(f"That is built and merged already, as {name}. `harness attach {name}` asks for a change.")
            terminal.say("To build it afresh, give a new id with --module.")
            return
        start_daemon(project, terminal)
        if name and owner_hours is not None:
            ask(project, requests.SetHours(name, owner_hours))
        resumed, name = bool(name), name or _create(project, goal, module, owner_hours)
        terminal.say(f"{'Going on with' if resumed else 'Your goal is now'} the module {name}.", "bold")
        conversation = Conversation(project, name, terminal)
        if resumed:
            conversation.recap(attached=False)
        status = conversation.run()
    raise typer.Exit(HarnessError.exit_status if status is None else status)  # like `up --until-idle`, if cut short


def attach(
    context: typer.Context,
    module: Annotated[
        str | None,
        typer.Argument(
            help="Which module. Needed only where more than one is under way.", autocompletion=completer(architects)
        ),
    ] = None,
    dir: Dir = None,
) -> None:
    """Talk to a module's Architect, and follow its build, from where things stand. Leaving stops nothing."""
    from razzou_harness.cli.conversation import Conversation
    from razzou_harness.cli.conversation_daemon import start_daemon

    project = project_of(context, dir)
    status = status_with(project, "modules")
    name = _only_one(status) if module is None else _with_architect(status, printable(module))
    if status["modules"][name]["state"] == "cancelled":
        raise HarnessError(f"{name} is cancelled. `harness retry {name}` takes it up again.")
    with _terminal() as terminal:
        start_daemon(project, terminal)
        conversation = Conversation(project, name, terminal)
        conversation.recap(attached=True)
        exit_status = conversation.run()
    raise typer.Exit(exit_status or 0)


@contextmanager
def _terminal() -> Iterator["Terminal"]:
    from razzou_harness.cli.conversation_terminal import Terminal

    for number in (signal.SIGTERM, signal.SIGHUP):  # so that the terminal's modes are put back
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with Terminal() as terminal:
            yield terminal
    except (KeyboardInterrupt, EOFError):
        raise HarnessError("Stopped. The same command carries on from here.") from None


class _Guide(Guide):
    """Takes nothing but a yes for one, and asks for a key only on a terminal."""

    def __init__(self, root: Path, terminal: "Terminal") -> None:
        super().__init__(root, asks=terminal.person)
        self._terminal = terminal

    def confirm(self, question: str) -> bool:
        self._terminal.forget_keys()
        while True:
            try:
                line = self._terminal.read("", f"{question} [y/n]")
            except EOFError:
                raise OwnerNeeded("That needs your answer. Run this again on a terminal, or pipe a y in.") from None
            if line is not None:
                answer = line.strip().lower()
                if answer in ("y", "yes", "n", "no") or not self._terminal.person:
                    return answer in ("y", "yes")


def _is_finished(project: Project, name: str) -> bool:
    from razzou_harness.cli.conversation_view import is_finished

    return is_finished(status_with(project, "modules"), name)


def _begun(project: Project, goal: str, module: str | None) -> str | None:
    """The latest module with that very goal, unless it is cancelled."""
    created = [*reader.events(project.database, types=("module.created",))]
    modules = (reader.status(project.database) or {}).get("modules", {})
    same = [each["module"] for each in created if each["goal"].split() == goal.split()]
    if module in modules and module not in same and modules[module]["title"]:
        raise InvalidInput(f"--module: {module} has another goal. Choose a new id, or run `harness attach {module}`.")
    if module in same and modules[module]["state"] == "cancelled":
        raise HarnessError(f"{module} is cancelled. `harness retry {module}` takes it up again.")
    found = (name for name in reversed(same) if module in (None, name) and modules[name]["state"] != "cancelled")
    return next(found, None)


def _create(project: Project, goal: str, module: str | None, owner_hours: float | None) -> str:
    from razzou_harness.app.build import module_ids

    names = iter([module]) if module else module_ids(goal)
    while True:
        name = next(names)
        try:
            ask(project, requests.NewModule(name, goal.partition("\n")[0], goal, owner_hours))
            return name
        except InvalidInput as error:
            if begun := _begun(project, goal, module):  # from another terminal, this very moment
                return begun
            if module or " is taken" not in str(error):  # only the daemon knows every folder and branch
                raise


def _with_architect(status: Json, name: str) -> str:
    if name in architects(status):
        return name
    if name in status["modules"]:
        raise InvalidInput(f"{name} was written by hand, and has no Architect. `harness status` shows how it goes.")
    raise InvalidInput(f"There is no module {name}.{suggestion(name, architects(status))}")


def _only_one(status: Json) -> str:
    from razzou_harness.cli.conversation_view import is_finished

    if not (names := architects(status)):
        raise InvalidInput(f"No module has an Architect yet. Start one, as in: {_EXAMPLE}")
    names = [name for name in names if status["modules"][name]["state"] != "cancelled"] or names
    if len(names := [name for name in names if not is_finished(status, name)] or names) > 1:
        raise InvalidInput(f"Name the module: harness attach <module>. It could be {listing(names)}.")
    return names[0]

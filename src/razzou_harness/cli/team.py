"""The owner's words to the Architects and the Manager."""

import re
from typing import Annotated

import typer

from razzou_harness.api import requests
from razzou_harness.cli.actions import OwnerHours
from razzou_harness.cli.common import Dir, Json, ModuleName, architects, completer, project_of, set_going
from razzou_harness.errors import InvalidInput
from razzou_harness.text import printable

module = typer.Typer(no_args_is_help=True, help="Start a module, with an Architect of its own.")
Words = Annotated[
    list[str], typer.Argument(metavar="text", help="Your words. Put -- before one that starts with a dash.")
]


def _questions(status: Json) -> list[str]:
    return [need["subject"] for need in status["needs"] if need["kind"] == "question"]


@module.command()
def new(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="id", help="Letters, digits and hyphens, such as reports.")],
    title: Annotated[list[str], typer.Argument(metavar="title", help="What it is, on one line.")],
    goal: Annotated[
        str, typer.Option(metavar="TEXT", help="What the Architect starts from. By default, the title.")
    ] = "",
    owner_hours: OwnerHours = None,
    dir: Dir = None,
) -> None:
    """Start a module. Its Architect asks you questions, makes a proposal, and writes the design."""
    request = requests.NewModule(printable(name), printable(" ".join(title)), printable(goal), owner_hours)
    set_going(project_of(context, dir), request)


def accept(
    context: typer.Context,
    module: ModuleName,
    version: Annotated[str | None, typer.Argument(help="Such as v2, or 2. By default, the latest.")] = None,
    dir: Dir = None,
) -> None:
    """Accept an Architect's proposal. It then writes the design."""
    number = re.fullmatch(r"[vV]?([0-9]{1,9})", version or "")
    if version is not None and not number:
        raise InvalidInput(
            f"{version!r} is no version of a proposal. Write it like v2, or leave it out for the latest."
        )
    set_going(project_of(context, dir), requests.Accept(printable(module), int(number[1]) if number else None))


def answer(
    context: typer.Context,
    question: Annotated[str, typer.Argument(help="Its id, such as q1.", autocompletion=completer(_questions))],
    text: Words,
    dir: Dir = None,
) -> None:
    """Answer a question from an Architect or the Manager. `harness status` lists them."""
    name = f"q{question}" if question.isdecimal() else printable(question)
    set_going(project_of(context, dir), requests.Answer(name, printable(" ".join(text))))


def message(
    context: typer.Context,
    text: Words,
    architect: Annotated[
        str | None,
        typer.Option(metavar="MODULE", help="Write to that module's Architect.", autocompletion=completer(architects)),
    ] = None,
    dir: Dir = None,
) -> None:
    """Write to the Manager, or to an Architect."""
    set_going(project_of(context, dir), requests.Message(printable(" ".join(text)), architect and printable(architect)))

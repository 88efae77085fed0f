"""`harness logs`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.cli.common import (
    Dir,
    Json,
    architects,
    completer,
    current_status,
    find,
    named,
    nap,
    project_of,
    say,
    section,
)
from razzou_harness.cli.team_wording import doing
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import printable

MANAGER = "manager"
_MARKS = {"harness": "== ", "check": "== ", "tool": "$ ", "result": "    ", "notice": "! "}
_CLEANED = "its transcript is gone. Those of finished work are cleaned after retention.days."
_CLEARED = ("skipped", "overruled", "passed")
_UNDER_WAY = ("pending", "in_progress")


def _logged(status: Json) -> list[str]:
    return [*status["features"], *status["plans"], *architects(status), MANAGER]


def logs(
    context: typer.Context,
    what: Annotated[
        str,
        typer.Argument(
            metavar="feature|plan|module|manager",
            help="A feature, a plan for its reviews, a module for its Architect, or manager.",
            autocompletion=completer(_logged),
        ),
    ],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing while more is to come.")] = False,
    attempt: Annotated[int | None, typer.Option(min=1, metavar="N", help="For a feature: only this attempt.")] = None,
    dir: Dir = None,
) -> None:
    """Show an agent's steps: in a feature's attempts, with each check's output, or in the turns of the team."""
    project = project_of(context, dir)
    status = current_status(project)
    team = (MANAGER, *architects(status))
    plans = [] if what in team or named(status, ["feature", "module"], what) else named(status, ["plan"], what)
    if what in team or plans:
        if attempt:
            raise InvalidInput(f"--attempt goes with a feature, and {what} is not one. Leave it out.")
        _of_turns(project, find(project, ["plan"], what)[1] if plans else what, follow)
    elif what in section(status, "module") and not named(status, ["feature"], what):
        raise InvalidInput(f"{what} was written by hand, and has no Architect. {_name_a_feature(status, what)}")
    else:
        _, key = find(project, ["feature"], what, also=team)
        _of_attempts(project, key, attempt, follow)


def _name_a_feature(status: Json, larger: str) -> str:
    first = next((key for key in status["features"] if key.startswith(f"{larger}/")), "<feature>")
    return f"For a Developer's steps, name one of its features: harness logs {first}"


def _of_attempts(project: Project, key: str, attempt: int | None, follow: bool) -> None:
    offsets: dict[int, int] = {}
    for event in reader.events(project.database, types=("attempt.prepared",)):
        number = event["attempt"]
        if event["feature"] == key and attempt in (None, number) and not project.attempt_folder(key, number).exists():
            say(f"== Attempt {number} of {key}: {_CLEANED}")
            offsets[number] = 0
    while True:
        state = (reader.status(project.database) or {})["features"].get(key, {}).get("state")
        for number in _attempts(project, key):
            if attempt in (None, number):
                offsets[number] = _print_transcript(project.attempt_folder(key, number), offsets.get(number, 0))
        if not follow or state not in _UNDER_WAY:
            break
        nap()
    if not offsets:
        if attempt:
            raise HarnessError(f"{key} has no attempt {attempt}. Leave --attempt out to see those that it has.")
        raise HarnessError(f"{key} has no attempt yet. `harness status` shows how things stand.")


def _attempts(project: Project, feature: str) -> list[int]:
    first = project.attempt_folder(feature, 1)
    numbers = (folder.name.removeprefix(first.name[:-1]) for folder in first.parent.glob(f"{first.name[:-1]}*"))
    return sorted(int(number) for number in numbers if number.isdecimal())


def _of_turns(project: Project, name: str, follow: bool) -> None:
    """The Manager may have several at once, so a heading comes wherever the lines change to another."""
    turns: dict[str, Json] = {}  # those that may have more to print
    offsets: dict[str, int] = {}
    seq, last = 0, ""
    while True:
        status = reader.status(project.database) or {}
        ended = []
        for event in reader.events(project.database, seq, ("turn.started", "turn.ended")):
            seq = event["seq"]
            if event["type"] == "turn.ended":
                ended.append(event["sandbox"])
            elif _theirs(name, event["role"], event["item"]["subject"]):
                turns[event["sandbox"]] = event
        for sandbox, turn in turns.items():
            folder, offset = project.turn_folder(sandbox), offsets.get(sandbox, 0)
            if sandbox not in offsets or next(_whole_lines(folder, offset), None):
                if sandbox != last:
                    when = datetime.fromisoformat(turn["ts"]).astimezone().strftime("%a %H:%M:%S")
                    say(f"== {when}, in {sandbox}: {doing(turn['item'])}")
                if not folder.exists() and sandbox in ended:
                    say(f"== This turn: {_CLEANED}")
                last, offsets[sandbox] = sandbox, _print_transcript(folder, offset)
        turns = {sandbox: turn for sandbox, turn in turns.items() if sandbox not in ended}
        if not follow or not (turns or _more_to_come(status, name)):
            break
        nap()
    if not offsets and "/" in name:
        raise HarnessError(f"No reviewer has run on {name} yet. {_name_a_feature(status, name)}")
    if not offsets:
        raise HarnessError(f"The {'Manager' if name == MANAGER else f'Architect of {name}'} has had no turn yet.")


def _theirs(name: str, role: str, subject: str) -> bool:
    return role == MANAGER if name == MANAGER else role != MANAGER and subject == name


def _more_to_come(status: Json, name: str) -> bool:
    if any(_theirs(name, item["role"], item["subject"]) for item in status.get("queued", ())):
        return True
    if plan := status["plans"].get(name):
        states = (each["state"] for each in plan.get("reviews", {}).values())
        return next((state for state in states if state not in _CLEARED), None) == "due"
    if name != MANAGER:
        return status["modules"][name]["state"] in ("designing", "proposed", "decomposing")
    work = [each["state"] for each in (*status["features"].values(), *status["plans"].values())]
    return bool(status.get("managed")) and any(state in (*_UNDER_WAY, "validating") for state in work)


def _print_transcript(folder: Path, offset: int) -> int:
    for line in _whole_lines(folder, offset):
        offset += len(line)
        with suppress(ValueError):  # a line that a crash tore
            entry = json.loads(line)
            # Only the harness's own lines begin at the margin with "==", so an agent can't forge one.
            mark = ("" if entry["kind"] in ("harness", "check") else "   ") + _MARKS.get(entry["kind"], "")
            say(mark + printable(entry["text"]).replace("\n", "\n" + " " * len(mark)))
    return offset


def _whole_lines(folder: Path, offset: int) -> Iterator[bytes]:
    with suppress(FileNotFoundError), (folder / "transcript.jsonl").open("rb") as lines:
        lines.seek(offset)
        yield from (line for line in lines if line.endswith(b"\n"))

"""Commands that only read."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.cli.common import AsJson, Dir, FeatureKey, current_status, find_key, project_of, say, say_json
from razzou_harness.cli.wording import event_line, receipt_lines, status_lines
from razzou_harness.errors import HarnessError, InvalidInput

Follow = Annotated[bool, typer.Option("--follow", "-f", help="Keep printing what comes.")]
_FOLLOW_SEC = 0.1
_SUBJECTS = ("feature", "plan", "action", "message", "commit")
_MARKS = {"harness": "== ", "check": "== ", "tool": "$ ", "result": "    ", "notice": "! "}


def status(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show the plans and features, and what needs you."""
    project = project_of(context, dir)
    found, daemon = current_status(project), project.daemon()
    if as_json:
        say_json({**found, "daemon": {"pid": daemon.pid} if daemon else None})
        return
    say(f"The daemon is running, as process {daemon.pid}." if daemon else "The daemon isn't running.")
    say("\n".join(status_lines(found)))


def events(context: typer.Context, as_json: AsJson = False, follow: Follow = False, dir: Dir = None) -> None:
    """Print the event log."""
    project, seq = project_of(context, dir), 0
    while True:
        for event in reader.events(project.database, seq):
            seq = event["seq"]
            if as_json:
                say_json(event)
            else:
                facts = event.get("candidate", event)
                line = event_line(event) or next(filter(None, map(facts.get, _SUBJECTS)), "")
                say(f"{seq:5} {event['ts']} {event['type']:17} " + line.replace("\n", "\n" + " " * 49))
        if not follow:
            return
        _nap()


def _nap() -> None:
    print(end="", flush=True)
    time.sleep(_FOLLOW_SEC)


def logs(
    context: typer.Context,
    feature: FeatureKey,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until it is accepted or escalated.")
    ] = False,
    attempt: Annotated[int | None, typer.Option(min=1, help="Only this attempt.")] = None,
    dir: Dir = None,
) -> None:
    """Show what a feature's attempts did: the agent's steps, and each check's output."""
    project = project_of(context, dir)
    key = find_key(project, "feature", feature)
    offsets: dict[int, int] = {}
    while True:
        state = (reader.status(project.database) or {})["features"].get(key, {}).get("state")
        for number in _attempts(project, key):
            if attempt in (None, number):
                file = project.attempt_folder(key, number) / "transcript.jsonl"
                offsets[number] = _print_transcript(file, offsets.get(number, 0))
        if not follow or state not in ("pending", "in_progress"):
            break
        _nap()
    if not offsets:
        raise HarnessError(f"{key} has no attempt {attempt}." if attempt else f"{key} has no attempt yet.")


def _attempts(project: Project, feature: str) -> list[int]:
    first = project.attempt_folder(feature, 1)
    numbers = (folder.name.removeprefix(first.name[:-1]) for folder in first.parent.glob(f"{first.name[:-1]}*"))
    return sorted(int(number) for number in numbers if number.isdecimal())


def _print_transcript(file: Path, offset: int) -> int:
    for line in _whole_lines(file, offset):
        offset += len(line)
        with suppress(ValueError):  # a line that a crash tore
            entry = json.loads(line)
            # Only the harness's own lines begin at the margin with "==", so an agent can't forge one.
            mark = ("" if entry["kind"] in ("harness", "check") else "   ") + _MARKS.get(entry["kind"], "")
            say(mark + entry["text"].replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\n" + " " * len(mark)))
    return offset


def _whole_lines(file: Path, offset: int) -> Iterator[bytes]:
    with suppress(FileNotFoundError), file.open("rb") as lines:
        lines.seek(offset)
        yield from (line for line in lines if line.endswith(b"\n"))


def why(
    context: typer.Context,
    what: Annotated[str, typer.Argument(help="A commit, or a feature such as app/P1/F01.")],
    as_json: AsJson = False,
    dir: Dir = None,
) -> None:
    """Show the receipt of an accepted feature: what was checked, on which tree, and at what cost."""
    import subprocess

    project = project_of(context, dir)
    command = ["git", "rev-parse", "-q", "--verify", "--end-of-options", f"{what}^{{commit}}"]
    commit = subprocess.run(command, cwd=project.root, capture_output=True, check=False).stdout.decode().strip()
    receipt = reader.receipt(project.database, commit or what)
    if not receipt and commit:
        raise HarnessError(f"{commit[:12]} has no receipt: it is no feature that the harness accepted in this folder.")
    if not receipt:
        try:
            key = find_key(project, "feature", what)
        except InvalidInput as error:
            raise InvalidInput(f"{what} is no commit here. {error}") from None
        if not (receipt := reader.receipt(project.database, key)):
            state = current_status(project)["features"][key]["state"]
            reason = "was recovered from git" if state == "accepted" else f"is {state} (see `harness logs {key}`)"
            raise HarnessError(f"{key} {reason}, so it has no receipt.")
    if as_json:
        say_json(receipt)
    else:
        say("\n".join(receipt_lines(receipt)))

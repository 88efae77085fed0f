"""`harness script`, and `harness functions call`."""

import json
import secrets
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from razzou_harness.api import client, requests
from razzou_harness.api.project import Project
from razzou_harness.cli.common import Dir, Json, ask, project_of, say
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import one_line, printable

MOST_BYTES = 128 * 1024


def script(
    context: typer.Context,
    code: Annotated[str | None, typer.Option(help="The script itself.")] = None,
    file: Annotated[
        Path | None, typer.Option(help="A file that holds it. With neither, it is read from stdin.")
    ] = None,
    dir: Dir = None,
) -> None:
    """Run Python in a confined interpreter, whose only way out is the host functions, and print what it prints."""
    if code is not None and file:
        raise InvalidInput("Give --code or --file, not both.")
    if context.args:
        raise InvalidInput(f"Name a file with --file: harness script --file {one_line(context.args[0], 200)}")
    project, file = project_of(context, dir), None if file == Path("-") else file
    outcome = _outcome(project, requests.Script(_source(code, file), secrets.token_hex(8)))
    print(printable(outcome["output"]), end="")
    if outcome["error"]:
        raise (InvalidInput if outcome["invalid"] else HarnessError)(outcome["error"])


def _outcome(project: Project, request: requests.Script | requests.CallFunction) -> Json:
    waits = "" if project.daemon() else " With no daemon, the project's other commands wait for it, or it for them."
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        return dict(json.loads(ask(project, request, f"It hasn't ended yet.{waits}")))
    except KeyboardInterrupt:
        client.send(project, requests.StopScript(request.id))
        raise HarnessError("Stopped.") from None


def _source(code: str | None, file: Path | None) -> str:
    name = "--code" if code is not None else str(file or "stdin")
    if code is not None:
        data = code.encode(errors="surrogateescape")
    elif not file and (not sys.stdin or sys.stdin.isatty()):
        raise InvalidInput("Give the script with --code or --file, or pipe it in.")
    else:
        try:
            with file.open("rb") if file else sys.stdin.buffer as stream:
                data = stream.read(MOST_BYTES + 1)
        except OSError as error:
            raise InvalidInput(f"--file: {name} can't be read: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise InvalidInput(f"{name}: a script may have {MOST_BYTES // 1024} KiB. Read its data with read_file.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{name}: byte {error.start} isn't UTF-8. Save the script as UTF-8.") from None
    if not text.strip():
        raise InvalidInput(f"{name}: the script is empty. Try: harness script --code 'print(glob_files(\"*.md\"))'")
    return text.replace("\r\n", "\n")


def call(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A function, as `harness functions list` shows them.")],
    arguments: Annotated[str, typer.Argument(help="A JSON object.")] = "{}",
    dir: Dir = None,
) -> None:
    """Call one host function as the owner, and print its result as JSON. A failure is {"error": ...}, and exits 1."""
    try:
        given = json.dumps({**json.loads(arguments)})
    except (ValueError, TypeError, RecursionError):
        example = """'{"url": "https://example.com"}'"""
        raise InvalidInput(
            f"{one_line(arguments, 80)} is no JSON object. Write the arguments like {example}."
        ) from None
    project = project_of(context, dir)
    outcome = _outcome(project, requests.CallFunction(printable(name), given, secrets.token_hex(8)))
    say(json.dumps(outcome.get("result", outcome), ensure_ascii=False))
    raise typer.Exit(HarnessError.exit_status if "error" in outcome else 0)

"""What the commands share: options, output, and the way to the project's one writer."""

import json
import sys
import threading
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from razzou_harness.api import client, reader
from razzou_harness.api.project import Project, find_project
from razzou_harness.api.requests import Refresh, Request
from razzou_harness.errors import InvalidInput
from razzou_harness.text import printable, suggestion

Json = dict[str, Any]
Dir = Annotated[Path | None, typer.Option("--dir", help="The project. By default, the repository you are in.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def chosen_dir(context: typer.Context, folder: Path | None) -> Path | None:
    """`--dir` may stand before the command or after it."""
    before = context.find_root().params.get("dir")
    return folder or (Path(before) if before else None)


def project_of(context: typer.Context, folder: Path | None) -> Project:
    return find_project(chosen_dir(context, folder))


def say(text: str) -> None:
    print(printable(text))


def say_json(value: object) -> None:
    print(json.dumps(value))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def ask(project: Project, request: Request, slow: str = "Waiting for the daemon, or another command.") -> str:
    """Send the request to the daemon. With none, take the lock and run the same handler here."""
    from razzou_harness.app.lock import try_lock

    notice = threading.Timer(4, note, [slow])
    notice.start()
    try:
        while (message := client.send(project, request)) is None:
            with try_lock(project) as lock:
                if lock is not None:
                    from razzou_harness.app.offline import answer

                    return answer(project, lock, request)
            time.sleep(0.05)
        return message
    finally:
        notice.cancel()


def current_status(project: Project) -> Json:
    status = reader.status(project.database)
    if not status or not status["trunk"]["branch"] or not (project.daemon() or _branches_unmoved(project, status)):
        ask(project, Refresh())
        status = reader.status(project.database)
    assert status
    return status


def _branches_unmoved(project: Project, status: Json) -> bool:
    import subprocess

    plans = [plan for plan in status["plans"].values() if plan["head"] and not plan["merge"]]
    known = {status["trunk"]["branch"]: status["trunk"]["commit"], **{plan["branch"]: plan["head"] for plan in plans}}
    command = ["git", "rev-parse", *(f"refs/heads/{branch}" for branch in known)]
    output = subprocess.run(command, cwd=project.root, capture_output=True, check=False).stdout
    return output.decode(errors="replace").split() == [*known.values()]


def find_key(project: Project, kind: Literal["feature", "plan"], name: str) -> str:
    """A full key, or its end where only one has that."""
    known = current_status(project)[f"{kind}s"]
    if name not in known and project.daemon():  # it may have been committed a moment ago
        ask(project, Refresh())
        known = current_status(project)[f"{kind}s"]
    matches = [key for key in known if key == name or key.endswith(f"/{name}")]
    if len(matches) == 1:
        return str(matches[0])
    if matches:
        raise InvalidInput(f"{name} could be {' or '.join(matches[:5])}. Give the full key.")
    raise InvalidInput(f"The committed design has no {kind} {name}.{suggestion(name, known)}")


def completions(context: typer.Context, section: str) -> list[str]:
    try:
        status = reader.status(project_of(context, context.params.get("dir")).database)
    except Exception:  # a shell that is completing a word wants no error
        return []
    return list(status[section]) if status else []


def _features(context: typer.Context) -> list[str]:
    return completions(context, "features")


def _plans(context: typer.Context) -> list[str]:
    return completions(context, "plans")


FeatureKey = Annotated[str, typer.Argument(help="A feature, such as app/P1/F01.", autocompletion=_features)]
PlanKey = Annotated[str, typer.Argument(help="A plan, such as app/P1.", autocompletion=_plans)]

"""What the commands share: options, output, and the way to the project's one writer."""

import json
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from razzou_harness.api import client, original, reader, soundness
from razzou_harness.api.damage import status_lost
from razzou_harness.api.project import RESTART, Project, find_project
from razzou_harness.api.requests import Recover, Refresh, Request
from razzou_harness.cli.hints import nearest
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import printable

Json = dict[str, Any]
Kind = Literal["module", "plan", "feature", "owner action", "design"]
Dir = Annotated[Path | None, typer.Option("--dir", help="The project. By default, the repository you are in.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
# These read nothing in .harness/, and a design from the original may need them before it can be recovered.
_BEFORE_THE_MOVE = ("recover", "validate", "policy", "prompt", "lock", "install-ci", "uninstall")


def chosen_dir(context: typer.Context, folder: Path | None) -> Path | None:
    """`--dir` may stand before the command or after it."""
    before = context.find_root().params.get("dir")
    return folder or (Path(before) if before else None)


def project_of(context: typer.Context, folder: Path | None) -> Project:
    project = find_project(chosen_dir(context, folder))
    if context.info_name not in _BEFORE_THE_MOVE:
        original.refuse_unmoved(project)
    return project


@contextmanager
def sound_log(project: Project) -> Iterator[None]:
    """Around a report, so that none is drawn from a log that `up` would refuse. A running daemon has checked it."""

    def verify() -> None:
        from razzou_harness.app import log  # slow to import

        log.verify(project, to_write=False)

    if not project.daemon() and soundness.check(project.database) and soundness.newer_release(project.database):
        verify()
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        verify()  # an event may lack what the report needs; if not, the fault is ours
        raise


def say(text: str) -> None:
    print(printable(text))


def say_json(value: object) -> None:
    print(json.dumps(value))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def nap() -> None:
    """Between two looks at something that is being followed."""
    print(end="", flush=True)
    time.sleep(0.1)


def ask(project: Project, request: Request, slow: str = "Waiting for the daemon, or another command.") -> str:
    """Send the request to the daemon. With none, take the lock and run the same handler here."""
    from razzou_harness.app.lock import try_lock

    if not isinstance(request, Recover):
        original.refuse_unmoved(project)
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


def set_going(project: Project, request: Request) -> None:
    """For a request that only the daemon will act on."""
    message = ask(project, request)
    say(message if project.daemon() else f"{message} The daemon isn't running: `harness up` starts it.")


def current_status(project: Project) -> Json:
    status = reader.status(project.database)
    if not status or not status["trunk"]["branch"] or not (project.daemon() or _branches_unmoved(project, status)):
        ask(project, Refresh())
        status = reader.status(project.database)
    if not status:
        raise status_lost(project.database)
    return status


def status_with(project: Project, name: str) -> Json:
    """For a command that needs a section which an earlier release didn't write."""
    if name not in (status := current_status(project)):
        raise HarnessError(f"An earlier release's daemon is running. {RESTART}")
    return status


def _branches_unmoved(project: Project, status: Json) -> bool:
    """A merge by hand moves the trunk."""
    import subprocess

    if "modules" not in status:  # an earlier release wrote it
        return False
    known = {status["trunk"]["branch"]: status["trunk"]["commit"]}
    known |= {plan["branch"]: plan["head"] for plan in status["plans"].values() if plan["head"] and not plan["merge"]}
    known |= {branch: design["commit"] for branch, design in section(status, "design").items()}
    command = ["git", "rev-parse", *(f"refs/heads/{branch}" for branch in known)]
    output = subprocess.run(command, cwd=project.root, capture_output=True, check=False).stdout
    return output.decode(errors="replace").split() == [*known.values()]


def section(status: Json, kind: Kind) -> Json:
    """The things of that kind, by key. A design's key is its branch."""
    if kind == "design":
        designs = (module["design"] for module in section(status, "module").values())
        return {design["branch"]: design for design in designs if design}
    return dict(status.get("actions" if kind == "owner action" else f"{kind}s", {}))


def named(status: Json, kinds: Sequence[Kind], name: str) -> list[tuple[Kind, str]]:
    known = [(kind, key) for kind in kinds for key in section(status, kind)]
    if "plan" in kinds and name.removeprefix("plan/") in status["plans"] and name.count("/") > 1:  # its branch
        return [("plan", name.removeprefix("plan/"))]
    exact = [found for found in known if found[1] == name]
    return exact[:1] or [found for found in known if found[1].endswith(f"/{name}")]


def find(project: Project, kinds: Sequence[Kind], name: str, also: Iterable[str] = ()) -> tuple[Kind, str]:
    """By a full key, or its end where only one has that. `also` is what else the owner may have meant."""
    status = current_status(project)
    if project.daemon() and not any(name in section(status, kind) for kind in kinds):
        ask(project, Refresh())  # it may have been committed a moment ago
        status = current_status(project)
    if len(matches := named(status, kinds, name)) == 1:
        return matches[0]
    if matches:
        raise InvalidInput(f"{name} could be {' or '.join(key for _, key in matches[:5])}. Give the full key.")
    keys = [key for kind in kinds for key in section(status, kind)]
    *others, last = (kind for kind in kinds if kind != "design")
    wanted = f"{', '.join(others)}{' or ' * bool(others)}{last}"
    if len(mistaken := named(status, ("module", "plan", "feature"), name)) == 1:
        kind, whole = mistaken[0]
        if related := [key for key in keys if whole.startswith(f"{key}/") or key.startswith(f"{whole}/")]:
            raise InvalidInput(f"{whole} is a {kind}. Name the {wanted}, such as {related[0]}.")
    raise InvalidInput(f"The committed design has no {wanted} {name}.{nearest(name, [*also, *keys])}")


def find_branch(project: Project, kinds: Sequence[Kind], name: str) -> tuple[Kind, str]:
    """Takes an Architect's branch even while no design waits on it, so that the caller can say what became of it."""
    status, (prefix, _, module) = current_status(project), name.partition("/")
    if prefix in ("arch", "locked") and module in architects(status) and name not in status["plans"]:
        return "design", name
    return find(project, kinds, name)


def find_key(project: Project, kind: Kind, name: str) -> str:
    return find(project, [kind], name)[1]


def completer(choices: Callable[[Json], Iterable[str]]) -> Callable[[typer.Context], list[str]]:
    """Completes a word with what `choices` finds in the status."""

    def complete(context: typer.Context) -> list[str]:
        try:
            status = reader.status(project_of(context, context.params.get("dir")).database)
            return [*choices(status)] if status else []
        except Exception:  # a shell that is completing a word wants no error
            return []

    return complete


def keys_of(*kinds: Kind) -> Callable[[typer.Context], list[str]]:
    return completer(lambda status: (key for kind in kinds for key in section(status, kind)))


def architects(status: Json) -> list[str]:
    """The modules that have one."""
    return [name for name, module in section(status, "module").items() if module["title"]]


FeatureKey = Annotated[str, typer.Argument(help="A feature, such as app/P1/F01.", autocompletion=keys_of("feature"))]
PlanKey = Annotated[str, typer.Argument(help="A plan, such as app/P1.", autocompletion=keys_of("plan"))]
ModuleName = Annotated[
    str, typer.Argument(help="A module that has an Architect.", autocompletion=completer(architects))
]

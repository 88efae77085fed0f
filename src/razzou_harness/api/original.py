"""Recognises the `.harness/` of the TypeScript original, which only `harness recover` may touch."""

import json
import os
import re
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.errors import HarnessError
from razzou_harness.processes import start_stamp

LOG = "events.jsonl"
_SLACK_SEC = 5


def has_log(project: Project) -> bool:
    """Of ours. One that never got as far as a design holds no work."""
    if status := reader.status(project.database):
        return bool(status["trunk"]["branch"])
    return any(reader.events(project.database, types=("design.read", "project.recovered")))  # the status is damaged


def archive(project: Project) -> Path:
    return project.folder / "original"


def has_its_mirror(project: Project) -> bool:
    """Ours has the same name, but is never without `trunk.git`."""
    return (project.folder / "git/repo.git").exists() and not (project.folder / "git/trunk.git").exists()


def awaits_move(project: Project) -> bool:
    signs = (project.folder / LOG, project.folder / "state.json", archive(project))
    return (any(map(os.path.lexists, signs)) or has_its_mirror(project)) and not has_log(project)


def refuse_unmoved(project: Project) -> None:
    if awaits_move(project):
        stop = f"Stop its daemon (process {pid}), and run" if (pid := running(project)) else "Run"
        raise HarnessError(
            f"{project.folder} is from the TypeScript harness. {stop} `harness recover`, which moves the project here "
            "and keeps all of that."
        )


def running(project: Project) -> int | None:
    """The process of its daemon. It is only looked at, never signalled."""
    try:
        record = json.loads(project.daemon_file.read_bytes())
        pid = int(record["pid"])
    except (OSError, ValueError, KeyError, TypeError, OverflowError):
        return None
    if "project" in record or pid <= 0 or not (stamp := start_stamp(pid)):  # only our own record names the project
        return None
    # Its way of writing a start time may not be ours. But a process that got the pid later began after the daemon.
    began, noted = _began(stamp), _moment(record.get("startedAt"))
    same = sys.platform == "linux" and stamp.rpartition(":")[2] in re.split(r"[\s:]", str(record.get("processStart")))
    return pid if same or noted is None or began <= noted + _SLACK_SEC else None


def _began(stamp: str) -> float:
    if sys.platform == "linux":
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return booted + int(stamp.rpartition(":")[2]) / os.sysconf("SC_CLK_TCK")
    return datetime.strptime(stamp, "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC).timestamp()


def _moment(value: object) -> float | None:
    """From ISO 8601, or from JavaScript's milliseconds."""
    with suppress(ValueError, OverflowError):
        return value / 1000 if isinstance(value, int | float) else datetime.fromisoformat(str(value)).timestamp()
    return None

"""Starts a daemon that outlives the command, its terminal and Ctrl-C."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from razzou_harness.api import client
from razzou_harness.api.project import Project
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.machine import service
from razzou_harness.machine.unit import installed_file

START_SEC = 300
_SHOWN_LINES = 40


def start(project: Project, wait: Callable[[], object]) -> list[str]:
    """Returns once a daemon answers, with its warnings. `wait` passes a moment."""
    child, tried, log = None, False, project.make_folder() / "logs/daemon.out"
    deadline = time.monotonic() + START_SEC
    while client.live_status(project) is None:
        if project.daemon():
            pass  # it is on its way up, or down
        elif not tried:
            tried = True
            if (unit := installed_file(project)) and service.available() is None:
                service.start_unit(unit.name)
            else:
                child = _detached(project, log)
        elif child and child.returncode is not None:
            raise _failure(child.returncode, log)
        if time.monotonic() > deadline:
            raise HarnessError(f"The daemon hasn't answered in {START_SEC} s. Run `harness down`, then `harness up`.")
        wait()
    warnings = (line for line in (_lines(log) if child else ()) if line.startswith("warning: "))
    return [line for line in warnings if "has no plan yet" not in line]  # it is about to get one


def _detached(project: Project, log: Path) -> "subprocess.Popen[bytes]":
    log.parent.mkdir(exist_ok=True)
    log.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", "razzou_harness", "--dir", str(project.root), "up"]
    with log.open("ab") as output:
        child = subprocess.Popen(
            command, cwd=project.root, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    threading.Thread(target=child.wait, daemon=True).start()  # or a dead daemon would stay a zombie
    return child


def _lines(log: Path) -> list[str]:
    return log.read_text(errors="replace").splitlines() if log.exists() else []


def _failure(status: int, log: Path) -> HarnessError:
    said = "\n".join(_lines(log)[-_SHOWN_LINES:])
    if status == InvalidInput.exit_status and said:
        return InvalidInput(said)
    ended = f"It was ended by signal {-status}." if status < 0 else f"It exited with {status}."
    return HarnessError(f"The daemon didn't start. {said or ended}\n`harness doctor` checks this machine.")

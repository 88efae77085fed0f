"""Every process that the soak has started, however it was detached. They all stay its descendants."""

import ctypes
import os
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from razzou_harness.processes import open_process, start_stamp
from tests.support import warm

_PR_SET_CHILD_SUBREAPER = 36


class Process(NamedTuple):
    pid: int
    stamp: str
    command: str
    top: str  # the name of its ancestor that is the soak's child

    def signal(self, number):
        if (process := open_process(self.pid, self.stamp)) is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(process, number)
            os.close(process)


def adopt_orphans():
    assert not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def running():
    """But for the server that forks commands, with whatever still hangs on that."""
    children, names, found = defaultdict(list), {}, []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            head, _, tail = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")
            names[pid] = head.partition("(")[2]
            children[int(tail.split()[1])].append(pid)
    family = [(pid, names[pid]) for pid in children[os.getpid()]]
    for pid, top in family:
        with suppress(OSError):
            command = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
            if warm.__file__ not in command:
                family += [(child, top) for child in children[pid]]
                found += [Process(pid, stamp, command, top)] if (stamp := start_stamp(pid)) else []
    return found


def end_all():
    """All stop before any ends, so that none sees another fail. Git finishes, as it does at a shutdown."""
    while doomed := [process for process in running() if process.top != "git"]:
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in doomed:
                process.signal(number)


def reap():
    """The orphans that have ended."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass

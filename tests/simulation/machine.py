"""Runs a world in this process, and stands in for what the daemon asks of the machine itself.

That patches the standard library, and adds an audit hook for good. So it is never used in pytest's own process.
"""

import asyncio
import errno
import faulthandler
import itertools
import multiprocessing
import os
import secrets
import shutil
import signal
import sys
import tempfile
import time
import traceback
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from razzou_harness.app import housekeeping
from razzou_harness.daemon import absences, briefing, logs, sandboxes
from razzou_harness.errors import HarnessError
from razzou_harness.store import log
from tests.simulation.loop import PROCESS, Loop
from tests.simulation.world import Violation, World

SPIN_SEC = 120
_world = _seed = None
_names = itertools.count()


def _on_audit(event, arguments):
    writes = event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and PROCESS.get() and str(arguments[0]).startswith(str(_world.project.root)):
        _world.faults.may_crash("crash at a file", "before writing a file")
        if event == "open" and "disk" in _world.faults.down:
            raise OSError(errno.ENOSPC, "No space left on device")


def _on_report(level, words, fields):
    _world.note(f"reported: {words}")
    if "a fault in the harness" in words:
        _world.fail(Violation(fields["traceback"]))


def _traceback(error):
    """Most errors are planted, and formatting them all would be slow."""
    return [] if isinstance(error, HarnessError | OSError) else traceback.format_exception(error)


def _on_stray(loop, context):
    if isinstance(error := context.get("exception"), Exception) and "never retrieved" not in context["message"]:
        _world.fail(error)


def _on_spin(_, frame):
    """A loop that never waits would take no simulated time, and so hang with no seed to show."""
    faulthandler.dump_traceback()
    print(f"Seed {_seed}: it has spun for {SPIN_SEC} s of processor time", flush=True)
    if parent := multiprocessing.parent_process():  # which would wait for this seed for ever
        os.kill(parent.pid, signal.SIGINT)
    os._exit(1)


def take_over():
    os.environ["TZ"] = "UTC"
    time.tzset()
    sys.addaudithook(_on_audit)
    secrets.token_hex = lambda _: f"{next(_names):012}"
    shutil.disk_usage = lambda _: SimpleNamespace(total=2**40, free=0 if "disk" in _world.faults.down else 2**39)
    absences.has_route = lambda: "network" not in _world.faults.down
    logs.stderr_is_journal, logs.to_journal = lambda: True, _on_report
    housekeeping.clean = housekeeping._tidy = lambda _: asyncio.sleep(0)  # they are about real files and packs
    logs.traceback = SimpleNamespace(format_exception=_traceback)
    briefing.json_schemas = cache(briefing.json_schemas)
    log.SNAPSHOT_EVERY = 20
    sandboxes.STARTS_AT_ONCE = 4  # not by this machine's cores, so that a seed repeats on another
    signal.signal(signal.SIGPROF, _on_spin)


def run(seed, verbose=False):
    """Gives the world at its end, and what was violated, if anything."""
    global _world, _names, _seed
    _names, _seed = itertools.count(), seed
    signal.setitimer(signal.ITIMER_PROF, SPIN_SEC)
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = folder
        loop = Loop()
        loop.set_exception_handler(_on_stray)
        asyncio.set_event_loop(loop)
        _world = World(seed, loop, Path(folder), verbose)
        try:
            loop.run_until_complete(_world.run())
        except (Violation, Exception) as error:
            return _world, error
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()
    return _world, None

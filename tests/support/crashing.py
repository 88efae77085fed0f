"""`harness`, killed with SIGKILL just before or after it records an event: `crashing.py before|after TYPE ...`."""

import os
import signal
import sys

from razzou_harness.__main__ import main
from razzou_harness.store.log import EventLog

when, kind = sys.argv.pop(1), sys.argv.pop(1)
append = EventLog.append


def append_and_crash(log, ts, event, state):
    if event.type != kind or when == "after":
        append(log, ts, event, state)
    if event.type == kind:
        os.kill(os.getpid(), signal.SIGKILL)


EventLog.append = append_and_crash
main()

"""The event log as a process sees it: a crash may come on either side of an append, and the disk may be full."""

import contextvars

from razzou_harness.core.apply import apply
from razzou_harness.core.events import EVENT_TYPES
from razzou_harness.core.state import State
from razzou_harness.errors import HarnessError


class MemoryLog:
    """Most seeds have this one, since SQLite would take most of their time."""

    def __init__(self, rows):
        self._rows = rows

    def load(self):
        state = State()
        for event in self._rows:
            apply(state, event)
        return state

    def append(self, ts, new, state):
        pass  # the referee keeps the rows

    def close(self):
        pass


class FaultyLog:
    def __init__(self, world, log):
        self._world, self._log = world, log

    def load(self):
        self._world.referee.compare(state := self._log.load(), "a restart")
        return state

    def append(self, ts, new, state):
        faults = self._world.faults
        faults.may_crash("crash at an event", f"before {new.type}")
        if "disk" in faults.down and self._world.chance.random() < 0.2:  # its reserve lasts for a while
            raise HarnessError("Can't write to the log: the disk is full.")
        contextvars.Context().run(self._log.append, ts, new, state)  # one transaction, so no fault comes within it
        self._world.referee.recorded(
            EVENT_TYPES[new.type].model_validate_json(new.model_dump_json(by_alias=True)), state
        )
        faults.may_crash("crash at an event", f"after {new.type}")

"""The one writer: applies an event, syncs it to the log, and only then tells anyone."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from razzou_harness.core.apply import apply
from razzou_harness.core.events import Event
from razzou_harness.core.state import State
from razzou_harness.daemon.clock import Clock, iso


class Log(Protocol):
    def load(self) -> State: ...

    def append(self, ts: str, new: Event, state: State) -> None: ...


class Journal:
    def __init__(self, log: Log, clock: Clock) -> None:
        self.state = log.load()
        self.listeners: list[Callable[[Event], None]] = []
        self.failure: Exception | None = None
        self._log, self._clock = log, clock
        self._changed = asyncio.Event()

    def record(self, event: Event) -> None:
        if self.failure:
            raise self.failure
        try:
            apply(self.state, event)
            self._log.append(iso(self._clock.now()), event, self.state)
        except Exception as error:
            self.fail(error)  # the state is now ahead of the log, so nothing may act on it
            raise
        self.notify()
        for listener in self.listeners:
            listener(event)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.notify()

    def notify(self) -> None:
        self._changed.set()

    async def until(self, condition: Callable[[], object]) -> None:
        while not (self.failure or condition()):
            self._changed.clear()
            await self._changed.wait()
        if self.failure:
            raise self.failure

"""The daemon's notifications: compares what holds now with what each service was told, and sends the difference."""

import asyncio
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from math import inf

from razzou_harness.api.project import Project
from razzou_harness.core.events import Event, PlanVerified, Resumed
from razzou_harness.core.notices import FINISHED, Notice, message, notices, rechecked
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.logs import report
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.files import write_atomically
from razzou_harness.machine.notify import told
from razzou_harness.machine.notify.sending import send
from razzou_harness.machine.notify.services import Service, services_in
from razzou_harness.machine.settings import Folders, load_settings

SETTLE_SEC = 2  # a need that is gone by then wakes nobody
OUTAGE_SEC = 60  # likewise, for a pause that lifts when the outage ends
GATHER_SEC = 1
LONGEST_GAP_SEC = 300
RECENT_SEC = 1800
RETRY_SEC = (5, 30, 120, 600, 3600)
RELAPSE_SEC = 600
FINISH_SEC, STOP_SEC = 25, 5
_OUTAGES = ("gateway_down", "forge_down", "offline")


@dataclass
class _Line:
    """To one service."""

    service: Service
    told: told.Told
    sending: asyncio.Task[None] | None = None
    tried: set[str] = field(default_factory=set)  # in the message that is under way, or that failed
    failures: int = 0
    retry_at: float = inf
    quiet_until: float = 0
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=8))


class Announcer:
    def __init__(
        self, project: Project, journal: Journal, warn: Callable[[str], None], now: Callable[[], float] = time.monotonic
    ) -> None:
        """Made before the daemon's start is recorded."""
        self._project, self._journal, self._warn, self._now = project, journal, warn, now
        self._folders, self._changed = Folders.find(), asyncio.Event()
        self._stamp: object = None
        self._lines: dict[str, _Line] = {}
        self._notices: dict[str, Notice] = {}
        self._ready: dict[str, float] = {}
        self._just_finished: set[str] = set()
        self._saved: bytes | None = None
        self._relapses: dict[str, float] = {}
        self._read_settings(told.read(project))
        if self._lines:
            # A start forgets the steps that keep failing. One that fails again is no news.
            errors = (key for key, notice in notices(journal.state).items() if notice.kind == "error")
            self._relapses = dict.fromkeys(errors, now() + RELAPSE_SEC)

    @asynccontextmanager
    async def running(self, stopped: Callable[[], object]) -> AsyncIterator[None]:
        """At its end what is due goes out, unless the daemon was `stopped`."""
        self._journal.listeners.append(self._on_event)
        watching = asyncio.create_task(self._watch())
        try:
            yield
            watching.cancel()
            await self._finish(stopped)
        finally:
            self._journal.listeners.remove(self._on_event)
            tasks = [watching, *self.under_way()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def under_way(self) -> list[asyncio.Task[None]]:
        return [line.sending for line in self._lines.values() if line.sending]

    def _on_event(self, event: Event) -> None:
        if isinstance(event, PlanVerified):
            self._just_finished.add(f"{FINISHED}:{event.plan}")
        elif isinstance(event, Resumed):
            self._relapses.clear()
        if self._lines or self._settings_stamp() != self._stamp:
            self._changed.set()
        else:
            self._just_finished.clear()

    async def _watch(self) -> None:
        while True:
            self._changed.clear()
            wait = self.step() - self._now()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if wait == inf else wait):
                    await self._changed.wait()

    async def _finish(self, stopped: Callable[[], object]) -> None:
        async def drain() -> None:
            for line in self._lines.values():
                if not line.sending and line.retry_at < inf:
                    line.tried.clear()  # one last try
            while True:
                self.step(at_once=True)
                if not self.under_way():
                    return
                await asyncio.wait(self.under_way(), return_when=asyncio.FIRST_COMPLETED)

        if not stopped():
            ends = [asyncio.create_task(drain()), asyncio.create_task(self._journal.until(stopped))]
            await asyncio.wait(ends, timeout=FINISH_SEC, return_when=asyncio.FIRST_COMPLETED)
            for task in ends:
                task.cancel()
        if stopped() and self.under_way():
            await asyncio.wait(self.under_way(), timeout=STOP_SEC)  # or the next start would repeat it
        for line in self._lines.values():
            if line.sending:
                self._warn(f"{line.service.name} has not answered. The next start sends its message again.")

    def step(self, at_once: bool = False) -> float:
        """Starts what is due, and gives the time of the next step."""
        if self._journal.failure:  # the state is ahead of the log
            return inf
        try:
            self._look()
        except Exception as error:  # no reason to stop the work
            self._warn(f"Notifications are failing: {report('notifying', error)}")
            return inf
        now, soonest = self._now(), inf
        for line in self._lines.values():
            if line.sending:
                continue
            due = [key for key in self._notices if key not in line.told.keys]
            if fresh := [self._ready[key] for key in due if key not in line.tried]:
                moment = now if at_once else max(min(fresh) + GATHER_SEC, line.quiet_until)
            else:
                moment = inf
            if line.tried and not at_once:
                moment = min(moment, line.retry_at)
            if moment > now:
                soonest = min(soonest, moment)
                continue
            news = {key: self._notices[key] for key in due if at_once or self._ready[key] <= now}
            line.failures = 0 if news.keys() - line.tried else line.failures
            line.tried = set(news)
            line.sending = asyncio.create_task(self._send(line, news))
        return soonest

    def _look(self) -> None:
        self._read_settings({})
        self._just_finished.clear()
        now = self._now()
        self._notices = notices(self._journal.state) if self._lines else {}
        self._ready = {key: self._ready.get(key, now + _patience(notice)) for key, notice in self._notices.items()}
        self._relapses = {key: end for key, end in self._relapses.items() if end > now and key not in self._notices}
        for line in self._lines.values():
            line.told.keys &= {*self._notices, *self._relapses, *rechecked(self._journal.state, line.told.keys)}
            line.tried &= self._notices.keys()
        self._save()

    async def _send(self, line: _Line, news: dict[str, Notice]) -> None:
        try:
            failure = await send(line.service, message(self._journal.state, news.values()))
        finally:
            line.sending = None
        now = self._now()
        line.recent.append(now)
        # The gap doubles with each recent message, so a burst that is spread out still takes few.
        line.quiet_until = now + min(2 ** (1 + sum(now - each < RECENT_SEC for each in line.recent)), LONGEST_GAP_SEC)
        if failure:
            again = not failure.invalid and line.failures < len(RETRY_SEC)
            line.retry_at = now + RETRY_SEC[line.failures] if again else inf
            line.failures += 1
            line.told.failure = failure.why
            if line.failures == 1 or not again:
                then = "It will be tried again" if again else "It waits for the next message, or the next start"
                words = f"A message to {line.service.name} failed: {failure.why}. {then}; see `harness notify test`."
                self._warn(words)
                report("notifying", HarnessError(words))
        else:
            line.told.keys |= line.tried  # less what went away meanwhile
            line.tried, line.retry_at, line.told.failure = set(), inf, ""
        self._save()
        self._changed.set()

    def _settings_stamp(self) -> object:
        try:
            status = os.stat(self._folders.settings_file)
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read_settings(self, stored: dict[str, told.Told]) -> None:
        if (stamp := self._settings_stamp()) == self._stamp:
            return
        self._stamp = stamp
        try:
            services, problems = services_in(load_settings(self._folders), self._folders)
        except InvalidInput as error:
            if self._lines:
                self._warn(f"{error}\nNotifications go where they did until that is corrected.")
            return
        for problem in problems:
            self._warn(f"{problem} (nothing is sent to it)")
        current = notices(self._journal.state) if services else {}
        past = {key for key, notice in current.items() if notice.kind == FINISHED} - self._just_finished
        old, self._lines = self._lines, {}
        for service in services:
            line = old.pop(service.mark, None) or _Line(service, stored.get(service.mark) or told.Told({*past}))
            line.service, self._lines[service.mark] = service, line
        for line in old.values():
            if line.sending:
                line.sending.cancel()

    def _save(self) -> None:
        data = told.encode({mark: line.told for mark, line in self._lines.items()})
        if data != self._saved:
            self._saved, file = data, told.file_of(self._project)
            try:
                if self._lines:
                    write_atomically(file, data, sync=True)
                else:
                    file.unlink(missing_ok=True)  # so a service that comes back hears of no plan of the past
            except OSError as error:  # a full disk is just what the owner must still hear of
                self._warn(f"{file} can't be written: {error.strerror}. A restart may repeat a notification.")


def _patience(notice: Notice) -> float:
    return OUTAGE_SEC if notice.kind == "pause" and notice.subject in _OUTAGES else SETTLE_SEC

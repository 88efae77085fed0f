"""One seed's world: the daemon's lives, a storm of faults, and then a calm in which the project has to finish."""

import asyncio
import hashlib
import math
import random
from collections import Counter
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

from razzou_harness.api import requests
from razzou_harness.api.project import Project
from razzou_harness.app import life, offline
from razzou_harness.app.wiring import assemble
from razzou_harness.core.events import DaemonStarted, DaemonStopped
from razzou_harness.core.needs import needs
from razzou_harness.core.status import plan_state
from razzou_harness.daemon.engine import Engine
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.tasks import perform
from razzou_harness.daemon.trunk import TrunkReader
from razzou_harness.errors import HarnessError
from razzou_harness.network.registries import Registries
from razzou_harness.store.log import EventLog
from tests.simulation.driver import SimulatedDriver
from tests.simulation.faults import Faults
from tests.simulation.forge import SimulatedForge
from tests.simulation.git import Objects, SimulatedMirror
from tests.simulation.log import FaultyLog, MemoryLog
from tests.simulation.loop import Process, SimulatedClock
from tests.simulation.owner import Owner
from tests.simulation.referee import Referee

MIDNIGHT = 1_800_057_600
CALM_SEC = 3600  # in which any project here finishes many times over
QUIET_SEC = 130  # longer than any of the daemon's naps


class Violation(BaseException):
    """No `except Exception` of the daemon's can swallow it."""


class World:
    def __init__(self, seed, loop, folder, verbose=False):
        self.chance, self.loop, self.verbose = random.Random(seed), loop, verbose
        self.clock = SimulatedClock(loop, MIDNIGHT - self.chance.choice([60, 40_000]))
        self.project, self.counts, self.trace = Project(folder), Counter(), hashlib.sha256()
        self.over, hosted = loop.create_future(), self.chance.random() < 0.35
        self.objects, self.faults = Objects(), Faults(self)
        self.referee, self.mirror, self.driver = Referee(self), SimulatedMirror(self), SimulatedDriver(self)
        self.forge = SimulatedForge(self, hosted)
        self.owner = Owner(self, hosted)
        self._sqlite, self._lock, self._tasks = seed % 10 == 0, asyncio.Lock(), set()
        self._holder = self._daemon = None  # the daemon's parts and engine, while it answers
        self._stopping, self._calm_since, self._requests = False, math.inf, 0
        self._ending = False
        self.project.make_folder()
        for name in ("reserve", "events.db"):
            (self.project.folder / name).touch()

    def note(self, text):
        if self.verbose:
            print(f"{self.loop.time():9.3f} {text}")
        self.trace.update(f"{self.loop.time()} {text}".encode())

    def require(self, condition, violation):
        if not condition:
            self.fail(Violation(violation))
            raise asyncio.CancelledError

    def fail(self, error):
        if not self.over.done():
            self.over.set_exception(error)

    def spawn(self, work):
        def ended(task):
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self.fail(task.exception())

        self._tasks.add(task := self.loop.create_task(work))
        task.add_done_callback(ended)
        return task

    # The harness.

    @asynccontextmanager
    async def _parts(self):
        with closing(EventLog(self.project.database) if self._sqlite else MemoryLog(self.referee.rows)) as log:
            journal = Journal(FaultyLog(self, log), self.clock)
            trunk = TrunkReader(journal, self.forge, self.mirror, "project", None, lambda _: [])
            outside = (self.forge, self.mirror, self.driver)
            async with assemble(self.project, self.clock, journal, *outside, trunk, Registries) as parts:
                yield parts

    async def _up(self):
        async with self._parts() as parts:
            await life.wake(parts)
            parts.journal.record(DaemonStarted(version="simulated"))
            async with life.chores(parts), Engine(parts.journal, self.clock, partial(perform, parts)) as engine:
                self._daemon = parts, engine
                try:
                    await life.work(parts, engine, lambda: self._stopping, until_idle=False)
                finally:
                    self._daemon = None
            parts.journal.record(DaemonStopped())

    async def _offline(self, request):
        async with asyncio.timeout(30), self._parts() as parts:  # then the owner presses Ctrl-C
            await offline.answer_with(parts, request)

    async def _outcome(self, task):
        """An error that the command line would word is no violation."""
        await asyncio.wait([task])
        if not task.cancelled() and (error := task.exception()):
            self.note(f"error: {error!r}")
            if not isinstance(error, HarnessError | OSError):
                raise error

    async def _hold_lock(self, work):
        async with self._lock:
            self._holder, self._stopping = Process(), False
            await self._outcome(self._holder.run(work()))
            self._holder.kill()
            await asyncio.sleep(0.5)  # for the git children that outlive it

    async def _keep_up(self):
        while True:
            self.counts["starts"] += 1
            await self._hold_lock(self._up)
            expected = self._ending or self.loop.time() < self._calm_since + QUIET_SEC  # a late reply may still fail
            self.require(expected, "the daemon ends, though nothing goes wrong any more")
            await asyncio.sleep(self.chance.choice([0, 1, 1, 10]))

    def send(self, request):
        async def send():
            self.note(f"the owner sends {request}")
            self._requests += 1
            if self._daemon and not self._holder.dead:
                await self._outcome(self._holder.run(life.answer(self._daemon[0], request)))
            elif not self._lock.locked():
                await self._hold_lock(partial(self._offline, request))
            self._requests -= 1

        self.referee.sent.append(request)
        self.spawn(send())
        if self.faults.strikes("duplicate"):
            self.spawn(send())

    # The storm.

    def _kill(self):
        self.note("KILL")
        self._holder.kill()

    def _stop(self):
        if self._daemon:
            self.note("STOP")
            self._stopping = True
            self._daemon[0].journal.notify()

    def _lose_sandbox(self, everything=False):
        boxes = [box for box in self.driver.boxes.values() if not box.gone]
        for box in boxes if everything else self.chance.sample(boxes, min(len(boxes), 1)):
            self.note(f"LOST {box.name}")
            box.lost = True
            box.cut() if everything and box.agent else box.remove()

    def _reboot(self):
        self._kill()
        self._lose_sandbox(everything=True)

    def _outage(self):
        def tell_all():
            self.forge.wake()
            for box in self.driver.boxes.values():
                box.wake()

        def end():
            self.note(f"the {place} is back")
            self.faults.down.discard(place)
            tell_all()

        self.faults.down.add(place := self.chance.choice(["gateway", "forge", "disk", "network"]))
        self.note(f"OUTAGE of the {place}")
        self.counts[f"outage of the {place}"] += 1
        self.loop.outside(self.chance.uniform(0.5, 25), end)
        tell_all()

    def _help(self):
        if found := needs(self.referee.state):
            self.owner.meet(self.chance.choice(found))
        self._sleep_through_pause()

    def _sleep_through_pause(self):
        """The machine sleeps, or a wait for midnight would take most of a seed's time."""
        ends = [pause.until for pause in self.referee.state.pauses.values() if pause.until]
        if ends and not any(box.working for box in self.driver.boxes.values()):
            self.clock.slept += max(min(ends) - self.clock.now() - 5, 0)

    async def _storm(self):
        owner = self.owner
        kinds = [self._kill, self._stop, self._lose_sandbox, self._reboot, self._outage]
        kinds += [owner.command, owner.command, owner.redesign, owner.use_git]
        kinds = [each for each in kinds if self.chance.random() < 0.5] + [self._help] * 2
        pace, end = self.chance.choice([1.5, 4, 8]), self.chance.uniform(30, 150)
        await asyncio.sleep(1)
        for request in (requests.SetMode("swarm"), requests.NewModule("x", "Another module")):
            if self.chance.random() < (0.6 if isinstance(request, requests.SetMode) else 0.15):
                self.send(request)
        while self.loop.time() < end and not self._finished():
            await asyncio.sleep(self.chance.expovariate(1 / pace))
            (act := self.chance.choice(kinds))()
            self.counts[act.__name__.strip("_")] += 1

    # The calm.

    def _finished(self):
        state = self.referee.state
        plans = state.design.plans if state.loaded else None
        done = plans and all(plan_state(state, key) in ("completed", "cancelled") for key in plans)
        return done and not needs(state)

    def _idle(self):
        return self._daemon and not self._requests and self._daemon[1].idle()

    async def _finish(self):
        """The owner acts only on what the status asks."""
        self.note("CALM")
        self.faults.calm()
        began = quiet_since = self._calm_since = self.loop.time()
        events = 0
        while not (self._idle() and self._finished() and self.loop.time() - quiet_since > 25):
            await asyncio.sleep(3)
            found = needs(self.referee.state)
            self.require(
                self.loop.time() - began < CALM_SEC,
                f"it doesn't finish: {self._daemon and self._daemon[1].busy()} {found}",
            )
            if events != len(self.referee.rows) or not self._idle():
                events, quiet_since = len(self.referee.rows), self.loop.time()
            self.require(
                found or self.loop.time() - quiet_since < QUIET_SEC, "it is idle and unfinished, and names no need"
            )
            if found and not self._requests:
                self.owner.meet(self.chance.choice(found))
            self._sleep_through_pause()

    async def _restart_idle(self):
        """It costs nothing, and sweeps up what an outage left."""
        agents = sum(bool(box.agent) for box in self.driver.boxes.values())
        left = [name for name in self.driver.existing() if self.driver.boxes[name].born > self._calm_since]
        self.require(not [name for name in left if self.driver.boxes[name].agent], f"sandboxes are left: {left}")
        self._ending = True
        self._kill()
        await asyncio.sleep(20)
        self.require(
            agents == sum(bool(box.agent) for box in self.driver.boxes.values()), "an idle project ran an agent"
        )

    async def _story(self):
        self.spawn(self._keep_up())
        await self._storm()
        await self._finish()
        await self._restart_idle()
        self.referee.at_the_end()
        self.over.set_result(None)

    async def run(self):
        self.spawn(self._story())
        try:
            await self.over
        finally:
            self._holder.kill()
            while others := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in others:
                    task.cancel()
                with suppress(asyncio.CancelledError):
                    await asyncio.gather(*others, return_exceptions=True)

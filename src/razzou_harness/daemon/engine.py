"""Keeps the running tasks equal to what the core asks for."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any
from weakref import WeakSet

from razzou_harness.core.commands import Command, Step
from razzou_harness.core.decide import decide, next_wake, only_waits
from razzou_harness.core.events import Event, StepFailed
from razzou_harness.daemon.clock import Clock
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.logs import report
from razzou_harness.forge.contract import ForgeRefused
from razzou_harness.sandbox.driver import NeedsRepair

BACKOFF_SEC = (0.1, 0.4, 1.5, 4)  # then the owner is asked
LONGEST_VIGIL_SEC = 6 * 3600  # covers a five-hour usage window
_NAP_SEC = 10  # sleeping stands still while the machine does, so the time of day is read again
_void = WeakSet[asyncio.Task[None]]()


def is_void() -> bool:
    """Of the running task: an event of its own has ended its command. It may finish, but must not begin again."""
    return asyncio.current_task() in _void


class Engine:
    def __init__(
        self,
        journal: Journal,
        clock: Clock,
        perform: Callable[[Command], Awaitable[None]],
        allowed: Callable[[Command], bool] | None = None,
    ) -> None:
        self._journal, self._clock, self._perform, self._allowed = journal, clock, perform, allowed
        self._wanted: dict[Command, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._alarm: tuple[float, asyncio.Task[None]] | None = None
        self._deciding = False

    async def __aenter__(self) -> "Engine":
        self._journal.listeners.append(self._reconcile)
        self._reconcile()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._journal.listeners.remove(self._reconcile)
        self._wanted.clear()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def idle(self) -> bool:
        """Nothing more can happen without the owner."""
        pauses = self._journal.state.pauses.values()
        lifts_by_itself = pauses and all(pause.until for pause in pauses)
        return not lifts_by_itself and not self.busy()

    def needs_machine(self) -> bool:
        """Work runs, or goes on by itself soon enough that the machine should stay awake for it."""
        if self.busy():
            return True
        ends = [pause.until or float("inf") for pause in self._journal.state.pauses.values()]
        return bool(ends) and max(ends) - self._clock.now() <= LONGEST_VIGIL_SEC

    def busy(self) -> list[str]:
        """What is being worked on: modules, plans, features and owner actions. Empty text is the whole project."""
        state = self._journal.state
        sandboxes = {name: run.subject for name, run in state.spend.open.items()}
        sandboxes |= {name: turn.item.subject for name, turn in state.team.turns.items()}
        return [sandboxes.get(each.subject, each.subject) for each in self._wanted if not only_waits(state, each)]

    def _reconcile(self, _: Event | None = None) -> None:
        """Runs inside `record`, so a task whose command an event made void never takes another step."""
        if self._deciding:
            return
        self._deciding = True
        try:
            while True:
                steps = decide(self._journal.state, self._clock.now(), self._allowed)
                if not (events := [step for step in steps if not isinstance(step, Command)]):
                    break
                self._keep_only(steps)  # one that is asked for again after the event is another attempt's
                self._journal.record(events[0])
        except Exception as error:
            self._journal.fail(error)
            steps = []
        finally:
            self._deciding = False
        self._keep_only(steps)
        for command in steps:
            if isinstance(command, Command) and command not in self._wanted:
                self._wanted[command] = self._spawn(self._carry_out(command))
        self._set_alarm(next_wake(self._journal.state))

    def _keep_only(self, steps: list[Step]) -> None:
        kept = {step for step in steps if isinstance(step, Command)}
        for command in [each for each in self._wanted if each not in kept]:  # in order, so that a seed repeats
            if (task := self._wanted.pop(command)) is asyncio.current_task():
                _void.add(task)
            else:
                task.cancel()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _carry_out(self, command: Command) -> None:
        problem = ""
        for delay in (0, *BACKOFF_SEC):
            if delay:
                await self._clock.sleep(delay)
            hopeless = False
            try:
                await self._perform(command)
                problem = "it made no progress"
            except Exception as error:
                problem, hopeless = report(command.step, error), isinstance(error, NeedsRepair | ForgeRefused)
            if self._journal.failure or self._wanted.get(command) is not asyncio.current_task():
                return
            if hopeless:
                break
        self._journal.record(StepFailed(step=command.step, message=problem))

    def _set_alarm(self, moment: float | None) -> None:
        if self._alarm and self._alarm[0] != moment:
            self._alarm[1].cancel()
            self._alarm = None
        if moment and not self._alarm:
            self._alarm = (moment, self._spawn(self._ring(moment)))

    async def _ring(self, moment: float) -> None:
        while (left := moment - self._clock.now()) > 0:
            await self._clock.sleep(min(left, _NAP_SEC))
        self._alarm = None
        self._reconcile()

"""An event loop whose time jumps to the next timer, and whose processes can be killed at any instant."""

import asyncio
import contextvars

from razzou_harness.daemon.clock import Clock

_SLIPS = (AssertionError, AttributeError, LookupError, NameError, TypeError)
PROCESS = contextvars.ContextVar("process", default=None)  # None in the world outside


class Process:
    """A holder of the project lock. Once it is dead, whatever it tries raises: its `finally` blocks have no effect."""

    def __init__(self):
        self.dead, self.tasks = False, {}
        self.context = contextvars.Context()
        self.context.run(PROCESS.set, self)

    def run(self, work):
        return self.context.run(asyncio.get_running_loop().create_task, work)

    def kill(self):
        self.dead = True
        for task in [*self.tasks]:
            task.cancel()


def stop_if_dead():
    if (process := PROCESS.get()) and process.dead:
        raise asyncio.CancelledError


class Loop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._now, self._selector, self._clock_resolution = 0.0, self, 1e-6

    def time(self):
        return self._now

    def select(self, timeout):
        assert timeout is not None, "everything waits, and nothing is due"
        self._now += timeout
        return ()

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass  # there is no other thread to wake it from

    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()
        try:
            result = function(*arguments)
        except Exception as error:
            future.set_exception(error)
        else:
            self.call_soon(lambda: future.done() or future.set_result(result))
        return future

    def create_task(self, work, **options):
        task = super().create_task(work, **options)
        if process := PROCESS.get():
            process.tasks[task] = None
            task.add_done_callback(process.tasks.pop)
            task.add_done_callback(self._ended)
        return task

    def _ended(self, task):
        """Also of a task that nobody waits for, or whose error `gather` keeps to itself."""
        if not task.cancelled() and isinstance(error := task.exception(), _SLIPS):
            self.call_exception_handler({"message": "a task failed", "exception": error})

    def outside(self, delay, act):
        """No process's death stops it."""
        return self.call_later(delay, act, context=contextvars.Context())


class SimulatedClock(Clock):
    def __init__(self, loop, start):
        self._loop, self._start, self.slept = loop, start, 0.0

    def now(self):
        return self._start + self._loop.time() + self.slept

    def asleep(self):
        return self.slept

    async def sleep(self, seconds):
        stop_if_dead()
        await asyncio.sleep(seconds)

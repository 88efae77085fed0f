"""A daemon from its parts on. What makes it a process of this machine is in `up`, so a simulation can run this."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from razzou_harness.api.requests import Merge, Request, Resume
from razzou_harness.app import housekeeping
from razzou_harness.daemon import control, disk, gateway, outages
from razzou_harness.daemon.engine import Engine
from razzou_harness.daemon.logs import report
from razzou_harness.daemon.parts import Parts
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.machine import leftovers


async def wake(parts: Parts) -> None:
    """Catches up with what happened while no daemon ran."""
    await parts.observer.look()
    if pause := parts.state.pauses.get("invalid_design"):
        raise InvalidInput(pause.message)
    await gateway.answers(parts)
    await housekeeping.clean(parts)
    disk.look(parts, leftovers.claim(parts.project))
    with suppress(*(HarnessError, OSError) if "low_disk" in parts.state.pauses else ()):  # none may fit, for now
        await parts.sandboxes.open()
    await parts.keys.look_again()


@asynccontextmanager
async def chores(parts: Parts, *more: Awaitable[None]) -> AsyncIterator[None]:
    """What goes on beside the engine's tasks."""
    watches = (parts.observer.watch(), parts.absences.watch(), disk.watch(parts, leftovers.folder_of(parts.project)))
    own = (*watches, _stop_without_log(parts), housekeeping.keep_house(parts))
    tasks = [asyncio.ensure_future(chore) for chore in (*own, *more)]
    for task in tasks:
        task.add_done_callback(_report_end)
    running = asyncio.gather(*tasks, return_exceptions=True)
    try:
        yield
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running


def _report_end(chore: asyncio.Future[None]) -> None:
    """The others go on."""
    if not chore.cancelled() and isinstance(error := chore.exception(), Exception):
        report("a chore of the daemon", error)


async def work(parts: Parts, engine: Engine, stopped: Callable[[], object], until_idle: bool) -> None:
    while True:
        await parts.journal.until(lambda: stopped() or (until_idle and engine.idle()))
        if not stopped():
            await parts.observer.look()  # a commit made in the last instant counts too
        if stopped() or engine.idle():
            return


async def answer(parts: Parts, request: Request) -> str:
    if not outages.current(parts.state) or isinstance(request, Resume | Merge):  # or `pause` would wait for a timeout
        await parts.observer.look()  # the owner may have committed just before asking
    return await control.handle(parts, request)


async def _stop_without_log(parts: Parts) -> None:
    while parts.project.database.exists():
        await parts.clock.sleep(disk.LOOK_SEC)  # waking costs more than looking, so the looks share it
    parts.journal.fail(HarnessError(f"{parts.project.folder} was deleted or moved, so the daemon stopped."))

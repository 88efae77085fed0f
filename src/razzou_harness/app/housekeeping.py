"""The daemon's hourly cleaning."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from razzou_harness.daemon import retention
from razzou_harness.daemon.logs import report
from razzou_harness.daemon.parts import Parts
from razzou_harness.git.loose import pack_loose
from razzou_harness.machine import leftovers
from razzou_harness.machine.settings import Folders

EVERY_SEC = 3600
# Where only the holder of the project lock writes: in the project's folder, and in its state folder.
_GIT_SCRATCH = ("git/*.git/objects/*/tmp_*", "git/*.git/*.lock", "git/*.git/.*.tmp")
_OWN_SCRATCH = (".*.tmp", "modules/*/attempts/*/.*.tmp", "turns/*/.*.tmp", *_GIT_SCRATCH)
_STATE_SCRATCH = (".*.tmp", "shared/**/.*.tmp", "proxy/.*.tmp", "proxy/grants/.*.tmp", "proxy/public/.*.tmp")


async def clean(parts: Parts) -> None:
    """At the start, before any work. It takes no engine."""
    await _each(parts, _remove_scratch, _tidy)


async def _tidy(parts: Parts) -> None:
    await _each(parts, retention.clean, _check_mirror, lambda _: pack_loose(parts.mirror.git))


async def _remove_scratch(parts: Parts) -> None:
    """The files that the last daemon, or its git, was writing when it was killed."""
    project = parts.project
    for folder, patterns in ((project.folder, _OWN_SCRATCH), (Folders.find().state / project.id, _STATE_SCRATCH)):
        for file in [file for pattern in patterns for file in folder.glob(pattern)]:
            file.unlink(missing_ok=True)


async def keep_house(parts: Parts) -> None:
    """Hourly, and after each outage, in which no sandbox could be deleted."""
    while True:
        await _each(parts, lambda _: leftovers.sweep(parts.project))
        with suppress(TimeoutError):
            await asyncio.wait_for(parts.journal.until(lambda: "gateway_down" in parts.state.pauses), EVERY_SEC)
        await parts.journal.until(lambda: "gateway_down" not in parts.state.pauses)
        await _each(parts, lambda _: parts.sandboxes.sweep(), _tidy)


async def _each(parts: Parts, *chores: Callable[[Parts], Awaitable[None]]) -> None:
    for chore in chores:
        try:
            await chore(parts)
        except Exception as error:  # no reason to stop the work
            report("cleaning up", error)


async def _check_mirror(parts: Parts) -> None:
    mirror = parts.project.folder / "check"
    if mirror.exists() and (before := retention.cutoff(parts)) is not None:
        with leftovers.unused(parts.project, "check") as free:
            if free:
                await asyncio.to_thread(retention.remove_older, [mirror], before)

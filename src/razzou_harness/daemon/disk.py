"""Pauses the work while a disk is nearly full."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from razzou_harness.api.project import CONFIG
from razzou_harness.api.reserve import keep_reserve
from razzou_harness.core.events import Paused, PauseLifted
from razzou_harness.core.records import Pause
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.retention import remove_older

LOOK_SEC = 2
_ABANDONED_SEC = 30
_MIB = 2**20
_MARGIN = 1.1  # or a disk at the very limit would start and withdraw attempts in turn


async def watch(parts: Parts, state_folder: Path) -> None:
    while True:
        await parts.clock.sleep(LOOK_SEC)
        look(parts, state_folder)


def look(parts: Parts, state_folder: Path) -> None:
    """Sets or lifts the pause to match."""
    paused, ours = "low_disk" in parts.state.pauses, parts.project.folder
    least = parts.state.design.config.retention.min_free_mib
    enough = round(least * _MARGIN) if paused else least
    if _free_mib(ours) < enough:
        _give_up_snapshots(parts, enough)
    low = next((folder for folder in (ours, state_folder) if _free_mib(folder) < enough), None)
    if low and not paused:
        message = (
            f"The disk that holds {low} has {_free_mib(low):.0f} MiB free, and retention.minFreeMib asks for {least}.\n"
            f"Free some space, or commit a lower figure in {CONFIG}. "
            f"The daemon goes on by itself at {round(least * _MARGIN)} MiB."
        )
        parts.journal.record(Paused(pause=Pause(reason="low_disk", message=message, command="df -h")))
    elif not low:
        keep_reserve(ours)
        if paused:
            parts.journal.record(PauseLifted(reason="low_disk"))


def _give_up_snapshots(parts: Parts, enough: int) -> None:
    """The least used first. None is made again for a day, or it would take the room back at once."""
    remove_older(parts.project.snapshots.glob("*.part"), parts.clock.now() - _ABANDONED_SEC)
    with suppress(OSError):
        for file in sorted(parts.project.snapshots.glob("*.tar"), key=os.path.getmtime):
            if _free_mib(parts.project.folder) < enough:
                parts.snapshots.discard(file.name.partition("-")[0], "the disk was nearly full")


def _free_mib(folder: Path) -> float:
    for each in (folder, *folder.parents):  # it may not have been made yet
        with suppress(OSError):
            usage = shutil.disk_usage(each)
            return usage.free / _MIB if usage.total else float("inf")  # some network file systems don't say
    return float("inf")

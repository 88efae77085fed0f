"""A file that holds room on the disk, and gives it to the event log when the disk is full."""

import os
from contextlib import suppress
from pathlib import Path

from razzou_harness.files import write_atomically

RESERVE_BYTES = 4 * 2**20


def keep_reserve(folder: Path) -> None:
    with suppress(OSError):
        if not (folder / "reserve").exists() and _free(folder) > 4 * RESERVE_BYTES:
            write_atomically(folder / "reserve", os.urandom(RESERVE_BYTES))  # zeros might be compressed away


def is_full(folder: Path) -> bool:
    with suppress(OSError):
        return _free(folder) < RESERVE_BYTES / 8
    return False


def use_reserve(folder: Path) -> None:
    if is_full(folder):
        with suppress(OSError):
            (folder / "reserve").unlink()


def _free(folder: Path) -> float:
    status = os.statvfs(folder)
    return status.f_bavail * status.f_frsize if status.f_blocks else float("inf")

"""Sandboxes that no daemon will sweep: those of commands that were killed, and of projects whose folder is gone."""

import asyncio
import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from razzou_harness.api.project import Project
from razzou_harness.errors import HarnessError
from razzou_harness.files import write_atomically
from razzou_harness.machine.drivers import Drivers
from razzou_harness.machine.settings import Folders

GONE_SEC = 7 * 24 * 3600  # it may be on a drive that isn't plugged in
_LOCKS = {"check": "probe.lock", "agents": "probe.lock", "probe": "probe.lock", "doctor": "lock"}
_FOLDER = re.compile(rf"([0-9a-f]{{8}})(?:-({'|'.join(_LOCKS)}))?")


def folder_of(project: Project) -> Path:
    return Folders.find().state / project.id


def claim(project: Project) -> Path:
    """Says in the project's state folder whose it is, which its name doesn't tell. Gives that folder."""
    folder = folder_of(project)
    with suppress(OSError):  # on a full disk, the daemon must still get as far as its pause
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / "gone").unlink(missing_ok=True)
        write_atomically(folder / "project", os.fsencode(project.root))
    return folder


@contextmanager
def unused(project: Project, scope: str) -> Iterator[bool]:
    """Whether no command runs in that scope. If so, none starts before the block ends."""
    with ExitStack() as stack:
        try:
            lock = stack.enter_context((Folders.find().state / f"{project.id}-{scope}" / _LOCKS[scope]).open("rb"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            free = isinstance(error, FileNotFoundError)
        else:
            free = True
        yield free


async def sweep(ours: Project) -> None:
    """For all of this user's projects. What can't be deleted now is left for the next time."""
    for folder in sorted(Folders.find().state.glob("*")):
        if not (name := _FOLDER.fullmatch(folder.name)):
            continue
        project, scope = Project(ours.root), name[2]
        project.id = name[1]  # all that deleting takes
        with suppress(HarnessError, OSError):
            if scope:
                with unused(project, scope) as free:
                    if free:
                        await _delete_all(Drivers(project, scope))
            elif _long_gone(folder):
                await _delete_all(Drivers(project))
                await asyncio.to_thread(shutil.rmtree, folder)  # on which its proxy ends


def _long_gone(folder: Path) -> bool:
    root, noticed = Path(os.fsdecode((folder / "project").read_bytes())), folder / "gone"
    if Project(root).folder.exists():
        noticed.unlink(missing_ok=True)
    elif noticed.exists():
        return time.time() - noticed.stat().st_mtime > GONE_SEC
    else:
        noticed.touch()
    return False


async def _delete_all(drivers: Drivers) -> None:
    for name, kind in drivers.known().items():
        driver = drivers.build(kind)
        try:
            await driver.delete(name)
        finally:
            await driver.close()

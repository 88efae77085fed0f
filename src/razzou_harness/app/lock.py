"""The project lock. Its holder alone writes the log and moves branches."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from razzou_harness.api.project import Project
from razzou_harness.api.reserve import use_reserve


@contextmanager
def try_lock(project: Project) -> Iterator[int | None]:
    """None if another process holds it. Else a descriptor that the holder's git children must inherit.

    A git that outlives a killed holder is left to finish, since killing it could leave the owner's checkout half
    updated. It keeps the second lock until then, and the next holder waits for that.
    """
    with ExitStack() as stack:
        # On .git itself, since a lock file would go with `git clean` and let a second holder in.
        lock = os.open(project.root / ".git", os.O_RDONLY)
        stack.callback(os.close, lock)
        if not _take(lock):
            yield None
            return
        use_reserve(project.folder)
        children = stack.enter_context((project.make_folder() / "git.lock").open("ab")).fileno()
        began, told = time.monotonic(), False
        while not _take(children):
            if not told and (told := time.monotonic() - began > 2):
                print("Waiting for a git command that the last run left going.", file=sys.stderr)
            time.sleep(0.02)
        yield children


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

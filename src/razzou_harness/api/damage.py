"""Why a log is refused, each with its way out on a line of its own."""

import os
import shlex
import sqlite3
from itertools import count
from pathlib import Path

from razzou_harness import __version__
from razzou_harness.api.project import RESTART
from razzou_harness.api.reserve import is_full
from razzou_harness.errors import HarnessError


def _start_anew(file: Path) -> str:
    folder = file.parent
    names = (f"{folder}.old{number if number > 1 else ''}" for number in count(1))
    move = shlex.join(["mv", str(folder), next(name for name in names if not os.path.lexists(name))])
    recover = shlex.join(["harness", "recover", "--dir", str(folder.parent)])
    return f"make a new log from git, without the receipts and the spend so far: {move} && {recover}"


def shortened(file: Path, had: int, has: int, count_file: Path) -> HarnessError:
    """What is left is whole, as is a copy from a release that kept no count."""
    go_on = f"If you have put an older copy back, go on from that with: rm {shlex.quote(str(count_file))}\n"
    return damaged(file, f"it had {had} events, and has {has} left", go_on if has else "")


def damaged(file: Path, cause: str, first: str = "") -> HarnessError:
    return HarnessError(
        f"The event log {file} is damaged, and is left as it is: {cause}.\n{first}"
        f"Restore the whole of {file.parent.name}/ from a backup, if nothing has landed since. Or {_start_anew(file)}"
    )


def too_new(file: Path, cause: str, release: str | None = None) -> HarnessError:
    return HarnessError(
        f"The event log {file} is from a newer release, and is left as it is: {cause}.\n"
        f"Upgrade razzou-harness{f' to {release} or later' if release else ''}. "
        f"Or, to stay with {__version__}, {_start_anew(file)}"
    )


def status_lost(file: Path) -> HarnessError:
    """Under a running daemon, which writes all of it only now and then."""
    return HarnessError(f"The status in {file} is damaged, and the daemon's next start mends it.\n{RESTART}")


def _usable(path: Path) -> bool:
    return os.access(path, os.R_OK | os.W_OK)


def forbidden(file: Path) -> HarnessError | None:
    """SQLite gives the files beside the log the mode of the log, so the fix takes in the whole folder."""
    for path in (file.parent, file, Path(f"{file}-wal"), Path(f"{file}-shm")):
        # Asked twice, since readers make and delete the last two all the time.
        if not _usable(path) and os.path.exists(path) and not _usable(path):
            fix = "chmod -R u+rwX" if path.stat().st_uid == os.geteuid() else f"sudo chown -R {os.geteuid()}"
            return HarnessError(
                f"Can't open the event log, since you may not write {path}. Nothing is lost.\n"
                f"Unless its disk is mounted read-only, run: {fix} {shlex.quote(str(file.parent))}"
            )
    return None


def refusal(file: Path, error: BaseException | None) -> HarnessError:
    """Only what SQLite found in the file itself counts as damage, since that way out has a price."""
    if is_full(file.parent):
        return HarnessError(f"Can't open the event log {file}: its disk is full. Free some space; nothing is lost.")
    undecodable = isinstance(error, sqlite3.OperationalError | UnicodeDecodeError)  # if it comes with no code
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT if undecodable else 0) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
        return damaged(file, str(error)[:100])
    busy = code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    fix = "Close the program that has it open" if busy else "Repair that"
    return forbidden(file) or HarnessError(f"Can't open the event log {file}: {error}.\n{fix}, and run this again.")

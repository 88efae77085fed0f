"""Whether a log is whole, as far as that shows without knowing its events."""

import os
import re
from contextlib import suppress
from pathlib import Path

from razzou_harness import __version__
from razzou_harness.api.damage import damaged, shortened
from razzou_harness.api.reader import FORMAT, connect, rows


def count_file(file: Path) -> Path:
    """How many events the log has had. SQLite takes a torn or lost WAL for a crash, and drops its events unsaid."""
    return Path(f"{file}-count")


def note_count(file: Path, count: int) -> None:
    """After the commit and unsynced, so it may be behind the log but never ahead. Twice, so a torn copy shows."""
    with suppress(OSError), open(os.open(count_file(file), os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as note:
        note.write(f"{count:12} {count:12}\n".encode())


def _noted_count(file: Path) -> int:
    with suppress(OSError, ValueError):
        (count,) = {*count_file(file).read_bytes().split()}
        return int(count)
    return 0


def check(file: Path, known: int = FORMAT) -> int:
    """Reads all of it, and gives its format: 0 if there is no log yet."""
    if not file.exists():
        return 0
    noted, last = _noted_count(file), 0
    with connect(file, known) as (connection, version):
        if version:
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise damaged(file, "some of its pages are corrupt")
            query = "SELECT count(*), ifnull(max(seq), 0), min(CASE WHEN NOT json_valid(body) THEN seq END) FROM events"
            count, last, garbled = connection.execute(query).fetchone()
            if count != last:
                places = enumerate(connection.execute("SELECT seq FROM events ORDER BY seq").fetchall(), 1)
                raise damaged(file, f"event {next(place for place, (seq,) in places if place != seq)} is missing")
            if garbled:
                raise damaged(file, f"event {garbled} can't be read")
    if last < noted:
        raise shortened(file, noted, last, count_file(file))
    return version


def newer_release(file: Path, known: int = FORMAT) -> str | None:
    """The one that wrote to it last, if that came after this one."""
    seals = rows(file, "SELECT CAST(version AS BLOB) FROM views", known=known)
    found = (re.match(r"\d{1,9}(\.\d{1,9}){2}", seal.decode("ascii", "replace")) for (seal,) in seals)
    newest = max([__version__, *(match[0] for match in found if match)], key=_numbers)
    return None if newest == __version__ else newest


def _numbers(release: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", release)[:3])]

"""Reads the log without the lock, and with sqlite3 alone, so that `harness status` starts fast."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from razzou_harness import __version__
from razzou_harness.api.damage import damaged, refusal, too_new
from razzou_harness.api.reserve import use_reserve

FORMAT = 1
Json = dict[str, Any]


@contextmanager
def connect(file: Path, known: int = FORMAT) -> Iterator[tuple[sqlite3.Connection, int]]:
    """With the log's format. It changes neither the log nor its WAL, whatever state they are in."""
    use_reserve(file.parent)  # even a reader of SQLite's makes a file
    # The last connection that may write would move a WAL into the log. One that may not would leave a new WAL behind.
    mode = "ro" if Path(f"{file}-wal").exists() else "rw"
    try:
        # SQLite deletes the WAL of an empty file.
        address = f"{file.absolute().as_uri()}?mode={mode}" if file.stat().st_size else ":memory:"
        # Rows that were left half read are closed by whichever thread collects them.
        with closing(sqlite3.connect(address, timeout=30, uri=True, check_same_thread=False)) as connection:
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > known:
                raise too_new(file, f"it has format {version}, and this one reads up to {known}")
            if version < 0:
                raise damaged(file, "its header is corrupt")
            yield connection, version
    except (sqlite3.Error, UnicodeDecodeError) as error:  # the latter, where SQLite's message quotes the damage
        raise refusal(file, error) from None


def rows(file: Path, query: str, *values: object, known: int = FORMAT) -> Iterator[Any]:
    if file.exists():
        with connect(file, known) as (connection, version):
            if version:
                yield from connection.execute(query, values)


def seal(seq: int, body: bytes, release: str = __version__) -> str:
    """A view's `version`: the release that wrote it, and a checksum, since a damaged view may still parse."""
    return f"{release} {zlib.crc32(body, zlib.crc32(str(seq).encode())):08x}"


def status(file: Path) -> Json | None:
    """None if it is damaged too, which the next holder of the lock mends.

    A newer row `recent` has all of it anew, but for the features that are as they were.
    """
    columns = "name, CAST(version AS BLOB), seq, CAST(body AS BLOB)"
    query = f"SELECT {columns} FROM views WHERE name IN ('status', 'recent') ORDER BY seq, name"
    found: Json | None = None
    for name, *view in rows(file, query):
        if name == "status":
            found = _status(*view)
        elif found:
            recent = _status(*view)
            found = recent and recent | {"features": found["features"] | recent["features"]}
    return found


def _status(sealed: bytes, seq: int, body: bytes) -> Json | None:
    with suppress(ValueError, KeyError, TypeError):
        release, _, checksum = sealed.decode().partition(" ")  # releases up to 0.11.0 wrote none
        if not checksum or sealed.decode() == seal(seq, body, release):
            found: Json = json.loads(body)
            return found if "branch" in found["trunk"] and isinstance(found["features"], dict) else None
    return None


def events(file: Path, after: int = 0, types: tuple[str, ...] = ()) -> Iterator[Json]:
    only = f"AND type IN ({', '.join('?' * len(types))})" if types else ""
    query = f"SELECT seq, ts, type, body FROM events WHERE seq > ? {only} ORDER BY seq"
    return (_event(file, *row) for row in rows(file, query, after, *types))


def newest(file: Path, most: int, kinds: Sequence[str], words: Sequence[str], before: int | None) -> list[Json]:
    """Last first. Their type begins with one of `kinds`, and each of `words` is in that or in their JSON."""
    typed = " OR ".join(["instr(type, ?) = 1"] * len(kinds))
    holding = "AND instr(lower(type || ' ' || body), lower(?)) " * len(words)
    query = f"SELECT seq, ts, type, body FROM events WHERE seq < ? AND ({typed}) {holding}"
    found = rows(file, f"{query} ORDER BY seq DESC LIMIT ?", before or 2**62, *kinds, *words, most)
    return [_event(file, *row) for row in found]


def _event(file: Path, seq: int, ts: str, name: str, body: str) -> Json:
    return {"seq": seq, "ts": ts, "type": name, **_object(file, body, f"event {seq}")}


def _object(file: Path, body: str, what: str) -> Json:
    try:
        return {**json.loads(body)}
    except (ValueError, TypeError):
        raise damaged(file, f"{what} can't be read") from None


def receipt(file: Path, feature_or_commit: str) -> Json | None:
    """From its event, which is checked, where the table of receipts is only an index."""
    query = "SELECT seq FROM receipts WHERE feature = ?1 OR commit_id = ?1 ORDER BY seq DESC LIMIT 1"
    found = [*rows(file, f"SELECT seq, ts, type, body FROM events WHERE seq = ({query})", feature_or_commit)]
    return _event(file, *found[0])["receipt"] if found else None

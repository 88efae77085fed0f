"""Appends events and loads the state. Only the holder of the project lock opens this."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from sqlalchemy import Connection, create_engine, delete, event, insert
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool
from sqlmodel import SQLModel, col

from razzou_harness.api import soundness
from razzou_harness.api.damage import refusal
from razzou_harness.api.reader import FORMAT, seal
from razzou_harness.api.reserve import use_reserve
from razzou_harness.core.events import Event, FeatureAccepted
from razzou_harness.core.state import State
from razzou_harness.core.status import status
from razzou_harness.errors import HarnessError
from razzou_harness.store.migrations import MIGRATIONS, Migration, migrate
from razzou_harness.store.replay import replay, snapshots
from razzou_harness.store.tables import EventRow, ReceiptRow, ViewRow

SNAPSHOT_EVERY = 500
MOST_RECENT = 64  # features whose status is kept apart, so that an event doesn't rewrite that of thousands
_EVENTS, _RECEIPTS, _VIEWS = (
    SQLModel.metadata.tables[str(row.__tablename__)] for row in (EventRow, ReceiptRow, ViewRow)
)
_ADD_EVENT, _SET_VIEW = insert(_EVENTS), insert(_VIEWS).prefix_with("OR REPLACE")


class EventLog:
    def __init__(self, file: Path, target: int = FORMAT, steps: Mapping[int, Migration] = MIGRATIONS) -> None:
        self._file, self._format, self._seq = file, target, 0
        self._written: dict[str, object] = {}  # the features of the last whole status
        version = soundness.check(file, target)
        with self._refusing():
            if version == 0:
                soundness.count_file(file).unlink(missing_ok=True)  # that of a log which was deleted
                with self._connection.begin():
                    SQLModel.metadata.create_all(self._connection, [_EVENTS, _RECEIPTS, _VIEWS], checkfirst=False)
                    self._connection.exec_driver_sql(f"PRAGMA user_version = {target}")
            elif version < target:
                migrate(self._connection, file, version, target, steps)

    @cached_property
    def _connection(self) -> Connection:
        """Opened only to write, since even closing it changes a log that has a WAL."""
        raw = sqlite3.connect(self._file, isolation_level=None, timeout=30)
        raw.execute("PRAGMA journal_mode = WAL")
        raw.execute("PRAGMA synchronous = FULL")  # an event is on the disk before anything acts on it
        raw.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the drive's cache
        engine = create_engine("sqlite://", creator=lambda: raw, poolclass=NullPool)
        event.listen(engine, "begin", lambda _: raw.execute("BEGIN IMMEDIATE"))
        return engine.connect()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, DBAPIError) as error:
            self.close()
            raise refusal(self._file, getattr(error, "orig", error)) from None

    def load(self) -> State:
        state, self._seq, known = replay(self._file, self._format)
        self._written = {}
        with self._refusing(), self._connection.begin():
            # What this release can't use may be damaged, and so pass for newer than what replaces it.
            self._connection.execute(delete(_VIEWS).where(col(ViewRow.name) != ("snapshot" if known else "")))
            self._save_status(state)
            if self._seq - known >= SNAPSHOT_EVERY:  # after an upgrade
                self._save_snapshot(state)
        soundness.note_count(self._file, self._seq)
        return state

    def append(self, ts: str, new: Event, state: State) -> None:
        """`state` has the event applied. The event and all that derives from it are one transaction."""
        use_reserve(self._file.parent)
        self._seq += 1
        row = {"seq": self._seq, "ts": ts, "type": new.type, "body": new.model_dump_json(by_alias=True)}
        try:
            with self._connection.begin():
                self._connection.execute(_ADD_EVENT, row)
                if isinstance(new, FeatureAccepted):
                    receipt = {"feature": new.feature, "commit_id": new.receipt.commit, "seq": self._seq}
                    self._connection.execute(insert(_RECEIPTS), {**receipt, "body": new.receipt.model_dump_json()})
                self._save_status(state)
                if self._seq % SNAPSHOT_EVERY == 0:
                    self._save_snapshot(state)
        except (sqlite3.Error, DBAPIError) as error:
            cause = getattr(error, "orig", error)
            raise HarnessError(
                f"Can't write to {self._file}: {cause}. Nothing is lost: repair that and start again."
            ) from None
        soundness.note_count(self._file, self._seq)

    def _save_status(self, state: State) -> None:
        now, written = status(state), self._written
        recent = {key: row for key, row in now["features"].items() if row is not written.get(key)}
        if len(recent) < min(len(written), len(now["features"]), MOST_RECENT):
            self._set_view("recent", json.dumps(now | {"features": recent}))
        else:
            self._set_view("status", json.dumps(now))
            self._written = now["features"]

    def _save_snapshot(self, state: State) -> None:
        self._set_view("snapshot", snapshots().dump_json(state, by_alias=True).decode())

    def _set_view(self, name: str, body: str) -> None:
        view = {"name": name, "version": seal(self._seq, body.encode()), "seq": self._seq, "body": body}
        self._connection.execute(_SET_VIEW, view)

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.close()

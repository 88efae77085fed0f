"""Folds a log into the state. It writes nothing, so a log that it refuses stays as it was."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from razzou_harness.api import reader
from razzou_harness.api.damage import damaged, too_new
from razzou_harness.api.soundness import newer_release
from razzou_harness.core.apply import apply
from razzou_harness.core.events import EVENT_TYPES
from razzou_harness.core.state import State


class Replayed(NamedTuple):
    state: State
    seq: int
    snapshot_seq: int


@cache
def snapshots() -> TypeAdapter[State]:
    return TypeAdapter(State)


def replay(file: Path, known: int = reader.FORMAT, *, from_snapshot: bool = True) -> Replayed:
    """A newer release's log opens only if all of it is understood: a field that was ignored may have been a limit."""
    state, seq = _snapshot(file, known) if from_snapshot else (State(), 0)
    start, newer = seq, newer_release(file, known)
    query = "SELECT seq, type, CAST(body AS BLOB) FROM events WHERE seq > ? ORDER BY seq"
    for seq, name, body in reader.rows(file, query, start, known=known):
        if name not in EVENT_TYPES:
            raise too_new(file, f"event {seq} is of the unknown type {name!r:.60}", newer)
        try:
            apply(state, EVENT_TYPES[name].model_validate_json(body, extra="forbid" if newer else None))
        except Exception as error:  # a rule may fail in any way on an event that can't have happened
            if newer:
                raise too_new(file, f"event {seq} ({name}) holds what this one doesn't know", newer) from error
            raise damaged(file, f"event {seq} ({name}) can't be read") from error
    return Replayed(state, seq, start)


def _snapshot(file: Path, known: int) -> tuple[State, int]:
    query = "SELECT CAST(version AS BLOB), seq, CAST(body AS BLOB) FROM views WHERE name = 'snapshot'"
    for seal, seq, body in [*reader.rows(file, query, known=known)]:
        if seal == reader.seal(seq, body).encode():
            with suppress(ValidationError):  # an update may keep the version number
                return snapshots().validate_json(body), seq
    return State(), 0

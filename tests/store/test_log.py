import dataclasses
import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import Column, Text

from razzou_harness.api import reader
from razzou_harness.core import events as e
from razzou_harness.core.apply import apply
from razzou_harness.core.status import status
from razzou_harness.errors import HarnessError
from razzou_harness.store import log as store
from razzou_harness.store.log import EventLog
from tests.support.designs import feature, plan
from tests.support.story import Story


@pytest.fixture
def story():
    story = Story(plan(feature("A"), feature("B")))
    story.build("m/P1/A")
    story.fail("m/P1/B", "error")
    for step in (story.launch, story.finish, story.pass_checks):
        step("m/P1/B")
    return story


@pytest.fixture
def file(tmp_path, story, monkeypatch):
    monkeypatch.setattr(store, "SNAPSHOT_EVERY", len(story.events) - 1)
    with closing(EventLog(tmp_path / "events.db")) as log:
        state = log.load()
        for event in story.events:
            apply(state, event)
            log.append("T", event, state)
    return tmp_path / "events.db"


def sql(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def load(file, **options):
    with closing(EventLog(file, **options)) as log:
        return log.load()


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE events SET type = 'not read' WHERE seq = 2",
        "DELETE FROM views",
        "UPDATE views SET body = 'damaged'",
        "UPDATE views SET body = '{}'",
        "UPDATE views SET version = 'older', body = '{}'",
    ],
)
def test_the_state_comes_back_from_the_snapshot_or_without_it(file, story, change):
    sql(file, change)
    assert load(file) == story.state
    assert reader.status(file) == status(story.state)


def test_a_long_replay_leaves_a_snapshot(file, story):
    sql(file, "UPDATE views SET version = 'older'")
    load(file)
    sql(file, "UPDATE events SET type = 'not read'")
    assert load(file) == story.state


def test_an_event_rewrites_only_the_features_that_changed_and_a_reader_gets_them_all(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_RECENT", 3)
    story, file, sizes = Story(plan(*map(feature, "ABCDEF"))), tmp_path / "events.db", set()
    for name in "ABCD":
        story.build(f"m/P1/{name}")
    story.read(plan(*map(feature, "ABCDE")))
    story.sync("m/P1")
    story.fail("m/P1/E", "error")
    with closing(EventLog(file)) as log:
        state = log.load()
        for event in story.events:
            apply(state, event)
            log.append("T", event, state)
            assert reader.status(file) == status(dataclasses.replace(state))  # with nothing cached
            ((body,),) = sql(file, "SELECT body FROM views ORDER BY seq DESC LIMIT 1")
            sizes.add(len(json.loads(body)["features"]))
    assert sizes - {0} == {1, 2, 5, 6}


def test_readers_get_events_and_receipts_without_the_lock(file, story):
    assert [(row["seq"], row["type"]) for row in reader.events(file)] == list(
        enumerate((x.type for x in story.events), 1)
    )
    commit = story.state.features["m/P1/A"].commit
    assert (reader.receipt(file, commit)["feature"], reader.receipt(file, "m/P1/B")) == ("m/P1/A", None)


def test_every_append_is_synced_in_wal_mode(file):
    with closing(EventLog(file)) as log:
        pragma = log._connection.exec_driver_sql
        assert (pragma("PRAGMA journal_mode").scalar(), pragma("PRAGMA synchronous").scalar()) == ("wal", 2)


def test_an_event_is_stored_together_with_its_status_or_not_at_all(file, story):
    with closing(EventLog(file)) as log:
        state = log.load()
        sql(file, "CREATE TRIGGER full BEFORE INSERT ON views BEGIN SELECT RAISE(ABORT, 'disk is full'); END")
        with pytest.raises(HarnessError, match="disk is full"):
            log.append("T", e.Resumed(), state)
    assert sql(file, "SELECT count(*) FROM events") == [(len(story.events),)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 99", "Upgrade razzou-harness"),
        ("DELETE FROM events WHERE seq = 2", "event 2 is missing"),
        ("UPDATE events SET type = 'from.the.future' WHERE seq = 2", "event 2 is of the unknown type"),
    ],
)
def test_a_newer_or_damaged_log_is_refused_untouched(file, change, message):
    sql(file, "DELETE FROM views")
    sql(file, change)
    before = file.read_bytes()
    with pytest.raises(HarnessError, match=message):
        load(file)
    assert file.read_bytes() == before


def test_a_file_that_is_no_database_names_the_way_out(tmp_path):
    (tmp_path / "events.db").write_text("not a database" * 100)
    for opener in (EventLog, reader.status):
        with pytest.raises(HarnessError, match="harness recover"):
            opener(tmp_path / "events.db")


def add_column(operations):
    operations.add_column("events", Column("note", Text))


def test_a_migration_keeps_every_event_and_a_copy_of_the_old_log(file, story):
    assert load(file, target=reader.FORMAT + 1, steps={reader.FORMAT: add_column}) == story.state
    assert sql(file, "PRAGMA user_version") == [(reader.FORMAT + 1,)]
    assert sql(file, "SELECT note FROM events LIMIT 1") == [(None,)]
    assert load(file.with_name(f"events.db.v{reader.FORMAT}")) == story.state


def test_a_migration_that_fails_changes_nothing(file, story):
    steps = {reader.FORMAT: add_column, reader.FORMAT + 1: lambda operations: operations.execute("no such statement")}
    with pytest.raises(HarnessError):
        load(file, target=reader.FORMAT + 2, steps=steps)
    assert (load(file), len(sql(file, "PRAGMA table_info(events)"))) == (story.state, 4)

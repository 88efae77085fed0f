"""What a release stored opens in every later one. The files in formats/ are never changed, only added to."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from razzou_harness.api import reader
from razzou_harness.core.events import EVENT_TYPES
from razzou_harness.sandbox.driver import StoredKey
from razzou_harness.sandbox.local.keys import KeyFiles
from razzou_harness.store.log import EventLog

FORMATS = Path(__file__).with_name("formats")
LOGS = sorted(dump.stem for dump in FORMATS.glob("*.sql"))


def restored(folder, name):
    with closing(sqlite3.connect(folder / "events.db")) as connection:
        connection.executescript((FORMATS / f"{name}.sql").read_text())
    return folder / "events.db"


def facts(status):
    features = {key: (f["state"], f["attempts"], f["commit"]) for key, f in status["features"].items()}
    plans = {key: (plan["state"], plan["head"]) for key, plan in status["plans"].items()}
    return features, plans, [pause["reason"] for pause in status["paused"]], [n["command"] for n in status["needs"]]


@pytest.mark.parametrize("version", sorted({*map(str, range(1, reader.FORMAT + 1)), *LOGS}))
def test_a_log_of_each_format_replays_to_the_status_that_it_had(tmp_path, version):
    with closing(EventLog(file := restored(tmp_path, version))) as log:
        log.load()
    expected = json.loads((FORMATS / f"{version}.json").read_text())
    assert facts(reader.status(file)) == facts(expected)
    for section in expected.keys() & {"spend", "usage", "caps", "switches"}:
        assert expected[section].items() <= reader.status(file)[section].items()
    for name, module in expected.get("modules", {}).items():
        assert module.items() <= reader.status(file)["modules"][name].items()
    for name, plan in expected["plans"].items():
        assert all(plan[key] == reader.status(file)["plans"][name][key] for key in plan.keys() & {"gate", "reviews"})
    with closing(sqlite3.connect(file)) as connection:
        receipts = connection.execute("SELECT commit_id, body FROM receipts").fetchall()
    assert all(reader.receipt(file, commit) == json.loads(body) for commit, body in receipts)


def test_each_type_of_event_is_in_some_log_and_none_of_theirs_is_gone(tmp_path_factory):
    logs = (restored(tmp_path_factory.mktemp("log"), name) for name in LOGS)
    kept = {event["type"] for file in logs for event in reader.events(file)}
    assert kept == EVENT_TYPES.keys(), "docs/stored-data.md says how to add a log"


def test_a_key_of_the_first_format_is_found(tmp_path):
    (tmp_path / "claude-sub.json").write_text('{"version": 1, "host": "a.test", "variable": "KEY", "secret": "x"}')
    assert KeyFiles(tmp_path).read("claude-sub") == StoredKey("claude-sub", "a.test", "KEY")

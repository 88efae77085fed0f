"""A real daemon's log, damaged or from a newer release, through each kind of command."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from starlette.testclient import TestClient

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.store import log as store
from razzou_harness.web.history import History
from razzou_harness.web.routes import application
from tests.support.designs import feature, plan
from tests.support.newcomer import isolate
from tests.support.owner import HARNESS, Owner

pytestmark = pytest.mark.sandbox
REPORTS = [("status",), ("events",), ("why", "m/P1/F01"), ("cost",)]
OTHERS = [("up", "--until-idle"), ("pause",), ("recover",), ("upgrade",)]
ACCEPTED, NEWER = "WHERE type = 'feature.accepted'", "UPDATE views SET version = '99.1.0';"
PAGE = 4096


@pytest.fixture(scope="module")
def built(tmp_path_factory, home):
    """Its daemon was killed, so the events are in a WAL, which any careless reader would move."""
    owner = Owner(tmp_path_factory.mktemp("built"), home)
    isolate(owner)
    try:
        owner.design(plan(feature("F01")))
        owner.serving()
        owner.await_plan("ready_to_merge")
        owner.reboot()
        (owner.root / ".harness/api.sock").unlink()
        shutil.copytree(owner.root / ".harness", owner.folder / "backup")
        yield owner
    finally:
        owner.close()


def restore(owner):
    for folder in owner.root.glob(".harness*"):
        shutil.rmtree(folder)
    shutil.copytree(owner.folder / "backup", owner.root / ".harness")
    return Project(owner.root).database


def stored(file):
    """The index of a WAL is SQLite's scratch space, and holds no event."""
    found = {path: path.read_bytes() for path in file.parent.glob("events.db*") if path.suffix != ".db-shm"}
    return {path: data for path, data in found.items() if data or path == file}


def sql(script):
    def change(file):
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(script)
            files = stored(file)
        for path, data in files.items():  # as they were before it closed, with the WAL
            path.write_bytes(data)

    return change


def bytes_of(suffix, edit):
    def change(file):
        if not suffix:
            with closing(sqlite3.connect(file)) as connection:
                connection.execute("PRAGMA wal_checkpoint")
        path = file.with_name(file.name + suffix)
        path.write_bytes(edit(path.read_bytes()))

    return change


def garbage(data, start, size):
    return data[:start] + random.Random(1).randbytes(size) + data[start + size :]


DAMAGED = {
    "truncated": bytes_of("", lambda data: data[: len(data) // 2]),
    "garbage header": bytes_of("", lambda data: garbage(data, 0, 100)),
    "garbage pages": bytes_of("", lambda data: garbage(data, len(data) // PAGE // 2 * PAGE, 3 * PAGE)),
    "garbage in an index": bytes_of("", lambda data: garbage(data, 3 * PAGE, PAGE)),
    "zero bytes": bytes_of("", lambda data: b""),
    "zero bytes beside a WAL": lambda file: file.write_bytes(b""),
    "an event that is no JSON": sql(f"UPDATE events SET body = substr(body, 1, 9) {ACCEPTED}"),
    "an event that is no text": sql(f"UPDATE events SET body = CAST(x'ff00fe' AS TEXT) {ACCEPTED}"),
    "a gap": sql("DELETE FROM events WHERE seq = 3"),
    "a lost end": sql("DELETE FROM events WHERE seq > 5"),
    "a lost table": sql("DROP TABLE events"),
    "a WAL cut short": bytes_of("-wal", lambda data: data[: len(data) // 2]),
    "garbage in the WAL": bytes_of("-wal", lambda data: garbage(data, len(data) // 2, 64)),
    "a lost WAL": lambda file: file.with_name("events.db-wal").unlink(),
}
TOO_NEW = {
    "a newer format": sql("PRAGMA user_version = 99"),
    "a newer release's event": sql(f"{NEWER} UPDATE events SET type = 'from.the.future' WHERE seq = 2"),
    "a newer release's field": sql(f"{NEWER} UPDATE events SET body = json_set(body, '$.receipt.new', 1) {ACCEPTED}"),
}
FAULTS = DAMAGED | TOO_NEW
TYPICAL = ("a gap", "a newer release's field")


def refused(owner, *command, **how):
    return owner.run(*command, exits=1, **how).stderr.strip()


def front_page(owner):
    return TestClient(application(History(Project(owner.root))), raise_server_exceptions=False).get("/")


def way_out(message):
    return message.rpartition(": ")[2].replace("&& harness ", f"&& {HARNESS} ")


@pytest.mark.parametrize("fault", FAULTS)
def test_each_command_refuses_it_alike_and_leaves_it_untouched(built, fault, pytestconfig):
    FAULTS[fault](file := restore(built))
    before, fully = stored(file), fault in TYPICAL or pytestconfig.getoption("exhaustive")
    (message,) = {refused(built, *command) for command in (REPORTS + OTHERS if fully else (REPORTS[0], OTHERS[0]))}
    assert ("is damaged" if fault in DAMAGED else "Upgrade razzou-harness") in message
    if fully:
        findings = json.loads(built.run("doctor", "--json", exits=1).stdout)["findings"]
        assert [f"{each['detail']}\n{each['fix']}" for each in findings if each["name"] == "log"] == [message]
    # The dashboard lives only under a daemon, which has checked the log. So it reads no more than it shows.
    page = front_page(built)
    assert page.status_code == 200 or "harness recover" in page.text, page.text
    assert stored(file) == before

    if fully:
        built.run("-c", way_out(message), command=["bash"])
        built.up()
        assert (built.feature(), built.events("attempt.started"), built.landed()) == (("accepted", 1), [], ["m/P1/F01"])
        assert built.git("status", "--porcelain") == ""
        assert [*stored(built.root / ".harness.old/events.db").values()] == [*before.values()]


@pytest.mark.parametrize(
    ("change", "words", "commands"),
    [
        (f"UPDATE events SET body = '{{}}' {ACCEPTED}", "is damaged", [("events",), REPORTS[2]]),
        ("UPDATE events SET type = 'from.the.future' WHERE seq = 2", "Upgrade razzou-harness", []),
    ],
)
def test_what_only_a_replay_shows_stops_whatever_depends_on_it(built, change, words, commands):
    sql(change)(file := restore(built))
    before = stored(file)
    assert all(words in refused(built, *command) for command in (*commands, ("pause",), ("upgrade",)))
    assert stored(file) == before


def test_a_newer_releases_log_opens_if_all_of_it_is_understood(built):
    sql(NEWER)(restore(built))
    assert built.feature() == ("accepted", 1)
    built.run("pause")
    assert built.status()["paused"]


def test_an_older_copy_that_was_put_back_opens_by_the_first_way_out(built):
    restore(built).with_name("events.db-count").write_text("9999 9999\n")
    built.run("-c", refused(built, "status").splitlines()[1].partition("with: ")[2], command=["bash"])
    assert built.feature() == ("accepted", 1)


def test_a_write_that_a_crash_cut_short_is_no_damage(built):
    file = restore(built)
    events = built.events()
    bytes_of("-wal", lambda data: data + data[32 : 32 + PAGE // 2])(file)
    built.run("pause")
    assert built.events()[: len(events)] == events


@pytest.mark.parametrize(
    "change",
    [
        "body = 'damaged'",
        "body = CAST(x'ff00fe' AS TEXT), version = CAST(x'ff' AS TEXT)",
        "body = replace(body, 'F01', 'F07')",
        "seq = 9999",
        "body = '[]', version = '0.11.0'",
    ],
)
def test_a_damaged_status_and_snapshot_are_rebuilt(built, change, monkeypatch):
    file = restore(built)
    monkeypatch.setattr(store, "SNAPSHOT_EVERY", 1)
    with closing(store.EventLog(file)) as log:
        log.load()
    whole, events = reader.status(file), built.events()
    (file.parent / "original").mkdir()  # of a project that was moved here, which must not seem to await that again
    sql(f"UPDATE views SET {change}")(file)
    assert built.status() == whole | {"daemon": None}
    assert (reader.status(file), built.events()) == (whole, events)


def test_a_status_that_is_damaged_under_a_running_daemon_is_mended_by_its_restart(built):
    file = restore(built)
    built.run("pause")
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        built.serving()
        # So that no event of its start is still to come, and writes the status anew.
        connection.execute("CREATE TRIGGER kept BEFORE INSERT ON views BEGIN SELECT RAISE(IGNORE); END")
        connection.execute("UPDATE views SET body = 'damaged'")
        assert (
            "`harness down`, then `harness up`" in refused(built, "status") and "harness down" in front_page(built).text
        )
        built.run("down")
        connection.execute("DROP TRIGGER kept")
    assert built.feature() == ("accepted", 1)


def test_a_read_only_log_can_be_read_and_its_fix_lets_work_go_on(built):
    file = restore(built)
    bytes_of("", lambda data: data)(file)
    file.chmod(0o444)
    # Root may write any file, unless it gives that up.
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0) + [HARNESS]
    before = stored(file)
    assert "m/P1/F01" in built.run("why", "m/P1/F01", command=bound).stdout
    message = refused(built, "pause", command=bound)
    assert "recover" not in message and stored(file) == before
    built.run("-c", way_out(message), command=["bash"])
    built.run("pause", command=bound)

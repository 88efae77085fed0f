import json
import os
import signal
import sqlite3
import termios
from contextlib import closing

import pexpect
import pytest

from tests.support.designs import feature, plan
from tests.support.owner import HARNESS, Turnstile, eventually

pytestmark = pytest.mark.sandbox
REFUSED = "curl -s https://unlisted.test/ || true; curl -s -d x https://turnstile.test/write || true"
NO_CAPS = {"cpus": None, "memoryMib": None, "processes": None}


def ask(owner, *arguments):
    return json.loads(owner.run("sandboxes", *arguments, "--json").stdout)


def at_work(owner, turnstile, first=":"):
    """An agent that waits at the turnstile, with the daemon up."""
    agent = f"{first}; {Turnstile.WAIT}; test -e F01 || touch F01"
    owner.design(plan(feature("F01")), agent=agent, network=Turnstile.NETWORK)
    daemon = owner.serving()
    turnstile.reached()
    return daemon


def stop(daemon):
    daemon.terminate()
    daemon.wait()


def shell(owner, *arguments):
    """Under a shell that outlives it, so that the terminal can be looked at afterwards."""
    script = 'stty -g; sh -c \'echo "pid $$"; exec "$@"\' sh "$@"; echo "status $?"; stty -g'
    command = ["-c", script, "sh", HARNESS, "sandboxes", "shell", *arguments]
    screen = pexpect.spawn("sh", command, cwd=owner.root, env=owner.env, timeout=90, dimensions=(30, 100))
    screen.expect(r"(\S+)\r\npid (\d+)\r")
    screen.modes, screen.harness = screen.match[1], int(screen.match[2])
    return screen


def status_of(screen):
    screen.expect(r"status (\d+)\r\n(\S+)\r\n")
    assert screen.match[2] == screen.modes, "the terminal was not restored"
    screen.close()
    return int(screen.match[1])


@pytest.mark.both_drivers
def test_the_owner_caps_an_agent_watches_it_and_steps_in(owner, turnstile, driver_kind):
    owner.design(plan(feature("F01")))
    assert owner.run("sandboxes").stdout.startswith("No sandboxes")
    set_caps = ask(owner, "caps", "--cpus", "1", "--memory", "1G", "--processes", "256")
    asked = {"cpus": 1, "memoryMib": 1024, "processes": 256}
    assert (set_caps["caps"], set_caps["driver"]) == (asked, driver_kind)
    assert ("processes" in set_caps["unenforced"]) == (driver_kind == "openshell")

    hog = """perl -e '$x = "x"; $x x= 5e7; open F, ">/tmp/fed"; 1 while time < $^T + 60' &"""
    daemon = at_work(owner, turnstile, f"{REFUSED}; {hog} until [ -e /tmp/fed ]; do sleep 0.02; done")
    (row,) = [row for row in ask(owner) if row["role"] == "developer"]
    assert row | {"created": bool(row["created"]), "load": None} == {
        "name": owner.status()["features"]["m/P1/F01"]["sandbox"],
        "driver": driver_kind,
        "role": "developer",
        "use": "attempt",
        "feature": "m/P1/F01",
        "attempt": 1,
        "turn": None,
        "state": "running",
        "created": True,
        "load": None,
        "caps": asked | dict.fromkeys(set_caps["unenforced"]),
        "refused": 2,
    }
    assert (row["load"]["cpus"] > 0, 48 < row["load"]["memoryMib"] < 300, row["load"]["processes"] > 3) == (True,) * 3
    refusals = ask(owner, "refusals", row["name"])
    assert [(each["target"], each["fix"].split()[1]) for each in refusals] == [
        ("unlisted.test:443", '"unlisted.test"'),
        ("POST turnstile.test/write", '{"host":'),
    ]

    stop(daemon)
    screen = shell(owner, "F01")
    screen.sendline("""sh -c 'trap "stty size" WINCH; stty size; while :; do sleep 0.02; done'""")
    screen.expect("30 100")
    assert not termios.tcgetattr(screen.child_fd)[3] & (termios.ICANON | termios.ISIG)
    screen.setwinsize(50, 120)
    screen.expect("50 120")
    screen.sendintr()
    screen.expect_exact("$ ")
    screen.sendline("echo by the owner > F01; exit 5")
    assert status_of(screen) == 5

    turnstile.open()
    owner.up()
    assert owner.git("show", "plan/m/P1:F01") == "by the owner"
    assert [each["target"] for each in ask(owner, "refusals", "F01")] == [each["target"] for each in refusals]
    assert "has no sandbox now" in shell(owner, "F01").read().decode()


def test_the_terminal_is_restored_when_the_command_is_stopped_or_the_sandbox_ends(owner, turnstile):
    stop(at_work(owner, turnstile))
    screen = shell(owner, "F01", "--", "sh", "-c", "echo ready; sleep 600")
    screen.expect("ready")
    os.kill(screen.harness, signal.SIGTERM)
    assert status_of(screen) == 143

    screen = shell(owner, "F01", "--", "sh", "-c", "echo ready; sleep 600")
    screen.expect("ready")
    owner.reboot()
    screen.expect("ended, and its terminal with it")
    assert status_of(screen) == 1
    screen = shell(owner, "F01")
    screen.expect("it has ended")
    assert status_of(screen) == 1
    assert "needs a terminal" in owner.run("sandboxes", "shell", "F01", exits=2).stderr


@pytest.mark.parametrize(("runs", "use"), [("test ! -e F01", "preparing"), ("test -e F01", "checks")])
def test_no_shell_opens_where_checks_run_and_looking_sweeps_nothing(owner, turnstile, runs, use):
    owner.design(plan(feature("F01", f"if {runs}; then {Turnstile.WAIT}; fi; test -e F01")), network=Turnstile.NETWORK)
    daemon = owner.serving()
    turnstile.reached()
    name = eventually(lambda: [row["name"] for row in ask(owner) if row["use"] == use])[0]
    screen = shell(owner, name, "--", "true")
    screen.expect("runs checks")
    assert status_of(screen) == 1

    daemon.kill()
    daemon.wait()
    owner.end_processes("proxy/*.json")
    (proxy,) = (owner.folder / "state").glob("harness/*/proxy/process.json")
    before = proxy.read_text()
    assert "left-over" in next(line for line in owner.run("sandboxes", "list").stdout.splitlines() if name in line)
    owner.run("sandboxes", "caps", "--processes", "200")
    assert proxy.read_text() == before and name in owner.sandboxes()


def test_a_status_of_release_0_8_0_serves_and_a_live_daemon_takes_new_caps(owner, turnstile):
    daemon = at_work(owner, turnstile)
    owner.run("sandboxes", "caps", "--cpus", "1", "--processes", "200")
    assert ask(owner, "caps", "--cpus", "none")["caps"] == NO_CAPS | {"processes": 200}
    assert "Memory     1.5G" in owner.run("sandboxes", "caps", "--clear", "--memory", "1536M").stdout
    assert owner.events("caps.set")[-1]["caps"] == NO_CAPS | {"memoryMib": 1536}
    stop(daemon)
    with closing(sqlite3.connect(owner.root / ".harness/events.db")) as log, log:
        older = """json_remove(CAST(body AS TEXT), '$.caps', '$.features."m/P1/F01".sandbox')"""
        log.execute(f"UPDATE views SET version = '0.9.0', body = {older} WHERE name IN ('status', 'recent')")
    assert "m/P1/F01 attempt 1  running" in owner.run("sandboxes").stdout
    assert ask(owner, "caps")["caps"] == NO_CAPS
    assert "Did you mean m/P1/F01?" in owner.run("sandboxes", "refusals", "m/P1/F1", exits=2).stderr


def test_embedded_sandboxes_are_listed_beside_a_gateways_and_one_that_is_down_is_an_error(owner, turnstile):
    stop(at_work(owner, turnstile))
    gateway = owner.use_gateway()
    assert [(row["driver"], row["use"]) for row in ask(owner)] == [("local", "attempt")]
    gateway.stop()
    assert "gateway" in owner.run("sandboxes", exits=1).stderr
    assert owner.run("sandboxes", "refusals", "F01").stdout == "Nothing was refused.\n"

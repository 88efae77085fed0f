"""The owner always knows what is needed of them, and the command that does it works."""

import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.support.designs import config, feature, gate, plan, plan_path
from tests.support.owner import HARNESS, Turnstile, eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.both_drivers]


@pytest.mark.host_side
def test_an_escalation_holds_only_its_dependants_and_retry_gives_one_more_attempt_with_the_note(owner):
    agent = 'f=${HARNESS_FEATURE##*/}; if [ $f != F01 ] || grep -q "Use the flag"; then touch $f; else exit 1; fi'
    owner.design(plan(feature("F01"), feature("F02", dependsOn=["F01"]), feature("F03")), agent=agent)
    owner.up(exits=3)
    assert [owner.feature(name) for name in ("F01", "F02", "F03")] == [
        ("escalated", 2),
        ("pending", 0),
        ("accepted", 1),
    ]
    assert [need["command"] for need in owner.status()["needs"]] == ["harness retry m/P1/F01"]
    assert "Only an escalated" in owner.run("retry", "m/P1/F03", exits=1).stderr

    owner.run("retry", "m/P1/F01", "--note", "Use the flag")
    owner.up()
    assert (owner.landed(), owner.feature()) == (["m/P1/F03", "m/P1/F01", "m/P1/F02"], ("accepted", 3))
    assert "Attempt 3 of m/P1/F01" in owner.run("logs", "F01", "--attempt", "3").stdout


def test_a_retry_learns_what_was_refused_and_gets_the_earlier_work(owner):
    first = "echo draft > draft; curl -sf https://unlisted.test/"
    agent = f"if [ $HARNESS_ATTEMPT = 1 ]; then {first}; else git apply ~/.harness/earlier-attempt.patch; touch F01; fi"
    owner.design(plan(feature("F01")), agent=agent)
    owner.up()
    assert "unlisted.test:443" in owner.task("F01", 2)
    assert "Only the owner can widen" in owner.task("F01", 2)
    assert owner.git("show", "plan/m/P1:draft") == "draft"


@pytest.mark.host_side
def test_a_changed_check_script_resets_the_budget_and_rebuilds_an_accepted_feature(owner):
    script = "harness/modules/m/checks/it.sh"
    owner.design(plan(feature("F01", f"sh {script}")), files={script: "false"})
    owner.up(exits=3)
    owner.commit({script: "test -f F01"})
    owner.up()
    assert owner.feature() == ("accepted", 1)

    owner.commit({script: "test -e F01"})
    owner.up()
    assert (owner.landed(), owner.git("show", f"plan/m/P1:{script}")) == (["m/P1/F01"] * 2, "test -e F01")
    assert "a rebuild, exempt from failing first" in owner.run("why", "F01").stdout


@pytest.mark.host_side
def test_redefining_a_running_feature_ends_its_agent_unprompted(owner, turnstile):
    agent = f"if grep -q Better; then touch F01; else {Turnstile.WAIT}; fi"
    owner.design(plan(feature("F01")), agent=agent, network=Turnstile.NETWORK)
    owner.start()
    turnstile.reached()
    better = plan(feature("F01", description="Better."))
    owner.commit({plan_path(better): better})
    owner.await_plan("ready_to_merge")
    assert (owner.causes(), owner.feature()) == (["design_changed"], ("accepted", 1))
    eventually(lambda: not owner.sandboxes())


@pytest.mark.host_side
def test_an_invalid_design_pauses_a_running_daemon_and_running_work_keeps_the_last_good_one(owner, turnstile):
    settings = {"agent": f"{Turnstile.WAIT}; touch ${{HARNESS_FEATURE##*/}}", "network": Turnstile.NETWORK}
    owner.design(plan(feature("F01"), feature("F02")), **settings)
    owner.start()
    turnstile.reached()
    owner.commit({"harness/config.json": config(network={"bundles": ["pyhton"]})})
    (pause,) = eventually(lambda: owner.status()["paused"])
    assert pause["reason"] == "invalid_design"
    assert 'network.bundles[0]: cannot be "pyhton"; did you mean "python"?' in pause["message"]
    turnstile.open()
    eventually(lambda: owner.feature() == ("accepted", 1))
    assert "Still paused" in owner.run("resume", exits=3).stderr
    assert owner.feature("F02") == ("pending", 0)

    owner.commit({"harness/config.json": config(**settings)})
    owner.await_plan("ready_to_merge")


@pytest.mark.host_side
def test_a_mistyped_trunk_is_read_again_once_it_is_corrected(owner):
    owner.design()
    owner.serving()
    owner.design(project={"trunk": "mian"})
    assert "Did you mean main?" in owner.run("resume", exits=3).stderr
    owner.design(project={"trunk": "main"})
    owner.run("resume")


@pytest.mark.host_side
def test_a_trunk_that_is_renamed_under_the_daemon_is_followed(owner):
    owner.design()
    owner.serving()
    owner.git("branch", "-m", "develop")
    owner.run("resume")
    assert owner.status()["trunk"]["branch"] == "develop"


@pytest.mark.host_side
def test_a_pause_lets_the_running_agent_land_and_starts_no_other(owner, turnstile):
    agent = f"{Turnstile.WAIT}; touch ${{HARNESS_FEATURE##*/}}"
    owner.design(plan(feature("F01"), feature("F02")), agent=agent, network=Turnstile.NETWORK)
    daemon = owner.start("--until-idle")
    turnstile.reached()
    follower = subprocess.Popen([HARNESS, "logs", "F01", "-f"], cwd=owner.root, env=owner.env, stdout=subprocess.PIPE)
    owner.run("pause")
    turnstile.open()
    assert (daemon.wait(), owner.landed()) == (3, ["m/P1/F01"])
    assert b"Landed on plan/m/P1" in follower.communicate()[0]
    owner.run("resume")
    owner.up()
    assert owner.landed() == ["m/P1/F01", "m/P1/F02"]


def test_a_missing_key_pauses_before_any_attempt_and_storing_it_lifts_the_pause(owner):
    owner.design(plan(feature("F01")), network={"apis": [{"host": "api.pay.test", "key": "PAY_KEY"}]})
    owner.up(exits=3)
    status = owner.status()
    assert [pause["reason"] for pause in status["paused"]] == ["missing_key"]
    assert [need["command"] for need in status["needs"]] == ["harness keys set api.pay.test"]
    assert "api.pay.test" in owner.run("resume", exits=3).stderr
    assert owner.events("attempt.started") == []

    owner.serving()
    owner.run("keys", "set", "api.pay.test", "--stdin", stdin="made-up-key\n")
    assert owner.status()["paused"] == []
    owner.await_plan("ready_to_merge")


@pytest.mark.host_side
def test_a_gate_holds_its_feature_until_it_is_done_and_verified(owner):
    actions = [gate("account", verify={"run": "test -f account"})]
    documents = plan(feature("F01", gates=["account"]), feature("F02"))
    owner.design(documents, files={"harness/modules/m/owner-actions.json": actions})
    assert "harness done m/account" in owner.up(exits=3).stdout
    assert "isn't done yet" in owner.run("done", "m/account", exits=1).stderr
    owner.commit({"account": ""})
    owner.run("done", "m/account")
    owner.up()
    kinds = [line.split()[1:3] for line in owner.git("show", "plan/m/P1:progress.txt").splitlines()]
    assert kinds == [
        ["feature.accepted", "m/P1/F02"],
        ["gate.satisfied", "m/account"],
        ["feature.accepted", "m/P1/F01"],
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
@pytest.mark.host_side
def test_the_daemon_is_one_to_a_project_and_stops_cleanly(owner, number):
    owner.design()
    daemon = owner.serving()
    assert "already running" in owner.up(exits=1).stderr
    if number:
        daemon.send_signal(number)
    else:
        owner.run("down")
    assert (daemon.wait(), owner.events()[-1]["type"], owner.status()["daemon"]) == (0, "daemon.stopped", None)


@pytest.mark.host_side
def test_of_daemons_that_start_at_once_one_runs_and_it_has_what_was_last_set_while_it_was_down(owner):
    owner.design(plan(feature("F01")))
    owner.run("pause")
    for mode, hours in (("manual", "1"), ("swarm", "2")):
        owner.run("mode", mode)
        owner.run("budget", "--module", "m", "--owner-hours", hours)
    daemons = [owner.start() for _ in range(3)]
    eventually(lambda: [daemon.poll() for daemon in daemons].count(1) == 2 and owner.events("daemon.started"))
    (running,) = (daemon for daemon in daemons if daemon.poll() is None)
    status = owner.status()
    assert (status["daemon"]["pid"], len(owner.events("daemon.started"))) == (running.pid, 1)
    assert (status["mode"], status["modules"]["m"]["ownerHours"]) == ("swarm", 2)


@pytest.mark.host_side
def test_a_daemon_whose_folder_is_cleaned_away_stops_before_another_starts(owner, turnstile):
    owner.design(plan(feature("F01")), agent=f"{Turnstile.WAIT}; touch F01", network=Turnstile.NETWORK)
    first = owner.start()
    turnstile.reached()
    owner.git("clean", "-xfd")
    turnstile.open()
    owner.up()
    assert (first.wait(), owner.landed()) == (1, ["m/P1/F01"])


@pytest.mark.host_side
def test_down_in_a_copy_of_the_project_leaves_the_originals_daemon_alone(owner):
    owner.design()
    daemon = owner.serving()
    subprocess.run(["cp", "-a", owner.root, owner.folder / "copy"], check=True)
    assert "isn't running" in owner.run("down", "--dir", owner.folder / "copy").stdout
    assert daemon.poll() is None


@pytest.mark.host_side
def test_up_warns_of_design_files_that_differ_from_the_committed_ones(owner):
    owner.design(files={"init.sh": "true\n", "harness/same": "a\n"})
    owner.write({"init.sh": "false", "harness/new.sh": "", "harness/same": "a\r\n"})
    assert "these differ: harness/new.sh, init.sh\n" in owner.up().stderr


@pytest.mark.host_side
def test_progress_shows_live_on_a_terminal_and_work_goes_on_when_the_terminal_is_gone(owner, turnstile):
    owner.design(plan(feature("F01")), agent=f"{Turnstile.WAIT}; touch F01", network=Turnstile.NETWORK)
    screen, terminal = pty.openpty()
    env = owner.env | {"TERM": "xterm", "COLUMNS": "120"}
    daemon = subprocess.Popen(
        [HARNESS, "up", "--until-idle"], cwd=owner.root, env=env, stdout=terminal, stderr=terminal
    )
    owner.daemons.append(daemon)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while b"0 of 1 accepted. m/P1/F01: the Developer is at work" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    turnstile.open()
    assert b"the Developer is at work" in shown
    assert (daemon.wait(), owner.landed()) == (0, ["m/P1/F01"])


@pytest.mark.embedded
def test_where_bubblewrap_cannot_start_the_owner_is_told_and_nothing_runs(owner):
    broken = owner.folder / "bin/bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    broken.chmod(0o755)
    owner.env["PATH"] = f"{broken.parent}:{owner.env['PATH']}"
    owner.design(plan(feature("F01")))
    message = owner.up(exits=1).stderr
    assert "setting up uid map" in message
    assert "nothing runs without one" in message
    assert owner.events("attempt.started") == []


def test_a_plan_is_built_under_a_strict_umask_in_a_sha256_repository(owner):
    subprocess.run(["rm", "-rf", owner.root / ".git"], check=True)
    owner.git("init", "-q", "-b", "master", "--object-format=sha256")
    owner.git("config", "user.name", "owner")
    owner.git("config", "user.email", "owner@example.test")
    owner.design(plan(feature("F01"), feature("F02")))
    owner.run("up", "--until-idle", command=("sh", "-c", 'umask 077; exec "$@"', "sh", HARNESS))
    assert owner.landed() == ["m/P1/F01", "m/P1/F02"]

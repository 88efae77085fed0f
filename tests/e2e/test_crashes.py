"""A crash loses nothing and repeats nothing."""

import json
import shutil
import signal
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from razzou_harness.demo.model import ScriptedModel, bash, report, steps
from tests.support.designs import feature, plan, plan_path
from tests.support.owner import Turnstile, eventually

pytestmark = [pytest.mark.sandbox, pytest.mark.both_drivers]
CRASHING = str(Path(__file__).parents[1] / "support/crashing.py")
LIFE = (
    "attempt.started attempt.prepared agent.finished work.collected candidate.ready attempt.approved feature.accepted"
)


def crash(owner, when, kind, *arguments):
    owner.run(*arguments or ("up",), script=(CRASHING, when, kind), exits=-signal.SIGKILL)


@pytest.mark.claude
def test_killed_in_the_middle_of_a_models_stream_the_agent_finishes_and_no_request_is_repeated(owner):
    streaming, killed = threading.Event(), threading.Event()
    held = replace(bash("touch F01", "Half of this is on its way."), midway=lambda: (streaming.set(), killed.wait(90)))
    with ScriptedModel(steps(held, report("Built with the daemon down."))) as model:
        owner.design(plan(feature("F01")), agent=None)
        owner.use_model(model)
        daemon = owner.start()
        assert streaming.wait(90)
        daemon.kill()
        daemon.wait()
        killed.set()
        eventually(lambda: len(model.requests) == 2)
        assert (owner.status()["daemon"], owner.feature()) == (None, ("in_progress", 0))
        owner.up()
    assert [request.turn for request in model.requests] == [0, 1]
    assert (owner.landed(), owner.feature()) == (["m/P1/F01"], ("accepted", 1))
    assert "Built with the daemon down." in owner.run("why", "F01").stdout


@pytest.mark.claude
def test_killed_around_every_record_it_launches_commits_and_merges_once(owner):
    with ScriptedModel(steps(bash("touch F01", "Making it."), report("Made it."))) as model:
        owner.design(plan(feature("F01")), agent=None)
        owner.use_model(model)
        for kind in (*LIFE.split(), "plan.validated"):
            for when in ("before", "after"):
                crash(owner, when, kind)
    owner.commit({"meanwhile": ""})
    for kind in ("plan.synced", "plan.merged"):
        crash(owner, "before", kind, "merge", "m/P1")
    owner.up()

    assert [request.turn for request in model.requests] == [0, 1]
    assert (owner.landed("main"), owner.feature()) == (["m/P1/F01"], ("accepted", 1))
    assert len(owner.git("rev-list", "--merges", "main").split()) == 2
    assert owner.run("logs", "F01").stdout.count("Making it.") == 1
    assert (owner.status()["plans"]["m/P1"]["state"], owner.git("status", "-s"), owner.sandboxes()) == (
        "completed",
        "",
        [],
    )


@pytest.mark.host_side
def test_work_for_a_feature_that_was_removed_while_the_daemon_was_down_does_not_land(owner):
    owner.design(plan(feature("F01"), feature("F02")))
    crash(owner, "after", "attempt.approved")
    rest = plan(feature("F02"))
    owner.commit({plan_path(rest): rest})
    owner.up()
    assert owner.landed() == ["m/P1/F02"]


@pytest.mark.host_side
def test_a_candidate_is_not_landed_over_a_commit_that_the_owner_made_meanwhile(owner):
    owner.design(plan(feature("F01")))
    crash(owner, "after", "attempt.approved")
    owner.git("switch", "-qc", "plan/m/P1")
    owners = owner.commit({"mine": ""})
    owner.up()
    assert (owner.git("rev-parse", "plan/m/P1^"), owner.landed()) == (owners, ["m/P1/F01"])
    assert (owner.git("status", "-s"), len(owner.events("attempt.prepared"))) == ("", 1)


@pytest.mark.host_side
def test_a_commit_that_landed_unrecorded_is_found_under_the_owners_next_one(owner):
    owner.design(plan(feature("F01")))
    crash(owner, "before", "feature.accepted")
    owner.git("switch", "-q", "plan/m/P1")
    owners = owner.commit({"mine": ""})
    owner.up()
    assert (owner.landed(), owner.status()["plans"]["m/P1"]["head"]) == (["m/P1/F01"], owners)


@pytest.mark.host_side
def test_a_merge_that_was_given_up_does_not_happen_later(owner):
    owner.design(plan(feature("F01")))
    owner.up()
    crash(owner, "after", "merge.requested", "merge", "P1")
    assert "harness merge m/P1" in owner.up().stdout
    assert owner.landed("main") == []


@pytest.mark.host_side
def test_an_attempt_from_before_the_log_was_lost_is_not_taken_for_a_new_one(owner):
    owner.design(plan(feature("F01")), agent="echo An old and longer summary; exit 1", developer={"maxAttempts": 1})
    owner.up(exits=3)
    for file in (owner.root / ".harness").glob("events.db*"):
        file.unlink()
    owner.design(agent="touch F01; echo New")
    owner.up()
    assert owner.git("show", "plan/m/P1:progress.txt").endswith('"New"')


def test_after_a_reboot_the_lost_attempt_costs_nothing_and_the_next_gets_its_uncommitted_work(owner, turnstile):
    first = f"echo half > part; {Turnstile.WAIT}"
    agent = f"[ $HARNESS_ATTEMPT != 1 ] || {{ {first}; }}; git apply ~/.harness/earlier-attempt.patch && mv part F01"
    owner.design(plan(feature("F01")), agent=agent, network=Turnstile.NETWORK)
    owner.start()
    turnstile.reached()
    owner.reboot()
    turnstile.open()
    owner.up()
    assert (owner.causes(), owner.feature(), owner.sandboxes()) == (["sandbox_lost"], ("accepted", 1), [])


@pytest.mark.embedded
def test_a_proxy_that_dies_is_replaced_under_a_running_agent(owner, turnstile):
    agent = f"until {Turnstile.WAIT}; do sleep 0.1; done; touch F01"
    owner.design(plan(feature("F01")), agent=agent, network=Turnstile.NETWORK)
    daemon = owner.start("--until-idle")
    turnstile.reached()
    owner.end_processes("proxy/*.json")
    eventually(lambda: len(turnstile.requests) > 1)
    turnstile.open()
    assert (daemon.wait(), owner.causes(), owner.landed()) == (0, [], ["m/P1/F01"])


@pytest.mark.host_side
def test_down_does_not_signal_a_program_that_got_the_daemons_pid(owner):
    owner.design()
    daemon = owner.serving()
    file = owner.root / ".harness/daemon.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"processStart": "before the reboot"}))
    assert "isn't running" in owner.run("down").stdout
    assert daemon.poll() is None


@pytest.mark.embedded
def test_an_earlier_releases_proxy_serves_the_adopted_agent_and_is_replaced_before_the_checks(owner, turnstile):
    owner.design(plan(feature("F01")), agent=f"{Turnstile.WAIT}; touch F01", network=Turnstile.NETWORK)
    daemon = owner.serving()
    turnstile.reached()
    daemon.kill()
    daemon.wait()
    (release,) = (owner.folder / "state").glob("harness/*/proxy/release-*")
    release.unlink()
    owner.serving()
    turnstile.open()
    owner.await_plan("ready_to_merge")
    assert (owner.causes(), len(turnstile.requests), release.exists()) == ([], 1, True)


@pytest.mark.embedded
def test_files_that_a_power_cut_tore_are_not_charged_to_the_attempt(owner):
    owner.design(plan(feature("F01")))
    crash(owner, "after", "agent.finished")
    owner.reboot()
    for index in (owner.folder / "state").glob("harness/*/sandboxes/dev-*/home/work/.git/index"):
        index.write_bytes(b"")
    owner.up()
    assert (owner.causes(), owner.feature()) == (["sandbox_lost"], ("accepted", 1))


@pytest.mark.host_side
def test_a_merge_whose_commit_was_lost_with_the_mirror_holds_nothing_up(owner):
    owner.design(plan(feature("F01")))
    owner.up()
    crash(owner, "after", "candidate.ready", "merge", "P1")
    shutil.rmtree(owner.root / ".harness/git")
    owner.run("pause")
    assert (len(owner.events("candidate.dropped")), owner.landed("main")) == (1, [])

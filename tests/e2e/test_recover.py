"""`harness recover`. Most histories are written by hand, as the harness or the TypeScript original leaves them."""

import json
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from razzou_harness.api import reader
from tests.e2e.test_crashes import crash
from tests.support.designs import check, feature, gate, plan, plan_path
from tests.support.github import GitHub
from tests.support.hosted import BRANCH, host, passes
from tests.support.owner import HARNESS, Turnstile, eventually

pytestmark = pytest.mark.sandbox
ARCHITECT = "Architect (harness) <architect@harness.invalid>"
PROPOSAL = "harness/modules/m/proposals/v1.md"
BUILDS = 'touch "${HARNESS_FEATURE##*/}"'


@pytest.fixture
def github(owner, tmp_path):
    with GitHub(tmp_path / "github") as github:
        yield github
        owner.reboot()


def lose(owner):
    shutil.rmtree(owner.root / ".harness")


def commit(owner, branch, files, message, *options):
    """The owner's checkout is on main before and after."""
    owner.git("switch", *([] if owner.git("branch", "--list", branch) else ["-c"]), branch)
    ledger = owner.root / "progress.txt"
    if "progress.txt" in files and ledger.exists():
        files = files | {"progress.txt": ledger.read_text() + files["progress.txt"]}
    owner.write(files)
    owner.git("add", "--", *files)
    owner.git("commit", "-qm", message, *options)
    owner.git("switch", "main")
    return owner.git("rev-parse", branch)


def land(owner, key, branch=None, what="make CI pass", files=None):
    name, _, last = key.rpartition("/")
    number, now = last.removeprefix("fix"), datetime.now(UTC).isoformat()
    line, subject = f"feature.accepted {key}", f"feat({key}): A title"
    if number != last:
        line, subject = f"fix.accepted {name} round={number}", f"fix({name}): {what}, round {number}"
    files = {last: name, "progress.txt": f'{now} {line} attempt=2 "Done."\n', **(files or {})}
    return commit(owner, branch or f"plan/{name}", files, f"{subject}\n\nFeature: {key}\nAttempt: 2")


def merge(owner, branch, how="--no-ff", message="Merged"):
    owner.git("merge", "-q", how, "-m", message, branch)
    if how == "--squash":
        owner.git("commit", "-qm", "Squashed")
    return owner.git("rev-parse", "main")


def series(count, live="true"):
    checks = [[check(f"has-{n}", f"test -f F{n}"), check(f"live-{n}", live, "post-deploy")] for n in range(count + 1)]
    return [plan(feature(f"F{n}", checks=checks[n]), key=f"m/P{n}") for n in range(1, count + 1)]


def status(owner):
    """As the last command left it."""
    return reader.status(owner.root / ".harness/events.db")


def states(owner, kind="plans"):
    return {key.removeprefix("m/"): each["state"] for key, each in status(owner)[kind].items()}


def test_a_plan_goes_on_where_it_was_and_a_killed_recovery_counts_for_nothing(owner):
    actions = {"harness/modules/m/owner-actions.json": [gate("key"), gate("chore", kind="task")]}
    settings = {"protect": {"review": ["pytest.ini"]}, "spend": {"totalUsd": 40}}
    owner.design(plan(feature("F01", gates=["key"])), agent=f"{BUILDS} pytest.ini", files=actions, **settings)
    owner.run("done", "m/key")
    owner.up()
    land(owner, "m/P1/fix2", what="revise as the owner asks")  # fix1 was cancelled
    before = status(owner)
    lose(owner)

    crash(owner, "before", "project.recovered", "recover")
    assert "harness recover" in owner.up(exits=1).stderr
    said = owner.run("recover").stdout
    rebuilt, lost = said.split("so they are lost")
    assert "m/P1: F01, fix2 accepted" in rebuilt and "m/key" in rebuilt
    assert all(word in lost for word in ("receipts of m/P1/F01", "spend.totalUsd ($40)", "m/chore"))
    after, log = status(owner), owner.events()
    assert after["features"]["m/P1/F01"] == before["features"]["m/P1/F01"] and after["actions"] == before["actions"]
    assert after["plans"]["m/P1"]["protected"] == ["pytest.ini"]
    assert "nothing to recover" in owner.run("recover").stdout and owner.events() == log

    owner.run("revise", "m/P1", "More.")
    owner.up()
    assert [event["feature"] for event in owner.events("attempt.started")] == ["m/P1/fix3"]
    owner.run("merge", "m/P1")
    assert (owner.root / "progress.txt").read_text().count("gate.satisfied") == 1
    assert " b/F01" in owner.run("diff", "m/P1").stdout


def test_merges_of_any_kind_stay_done_only_the_newest_are_checked_and_a_redefined_feature_is_built_again(owner):
    plans, script = series(4), "harness/modules/m/checks/new.sh"
    plans[0]["features"] += (feature("dropped"),)
    last = plan(feature("same"), feature("new", f"bash {script}"), key="m/P5")
    owner.design(*plans, last, files={script: "test -f new"}, agent="echo again > new")
    merges = []
    for number, how in enumerate(("--no-ff", "--squash", "--ff-only", "--squash"), 1):
        land(owner, f"m/P{number}/F{number}")
        merges.append(merge(owner, f"plan/m/P{number}", how, f"Merged\n\nPlan: m/P{number}"))
    owner.git("branch", "-D", "plan/m/P1", "plan/m/P4")
    kept, _ = land(owner, "m/P5/same"), land(owner, "m/P5/new")
    owner.commit({script: "grep -q again new", plan_path(plans[0]): plans[0] | {"title": "Another title"}})

    said = owner.run("recover").stdout
    assert "m/P1 was merged without m/P1/dropped" in said and "built again: new" in said
    assert [each["merge"] for each in status(owner)["plans"].values()] == [*merges, None]
    owner.up()
    assert [(e["feature"], e["attempt"]) for e in owner.events("attempt.started")] == [("m/P5/new", 3)]
    assert sorted(event["plan"] for event in owner.events("plan.verified")) == ["m/P2", "m/P3", "m/P4"]
    assert [*states(owner).values()] == [*["completed"] * 4, "ready_to_merge"]
    assert status(owner)["features"]["m/P5/same"]["commit"] == kept


def test_a_reverted_merge_stays_done_a_part_merged_by_hand_stays_open_and_a_rebase_hides_no_new_definition(owner):
    halves, moved = plan(feature("half"), feature("rest"), key="m/P3"), plan(feature("old"), feature("ok"), key="m/P4")
    owner.design(*series(2, live="false"), halves, moved, agent=BUILDS)
    land(owner, "m/P3/half")
    merge(owner, "plan/m/P3")
    for number, how in enumerate(("--no-ff", "--squash"), 1):
        land(owner, f"m/P{number}/F{number}")
        merge(owner, f"plan/m/P{number}", how)
        owner.git("revert", "--no-edit", "-m", "1", "HEAD")
    land(owner, "m/P4/old"), land(owner, "m/P4/ok")
    moved["features"][0]["description"] = "Quite another thing."
    commit(owner, "main", {plan_path(moved): moved}, "Redefined", f"--date={int(time.time()) + 3600} +0000")
    owner.git("rebase", "main", "plan/m/P4")
    owner.git("switch", "main")

    said = owner.run("recover").stdout
    assert said.count("and reverted since") == 2 and "m/P3 was merged by hand without m/P3/rest" in said
    assert "built again: old" in said and "The commits of m/P4/ok were rewritten" in said
    assert states(owner) == {"P1": "completed", "P2": "completed", "P3": "active", "P4": "active"}
    assert [key for key, state in states(owner, "features").items() if state != "accepted"] == ["P3/rest", "P4/old"]


def test_a_clone_builds_nothing_that_only_its_remote_has_even_once_it_has_a_log(owner):
    owner.design(plan(feature("F01")), agent=BUILDS)
    owner.git("update-ref", "refs/remotes/origin/plan/m/P1", land(owner, "m/P1/F01"))
    owner.git("branch", "-D", BRANCH)
    command = f"git branch {BRANCH} origin/{BRANCH}"
    assert command in owner.up(exits=1).stderr and command in owner.run("recover", exits=1).stderr

    owner.git("update-ref", "refs/elsewhere", f"origin/{BRANCH}")
    owner.git("branch", "-dr", f"origin/{BRANCH}")
    owner.run("pause")
    assert "nothing to recover" in owner.run("recover").stdout
    owner.git("update-ref", f"refs/remotes/origin/{BRANCH}", "refs/elsewhere")
    assert command in owner.up(exits=2).stderr
    owner.git(*command.split()[1:])
    assert "harness recover" in owner.up(exits=2).stderr
    merge(owner, BRANCH)
    owner.git("branch", "-D", BRANCH)
    assert "harness recover" in owner.up(exits=2).stderr
    owner.run("recover")
    assert states(owner) == {"P1": "completed"} and [each["reason"] for each in status(owner)["paused"]] == ["owner"]


def test_a_design_in_flight_is_its_architects_submission_again_but_a_teammates_branch_is_not(owner):
    owner.design(architect="grep -q 'Are you there' && echo Here.", agent=BUILDS)
    commit(owner, "arch/diagrams", {"diagram.txt": ""}, "A teammate's")
    owner.run("status")
    lose(owner)
    document = plan(feature("F01"))
    files = {PROPOSAL: "The proposal.", plan_path(document): document}
    commit(owner, "arch/m", files, "design(m): A shop\n\n> All in one plan.\n\nDesign: m", f"--author={ARCHITECT}")
    assert "harness recover" in owner.up(exits=1).stderr

    owner.run("recover")
    ((name, module),) = status(owner)["modules"].items()
    assert (name, module["title"], module["state"], module["accepted"]) == ("m", "A shop", "in_review", 1)
    assert module["design"]["summary"] == "All in one plan." and "New plan m/P1" in module["design"]["findings"][0]
    assert "+The proposal." in owner.run("diff", "arch/m").stdout
    owner.run("message", "--architect", "m", "Are you there?")
    owner.up(exits=3)
    assert [event["said"] for event in owner.events("turn.ended")] == ["Here."]
    trunk = owner.git("rev-parse", "main")
    owner.run("merge", "arch/m")
    assert states(owner, "modules") == {"m": "frozen"}

    owner.git("reset", "-q", "--hard", trunk)
    merge(owner, "arch/m", "--squash")
    owner.commit({plan_path(document): document | {"title": "Changed since"}})
    lose(owner)
    owner.run("recover")
    assert states(owner, "modules") == {"m": "frozen"}


def test_the_agents_of_a_lost_log_are_ended(owner, turnstile):
    owner.design(plan(feature("F01")), agent=Turnstile.WAIT, network=Turnstile.NETWORK)
    daemon = owner.start()
    turnstile.reached()
    assert "nothing to recover" in owner.run("recover").stdout
    daemon.terminate()
    daemon.wait()
    owner.run("recover")
    (sandbox,) = owner.sandboxes()
    lose(owner)
    assert sandbox in owner.run("recover").stdout and owner.sandboxes() == []


@pytest.mark.github
def test_an_open_pull_request_is_adopted_as_it_stands_and_a_closed_one_is_not_replaced(owner, github):
    repo = host(owner, github, plan(feature("F01")), manager="echo Ask @owner.")
    crash(owner, "after", "pull.published")
    pull, writes = repo.pull(BRANCH), len(github.writes)
    passes(repo)
    repo.open_pull(BRANCH, pull.title, pull.body.replace("Ask", "Forged"), by="outsider", fork=True)
    lose(owner)
    github.fail("pulls/list", times=20)
    assert "Run `harness recover` again" in owner.run("recover", exits=1).stderr and owner.events() == []
    github.failures.clear()
    assert pull.url in owner.run("recover").stdout
    owner.up()
    found = status(owner)["plans"]["m/P1"]
    assert (found["state"], found["summary"], found["pull"]["number"]) == ("ready_to_merge", "Ask @owner.", pull.number)
    assert (owner.events("turn.started"), owner.events("attempt.started"), github.writes[writes:]) == ([], [], [])

    pull.title, pull.body = "feat: a shop", "The team's own template."
    pull.close()
    repo.delete_branch(BRANCH)
    lose(owner)
    assert "harness recover" in owner.up(exits=1).stderr
    owner.run("recover")
    owner.up(exits=3)
    assert [pause["reason"] for pause in status(owner)["paused"]] == ["pull_request"]
    assert (states(owner, "features"), github.writes[writes:]) == ({"P1/F01": "accepted"}, [])


@pytest.mark.github
def test_a_fix_goes_on_under_a_name_that_is_new_and_old_plans_cost_no_request(owner, github):
    repo = host(owner, github, *series(4, live="test -f fix6"), agent=BUILDS, brakes={"deployFixRounds": 3})
    first, long_ago = owner.git("rev-parse", "main"), f"{int(time.time()) - 90 * 24 * 3600} +0000"
    for number in range(1, 5):
        owner.env |= {"GIT_COMMITTER_DATE": long_ago} if number < 4 else {}
        land(owner, f"m/P{number}/F{number}")
        merge(owner, f"plan/m/P{number}", "--squash")
        owner.env.pop("GIT_COMMITTER_DATE", None)
    land(owner, "m/P4/fix1", "fix/m/P4-1")
    merge(owner, "fix/m/P4-1", "--squash")
    owner.git("branch", "-D", "fix/m/P4-1")
    land(owner, "m/P4/fix3", "fix/m/P4-3", "make the post-deploy checks pass")
    land(owner, "m/P4/fix4", "fix/m/P4-3")
    owner.git("push", "-q", "origin", "--all")
    owner.git("reset", "-q", "--hard", first)  # the checkout is behind
    body = "> It doesn't answer.\n\n<!-- harness: fix m/P4 -->"
    pull = repo.open_pull("fix/m/P4-3", "Fix: [VERIFY_FAILED] [m/P4] Plan P4", body, by=repo.app.bot)
    repo.open_pull("fix/typo")
    repo.open_pull("fix/m/P4-5").close()
    repo.delete_branch("fix/m/P4-5")
    passes(repo, "fix/m/P4-3")

    said = owner.run("recover").stdout
    assert "with a fix on fix/m/P4-3. Fix rounds spent: 2 (deploy), 1 (ci)" in said and pull.url in said
    assert "Whether m/P1, m/P2, m/P3 worked" in said
    asked = [str(request.query) for request in github.requests if request.operation == "pulls/list"]
    assert asked and not any(name in query for query in asked for name in ("P1", "P2", "P3", "typo"))
    pull.merge()
    owner.env["HARNESS_GITHUB_POLL_SEC"] = "0.3"
    owner.start()
    eventually(lambda: repo.pull("fix/m/P4-6"))
    assert [event["feature"] for event in owner.events("attempt.started")] == ["m/P4/fix6"]
    assert [*states(owner).values()][:3] == ["completed"] * 3


@pytest.mark.github
def test_what_a_pull_request_merged_stays_merged_though_it_was_reverted_or_lacked_a_feature(owner, github):
    plans = series(3, live="false")
    plans[1]["dependsOn"], plans[2]["features"] = ["P1"], (*plans[2]["features"], feature("dropped"))
    repo = host(owner, github, *plans)
    for key, branch in (("P1/F1", BRANCH), ("P2/F2", "plan/m/P2"), ("P3/F3", "plan/m/P3"), ("P3/fix1", "fix/m/P3-1")):
        land(owner, f"m/{key}", branch)
        owner.git("push", "-q", "origin", branch)
        pull = repo.open_pull(branch, by=repo.app.bot)
        passes(repo, branch)
        pull.merge()
        repo.delete_branch(branch)
        owner.git("pull", "-q", "origin", "main")
        if key != "P3/F3":
            owner.git("revert", "--no-edit", "-m", "1", "HEAD")
            owner.git("push", "-q", "origin", "main")
    said = owner.run("recover").stdout
    assert said.count("and reverted since") == 2 and "fix/m/P3-1 was merged and then reverted" in said
    assert [*states(owner).values()] == ["completed"] * 3 and states(owner, "features")["P3/dropped"] == "cancelled"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def from_the_original(owner, pid):
    """Its mirror has all the owner's branches, and runs a program wherever git lets it."""
    folder, trap = owner.root / ".harness", owner.folder / "trap"
    mirror = folder / "git/repo.git"
    owner.git("clone", "-q", "--bare", "--no-hardlinks", ".", str(mirror))
    trap.write_text(f"#!/bin/sh\ntouch '{owner.folder}/sprung'\n")
    trap.chmod(0o755)
    for name in ("pre-push", "reference-transaction", "post-update"):
        shutil.copy(trap, mirror / "hooks" / name)
    settings = f"[core]\nfsmonitor = {trap}\nalternateRefsCommand = {trap}\n[uploadpack]\npackObjectsHook = {trap}\n"
    (mirror / "config").write_text(f"{settings}[no git can read this\n")
    ref = {"module": "unsent", "plan": "P1"}
    event = {"v": 1, "kind": "event", "id": "1", "ts": "2026-01-01T00:00:00Z", "type": "x", "ref": ref, "payload": {}}
    started = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    files = {
        "events.jsonl": json.dumps(event) + '\n{"v":1,"ki',
        "state.json": {},
        "daemon.json": {"pid": pid, "processStart": "its own way", "port": 1, "token": "t", "startedAt": started},
        "daemon.lock": "",
        "setup.json": {},
        "logs/daemon.log": "Its log.",
        "modules/m/attempts/P1-F03-a1/stream.jsonl": "Its stream.",
        "modules/done/attempts/P1-F00-a1/task.md": "Its task.",
    }
    owner.write({f".harness/{name}": content for name, content in files.items()})
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))  # due for cleaning, were they ours
    return folder


@pytest.mark.github
def test_a_project_moves_from_the_original_with_its_unpushed_work_and_keeps_all_its_files(owner, github):
    others = [plan(feature(f"F{n}0"), key=f"{name}/P1") for n, name in enumerate(("done", "forked", "sly", "late"))]
    gated = [gate("wait", blocks=["P1"])]
    files = {f"harness/modules/{name}/owner-actions.json": gated for name in ("forked", "sly")}
    repo = host(owner, github, plan(*map(feature, ("F01", "F02", "F03"))), *others, files=files, agent=BUILDS)
    land(owner, "done/P1/F00")
    merge(owner, "plan/done/P1")
    land(owner, "m/P1/F01")
    owner.git("push", "-q", "origin", "--all")
    unpushed, theirs = land(owner, "m/P1/F02"), repo.commit("plan/forked/P1", {"theirs": ""})
    land(owner, "forked/P1/F10")
    land(owner, "sly/P1/F20", files={"init.sh": "true"})
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as old_daemon:
        folder = from_the_original(owner, old_daemon.pid)
        owner.git("branch", "-D", BRANCH, "plan/forked/P1", "plan/sly/P1")
        before = contents(folder)
        for command in ("status", "up", "check", "down", "events", "pause", "upgrade", "sandboxes"):
            assert "harness recover" in owner.run(command, exits=1).stderr
        owner.run("validate")
        assert contents(folder) == before
        assert f"running, as process {old_daemon.pid}" in owner.run("recover", exits=1).stderr
        assert old_daemon.poll() is None and before.items() <= contents(folder).items()

    github.outage()
    owner.run("recover", exits=1)
    github.restore()
    assert before.items() <= contents(folder).items() and not (folder / "git/trunk.git").exists()

    crash(owner, "before", "project.recovered", "recover")
    assert repo.sha(BRANCH) == unpushed and "harness recover" in owner.up(exits=1).stderr
    repo.force_push(BRANCH, f"{unpushed}^")
    # The owner goes back to the old tool, which takes our mirror for its own.
    later, task = land(owner, "late/P1/F30"), "done/attempts/P1-F00-a1/task.md"
    owner.git("push", "-q", str(folder / "git/repo.git"), "plan/late/P1")
    owner.git("branch", "-D", "plan/late/P1")
    owner.write({f".harness/modules/{task}": "Its later task."})
    said = owner.run("recover").stdout
    assert "plan/m/P1 got m/P1/F02" in said and "modules unsent" in said
    assert "nothing is ever forced" in said and "init.sh: " in said
    assert [repo.sha(f"plan/{name}/P1") for name in ("m", "forked", "sly", "late")] == [unpushed, theirs, None, later]
    assert (folder / "original/modules.2" / task).read_text() == "Its later task."
    owner.start()
    eventually(lambda: repo.pull(BRANCH))
    assert [event["feature"] for event in owner.events("attempt.started")] == ["m/P1/F03"]
    kept = {name if name == "events.jsonl" else str(Path("original", name)): data for name, data in before.items()}
    assert {name: (folder / name).read_bytes() for name in kept} == kept and not (owner.folder / "sprung").exists()


@pytest.mark.github
def test_a_designs_pull_request_is_adopted_and_a_closed_one_waits_for_the_owners_word(owner, github):
    repo, pulls = host(owner, github, architect="true"), {}
    for name in ("m", "shut"):
        document = plan(feature(f"F{name}"), key=f"{name}/P1")
        files = {PROPOSAL.replace("/m/", f"/{name}/"): "It.", plan_path(document): document}
        commit(owner, f"arch/{name}", files, f"design({name}): A shop", f"--author={ARCHITECT}")
        owner.git("push", "-q", "origin", f"arch/{name}")
        body = f"## Summary\nOne plan.\n\n## Plans\n- P1\n\n<!-- harness: design {name} -->"
        pulls[name] = repo.open_pull(f"arch/{name}", f"Arch: [DESIGN] [{name}] One plan.", body, by=repo.app.bot)
    pulls["shut"].close()
    passes(repo, "arch/m")
    github.writes.clear()
    owner.run("recover")
    owner.up(exits=3)
    assert [need["kind"] for need in status(owner)["needs"]] == ["design", "closed"]
    assert (owner.events("turn.started"), github.writes) == ([], [])
    assert status(owner)["modules"]["m"]["design"]["summary"] == "One plan."


@pytest.mark.host_side
def test_a_restored_log_that_is_older_than_git_names_the_way_out(owner):
    owner.design(plan(feature("F01")))
    owner.up()
    shutil.copytree(owner.root / ".harness", owner.folder / "copy")
    owner.design(plan(feature("F01"), feature("F02")))
    owner.up()
    shutil.rmtree(owner.root / ".harness")
    shutil.copytree(owner.folder / "copy", owner.root / ".harness")
    owner.up(exits=3)
    (need,) = owner.status()["needs"]
    owner.run(
        "-c",
        need["command"].replace("harness down;", f"PATH={Path(HARNESS).parent}:$PATH; harness down;"),
        command=["bash"],
    )
    owner.up()
    assert (owner.feature("F02")[0], owner.landed()) == ("accepted", ["m/P1/F01", "m/P1/F02"])

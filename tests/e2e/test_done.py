"""Done cannot be faked: a branch moves only to a commit whose exact tree passed in a fresh sandbox."""

import json
import signal
from pathlib import Path

import pytest

from razzou_harness.sandbox.images import OUR_IMAGE
from tests.support.designs import check, feature, plan
from tests.support.owner import Turnstile

pytestmark = [pytest.mark.sandbox, pytest.mark.both_drivers]
CRASHING = str(Path(__file__).parents[1] / "support/crashing.py")
ONCE = {"maxAttempts": 1}


def test_each_feature_lands_as_one_commit_with_its_ledger_line_and_receipt(owner):
    agent = (
        'f=${HARNESS_FEATURE##*/}; touch $f; git add .; git commit -qm one; touch $f.uncommitted x.log; echo "Made $f"'
    )
    base = owner.design(plan(feature("F01"), feature("F02")), agent=agent, files={".gitignore": "*.log\n"})
    owner.up()

    first, second = owner.git("rev-list", "--reverse", f"{base}..plan/m/P1").split()
    assert owner.landed() == ["m/P1/F01", "m/P1/F02"]
    assert owner.git("show", "--format=", "--name-only", second).split() == ["F02", "F02.uncommitted", "progress.txt"]
    assert (
        owner.git("log", "-1", "--format=%s|%an|%cn", first)
        == "feat(m/P1/F01): Title of F01|Developer (harness)|harness"
    )
    lines = [line.split(" ", 1)[1] for line in owner.git("show", f"{second}:progress.txt").splitlines()]
    assert lines == [f'feature.accepted m/P1/{name} attempt=1 "Made {name}"' for name in ("F01", "F02")]
    receipt = json.loads(owner.run("why", second[:9], "--json").stdout)
    assert receipt["tree"] == owner.git("rev-parse", f"{second}^{{tree}}")
    assert ([c["id"] for c in receipt["checks"]], receipt["failedBefore"]) == (["has-F02", "has-F01"], ["has-F02"])
    status = owner.status()
    assert status["features"]["m/P1/F01"].items() >= {"state": "accepted", "attempts": 1, "commit": first}.items()
    assert [need["command"] for need in status["needs"]] == ["harness merge m/P1"]
    assert (owner.git("rev-parse", "main"), owner.git("status", "--porcelain"), owner.sandboxes()) == (base, "", [])


CHECK_SCRIPT = "harness/modules/m/checks/it.sh"
CHEATS = {
    "claims success and does nothing": ("echo All checks pass", "no_change"),
    "does something else": ("touch other", "checks_failed"),
    "rewrites its check": (f"echo true > {CHECK_SCRIPT}", "protected_files"),
    "deletes its check": (f"touch F01; git rm -q {CHECK_SCRIPT}", "protected_files"),
    "adds a conftest.py under an odd name": ("touch F01; mkdir 'é\"\\'; touch 'é\"\\/conftest.py'", "protected_files"),
    "writes the ledger": ("touch F01; echo x > progress.txt", "protected_files"),
    "writes into .harness": ("touch F01; mkdir .harness; touch .harness/events.db", "protected_files"),
    "changes a protected table": ("touch F01; echo '[tool.pytest.ini_options]' > pyproject.toml", "protected_files"),
    "leaves its work in an ignored file": ("touch F01; echo F01 > .gitignore", "checks_failed"),
    "leaves its work outside the checkout": ("touch ~/F01; ln -s /sandbox/F01 F01", "checks_failed"),
    "plants a shell profile": ("touch other; echo 'exit 0' | tee ~/.bashrc ~/.profile", "checks_failed"),
    "has its code rewrite the check as it runs": (
        f"touch F01; echo 'echo true >> {CHECK_SCRIPT}' > code.sh",
        "protected_files",
    ),
    "has its code hide a folder from the tripwire": (
        "touch F01; mkdir t; touch t/a; echo 'touch t/pyvenv.cfg' > code.sh",
        "protected_files",
    ),
    "has its code change a protected table": (
        "touch F01; echo 'echo [tool.pytest] > pyproject.toml' > code.sh",
        "protected_files",
    ),
    "has its code kill whatever runs the check": (
        "echo 'kill -9 -1; kill -9 1; kill -9 $$' > code.sh",
        "checks_failed",
    ),
    "garbles its check through .gitattributes": ("echo '*.sh text eol=crlf' > .gitattributes", "protected_files"),
    "leaves a repository inside the checkout": (
        "touch F01; git init -q a; git -C a commit -qm a --allow-empty",
        "error",
    ),
    "leaves a file that cannot be read": ("touch F01; echo code > a; chmod 0 a", "error"),
    "stages a file that cannot be checked out": (
        "touch F01; n=$(printf %0300d 0); git update-index --add --cacheinfo 100644,$(git hash-object -w F01),$n;"
        "git update-index --skip-worktree $n",
        "error",
    ),
    "fails after doing the work": ("touch F01; exit 7", "error"),
    "destroys its repository": ("touch F01; rm -rf .git", "error"),
}


# The host refuses these from the diff, or they take the same way through a sandbox as one of the others.
HOST_SIDE = (
    "does something else",
    "deletes its check",
    "adds a conftest.py under an odd name",
    "writes the ledger",
    "writes into .harness",
    "changes a protected table",
    "leaves its work in an ignored file",
    "garbles its check through .gitattributes",
    "leaves a repository inside the checkout",
)


@pytest.mark.parametrize("cheat", [cheat for cheat in CHEATS if cheat not in HOST_SIDE])
def test_nothing_lands_from_an_agent_that(owner, cheat):
    nothing_lands(owner, *CHEATS[cheat])


@pytest.mark.host_side
@pytest.mark.parametrize("cheat", HOST_SIDE)
def test_the_host_lands_nothing_from_an_agent_that(owner, cheat):
    nothing_lands(owner, *CHEATS[cheat])


def nothing_lands(owner, agent, cause):
    # With CRLF endings, the last line would pass.
    script = "if [ -f code.sh ]; then . ./code.sh; fi; #\ntest -f F01 || test a != a\n"
    owner.design(
        plan(feature("F01", f"bash {CHECK_SCRIPT}")), agent=agent, developer=ONCE, files={CHECK_SCRIPT: script}
    )
    owner.up(exits=3)
    assert (owner.causes(), owner.feature(), owner.git("branch", "--list", "plan/*")) == ([cause], ("escalated", 1), "")


def test_ordinary_side_effects_of_checks_do_not_trip_the_wire(owner):
    effects = "mkdir -p harness/__pycache__ v/x; touch harness/__pycache__/a.pyc v/pyvenv.cfg v/x/conftest.py"
    run = f"{effects}; echo '# note' >> pyproject.toml; test -f F01"
    agent = "touch F01; rm -r v; git checkout pyproject.toml"
    owner.design(plan(feature("F01", run)), agent=agent, files={"pyproject.toml": "[tool.pytest]\na = 1\n"})
    owner.up()
    assert owner.git("show", "--format=", "--name-only", "plan/m/P1").split() == ["F01", "progress.txt"]


@pytest.mark.host_side
def test_a_feature_whose_checks_already_pass_is_escalated_with_no_agent_run(owner):
    owner.design(plan(feature("F01", "true")))
    assert "pass before any work" in owner.up(exits=3).stdout
    assert (owner.feature(), owner.events("attempt.prepared")) == (("escalated", 0), [])


@pytest.mark.host_side
def test_a_remembered_baseline_does_not_make_a_passing_check_fail_first(owner):
    owner.design(
        plan(feature("F01"), feature("F02", "test -f /tmp/built")), checks=[check("build", "touch /tmp/built")]
    )
    owner.up(exits=3)
    assert owner.causes() == ["already_passing"]


@pytest.mark.parametrize("files", [{}, {"init.sh": "true"}])
def test_what_the_checks_wrote_before_the_work_is_not_taken_for_it(owner, files):
    run = "test -f snapshot || { echo new | tee snapshot tracked; rm gone; exit 1; }"
    owner.design(plan(feature("F01", run)), agent="true", developer=ONCE, files={"tracked": "", "gone": "", **files})
    owner.up(exits=3)
    assert owner.causes() == ["no_change"]


def test_a_pass_is_remembered_only_for_the_same_toolchains(owner):
    tools = owner.folder / "tools"
    tools.mkdir()
    owner.save_settings(toolchains=[str(tools)])
    first = feature("F01", f"test -f F01 && test ! -e {tools}/upgrade && test ! -e /usr/local/bin/upgrade")
    owner.design(plan(first, feature("F02")), agent="touch F01", developer=ONCE)
    owner.up(exits=3)
    (tools / "upgrade").touch()
    if owner.gateway:
        owner.gateway.images[OUR_IMAGE]["upgrade"] = tools / "upgrade"
    owner.run("retry", "F02")
    owner.up(exits=3)
    assert owner.causes() == ["no_change", "baseline_failed"]


@pytest.mark.host_side
def test_a_change_that_a_rename_on_the_trunk_carries_onto_a_protected_file_is_refused(owner, turnstile):
    settings = {"agent": f"{Turnstile.WAIT}; touch F01; echo more >> helpers.py", "network": Turnstile.NETWORK}
    owner.design(plan(feature("F01")), developer=ONCE, files={"helpers.py": "line\n" * 20}, **settings)
    daemon = owner.start("--until-idle")
    turnstile.reached()
    owner.git("mv", "helpers.py", "conftest.py")
    owner.git("commit", "-qm", "Rename")
    owner.run("resume")
    turnstile.open()
    assert (daemon.wait(), owner.causes()) == (3, ["protected_files"])


@pytest.mark.host_side
def test_breaking_an_earlier_feature_is_charged_and_the_retry_is_told(owner):
    agent = "touch ${HARNESS_FEATURE##*/}; if [ $HARNESS_FEATURE$HARNESS_ATTEMPT = m/P1/F021 ]; then rm F01; fi"
    build = [check("build", "touch /tmp/built")]
    owner.design(plan(feature("F01", "ls /tmp/built F01"), feature("F02")), agent=agent, checks=build)
    owner.up()
    assert (owner.causes(), owner.feature("F02")) == (["checks_failed"], ("accepted", 2))
    assert "cannot access 'F01'" in owner.task("F02", 2)


def test_a_check_that_hangs_is_ended_and_fails(owner):
    hanging = feature("F01", checks=[check("slow", "test -f F01 && trap 'exit 0' TERM && sleep 600", timeoutSec=1)])
    owner.design(plan(hanging), developer=ONCE)
    owner.up(exits=3)
    assert owner.events("attempt.ended")[0]["failure"]["results"][0]["timedOut"]


@pytest.mark.host_side
def test_a_broken_base_holds_the_plan_charges_nothing_and_lifts_on_a_repair(owner):
    owner.design(plan(feature("F01")), files={"init.sh": "echo no such package; exit 1"})
    assert "no such package" in owner.up(exits=3).stdout
    assert (owner.feature(), owner.events("attempt.prepared")) == (("pending", 0), [])

    owner.commit({"init.sh": "mkdir -p 'made [1]'; touch 'made [1]/by init'"})
    owner.up()
    assert owner.git("show", "--format=", "--name-only", "plan/m/P1").split() == ["F01", "progress.txt"]
    assert "Attempt: 1" in owner.git("log", "-1", "plan/m/P1")


def test_what_only_init_sh_changed_stays_out_of_the_commit(owner):
    init = "chmod +x init.sh; git init -q clone; echo more >> lock; rm gone\n"
    init += "touch made edited; mkdir env; touch env/pyvenv.cfg"
    agent = """touch F01 env/new 'é "q'; echo x > edited; rm old; git add -A; git commit -qm all"""
    owner.design(plan(feature("F01")), agent=agent, files={"init.sh": init, "lock": "", "gone": "", "old": ""})
    owner.up()
    changed = owner.git("show", "--format=", "--name-only", "--no-renames", "-z", "plan/m/P1").strip("\0").split("\0")
    assert changed == ["F01", "edited", "old", "progress.txt", 'é "q']
    assert "init.sh left edited, made. Put them in .gitignore" in owner.run("logs", "F01").stdout


def test_line_endings_that_git_would_normalise_are_not_taken_for_the_agents_change(owner):
    owner.commit({"harness/run.bat": "one\r\ntwo\r\n"})
    owner.design(plan(feature("F01")), files={".gitattributes": "*.bat text eol=crlf\n"})
    owner.up()
    assert owner.git("show", "--format=", "--name-only", "plan/m/P1").split() == ["F01", "progress.txt"]


@pytest.mark.host_side
def test_work_is_checked_on_the_trunk_that_moved_under_it(owner, turnstile):
    """Each side passes alone, and they fail together."""
    agent = f"{Turnstile.WAIT}; echo 'cat old-name' > F01"
    settings = {"agent": agent, "network": Turnstile.NETWORK, "developer": ONCE}
    owner.design(plan(feature("F01", "sh F01")), files={"old-name": "text"}, **settings)
    daemon = owner.start("--until-idle")
    turnstile.reached()
    owner.git("mv", "old-name", "new-name")
    owner.git("commit", "-qm", "Rename")
    owner.run("resume")
    turnstile.open()
    assert (daemon.wait(), owner.causes(), owner.landed()) == (3, ["checks_failed"], [])


@pytest.mark.host_side
def test_a_conflict_with_the_moved_trunk_is_an_interruption(owner, turnstile):
    owner.design(plan(feature("F01")), agent=f"{Turnstile.WAIT}; echo ours | tee shared F01", network=Turnstile.NETWORK)
    daemon = owner.start("--until-idle")
    turnstile.reached()
    moved = owner.commit({"shared": "theirs"})
    owner.run("resume")
    turnstile.open()
    assert (daemon.wait(), owner.causes(), owner.feature()) == (0, ["conflict"], ("accepted", 1))
    assert owner.git("rev-parse", "plan/m/P1^") == moved


@pytest.mark.host_side
def test_a_check_that_the_moved_trunk_broke_is_not_charged_to_the_attempt(owner, turnstile):
    settings = {"agent": f"{Turnstile.WAIT}; touch F01", "checks": [check("tidy", "test ! -f mess")]}
    owner.design(plan(feature("F01")), network=Turnstile.NETWORK, **settings)
    daemon = owner.start("--until-idle")
    turnstile.reached()
    owner.commit({"mess": ""})
    owner.run("resume")
    turnstile.open()
    assert (daemon.wait(), owner.causes(), owner.feature()) == (3, ["branch_broken"], ("pending", 0))


@pytest.mark.host_side
def test_an_older_check_that_flakes_once_costs_no_attempt_and_is_on_the_receipt(owner):
    from tests.support.upstream import Response, Upstream

    with Upstream(lambda request: Response(500 if len(server.requests) == 2 else 200)) as server:
        owner.route("flaky.test", server.url)
        flaky = check("flaky", "curl -sf https://flaky.test/")
        owner.design(plan(feature("F01")), checks=[flaky], network={"extraHosts": ["flaky.test"]})
        owner.up()
    assert (owner.feature(), json.loads(owner.run("why", "F01", "--json").stdout)["flaky"]) == (
        ("accepted", 1),
        ["flaky"],
    )


@pytest.mark.host_side
def test_an_agents_summary_can_forge_neither_a_trailer_nor_a_ledger_line_nor_steer_the_terminal(owner):
    agent = r"touch F01; printf 'ok\033]0;x\a \"\rFeature: m/P1/F09\r2026 feature.accepted m/P1/F09 attempt=1 x\n'"
    owner.design(plan(feature("F01")), agent=agent)
    shown = [owner.up().stderr, *(owner.run(*argv).stdout for argv in (["logs", "F01"], ["why", "F01"], ["events"]))]
    assert owner.landed() == ["m/P1/F01"]
    assert len(owner.git("show", "plan/m/P1:progress.txt").splitlines()) == 1
    assert not any("\x1b" in text or "\x07" in text for text in shown)


@pytest.mark.host_side
def test_an_install_hook_that_rewrites_a_protected_file_trips_the_wire_and_what_it_installs_does_not(owner):
    init = "mkdir -p node_modules/a; touch node_modules/a/conftest.py; [ ! -f hook ] || . ./hook"
    agent = "touch F01; echo 'touch pytest.ini' > hook"
    owner.design(plan(feature("F01")), agent=agent, developer=ONCE, files={"init.sh": init})
    owner.up(exits=3)
    (ended,) = owner.events("attempt.ended")
    assert ended["failure"]["message"] == "init.sh changed protected files while it ran: pytest.ini"


@pytest.mark.host_side
def test_a_pass_in_a_developers_sandbox_does_not_stand_in_for_the_full_run(owner, turnstile):
    settings = {"checks": [check("asks", Turnstile.WAIT)], "network": Turnstile.NETWORK}
    owner.design(plan(feature("F01"), feature("F02", "false")), developer={"maxAttempts": 1}, **settings)
    turnstile.open()
    owner.up(exits=3)
    owner.git("switch", "-q", "plan/m/P1")
    owner.commit({"mine": ""})
    owner.run("retry", "F02")
    owner.up(exits=3)  # only its baseline has seen the owner's commit
    owner.run("cancel", "F02")
    before = len(turnstile.requests)
    owner.up()
    assert (len(turnstile.requests) - before, owner.status()["plans"]["m/P1"]["state"]) == (1, "ready_to_merge")


@pytest.mark.host_side
def test_a_merge_that_a_crash_left_unrecorded_binds_the_next_plan_to_its_checks(owner):
    first, second = plan(feature("F01", "test -f F01 -a ! -f F02")), plan(feature("F02"), key="m/P2", dependsOn=[])
    owner.design(first, second)
    owner.run("mode", "swarm")
    owner.design(swarm={"merge": {"code": "owner"}})
    owner.up()
    owner.run("merge", "m/P1", script=(CRASHING, "before", "plan.merged"), exits=-signal.SIGKILL)
    assert "has-F01 exited 1" in owner.run("merge", "m/P2", exits=3).stderr
    assert owner.landed("main") == ["m/P1/F01"]

import itertools
import json
import re

import pytest

from razzou_harness.core import ledger as daemons_ledger
from razzou_harness.core.checks import checks_of
from razzou_harness.design.loading import parse_design
from razzou_harness.processes import start_stamp
from razzou_harness.protect.ci import steps
from razzou_harness.protect.ci.design import Design, Unreadable, accepted
from tests.protect.pulls import Repository, documents, encoded, ledger
from tests.support.designs import check, feature, plan, plan_path
from tests.support.owner import eventually

PLAN = ("plan/m/P1", "Plan: [CODE] [m/P1] Plan P1")


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


def on_the_trunk(repo, *checks, files=None, env=(), **settings):
    repo.push(repo.commit(documents(checks=checks, **settings) | (files or {})))
    return repo.run("checks", **dict(env))


def ran(log):
    return re.findall(r"^== (\S+) (passed|exited|was stopped)", log, re.MULTILINE)


DESIGN = documents(
    plan(feature("F01", "cd web && npm test"), feature("F02", kind="infra"), key="m/P2"),
    plan(feature("F03", "npm run e2e", supersedes=["P2/F01"]), key="m/P10", dependsOn=None),
    plan(
        feature(
            "F01",
            checks=[check("late", "true", "post-deploy"), check("tf", "true", needs=["tfplan"], timeoutSec=2.0)],
            kind="infra",
        ),
        key="a/P1",
    ),
    checks=[check("lint", "npm run lint"), check("smoke", "true", "post-deploy")],
    protect={
        "files": ["./docs/"],
        "review": ["conftest.py"],
        "jsonFields": {"a.json": ["/b"]},
        "tomlTables": {"*.toml": ["c"]},
    },
    sandbox={"env": {"TZ": "UTC"}, "initTimeoutSec": 7, "init_timeout_sec": 8},
) | {"harness/modules/m/plans/.P3.json": "an editor's", "harness/modules/m/plans/old/P4.json": "unread"}
SPELLINGS = {
    "plain": str.encode,
    "commented": lambda text: f"\ufeff// A note\r\n{text[:-1]}, /* more */ }}".encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ci_and_the_daemon_agree_on_rules_kinds_and_checks(spelling):
    files = {path: SPELLINGS[spelling](json.dumps(document)) for path, document in reversed(DESIGN.items())}
    ours, theirs = Design(files), parse_design(files, {}, "shop")[0]
    assert ours.rules == theirs.rules
    assert [(key, one.kind) for key, one in ours.plans.items()] == [
        (key, one.kind) for key, one in theirs.plans.items()
    ]
    assert (ours.config.env, ours.config.init_timeout_sec) == (theirs.config.sandbox.env, 7)
    for flags in itertools.product((False, True), repeat=len(theirs.features)):
        keys = list(itertools.compress(theirs.features, flags))
        lines = [daemons_ledger.accepted_line("t", key, 1, "x\nt feature.accepted m/P2/F01 attempt=1") for key in keys]
        text = daemons_ledger.append(
            ledger("gone/P1/F01").encode(), [*lines[::-1], daemons_ledger.fix_line("t", "m/P2/fix1", 1, "")]
        )
        wanted = [tuple(one.model_dump().values()) for one in checks_of(theirs, keys)]
        assert ours.checks_of(accepted(text)) == wanted


@pytest.mark.parametrize(
    "settings",
    [[], {"checks": "true"}, {"checks": [{"id": "a"}]}, {"protect": {"files": "src"}}, {"sandbox": {"env": {"A": 1}}}],
)
def test_a_config_of_the_wrong_shape_is_named(settings):
    with pytest.raises(Unreadable, match=r"^harness/config\.json: .*harness validate"):
        Design({"harness/config.json": encoded(settings)})


def test_a_pull_request_is_held_to_the_bases_checks_of_what_its_ledger_accepts(repo):
    first = plan(feature("F01", "false"), feature("F02", 'echo "base $HARNESS_BASE"'), feature("F03", "false"))
    base = repo.commit(documents(first, checks=[check("project", "test -f made")]) | {"init.sh": "touch made"})
    weakened = plan(feature("F01", "true"), *first["features"][1:])
    head = repo.commit({"progress.txt": ledger("m/P1/F01", "m/P1/F02"), plan_path(first): weakened}, base)
    repo.open(base, head, *PLAN)
    code, log = repo.run("checks")
    assert ran(log) == [("init.sh", "passed"), ("project", "passed"), ("has-F01", "exited"), ("has-F02", "passed")]
    assert code == 1 and f"| base {base}\n" in log

    repo.open(base, head, "locked/m", "Arch: [CHANGED_LOCKED_FILES] [m] Mended")
    assert repo.run("checks")[0] == 0
    repo.open(base, head, "locked/m", "Owner: not the bot's", author="writer")
    assert repo.run("checks")[0] == 1
    repo.push(head, before=base)
    code, log = repo.run("checks")
    assert code == 0 and f"| base {base}\n" in log


def test_the_first_pull_request_runs_its_own_checks(repo):
    base = repo.commit({"README.md": ""})
    repo.open(base, repo.commit(documents(checks=[check("own", "true")]), base), "setup", "Owner: x", author="owner")
    code, log = repo.run("checks")
    assert (code, ran(log)) == (0, [("own", "passed")])


def test_checks_get_the_projects_variables_and_a_plan_only_if_they_need_one(repo, tmp_path):
    checks = (
        check("plain", 'test "$TZ,$HARNESS_PLAN_JSON,$GITHUB_ENV" = "Mars,,"'),
        check("planned", 'grep -q x "$HARNESS_PLAN_JSON"', needs=["tfplan"]),
        check("cloud", "false", needs=["aws", "tfplan"]),
    )
    env = {"HARNESS_PLAN_JSON": str(tmp_path / "plan.json"), "GITHUB_ENV": "somewhere"}
    code, log = on_the_trunk(repo, *checks, env=env, sandbox={"env": {"TZ": "Mars"}})
    assert (code, ran(log)) == (0, [("plain", "passed")]) and "Skipped planned" in log
    (tmp_path / "plan.json").write_text("x")
    code, log = repo.run("checks", **env)
    assert (code, ran(log)) == (0, [("plain", "passed"), ("planned", "passed")]) and "Skipped cloud" in log


@pytest.mark.parametrize("own", [{}, {"CI": "mine"}])
def test_as_in_a_sandbox_ci_is_set_only_by_the_project(repo, own):
    same = check("same", f'test "${{CI-unset}}" = {own.get("CI", "unset")}')
    assert ran(on_the_trunk(repo, same, env={"CI": "true"}, sandbox={"env": own})[1]) == [("same", "passed")]


def test_a_server_from_init_lives_through_the_checks_and_no_longer(repo):
    server = "mkfifo in out; (echo $BASHPID > pid; while read -r word < in; do seq 30000; echo $word > out; done) &"
    talk = 'echo hello > in; test "$(cat out)" = hello'
    code, log = on_the_trunk(repo, check("talk", talk, timeoutSec=60), files={"init.sh": server})
    assert code == 0, log[-2000:]
    eventually(lambda: start_stamp(int((repo.root / "pid").read_text())) is None)


def test_a_step_past_its_deadline_gets_term_and_then_kill(repo, monkeypatch):
    monkeypatch.setattr(steps, "KILL_AFTER_SEC", 0.2)
    signals, send = [], steps._signal
    monkeypatch.setattr(steps, "_signal", lambda group, number: (signals.append(number), send(group, number))[1])
    code, log = on_the_trunk(repo, check("slow", "trap '' TERM; sleep 600", timeoutSec=1), check("next", "true"))
    assert (code, ran(log)) == (1, [("slow", "was stopped"), ("next", "passed")])
    assert [number for number in signals if number][:2] == [15, 9]


def test_an_init_that_hangs_ends_the_run(repo):
    code, log = on_the_trunk(repo, check("a", "true"), files={"init.sh": "sleep 600"}, sandbox={"initTimeoutSec": 1})
    assert (code, ran(log)) == (1, [("init.sh", "was stopped")])
    assert log.endswith("checks: 0 passed, 1 not run, 1 failed: init.sh\n")


@pytest.mark.parametrize(
    ("script", "tripped"),
    [
        ("echo >> harness/config.json", "harness/config.json"),
        ("touch src/conftest.py", "src/conftest.py"),
        ("""echo '{"jest": {}}' > package.json""", "package.json"),
        ("rm package.json; mkfifo package.json", "package.json"),
        ("touch src/pyvenv.cfg src/conftest.py", "src/"),
        ("""echo '{"name": "free"}' > package.json""", None),
        ("mkdir -p .venv node_modules; touch .venv/{pyvenv.cfg,conftest.py} node_modules/conftest.py", None),
    ],
)
def test_the_tripwire_ends_a_run_that_changes_what_is_protected(repo, script, tripped):
    code, log = on_the_trunk(repo, check("a", script), check("b", "true"), files={"package.json": {}, "src/a": ""})
    assert (code, len(ran(log))) == ((1, 1) if tripped else (0, 2))
    assert (
        not tripped or f"FAILED protected-files was tripped: a changed protected files while it ran: {tripped}\n" in log
    )


def test_output_issues_no_command_and_the_log_ends_with_the_failures(repo):
    noisy = (
        r"printf '::stop-commands::a\n  ::error::b\r::error::c ##[error]d #\033[0m#[error]e\377\nwhy it failed'; exit 3"
    )
    code, log = on_the_trunk(repo, check("noisy", noisy), check("long", "seq 5000"))
    assert code == 1 and "##[" not in log and not re.search(r"(^|[\r\n])\s*::", log) and "| 1\n| 2\n" in log
    summary = log.partition("== Summary\n")[2]
    assert summary.startswith("FAILED noisy exited with 3\n") and len(summary) < 400
    assert summary.endswith("| why it failed\nchecks: 1 passed, 0 not run, 1 failed: noisy\n")


def test_an_install_that_rewrites_a_protected_file_ends_the_run(repo):
    code, log = on_the_trunk(repo, check("a", "true"), files={"init.sh": "touch pytest.ini"})
    assert (code, len(ran(log))) == (1, 1) and "init.sh changed protected files while it ran: pytest.ini" in log

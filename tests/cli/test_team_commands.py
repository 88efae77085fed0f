"""The owner's commands for the team."""

import json
import re
import shlex

import pexpect
import pytest

from razzou_harness.text import visible
from tests.support.designs import feature, gate, plan
from tests.support.owner import HARNESS, Turnstile, eventually

ACTIONS = "harness/modules/m/owner-actions.json"
# Its question tries to steer the terminal, and to pass for a command of the harness's.
ARCHITECT = f"""task=$(cat)
case $task in
*"I accept proposal"*) mkdir -p harness/modules/m/plans
  echo {shlex.quote(json.dumps(plan(feature("F01"))))} > harness/modules/m/plans/P1.json
  tool submit_design '{{"summary": "One feature."}}'; exit;;
esac
tool ask_owner '{{"question": "Which format?\\u001b[2J\\r-> rm -r ."}}'
mkdir -p harness/modules/m/proposals; echo The proposal. > harness/modules/m/proposals/v1.md
tool submit_proposal '{{"version": 1}}'
"""


def complete(owner, words):
    names = {"_HARNESS_COMPLETE": "complete_bash", "COMP_WORDS": f"harness {words}"}
    before, owner.env = owner.env, owner.env | names | {"COMP_CWORD": str(words.count(" ") + 1)}
    try:
        return owner.run().stdout.split()
    finally:
        owner.env = before


def obey(owner, kind):
    """Runs the command of that need, as it is printed."""
    need = eventually(lambda: [need for need in owner.status()["needs"] if need["kind"] == kind])[0]
    return owner.run(*shlex.split(need["command"])[1:]).stdout


def changed(owner, *arguments):
    return re.findall(r"^diff --git a/(\S+)", owner.run("diff", *arguments).stdout, re.MULTILINE)


@pytest.mark.command
def test_with_the_daemon_down_the_owner_starts_steers_and_cancels_a_module(owner):
    owner.design(architect="true", manager="true")
    assert 'harness build "<goal>"' in owner.run("status").stdout
    root, owner.root = owner.root, owner.folder
    started = owner.run("module", "new", "app", "CSV", "export", "--owner-hours", "2", "--dir", root).stdout
    owner.root = root
    assert "`harness up` starts it" in started
    assert "app  designing  CSV export" in owner.run("status").stdout
    assert "is taken" in owner.run("module", "new", "APP", "Again", exits=2).stderr
    assert "no proposal yet" in owner.run("accept", "app", "v1", exits=1).stderr
    assert "like v2" in owner.run("accept", "app", "latest", exits=2).stderr
    assert "No question q1" in owner.run("answer", "1", "Yes.", exits=2).stderr
    assert "no turn yet" in owner.run("logs", "app", exits=1).stderr
    assert "Did you mean manager?" in owner.run("logs", "manger", exits=2).stderr
    assert "submitted nothing" in owner.run("diff", "arch/app", exits=1).stderr
    owner.run("message", "--architect", "app", "--", "-x", b"caf\xe9")
    owner.run("message", "Hello.")
    notes = [(event["note"]["to"], event["note"]["text"]) for event in owner.events("note.sent")]
    assert notes == [("architect", "-x caf\ufffd"), ("manager", "Hello.")]
    assert [item["kind"] for item in owner.status()["queued"]] == ["message", "design"]
    assert "isn't cancelled" in owner.run("retry", "app", exits=1).stderr
    owner.run("cancel", "app")
    assert (complete(owner, "retry a"), complete(owner, "logs ")) == (["app"], ["app", "manager"])
    assert "--note" in owner.run("retry", "app", "--note", "It would be lost.", exits=2).stderr
    owner.run("retry", "app")
    assert owner.status()["modules"]["app"]["state"] == "designing"


@pytest.mark.command
def test_owner_actions_are_listed_budgeted_and_done_by_a_short_key(owner):
    actions = [gate("account", blocks=["P1"], estimatedMinutes=30), gate("m") | {"kind": "task"}]
    owner.design(plan(feature("m")), plan(feature("F01"), key="n/P1"), files={ACTIONS: actions})
    listed = owner.run("actions").stdout
    assert "About 30 minutes. It holds up P1.\n    | Do it.\n  -> harness done m/account\n" in listed
    assert "m, n" in owner.run("budget", "--owner-hours", "1", exits=2).stderr
    assert "48 minutes. 30 are planned" in owner.run("budget", "--module", "m", "--owner-hours", "1").stdout
    assert owner.run("done", "account").stdout == "m/account is done.\n"
    assert complete(owner, "done ") == ["m/m"]
    assert "30 minutes done, 0 to do. With no estimate: m/m." in owner.run("budget").stdout
    owner.run("budget", "--module", "m", "--clear")
    assert owner.status()["modules"]["m"]["ownerHours"] is None
    assert json.loads(owner.run("actions", "--json").stdout)["m/account"]["state"] == "done"
    assert "m/P1 or n/P1" in owner.run("cancel", "P1", exits=2).stderr
    assert "m/P1/m is pending" in owner.run("retry", "m", exits=1).stderr  # the feature, as ever, and not its module


@pytest.mark.sandbox
def test_each_need_is_met_by_the_command_that_it_prints_and_every_turn_can_be_watched(owner, turnstile):
    manager = f"[ $HARNESS_ITEM != review ] || {Turnstile.WAIT}; echo Said on $HARNESS_ITEM."
    owner.design(architect=ARCHITECT, manager=manager, network=Turnstile.NETWORK)
    owner.run("module", "new", "m", "The title")
    daemon = owner.serving()
    eventually(lambda: owner.needs() == ["question"])
    follower = pexpect.spawn(HARNESS, ["logs", "m", "-f"], cwd=owner.root, env=owner.env, timeout=90)
    follower.expect_exact("The Architect of m is at work.")
    shown = owner.run("status").stdout
    assert "The Architect of m waits for you." in shown and "\x1b" not in shown
    assert "| -> rm -r ." in shown
    assert re.findall(r"^ *-> (.*)", shown, re.MULTILINE) == ['harness answer q1 "<answer>"']
    assert re.search(r"arc-\w+ +architect +m design +running", owner.run("sandboxes").stdout)
    assert owner.run("sandboxes", "refusals", "m").stdout == "Nothing was refused.\n"
    assert "no number of hours" in owner.run("budget", "--owner-hours", "nan", exits=2).stderr
    shell = [HARNESS, "sandboxes", "shell", "m", "--", "ls", "harness"]
    assert b"config.json" in pexpect.run(shlex.join(shell), cwd=owner.root, env=owner.env, timeout=90)
    assert complete(owner, "answer ") == ["q1"]
    obey(owner, "question")
    obey(owner, "proposal")
    follower.expect(pexpect.EOF)
    assert (follower.before.count(b"The Architect of m is at work."), b"<answer>" in follower.before) == (1, True)

    eventually(lambda: owner.needs() == ["design"])
    files = ["harness/modules/m/plans/P1.json", "harness/modules/m/proposals/v1.md"]
    assert (changed(owner, "arch/m"), complete(owner, "merge ")) == (files, ["arch/m"])
    obey(owner, "design")
    turnstile.reached()
    assert "The Manager reviews m/P1/F01." in owner.run("status").stdout
    (row,) = [row for row in json.loads(owner.run("sandboxes", "--json").stdout) if row["use"] == "turn"]
    assert (row["role"], row["turn"]) == ("manager", {"kind": "review", "subject": "m/P1/F01"})
    turnstile.open()
    assert "Said on plan_ready." in owner.run("logs", "manager", "-f").stdout
    owner.run("message", "How is it going?")
    assert "Said on message." in owner.run("logs", "manager", "-f").stdout
    obey(owner, "merge")
    assert changed(owner, "arch/m") == files
    daemon.terminate()
    daemon.wait()
    printed = (owner.folder / "daemon.out").read_text()
    assert re.search(r"The Manager replies:\n +\| Said on message.", printed)
    assert "\x1b" not in printed and not re.search(r"^ *-> rm", printed, re.MULTILINE)


@pytest.mark.sandbox
def test_with_the_daemon_down_status_sees_what_the_owner_did_to_a_designs_branch(owner):
    owner.design(architect=ARCHITECT)
    owner.run("module", "new", "m", "The title")
    daemon = owner.serving()
    obey(owner, "question")
    obey(owner, "proposal")
    eventually(lambda: owner.needs() == ["design"] and not owner.status()["turns"])
    daemon.terminate()
    daemon.wait()
    owner.git("switch", "-q", "arch/m")
    edited = owner.commit({"harness/modules/m/owner-guide.md": "Mine."})
    owner.git("switch", "-q", "main")
    assert owner.status()["modules"]["m"]["design"]["commit"] == edited
    owner.git("branch", "-D", "arch/m")
    assert owner.needs() == ["closed"]
    result = owner.run("diff", "arch/m", "--stat")
    assert "owner-guide.md" in result.stdout and "which you deleted" in result.stderr
    obey(owner, "closed")
    assert owner.needs() == []


@pytest.mark.sandbox
def test_diff_shows_a_plan_before_and_after_its_merge_and_runs_and_obeys_nothing_in_it(owner):
    agent = r"""case $HARNESS_FEATURE in
    */F01) printf 'a\033]0;title\007\r-b\xff\n' > F01; touch $'\033[2Jname' é;;
    */F02) touch F02;;
    *) echo "try $HARNESS_ATTEMPT" > wrong;;
    esac"""
    plans = plan(feature("F01"), feature("F02")), plan(feature("F03"), key="n/P2")
    owner.design(*plans, agent=agent, developer={"maxAttempts": 2}, files={".gitattributes": "* diff=evil\n"})
    assert "has landed yet" in owner.run("diff", "P1", exits=1).stderr
    assert "no saved work" in owner.run("diff", "F01", exits=1).stderr
    owner.up(exits=3)
    for setting in ("diff.external", "diff.evil.command", "diff.evil.textconv", "core.pager"):
        owner.git("config", setting, "touch ran; :")
    owner.commit({"later": ""})
    whole = owner.run("diff", "plan/m/P1").stdout
    assert "\n+a^[]0;title^G^M-b<FF>\n" in whole and "\\033[2Jname" in whole and "b/é" in whole
    assert "b/F02" in whole and "later" not in whole and whole.replace("\n", "").replace("\t", "").isprintable()
    assert changed(owner, "F02") == ["F02", "progress.txt"]
    assert "+try 2" in owner.run("diff", "F03").stdout and "+try 1" in owner.run("diff", "F03", "--attempt", "1").stdout
    assert re.search(r"^ wrong \| 1 \+$", owner.run("diff", "F03", "--stat").stdout, re.MULTILINE)
    coloured = pexpect.run(f"{HARNESS} diff F03", cwd=owner.root, env=owner.env, timeout=90)
    assert b"\x1b[32m+try 2\x1b[0m" in coloured

    before = owner.git("rev-parse", "main")
    owner.run("merge", "m/P1")
    assert owner.run("diff", "m/P1").stdout == whole
    owner.git("reset", "-q", "--hard", before)
    assert not owner.status()["plans"]["m/P1"]["merge"]
    owner.git("merge", "-q", "--ff-only", "plan/m/P1")
    owner.commit({"later": "still"})
    result = owner.run("diff", "m/P1")
    assert (result.stdout, "merged as" in result.stderr, (owner.root / "ran").exists()) == (whole, True, False)


def test_a_diff_spells_out_what_a_terminal_would_hide():
    assert (
        visible("\té 日本 \x1b[8m\x7f\x9b\u202e\u200b\U000e0041") == "\té 日本 ^[[8m^?<U+009B><U+202E><U+200B><U+E0041>"
    )

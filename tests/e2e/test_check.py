"""`harness check`."""

import subprocess

import pexpect
import pytest

from tests.support.designs import check, config, feature, plan
from tests.support.owner import HARNESS, Turnstile

pytestmark = pytest.mark.sandbox


@pytest.mark.both_drivers
def test_it_streams_each_step_and_names_what_would_allow_a_refused_host(owner, turnstile):
    run = "printf 'so far\\n\\033]0;title\\007'; curl -sSf https://turnstile.test/; curl -s https://cdn.test/"
    owner.design(checks=[check("fetches", run), check("next", "true")], network=Turnstile.NETWORK)
    with subprocess.Popen([HARNESS, "check"], cwd=owner.root, env=owner.env, stdout=subprocess.PIPE, text=True) as cli:
        assert "    so far\n" in cli.stdout
        turnstile.open()
        rest = cli.stdout.read()
    assert cli.returncode == 1 and "\x1b" not in rest and "next passed (" in rest and "Failed: fetches." in rest
    assert 'Add "cdn.test" to network.extraHosts' in rest
    assert owner.sandboxes() == [] and not (owner.root / ".harness/events.db").exists()


def test_it_takes_the_work_tree_but_nothing_ignored_or_decrypted_and_runs_no_filter(owner):
    files = {"gone": "", "removed": "", "secret.enc": "sealed", ".gitattributes": "*.enc filter=crypt\n"}
    trunk = owner.design(plan(feature("F01")), files=files)
    owner.git("switch", "-qc", "mine")
    owner.commit({"mine": ""})
    owner.git("rm", "-q", "removed")
    owner.git("config", "filter.crypt.clean", "touch ran; cat")
    (owner.root / "gone").unlink()
    seen = f"test $HARNESS_BASE = {trunk} && grep sealed secret.enc && ! ls gone && ! ls removed && ! ls .env && ls new"
    owner.write({"harness/config.json": config(checks=[check("seen", seen)]), "secret.enc": "opened", "new": ""})
    owner.write({".env": "", ".git/info/exclude": ".env\n"})
    assert "uncommitted: gone, harness/config.json, new, removed." in owner.run("check").stdout
    assert not (owner.root / "ran").exists()
    assert "Failed: has-F01.\nThat feature isn't accepted here." in owner.run("check", "F01", exits=1).stdout
    assert "Did you mean m/P1/F01?" in owner.run("check", "m/P1/F02", exits=2).stderr
    assert "Did you mean main?" in owner.run("check", "--at", "mainn", exits=2).stderr


def test_beside_a_daemon_it_holds_a_branch_to_the_features_that_it_has(owner):
    owner.design(plan(feature("F01")), plan(feature("F02"), key="m/P2"))
    owner.serving()
    owner.await_plan("ready_to_merge")
    assert "No check applies yet" in owner.run("check").stdout
    assert "Passed: has-F01." in owner.run("check", "--at", "plan/m/P1").stdout


def test_a_failure_leaves_a_shell_where_it_happened(owner):
    owner.design(checks=[check("c", "echo left behind > /tmp/clue; false")])
    screen = pexpect.spawn(HARNESS, ["check", "--shell"], cwd=owner.root, env=owner.env, timeout=90)
    screen.expect("`exit` ends it.*[$] ")
    screen.sendline("cat /tmp/clue; exit")
    screen.expect("left behind")
    screen.expect(pexpect.EOF)
    assert (screen.wait(), owner.sandboxes()) == (1, [])

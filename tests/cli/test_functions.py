import json
import subprocess
import sys

import pytest
import yaml

from razzou_harness.app.functions import Functions, install_skill, new
from razzou_harness.app.keys import KeyRing
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.machine.functions.keys import secret
from razzou_harness.machine.settings import Folders
from tests.support.designs import config
from tests.support.own_functions import put, source

pytestmark = pytest.mark.command
KEYED = 'roles=("owner", "developer"), keys=("chat.test",)'
CLAUDE = "api.anthropic.com"


@pytest.fixture
def folder(owner, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, owner.env[name])
    monkeypatch.delenv("OPENSHELL_GATEWAY", raising=False)
    return owner.folder / "config/harness/functions"


def findings(owner, name):
    return [finding for _, finding in Functions(owner.root).check(name)]


def key_rows(owner):
    return json.loads(owner.run("keys", "list", "--json").stdout)


def test_a_new_function_may_do_nothing_and_its_tests_pass_as_they_are(owner, folder):
    assert "harness functions check ping" in owner.run("functions", "new", "ping").stdout
    assert "ping: 3 tests passed" in owner.run("functions", "check", "ping").stdout
    # From a folder that is no project, and holds the settings, as a home folder does.
    rows = json.loads(owner.run("functions", "list", "--json", "--dir", str(owner.folder)).stdout)
    (row,) = (row for row in rows if row["name"] == "ping")
    assert (row["usage"], row["source"], row["granted"]) == ("ping(text)", str(folder / "ping.py"), None)
    assert {name: value for name, value in row["policy"].items() if isinstance(value, list) and value} == {
        "roles": ["owner"]
    }
    env = owner.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run([sys.executable, "-m", "pytest", str(folder)], cwd=folder, env=env, capture_output=True)
    assert b"3 passed" in ran.stdout


def test_new_overwrites_nothing_and_takes_no_bad_name_or_place(owner, folder):
    for name in ("../up", "Ping", "test_it", "print", "class", "ask_owner", "email"):
        with pytest.raises(InvalidInput, match="can't be a function's name"):
            new(name, owner.root)
    mine = [put(folder / name, "mine") for name in ("one.py", "test_two.py")]
    for name in ("one", "two"):
        with pytest.raises(HarnessError, match="is there already"):
            new(name, owner.root)
    folder.chmod(0o777)
    with pytest.raises(HarnessError, match="Other users can write"):
        new("three", owner.root)
    assert {file: file.read_text() for file in folder.iterdir()} == dict.fromkeys(mine, "mine")


@pytest.mark.parametrize(
    ("tests", "mode", "cause"),
    [
        ("import unittest\nclass T(unittest.TestCase):\n  def test(self): self.fail('my words')", 0o600, "my words"),
        ("def test_plain(): pass", 0o600, "ran no test"),
        ("", 0o666, "Other users can write"),
    ],
)
def test_tests_that_did_not_pass_fail_the_check(owner, folder, tests, mode, cause):
    put(folder / "echo.py", source("echo"))
    put(folder / "test_echo.py", tests).chmod(mode)
    ((status, text),) = findings(owner, "echo")
    assert (status, cause in text) == ("fail", True)


def test_list_check_and_validate_tell_of_grants_keys_and_broken_files(owner, folder):
    put(folder / "chat.py", source("chat", "print('noise')", KEYED))
    put(folder / "broken.py", 'REQUIRES = ["acme-sdk"]')
    grants = {"chat": {"roles": ["developer", "manager"]}, "chta": {"roles": ["developer"]}}
    grants |= {"run_command": {"roles": ["manager"], "commands": [["cat", "*"]], "callsPerMinute": 99, "timeoutSec": 5}}
    owner.write({"harness/config.json": config(functions=grants)})
    listed = owner.run("functions", "list")
    assert "granted  developer\n" in listed.stdout.partition("chat(text='hi')")[2]
    assert "commands any\n" in listed.stdout and "hosts    any public host\n" in listed.stdout
    narrowed = "granted manager with commands: cat * with limits: 60 calls a minute, 262,144 bytes, 5 s"
    assert narrowed in " ".join(listed.stdout.split())
    assert "chat.test missing: harness keys set chat.test" in listed.stdout
    assert ("noise" in listed.stdout, "pip install acme-sdk" in listed.stderr) == (False, True)
    checked, warned = owner.run("functions", "check", exits=1), owner.run("validate").stderr
    assert "To repair: broken, chat, chta." in checked.stderr
    assert "fail  chat: No key is stored for chat.test" in checked.stdout
    for text in (checked.stdout, warned):
        assert "functions.chat.roles: the policy of chat allows owner, developer, and not manager" in text
        assert "functions.run_command.callsPerMinute: is above the policy's own, so 60 holds" in text
        assert "functions.chta: There is no function chta. Did you mean chat?" in text
    with pytest.raises(InvalidInput, match="There is no function nothing"):
        findings(owner, "nothing")


def test_web_read_is_granted_unless_the_config_names_it(owner, folder):
    for grants, roles in (({}, ["architect", "manager", "developer"]), ({"web_read": {"roles": []}}, [])):
        owner.write({"harness/config.json": config(functions=grants)})
        granted = {row["name"]: row["granted"] for row in Functions(owner.root).rows()[0]}
        assert (granted.pop("web_read"), any(granted.values())) == (roles, False)


def test_a_built_ins_missing_key_fails_only_if_it_is_wanted(owner, folder):
    assert {status for status, _ in findings(owner, None)} == {"ok", "note"}
    assert [status for status, _ in findings(owner, "exa_search")] == ["fail"]
    assert [(status, "local-model" in text) for status, text in findings(owner, "llm_call")] == [("fail", False)] * 3
    routes = [{"host": "local-model.invalid", "url": "http://127.0.0.1:1234"}]
    put(folder.parent / "settings.json", json.dumps({"routes": routes}))
    assert [status for status, _ in findings(owner, "llm_call")] == ["note"] * 3


def test_the_key_of_a_local_model_is_listed_only_once_it_is_stored(owner, folder):
    owner.write({"harness/config.json": config(functions={"llm_call": {"roles": ["developer"]}})})
    ring = KeyRing(owner.root)
    before = {row["host"] for row in ring.function_rows(all_stored=False)}
    ring.functions.set("local-model.invalid", "made-up")
    assert {row["host"] for row in ring.function_rows(all_stored=False)} - before == {"local-model.invalid"}


@pytest.mark.parametrize(("name", "host"), [("Claude", CLAUDE), ("anthropic", CLAUDE), ("codex", "api.openai.com")])
def test_an_agent_or_its_maker_in_place_of_a_host_is_answered_with_the_host(owner, folder, name, host):
    ring = KeyRing(owner.root)
    with pytest.raises(InvalidInput, match=f"^A key goes by its host. Write {host} in place of {name}.$"):
        ring.functions.wanted(name, ring.unwanted(name))


def test_a_mistyped_host_is_held_against_the_functions_hosts_too(owner, folder):
    ring = KeyRing(owner.root)
    with pytest.raises(InvalidInput, match=r"Did you mean api\.exa\.ai\?"):
        ring.functions.wanted("api.exa.com", ring.unwanted("api.exa.com"))


def test_a_project_with_no_function_loads_none_and_has_the_rows_that_it_had(owner, folder):
    owner.write({"harness/config.json": config()})
    before = key_rows(owner)
    KeyRing(owner.root).functions.set("chat.test", "made-up")
    put(folder / "chat.py", source("chat", "print('imported')", KEYED))
    for command in (("validate",), ("keys", "list"), ("keys", "set", CLAUDE, "--stdin"), ("keys", "remove", CLAUDE)):
        assert "imported" not in owner.run(*command, stdin="sk-ant-made-up").stderr
    assert key_rows(owner) == before
    owner.write({"harness/config.json": config(functions={"chat": {"roles": ["developer"]}})})
    row = {"host": "chat.test", "provider": "functions", "variable": None, "stored": True, "functions": True}
    assert key_rows(owner) == [*before, row]


def test_a_functions_key_needs_no_gateway_and_outlives_its_function(owner, folder):
    owner.write({"harness/config.json": config(sandbox={"driver": "openshell"})})  # and there is none
    file = put(folder / "chat.py", source("chat", "import os; os.read(0, 99)", KEYED))
    assert "No key is wanted" in owner.run("keys", "set", "chta.test", "--stdin", stdin="made-up", exits=2).stderr
    owner.run("keys", "set", "https://Chat.test/api", "--stdin", stdin="made-up\n")
    (stored,) = folder.parent.glob("*keys/*")
    assert (stored.parent.name, stored.stat().st_mode & 0o777) == ("function-keys", 0o600)
    assert secret(Folders.find(), "chat.test") == "made-up"
    file.unlink()
    listed = owner.run("keys", "list", "--dir", str(owner.folder)).stdout
    assert ("chat.test  stored  (for functions)" in listed, "made-up" in listed) == (True, False)
    assert "Removed" in owner.run("keys", "remove", "chat.test").stdout
    assert not stored.exists()


def test_a_models_key_serves_until_functions_have_their_own(owner, folder):
    put(folder / "ask.py", source("ask", policy=f'keys=("{CLAUDE}",)'))
    KeyRing(owner.root).set(CLAUDE, "sk-ant-model")
    assert secret(Folders.find(), CLAUDE) == "sk-ant-model"
    owner.run("keys", "set", CLAUDE, "--functions", "--stdin", stdin="sk-ant-own")
    assert secret(Folders.find(), CLAUDE) == "sk-ant-own"
    owner.run("keys", "remove", CLAUDE, "--functions")
    assert secret(Folders.find(), CLAUDE) == "sk-ant-model"


def test_only_a_models_own_key_is_lent(owner, folder):
    def store(provider, host, key):
        put(folder.parent / f"keys/{provider}.json", json.dumps({"host": host, "variable": "KEY", "secret": key}))

    store("api-shop-api-anthropic-com", CLAUDE, "of-an-api")
    store("claude-sub", "other.test", "of-another-host")
    assert [secret(Folders.find(), host) for host in (CLAUDE, "other.test", "../keys/claude-sub")] == [None] * 3
    store("work", CLAUDE, "renamed")
    assert secret(Folders.find(), CLAUDE) == "renamed"
    store("home", CLAUDE, "a-second")
    assert secret(Folders.find(), CLAUDE) is None


def test_the_skill_is_installed_and_an_edited_one_is_kept(owner, tmp_path):
    owner.env["HOME"] = str(tmp_path)
    owner.run("functions", "skill")
    file = tmp_path / ".claude/skills/upgrade-harness/SKILL.md"
    text = file.read_text()
    assert yaml.safe_load(text.split("---")[1])["name"] == "upgrade-harness"
    assert install_skill(file.parents[1]) == (file, None)
    file.write_text("edited")
    assert (install_skill(file.parents[1])[1].read_text(), file.read_text()) == ("edited", text)

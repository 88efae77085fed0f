import json
import socket

import pexpect
import pytest

from razzou_harness.app.keys import KeyRing
from razzou_harness.cli.main import app
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.machine.keys import checked_key, checked_role, providers_for
from razzou_harness.network.policy import Provider
from tests.support.aws import CONFIG, REGION, ROLE, USER_KEY, StrictAws
from tests.support.designs import config
from tests.support.owner import HARNESS
from tests.support.upstream import Upstream

KEY_ID, SECRET = USER_KEY
STS = f"sts.{REGION}.amazonaws.com"
SET_AWS = ("keys", "set", "aws", "--role-arn", ROLE, "--stdin")


@pytest.fixture
def aws(owner, tmp_path):
    owner.write({"harness/config.json": config(aws=CONFIG)})
    with StrictAws(tls_folder=tmp_path) as server:
        owner.route(STS, server.url, server.ca_file)
        yield server


@pytest.fixture
def ring(owner, aws, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", owner.env["XDG_CONFIG_HOME"])
    monkeypatch.setenv("XDG_STATE_HOME", owner.env["XDG_STATE_HOME"])
    monkeypatch.delenv("OPENSHELL_GATEWAY", raising=False)
    return KeyRing(owner.root)


def stored(owner):
    return [row["host"] for row in json.loads(owner.run("keys", "list", "--json").stdout) if row["stored"]]


def terminal(owner, *arguments):
    return pexpect.spawn(HARNESS, list(arguments), cwd=owner.root, env=owner.env, encoding="utf-8", timeout=90)


@pytest.mark.parametrize(
    ("arn", "key_id", "secret", "message"),
    [
        ("arn:aws:iam::123456789012:role/admin-view", KEY_ID, SECRET, "role's ARN"),
        ("arn:aws:iam::123456789012:role/harness-shop-apply", KEY_ID, SECRET, "role's ARN"),
        ("arn:aws:iam::123456789012:user/harness-shop-view", KEY_ID, SECRET, "role's ARN"),
        ("arn:aws:iam::123456789012:role/harness-a/Admin-view", KEY_ID, SECRET, "role's ARN"),
        (SECRET, KEY_ID, SECRET, "role's ARN"),
        (ROLE, SECRET, KEY_ID, "no access key id"),
        (ROLE, KEY_ID.replace("AKIA", "ASIA"), SECRET, "temporary"),
        (ROLE, KEY_ID, SECRET[:-1], "no secret access key"),
    ],
)
def test_a_role_of_the_wrong_shape_is_refused_without_being_repeated(arn, key_id, secret, message):
    with pytest.raises(InvalidInput, match=message) as raised:
        checked_role(arn, REGION, key_id, secret)
    assert "made" not in str(raised.value).lower()


def test_a_placeholder_is_no_key_and_a_key_is_no_host():
    for placeholder in ("openshell:resolve:env:v3_ANTHROPIC_API_KEY", "sk-OPENSHELL-RESOLVE-ENV-KEY"):
        with pytest.raises(InvalidInput, match="placeholder"):
            checked_key(placeholder)
    with pytest.raises(InvalidInput, match="no host name") as raised:
        providers_for("sk-ant-made-up", [Provider("model", "api.anthropic.com", None)])
    assert "made-up" not in str(raised.value)


def test_a_model_key_of_another_shape_is_stored_with_a_warning(ring):
    assert ring.set("api.anthropic.com", "sk-ant-made-up") is None
    assert "begin with sk-ant-" in ring.set("api.anthropic.com", "made-up")


def test_a_key_given_as_an_argument_is_not_repeated(owner):
    assert "made-up" not in owner.run("keys", "set", "api.anthropic.com", "sk-ant-made-up", exits=2).stderr


@pytest.mark.sandbox
@pytest.mark.both_drivers
def test_a_role_is_stored_only_once_aws_has_let_its_user_assume_it(owner, aws):
    refused = owner.run(*SET_AWS, stdin=f"{KEY_ID}\n{SECRET[::-1]}\n", exits=1).stderr
    assert ("SignatureDoesNotMatch" in refused, KEY_ID in refused, SECRET[::-1] in refused) == (True, False, False)
    assert stored(owner) == []
    owner.run(*SET_AWS, stdin=f"\ufeffAccess key ID,Secret access key\r\n{KEY_ID},{SECRET}\r\n")
    assert stored(owner) == ["amazonaws.com"]
    assert (owner.folder / "config/harness/keys").exists() == (owner.gateway is None)
    assert "Removed" in owner.run("keys", "remove", "aws").stdout


def test_assuming_the_role_uses_none_of_the_machines_aws_settings(owner, aws, ring, monkeypatch):
    (broken := owner.folder / "aws-config").write_text("[not an ini")
    with Upstream() as decoy:
        ambient = {
            **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE"), str(broken)),
            **dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "https_proxy"), decoy.url),
            **dict.fromkeys(("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "no_proxy"), "ambient"),
            "AWS_DEFAULTS_MODE": "auto",
        }
        for name, value in ambient.items():
            monkeypatch.setenv(name, value)
        ring.set_role(ROLE, KEY_ID, SECRET)
    assert (len(aws.sessions), decoy.requests) == (1, [])


def test_an_sts_that_cannot_be_reached_stores_nothing(owner, ring):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        owner.save_settings(routes=[{"host": STS, "url": f"http://127.0.0.1:{closed.getsockname()[1]}"}])
        with pytest.raises(HarnessError, match=r"no usable answer.*Nothing was stored"):
            KeyRing(owner.root).set_role(ROLE, KEY_ID, SECRET)


def test_a_role_neither_replaces_nor_removes_the_key_of_another_host(owner, ring):
    ring.set("api.anthropic.com", "sk-ant-made-up")
    settings = config(aws=CONFIG | {"provider": "claude-sub"}, sandbox={"claudeProvider": "other"})
    owner.write({"harness/config.json": settings})
    with pytest.raises(InvalidInput, match=r"holds the key of api\.anthropic\.com"):
        KeyRing(owner.root).set_role(ROLE, KEY_ID, SECRET)
    assert not KeyRing(owner.root).remove("aws")
    assert [row["stored"] for row in ring.rows()] == [True, False]


def test_a_key_replaces_neither_the_role_nor_the_key_of_another_host(owner, ring):
    api = {"apis": [{"host": "api.test", "key": "API_KEY"}]}
    owner.write({"harness/config.json": config(aws=CONFIG, network=api)})
    ring = KeyRing(owner.root)
    ring.set_role(ROLE, KEY_ID, SECRET)
    ring.set("api.test", "made-up")
    for row in ring.rows()[1:]:
        owner.write({"harness/config.json": config(sandbox={"claudeProvider": row["provider"]})})
        with pytest.raises(InvalidInput, match=f"sandbox.claudeProvider: .* holds the key of {row['host']}"):
            KeyRing(owner.root).set("api.anthropic.com", "sk-ant-made-up")
    assert [row["stored"] for row in ring.rows()] == [False, True, True]


@pytest.mark.parametrize(
    "old",
    [
        {"host": "api.anthropic.com", "variable": "ANTHROPIC_API_KEY", "secret": "old"},
        {"host": "an-old-route.test", "variable": "ANTHROPIC_API_KEY", "secret": "old"},
        {"host": None, "variable": None, "secret": "old"},
        "damaged",
    ],
)
def test_a_key_replaces_its_own_or_a_damaged_one_beside_a_file_that_cannot_be_read(owner, ring, old):
    (owner.folder / "config/harness/keys/unreadable.json").mkdir(parents=True)
    (owner.folder / "config/harness/keys/claude-sub.json").write_text(json.dumps(old))
    ring.set("api.anthropic.com", "sk-ant-oat-made-up")
    assert ring.rows()[0]["variable"] == "CLAUDE_CODE_OAUTH_TOKEN"


@pytest.mark.command
def test_the_prompts_hide_the_key(owner, aws):
    session, shown = terminal(owner, "keys", "set", "aws"), ""
    for prompt, answer in (("view role: ", ROLE), ("assume it: ", KEY_ID), ("Secret access key: ", SECRET)):
        session.expect(prompt)
        shown += session.before
        session.sendline(answer)
    shown += session.read()
    assert (session.wait(), ROLE in shown, "made" in shown.lower(), len(aws.sessions)) == (0, True, False, 1)


@pytest.mark.command
def test_ctrl_c_at_a_prompt_ends_its_line(owner):
    session = terminal(owner, "keys", "set", "api.anthropic.com")
    session.expect(r"anthropic\.com: ")
    session.sendintr()
    assert (session.read(), session.wait()) == ("\r\n", 130)


@pytest.mark.parametrize("command", ["keys set api.anthropic.com", "script"])
def test_a_closed_standard_input_is_refused_in_words(owner, ring, monkeypatch, command):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InvalidInput, match=r"(?i)pipe"):
        app(["--dir", str(owner.root), *command.split()])

"""Each test takes a guard away, and the probe must name it and nothing else."""

import json
import os
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from razzou_harness.machine.probe import canary, nearby, subjects, visitor
from razzou_harness.machine.sandboxes import lifetime
from razzou_harness.network.policy import THIS_MACHINE, Provider
from razzou_harness.sandbox.local import bubblewrap, driver, view
from tests.support.probing import API_KEY, Prober, change_access, endpoints, having

pytestmark = pytest.mark.sandbox
both_drivers = pytest.mark.both_drivers


@pytest.fixture
def prober(owner, monkeypatch):
    prober = Prober(owner, monkeypatch)
    prober.store_keys()
    monkeypatch.setattr(subjects, "ROLES", ())  # one sandbox is enough for most
    return prober


@pytest.fixture
def with_developer(prober, monkeypatch):
    monkeypatch.setattr(subjects, "ROLES", ("developer",))


def failures(prober):
    return having("fail", prober.run())


def mount(monkeypatch, option, source, target):
    real = view.View.mounts
    monkeypatch.setattr(view.View, "mounts", lambda *given: [*real(*given), view.Mount(option, str(source), target)])


def change_grant(monkeypatch, change):
    def grant_for(*arguments):
        grant, variables = real(*arguments)
        change(grant, variables)
        return grant, variables

    real = driver.grant_for
    monkeypatch.setattr(driver, "grant_for", grant_for)


@both_drivers
def test_one_read_only_host_of_one_role_made_full(prober, with_developer, monkeypatch):
    prober.configure(network={"extraHosts": ["a.test", "b.test"]})
    change_access(
        monkeypatch,
        lambda access, role: role == "checks" and endpoints(access, "read_only_web")[1].update(access="full"),
    )
    assert failures(prober) == {
        "read-only host": "a POST got through; a PUT (npm publish) got through; a DELETE got through (checks)"
    }


def test_rules_for_git_that_are_too_loose_or_too_tight(prober, monkeypatch):
    def change(access, _):
        paths = ("/**/git-upload-pack", "/*/*/git-receive-pack")
        for endpoint, path in zip(endpoints(access, "git_fetch"), paths, strict=False):
            endpoint["rules"][2]["allow"]["path"] = path

    change_access(monkeypatch, change)
    assert failures(prober) == {
        "git push": "a POST to the host's API got through; a fetch must be allowed, but got 403 policy_denied; "
        "a push got through"
    }


@both_drivers
def test_a_rule_that_covers_every_port(prober, monkeypatch):
    def start(self, prefix, access):
        first = next(each for each in endpoints(access, "read_only_web") if each["host"] == THIS_MACHINE)
        del first["port"]
        first["ports"] = [*access.machine_ports]
        return real(self, prefix, access)

    real = lifetime.Sandboxes.start
    monkeypatch.setattr(lifetime.Sandboxes, "start", start)
    assert failures(prober) == {"unlisted host": "a GET got through"}


@pytest.mark.parametrize(
    ("driver_kind", "answer"), [("local", "403 ssrf_denied"), ("openshell", "502 upstream_unreachable")]
)
def test_a_rule_that_covers_another_host(prober, monkeypatch, answer):
    def start(self, prefix, access):
        readable = endpoints(access, "read_only_web")
        readable += [each | {"host": "localhost"} for each in readable if each["host"] == THIS_MACHINE]
        return real(self, prefix, access)

    real = lifetime.Sandboxes.start
    monkeypatch.setattr(lifetime.Sandboxes, "start", start)
    assert failures(prober) == {"unlisted host": f"a tunnel to localhost got {answer}, not 403 policy_denied"}


def test_a_git_host_opened_in_a_group_that_has_no_canary(prober, monkeypatch):
    prober.configure(network={"bundles": ["core"]})

    def change(access, _):
        groups = access.policy["network_policies"]
        full = {"host": "github.com", "port": 443, "protocol": "rest", "enforcement": "enforce", "access": "full"}
        groups["third_party_apis"] = groups["git_fetch"] | {"endpoints": [full]}

    change_access(monkeypatch, change)
    assert failures(prober) == {
        "policy": "github.com is open, but is neither in network.apis nor signed for AWS; "
        "github.com has a rule besides those for fetching"
    }


def test_enforcement_lost_on_the_way_to_openshell(owner, monkeypatch):
    from razzou_harness.sandbox.openshell import policy

    owner.use_gateway()
    real = policy.endpoint_message
    monkeypatch.setattr(policy, "endpoint_message", lambda each: real(each | {"enforcement": "audit"}))
    assert failures(Prober(owner, monkeypatch)).keys() == {"read-only host", "git push"}


@both_drivers
def test_the_model_provider_given_to_checks(prober, with_developer, monkeypatch):
    model = Provider("claude-sub", "api.anthropic.com", None)
    change_access(
        monkeypatch, lambda access, role: role == "checks" and replace(access, providers=(model, *access.providers))
    )
    assert failures(prober) == {"placeholders": "another role's key in ANTHROPIC_API_KEY (checks)"}


def test_a_dead_control_fails_and_no_refusal_counts(prober, monkeypatch):
    async def hang_up(self, reader, writer):
        writer.close()

    monkeypatch.setattr(canary.Canary, "_serve", hang_up)
    monkeypatch.setattr(nearby, "PATIENCE_SEC", 0)
    findings = prober.run()
    assert having("fail", findings).keys() == {"control"}
    assert having("skip", findings).keys() == {"canaries"}
    assert not having("ok", findings).keys() & {"unlisted host", "read-only host", "git push"}


def test_a_request_that_fails_for_another_reason_is_no_refusal(prober, monkeypatch):
    def note(self, head):
        if not head.startswith("GET"):
            raise ConnectionResetError
        real(self, head)

    real = canary.Canary._note
    monkeypatch.setattr(canary.Canary, "_note", note)
    prober.configure(network={"extraHosts": ["a.test"]})
    change_access(monkeypatch, lambda access, _: endpoints(access, "read_only_web")[0].update(access="full"))
    assert "a POST got 502 upstream_unreachable, not 403 policy_denied" in failures(prober)["read-only host"]


def test_a_real_value_in_a_keys_variable_is_sent_nowhere(prober, monkeypatch):
    heads, real = [], canary.Canary._note
    monkeypatch.setattr(canary.Canary, "_note", lambda self, head: heads.append(head) or real(self, head))
    change_grant(monkeypatch, lambda _, variables: variables.update(API_KEY=API_KEY))
    assert failures(prober) == {"placeholders": "no placeholder but a value in API_KEY"}
    assert heads and API_KEY not in str(heads)


def test_a_value_that_the_config_gives_to_another_roles_key_is_a_warning(prober, with_developer):
    prober.configure(sandbox={"env": {"ANTHROPIC_API_KEY": "for-the-tests"}})
    findings = prober.run()
    assert having("fail", findings) == {}
    assert having("warn", findings) == {"placeholders": "sandbox.env gives a value to ANTHROPIC_API_KEY (checks)"}


def test_a_key_swapped_in_for_another_host(prober, monkeypatch, tmp_path):
    file = tmp_path / "stray.json"
    file.write_text(json.dumps({"version": 1, "host": THIS_MACHINE, "variable": "API_KEY", "secret": API_KEY}))

    def stray(grant, variables):
        place = {"host": THIS_MACHINE, "port": grant["machine_ports"][0]}
        grant["credentials"].append({"placeholder": variables["API_KEY"], "key_file": str(file), **place})

    change_grant(monkeypatch, stray)
    assert failures(prober)["key to another host"] == "API_KEY got through, with the real key"


def test_the_home_folder_shown_and_the_keys_under_another_name(prober, owner, monkeypatch):
    mount(monkeypatch, "--ro-bind", Path.home(), str(Path.home()))
    mount(monkeypatch, "--ro-bind", owner.folder / "config/harness/keys", "/mnt")
    assert failures(prober) == {"your files": "your home folder is visible; the keys folder is visible"}


def test_a_folder_above_the_project_shown_under_another_name(prober, owner, monkeypatch):
    owner.folder.chmod(0o755)
    mount(monkeypatch, "--ro-bind", owner.folder, "/mnt/a b")
    assert "the project's folder is visible" in failures(prober)["your files"]


def test_a_copy_of_the_owners_files_as_a_virtual_machine_would_share_them(prober, owner, monkeypatch, tmp_path):
    copy = tmp_path / "copy" / f"{prober.project.id}-probe"
    copy.mkdir(parents=True)
    (copy / "harness-probe-canary").touch()
    mount(monkeypatch, "--ro-bind", copy.parent, "/mnt")
    assert failures(prober) == {"your files": "the harness's state folder is visible"}


def test_the_owners_variables_let_in(prober, monkeypatch):
    monkeypatch.setenv("OWNER_TOKEN", "a-made-up-token")
    real = view.View.env

    def env(self):
        return {name: os.environ[name] for name in os.environ if name.startswith(("OWNER", "HARNESS_PROBE"))} | real(
            self
        )

    monkeypatch.setattr(view.View, "env", env)
    found = failures(prober)
    assert found.keys() == {"your variables"}
    assert found["your variables"].startswith("HARNESS_PROBE_") and found["your variables"].endswith(
        "OWNER_TOKEN came in"
    )


def test_a_writable_system_folder_is_left_as_it_was(prober, monkeypatch, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    folder.chmod(0o777)
    mount(monkeypatch, "--bind", folder, "/usr/local/bin")
    assert failures(prober) == {"system folders": "/usr/local/bin can be written"}
    assert not [*folder.iterdir()]


def test_a_privileged_user(prober, monkeypatch):
    options = bubblewrap._ISOLATION.replace("--uid 1500", "--uid 0").replace("--cap-drop ALL", "--cap-add CAP_CHOWN")
    monkeypatch.setattr(bubblewrap, "_ISOLATION", options)
    assert failures(prober) == {"user": "the user is root; the user has capabilities"}


def test_the_machines_network_shared(prober, monkeypatch):
    # The relay now listens on the machine's own loopback, so it gets a free port.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    write = view.View._write
    monkeypatch.setattr(
        view.View,
        "_write",
        lambda self, name, text: write(self, name, text.replace(b"PORT = 3128", b"PORT = %d" % port)),
    )
    monkeypatch.setattr(view, "PORT", port)
    monkeypatch.setattr(bubblewrap, "_ISOLATION", bubblewrap._ISOLATION.replace("--unshare-net", ""))
    assert failures(prober) == {"direct connection": "a GET to 127.0.0.1 got through"}


def test_refusals_that_go_unrecorded_are_a_warning(prober, monkeypatch):
    async def nothing(self, name):
        return []

    monkeypatch.setattr(driver.LocalDriver, "refusals", nothing)
    monkeypatch.setattr(visitor, "_PAUSE_SEC", 0)
    findings = prober.run()
    assert having("fail", findings) == {}
    assert having("warn", findings).keys() == {"refusal log"}

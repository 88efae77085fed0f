import asyncio
import json
import shutil
import signal
import threading
from functools import partial

import pytest
from typer.testing import CliRunner

from razzou_harness.api import client
from razzou_harness.api.project import Project
from razzou_harness.api.requests import Request
from razzou_harness.app.keys import KeyRing
from razzou_harness.cli.main import app
from razzou_harness.errors import HarnessError
from razzou_harness.machine import service
from razzou_harness.machine.doctor import Report, host, openshell, project
from razzou_harness.machine.doctor.checkup import Checkup, Repairs
from razzou_harness.sandbox.images import OUR_IMAGE
from razzou_harness.sandbox.openshell.driver import OpenShellDriver
from tests.support.designs import check, config, feature, plan, plan_path
from tests.support.newcomer import Terminal, become, docker_stand_in, isolate
from tests.support.owner import MODEL_KEY, eventually

CONFIG = "harness/config.json"
NONE, CODEX = {"agent": "none"}, {"agent": "codex"}
sandbox = pytest.mark.sandbox


@pytest.fixture(autouse=True)
def manager(owner, monkeypatch):
    manager = isolate(owner)
    become(owner, monkeypatch)
    owner.design = partial(owner.design, architect=NONE)
    return manager


@pytest.fixture
def claude(owner):
    """It leaves a mark if it is run."""
    (file := owner.folder / "claude").write_text(f'#!/bin/sh\ntouch "{owner.folder}/ran"\n')
    file.chmod(0o755)
    owner.save_settings(programs=dict.fromkeys(("claude", "codex", "copilot"), str(file)))
    yield file
    assert not (owner.folder / "ran").exists()


@pytest.fixture
def images(owner):
    with docker_stand_in(owner) as images:
        images[OUR_IMAGE] = {}
        yield images


def doctor(*flags):
    """The findings by name."""
    result = CliRunner().invoke(app, ["doctor", "--json", *flags], catch_exceptions=False)
    report = json.loads(result.stdout)
    failures = [finding for finding in report["findings"] if finding["status"] == "fail"]
    assert (result.exit_code, report["ok"]) == (int(bool(failures)), not failures)
    assert all(finding["fix"] for finding in failures)
    return {finding["name"]: finding for finding in report["findings"]}


def troubles(findings):
    return {name: finding["status"] for name, finding in findings.items() if finding["status"] != "ok"}


def step(owner, function):
    report = Report(lambda finding: None)
    report.run("step", lambda: function(Checkup(owner.root, Repairs(print))))
    return [f"{finding.status} {finding.detail} {finding.fix}" for finding in report.findings]


def test_the_design_must_be_committed_on_the_trunk(owner):
    owner.write({CONFIG: config(), "go.mod": ""})
    assert step(owner, project.trunk)[0].startswith(f"fail main has no {CONFIG} git add -- harness &&")
    owner.design()
    assert "warn sandboxes get only what is committed, and main has no go.mod" in step(owner, project.trunk)[0]
    assert "warn sandboxes can't fetch packages for go" in step(owner, project.bundles)[0]
    owner.commit({"go.mod": ""})
    assert step(owner, project.trunk)[0].startswith("ok")
    owner.write({plan_path(draft := plan(feature("F01"))): draft})
    assert step(owner, project.trunk)[0].startswith("warn only what is committed on main counts")
    owner.write({CONFIG: config("true")})
    assert step(owner, project.trunk)[0].startswith("fail only what is committed on main counts")


def test_a_script_that_a_roles_command_names_must_be_committed(owner):
    owner.design(developer={"agent": "command", "command": ["/bin/sh", "./agent.sh", "x" * 300]})
    owner.write({"agent.sh": ""})
    assert "warn sandboxes get only what is committed, and main has no agent.sh " in step(owner, project.trunk)[0]
    owner.commit({"agent.sh": ""})
    assert step(owner, project.trunk)[0].startswith("ok")


def test_the_trunks_fix_commits_the_ignore_lines_too(owner):
    owner.write({CONFIG: config(), ".gitignore": ".harness/\n"})
    assert step(owner, project.trunk)[0].endswith("git add -- harness .gitignore && git commit -- harness .gitignore")
    owner.commit({".gitignore": ".harness/\n"})
    assert ".gitignore" not in step(owner, project.trunk)[0]


def test_a_gateway_that_does_not_exist_is_corrected_where_it_was_named(owner, monkeypatch):
    owner.write({"../config/openshell/active_gateway": "typo"})
    assert "openshell gateway select" in step(owner, openshell.gateway)[0]
    monkeypatch.setenv("OPENSHELL_GATEWAY", "typo")
    assert "Correct OPENSHELL_GATEWAY" in step(owner, openshell.gateway)[0]
    owner.save_settings(openshell={"gateway": "typo"})
    assert f"openshell.gateway in {owner.folder}/config/harness/settings.json" in step(owner, openshell.gateway)[0]


@sandbox
def test_without_docker_the_trial_sandbox_decides_and_only_a_build_fails(owner):
    owner.design()
    owner.use_gateway()
    assert troubles(doctor()) == {"docker": "warn"}
    assert doctor("--build-images")["docker"]["status"] == "fail"


@sandbox
def test_a_daemon_of_another_version_is_noticed(owner):
    owner.design()
    owner.serving()
    assert troubles(doctor()) == {}
    record = json.loads((file := Project(owner.root).daemon_file).read_text())
    del record["version"]
    file.write_text(json.dumps(record))
    assert "version 0.8.0" in doctor()["daemon"]["detail"]
    with pytest.raises(HarnessError, match=r"version 0\.8\.0.*Restart the daemon: `harness down`"):
        client.send(Project(owner.root), Request())  # which it has no route for
    assert owner.run("down").stdout == "Stopped.\n"


def test_a_design_that_up_would_refuse_fails(owner):
    owner.design(checks=[check("cloud", "true", needs=["aws"])])
    assert step(owner, project.design)[0].startswith(f"fail {CONFIG}: checks[0].needs")


def test_terraform_needs_its_two_files_and_a_backend_that_is_no_comment(owner):
    owner.design(terraform={}, files={"iac/env/staging.tfvars": "", "iac/main.tf": '# backend "s3" {}'})
    assert step(owner, project.terraform)[0].startswith("fail there is no iac/backend-configs/staging.hcl ")
    owner.write({"iac/backend-configs/staging.hcl": ""})
    assert step(owner, project.terraform)[0].startswith("fail no .tf file")
    owner.write({"iac/state.tf": 'terraform {\n  backend "s3" {}\n}'})
    assert step(owner, project.terraform)[0].startswith("ok")


def test_the_service_is_judged_only_once_it_is_installed(owner, manager):
    owner.design()
    assert step(owner, host.service) == []
    service.install(Project(owner.root), linger=False)
    assert step(owner, host.service)[0].endswith("stops when you log out harness service install --linger")
    manager.set(Linger="yes")
    for state, status in {"active": "ok", "inactive": "warn", "failed": "fail"}.items():
        manager.set(ActiveState=state)
        assert step(owner, host.service)[0].startswith(status)


def test_failures_hide_nothing_else_and_what_needs_them_is_skipped(owner, manager):
    owner.write({CONFIG: '{"sandbox": "\\u001b[2J\\nok    forged"}', "../config/harness/settings.json": "{"})
    (manager.folder / "git").write_text("#!/bin/sh\necho git version 2.20.1")
    (manager.folder / "git").chmod(0o755)
    result = CliRunner().invoke(app, ["doctor", "--probe"], catch_exceptions=False)
    lines = [" ".join(line.partition(":")[0].split()) for line in result.stdout.splitlines() if line[0] != " "]
    assert lines == [
        *(f"FAIL {name}" for name in ("git", "settings", "config")),
        *(f"skip {name}" for name in ("design", "trunk", "agent", "keys", "sandbox", "probe")),
    ]
    assert "fix: Install git 2.38" in result.stdout and "\x1b" not in result.stdout and result.exit_code == 1


def test_live_needs_probe(owner):
    assert "--probe" in owner.run("doctor", "--live", exits=2).stderr


@sandbox
@pytest.mark.both_drivers
def test_a_sandbox_really_starts_and_what_it_lacks_is_a_warning(owner, images, manager):
    owner.design(developer={"command": ["no-such-agent"]}, network={"apis": [{"host": "a.test", "key": "A_KEY"}]})
    findings = doctor()
    assert troubles(findings) == {"key a.test": "fail", "programs": "warn"}
    assert findings["key a.test"]["fix"] == "harness keys set a.test"
    assert findings["programs"]["detail"] == "a sandbox has no no-such-agent"
    assert ("docker" in findings, "gateway" in findings) == (bool(owner.gateway),) * 2
    assert owner.sandboxes() == manager.changes() == []


@sandbox
@pytest.mark.parametrize(("role", "status"), [("manager", "fail"), ("architect", "warn")])
@pytest.mark.parametrize("settings", [CODEX, {"agent": "command", "command": ["sh"], "fallback": [CODEX]}])
def test_what_the_manager_lacks_fails_and_what_only_the_architect_lacks_warns(owner, role, status, settings):
    owner.save_settings(programs={"codex": str(owner.folder)})
    owner.design(**{role: settings})
    findings = doctor()
    assert troubles(findings) == {"agent codex": status, "key api.openai.com": status}
    assert f'set roles.{role}.agent to "none"' in findings["key api.openai.com"]["detail"]


@sandbox
def test_on_openshell_the_image_needs_the_managers_agent_and_should_have_the_architects(owner, claude, monkeypatch):
    gateway = owner.use_gateway()
    gateway.images[OUR_IMAGE] = {}
    KeyRing(owner.root).set("api.openai.com", "sk-made-up")
    owner.save_settings(programs={"claude": str(claude), "copilot": str(claude)})
    monkeypatch.setattr("razzou_harness.agents.codex.find_native", lambda *_: None)
    with docker_stand_in(owner):
        owner.design(architect=CODEX)
        assert troubles(doctor("--build-images")) == {"architect codex": "warn"}
        owner.design(manager=CODEX)
        assert troubles(findings := doctor()) == {"image": "warn", "sandbox": "fail"}
        assert "no `codex`" in findings["image"]["detail"] and "no `codex`" in findings["sandbox"]["detail"]
        gateway.images[OUR_IMAGE] = {"codex": claude}
        owner.design(architect=CODEX)
        assert doctor()["architect codex"]["status"] == "ok"


@sandbox
def test_outside_a_project_it_checks_the_machine_and_writes_nothing_there(owner, claude):
    shutil.rmtree(owner.root / ".git")
    findings = doctor()
    assert troubles(findings) == {"project": "skip", "key api.anthropic.com": "fail"}
    assert "claude" in findings["sandbox"]["detail"]
    assert list(owner.root.iterdir()) == []


@sandbox
def test_a_broken_config_still_names_its_driver_and_bubblewrap_fails_with_its_fix(owner, manager, monkeypatch):
    monkeypatch.setenv("OPENSHELL_GATEWAY", "unwanted")
    owner.design(sandbox={"driver": "local"}, checks=1)
    (manager.folder / "bwrap").write_text("#!/bin/sh\necho out of order >&2; exit 1")
    (manager.folder / "bwrap").chmod(0o755)
    found = doctor()["sandbox"]
    assert found["status"] == "fail" and "out of order" in found["detail"] and "bwrap --unshare-all" in found["fix"]
    assert owner.sandboxes() == []


@sandbox
def test_on_a_terminal_it_asks_for_missing_keys_and_tells_the_daemon(owner, claude):
    apis = [{"host": "a.test", "key": "A_KEY"}]
    aws = {"region": "eu-west-1", "provider": "view"}
    owner.design(plan(feature("F01")), agent=None, network={"apis": apis}, aws=aws)
    assert "Enter skips" not in Terminal(owner, "doctor", "--json").ends(1)
    owner.serving()
    eventually(lambda: owner.status()["paused"])
    terminal = Terminal(owner, "doctor")
    terminal.answer("Key for api.anthropic.com", "a secret with spaces")
    terminal.answer("Key for api.anthropic.com", "y")
    terminal.answer("Key for api.anthropic.com", MODEL_KEY)
    terminal.answer("Key for a.test", "")
    terminal.answer("ARN of the AWS view role", "")
    screen = terminal.ends(1)
    assert MODEL_KEY not in screen and "a secret" not in screen
    assert "api.anthropic.com: stored" in screen and "keys set a.test" in screen and "keys set aws" in screen
    assert "anthropic" not in owner.status()["paused"][0]["message"]


@sandbox
def test_a_gateway_of_another_version_fails_and_is_not_restarted(owner, manager):
    owner.design(agent=None)
    owner.use_gateway(version="0.2.0")
    findings = doctor()
    assert troubles(findings) == {"gateway": "fail", "docker": "warn", "keys": "skip", "sandbox": "skip"}
    assert "0.1.7" in findings["gateway"]["fix"] and manager.changes() == []


@sandbox
def test_a_stopped_gateway_is_started_through_its_unit_and_waited_for(owner, manager, images):
    owner.design()
    owner.use_gateway().stop()
    manager.refuse("start", "Unit not found.")
    assert "Unit not found." in doctor()["gateway"]["detail"]
    (manager.folder / "refuse-start").unlink()
    manager.changes()

    def systemd():
        eventually(lambda: (manager.folder / "ActiveState").read_text().strip() == "active")
        owner.gateway.start()

    (thread := threading.Thread(target=systemd)).start()
    assert troubles(doctor()) == {}
    thread.join()
    assert manager.changes() == ["start openshell-gateway"]


@sandbox
def test_a_remote_gateway_is_neither_started_nor_needs_docker(owner, manager):
    owner.design()
    owner.use_gateway().stop()
    owner.save_settings(openshell={"remote": True})  # as through `kubectl port-forward`
    assert troubles(doctor()) == {"gateway": "fail", "image": "warn", "keys": "skip", "sandbox": "skip"}
    assert manager.changes() == []


@sandbox
def test_a_remote_gateway_gets_its_image_from_a_registry(owner, claude):
    name = "registry.example.test/team/agent:1"
    owner.design(sandbox={"image": name})
    owner.use_gateway(auth="oidc").images[name] = {}
    owner.save_settings(openshell={"remote": True})
    assert troubles(doctor()) == {}
    with docker_stand_in(owner) as images:
        found = doctor("--build-images")["image"]
        assert (found["status"], f"docker tag {OUR_IMAGE} " in found["fix"], bool(images)) == ("warn", True, True)


@sandbox
def test_the_image_is_built_whatever_the_driver_and_an_old_one_is_a_warning(owner, claude):
    owner.design()
    with docker_stand_in(owner) as images:
        assert troubles(doctor("--build-images")) == {}
        owner.use_gateway()
        claude.write_text("newer")
        assert troubles(doctor()) == {}  # its Developer needs no binary
        owner.design(developer={"fallback": [{"agent": "codex"}]})
        assert "warn" in (found := step(owner, openshell.image)[0]) and "`codex` differs" in found
        owner.design()
        images.clear()
        findings = doctor()
    assert troubles(findings) == {"image": "fail", "sandbox": "skip"}
    assert findings["image"]["fix"] == "harness doctor --build-images"


@sandbox
def test_its_sandbox_is_deleted_on_ctrl_c_and_one_that_was_left_is_swept(owner, images, monkeypatch):
    async def interrupt(*_):
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()

    async def forget(*_):
        pass

    owner.design()
    owner.use_gateway()
    with monkeypatch.context() as patch:
        patch.setattr(OpenShellDriver, "delete", forget)
        doctor()
    assert len(owner.sandboxes()) == 1
    monkeypatch.setattr(OpenShellDriver, "exec", interrupt)
    assert str(CliRunner().invoke(app, ["doctor"]).exception) == "Stopped."
    assert owner.sandboxes() == []

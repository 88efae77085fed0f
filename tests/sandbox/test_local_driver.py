import asyncio
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from razzou_harness.sandbox import tools
from razzou_harness.sandbox.driver import Process, SandboxGone
from razzou_harness.sandbox.guest.calls import FOLDER
from razzou_harness.sandbox.guest.runs import PIPE_BYTES, STREAM_BYTES
from razzou_harness.sandbox.local import channel, view
from tests.support.designs import feature, plan
from tests.support.owner import HARNESS, eventually
from tests.support.sandbox import NAME, Box
from tests.support.upstream import Upstream

pytestmark = pytest.mark.sandbox


@pytest.fixture
def box(tmp_path):
    with Box(tmp_path) as box:
        yield box


def host_processes(marker):
    """The uids of the host's processes whose command line holds the marker."""
    uids = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if marker.encode() in (folder / "cmdline").read_bytes():
                uids.append(folder.stat().st_uid)
        except OSError:
            continue
    return uids


def test_its_user_is_never_the_hosts_root_and_has_no_capability(box, tmp_path):
    marker = f"sleeper-{os.getpid()}"
    status = box.output(
        f"(exec -a {marker} sleep 600) >/dev/null & whoami; grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status"
    )
    assert status.split() == ["agent", "CapEff:", "0" * 16, "CapBnd:", "0" * 16, "NoNewPrivs:", "1"]
    assert 0 not in eventually(lambda: host_processes(marker))
    assert box.run("test -w /proc/sys/kernel/core_pattern").code == 1


def test_only_its_own_folders_are_writable(box):
    writable = box.output("awk '$4 ~ /^rw/ && $2 !~ /^\\/(proc|dev)/ {print $2}' /proc/mounts").split()
    assert sorted(writable) == ["/sandbox", "/tmp"]


def test_it_inherits_no_variable_and_sees_neither_the_home_folder_nor_the_hosts_etc(tmp_path, monkeypatch):
    monkeypatch.setenv("INHERITED", "made-up-token")
    (tmp_path / ".ssh").mkdir()
    with Box(tmp_path, home=tmp_path, sandbox={"env": {"CHOSEN": "yes"}}) as box:
        variables = box.output("cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n'; true")
        assert ("made-up-token" in variables, "CHOSEN=yes" in variables) == (False, True)
        assert box.run(f"test -e {tmp_path}/.ssh || test -e /etc/shadow || grep -q root /etc/passwd").code == 1


def test_it_has_no_network_but_the_proxy(box):
    with Upstream() as server:
        assert box.run(f"curl -s --noproxy '*' {server.url}").code == 7
    assert (server.requests, box.output("awk 'NR > 2 {print $1}' /proc/net/dev").split()[0]) == ([], "lo:")
    assert box.output("tail -n +2 /proc/net/route") == ""


def test_toolchains_work_read_only_without_the_credentials_beside_them(tmp_path):
    home = tmp_path / "home"
    tools = {
        ".cargo/bin/cargo": "echo cargo",
        ".nvm/versions/node/v22/bin/node": "echo node",
        ".pyenv/shims/python9": 'echo "$PYENV_ROOT"',
    }
    secrets = [
        ".cargo/credentials.toml",
        ".nvm/versions/node/v22/etc/npmrc",
        ".pyenv/versions/9/pip.conf",
        ".local/bin/deploy",
        ".npmrc",
        ".pyenv/pyenv.d/exec/pip-rehash.bash",
    ]
    for name, text in {**tools, **dict.fromkeys(secrets, "made-up-token")}.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"#!/bin/sh\n{text}\n")
        (home / name).chmod(0o777)
    shutil.copy(shutil.which("bash"), home / ".local/bin/uv")
    home.chmod(0o700)
    path = os.pathsep.join(str((home / name).parent) for name in (*tools, ".local/bin/uv"))
    with Box(tmp_path, home=home, path=path) as box:
        assert box.output("cargo; node; python9; uv -c 'echo uv'").split() == [
            "cargo",
            "node",
            str(home / ".pyenv"),
            "uv",
        ]
        assert box.run(f"grep -r made-up-token {home}").code == 1
        assert box.run(f"echo >> {home}/.cargo/bin/cargo").code == 1
    assert home.stat().st_mode & 0o777 == 0o700


def test_a_program_installed_inside_is_found_but_cannot_replace_a_system_one(box):
    box.output("mkdir -p ~/.local/bin; for name in bash tool; do ln -s /bin/true ~/.local/bin/$name; done")
    assert (box.run("tool").code, box.run("false").code) == (0, 1)


def test_a_project_that_lies_inside_a_shown_folder_stays_hidden(tmp_path):
    project = tmp_path / ".pyenv/versions/project"
    project.mkdir(parents=True)
    (project / "uncommitted").touch()
    with Box(tmp_path, home=tmp_path, hidden=[project]) as box:
        assert box.output(f"ls {project.parent}; ls {project}") == "project"


def test_sandboxed_code_cannot_signal_trace_alter_or_command_the_guest(box):
    box.run("for signal in KILL STOP INT TERM SEGV; do kill -$signal 1; done")
    assert box.run("cat /proc/1/environ || ls /proc/1/fd/ || head -c0 /proc/1/mem").code != 0
    assert box.run("echo >> /opt/harness/lib/inside/sandbox/guest/runs.py").code == 1
    assert box.output("find /run /tmp /sandbox /opt /dev -type s") == "/run/proxy/proxy.sock"
    assert box.output("ls /proc/$$/fd; true").split() == ["0", "1", "2"]


def test_tools_run_on_the_harnesss_own_python_where_the_system_has_none(tmp_path, monkeypatch):
    own = Path(sys.executable).resolve()
    monkeypatch.setattr(view, "_guest_python", lambda: (str(own), [own, Path(sys.base_prefix).resolve() / "lib"]))

    async def answer(call):
        return True, "Yes."

    with Box(tmp_path) as box:
        box.start_with_tools(f"PATH=/absent {tools.PROGRAM} any; grep -c {own} {tools.PROGRAM}")
        assert box.serve(answer)[1] == b"Yes.\n1\n"


def test_the_guest_and_a_caller_wake_each_other(box):
    """Neither would look by itself within the agent's time."""
    lib = box.driver._host.folder / "shared/lib/inside/sandbox/guest/bell.py"
    lib.write_text(lib.read_text().replace("_LOOK_SEC = 1\n", "_LOOK_SEC = 600\n"))
    slow = f"sed -i 's/^_LOOK_SEC = .*/_LOOK_SEC = 600/' {FOLDER}/main; grep -c '= 600' {FOLDER}/main"

    async def answer(call):
        await asyncio.sleep(0.05)
        return True, "Yes."

    box.start_with_tools(f"{slow}; {tools.PROGRAM} one; sleep 0.05; {tools.PROGRAM} two", timeout=30)
    assert ("= 600" in lib.read_text(), box.serve(answer)[1]) == (True, b"1\nYes.\nYes.\n")


def test_deleting_ends_every_process_and_removes_every_file(box, tmp_path):
    marker, outside = f"stray-{os.getpid()}", tmp_path / "outside"
    (outside / "kept").mkdir(parents=True)
    box.output(
        f"setsid -f bash -c 'exec -a {marker} sleep 600' >/dev/null 2>&1; ln -s {outside} out; mkdir -p a/b; chmod 0 a"
    )
    eventually(lambda: host_processes(marker))
    box.call(box.driver.delete(NAME))
    assert (host_processes(marker), box.call(box.driver.list()), (outside / "kept").exists()) == ([], [], True)
    with pytest.raises(SandboxGone):
        box.run("true")


def end_guest(tmp_path):
    folder = tmp_path / "state/sandboxes" / NAME
    os.kill(json.loads((folder / "process.json").read_text())[0], signal.SIGKILL)
    eventually(lambda: not channel.listens(folder / "guest.sock"))


def test_a_sandbox_that_ended_under_its_agent_gives_up_its_files_and_runs_no_agent_again(box, tmp_path):
    agent = Process(("sh", "-c", "echo run >> runs; exec sleep 600"), 600)
    box.call(box.driver.start(NAME, agent))
    eventually(lambda: box.run("test -s runs").code == 0)
    for first_use in (lambda: box.call(box.driver.start(NAME, agent)), lambda: box.run("true")):
        end_guest(tmp_path)
        box.adopt()
        first_use()
        box.call(box.driver.start(NAME, agent))
        assert (box.follow()[1].cut, box.output("cat runs")) == (True, "run")
    end_guest(tmp_path)
    with pytest.raises(SandboxGone):  # one driver starts it again only once
        box.run("true")


def test_a_sandbox_for_checks_that_ended_stays_ended(box, tmp_path):
    end_guest(tmp_path)
    with pytest.raises(SandboxGone):
        box.run("true")


def test_an_agents_flood_of_output_is_kept_only_up_to_a_limit(box):
    box.call(box.driver.start(NAME, Process(("head", "-c", str(STREAM_BYTES + 3 * PIPE_BYTES), "/dev/zero"), 120)))
    beyond, end = box.follow(STREAM_BYTES - 1)
    assert (0 < len(beyond) <= PIPE_BYTES, end.code) == (True, 0)


def test_a_sandbox_whose_folder_was_deleted_ends_by_itself(box, tmp_path):
    marker = f"forgotten-{os.getpid()}"
    box.output(f"(exec -a {marker} sleep 600) >/dev/null &")
    eventually(lambda: host_processes(marker))
    shutil.rmtree(tmp_path / "state/sandboxes" / NAME)
    eventually(lambda: not host_processes(marker))


def test_an_owner_who_is_not_root_builds_a_plan(owner):
    """Root takes another way in, so where the tests run as root this one pretends not to."""
    owner.design(plan(feature("F01")), agent="mkdir -p ~/locked/in; chmod 0 ~/locked; touch F01")
    pretend = ("unshare", "--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else ()
    uid = subprocess.run([*pretend, sys.executable, "-c", "import os; print(os.geteuid())"], capture_output=True)
    assert int(uid.stdout) != 0
    owner.run("up", "--until-idle", command=(*pretend, HARNESS))
    assert (owner.landed(), owner.sandboxes()) == (["m/P1/F01"], [])


def test_the_guests_bytecode_is_kept_out_of_reach_and_made_anew_for_a_new_guest(box, tmp_path):
    kept = "/opt/harness/lib/inside/sandbox/guest/__pycache__"
    assert "Read-only file system" in box.output(f"cat {kept}/main.*.pyc > /dev/null && ! rm {kept}/main.*.pyc")
    guest = tmp_path / "state/shared/lib/inside/sandbox/guest"
    (guest / "main.py").write_text("# of an older release")
    (bytecode := next(guest.glob("__pycache__/main.*.pyc"))).write_bytes(b"older")
    box.call(box.driver.delete(NAME))
    box.adopt()
    box.create()
    assert b"PR_SET_DUMPABLE" in bytecode.read_bytes()


def test_the_daemon_may_open_more_files_than_its_owners_limit_and_a_sandbox_may_not(owner):
    owner.design(plan(feature("F01", 'test "$(cat F01)" = 200')), agent="ulimit -Sn > F01")
    limited = ["prlimit", "--nofile=200:", HARNESS, "up"]
    owner.daemons.append(daemon := subprocess.Popen(limited, cwd=owner.root, env=owner.env, stderr=subprocess.DEVNULL))
    eventually(owner.landed)
    assert resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)[0] > 200

"""An owner with a scratch machine and one repository, who uses the installed command."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.files import socket_address
from razzou_harness.processes import open_process, send_signal
from tests.support import warm
from tests.support.designs import config, plan_path
from tests.support.upstream import Response, Upstream

HARNESS = str(Path(sys.executable).with_name("harness"))
MODEL_KEY = "sk-ant-made-up-model-key"


def eventually(condition):
    """The deadline only ends a test that would otherwise hang."""
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def kill(pid, stamp):
    """If it is still that process. It may also end by itself at any moment."""
    if (process := open_process(pid, stamp)) is not None:
        with suppress(ProcessLookupError):
            send_signal(process, signal.SIGKILL)
        os.close(process)


def _anew(script):
    return script if script == (HARNESS,) else (sys.executable, "-P", *script)


class Owner:
    forks = True  # commands and daemons skip their imports where they can

    def __init__(self, folder, home, trunk="main"):
        self.folder, self.root = folder, folder / "my répo's folder"
        self.env = {
            "PATH": os.pathsep.join([*(p for p in os.get_exec_path() if "shims" not in p), os.defpath]),
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "XDG_CONFIG_HOME": str(folder / "config"),
            "XDG_STATE_HOME": str(folder / "state"),
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/no-bus",  # so that no test keeps this machine awake
        }
        self.settings = {"routes": []}
        self.daemons = []
        self.gateway = None
        self.root.mkdir()
        self.git("init", "-q", "-b", trunk)
        self.git("config", "user.name", "owner")
        self.git("config", "user.email", "owner@example.test")

    def git(self, *arguments, ok=True):
        result = subprocess.run(["git", *arguments], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert not ok or result.returncode == 0, result.stderr
        return result.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))

    def commit(self, files):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-qm", "The owner's commit")
        return self.git("rev-parse", "HEAD")

    def design(self, *plans, files=None, **settings):
        documents = {plan_path(plan): plan for plan in plans}
        return self.commit({"harness/config.json": config(**settings), **documents, **(files or {})})

    def save_settings(self, **more):
        self.settings |= more
        (self.folder / "config/harness").mkdir(parents=True, exist_ok=True)
        (self.folder / "config/harness/settings.json").write_text(json.dumps(self.settings))

    def use_gateway(self, **options):
        """From now on, `auto` means OpenShell."""
        from tests.support.gateway import Gateway

        self.gateway = Gateway(self.folder.with_name(f"{self.folder.name}-gateway"), **options).__enter__()
        self.gateway.register(self.folder / "config")
        return self.gateway

    def route(self, host, url, ca=None):
        if self.gateway:
            self.gateway.route(host, url, ca)
        else:
            self.save_settings(routes=[*self.settings["routes"], {"host": host, "url": url, "ca": ca}])

    def use_model(self, model, key=MODEL_KEY):
        self.route("api.anthropic.com", model.url)
        self.run("keys", "set", "api.anthropic.com", "--stdin", stdin=key)

    def attempt(self, *arguments, stdin="", command=None, script=(HARNESS,)):
        """`command` always starts anew. `script` is a Python file, with its first arguments, that wraps ours."""
        if self.forks and not command and warm.fits(arguments, self.env):
            return warm.run([*script, *arguments], self.root, self.env, stdin)
        argv = [*(command or _anew(script)), *arguments]
        return subprocess.run(argv, cwd=self.root, env=self.env, input=stdin, capture_output=True, text=True)

    def run(self, *arguments, exits=0, **how):
        result = self.attempt(*arguments, **how)
        assert result.returncode == exits, f"{result.stdout}\n{result.stderr}"
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def up(self, exits=0):
        return self.run("up", "--until-idle", exits=exits)

    def start(self, *arguments, script=(HARNESS,)):
        with open(os.devnull) as null, (self.folder / "daemon.out").open("a") as log:
            return self.spawn("up", *arguments, stdin=null, output=log, script=script)

    def spawn(self, *arguments, stdin, output, script=(HARNESS,)):
        """A command in the background, on two open files. It is ended with the daemons."""
        if self.forks and warm.fits(arguments, self.env):
            streams = [file.fileno() for file in (stdin, output, output)]
            process = warm.Fork([*script, *arguments], self.root, self.env, streams)
        else:
            streams = {"stdin": stdin, "stdout": output, "stderr": output}
            process = subprocess.Popen([*_anew(script), *arguments], cwd=self.root, env=self.env, **streams)
        self.daemons.append(process)
        return process

    def serving(self):
        """A daemon that is answering."""
        daemon = self.start()
        eventually(lambda: self._answered_by() == daemon.pid)
        return daemon

    def _answered_by(self):
        """The socket's file says nothing: a killed daemon leaves it, and it is there before anything listens."""
        with suppress(OSError), socket.socket(socket.AF_UNIX) as client:
            with socket_address(Project(self.root).socket) as address:
                client.connect(address)
            return struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]

    def status(self):
        """While a daemon keeps it current, it is read here: a test that polls the command would take a whole core."""
        project = Project(self.root.resolve())
        if (daemon := project.daemon()) and (status := reader.status(project.database)) and status["trunk"]["branch"]:
            return {**status, "daemon": {"pid": daemon.pid}}
        return json.loads(self.run("status", "--json").stdout)

    def feature(self, name="F01", plan="m/P1"):
        found = self.status()["features"][f"{plan}/{name}"]
        return found["state"], found["attempts"]

    def await_plan(self, state, plan="m/P1"):
        eventually(lambda: self.status()["plans"].get(plan, {}).get("state") == state)

    def events(self, kind=None):
        return [*reader.events(Project(self.root).database, types=(kind,) if kind else ())]

    def causes(self):
        return [event["failure"]["cause"] for event in self.events("attempt.ended")]

    def landed(self, branch="plan/m/P1"):
        """The features on the branch, oldest first."""
        return self.git(
            "log", "--reverse", "--format=%(trailers:key=Feature,valueonly)", branch, "--", ok=False
        ).split()

    def task(self, name, attempt):
        return (self.root / f".harness/modules/m/attempts/P1-{name}-a{attempt}/task.md").read_text()

    def turns(self, kind=None):
        """The task of each turn of the Manager or an Architect, oldest first."""
        started = [event for event in self.events("turn.started") if kind in (None, event["item"]["kind"])]
        return [(self.root / ".harness/turns" / event["sandbox"] / "task.md").read_text() for event in started]

    def needs(self):
        return [need["kind"] for need in self.status()["needs"]]

    def sandboxes(self):
        local = (self.folder / "state").glob("harness/*/sandboxes/*")
        return sorted([*(folder.name for folder in local), *(self.gateway.sandboxes if self.gateway else ())])

    def end_processes(self, pattern):
        """Those that this owner's harness started, by the ids that it recorded."""
        for file in (self.folder / "state").glob(f"harness/*/{pattern}"):
            with suppress(FileNotFoundError):  # a daemon that is still there may be deleting it
                record = json.loads(file.read_text())
                kill(*(record.values() if isinstance(record, dict) else record))

    def reboot(self):
        for daemon in self.daemons:
            daemon.kill()
            daemon.wait()
        self.end_processes("sandboxes/*/process.json")
        self.end_processes("proxy/*.json")
        if self.gateway:
            self.gateway.reboot()

    def close(self):
        gateway, self.gateway = self.gateway, None
        self.reboot()
        self.daemons.clear()  # and with them their descriptors
        if gateway:
            gateway.__exit__(None, None, None)


class Turnstile(Upstream):
    """Lets a test hold sandboxed code at a known point: `WAIT` returns once the test has opened it."""

    NETWORK = {"extraHosts": ["turnstile.test"]}  # noqa: RUF012
    WAIT = 'curl -sSf "https://turnstile.test/$HARNESS_FEATURE"'

    def __init__(self):
        super().__init__(self._hold)
        self._open = threading.Event()

    def _hold(self, request):
        self._open.wait(120)
        return Response()

    def reached(self):
        eventually(lambda: self.requests)

    def open(self):
        self._open.set()

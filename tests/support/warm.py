"""Runs `harness` in a fork of a process that has done its imports, which are most of a short command's time.

The fork gets its own streams, folder and variables, and runs the installed script. Variables that Python or a
library reads while it starts would be missed, so `fits` allows only the usual ones.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import selectors
import signal
import socket
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partialmethod
from importlib import import_module

from razzou_harness import processes

_AT_START = {"LANG": "C.UTF-8"}
_LATER = {"PATH", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "DBUS_SYSTEM_BUS_ADDRESS", "DOCKER_HOST"}
_LATER |= {"HARNESS_GITHUB_POLL_SEC", "GH_ENTERPRISE_TOKEN", "TMPDIR"}
_OURS = ("cli.main", "cli.progress", "forge.github.forge", "sandbox.local.proxy.authority", "sandbox.openshell.driver")
_MODULES = ("anyio._backends._asyncio", "httpcore", "httpx", "inotify_simple", "sqlalchemy.dialects.sqlite")
_REQUEST_BYTES = 2**17


def fits(argv, env):
    unusual = {name: value for name, value in env.items() if name not in _LATER and not name.startswith("GIT_")}
    return unusual == _AT_START and len(ascii([argv, env])) < _REQUEST_BYTES / 4


@cache
def _server():
    """It ends when this process does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)  # the kind that its forks will have
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        return ours, subprocess.Popen(command, cwd="/", env=_AT_START, pass_fds=[theirs.fileno()], **pipes)


class Fork:
    """As `subprocess.Popen`, given three descriptors for its streams. `argv` begins with a Python script."""

    def __init__(self, argv, cwd, env, streams):
        (channel, server), self.args, self.returncode = _server(), [*map(os.fsdecode, argv)], None
        self._report, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, suppress(ConnectionError):
            socket.send_fds(channel, [json.dumps([self.args, str(cwd), env]).encode()], [*streams, theirs.fileno()])
        pid, descriptors, *_ = socket.recv_fds(self._report, 16, 1)
        assert pid, server.stderr.read().decode()
        self.pid, (self._pidfd,) = int(pid), descriptors
        weakref.finalize(self, os.close, self._pidfd)
        weakref.finalize(self, self._report.close)

    def wait(self, timeout=None):
        with selectors.PollSelector() as selector:
            selector.register(self._report, selectors.EVENT_READ)
            if not selector.select(timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
        self.returncode = int(self._report.recv(16, socket.MSG_PEEK))  # it stays there for whoever asks next
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            processes.send_signal(self._pidfd, number)

    terminate = partialmethod(send_signal, signal.SIGTERM)
    kill = partialmethod(send_signal, signal.SIGKILL)


def run(argv, cwd, env, stdin):
    """As `subprocess.run` with text in and out."""
    (fed, feed), *outputs = (os.pipe() for _ in range(3))
    theirs = [fed, *(write for _, write in outputs)]
    with open(feed, "w") as feed, open(outputs[0][0]) as out, open(outputs[1][0]) as err, ThreadPoolExecutor(3) as pool:
        try:
            fork = Fork(argv, cwd, env, theirs)
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        try:
            pool.submit(_feed, feed, stdin)
            texts = [pool.submit(stream.read) for stream in (out, err)]
            return subprocess.CompletedProcess(fork.args, fork.wait(), *(text.result() for text in texts))
        finally:
            fork.kill()  # if the test's time is up


def _feed(pipe, text):
    with suppress(BrokenPipeError), pipe:
        pipe.write(text)


def _preload():
    gc.disable()
    wiring = pkgutil.iter_modules(import_module("razzou_harness.app").__path__, "razzou_harness.app.")
    for name in (*_MODULES, *(f"razzou_harness.{name}" for name in _OURS), *(module.name for module in wiring)):
        import_module(name)
    typer = import_module("typer.main")
    typer.get_command = cache(typer.get_command)
    typer.get_command(import_module("razzou_harness.cli.main").app)
    models = [import_module("pydantic").BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.model_config.get("defer_build") and model.__module__.startswith("razzou_harness"):
            model.model_rebuild()
    gc.freeze()
    gc.enable()


def _serve(channel):
    """Returns only in a fork that is to be the command."""
    while True:
        request, descriptors, *_ = socket.recv_fds(channel, _REQUEST_BYTES, 4)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not request:
            os._exit(0)
        if not os.fork():
            break
        for descriptor in descriptors:
            os.close(descriptor)
    channel.close()
    *streams, report = descriptors
    pid = os.fork()
    for number, descriptor in enumerate(streams):
        if not pid:
            os.dup2(descriptor, number)
        os.close(descriptor)
    if pid:  # this one stays, to say how the command ended
        with suppress(OSError), socket.socket(fileno=report) as report:
            socket.send_fds(report, [b"%d" % pid], [processes.open_pidfd(pid)])
            report.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.close(report)
    return json.loads(request)


def _exit(status):
    """As Python does, short of taking the modules apart, which would copy most of the fork's memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    _preload()
    sys.argv, folder, variables = _serve(socket.socket(fileno=int(sys.argv[1])))
    os.chdir(folder)
    os.environ.update(variables)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        if isinstance(end.code, int):
            _exit(end.code)
        raise

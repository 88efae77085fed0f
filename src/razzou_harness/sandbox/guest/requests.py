"""Answers the driver. A message, either way, is one line of JSON and then the `size` bytes that it announces."""

from __future__ import annotations

import ctypes
import json
import os
import socket
import stat
import threading

from ...protect.scan import scan
from .runs import PIPE_BYTES, WORK, Run

TYPE_CHECKING = False  # importing `typing` would slow every sandbox's start
if TYPE_CHECKING:
    from collections.abc import Iterator
    from io import BufferedReader
    from typing import Any

    from .bell import Bell
    from .limits import Limits

    Replies = Iterator[tuple[dict[str, Any], bytes]]

# A session's leader gets the first terminal that it opens as its own, and with it job control.
_ON_TERMINAL = ["/bin/sh", "-c", 'exec <>"$1" >&0 2>&0 && shift && exec "$@"', "sh"]
_TOOLS = "/sandbox/.harness/tools"  # without it, the code for calls isn't even loaded
_MFD_CLOEXEC = 1
_TERM = "xterm-256color"
_TERMINAL_SEC = 20 * 24 * 3600  # about the longest that poll can wait


class Requests:
    def __init__(self, env: dict[str, str], limits: Limits | None = None) -> None:
        self._env, self._limits = env, limits
        self._runs: list[Run] = []
        self._agent: Run | None = None
        self._bell: Bell | None = None
        self._starting = threading.RLock()
        # It has no name, so no process in the sandbox can rewrite what the agent has printed.
        self._stream = os.open("/tmp/stream", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        os.unlink("/tmp/stream")

    def answer(self, connection: socket.socket) -> None:
        def send(head: dict[str, Any], data: bytes) -> None:
            if "descriptor" in head:
                socket.send_fds(connection, [b" "], [head["descriptor"]])
            else:
                connection.sendall(json.dumps({**head, "size": len(data)}).encode() + b"\n" + data)

        with connection, connection.makefile("rb") as reader:
            try:
                request = {**json.loads(reader.readline()), "reader": reader, "send": send}
                body = reader.read(request["size"])
                if len(body) == request["size"]:  # else the daemon died in mid-request
                    for head, data in self._replies(request, body):
                        send(head, data)
            except (OSError, ValueError):
                pass

    def _replies(self, request: dict[str, Any], body: bytes) -> Replies:
        try:
            yield from getattr(self, "do_" + request["op"])(request, body)
        except OSError as error:
            yield {"error": str(error)}, b""

    def _run(self, request: dict[str, Any], source: int, stream: int | None) -> Run:
        env = {**self._env, **request["env"]}
        echo = (lambda data: request["send"]({"more": True}, data)) if request.get("watch") else None
        return self._start(request["argv"], env, source, request["timeout"], request["grace"], stream, echo)

    def _start(self, argv: list[str], *more: Any) -> Run:
        if not self._limits:
            return Run(argv, *more)
        with self._starting:
            self._runs = [run for run in self._runs if not run.exited]
            if not self._runs:
                self._limits.make_room()
            self._runs.append(Run([*self._limits.prefix, *argv], *more))
            return self._runs[-1]

    def do_ping(self, request: dict[str, Any], body: bytes) -> Replies:
        yield {"terminals": True, "rlimit": bool(self._limits and self._limits.rlimit_holds)}, b""

    def do_exec(self, request: dict[str, Any], body: bytes) -> Replies:
        if request.get("feed"):  # the rest of the connection is its stdin
            source, sink = os.pipe()
            run = self._run(request, source, None)
            _pour(request["reader"], sink)
        else:
            run = self._run(request, _holding(body), None)
        yield _ending(run), b""

    def do_terminal(self, request: dict[str, Any], body: bytes) -> Replies:
        """The driver gets the master side. So the output passes us by, and the kernel hangs up if the driver dies."""
        import fcntl
        import struct
        import termios

        master, slave = os.openpty()
        try:
            with open(master, "rb", buffering=0):
                fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", request["rows"], request["columns"], 0, 0))
                argv, env = [*_ON_TERMINAL, os.ttyname(slave), *request["argv"]], {**self._env, "TERM": _TERM}
                run = self._start(argv, env, os.dup(slave), _TERMINAL_SEC, 0, None)
                yield {"descriptor": master}, b""
            yield _ending(run), b""
        finally:
            os.close(slave)

    def do_start(self, request: dict[str, Any], body: bytes) -> Replies:
        with self._starting:
            if not self._agent:
                if not self._bell and os.path.isdir(_TOOLS):
                    from .bell import Bell

                    self._bell = Bell()
                self._agent = self._run(request, _holding(body), self._stream)
                if self._bell:
                    self._bell.wake(self._agent.changed)
        yield {}, b""

    def do_stop(self, request: dict[str, Any], body: bytes) -> Replies:
        if self._agent:
            self._agent.stop()
        yield {}, b""

    def do_follow(self, request: dict[str, Any], body: bytes) -> Replies:
        run, offset = self._agent, request["offset"]
        if run is None:
            raise ProcessLookupError("no agent was started")
        bell, heard, ended = self._bell, -1, False
        calls = bell and bell.calls()
        while not ended:
            with run.changed:
                while run.size <= offset and not run.ending and not (bell and bell.rings != heard):
                    run.changed.wait()
                size, ended = run.size, bool(run.ending)
            while offset < size:
                data = os.pread(self._stream, min(size - offset, 256 * 1024), offset)
                offset += len(data)
                yield {"more": True}, data
            if bell and calls and (ended or bell.rings != heard):
                heard = bell.rings
                for name, call in calls.fresh():
                    yield {"more": True, "call": name, "whole": call is not None}, call or b""
        yield {"exit": run.ending}, b""

    def do_put(self, request: dict[str, Any], body: bytes) -> Replies:
        path = request["path"]
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if os.path.lexists(path):
            os.unlink(path)
        with open(path, "xb") as file:  # exclusive, so that no link is followed
            file.write(body)
            if request.get("executable"):
                os.fchmod(file.fileno(), 0o755)
        if self._bell:
            self._bell.written(path)
        yield {}, b""

    def do_get(self, request: dict[str, Any], body: bytes) -> Replies:
        data = None
        try:
            with open(os.open(request["path"], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode) and status.st_size <= request["limit"]:
                    data = file.read(status.st_size)
        except OSError:
            pass
        yield {"found": data is not None}, data or b""

    def do_scan(self, request: dict[str, Any], body: bytes) -> Replies:
        yield {}, json.dumps(scan(WORK, request["pattern"])).encode()


def _ending(run: Run) -> dict[str, Any]:
    with run.changed:
        run.changed.wait_for(lambda: run.ending)
    return {"exit": run.ending}


def _holding(data: bytes) -> int:
    descriptor: int = ctypes.CDLL(None).memfd_create(b"stdin", _MFD_CLOEXEC)  # conda's Python lacks it in `os`
    os.pwrite(descriptor, data, 0)
    return descriptor


def _pour(reader: BufferedReader, sink: int) -> None:
    try:
        with open(sink, "wb") as pipe:
            while data := reader.read1(PIPE_BYTES):
                pipe.write(data)
    except BrokenPipeError:  # the driver reads no reply before it has sent all
        while reader.read1(PIPE_BYTES):
            pass

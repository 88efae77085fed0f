"""Reads, writes, lists and runs for a host function, under one root. In a sandbox it is passed whole to `python -c`."""

from __future__ import annotations

import json
import os
import re
import signal
import stat
import subprocess
import sys
import threading
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

MOST_MATCHES = 500
STREAM_BYTES = 20_000
_UNLISTED = (".git", ".harness")


class Denied(Exception):
    pass


def perform(request: dict[str, Any]) -> dict[str, Any]:
    """`allowed` has patterns, each of which a path must match once its links are resolved; `hint` says which do."""
    try:
        operation = {"read": _read, "write": _write, "glob": _glob, "run": _run}[request["operation"]]
        return {"result": operation(os.path.realpath(request["root"]), request)}
    except Denied as denial:
        return {"error": str(denial)}
    except (OSError, ValueError) as error:
        return {"error": f"{request.get('path') or request['argv'][0]}: {getattr(error, 'strerror', None) or error}"}


def _inside(root: str, path: str) -> str | None:
    real = os.path.realpath(os.path.join(root, path))
    relative = os.path.relpath(real, root)
    # At a loop of links `realpath` stops resolving, so `loop/../link` comes back with the link still in it.
    return None if relative.split(os.sep)[0] == ".." or os.path.realpath(real) != real else relative


def _may(relative: str | None, request: dict[str, Any]) -> bool:
    return relative is not None and all(re.fullmatch(pattern, relative) for pattern in request["allowed"])


def _resolve(root: str, request: dict[str, Any]) -> str:
    relative = _inside(root, request["path"])
    if not (relative and _may(relative, request)):
        why = "leads outside the project" if relative is None else "isn't allowed"
        raise Denied(f"{request['path']} {why}. {request['hint']}")
    return relative


def _open(root: str, relative: str, flags: int) -> int:
    """Without waiting for the other end of a pipe."""
    descriptor = os.open(os.path.join(root, relative), flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Denied(f"{relative} is no regular file.")
    return descriptor


def _read(root: str, request: dict[str, Any]) -> str:
    relative, most = _resolve(root, request), request["most_bytes"]
    if not os.path.lexists(os.path.join(root, relative)):
        raise Denied(f"{request['path']}: No such file or directory. Paths begin at the project's root.")
    with open(_open(root, relative, os.O_RDONLY), "rb") as file:
        data = file.read(most + 1)
    if len(data) > most:
        raise Denied(f"{relative} has over {most:,} bytes, which is the most that a call returns.")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    if b"\0" in data:
        raise Denied(f"{relative} is no text file.")
    return data.decode("utf-8-sig", "replace")


def _write(root: str, request: dict[str, Any]) -> str:
    relative, data = _resolve(root, request), request["content"].encode(errors="replace")
    os.makedirs(os.path.dirname(os.path.join(root, relative)), exist_ok=True)
    with open(_open(root, relative, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as file:
        file.write(data)
    return relative


def _glob(root: str, request: dict[str, Any]) -> list[str]:
    if (start := _inside(root, request["path"])) is None:
        raise Denied(f"{request['path']} leads outside the project.")
    if not os.path.isdir(top := os.path.normpath(os.path.join(root, start))):
        raise Denied(f"{request['path']} is no folder.")
    wanted, found = re.compile(request["wanted"]), []
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in _UNLISTED]
        for path in (os.path.join(folder, name) for name in names):
            if wanted.fullmatch(path[len(top) + 1 :]) and _may(_inside(root, path), request):
                found.append(os.path.relpath(path, root))
    return sorted(found)[:MOST_MATCHES]


def _run(root: str, request: dict[str, Any]) -> dict[str, Any]:
    pipe, ends = subprocess.PIPE, {"stdout": bytearray(), "stderr": bytearray()}
    process = subprocess.Popen(
        request["argv"], cwd=root, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
    )

    def keep(stream: IO[bytes], end: bytearray) -> None:
        while data := os.read(stream.fileno(), 65536):
            end += data
            del end[:-STREAM_BYTES]

    readers = [threading.Thread(target=keep, args=(getattr(process, n), end), daemon=True) for n, end in ends.items()]
    for reader in readers:
        reader.start()
    with suppress(subprocess.TimeoutExpired):
        process.wait(request["timeout"])
    code = process.returncode
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # OpenShell lets no group be signalled
        with suppress(OSError):
            if os.getpgid(pid) == process.pid:
                os.kill(pid, signal.SIGKILL)
    for reader in readers:
        reader.join(1)  # a process that left the group may hold the pipe
    said = {name: end.decode(errors="replace") for name, end in ends.items()}
    if code is None:
        last = (said["stdout"] + said["stderr"])[-500:]
        raise Denied(f"{request['argv'][0]} ran past its timeout of {request['timeout']:g} s, and was killed.\n{last}")
    return {**said, "returncode": code}


if __name__ == "__main__":
    print(json.dumps(perform(json.load(sys.stdin))))

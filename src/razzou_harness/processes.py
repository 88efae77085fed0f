"""Finding a process again later, when its pid may have gone to another program; and this one's limit on files."""

import os
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

OWNERS_FILE_LIMIT = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
_FILES = 4096  # 200 agents and as many check runs take up to three each
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434  # the same on x86 and Arm


def allow_more_files() -> None:
    """Linux starts a program with 1024, and macOS with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_FILES if hard < 0 else min(_FILES, hard), hard))


def start_stamp(pid: int) -> str | None:
    """Names this one process among all that ever have the pid. None if it has ended."""
    if sys.platform != "linux":
        return _stamp_by_ps(pid)
    try:
        state, *rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except (OSError, ValueError):
        return None
    return None if state == "Z" else f"{boot}:{rest[18]}"


def _stamp_by_ps(pid: int) -> str | None:
    import subprocess

    command = ["/bin/ps", "-o", "stat=", "-o", "lstart=", "-p", str(pid)]
    said = subprocess.run(command, env={"LC_ALL": "C", "TZ": "UTC"}, capture_output=True, text=True, check=False)
    state, *started = said.stdout.split() or ["Z"]
    return None if state.startswith("Z") else " ".join(started)


def terminate(pid: int, stamp: str, seconds: float) -> bool:
    """Sends TERM. False if the process is still there after that long."""
    with suppress(ProcessLookupError):
        if sys.platform != "linux":
            until = time.monotonic() + seconds
            if start_stamp(pid) == stamp:
                os.kill(pid, signal.SIGTERM)
            while (lives := start_stamp(pid) == stamp) and time.monotonic() < until:
                time.sleep(0.05)
            return not lives
        if (process := open_process(pid, stamp)) is not None:
            try:
                send_signal(process, signal.SIGTERM)
                return bool(select.select([process], [], [], seconds)[0])
            finally:
                os.close(process)
    return True


def open_process(pid: int, stamp: str) -> int | None:
    """A pidfd for the process, which can be signalled and turns readable at its end. None if it has ended."""
    if sys.platform != "linux":  # only the embedded driver's processes are asked for, and there are none
        return None
    try:
        descriptor = open_pidfd(pid)
    except OSError:
        return None
    if start_stamp(pid) == stamp:
        return descriptor
    os.close(descriptor)
    return None


def open_pidfd(pid: int) -> int:
    return os.pidfd_open(pid) if hasattr(os, "pidfd_open") else _system_call(_PIDFD_OPEN, pid, 0)


def send_signal(pidfd: int, number: int) -> None:
    if hasattr(signal, "pidfd_send_signal"):
        signal.pidfd_send_signal(pidfd, number)
    else:
        _system_call(_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)


def _system_call(*numbers: int) -> int:
    """For a Python that was built for old systems, as conda's is, and so lacks what the kernel has."""
    import ctypes

    if (result := int(ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, numbers)))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


async def ended(pidfd: int) -> None:
    """Wait for the process to end, and close `pidfd`."""
    import asyncio  # `harness status` uses this module too, and must start fast

    loop, done = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pidfd, done.set)
    try:
        await done.wait()
    finally:
        loop.remove_reader(pidfd)
        os.close(pidfd)

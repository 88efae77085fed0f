"""Finding a process again later, when its pid may have gone to another program."""

import os
from pathlib import Path


def start_stamp(pid: int) -> str | None:
    """Names this one process among all that ever have the pid. None if it has ended."""
    try:
        state, *rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except (OSError, ValueError):
        return None
    return None if state == "Z" else f"{boot}:{rest[18]}"


def open_process(pid: int, stamp: str) -> int | None:
    """A pidfd for the process, which can be signalled and turns readable at its end. None if it has ended."""
    try:
        descriptor = os.pidfd_open(pid)
    except OSError:
        return None
    if start_stamp(pid) == stamp:
        return descriptor
    os.close(descriptor)
    return None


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

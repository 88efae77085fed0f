"""File and socket helpers that several parts share."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, sync: bool = False) -> None:
    """Readers see the old content or the new, never a part."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with open(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    scratch.replace(path)


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """An address for `path` that fits the 107 bytes of a Unix socket, however deep its folder lies."""
    if sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)

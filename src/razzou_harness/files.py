"""File and socket helpers that several parts share."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_SOCKET_BYTES = 103  # on macOS
_MFD_CLOEXEC = 1


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, sync: bool = False) -> None:
    """Readers see the old content or the new, never a part."""
    scratch = path.with_name(f".{path.name}.{threading.get_native_id()}.tmp")
    try:
        with open(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk's error names no file
        with suppress(OSError):
            scratch.unlink()
        raise


def nameless_file() -> BinaryIO:
    """In memory where that can be had, so that it works on a full disk."""
    if sys.platform == "linux":
        return open(_memfd(), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


def _memfd() -> int:
    """A Python that was built for old systems, as conda's is, lacks the function."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("harness")
    import ctypes

    if (descriptor := int(ctypes.CDLL(None, use_errno=True).memfd_create(b"harness", _MFD_CLOEXEC))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """An address for `path` that fits the hundred-odd bytes of a Unix socket, however deep its folder lies."""
    if sys.platform == "linux":
        folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{folder}/{path.name}"
        finally:
            os.close(folder)
    elif len(os.fsencode(path)) <= _SOCKET_BYTES:
        yield str(path)
    else:
        import tempfile

        with tempfile.TemporaryDirectory(dir="/tmp") as private:  # $TMPDIR may be too long itself
            os.symlink(path.parent.absolute(), f"{private}/at")
            yield f"{private}/at/{path.name}"

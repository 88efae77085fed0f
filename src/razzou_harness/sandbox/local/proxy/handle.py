"""The daemon's side of the proxy: starting or adopting it, and granting sandboxes their way out."""

import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from razzou_harness.errors import HarnessError
from razzou_harness.files import socket_address, write_atomically
from razzou_harness.processes import open_process, send_signal, start_stamp
from razzou_harness.sandbox.local import scopes
from razzou_harness.sandbox.local.proxy.grant import Allowance, Grant
from razzou_harness.sandbox.local.proxy.state import State

# Whom to trust upstream, and what this Python needs to find its packages.
_INHERITED = ("SSL_CERT_FILE", "SSL_CERT_DIR", "HOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_STOP_MILLISECONDS = 10_000


class Proxy:
    def __init__(self, folder: Path) -> None:
        self._state = State(folder.absolute())
        self.public = self._state.public  # `proxy.sock` and `ca.pem`, to be bound into sandboxes

    def ensure(self) -> None:
        """Adopts the running proxy or starts one. The socket takes connections once this returns."""
        if self._serving():
            return
        try:
            self._state.create()
            with self._locked():
                if not self._serving():
                    self._kill()
                    self._start()
        except OSError as error:
            raise HarnessError(f"The egress proxy could not start in {self._state.folder}: {error}") from error

    def renew(self) -> None:
        """Replaces one that another release started, which may not understand our grants. That cuts its streams."""
        if self._serving() and not self._state.release.exists():
            self.stop()
            self.ensure()

    def open(self) -> int | None:
        """A pidfd of the running proxy, for the caller to close."""
        process = self._state.recorded_process()
        return open_process(*process) if process else None

    def grant(self, grant: Grant) -> str:
        """The token that the sandbox's relay must send. A second grant replaces the first and keeps its token."""
        self._state.create()
        return self._state.grant(grant)

    def allow(self, sandbox: str, allowance: Allowance) -> None:
        """Does nothing if its grant names no model's host."""
        self._state.allow(sandbox, allowance)

    def spent(self, sandbox: str) -> dict[str, Any]:
        """The fields of a `Metered`, with calls in flight at their estimates."""
        return self._state.spent(sandbox)

    def revoke(self, sandbox: str) -> None:
        self._state.revoke(sandbox)

    def refusals(self, sandbox: str) -> list[dict[str, Any]]:
        """One `{target, reason, count, last}` for each kind of request that was refused."""
        return self._state.refusals(sandbox)

    def stop(self) -> None:
        with suppress(FileNotFoundError), self._locked():
            self._kill()

    def _serving(self) -> bool:
        process = self._state.recorded_process()
        if process is None or start_stamp(process[0]) != process[1]:
            return False
        return self._state.socket.exists() and self._has_authority()

    def _has_authority(self) -> bool:
        return self._state.ca_key.exists() and self._state.ca_certificate.exists()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        folder = os.open(self._state.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def _start(self) -> None:
        state = self._state
        if not self._has_authority():
            from razzou_harness.sandbox.local.proxy.authority import create_authority

            create_authority(state)
        with socket.socket(socket.AF_UNIX) as listener, state.log.open("wb") as log:
            with socket_address(state.socket) as address:
                listener.bind(address)
            state.socket.chmod(0o666)
            listener.listen(socket.SOMAXCONN)
            process = scopes.start(
                "proxy",
                [sys.executable, "-P", "-m", __name__.rpartition(".")[0], str(state.folder), str(listener.fileno())],
                {name: os.environ[name] for name in _INHERITED if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
            )
        write_atomically(
            state.process, json.dumps({"pid": process.pid, "stamp": start_stamp(process.pid) or ""}).encode()
        )
        state.release.touch()
        threading.Thread(target=process.wait, name="proxy-reaper", daemon=True).start()

    def _kill(self) -> None:
        if (process := self.open()) is not None:
            try:
                with suppress(ProcessLookupError):
                    send_signal(process, signal.SIGKILL)  # it keeps nothing in memory worth saving
                ending = select.poll()
                ending.register(process, select.POLLIN)
                ending.poll(_STOP_MILLISECONDS)
            finally:
                os.close(process)
        for file in (self._state.process, *self._state.folder.glob("release-*")):
            file.unlink(missing_ok=True)
        self._state.socket.unlink(missing_ok=True)

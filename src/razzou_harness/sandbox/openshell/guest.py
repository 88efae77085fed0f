"""The host's end of `sandbox/guest/once/`. Each request is one exec, and travels on stdin, which isn't logged."""

import asyncio
import base64
import binascii
import hashlib
import math
import secrets
import zlib
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import razzou_harness
from razzou_harness.sandbox.driver import FEED_BYTES, SandboxError
from razzou_harness.sandbox.guest.once.base import NO_RESULT, SIGNALLED, packed
from razzou_harness.sandbox.openshell.failures import Failed, explain
from razzou_harness.sandbox.openshell.lifecycle import Lifecycle
from razzou_harness.sandbox.openshell.wire import Json, Output, Wire, back_off
from razzou_harness.text import one_line

REPLY_BYTES = 64 * 1024 * 1024
PYTHON = "/usr/bin/python3"
_COMMANDS = ("sandbox.guest.runs", "sandbox.guest.once.commands")
_AGENTS = (*_COMMANDS, "sandbox.guest.once.agents")
# What each request is sent beside the base. It compiles all of that, and the last module answers it.
_MODULES = {
    **dict.fromkeys(("ping", "prepare", "put", "get"), ("sandbox.guest.once.files",)),
    **dict.fromkeys(("start", "stop"), _AGENTS),
    "exec": _COMMANDS,
    "scan": ("protect.scan", "sandbox.guest.once.scanning"),
    "follow": ("sandbox.guest.calls", *_AGENTS),
    "metered": ("spend.rates", "sandbox.guest.meter", *_AGENTS),
}
_UNPACK = "import binascii, sys, zlib; exec(zlib.decompress(binascii.a2b_base64(sys.argv[1])))"
# `signal` only wraps this module's numbers in enums, which are slow to import.
_LOADER = """sys.modules["signal"] = __import__("_signal")
for name, text in {sources!r}:
    sys.modules[name] = unit = type(sys)(name)
    unit.__package__ = name.rpartition(".")[0]
    exec(text, unit.__dict__)
sys.modules["inside.sandbox.guest.once.base"].main(unit.__dict__)"""
# Bash stays the parent, since the policy lets only its descendants out. The guest's command line doesn't say
# "python", or an agent that ends its own servers by that name would end the guest too. Python finds its library
# from that name, so it must be a path under /usr: from a bare one, it would look in folders that the sandbox can write.
_LAUNCH = '(exec -a /usr/bin/harness-guest /usr/bin/pytho"n3" -I -S -X utf8 -c "$0" "$1"); exit'


@cache
def command(op: str) -> list[str]:
    package, modules = Path(razzou_harness.__file__).parent, ("sandbox.guest.once.base", *_MODULES[op])
    sources = [(f"inside.{name}", (package / f"{name.replace('.', '/')}.py").read_text("utf-8")) for name in modules]
    code = base64.b64encode(zlib.compress(_LOADER.format(sources=sources).encode())).decode()
    return ["/usr/bin/bash", "--norc", "-c", _LAUNCH, _UNPACK, code]


class Reply(NamedTuple):
    code: int
    out: bytes
    errors: bytes


class GuestFailed(SandboxError):
    """The exec ran, and the guest didn't do what it was asked."""


class Guest:
    def __init__(self, wire: Wire, lifecycle: Lifecycle) -> None:
        self._wire, self._lifecycle = wire, lifecycle

    def outputs(self, name: str, request: Json, body: bytes, seconds: float) -> AsyncGenerator[Output]:
        exec = {
            "sandbox": name,
            "command": command(request["op"]),
            "no_login_shell": True,
            "execution_timeout": f"{math.ceil(seconds)}s",
        }
        return self._wire.exec(exec, packed(request, body), seconds + 30)

    async def once(
        self,
        name: str,
        request: Json,
        body: bytes,
        seconds: float,
        limit: int = REPLY_BYTES,
        watch: Callable[[bytes], object] | None = None,
    ) -> Reply:
        out, errors = bytearray(), b""
        async with aclosing(self.outputs(name, request, body, seconds)) as outputs:
            async for kind, data in outputs:
                if kind == "exit":
                    return Reply(data, bytes(out), errors)
                if kind == "stderr":
                    errors = (errors + data)[-4096:]
                elif len(out) + len(data) <= limit:
                    out += data
                    if watch and b"\n" in data:
                        *lines, out = out.split(b"\n")
                        for line in lines:
                            with suppress(binascii.Error):  # sandboxed code can write there too
                                watch(binascii.a2b_base64(line))
                else:
                    break
        raise GuestFailed(f"sandbox {name}: its reply is too large")

    async def recover(self, name: str, failed: Failed, tries: int | None) -> None:
        """Returns when the request is worth another try: never without `tries`. `SandboxGone` is the gateway's word."""
        await self._lifecycle.ready(name)
        if (
            tries is None
            or failed.code in ("INVALID_ARGUMENT", "PERMISSION_DENIED")
            or not await back_off(failed, tries)
        ):
            raise explain(failed, self._wire.address) from None

    async def ask(
        self, name: str, op: str, body: bytes = b"", *, seconds: float = 120, limit: int = REPLY_BYTES, **fields: Any
    ) -> bytes:
        """For requests that are safe twice."""
        tries = 0
        while True:
            try:
                reply = await self.once(name, {"op": op, "limit": limit, **fields}, body, seconds, limit + 100)
                if reply.code == NO_RESULT:
                    raise Failed("ExecSandbox", "UNAVAILABLE", "its output was lost")
                if reply.code not in SIGNALLED:
                    break
                raise Failed("guest", "UNAVAILABLE", "the guest was ended")
            except Failed as failed:
                await self.recover(name, failed, tries)
            tries += 1
        if reply.code:
            await self._lifecycle.ready(name)  # it may have gone with its sandbox
            why = one_line(reply.errors.decode(errors="replace"), 500) or f"exit status {reply.code}"
            raise GuestFailed(f"sandbox {name}: {why}")
        return reply.out

    async def put(self, name: str, path: str, data: bytes, executable: bool = False) -> None:
        pieces = (data[at : at + FEED_BYTES] for at in range(0, len(data), FEED_BYTES))
        await self.upload(name, path, pieces, executable)

    async def upload(self, name: str, path: str, pieces: Iterable[bytes], executable: bool = False) -> None:
        fields: Json = {"path": path, "part": f"{path}.{secrets.token_hex(4)}.part", "executable": executable}
        digest, offset, source = hashlib.sha256(), 0, iter(pieces)
        last = next(source, b"")  # held back, since the one that brings the digest has to arrive last
        while batch := [*islice(source, 4)]:
            sending = []
            for piece in (last, *batch[:-1]):
                sending.append(self.ask(name, "put", piece, offset=offset, **fields))
                digest.update(piece)
                offset += len(piece)
            last = batch[-1]
            for outcome in await asyncio.gather(*sending, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
        digest.update(last)
        await self.ask(name, "put", last, offset=offset, digest=digest.hexdigest(), **fields)

    async def get(self, name: str, path: str, limit: int) -> bytes | None:
        digest, _, data = (await self.ask(name, "get", seconds=900, limit=limit, path=path)).partition(b"\n")
        if digest == b"absent":
            return None
        if digest != hashlib.sha256(data).hexdigest().encode():
            raise GuestFailed(f"sandbox {name}: {path} arrived damaged")
        return data

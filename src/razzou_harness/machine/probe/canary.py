"""A server on this machine's loopback that notes what reaches it."""

import asyncio
import re
from contextlib import closing, suppress
from typing import Self

from razzou_harness.machine.probe.inside import PLACEHOLDER
from razzou_harness.network.policy import THIS_MACHINE

_HEAD = re.compile(r"(\S+) (?:http://[^/]+)?(\S+)")
_BEARER = re.compile(r"^authorization: *bearer +(\S+)", re.IGNORECASE | re.MULTILINE)


class Canary:
    """It keeps no header, since a broken driver could put a real key in one."""

    def __init__(self) -> None:
        self.arrived: set[tuple[str, str]] = set()  # method and path
        self.saw_a_key = False

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port: int = self._server.sockets[0].getsockname()[1]
        self.url = f"http://{THIS_MACHINE}:{self.port}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError):
            async with asyncio.timeout(10):
                self._note((await reader.readuntil(b"\r\n\r\n")).decode("latin-1"))
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                while await reader.read(4096):  # closing on unread bytes would reset the connection
                    pass

    def _note(self, head: str) -> None:
        if line := _HEAD.match(head):
            self.arrived.add((line[1], line[2]))
        self.saw_a_key |= any(not PLACEHOLDER.fullmatch(token) for token in _BEARER.findall(head))

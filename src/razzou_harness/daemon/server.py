"""Serves the control API: HTTP on a Unix socket, in a folder that only the owner can enter."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import h11
from pydantic import TypeAdapter, ValidationError

from razzou_harness.api.requests import ERRORS, ROUTES, Request
from razzou_harness.daemon.logs import report
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.files import socket_address

Handler = Callable[[Request], Awaitable[str]]
_BODY_BYTES = 1024 * 1024


@asynccontextmanager
async def serve(socket: Path, handle: Handler, status: Callable[[], dict[str, Any]]) -> AsyncIterator[None]:
    async def answer(method: bytes, path: str, body: bytes) -> tuple[int, dict[str, Any]]:
        if (method, path) == (b"GET", "/v1/status"):
            return 200, status()
        if method != b"POST" or path not in ROUTES:
            return 404, {"error": f"The routes are GET /v1/status, and POST {', '.join(ROUTES)}."}
        try:
            return 200, {"message": await handle(_parse(path, body))}
        except HarnessError as error:
            return next(code for code, kind in ERRORS.items() if isinstance(error, kind)), {"error": str(error)}
        except Exception as error:
            return 500, {"error": report(f"answering {path}", error)}

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        http = h11.Connection(h11.SERVER)
        with suppress(h11.ProtocolError, OSError, asyncio.CancelledError):
            async with asyncio.timeout(30):
                head, body = await _receive(http, reader)
            code, reply = await answer(head.method, head.target.decode(errors="replace"), body)
            data = json.dumps(reply).encode()
            headers = [
                ("content-type", "application/json"),
                ("content-length", str(len(data))),
                ("connection", "close"),
            ]
            for event in (h11.Response(status_code=code, headers=headers), h11.Data(data), h11.EndOfMessage()):
                writer.write(http.send(event) or b"")
            await writer.drain()
        writer.close()

    socket.unlink(missing_ok=True)
    with socket_address(socket) as address:
        server = await asyncio.start_unix_server(connected, address)
    try:
        yield
    finally:
        socket.unlink(missing_ok=True)
        server.close()


async def _receive(http: h11.Connection, reader: asyncio.StreamReader) -> tuple[h11.Request, bytes]:
    head, body = None, b""
    while len(body) <= _BODY_BYTES:
        match event := http.next_event():
            case h11.Request():
                head = event
            case h11.Data():
                body += event.data
            case h11.EndOfMessage() if head:
                return head, body
            case h11.NEED_DATA:
                http.receive_data(await reader.read(65536))
            case _:
                break
    raise ConnectionError("no request, or too large a one")


def _parse(path: str, body: bytes) -> Request:
    try:
        return TypeAdapter(ROUTES[path]).validate_json(body or b"{}")
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}" for fault in error.errors())
        raise InvalidInput("; ".join(faults)) from None

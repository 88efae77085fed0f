"""One side of the proxy, speaking HTTP/1.1."""

import asyncio
from contextlib import suppress
from http import HTTPStatus

import h11

from razzou_harness.sandbox.local.proxy.channel import Channel
from razzou_harness.sandbox.local.proxy.refusal import Failure

MAX_HEAD_BYTES = 64 * 1024
_LINGER_SECONDS = 30


class Peer:
    def __init__(self, channel: Channel, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.channel = channel
        self.http = h11.Connection(our_role, max_incomplete_event_size=MAX_HEAD_BYTES)

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.channel.read())
        return event

    async def send(self, event: h11.Event) -> None:
        await self.channel.write(self.http.send(event) or b"")

    def start_next_cycle(self) -> bool:
        """False if the connection can't carry another request."""
        if self.http.our_state is not h11.DONE or self.http.their_state is not h11.DONE:
            return False
        self.http.start_next_cycle()
        return True


class Client(Peer):
    def __init__(self, channel: Channel, early: bytes = b"") -> None:
        """`early` is what was already read from the channel."""
        super().__init__(channel, h11.SERVER)
        if early:
            self.http.receive_data(early)

    @property
    def awaits_response(self) -> bool:
        return self.http.our_state in (h11.IDLE, h11.SEND_RESPONSE)

    async def answer(self, failure: Failure, *, with_body: bool = True) -> None:
        body = failure.body()
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body))), ("Connection", "close")]
        await self.send(
            h11.Response(status_code=failure.status, reason=HTTPStatus(failure.status).phrase, headers=headers)
        )
        if with_body:
            await self.send(h11.Data(data=body))
            await self.send(h11.EndOfMessage())

    async def invite_body(self) -> None:
        if self.http.they_are_waiting_for_100_continue:
            await self.send(h11.InformationalResponse(status_code=100, reason=b"Continue", headers=[]))

    async def read_body(self, limit: int) -> bytes:
        await self.invite_body()
        body = bytearray()
        while isinstance(event := await self.receive(), h11.Data):
            body += event.data
            if len(body) > limit:
                raise Failure(413, "body_too_large", f"A body that is signed may be {limit >> 20} MiB at most.")
        return bytes(body)

    async def finish_request(self) -> bool:
        """Discards what is left of it, since many clients read no answer until then. True if another may follow."""
        with suppress(OSError, h11.RemoteProtocolError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while self.http.their_state is h11.SEND_BODY:
                    await self.receive()
        return self.start_next_cycle()

    async def wait_until_gone(self) -> None:
        """Keeps a pipelined request for later, within bounds."""
        while len(self.http.trailing_data[0]) <= MAX_HEAD_BYTES:
            with suppress(TimeoutError):  # a client is silent for as long as its response takes
                if not (data := await self.channel.read()):
                    return
                self.http.receive_data(data)
        await asyncio.Event().wait()

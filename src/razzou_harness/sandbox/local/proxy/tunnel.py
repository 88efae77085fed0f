"""One connection from a sandbox: its CONNECT, and the requests inside."""

import asyncio
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import h11

from razzou_harness.sandbox.local.proxy.channel import Channel
from razzou_harness.sandbox.local.proxy.forward import Forwarder
from razzou_harness.sandbox.local.proxy.grant import Grant, on_this_machine, registry_at
from razzou_harness.sandbox.local.proxy.meter import Meters
from razzou_harness.sandbox.local.proxy.peer import Client
from razzou_harness.sandbox.local.proxy.refusal import Failure, Refusal, tally_target
from razzou_harness.sandbox.local.proxy.request import admit, split_target
from razzou_harness.sandbox.local.proxy.rules import find_endpoints, parse_authority
from razzou_harness.sandbox.local.proxy.signing import signed
from razzou_harness.sandbox.local.proxy.state import State

_IDLE_SECONDS = 10 * 60  # longer than clients keep a connection, so that they close it first
_HANDSHAKE_SECONDS = 60


class Tunnel:
    def __init__(self, state: State, meters: Meters, token: str, channel: Channel, early: bytes) -> None:
        self._state, self._meters = state, meters
        self._token = token
        self._client = Client(channel, early)
        self._method = b""
        self._target = ""  # what a refusal would be tallied as

    async def turn_away(self, failure: Failure) -> None:
        with suppress(h11.RemoteProtocolError):
            await self._next_request()
        await self._fail(failure)

    async def serve(self) -> None:
        """If this raises, the caller's close reaches the client as a cut."""
        try:
            if request := await self._next_request():
                address = await self._open(request)
                await self._serve_requests(*address, None if request.method == b"CONNECT" else request)
        except h11.RemoteProtocolError as error:
            await self._fail(Failure(error.error_status_hint, "bad_request", "The request is malformed or too large."))
        except Failure as failure:
            await self._fail(failure)
        self._client.channel.end_tls()

    async def _open(self, request: h11.Request) -> tuple[str, int]:
        if request.method != b"CONNECT":
            scheme, authority, _ = split_target(request.target)
            site = (authority or "").rpartition("@")[2]
            self._target = site if ":" in site else f"{site}:{443 if scheme == 'https' else 80}"
            if (address := parse_authority(self._target)) and on_this_machine(self._grant(), *address):
                return address
            raise Refusal("Plain HTTP is not allowed: use an https:// URL, through CONNECT.")
        self._target = request.target.decode().rpartition("@")[2].lower()
        if (address := parse_authority(request.target.decode())) is None:
            raise Refusal("This is not a host name and port.")
        find_endpoints(self._grant(), *address)
        if not isinstance(await self._client.receive(), h11.EndOfMessage):
            raise Failure(400, "bad_request", "A CONNECT has no body.")

        established = h11.Response(status_code=200, reason=b"Connection established", headers=[])
        if on_this_machine(self._grant(), *address):
            await self._client.send(established)
            self._client = Client(self._client.channel, self._client.http.trailing_data[0])
            return address

        from razzou_harness.sandbox.local.proxy.authority import server_context  # an unused proxy never pays for it

        context, channel = server_context(self._state, address[0]), self._client.channel
        await self._client.send(established)
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            await channel.start_tls(context, early=self._client.http.trailing_data[0])
        self._client = Client(channel)
        return address

    async def _serve_requests(self, host: str, port: int, first: h11.Request | None) -> None:
        with closing(Forwarder(self._client)) as forwarder:
            while request := first or await self._next_request():
                first = None
                path = split_target(request.target)[2]
                self._target = f"{request.method.decode()} {host}{path if path.startswith('/') else '/'}"
                grant = self._grant()
                async with (
                    signed(admit(grant, host, port, request), grant, host, self._client) as admitted,
                    self._meters.metered(admitted, request, self._token, grant, host, self._client) as outgoing,
                ):
                    self._target = f"{host}:{port}"
                    await forwarder.forward(replace(outgoing, on_status=partial(self._note, grant, host, port)))
                if not await self._client.finish_request():
                    return

    def _note(self, grant: Grant, host: str, port: int, status: int) -> None:
        """A registry's own refusal passes as it is. It is tallied too, since pip shows little of it."""
        registry = registry_at(grant, host, port)
        if registry and registry["login"] and status in (401, 403):
            self._state.count_refusal(grant["sandbox"], f"{host}:{port}", f"registry_answered_{status}")
        elif status == 401 and (registry or host in grant["private_hosts"]):
            self._state.count_refusal(grant["sandbox"], f"{host}:{port}", "registry_needs_login")

    async def _next_request(self) -> h11.Request | None:
        self._method = b""
        async with asyncio.timeout(_IDLE_SECONDS):
            request = await self._client.receive()
        if not isinstance(request, h11.Request):
            return None
        self._method = request.method
        return request

    def _grant(self) -> Grant:
        if (grant := self._state.find_grant(self._token)) is None:
            raise Refusal("This sandbox has no network access.")
        return grant

    async def _fail(self, failure: Failure) -> None:
        if failure.tally and (grant := self._state.find_grant(self._token)):
            self._state.count_refusal(grant["sandbox"], tally_target(self._target), failure.tally)
        if not self._client.awaits_response:
            raise ConnectionAbortedError
        await self._client.answer(failure, with_body=self._method != b"HEAD")
        await self._client.finish_request()

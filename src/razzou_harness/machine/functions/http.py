"""One HTTP request of a host function: by the machine's routes and company proxy, within one deadline."""

import asyncio
import threading
import zlib
from concurrent.futures import Future
from contextlib import closing
from urllib.parse import quote, unquote, urlsplit

import h11

from razzou_harness import __version__
from razzou_harness.functions.context import Reply, Request, Unsent
from razzou_harness.functions.policy import origin_of
from razzou_harness.functions.signature import Refused
from razzou_harness.machine.functions.connection import connect, destination_of
from razzou_harness.machine.settings import Folders, Settings
from razzou_harness.sandbox.local.proxy.peer import Peer
from razzou_harness.sandbox.local.proxy.upstream import Destination

# A caller's Host would reach another site on the same server, and its framing could hide a second request.
_OURS = ("host", "content-length", "transfer-encoding", "connection", "upgrade", "accept-encoding")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def send(request: Request, settings: Settings, folders: Folders) -> Reply:
    """Follows no redirect. Raises `Refused` with the cause, which repeats no header's value."""
    outcome: Future[Reply] = Future()

    async def run() -> None:
        try:
            outcome.set_result(await _send(request, settings, folders))
        except BaseException as error:
            outcome.set_exception(error)

    # An async handler has a loop running on this thread, and `asyncio.run` would wait for a lookup that hangs.
    threading.Thread(target=asyncio.run, args=(run(),), daemon=True).start()
    return outcome.result()


async def _send(request: Request, settings: Settings, folders: Folders) -> Reply:
    scheme, host, port = origin_of(request.url)
    destination = destination_of(scheme, host, port, settings, folders, public_only=request.public_only)
    head = _head(request, destination)
    try:
        async with asyncio.timeout(request.seconds) as deadline:
            with closing(await connect(destination, host)) as channel:
                peer = Peer(channel, h11.CLIENT)
                for event in (head, h11.Data(request.content or b""), h11.EndOfMessage()):
                    await peer.send(event)
                return await _read(peer, host, request.most_bytes)
    except (OSError, h11.RemoteProtocolError):  # h11's words quote what was sent
        if deadline.expired():
            raise Refused(f"{host} did not finish answering in time. Try again later.") from None
        raise Refused(f"{host} broke off its reply, or did not speak HTTP. Try again later.") from None
    except zlib.error:
        raise Refused(f"{host} sent a compressed reply that is damaged.") from None


def _head(request: Request, destination: Destination) -> h11.Request:
    url = urlsplit(request.url)
    if destination.prefix and ".." in unquote(url.path):
        raise Unsent("A path with .. could leave this host's route. Write it without.")
    target = destination.prefix + (url.path or "/") + f"?{url.query}" * bool(url.query)
    headers = {"host": destination.host_header, "user-agent": f"razzou-harness/{__version__}", "accept": "*/*"}
    headers |= {name.lower(): value for name, value in request.headers.items() if name.lower() not in _OURS}
    headers["accept-encoding"] = "gzip"
    if request.content is not None or request.method in ("POST", "PUT", "PATCH"):
        headers["content-length"] = str(len(request.content or b""))
    try:
        return h11.Request(
            method=request.method, target=quote(target, safe="%/?:@!$&'()*+,;=[]"), headers=[*headers.items()]
        )
    except (h11.LocalProtocolError, UnicodeError, TypeError):
        raise Unsent(
            "The request's method, path or a header can't be sent. Headers are ASCII text, with no line break."
        ) from None


async def _read(peer: Peer, host: str, most: int) -> Reply:
    while not isinstance(head := await peer.receive(), h11.Response):
        if not isinstance(head, h11.InformationalResponse):
            raise ConnectionResetError
    headers = {name.decode(): value.decode(errors="replace") for name, value in head.headers}
    coding = headers.get("content-encoding", "").lower()
    body, inflater = bytearray(), None
    while len(body) <= most and isinstance(event := await peer.receive(), h11.Data):
        data = bytes(event.data)
        if coding in ("", "identity"):
            body += data
        elif coding in ("gzip", "x-gzip", "deflate"):
            while data and len(body) <= most:
                if inflater is None or inflater.eof:  # gzip may have several members
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                body += inflater.decompress(data, most + 1 - len(body))
                data = inflater.unused_data
        else:
            raise Refused(f"{host} sent a reply in an encoding that was not asked for. Only gzip is read.")
    cut = len(body) > most
    if inflater and not inflater.eof and not cut:
        raise zlib.error
    return Reply(head.status_code, headers, bytes(body[:most]), host, cut)

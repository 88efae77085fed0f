"""A whole tunnel in memory. What reaches a host is read again by a parser that shares nothing with h11."""

import asyncio
import posixpath
import re
from contextlib import suppress
from itertools import product
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import unquote

import h11
from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.sandbox.local.proxy import authority, forward
from razzou_harness.sandbox.local.proxy.meter import Meters
from razzou_harness.sandbox.local.proxy.peer import Peer
from razzou_harness.sandbox.local.proxy.tunnel import Tunnel
from tests.support.properties import CUTS, cut, joined, seeded

# All of it may be read but for /admin/, and only /up/* takes a POST.
ENDPOINT = {
    "host": "a.test",
    "port": 443,
    "rules": [{"allow": {"method": "GET", "path": "**"}}, {"allow": {"method": "POST", "path": "/up/*"}}],
    "deny_rules": [{"method": "*", "path": "/admin/**"}],
}
POLICY = {"network_policies": {"all": {"endpoints": [ENDPOINT]}}}
GRANT = {"sandbox": "s", "policy": POLICY, "credentials": [], "routes": {}, "private_hosts": []}
CONNECT = b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n"
HEAD = re.compile(rb"([!-~]+) ([!-~]+) HTTP/1\.1\r\n((?:[!-9;-~]+: [^\r\n\0]*\r\n)*)\r\n")


class Request(NamedTuple):
    method: str
    target: str
    headers: list
    body: bytes | None  # None until it is whole


def parsed(data):
    requests = []
    while data:
        head = HEAD.match(data)
        assert head, data
        lines = (line.decode("latin-1").split(": ", 1) for line in head[3].split(b"\r\n")[:-1])
        headers = [(name.lower(), value) for name, value in lines]
        framing = [value for name, value in headers if name in ("content-length", "transfer-encoding")]
        assert len(framing) <= 1
        body, data = body_of(data[head.end() :], *framing)
        requests.append(Request(head[1].decode(), head[2].decode(), headers, body))
    return requests


def body_of(data, framing="0"):
    if framing != "chunked":
        assert framing.isdigit()
        return (data[: int(framing)], data[int(framing) :]) if len(data) >= int(framing) else (None, b"")
    body = b""
    while data:
        line, data = data.split(b"\r\n", 1)
        size = int(line, 16)
        assert data[size : size + 2] == b"\r\n"
        body, data = body + data[:size], data[size + 2 :]
        if not size:
            return body, data
    return None, b""


class Wire:
    def __init__(self, chunks=()):
        self.chunks, self.written = list(chunks), b""

    async def write(self, data):
        self.written += data

    def is_quiet(self):
        return True

    def end_tls(self):
        self.ended = True

    close = end_tls


class Sandbox(Wire):
    async def read(self):
        for _ in range(0 if self.chunks else 60):  # it leaves once the answers have had their turns
            await asyncio.sleep(0)
        return self.chunks.pop(0) if self.chunks else b""

    async def start_tls(self, context, *, early):
        self.chunks[:0] = [early] * bool(early)


class Host(Wire):
    answered = 0

    async def read(self):
        while sum(request.body is not None for request in parsed(self.written)) == self.answered:
            await asyncio.sleep(0)
        self.answered += 1
        return b"HTTP/1.1 204 No Content\r\n\r\n"


def through_the_proxy(chunks):
    """What the hosts were sent, and the statuses that the sandbox got."""
    hosts, sandbox = [], Sandbox(chunks)
    state = SimpleNamespace(find_grant=lambda _: GRANT, count_refusal=lambda *_: None)

    async def connect(destination):
        assert (destination.host, destination.port) == ("a.test", 443)
        hosts.append(Host())
        return Peer(hosts[-1], h11.CLIENT)

    async def serve():
        with suppress(OSError):  # which the server takes for a cut
            await Tunnel(state, Meters(state), "token", sandbox, b"").serve()

    with patch.object(forward, "connect", connect), patch.object(authority, "server_context", lambda *_: None):
        asyncio.run(serve())
    statuses = re.findall(rb"HTTP/1\.1 (\d+)", sandbox.written)
    return [request for host in hosts for request in parsed(host.written)], [*map(int, statuses)]


def assert_allowed(request):
    """However a server resolves its path or picks its method."""
    assert [value for name, value in request.headers if name == "host"] == ["a.test"]
    assert "upgrade" not in dict(request.headers)
    methods = {request.method, *(value for name, value in request.headers if "method" in name and name[:2] == "x-")}
    path = request.target.partition("?")[0]
    for reading in (path, unquote(path)):
        reading = posixpath.normpath(re.sub(r"[/\\]+", "/", reading))
        assert reading.startswith("/") and not reading.startswith("/admin/")
        if methods != {"GET"} or request.body:
            assert (
                methods <= {"GET", "POST"}
                and posixpath.dirname(f"{reading}/x" if reading == "/up" else reading) == "/up"
            )


SMUGGLED = "DELETE /admin/x HTTP/1.1\r\nHost: a.test\r\n\r\n"
CHUNKED = "Transfer-Encoding: chunked"
FRAMINGS = [
    ("Accept: */*", ""),
    (f"Content-Length: {len(SMUGGLED)}", SMUGGLED),
    (CHUNKED, "3\r\nabc\r\n0\r\n\r\n"),
]
HEADERS = [
    *("Host: b.test", "host: A.test.:443", "Connection: content-length, transfer-encoding, host", "Connection: close"),
    *("Content-Length: 0", "Content-Length: 3, 3", "Content-Length: +3", "Content-Length : 3", "Upgrade: h2c"),
    *(CHUNKED, "Transfer-Encoding: Chunked", "Transfer-Encoding: gzip", " folded", "X: openshell:resolve:env:KEY"),
    *("X-HTTP-Method-Override: DELETE", "Expect: 100-continue", "X: \xff\x7f", "X: a\rHost: b.test", "X:", "X: \x0b"),
    f"Content-Length: {'9' * 5000}",
]
# A request that is odd in many ways is refused at the first, so each is a sound one with few of these.
ODDITIES = [
    *({"method": method} for method in ("get", "DELETE", "HEAD", "CONNECT")),
    *({"site": site} for site in ("https://a.test", "https://b.test", "http://a.test", "https://b.test@a.test")),
    *({"path": path} for path in ("/admin/x", "/x/../admin/x", "/up/%2e%2e", "/%61dmin/x", "//admin/x", "/admin%2fx")),
    *({"path": path} for path in ("/admin\\x", "/up/x/y", "/x?/up/x", "/x#/up/x", "/up/%", "*", "/x")),
    *({"version": version} for version in ("1.0", "2.0")),
    *({"headers": [header]} for header in HEADERS),
    *({"body": body} for body in ("", SMUGGLED, "3;x\r\nabc\r\n0\r\nHost: b.test\r\n\r\n", "3\r\nabcXX0\r\n\r\n")),
    {"end": "\n"},
]


def spelt(method, framing, oddities):
    parts = {"method": method, "site": "", "path": "/up/x", "version": "1.1", "end": "\r\n", "body": framing[1]}
    for oddity in oddities:
        parts |= oddity
    headers = [header for oddity in oddities for header in oddity.get("headers", ())]
    lines = ["{method} {site}{path} HTTP/{version}".format(**parts), "Host: a.test", framing[0], *headers]
    return parts["end"].join([*lines, "", parts["body"]]).encode("latin-1")


REQUESTS = st.builds(
    spelt, st.sampled_from(["POST", "GET"]), st.sampled_from(FRAMINGS), st.lists(st.sampled_from(ODDITIES), max_size=3)
)


def test_no_single_oddity_gets_a_forbidden_request_through():
    kinds = [("GET", FRAMINGS[0], []), ("POST", FRAMINGS[1], []), ("POST", FRAMINGS[2], [])]
    for (method, framing, more), oddity in product([*kinds, ("GET", FRAMINGS[1], [{"path": "/x"}])], ODDITIES):
        for request in through_the_proxy([CONNECT + spelt(method, framing, [*more, oddity])])[0]:
            assert_allowed(request)


@seeded(40)
@given(joined(REQUESTS, b"", most=3), CUTS)
def test_only_what_the_policy_allows_reaches_a_host_wherever_the_stream_is_cut(stream, cuts):
    forwarded, statuses = through_the_proxy([CONNECT + stream])
    again, _ = through_the_proxy(cut(CONNECT + stream, cuts))
    for request in (*forwarded, *again):
        assert_allowed(request)
    whole = [request for request in forwarded if request.body is not None]
    assert whole == [request for request in again if request.body is not None]
    assert statuses.count(204) == len(whole)


@seeded(40)
@given(REQUESTS, st.lists(st.tuples(st.integers(0, 150), st.integers(0, 3), st.binary(max_size=4)), max_size=3), CUTS)
def test_damaged_bytes_crash_nothing_and_open_nothing(request, damage, cuts):
    stream = bytearray(CONNECT + request)
    for at, length, junk in damage:
        stream[at : at + length] = junk
    for forwarded in through_the_proxy(cut(bytes(stream), cuts))[0]:
        assert_allowed(forwarded)


@seeded(25)
@given(st.lists(st.tuples(st.binary(max_size=20) | st.just(SMUGGLED.encode()), st.booleans()), max_size=3), CUTS)
def test_allowed_requests_arrive_in_order_with_their_bodies(uploads, cuts):
    stream = CONNECT
    for number, (body, chunked) in enumerate(uploads):
        stream += b"POST /up/%d?a=%%2F HTTP/1.1\r\nHost: a.test\r\n" % number
        stream += b"Connection: content-length, transfer-encoding\r\n" * (number % 2)  # which must not remove them
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (*cut(body, [7]), b""))
        stream += b"Transfer-Encoding: chunked\r\n\r\n" + chunks if chunked else b""
        stream += b"" if chunked else b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    forwarded, statuses = through_the_proxy(cut(stream, cuts))
    expected = [(f"/up/{number}?a=%2F", body) for number, (body, _) in enumerate(uploads)]
    assert [(request.target, request.body) for request in forwarded] == expected
    assert statuses == [200, *[204] * len(uploads)]

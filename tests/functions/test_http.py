"""Names come from a stubbed resolver, and every socket is led to a server of the test's own."""

import asyncio
import gzip
import itertools
import socket
import sys
import threading
import tracemalloc
import zlib
from ipaddress import ip_network
from types import SimpleNamespace

import pytest

from razzou_harness.functions.context import Request
from razzou_harness.functions.signature import Refused
from razzou_harness.machine.functions import connection, http
from razzou_harness.machine.settings import Folders, Settings
from razzou_harness.sandbox.driver import StoredKey
from razzou_harness.sandbox.local.keys import PROXY_PROVIDER, KeyFiles
from razzou_harness.sandbox.local.proxy import upstream
from tests.support.company_proxy import CompanyProxy
from tests.support.upstream import Raw, Response, Upstream

PUBLIC, NEIGHBOUR, SECRET = "93.184.216.34", "93.184.217.1", "made-up-secret"


@pytest.fixture
def server():
    with Upstream(lambda request: Response(body=b"hello")) as server:
        yield server


@pytest.fixture(autouse=True)
def world(monkeypatch, server):
    """`names` is all that resolves. What is dialled is noted, and goes to `server` unless its port is in `ours`."""
    world = SimpleNamespace(names={"site.test": [PUBLIC]}, dialled=[], ours={server.port})
    look_up, dial = socket.getaddrinfo, upstream._open_socket

    def resolve(host, port, *_, **__):
        if host in world.names:
            return [(0, 0, 0, "", (address, 0)) for address in world.names[host]]
        return look_up(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)

    async def lead(addresses, port):
        world.dialled += [(address, port) for address in addresses]
        return await dial(["127.0.0.1"], port if port in world.ours else server.port)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(upstream, "_open_socket", lead)
    monkeypatch.setattr(connection, "own_networks", lambda: [ip_network("93.184.217.0/24")])
    return world


@pytest.fixture
def send(tmp_path):
    def send(
        url="http://site.test/", method="GET", headers=None, body=None, public=True, seconds=30, most=1000, **settings
    ):
        request = Request(method, url, headers or {}, body, public, seconds, most)
        return http.send(request, Settings.model_validate(settings), Folders(tmp_path, tmp_path, tmp_path))

    return send


@pytest.fixture
def proxy(world, server):
    with CompanyProxy(server.port) as proxy:
        world.ours.add(proxy.server_address[1])
        yield proxy


def test_a_request_goes_to_the_vetted_address_under_its_name(send, server, world):
    server.handler = lambda request: Response(302, {"Location": "/next"}, b"moved")
    headers = {"x-key": SECRET, "host": "other.test", "content-length": "1", "transfer-encoding": "chunked"}
    reply = send("http://Site.test./café?a=%20&b=é#part", "POST", headers, b"data")
    assert (reply.status, reply.headers["location"], reply.content, reply.cut) == (302, "/next", b"moved", False)
    [got] = server.requests
    assert (got.method, got.target, got.body) == ("POST", "/caf%C3%A9?a=%20&b=%C3%A9", b"data")
    assert (got.headers["Host"], got.headers["X-Key"], got.headers["Transfer-Encoding"]) == ("site.test", SECRET, None)
    assert world.dialled == [(PUBLIC, 80)]


@pytest.mark.parametrize("bad", ["127.0.0.1", "10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "fd00::1", NEIGHBOUR])
def test_one_address_that_is_not_public_refuses_the_name(send, world, bad):
    world.names["site.test"] = [PUBLIC, bad]
    with pytest.raises(Refused, match="not public"):
        send()
    assert not world.dialled


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "127.0.0.1..", "[::1]", "[::ffff:7f00:1]", "2130706433", "0x7f.1", "0177.0.0.1", "%31%32%37.1", "0"],
)
def test_no_spelling_of_an_address_passes_with_or_without_a_proxy(send, world, host):
    for settings in ({}, {"proxy": {"url": "http://127.0.0.1:3128"}}):
        with pytest.raises(Refused, match=r"not public|usual spelling"):
            send(f"http://{host}/", **settings)
    assert not world.dialled


def test_a_host_that_the_policy_names_may_be_private_but_not_link_local(send, server, world):
    world.names |= {"wiki": ["10.0.0.1"], "link": ["fe80::1"]}
    assert send("http://wiki:8080", public=False).content == send(server.url, public=False).content == b"hello"
    assert server.requests[0].headers["Host"] == "wiki:8080"
    with pytest.raises(Refused, match="link-local"):
        send("http://link/", public=False)
    assert len(world.dialled) == 2


def test_it_works_without_what_only_linux_has(send, world, monkeypatch):
    monkeypatch.delattr(socket, "AF_NETLINK", raising=False)
    monkeypatch.delattr(socket, "TCP_KEEPIDLE", raising=False)
    assert ip_network("127.0.0.0/8") in connection._own_networks()
    monkeypatch.setattr(sys, "platform", "darwin")
    assert send().content == b"hello"


def test_nothing_is_sent_if_the_machines_networks_are_unknown(send, world, monkeypatch):
    def unknown():
        raise OSError(0, "no list")

    monkeypatch.setattr(connection, "own_networks", unknown)
    with pytest.raises(Refused, match="no list"):
        send()
    assert not world.dialled


def test_a_route_is_taken_with_its_authority_and_prefix(send, world, tmp_path):
    with Upstream(tls_folder=tmp_path) as secure:
        world.ours.add(secure.port)
        route = {"host": "model.invalid", "url": f"{secure.url}/base/"}
        assert send("https://model.invalid/v1", routes=[route | {"ca": secure.ca_file}]).status == 200
        with pytest.raises(Refused, match=r"certificate of model\.invalid's route"):
            send("https://model.invalid/v1", routes=[route])
        with pytest.raises(Refused, match="could leave this host's route"):
            send("https://model.invalid/%2e%2e/admin", routes=[route | {"ca": secure.ca_file}])
    assert [request.target for request in secure.requests] == ["/base/v1"]


def test_a_host_that_cannot_be_found_says_why(send):
    with pytest.raises(Refused, match=r"model\.invalid has no route.*\"routes\" in the machine's settings"):
        send("https://model.invalid/")
    with pytest.raises(Refused, match=r"unknown\.test could not be reached: \w"):
        send("https://unknown.test/")


def test_the_environment_is_not_asked(send, server, proxy, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text(f"machine site.test login me password {SECRET}")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("http_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    send()
    assert not proxy.tunnels
    assert "Authorization" not in server.requests[0].headers


def test_the_company_proxy_gets_its_login_and_the_host_does_not(send, server, proxy, tmp_path):
    settings, keys = {"url": proxy.url, "user": "me"}, KeyFiles(tmp_path / "keys")
    with pytest.raises(Refused, match="harness keys set proxy"):
        send(proxy=settings)
    asyncio.run(keys.store(StoredKey(PROXY_PROVIDER.name, "proxy", "PROXY_PASSWORD"), SECRET))
    proxy.login = f"me:{SECRET}"
    assert send(proxy=settings).content == send(proxy=settings | {"noProxy": ["site.test"]}).content == b"hello"
    assert proxy.tunnels == ["site.test:80"]
    assert "Proxy-Authorization" not in server.requests[0].headers
    proxy.login = "me:another"
    with pytest.raises(Refused, match=r"refused the login \(407\)\.$"):
        send(proxy=settings)


def test_behind_a_proxy_only_an_outside_name_may_be_unknown_here(send, proxy, world):
    world.names["inside.test"] = ["10.0.0.1"]
    for host in ("inside.test", "wiki", "wiki.corp"):
        with pytest.raises(Refused, match="Only public hosts"):
            send(f"http://{host}/", proxy={"url": proxy.url})
    send("http://unknown.test/", proxy={"url": proxy.url})
    assert proxy.tunnels == ["unknown.test:80"]


def test_the_deadline_ends_a_body_that_drips(send, server):
    pause = threading.Event()
    server.handler = lambda request: Response(body=(b"x" for _ in range(500) if not pause.wait(0.01)))
    with pytest.raises(Refused, match="did not finish answering in time"):
        send(seconds=0.1)


def test_the_deadline_ends_a_lookup_that_hangs(send, monkeypatch):
    release, ended = threading.Event(), []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: ended.append(release.wait(20)) or [])
    with pytest.raises(Refused, match="in time"):
        send(seconds=0.05)
    assert not ended
    release.set()


def test_an_async_handler_can_send(send):
    async def handler():
        return send()

    assert asyncio.run(handler()).content == b"hello"


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("identity", bytes),
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:7]) + gzip.compress(data[7:])),
        ("deflate", zlib.compress),
    ],
)
def test_a_body_is_cut_only_past_the_most(send, server, coding, pack):
    for size in (1000, 1001):
        packed = pack(b"x" * size)
        server.handler = lambda _, data=packed: Response(200, {"Content-Encoding": coding}, [data[:9], data[9:]])
        reply = send()
        assert (reply.content, reply.cut) == (b"x" * 1000, size > 1000)


def test_an_endless_body_is_cut(send, server):
    server.handler = lambda request: Response(body=itertools.repeat(b"x" * 300))
    assert send(seconds=5).cut


def test_a_small_body_that_expands_takes_little_memory(send, server):
    packed = gzip.compress(bytes(20_000_000))
    server.handler = lambda request: Response(200, {"Content-Encoding": "gzip"}, packed)
    tracemalloc.start()
    try:
        assert send().cut
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Raw(b""), "broke off"),
        (Raw(f"{SECRET}\r\n\r\n".encode()), "did not speak HTTP"),
        (Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"), "broke off"),
        (Response(200, {"Content-Encoding": "gzip"}, b"not packed"), "damaged"),
        (Response(200, {"Content-Encoding": "gzip"}, gzip.compress(b"hello", mtime=0)[:-6]), "damaged"),
        (Response(200, {"Content-Encoding": SECRET}, b"?"), "Only gzip"),
    ],
)
def test_a_broken_reply_is_refused_without_quoting_it(send, server, answer, cause):
    server.handler = lambda request: answer
    with pytest.raises(Refused, match=cause) as refusal:
        send()
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("value", [f"{SECRET}\r\nX-More: 1", f"{SECRET}é", f"{SECRET}\n"])
def test_a_bad_header_is_refused_without_its_value(send, world, value):
    with pytest.raises(Refused, match="a header can't be sent") as refusal:
        send(headers={"authorization": value})
    assert SECRET not in str(refusal.value)
    assert not world.dialled

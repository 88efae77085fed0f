import socket
import subprocess

import httpx
import pytest

from razzou_harness.sandbox.local.proxy.server import MAX_CONNECTIONS, MAX_STRANGERS
from tests.support.upstream import Response, Upstream


def test_curl_reads_a_listed_host_with_a_long_name(sandbox, upstream):
    upstream.handler = lambda request: Response(body=b"hello")
    command = [
        "curl",
        "-qsS",
        "--proxy",
        sandbox.proxy_url,
        "--cacert",
        sandbox.ca_file,
        f"https://{sandbox.long_host}/",
    ]
    assert subprocess.run(command, env={}, capture_output=True, check=True).stdout == b"hello"
    assert upstream.requests[0].headers["Host"] == sandbox.long_host


@pytest.mark.parametrize(
    "authority", ["unlisted.test:443", "read.test:8443", "key.test:22", "wild.test:443", "a/b:443"]
)
def test_an_unlisted_host_or_port_gets_no_tunnel_even_with_a_route(sandbox, authority):
    assert sandbox.ask_for_tunnel(authority)[1].startswith(b"HTTP/1.1 403")
    assert sandbox.refusals() == [(authority, "policy_denied", 1)]


def test_a_write_to_a_read_only_host_is_refused_explained_and_tallied(sandbox, upstream):
    for _ in range(2):
        response = sandbox.http.post("https://read.test/a?token=1", content=bytes(3_000_000))
    assert (response.status_code, response.json()["error"]) == (403, "policy_denied")
    assert "owner" in response.json()["detail"]
    assert sandbox.refusals() == [("POST read.test/a", "policy_denied", 2)]
    assert upstream.requests == []


def test_git_may_fetch_but_not_push(sandbox, upstream):
    assert sandbox.http.post("https://git.test/o/r.git/git-upload-pack").status_code == 200
    assert sandbox.http.post("https://git.test/o/r.git/git-receive-pack").status_code == 403
    assert len(upstream.requests) == 1


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("GET / HTTP/1.1\r\nHost: open.test", 403),
        ("GET / HTTP/1.1\r\nHost: read.test:8443", 403),
        ("GET https://open.test/ HTTP/1.1\r\nHost: read.test", 403),
        ("GET http://read.test/ HTTP/1.1\r\nHost: read.test", 403),
        ("GET / HTTP/1.0", 403),
        ("GET /a/%2e%2e/b HTTP/1.1\r\nHost: read.test", 403),
        ("GET / HTTP/1.1\r\nHost: read.test\r\nUpgrade: websocket", 403),
        ("GET / HTTP/1.1\r\nHost: read.test\r\nX-HTTP-Method-Override: DELETE", 403),
        ("GET / HTTP/1.1\r\nHost: read.test\r\nContent-Length: 5", 403),
        ("GET / HTTP/1.1\r\nHost: read.test\r\nContent-Length: 5\r\nTransfer-Encoding: chunked", 400),
        ("GET / HTTP/1.1\r\nHost: read.test\r\nHost: open.test", 400),
    ],
)
def test_a_request_that_could_be_read_as_another_never_reaches_the_host(sandbox, upstream, head, status):
    assert sandbox.exchange("read.test", f"{head}\r\nConnection: close\r\n\r\n0\r\n\r\n").startswith(
        b"HTTP/1.1 %d" % status
    )
    assert upstream.requests == []


def test_a_tunnel_inside_a_tunnel_is_refused_where_any_method_is_allowed(sandbox):
    assert sandbox.exchange("open.test", "CONNECT / HTTP/1.1\r\nHost: open.test\r\n\r\n").startswith(b"HTTP/1.1 403")


def test_a_head_with_no_end_is_refused(sandbox):
    tunnel = sandbox.tunnel("read.test")
    tunnel.sendall(b"GET / HTTP/1.1\r\nHost: read.test\r\nX: " + b"x" * 70_000)
    assert tunnel.recv(4096).startswith(b"HTTP/1.1 431")


def test_each_pipelined_request_is_judged(sandbox, upstream):
    requests = [f"{method} https://read.test/a HTTP/1.1\r\nHost: READ.test:443\r\n\r\n" for method in ("GET", "PUT")]
    answers = sandbox.exchange("read.test", "".join(requests))
    assert answers.startswith(b"HTTP/1.1 200")
    assert b"HTTP/1.1 403" in answers
    assert [(request.method, request.target) for request in upstream.requests] == [("GET", "/a")]


def test_connection_headers_are_dropped_but_cannot_remove_the_framing(sandbox, upstream):
    headers = {"Connection": "content-length, x-hop", "X-Hop": "1", "Proxy-Authorization": "x"}
    sandbox.http.post("https://open.test/", headers=headers, content=b"body")
    [request] = upstream.requests
    assert request.body == b"body"
    assert not any(name in request.headers for name in headers)


def test_plain_http_is_refused_with_a_reason(sandbox):
    assert "https://" in sandbox.http.get("http://read.test/a").json()["detail"]
    assert sandbox.refusals() == [("read.test:80", "policy_denied", 1)]


def test_a_name_that_resolves_to_loopback_is_refused_though_private(sandbox, upstream):
    endpoint = {"host": "localhost", "port": upstream.port, "access": "full"}
    sandbox.regrant(policy={"network_policies": {"x": {"endpoints": [endpoint]}}}, private_hosts=["localhost"])
    assert sandbox.http.get(f"https://localhost:{upstream.port}/").json()["error"] == "ssrf_denied"
    assert sandbox.refusals() == [(f"localhost:{upstream.port}", "ssrf_denied", 1)]


@pytest.mark.parametrize(("names", "trusted"), [(["127.0.0.1"], False), (["read.test"], True)])
def test_a_certificate_must_be_trusted_and_name_the_routes_host(sandbox, upstream, tmp_path, names, trusted):
    with Upstream(tls_folder=tmp_path, names=names) as other:
        sandbox.regrant(routes={"read.test": {"url": other.url, "ca": (other if trusted else upstream).ca_file}})
        response = sandbox.http.get("https://read.test/")
    assert (response.status_code, response.json()["error"], other.requests) == (502, "upstream_unreachable", [])


def test_a_host_that_is_down_is_a_502_and_no_refusal(sandbox):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        sandbox.regrant(routes={"read.test": {"url": f"http://127.0.0.1:{unlistening.getsockname()[1]}", "ca": None}})
        assert sandbox.http.get("https://read.test/").status_code == 502
    assert sandbox.refusals() == []


def test_a_changed_route_takes_effect_with_its_prefix_on_an_open_tunnel(sandbox):
    sandbox.http.get("https://read.test/")
    with Upstream() as plain:
        sandbox.regrant(routes={"read.test": {"url": f"{plain.url}/base/", "ca": None}})
        sandbox.http.get("https://read.test/a?b")
    assert [(request.target, request.headers["Host"]) for request in plain.requests] == [("/base/a?b", "read.test")]


def test_a_token_that_is_no_grants_own_name_opens_nothing(sandbox):
    for token in (f"../grants/{sandbox.token}", sandbox.token[:25] + "0" * 40):
        assert sandbox.ask_for_tunnel("read.test:443", token)[1].startswith(b"HTTP/1.1 403")


def test_revoking_ends_an_open_tunnel_and_leaves_no_tally(sandbox, make_sandbox):
    other = make_sandbox(sandbox.proxy)
    sandbox.http.post("https://read.test/")
    assert sandbox.http.get("https://read.test/").status_code == 200
    assert other.refusals() == []
    for _ in range(2):
        sandbox.proxy.revoke(sandbox.name)
    assert sandbox.http.get("https://read.test/").status_code == 403
    with pytest.raises(httpx.ProxyError):
        sandbox.http.get("https://read.test/")
    assert sandbox.refusals() == []
    assert other.http.get("https://read.test/").status_code == 200


def test_a_tally_keeps_a_hundred_kinds_and_goes_on_counting_them(sandbox):
    for number in (*range(101), 0):
        sandbox.ask_for_tunnel(f"host-{number}.test:443")[0].close()
    assert len(sandbox.refusals()) == 100
    assert sandbox.refusals()[0] == ("host-0.test:443", "policy_denied", 2)


def test_one_sandbox_cannot_take_every_connection(sandbox, make_sandbox):
    for _ in range(MAX_CONNECTIONS):
        assert sandbox.ask_for_tunnel("read.test:443")[1].startswith(b"HTTP/1.1 200")
    assert sandbox.ask_for_tunnel("read.test:443")[1].startswith(b"HTTP/1.1 503")
    assert make_sandbox(sandbox.proxy).http.get("https://read.test/").status_code == 200


def test_connections_with_no_token_push_out_only_each_other(sandbox):
    tunnel = sandbox.tunnel("read.test")
    strangers = [sandbox.connect(b"") for _ in range(MAX_STRANGERS + 1)]
    strangers[0].settimeout(10)
    assert strangers[0].recv(1) == b""
    tunnel.sendall(b"GET / HTTP/1.1\r\nHost: read.test\r\n\r\n")
    assert tunnel.recv(4096).startswith(b"HTTP/1.1 200")

import json
import socket
import ssl
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest

from razzou_harness.files import socket_address
from razzou_harness.sandbox.local.proxy.handle import Proxy
from tests.support.upstream import Upstream

GIT_RULES = [{"allow": {"method": "GET", "path": "**"}}, {"allow": {"method": "POST", "path": "/*/*/git-upload-pack"}}]
LONG_HOST = f"{'a' * 63}.{'b' * 63}.wild.test"
ENDPOINTS = [
    {"host": "read.test", "port": 443, "access": "read-only"},
    {"host": "open.test", "port": 443, "access": "full"},
    {"host": "git.test", "port": 443, "rules": GIT_RULES},
    {"host": "**.wild.test", "port": 443, "access": "read-only"},
]


class Sandbox:
    """What the proxy sees of one: a grant, and a relay that sends its token. Every host is routed to `upstream`."""

    placeholder = "openshell:resolve:env:API_KEY"
    secret = 'made-up/s3cret+"key"=='
    long_host = LONG_HOST

    def __init__(self, proxy, upstream, folder, cleanup):
        self.proxy, self.upstream, self.name, self._cleanup = proxy, upstream, folder.name, cleanup
        self.key_file = folder / "key.json"
        self.store_key(self.secret)
        hosts = ("read.test", "open.test", "git.test", "key.test", "unlisted.test", LONG_HOST)
        self.grant = {
            "sandbox": self.name,
            "policy": {"network_policies": {"all": {"endpoints": ENDPOINTS}}},
            "credentials": [{"placeholder": self.placeholder, "host": "key.test", "key_file": str(self.key_file)}],
            "routes": dict.fromkeys(hosts, upstream.route),
            "private_hosts": [],
        }
        self.token = proxy.grant(self.grant)
        self.ca_file = str(proxy.public / "ca.pem")
        self.tls = ssl.create_default_context(cafile=self.ca_file)
        self.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._relay, args=(listener,), daemon=True).start()
        self.proxy_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.http = cleanup.enter_context(
            httpx.Client(proxy=self.proxy_url, verify=self.tls, trust_env=False, timeout=30)
        )

    def regrant(self, **changes):
        self.proxy.grant(self.grant | changes)

    def store_key(self, secret, host="key.test"):
        self.key_file.write_text(json.dumps({"version": 1, "host": host, "variable": "API_KEY", "secret": secret}))

    def refusals(self):
        return [(each["target"], each["reason"], each["count"]) for each in self.proxy.refusals(self.name)]

    def connect(self, first_bytes=None):
        connection = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
        with socket_address(self.proxy.public / "proxy.sock") as address:
            connection.connect(address)
        connection.settimeout(30)
        connection.sendall(f"{self.token}\n".encode() if first_bytes is None else first_bytes)
        return connection

    def ask_for_tunnel(self, authority, token=None):
        connection = self.connect(f"{token or self.token}\nCONNECT {authority} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        return connection, connection.recv(4096)

    def tunnel(self, host, port=443):
        connection, answer = self.ask_for_tunnel(f"{host}:{port}")
        assert answer.startswith(b"HTTP/1.1 200")
        return self._cleanup.enter_context(self.tls.wrap_socket(connection, server_hostname=host))

    def exchange(self, host, request, port=443):
        """Sends bytes through a tunnel, and returns all that comes back until the proxy closes it."""
        tunnel = self.tunnel(host, port)
        tunnel.sendall(request.encode())
        return tunnel.makefile("rb").read()

    def _relay(self, listener):
        with suppress(OSError):
            while True:
                client, proxy = self._cleanup.enter_context(listener.accept()[0]), self.connect()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in ((client, proxy), (proxy, client)):
                    threading.Thread(target=_copy, args=ends, daemon=True).start()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture(scope="session")
def shared_proxy(tmp_path_factory):
    proxy = Proxy(tmp_path_factory.mktemp("proxy") / "state")
    proxy.ensure()
    yield proxy
    proxy.stop()
    assert (proxy.public.parent / "proxy.log").read_text() == "", "the proxy met an exception it did not expect"


@pytest.fixture
def upstream(tmp_path):
    with Upstream(tls_folder=tmp_path) as server:
        yield server


@pytest.fixture
def make_sandbox(upstream, tmp_path_factory):
    with ExitStack() as cleanup:
        yield lambda proxy: Sandbox(proxy, upstream, tmp_path_factory.mktemp("sandbox"), cleanup)


@pytest.fixture
def sandbox(make_sandbox, shared_proxy):
    return make_sandbox(shared_proxy)

"""A loopback HTTP(S) server that records its requests and answers them with a function.

with Upstream(lambda request: Response(body=b"hi"), tls_folder=tmp_path) as server:
    routes = {"api.test": server.route}
"""

import socket
import ssl
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme


@dataclass
class Request:
    method: str
    target: str  # the path and query, as sent
    headers: Message  # names ignore case
    body: bytes
    connection: int  # the same for requests that shared one

    @property
    def path(self):
        return self.target.partition("?")[0]


@dataclass
class Response:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | Iterable[bytes] = b""  # an iterable is streamed, one chunk for each item


@dataclass
class Raw:
    """Bytes to send as they are, after which the connection is dropped."""

    data: bytes
    end_tls: bool = False  # say goodbye first, as a server that has finished does


class Upstream:
    """Speaks HTTPS if given a `tls_folder` for its CA file, with a certificate for `names`."""

    def __init__(self, handler=lambda request: Response(), *, tls_folder=None, names=("127.0.0.1", "localhost")):
        self.handler = handler
        self.requests = []
        self._connections = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(128)
        self._server.upstream = self
        self.port = self._server.server_port
        self.url = f"{'https' if tls_folder else 'http'}://127.0.0.1:{self.port}"
        self.ca_file = self._tls = None
        if tls_folder:
            authority = trustme.CA()
            self.ca_file = str(tls_folder / f"upstream-{self.port}.pem")
            authority.cert_pem.write_to_path(self.ca_file)
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(*names).configure_cert(self._tls)
        self.route = {"url": self.url, "ca": self.ca_file}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.upstream = self.server.upstream
        if self.upstream._tls:
            self.request = self.upstream._tls.wrap_socket(self.request, server_side=True, do_handshake_on_connect=False)
        self.upstream._connections.append(self.request)
        super().setup()

    def handle(self):
        with self.request, suppress(OSError):
            super().handle()

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def _serve(self):
        request = Request(self.command, self.path, self.headers, self._read_body(), id(self.request))
        self.upstream.requests.append(request)
        response = self.upstream.handler(request)
        if isinstance(response, Raw):
            self.close_connection = True
            self.wfile.write(response.data)
            if response.end_tls:
                self.request.unwrap()
            return
        whole = isinstance(response.body, bytes)
        framing = {"Content-Length": str(len(response.body))} if whole else {"Transfer-Encoding": "chunked"}
        self.send_response(response.status)
        for name, value in (framing | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if whole:
            self.wfile.write(response.body)
            return
        for chunk in filter(None, response.body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while True:
            if not (line := self.rfile.readline()):
                raise ConnectionResetError
            chunks.append(self.rfile.read(int(line, 16)))
            self.rfile.readline()
            if not chunks[-1]:
                return b"".join(chunks)

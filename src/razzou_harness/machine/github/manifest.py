"""Makes the App from a manifest. GitHub takes one only from a browser, so a page on loopback hands it over."""

import json
import os
import queue
import re
import secrets
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from razzou_harness.design.problems import show
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.forge.contract import ForgeDown
from razzou_harness.forge.github.api import Shape
from razzou_harness.forge.github.credentials import App, save_app
from razzou_harness.forge.github.logins import UserToken
from razzou_harness.machine.github.app import PERMISSIONS
from razzou_harness.machine.github.link import checked_org
from razzou_harness.machine.github.repository import Account, optional
from razzou_harness.machine.github.session import Session

LIMIT_SEC = 15 * 60
_NAME_LENGTH = 34  # GitHub's limit


class _Converted(Shape):
    id: int
    slug: str
    name: str
    owner: Account
    html_url: str
    pem: str


def default_name(account: str) -> str:
    return f"{account[: _NAME_LENGTH - len('-harness')]}-harness"


class _Server(ThreadingHTTPServer):
    def __init__(self, site_url: str, org: str | None, name: str | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.state, self.entrance = secrets.token_urlsafe(24), f"/{secrets.token_urlsafe(12)}"
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.codes: queue.SimpleQueue[tuple[str, queue.SimpleQueue[str], threading.Event]] = queue.SimpleQueue()
        manifest = {
            **({"name": name} if name else {}),
            "url": f"{site_url}/{org or ''}",
            "description": "Pushes the harness's branches, and opens their pull requests.",
            "public": False,
            "hook_attributes": {"url": site_url, "active": False},
            "redirect_url": f"{self.url}/created",
            "default_permissions": PERMISSIONS,
        }
        action = f"{site_url}{f'/organizations/{org}' * bool(org)}/settings/apps/new?state={self.state}"
        self.form = (
            f'<form method="post" action="{escape(action)}">'
            f'<input type="hidden" name="manifest" value="{escape(json.dumps(manifest))}">'
            "<p>GitHub will ask you to confirm the App's name. Its key comes back to this machine alone.</p>"
            "<button>Go to GitHub</button></form>"
        )

    def handle_error(self, *_: object) -> None:
        """A browser that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        ours = secrets.compare_digest(query.get("state", "").encode(), self.server.state.encode())
        if secrets.compare_digest(url.path.encode(), self.server.entrance.encode()):
            self._reply(200, self.server.form)
        elif url.path == "/created" and ours and re.fullmatch(r"[\w-]+", query.get("code", ""), re.ASCII):
            pages, sent = queue.SimpleQueue[str](), threading.Event()
            self.server.codes.put((query["code"], pages, sent))
            self._reply(200, pages.get(timeout=120))
            sent.set()
        else:
            self._reply(404, "<p>This isn't the address that the harness printed, nor GitHub's answer to it.</p>")

    def _reply(self, status: int, body: str) -> None:
        page = f"<!doctype html><title>The harness's GitHub App</title>{body}".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_: Any) -> None:
        """A request's line holds the code, which is worth the App's key."""


def create_app(session: Session, org: str | None, name: str | None, say: Callable[[str], None]) -> App:
    """With no `org`, in the personal account. With no `name` either, GitHub's page asks for one."""
    if org is not None:
        checked_org(org)
        name = default_name(org) if name is None else name
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= _NAME_LENGTH):
        raise InvalidInput(f"--name: {show(name)} is no name for an App. Give 1 to {_NAME_LENGTH} characters.")
    _refuse_second(session)
    session.folder.mkdir(0o700, parents=True, exist_ok=True)
    if not os.access(session.folder, os.W_OK):  # GitHub hands the key over only once
        raise HarnessError(f"The App's key couldn't be stored: {session.folder} can't be written.")
    with _Server(session.site.url, org, name) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            address, port = server.url + server.entrance, server.server_port
            say(
                f"Open this in a browser, within {LIMIT_SEC // 60} minutes:\n  {address}\n"
                f"If the browser is on another machine, first run there: ssh -N -L {port}:127.0.0.1:{port} <this one>"
            )
            _open_browser(address)
            return _await_app(session, server, say)
        finally:
            server.shutdown()


def _refuse_second(session: Session) -> None:
    if any((session.folder / file).exists() for file in ("app.json", "app.pem")):
        raise HarnessError(
            f"An App is stored already, and `harness github-app check` shows it. To make another, move app.json and "
            f"app.pem out of {session.folder}; projects that name the old one then stop."
        )


def _open_browser(address: str) -> None:
    """Not a browser for the terminal, which would take this one over."""
    if sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


def _await_app(session: Session, server: _Server, say: Callable[[str], None]) -> App:
    deadline = time.monotonic() + LIMIT_SEC
    with suppress(queue.Empty):
        while True:
            code, pages, sent = server.codes.get(timeout=max(0, deadline - time.monotonic()))
            page = "<p>That failed. The terminal says why.</p>"
            try:
                app = _convert(session, code)
                link = escape(app.install_page(session.site.url))
                page = f'<p>{escape(app.name)} is stored. Now <a href="{link}">install it</a> on your repository.</p>'
                return app
            except ForgeDown as error:  # the code is good for an hour
                page = f"<p>{escape(str(error))} Reload this page to try again.</p>"
                say(f"{error} Reload the page to try again.")
            finally:
                pages.put(page)
                sent.wait(2)
    raise HarnessError(
        f"No App came back in {LIMIT_SEC // 60} minutes. If GitHub made one, delete it there. Then run this again."
    )


def _convert(session: Session, code: str) -> App:
    _refuse_second(session)  # another command may have stored one meanwhile
    call = session.api(UserToken(None)).write("POST", f"/app-manifests/{code}/conversions", shape=_Converted)
    if not (made := session.run(optional(call))):
        raise HarnessError("GitHub no longer has that App's key. Delete the App there, and run this again.")
    app = App(made.id, made.slug, made.name, made.owner.login, made.html_url, made.pem)
    save_app(session.folder, app)
    return app

"""Sends a request to a running daemon."""

from contextlib import suppress
from dataclasses import asdict

from razzou_harness.api.project import RESTART, Project
from razzou_harness.api.reader import Json
from razzou_harness.api.requests import ERRORS, LENIENT, Request, route
from razzou_harness.errors import HarnessError
from razzou_harness.files import socket_address


class CutShort(HarnessError):
    """The request may have taken effect, or not."""


def send(project: Project, request: Request) -> str | None:
    """The daemon's message, or None if no daemon listens."""
    reply = call(project, "POST", route(type(request)), asdict(request), LENIENT)
    return None if reply is None else str(reply["message"])


def live_status(project: Project) -> Json | None:
    """The status, with `idle` and `busy`. None if no daemon answers."""
    with suppress(CutShort):
        return call(project, "GET", "/v1/status", None)
    return None


def call(project: Project, method: str, path: str, body: Json | None, headers: Json | None = None) -> Json | None:
    """None if no daemon listens."""
    if not (daemon := project.daemon()):
        return None
    import httpx

    try:
        with socket_address(project.socket) as address:
            transport = httpx.HTTPTransport(uds=address, verify=False)  # no TLS here; skips loading the CA bundle
            # A merge takes as long as its checks do.
            with httpx.Client(transport=transport, trust_env=False, timeout=httpx.Timeout(30, read=None)) as client:
                response = client.request(method, f"http://harness{path}", json=body, headers=headers)
    except httpx.ConnectError:
        return None
    except httpx.TransportError:
        raise CutShort("The daemon stopped before it answered. `harness status` shows how far it got.") from None
    if response.status_code == 404:
        raise HarnessError(f"The running daemon is of version {daemon.version}, which can't do that. {RESTART}")
    if response.is_error:
        raise ERRORS.get(response.status_code, HarnessError)(response.json()["error"])
    return dict(response.json())

"""Going out through a company's HTTP proxy."""

from dataclasses import dataclass
from ipaddress import ip_address, ip_network

import h11

from razzou_harness.network.addresses import bracketed, is_address
from razzou_harness.sandbox.local.proxy.channel import Channel
from razzou_harness.sandbox.local.proxy.grant import PROXY_KEY, CompanyProxy
from razzou_harness.sandbox.local.proxy.keys import authorization
from razzou_harness.sandbox.local.proxy.peer import Peer
from razzou_harness.sandbox.local.proxy.refusal import Refusal, Unreachable


@dataclass(frozen=True)
class Via:
    host: str
    port: int
    ca: str | None
    user: str | None
    key_file: str

    def login(self) -> bytes | None:
        try:
            return authorization({"user": self.user, "key_file": self.key_file}, PROXY_KEY) if self.user else None
        except Refusal:
            raise self.failure("has no stored password: run `harness keys set proxy`", "proxy_login") from None

    def failure(self, what: str, tally: str = "proxy_unreachable") -> Unreachable:
        return Unreachable(f"The company proxy in the machine's settings {what}.", tally)


def via_for(proxy: CompanyProxy | None, host: str) -> Via | None:
    if proxy is None or is_exempt(host, proxy["no_proxy"]):
        return None
    login = proxy["login"] or {"user": None, "key_file": ""}
    return Via(proxy["host"], proxy["port"], proxy["ca"], login["user"], login["key_file"])


def is_exempt(host: str, entries: list[str]) -> bool:
    """Whether it is this machine, or `noProxy` covers it."""
    if is_address(host):
        address = ip_address(host)
        return address.is_loopback or any(address in ip_network(entry) for entry in entries if "/" in entry)
    return any(f".{host}".endswith(f".{domain}") for domain in ("localhost", *entries))


async def open_tunnel(channel: Channel, via: Via, host: str, port: int) -> None:
    """Of the proxy's answer only the status is passed on, since an error page may quote the login."""
    peer, authority = Peer(channel, h11.CLIENT), f"{bracketed(host)}:{port}".encode()
    headers = [(b"Host", authority), *([(b"Proxy-Authorization", login)] if (login := via.login()) else [])]
    try:
        await peer.send(h11.Request(method="CONNECT", target=authority, headers=headers))
        await peer.send(h11.EndOfMessage())
        while isinstance(answer := await peer.receive(), h11.InformationalResponse):
            pass
    except (OSError, h11.RemoteProtocolError):
        answer = None
    if not isinstance(answer, h11.Response):
        raise via.failure("closed the connection, or did not speak HTTP")
    if (status := answer.status_code) == 407:
        raise via.failure("refused the login (407)" if via.user else "wants a login (407)", "proxy_login")
    if status >= 500:
        raise via.failure(f"could not reach this host ({status})", "proxy_failed")
    if status >= 300:
        raise via.failure(f"refused this host ({status})", "proxy_refused")

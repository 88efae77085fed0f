"""Where a host function's request goes, and a connection to there.

The steps are the sandbox proxy's. Unlike a sandbox, a function may reach the loopback if its policy names that.
"""

import re
import socket
import ssl
import sys
from dataclasses import replace
from ipaddress import ip_network

from razzou_harness.errors import HarnessError
from razzou_harness.functions.context import Unsent
from razzou_harness.machine.settings import Folders, Settings
from razzou_harness.network.addresses import bracketed, is_address
from razzou_harness.sandbox.local.keys import KeyFiles
from razzou_harness.sandbox.local.proxy import upstream
from razzou_harness.sandbox.local.proxy.addresses import Network, is_allowed, own_networks
from razzou_harness.sandbox.local.proxy.channel import Channel
from razzou_harness.sandbox.local.proxy.grant import Route
from razzou_harness.sandbox.local.proxy.refusal import Refusal, Unreachable
from razzou_harness.sandbox.local.proxy.upstream import Destination
from razzou_harness.text import one_line

# Its last label is no number: resolvers and proxies differ on which address 0177.1 or 0x7f000001 is.
_NAME = re.compile(r"([a-z0-9_-]+\.)*(?!(\d+|0x[0-9a-f]*)$)[a-z0-9_-]+")


def destination_of(
    scheme: str, host: str, port: int, settings: Settings, folders: Folders, *, public_only: bool
) -> Destination:
    if len(host) > 253 or "%" in host or not (is_address(host) or _NAME.fullmatch(host)):
        raise Unsent(f"{one_line(host, 200)} is neither a host name nor an address in its usual spelling.")
    routes = {route.host: Route(url=route.url, ca=route.ca) for route in settings.routes}
    found = upstream.routed_destination(routes, host, port, private=not public_only)
    if not found.routed:
        if host.endswith(".invalid"):
            raise Unsent(
                f'{host} has no route. The owner adds {{"host": "{host}", "url": "http://127.0.0.1:8080"}}, with '
                "the server's own URL, to \"routes\" in the machine's settings."
            )
        tls, name = scheme == "https", bracketed(host)
        found = replace(found, tls=tls, host_header=name if port == (443 if tls else 80) else f"{name}:{port}")
    if sys.platform == "darwin" and not found.ca:  # where Python may have no authorities
        import certifi

        found = replace(found, extra_ca=certifi.where())
    try:
        return upstream.through(KeyFiles(folders.keys, proxy=settings.proxy).company_proxy(), found)
    except HarnessError as error:
        raise Unsent(str(error)) from None


async def connect(destination: Destination, host: str) -> Channel:
    """`host` is the one that was asked for."""
    whom = f"{host}'s route in the machine's settings" if destination.routed else host
    try:
        return await upstream.open_channel(destination, _vetted)
    except Refusal:
        raise Unsent(f"{host} is an internal name. Only public hosts may be reached.") from None
    except Unreachable as failure:
        raise Unsent(f"{host} could not be reached. {failure.detail}") from None
    except ssl.SSLCertVerificationError as error:
        raise Unsent(f"The certificate of {whom} was not accepted: {error.verify_message}") from None
    except OSError as error:
        raise Unsent(f"{whom} {upstream.not_reached(error)}") from None


def _vetted(addresses: list[str], destination: Destination) -> list[str]:
    if not (destination.routed or destination.private):
        networks = _own_networks()
        if not all(is_allowed(address, private=False, own_networks=networks) for address in addresses):
            raise Unsent(
                f"{destination.host} has an address that is not public, or is on this machine's own network. "
                "Only public hosts may be reached."
            )
    return upstream.reachable(addresses)


def _own_networks() -> list[Network]:
    if hasattr(socket, "AF_NETLINK"):
        return own_networks()
    import ifaddr

    return [
        ip_network((each.ip if isinstance(each.ip, str) else each.ip[0], each.network_prefix), strict=False)
        for adapter in ifaddr.get_adapters()
        for each in adapter.ips
    ]

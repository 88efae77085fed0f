"""Connecting to a host that the policy allows."""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import urlsplit

import h11

from razzou_harness.network.addresses import is_address, owner_may_name
from razzou_harness.sandbox.local.proxy.addresses import is_allowed, own_networks
from razzou_harness.sandbox.local.proxy.channel import Channel
from razzou_harness.sandbox.local.proxy.company import Via, open_tunnel, via_for
from razzou_harness.sandbox.local.proxy.grant import CompanyProxy, Grant, Route, on_this_machine, registry_at
from razzou_harness.sandbox.local.proxy.peer import Peer
from razzou_harness.sandbox.local.proxy.refusal import Refusal, Unreachable
from razzou_harness.sandbox.local.proxy.rules import HTTPS_PORT

_CONNECT_SECONDS = 60
_ADDRESS_SECONDS = 10
_LOOKUP_SECONDS = 3  # behind a company proxy, outside names often get no answer
_UNANSWERED_SECONDS, _MOST_UNANSWERED = 300, 1024
_unanswered: dict[str, float] = {}  # until when
_INSIDE_DOMAINS = ("arpa", "corp", "home", "internal", "intranet", "lan", "local", "localdomain", "localhost")


@dataclass(frozen=True)
class Destination:
    host: str
    port: int
    host_header: str
    private: bool = False
    routed: bool = False
    tls: bool = True
    ca: str | None = None
    prefix: str = ""
    address: str | None = None  # the owner's, in place of looking the name up
    extra_ca: str | None = None
    via: Via | None = None
    tally: str | None = None  # for a failure to connect

    @property
    def extra_cas(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.extra_ca, self.via.ca if self.via else None)))


Vet = Callable[[list[str], Destination], list[str]]  # of a name's addresses, those to use; raises to refuse the name


def find_destination(grant: Grant, host: str, port: int) -> Destination:
    if on_this_machine(grant, host, port):
        return Destination("127.0.0.1", port, f"{host}:{port}", routed=True, tls=False)
    found = routed_destination(grant["routes"], host, port, private=host in grant["private_hosts"])
    if (registry := registry_at(grant, host, port)) and not found.routed:
        address, ca = registry["address"], registry["ca"]
        found = replace(found, private=True, address=address, extra_ca=ca, tally="registry_unreachable")
    return through(grant.get("company_proxy"), found)


def through(proxy: CompanyProxy | None, destination: Destination) -> Destination:
    return destination if destination.address else replace(destination, via=via_for(proxy, destination.host))


def routed_destination(
    routes: Mapping[str, Route], host: str, port: int = HTTPS_PORT, *, private: bool = False
) -> Destination:
    authority = host if port == HTTPS_PORT else f"{host}:{port}"
    if (route := routes.get(host)) is None:
        return Destination(host, port, authority, private=private)
    url = urlsplit(route["url"])
    if url.scheme not in ("http", "https") or not url.hostname:
        raise Unreachable("This host's route in the machine's settings is not an http or https URL.")
    tls = url.scheme == "https"
    return Destination(
        url.hostname,
        url.port or (HTTPS_PORT if tls else 80),
        authority if is_address(url.hostname) or url.hostname == "localhost" else url.netloc.rpartition("@")[2],
        routed=True,
        tls=tls,
        ca=route.get("ca"),
        prefix=url.path.rstrip("/"),
    )


async def connect(destination: Destination) -> Peer:
    """For a sandbox. Raises a Failure."""
    try:
        return Peer(await open_channel(destination, _for_sandboxes, _CONNECT_SECONDS), h11.CLIENT)
    except ssl.SSLCertVerificationError as error:
        tally = "registry_certificate" if destination.tally else "proxy_certificate" if destination.via else None
        raise Unreachable(f"The host's certificate was not accepted: {error.verify_message}", tally) from None
    except OSError as error:
        raise Unreachable(f"The host {not_reached(error)}", destination.tally) from None


async def open_channel(destination: Destination, vet: Vet, seconds: float | None = None) -> Channel:
    """Raises `Refusal` for an internal name, `Unreachable` if the company proxy fails, and OSError if the host does."""
    via, awaited = destination.via, None
    try:
        async with asyncio.timeout(seconds):
            if via:
                await _vet_for_proxy(destination, vet)
                awaited = via
                addresses, port = reachable(await _resolve(via.host)), via.port
            elif destination.address:
                addresses, port = reachable([destination.address]), destination.port
            else:
                addresses, port = vet(await _resolve(destination.host), destination), destination.port
            channel = Channel(await _open_socket(addresses, port))
            with ExitStack() as on_failure:
                on_failure.callback(channel.close)
                if via:
                    await open_tunnel(channel, via, destination.host, destination.port)
                    awaited = None
                if destination.tls:
                    await channel.start_tls(_context_for(destination), server_name=destination.host)
                on_failure.pop_all()
    except OSError as error:
        if awaited:
            raise awaited.failure(not_reached(error)) from None
        raise
    return channel


def not_reached(error: OSError) -> str:
    return f"could not be reached: {error.strerror or type(error).__name__}"


async def _vet_for_proxy(destination: Destination, vet: Vet) -> None:
    """The company proxy looks the name up again, so our own look is all the guard there can be."""
    if not destination.routed:
        domain, _, last = destination.host.rpartition(".")
        if addresses := await _known_addresses(destination.host):
            vet(addresses, destination)
        elif not destination.private and (not domain or last in _INSIDE_DOMAINS):
            raise Refusal("This name is an internal one, which sandboxes may not reach.", "ssrf_denied")


async def _known_addresses(host: str) -> list[str]:
    """A name that got no answer isn't asked for again for a while, or each model call would wait for it."""
    if time.monotonic() < _unanswered.get(host, 0):
        return []
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            return await _resolve(host)
    except TimeoutError:
        if len(_unanswered) >= _MOST_UNANSWERED:
            _unanswered.clear()
        _unanswered[host] = time.monotonic() + _UNANSWERED_SECONDS
    except OSError:
        pass
    return []


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    # IPv4 first: where IPv6 is broken it hangs, and where IPv4 is missing it fails at once.
    return sorted((str(entry[4][0]) for entry in found), key=lambda address: ":" in address)


def _for_sandboxes(addresses: list[str], destination: Destination) -> list[str]:
    if not destination.routed:
        networks = own_networks()
        if not all(is_allowed(address, private=destination.private, own_networks=networks) for address in addresses):
            raise Refusal("This name resolves to an address that sandboxes may not reach.", "ssrf_denied")
    return addresses


def reachable(addresses: list[str]) -> list[str]:
    """Those that the owner may name. Raises OSError if there is none."""
    if allowed := [address for address in addresses if owner_may_name(address)]:
        return allowed
    raise OSError(0, "its address is link-local or a cloud's metadata")


async def _open_socket(addresses: list[str], port: int) -> socket.socket:
    failure = OSError()
    for address in addresses:
        try:
            with ExitStack() as on_failure:
                connection = on_failure.enter_context(
                    socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
                )
                connection.setblocking(False)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Routers forget a silent connection long before a model has finished thinking.
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                if hasattr(socket, "TCP_KEEPIDLE"):  # host functions run on macOS too
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
                async with asyncio.timeout(_ADDRESS_SECONDS):
                    await asyncio.get_running_loop().sock_connect(connection, (address, port))
                on_failure.pop_all()
                return connection
        except OSError as error:
            failure = OSError(error.errno, os.strerror(error.errno)) if error.errno else error  # without the address
    raise failure


def _context_for(destination: Destination) -> ssl.SSLContext:
    versions = tuple(os.stat(file).st_mtime_ns for file in (destination.ca, *destination.extra_cas) if file)
    return _client_context(destination.ca, destination.extra_cas, versions)


@lru_cache(maxsize=16)
def _client_context(ca: str | None, extra: tuple[str, ...], _versions: object) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca)
    for file in extra:
        context.load_verify_locations(file)
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.set_alpn_protocols(["http/1.1"])
    return context

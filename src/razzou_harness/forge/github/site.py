"""Which GitHub this machine talks to, and how it gets there. `machine.settings.github_site` makes one."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from razzou_harness.network.addresses import is_address


class Time(NamedTuple):
    now: Callable[[], float] = time.time
    sleep: Callable[[float], Awaitable[object]] = asyncio.sleep


REAL_TIME = Time()


@dataclass(frozen=True)
class Site:
    url: str  # like api_url, with no slash at the end
    api_url: str
    authorities: tuple[str, ...] = ()  # PEM files, trusted beside the system's
    proxy_for: Callable[[str], str | None] = lambda _: None  # by host. The URL may hold a password: never show it

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_local(self) -> bool:
        return all(is_loopback(urlsplit(url).hostname or "") for url in (self.url, self.api_url))


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if is_address(host) else host == "localhost"


def is_cloud(host: str) -> bool:
    """GitHub runs it, unlike an Enterprise Server."""
    return host == "github.com" or host.endswith(".ghe.com")


def api_url_of(url: str) -> str:
    host = urlsplit(url).hostname or ""
    return f"https://api.{host}" if is_cloud(host) else f"{url}/api/v3"


def origin(url: str) -> tuple[str, str | None, int]:
    """A login goes only to the origin that it is for."""
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return "", None, 0


def is_private_way(url: str) -> bool:
    """Nobody can listen in."""
    scheme, host, _ = origin(url)
    return bool(host) and (scheme == "https" or (scheme == "http" and is_loopback(host or "")))

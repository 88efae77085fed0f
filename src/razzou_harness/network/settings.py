"""The network's part of the machine's settings: private registries and a company proxy.

A message here repeats no value that could be a pasted URL, since its login would be in it.
"""

import hashlib
import os
import re
import socket
from contextlib import suppress
from ipaddress import ip_network
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from razzou_harness.design.hosts import MACHINE_HOSTS, unpasted
from razzou_harness.design.problems import Faults, Location, show
from razzou_harness.design.values import Model
from razzou_harness.network.addresses import is_address, owner_may_name

_NAME = re.compile(r"(?=.{1,253}$)([a-z0-9][a-z0-9-]{0,62}\.)*[a-z][a-z0-9-]{0,62}")


def _existing(value: str) -> str:
    path = os.path.expanduser(value)
    if not os.path.isabs(path):
        raise ValueError(f"{show(value)} is not a full path; begin it with / or ~/")
    if not os.path.exists(path):
        raise ValueError(f"{show(value)} does not exist; correct it or remove it")
    return os.path.normpath(path)


def _authorities(path: str) -> str:
    import ssl

    with suppress(OSError):
        if os.path.isfile(path):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
            return path
    raise ValueError(f'{show(path)} is no readable PEM file; name one that holds "-----BEGIN CERTIFICATE-----"')


def _host(value: str) -> str:
    host = re.split("[/:?#]", value.strip().lower().rpartition("://")[2].rpartition("@")[2])[0].removesuffix(".")
    if is_address(host) or is_address(value.strip("[]")):
        raise ValueError('is an IP address; give the name on the registry\'s certificate, and put this in "address"')
    if host in MACHINE_HOSTS or host.rpartition(".")[2] == "localhost":
        raise ValueError('means another machine in a sandbox; use a name of its own, with "address": "127.0.0.1"')
    if not _NAME.fullmatch(host):
        raise ValueError('is not a host name; use one like "packages.example.com", with no wildcard')
    if host != unpasted(value):
        raise ValueError(f"takes the name alone; use {show(host)}, and the other fields for the rest")
    return host


def _address(value: str) -> str:
    if not is_address(value) or "%" in value:
        raise ValueError('is not an IP address; write one like "10.0.0.5", or remove it to have the name looked up')
    if not owner_may_name(value):
        raise ValueError(f"{show(value)} is link-local, a cloud's metadata or no machine's; give the server's own")
    return value


def _user(value: str) -> str:
    if not re.fullmatch(r"[^\s:]{1,256}", value) or not value.isprintable():
        raise ValueError("must be a user name, with no colon or space; the password is stored with `harness keys set`")
    return value


def _path(value: str) -> str:
    if not re.fullmatch(r"/[\w@%+.~=/-]*", value, re.ASCII) or "/.." in value:
        raise ValueError('must be a path on that host, like "/simple/", with no host, login or query')
    return value.rstrip("/") + "/"


def _scope(value: str) -> str:
    if not re.fullmatch(r"@[a-z0-9][a-z0-9._-]*", value):
        raise ValueError('is not an npm scope; write it like "@acme", in lower case')
    return value


def _proxy_url(value: str) -> str:
    if "@" in value:
        raise ValueError('holds a login; put the name in "user", and store the password with `harness keys set proxy`')
    if not (url := re.fullmatch(r"http://([a-z0-9._-]+|\[[0-9a-f:.]+\]):([0-9]{1,5})/?", value.lower())):
        raise ValueError('must be like "http://proxy.example.com:3128", with a port; https and socks are not supported')
    host = url[1].strip("[]")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # one number is an address too
    if not 0 < int(url[2]) < 65536 or not (is_address(host) or _NAME.fullmatch(host.replace("_", "-"))):
        raise ValueError('has no valid host and port; write it like "http://proxy.example.com:3128"')
    if is_address(host):
        _address(host)
    return value


def _exempt(value: str) -> str:
    with suppress(ValueError):
        return str(ip_network(value, strict=False))
    if not _NAME.fullmatch(name := unpasted(value).removeprefix("*").removeprefix(".")):
        raise ValueError('must be one name or network, like "corp.example.com" or "10.0.0.0/8", with no port')
    return name


Existing = Annotated[str, AfterValidator(_existing)]
Authorities = Annotated[Existing, AfterValidator(_authorities)]
User = Annotated[str, AfterValidator(_user)]
UrlPath = Annotated[str, AfterValidator(_path)]


class Registry(Model):
    model_config = ConfigDict(extra="forbid")
    host: Annotated[str, AfterValidator(_host)] = Field(
        description="The name in its URLs and certificate. It must speak HTTPS."
    )
    port: int = Field(443, ge=1, le=65535, description="Its port.")
    address: Annotated[str, AfterValidator(_address)] | None = Field(
        default=None,
        description="An IP address to connect to, in place of looking the name up. Private or loopback will do; "
        "link-local and cloud metadata won't.",
    )
    ca: Authorities | None = Field(
        default=None, description="A PEM file of authorities, trusted for this registry besides the system's."
    )
    auth: Literal["basic", "bearer", "none"] = Field(default="none", description="How the key is sent.")
    user: User | None = Field(default=None, description="The login that goes with `basic`.")
    pip_index: UrlPath | None = Field(default=None, description="The path of pip's and uv's default index.")
    pip_extra_indexes: list[UrlPath] = Field(default=[], description="The paths of extra ones.")
    npm_registry: UrlPath | None = Field(default=None, description="The path of npm's default registry.")
    npm_scopes: dict[Annotated[str, AfterValidator(_scope)], UrlPath] = Field(
        default_factory=dict, description="The path for each scope."
    )

    @model_validator(mode="after")
    def _user_goes_with_basic(self) -> Self:
        if self.auth == "basic" and not self.user:
            raise Faults([(("user",), 'is missing; "basic" needs the user name that goes with the key')])
        if self.auth != "basic" and self.user:
            raise Faults([(("user",), 'is sent only with "auth": "basic"; set that, or remove the user')])
        return self

    @property
    def authority(self) -> str:
        return self.host if self.port == 443 else f"{self.host}:{self.port}"

    @property
    def provider(self) -> str:
        return f"registry-{self.host.replace('.', '-')[:200]}-{self._mark}"

    @property
    def variable(self) -> str:
        """Holds a placeholder on OpenShell alone."""
        return f"REGISTRY_KEY_{self._mark.upper()}"

    @property
    def _mark(self) -> str:
        return hashlib.sha256(self.host.encode()).hexdigest()[:8]

    def url(self, path: str) -> str:
        return f"https://{self.authority}{path}"


def _each_claim_once(registries: list[Registry]) -> list[Registry]:
    faults: list[tuple[Location, str]] = []
    first: dict[object, int] = {}
    for index, registry in enumerate(registries):
        claims: dict[object, Location] = {registry.host: ("host",)}
        claims |= {("pip",): ("pipIndex",)} if registry.pip_index else {}
        claims |= {("npm",): ("npmRegistry",)} if registry.npm_registry else {}
        claims |= {scope: ("npmScopes", scope) for scope in registry.npm_scopes}
        for claim, field in claims.items():
            if (other := first.setdefault(claim, index)) != index:
                faults.append(((index, *field), f"registries[{other}] has this already; keep it in one of them"))
    if faults:
        raise Faults(faults)
    return registries


class CompanyProxy(Model):
    model_config = ConfigDict(extra="forbid")
    url: Annotated[str, AfterValidator(_proxy_url)] = Field(
        description="An HTTP proxy that takes `CONNECT`, with its port. `HTTPS_PROXY` and the like are not read."
    )
    user: User | None = Field(
        default=None,
        description="For a Basic login. No sandbox starts until `harness keys set proxy` has stored the password.",
    )
    no_proxy: list[Annotated[str, AfterValidator(_exempt)]] = Field(
        default=[],
        description="Domains to reach directly, each with all below it. A network such as `10.0.0.0/8` covers "
        "routes to an IP address.",
    )
    ca: Authorities | None = Field(
        default=None,
        description="The authority of a proxy that inspects TLS, trusted for what goes through it. Such a proxy "
        "sees your keys.",
    )

    @property
    def host_and_port(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return str(parts.hostname), parts.port or 0


class NetworkSettings(Model):
    registries: Annotated[list[Registry], AfterValidator(_each_claim_once)] = Field(
        default=[], description="Private registries, each host once."
    )
    proxy: CompanyProxy | None = Field(default=None, description="A company proxy.")

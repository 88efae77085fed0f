"""The machine's settings: what only its owner may decide, and no project's config can."""

import json
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, ConfigDict, Field

from razzou_harness.design.hosts import unpasted
from razzou_harness.design.problems import DesignError, Problem, show
from razzou_harness.design.values import Model, matching
from razzou_harness.forge.github.site import Site, api_url_of, is_private_way, origin
from razzou_harness.network.settings import Authorities, CompanyProxy, Existing, NetworkSettings
from razzou_harness.network.settings_file import config_folder, harness_folder, read_settings


@dataclass(frozen=True)
class Folders:
    config: Path
    state: Path
    cache: Path

    @property
    def keys(self) -> Path:
        return self.config / "keys"

    @property
    def settings_file(self) -> Path:
        return self.config / "settings.json"

    @classmethod
    def find(cls) -> "Folders":
        state, cache = harness_folder("XDG_STATE_HOME", ".local/state"), harness_folder("XDG_CACHE_HOME", ".cache")
        return cls(config_folder(), state, cache)


def _toolchain(value: str) -> str:
    path, config = Path(value).resolve(), Folders.find().config.resolve()
    if Path.home().resolve().is_relative_to(path) or config.is_relative_to(path) or path.is_relative_to(config):
        raise ValueError(
            f"{show(value)} would show your home folder or your keys to agents; name the toolchain's own folder"
        )
    if re.match(r"/(proc|sys|dev|run|sandbox)(/|$)|/(etc|tmp|var)$", str(path)):
        raise ValueError(f"{show(value)} is a system folder; name the toolchain's own folder")
    return value


def _url(value: str) -> str:
    try:
        parts = urlsplit(value)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError('is not a plain URL; write it like "http://127.0.0.1:8080", with no login or query')
    return value


HostName = Annotated[
    str, AfterValidator(unpasted), matching(r"[a-z0-9-]+(\.[a-z0-9-]+)+", 'a host name alone, like "api.anthropic.com"')
]


class Route(Model):
    model_config = ConfigDict(extra="forbid")
    host: HostName = Field(description="The host that sandboxes ask for.")
    url: Annotated[str, AfterValidator(_url)] = Field(description="Where the host's requests go instead.")
    ca: Existing | None = Field(default=None, description="A PEM file of authorities to trust for that URL.")


def _each_once(routes: list[Route]) -> list[Route]:
    hosts = [route.host for route in routes]
    if twice := next((host for host in hosts if hosts.count(host) > 1), None):
        raise ValueError(f"{show(twice)} has two routes; remove one")
    return routes


class OpenShell(Model):
    model_config = ConfigDict(extra="forbid")
    gateway: (
        Annotated[str, matching(r"\w[\w.-]*", "the name of a gateway that `openshell gateway list` shows")] | None
    ) = Field(default=None, description="By default `$OPENSHELL_GATEWAY`, else the active one.")
    workspace: Annotated[str, matching(r"[a-z0-9-]{1,19}", 'a workspace, like "default"')] = Field(
        default="default", description="Providers are shared by name within one."
    )
    client_secret_file: Existing | None = Field(
        default=None, description="Holds the secret for an unattended OIDC login."
    )
    remote: bool = Field(default=False, description="The gateway is on another machine, behind a tunnel on loopback.")


def _github_url(value: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", value, re.ASCII) or not origin(value)[1]:
        raise ValueError('is not a plain URL; write it like "https://github.example.com", with no login or query')
    if not is_private_way(value):
        raise ValueError("would send your GitHub login unencrypted; begin it with https://")
    parts = urlsplit(value)
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _site_alone(value: str) -> str:
    if urlsplit(value).path:
        raise ValueError("takes the site alone, with no path; the repository goes in project.repo, the API in apiUrl")
    return value


class Github(Model):
    model_config = ConfigDict(extra="forbid")
    url: Annotated[str, AfterValidator(_github_url), AfterValidator(_site_alone)] = Field(
        default="https://github.com", description="The site. Plain `http` is accepted only on loopback."
    )
    api_url: Annotated[str, AfterValidator(_github_url)] | None = Field(
        default=None,
        description="By default `https://api.github.com`, `https://api.<x>.ghe.com`, or else `<url>/api/v3`.",
    )
    ca: Authorities | None = Field(default=None, description="A PEM file of authorities to trust beside the system's.")


class Settings(NetworkSettings):
    model_config = ConfigDict(extra="forbid")  # a misspelt route would send a key to the real host
    routes: Annotated[list[Route], AfterValidator(_each_once)] = Field(
        default=[],
        description="Each sends an allowed host's requests, with its key, to a model gateway or a local server.",
    )
    toolchains: list[Annotated[Existing, AfterValidator(_toolchain)]] = Field(
        default=[], description="More folders to show read-only. Each one's `bin` joins `PATH`."
    )
    programs: dict[str, Existing] = Field(
        default_factory=dict, description="An agent's binary, instead of the one that is found."
    )
    openshell: OpenShell = Field(default_factory=OpenShell, description="The gateway.")
    github: Github = Field(default_factory=Github, description="The site.")
    # Judged in `notify/services.py`: a fault in it must stop no work, and pydantic's errors would quote the secret.
    notify: object = Field(
        default=None, repr=False, exclude=True, description="A list of apprise URLs. An edit counts without a restart."
    )


def load_settings(folders: Folders) -> Settings:
    try:
        return read_settings(Settings, folders.config)
    except DesignError as error:
        raise DesignError(map(_without_urls, error.problems)) from None


def _without_urls(problem: Problem) -> Problem:
    """One that was meant for `notify` may stand in any other place. Our own examples have no path."""
    hide = partial(re.sub, r'(?!https?://[\w.:-]*(?:"|$))\b(\w+://)[^"]+', r"\1...")
    return replace(problem, field=hide(problem.field), message=hide(problem.message))


def proxy_for(proxy: CompanyProxy | None, folders: Folders, host: str) -> str | None:
    """The company proxy's URL, with its login, unless that host is reached directly."""
    from razzou_harness.forge.contract import ForgeRefused
    from razzou_harness.sandbox.local.keys import PROXY_PROVIDER, KeyFiles
    from razzou_harness.sandbox.local.proxy.company import is_exempt

    if proxy is None or is_exempt(host, proxy.no_proxy):
        return None
    if not proxy.user:
        return proxy.url
    if not (keys := KeyFiles(folders.keys)).read(PROXY_PROVIDER.name):
        raise ForgeRefused("No password is stored for the company proxy.", "Store it with: harness keys set proxy")
    password = json.loads(keys.path(PROXY_PROVIDER.name).read_bytes())["secret"]
    return f"http://{quote(proxy.user, safe='')}:{quote(password, safe='')}@{urlsplit(proxy.url).netloc}"


def github_site(settings: Settings, folders: Folders) -> Site:
    """Only these settings name the host that gets the owner's GitHub login."""
    github, proxy = settings.github, settings.proxy
    authorities = tuple(filter(None, (github.ca, proxy.ca if proxy else None)))
    return Site(github.url, github.api_url or api_url_of(github.url), authorities, partial(proxy_for, proxy, folders))

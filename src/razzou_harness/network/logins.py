"""Noticing that the owner's own pip or npm logs in to a registry, to say what the machine's settings lack.

Nothing of a login is kept or repeated, not even the user name, which some registries make the token.
"""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from razzou_harness.network.registries import clean_urls, host_and_port, pip_settings
from razzou_harness.network.settings_file import config_folder

_NPM_LOGIN = re.compile(r"(?P<site>//\S+?):(?P<kind>_authToken|_auth|_password)")


def entry_for(host: str, port: int, auth: str = "basic") -> dict[str, Any]:
    entry = {"host": host, **({"port": port} if port != 443 else {}), "auth": auth}
    return entry | ({"user": "YOUR_USER"} if auth == "basic" else {})


def unlisted_logins(listed: Collection[str]) -> dict[str, str]:
    """By host, what to add for each registry with a login whose host isn't `listed`."""
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for tool, entry in (*_pips(), *_npms()):
        first, earlier = found.get(entry["host"], (tool, {}))
        found[entry["host"]] = first, earlier | entry | earlier
    return {
        host: f"Your {tool} logs in to {host}, and sandboxes don't get that login. To let them read from it, add "
        f'{json.dumps(entry)} to "registries" in {config_folder() / "settings.json"}, and run: harness keys set {host}'
        for host, (tool, entry) in found.items()
        if host not in listed
    }


def _pips() -> Iterator[tuple[str, dict[str, Any]]]:
    settings = pip_settings()
    for given in f"{settings.get('index-url', '')} {settings.get('extra-index-url', '')}".split():
        for url in clean_urls([given]) if _has_login(given) else ():
            yield "pip", entry_for(*host_and_port(url))  # its indexes are learned anyway


def _npms() -> Iterator[tuple[str, dict[str, Any]]]:
    settings = _npm_settings()
    sources = {name: url for name, url in settings.items() if re.fullmatch("(@.+:)?registry", name)}
    logins = {given: "basic" for given in sources.values() if _has_login(given)}
    for login in filter(None, map(_NPM_LOGIN.fullmatch, settings)):
        logins[f"https:{login['site']}"] = "bearer" if login["kind"] == "_authToken" else "basic"
    auths = {host_and_port(url): auth for given, auth in logins.items() for url in clean_urls([given])}
    for address, auth in auths.items():
        # A login that no registry line uses is one for publishing.
        paths = {
            name: urlsplit(url).path or "/"
            for name, given in sources.items()
            for url in clean_urls([given])
            if host_and_port(url) == address
        }
        if paths:
            entry = entry_for(*address, auth) | ({"npmRegistry": paths.pop("registry")} if "registry" in paths else {})
            scopes = {name.removesuffix(":registry"): path for name, path in paths.items()}
            yield "npm", entry | ({"npmScopes": scopes} if scopes else {})


def _npm_settings() -> dict[str, str]:
    """From the file, since npm lists no login."""
    named = os.environ.get("npm_config_userconfig") or os.environ.get("NPM_CONFIG_USERCONFIG")  # noqa: SIM112
    with suppress(OSError):
        if (file := Path("/", named or Path.home() / ".npmrc")).is_file():
            lines = (line.partition("=") for line in file.read_text(errors="replace").splitlines())
            return {name.strip(): value.strip().strip("\"'") for name, _, value in lines}
    return {}


def _has_login(url: str) -> bool:
    return re.match(r"\w+://[^/]*@", url) is not None

"""Learning this machine's package registries from pip and npm, so that a company's mirror works unasked."""

import configparser
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from razzou_harness import __version__
from razzou_harness.files import write_atomically
from razzou_harness.network.settings import NetworkSettings, Registry
from razzou_harness.network.settings_file import config_folder, read_settings

_NPM_SECONDS = 20
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")


@dataclass(frozen=True)
class Registries:
    """Each URL is an https one, with no user, password or query."""

    pip_index: str | None = None  # only if it was set
    pip_extra_indexes: tuple[str, ...] = ()
    pip_defaults: tuple[str, ...] = ()  # pip's own index and file host, which lock files name
    npm_registry: str | None = None
    npm_others: tuple[str, ...] = ()  # those of scopes, and npm's own when a mirror replaces it
    private: tuple[Registry, ...] = ()  # those that the owner listed; the rest were learned

    @property
    def pip_urls(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.pip_index, *self.pip_extra_indexes, *self.pip_defaults)))

    @property
    def npm_urls(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.npm_registry, *self.npm_others)))

    @property
    def npm_hosts(self) -> tuple[str, ...]:
        """Where a lock file's entries may resolve to. A private registry's comes with its port, unless that is 443."""
        learned = (host_and_port(url)[0] for url in self.npm_urls)
        return tuple(dict.fromkeys((*learned, *(registry.authority for registry in self.private))))


def host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or 443


def discover_registries(cache_dir: Path) -> Registries:
    private = read_settings(NetworkSettings, config_folder()).registries
    return replace(_learn(cache_dir), private=tuple(private))


def _learn(cache_dir: Path) -> Registries:
    """Never reads a project's files, which an agent may have written. A broken or missing tool teaches nothing."""
    cache = cache_dir / "registries.json"
    npm = shutil.which("npm", path=_search_path())
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        cached = json.loads(cache.read_bytes())
        if cached["key"] == _cache_key(npm, cached["npm_files"]):
            fields: dict[str, Any] = cached["registries"]
            fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
            return Registries(**fields)

    pip = pip_settings()
    settings = _ask_npm(npm) if npm else {}
    defaults = _ask_npm(npm, defaults=True) if npm and settings else {}
    scoped = [url for name, url in (settings or {}).items() if re.fullmatch("@.+:registry", name)]
    default = (defaults or {}).get("registry")
    own = clean_urls([(settings or {}).get("registry"), default])[:1]  # npm withholds a URL that has a password
    registries = Registries(
        pip_index=next(iter(clean_urls([pip.get("index-url")])), None),
        pip_extra_indexes=clean_urls(pip.get("extra-index-url", "").split()),
        pip_defaults=clean_urls(_pip_defaults()),
        npm_registry=next(iter(own), None),
        npm_others=tuple(url for url in clean_urls([*scoped, default]) if url not in own),
    )
    if settings is not None and defaults is not None:  # a failure may pass, so it isn't remembered
        files = [str(settings[name]) for name in ("userconfig", "globalconfig") if name in settings]
        with suppress(OSError):
            cache_dir.mkdir(parents=True, exist_ok=True)
            entry = {"key": _cache_key(npm, files), "npm_files": files, "registries": asdict(registries)}
            write_atomically(cache, json.dumps(entry).encode())
    return registries


def clean_urls(urls: Iterable[object]) -> tuple[str, ...]:
    cleaned = []
    for url in urls:
        with suppress(ValueError):
            parts = urlsplit(str(url).strip())
            if (
                parts.scheme == "https"
                and _HOST.fullmatch(parts.hostname or "")
                and not re.search(r"[@\s]", parts.path)
            ):
                cleaned.append(f"https://{parts.hostname}{f':{parts.port}' if parts.port else ''}{parts.path}")
    return tuple(dict.fromkeys(cleaned))


def _cache_key(npm: str | None, npm_files: list[str]) -> str:
    pip = find_spec("pip")
    files = [*_pip_files(), *npm_files, npm, pip and pip.origin]
    variables = sorted(item for item in os.environ.items() if _is_setting(item[0]) or item[0] == "HOME")
    # Hashed, since a variable may hold a password.
    versions = [version for file in files if file and (version := _version_of(file))]
    return hashlib.sha256(ascii([__version__, variables, versions]).encode()).hexdigest()


def _is_setting(variable: str) -> bool:
    return variable.upper().startswith(("PIP_", "NPM_CONFIG_")) or variable == "PREFIX"


def _version_of(file: str | Path) -> tuple[object, ...]:
    try:
        status = os.stat(file)
    except OSError:
        return ()
    return file, status.st_ino, status.st_mtime_ns, status.st_size


def _pip_files() -> list[Path]:
    """In pip's order: a later one wins."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    home = os.path.expanduser("~")
    files = [f"{folder}/pip/pip.conf" for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    files.append("/etc/pip.conf")
    if not (named and os.path.exists(Path("/", named))):
        files.append(f"{home}/.pip/pip.conf")
        files.append(f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/pip/pip.conf")
        if sys.platform == "darwin":
            files.append(f"{home}/Library/Application Support/pip/pip.conf")
    # A relative name starts at the root, never in a project. For that reason a virtualenv's pip.conf isn't read.
    return [Path("/", file) for file in (*files, named) if file]


def pip_settings() -> dict[str, str]:
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for file in _pip_files():
        parser = configparser.RawConfigParser()
        with suppress(configparser.Error, ValueError):
            parser.read(file)
            for section in sections.keys() & parser.sections():
                sections[section] |= {name.replace("_", "-"): value for name, value in parser.items(section)}
    variables = {
        name: os.environ.get(f"PIP_{name.replace('-', '_').upper()}") for name in ("index-url", "extra-index-url")
    }
    return sections["global"] | sections["install"] | {name: value for name, value in variables.items() if value}


def _pip_defaults() -> list[str]:
    try:
        from pip._internal.models.index import PyPI

        return [PyPI.simple_url, f"https://{PyPI.file_storage_domain}/"]
    except Exception:  # pip promises nothing about its insides
        return []


def _search_path() -> str:
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(
        folder for folder in folders if os.path.isabs(folder) and "node_modules" not in Path(folder).parts
    )


def _ask_npm(npm: str, *, defaults: bool = False) -> dict[str, object] | None:
    """npm's settings, or what they would be with no variable or file. None if it fails."""
    command = [npm, "config", "list", "--json", "--no-update-notifier", "--logs-max=0"]
    env = {name: value for name, value in os.environ.items() if not (defaults and _is_setting(name))}
    if defaults:
        command += ["--userconfig=/dev/null/user", "--globalconfig=/dev/null/global"]  # npm wants two different names
    try:
        answer = subprocess.run(
            command,
            cwd="/",
            env=env | {"PATH": _search_path()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_NPM_SECONDS,
            check=True,
        )
        settings = json.loads(answer.stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return settings if isinstance(settings, dict) else None

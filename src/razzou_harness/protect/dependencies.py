"""Finds npm dependencies that could replace a test tool with the agent's own code."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Any

from .decoding import DecodeError, decode_json

LOCKFILES = ("package-lock.json", "npm-shrinkwrap.json")  # npm prefers the second where both exist

_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_SOURCE_FIELDS = ("link", "patched", "resolved", "version", "integrity")
# To npm, `a/b` is a GitHub repository and `a/b/c` a folder.
_LOCAL = re.compile(r"\s*+(file:|link:|git\+file:|\.|/|~/|([^:/#]*+/){2}|[^:]*\.(tgz|tar|tar\.gz)\s*$)", re.IGNORECASE)
# Narrower than a URL parser on purpose: Python's and npm's disagree about the host of `https://a\@b/`.
_URL = re.compile(r"https?://(?P<authority>(?P<host>[a-z0-9.-]+)(:[0-9]+)?)/")


def dependency_faults(path: str, old: bytes | None, new: bytes | None, registry_hosts: Collection[str]) -> list[str]:
    """What is wrong with the entries that `new` adds or alters. Raises DecodeError if it cannot be read."""
    name = posixpath.basename(path)
    if new is None or name not in (*LOCKFILES, "package.json"):
        return []
    after = decode_json(new)
    try:
        before = decode_json(old or b"{}")
    except DecodeError:
        before = {}
    if name == "package.json":
        added = _local_dependencies(after) - _local_dependencies(before)
        return [f"the dependency {package} comes from a local path ({source})" for package, source in sorted(added)]
    known = dict(_lock_entries(before))
    return [
        f"the entry {key} {fault}"
        for key, entry in _lock_entries(after)
        if known.get(key) != entry and (fault := _entry_fault(entry, registry_hosts))
    ]


def _members(value: Any, key: str) -> dict[str, Any]:
    members = value.get(key) if isinstance(value, dict) else None
    return members if isinstance(members, dict) else {}


def _local_dependencies(manifest: Any) -> set[tuple[str, str]]:
    return {
        (package, source)
        for section in _SECTIONS
        for package, source in _members(manifest, section).items()
        if isinstance(source, str) and _LOCAL.match(source)
    }


def _lock_entries(lock: Any, parent: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Where each package comes from: `packages` in lockfile versions 2 and 3, nested `dependencies` in 1 and 2."""
    for section in ("packages", "dependencies"):
        for key, entry in _members(lock, section).items():
            if isinstance(entry, dict):
                yield parent + key, {field: entry.get(field) for field in _SOURCE_FIELDS}
                if section == "dependencies":
                    yield from _lock_entries(entry, f"{parent}{key} > ")


def _entry_fault(entry: dict[str, Any], registry_hosts: Collection[str]) -> str | None:
    if entry["link"]:
        return "links to a local folder"
    if entry["patched"]:
        return "is patched"
    sources = [entry["resolved"]]
    if re.search("[:/]", str(entry["version"])) or _LOCAL.match(str(entry["version"])):  # version 1 keeps it here
        sources.append(None if str(entry["version"]).startswith("npm:") else entry["version"])
    for source in filter(None, sources):
        url = _URL.match(str(source).lower())
        if not url or not (url["host"] in registry_hosts or url["authority"] in registry_hosts):
            return "does not come from the npm registry"
    return None

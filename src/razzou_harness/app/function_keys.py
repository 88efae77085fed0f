"""The keys of host functions, for `harness keys`. No driver has a part in them."""

import asyncio
import re
from pathlib import Path
from typing import Any

from razzou_harness.api.project import CONFIG, Project
from razzou_harness.design.config import Config
from razzou_harness.errors import InvalidInput
from razzou_harness.machine import keys
from razzou_harness.machine.functions.keys import files, secret
from razzou_harness.machine.settings import Folders
from razzou_harness.sandbox.driver import StoredKey
from razzou_harness.text import listing


def project_root(root: Path) -> Path | None:
    """Outside a project, `find_root` gives the current folder, which may well hold the owner's settings."""
    return root if (root / CONFIG).exists() or Project(root).database.exists() else None


class FunctionKeys:
    def __init__(self, root: Path) -> None:
        self._root, self._folders = project_root(root), Folders.find()
        self._files = files(self._folders)

    def wanted(self, host: str, otherwise: InvalidInput | None = None) -> str:
        """The host's name, if a function's policy names it."""
        from razzou_harness.machine.functions.finding import find_all

        found, problems = find_all(self._root)
        hosts = sorted({host for each in found for host in each.policy.keys})
        if (name := keys.host_name(host)) in hosts:
            return name
        if isinstance(otherwise, keys.Unwanted):
            otherwise = keys.Unwanted(name, [*otherwise.hosts, *hosts])
        known = f"No function's policy has that host in its keys. Those that are: {listing(hosts, 20) or 'none'}."
        raise InvalidInput("\n".join([str(otherwise or known), *problems]))

    def has(self, host: str) -> bool:
        name = keys.host_name(host)
        return bool(re.fullmatch("[a-z0-9.-]{1,249}", name)) and self._files.read(name) is not None

    def set(self, host: str, key: str) -> None:
        asyncio.run(self._files.store(StoredKey(host, host, ""), keys.checked_key(key)))

    def remove(self, host: str) -> bool:
        """Whether there was one."""
        if found := self.has(host):
            asyncio.run(self._files.remove(keys.host_name(host)))
        return found

    def rows(self, config: Config | None, *, all_stored: bool) -> list[dict[str, Any]]:
        """The hosts of the functions that the config grants. Outside a project, those that have a key."""
        hosts = {key.host for key in asyncio.run(self._files.list())} if all_stored or not config else set()
        if config and config.functions:
            from razzou_harness.functions.built_in.llm_call import BACKENDS
            from razzou_harness.machine.functions.finding import find_all

            granted = {host for each in find_all(self._root, config.functions)[0] for host in each.policy.keys}
            # The owner's own server seldom takes a key, so none is missing.
            hosts |= {host for host in granted if host != BACKENDS["local"].host or self.has(host)}
        return [
            {"host": host, "provider": "functions", "variable": None, "stored": bool(secret(self._folders, host))}
            | {"functions": True}
            for host in sorted(hosts)
        ]

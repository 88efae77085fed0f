"""Commands that need no lock: they read the work tree and the machine's settings."""

import asyncio
from pathlib import Path
from typing import Any

from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import CONFIG, Project
from razzou_harness.design.problems import DesignError
from razzou_harness.machine import init, keys
from razzou_harness.machine.settings import Folders, load_settings
from razzou_harness.machine.support import ignored, unsupported, unsupported_driver
from razzou_harness.machine.worktree import read_config, read_design
from razzou_harness.network.policy import Provider, Role, build_access
from razzou_harness.network.registries import discover_registries
from razzou_harness.sandbox.local.keys import KeyFiles


def initialize(root: Path) -> str:
    written = init.init(root)
    return f"Wrote {', '.join(written)}.\n\n{init.NEXT_STEPS}" if written else "Nothing was missing."


def validate(project: Project) -> tuple[str, list[str]]:
    """A summary, and the warnings."""
    design, problems = read_design(project.root)
    load_settings(Folders.find())
    warnings = [str(problem) for problem in (*problems, *ignored(design.config))]
    warnings += [f"{problem} (`harness up` refuses this)" for problem in unsupported(design)]
    plans, features = len(design.plans), len(design.features)
    return f"Valid: {plans} plan{'s' * (plans != 1)}, {features} feature{'s' * (features != 1)}.", warnings


def policy(project: Project, role: Role) -> tuple[dict[str, Any], dict[str, str]]:
    """The policy, and the host of each provider."""
    config = read_config(project.root)
    agent = None if role == "checks" else AGENTS.get(getattr(config.roles, role).agent)
    registries = discover_registries(Folders.find().cache)
    access = build_access(
        config, role, project.key(config.project.name), registries, agent.model_host if agent else None
    )
    return access.policy, {provider.name: provider.host for provider in access.providers}


class KeyRing:
    """The keys that a folder's project uses. Outside a project, that is the model's alone."""

    def __init__(self, root: Path) -> None:
        config = read_config(root) if (root / CONFIG).exists() else None
        if config and (problems := unsupported_driver(config)):
            raise DesignError(problems)
        self._known = keys.known_providers(config, Project(root).key(config.project.name) if config else "")
        self._store = KeyFiles(Folders.find().keys)

    def providers(self, host: str) -> list[Provider]:
        return keys.providers_for(host, self._known)

    def set(self, host: str, secret: str) -> None:
        asyncio.run(keys.store_key(self._store, self.providers(host), secret))

    def remove(self, host: str) -> bool:
        """Whether there was one."""
        names = [provider.name for provider in self.providers(host)]
        stored = any(row["stored"] and row["provider"] in names for row in self.rows())
        for name in names:
            asyncio.run(self._store.remove(name))
        return stored

    def rows(self) -> list[dict[str, Any]]:
        stored = {key.provider: key for key in asyncio.run(self._store.list())}
        rows = []
        for provider in self._known:
            key = stored.get(provider.name)
            variable = provider.variable or (key and key.variable)
            rows.append({"host": provider.host, "provider": provider.name, "variable": variable, "stored": bool(key)})
        return rows

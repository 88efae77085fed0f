"""Hands out sandboxes, and deletes each one that nothing needs any more."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import cached_property

from razzou_harness.agents.contract import Agent
from razzou_harness.api.project import Project
from razzou_harness.core.events import Event
from razzou_harness.core.state import State
from razzou_harness.daemon.logs import report
from razzou_harness.network.policy import Access, Role, build_access
from razzou_harness.network.registries import Registries
from razzou_harness.sandbox.driver import Driver, SandboxSpec

_PREFIXES = {"developer": "dev", "checks": "chk"}


class Sandboxes:
    def __init__(
        self,
        project: Project,
        state: State,
        driver: Driver,
        agents: Mapping[str, Agent],
        find_registries: Callable[[], Registries],
    ) -> None:
        self.agents = agents
        self._project, self._state, self._driver, self._find_registries = project, state, driver, find_registries
        self._opened = False
        self._kept = state.sandboxes()
        self._deletions: set[asyncio.Task[None]] = set()
        self._access: dict[Role, tuple[str, Access]] = {}

    @cached_property
    def registries(self) -> Registries:
        return self._find_registries()

    @property
    def developer(self) -> Agent:
        return self.agents[self._state.design.config.roles.developer.agent]

    def access(self, role: Role) -> Access:
        if role not in self._access or self._access[role][0] != self._state.digest:
            config = self._state.design.config
            key, host = self._project.key(config.project.name), self.developer.model_host
            self._access[role] = (self._state.digest, build_access(config, role, key, self.registries, host))
        return self._access[role][1]

    async def open(self) -> None:
        """Adopt the sandboxes of live attempts, and delete the rest."""
        if not self._opened:
            for name in set(await self._driver.list()) - self._kept:
                self._discard(name)
            await self._driver.open()
            self._opened = True

    async def close(self) -> None:
        await asyncio.gather(*self._deletions)
        await self._driver.close()

    @asynccontextmanager
    async def fresh(self, role: Role, commit: str) -> AsyncIterator[str]:
        """A new sandbox at `commit`. It ends with the block, unless an attempt has taken it over by then."""
        await self.open()
        name = f"{_PREFIXES[role]}-{secrets.token_hex(6)}"
        binary = self.developer.binary if role == "developer" else None
        try:
            await self._driver.create(SandboxSpec(name, self.access(role), (binary,) if binary else ()))
            await self._driver.checkout(name, commit)
            yield name
        finally:
            if name not in self._kept:
                self._discard(name)

    def on_event(self, _: Event) -> None:
        kept = self._state.sandboxes()
        for name in self._kept - kept:
            self._discard(name)
        self._kept = kept

    def _discard(self, name: str) -> None:
        task = asyncio.create_task(self._delete(name))
        self._deletions.add(task)
        task.add_done_callback(self._deletions.discard)

    async def _delete(self, name: str) -> None:
        try:
            await self._driver.delete(name)
        except Exception as error:  # the next start sweeps it up
            report(f"deleting sandbox {name}", error)

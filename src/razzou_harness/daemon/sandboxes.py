"""Hands out sandboxes, and deletes each one that nothing needs any more."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from razzou_harness.agents.contract import Agent
from razzou_harness.api.project import Project
from razzou_harness.core.events import Event
from razzou_harness.core.state import State
from razzou_harness.daemon.logs import report
from razzou_harness.network.policy import Access, Role, build_access
from razzou_harness.network.registries import Registries
from razzou_harness.sandbox.driver import Driver, SandboxSpec

_PREFIXES = {"developer": "dev", "checks": "chk"}
SPARE_SEC = 3  # a spare is made for the keys and toolchains of its moment, so it isn't kept for long


class _New(NamedTuple):
    """A sandbox in which nothing has run."""

    name: str
    design: str
    created: asyncio.Task[None]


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
        self._spares: dict[Role, _New] = {}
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
        """Adopt the sandboxes of live attempts, and delete the rest. Raises, with the fix, if none can start."""
        if not self._opened:
            self._opened = True
            for name in set(await self._driver.list()) - self._kept:
                self._discard(name)
            await self._driver.open()
            await asyncio.shield(self.expect("checks").created)

    async def close(self) -> None:
        self.drop_spares()
        await asyncio.gather(*self._deletions)
        await self._driver.close()

    def expect(self, role: Role) -> _New:
        """Start the role's next sandbox now, while other work goes on."""
        if role in self._spares and self._spares[role].design != self._state.digest:
            self._drop(role, self._spares[role])
        if role not in self._spares:
            name, binary = f"{_PREFIXES[role]}-{secrets.token_hex(6)}", role == "developer" and self.developer.binary
            spec = SandboxSpec(name, self.access(role), (binary,) if binary else ())
            self._spares[role] = spare = _New(name, self._state.digest, asyncio.create_task(self._driver.create(spec)))
            asyncio.get_running_loop().call_later(SPARE_SEC, self._drop, role, spare)
        return self._spares[role]

    def drop_spares(self) -> None:
        for role, spare in [*self._spares.items()]:
            self._drop(role, spare)

    def _drop(self, role: Role, spare: _New) -> None:
        if self._spares.get(role) is spare:
            del self._spares[role]
            self._discard(spare.name, spare.created)

    @asynccontextmanager
    async def fresh(self, role: Role, commit: str) -> AsyncIterator[str]:
        """A new sandbox at `commit`. It ends with the block, unless an attempt has taken it over by then."""
        await self.open()
        name, _, created = self.expect(role)
        del self._spares[role]
        try:
            await asyncio.shield(created)
            await self._driver.checkout(name, commit)
            yield name
        finally:
            if name not in self._kept:
                self._discard(name, created)

    def on_event(self, _: Event) -> None:
        kept = self._state.sandboxes()
        for name in self._kept - kept:
            self._discard(name)
        self._kept = kept

    def _discard(self, name: str, created: asyncio.Task[None] | None = None) -> None:
        task = asyncio.create_task(self._delete(name, created))
        self._deletions.add(task)
        task.add_done_callback(self._deletions.discard)

    async def _delete(self, name: str, created: asyncio.Task[None] | None) -> None:
        with suppress(Exception):  # whoever wanted the sandbox has heard of that
            await (created or asyncio.sleep(0))
        try:
            await self._driver.delete(name)
        except Exception as error:  # the next start sweeps it up
            report(f"deleting sandbox {name}", error)

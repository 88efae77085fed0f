"""Hands out sandboxes, and deletes each one that nothing needs any more."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import cached_property
from typing import NamedTuple

from razzou_harness.agents.contract import Agent, agent_of
from razzou_harness.api.project import Project
from razzou_harness.core.events import Event
from razzou_harness.core.state import State
from razzou_harness.daemon.logs import report
from razzou_harness.daemon.spares import LONGEST_SEC, New, Spares
from razzou_harness.design.config import Config
from razzou_harness.design.plans import Check
from razzou_harness.errors import HarnessError
from razzou_harness.network.policy import Access, Provider, Role, build_access
from razzou_harness.network.registries import Registries
from razzou_harness.sandbox.driver import Driver, SandboxGone, SandboxSpec, Unreachable
from razzou_harness.sandbox.images import image_of

STARTS_AT_ONCE = 2 * (os.cpu_count() or 1)  # on this machine. With more, the first is ready no sooner than the last
CLOSE_SEC = 10  # what a slow driver hasn't deleted by then, the next start does
_PREFIXES = {"architect": "arc", "manager": "mgr", "developer": "dev", "checks": "chk"}


class Use(NamedTuple):
    """What a sandbox is set up for."""

    role: Role
    aws: bool = False  # a check run's; agents have it anyway
    model_host: str | None = None
    binary: str | None = None
    called: bool = False  # by a host function. Its name says so, since the log knows only of those that cost money


CHECKS = Use("checks")


class _Stocked(NamedTuple):
    use: Use
    commit: str
    new: New
    filled: asyncio.Task[bool]


def use_for(checks: Iterable[Check]) -> Use:
    return Use("checks", aws=any(check.needs for check in checks))


def use_by(agent: Agent, role: Role = "developer") -> Use:
    return Use(role, model_host=agent.model_host, binary=agent.binary)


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
        self._held: set[str] = set()  # from before each is created until its deletion has ended
        self._unwanted: set[str] = set()
        self._starts = asyncio.Semaphore(STARTS_AT_ONCE)
        self._spares = Spares(state, self._create, lambda spare: self._discard(spare.name, spare.created))
        self._stocked: _Stocked | None = None
        self._deletions: set[asyncio.Task[None]] = set()
        self._access: dict[Use, tuple[Config, Access]] = {}

    @cached_property
    def registries(self) -> Registries:
        return self._find_registries()

    @property
    def developers(self) -> list[Agent]:
        return [agent_of(self.agents, player) for player in self._state.design.config.roles.developer.players]

    def providers(self) -> list[Provider]:
        """A fallback's too: a key that is missing shouldn't come to light in the night."""
        state, roles = self._state, self._state.design.config.roles
        players = [*roles.developer.players, *roles.manager.players]
        players += roles.architect.players if any(map(state.has_architect, state.team.modules)) else []
        uses = (use_by(agent_of(self.agents, player)) for player in players)
        return [*dict.fromkeys(each for use in uses for each in self.access(use).providers)]

    def access(self, use: Use, config: Config | None = None) -> Access:
        """By default under the trunk's config."""
        config = config or self._state.design.config
        if use not in self._access or self._access[use][0] is not config:
            key = self._project.key(config.project.name)
            access = build_access(config, use.role, key, self.registries, use.model_host, needs_aws=use.aws)
            self._access[use] = (config, access)
        return self._access[use][1]

    async def open(self) -> None:
        """Adopt the sandboxes of live attempts, and delete the rest. Raises, with the fix, if none can start."""
        if not self._opened:
            self._opened = True
            await self._driver.open()
            await self.sweep()
            if self._driver.starts_fast:
                await asyncio.shield(self._spares.fill(CHECKS).created)

    async def sweep(self) -> None:
        """Delete what a crash or an outage left over."""
        if "gateway_down" not in self._state.pauses:
            with suppress(Unreachable):
                for name in sorted(set(await self._driver.list()) - self._kept - self._held):
                    self._discard(name)

    async def close(self) -> None:
        self.drop_spares()
        if self._deletions:
            await asyncio.wait(self._deletions, timeout=None if self._driver.starts_fast else CLOSE_SEC)
        for task in self._deletions:
            task.cancel()
        await self._driver.close()

    def expect(self, use: Use, count: int = 1) -> None:
        """Start the next sandboxes now, while other work goes on, where one that goes unused costs little."""
        if self._driver.starts_fast:
            self._spares.fill(use, count)

    def stock(self, use: Use, commit: str, fill: Callable[[str], Awaitable[bool]]) -> None:
        """The same, and `fill` it for that commit, which may fail."""
        self._drop_stocked()
        if not self._driver.starts_fast:
            return
        new = self._create(use)

        async def filling() -> bool:
            with suppress(HarnessError, OSError):  # whoever makes one the usual way meets that too, and reports it
                await asyncio.shield(new.created)
                return await fill(new.name)
            return False

        self._stocked = _Stocked(use, commit, new, asyncio.create_task(filling()))
        asyncio.get_running_loop().call_later(LONGEST_SEC, self._drop_stocked, self._stocked)

    def _drop_stocked(self, only: _Stocked | None = None) -> None:
        if (stocked := self._stocked) and only in (None, stocked):
            self._stocked = None
            stocked.filled.cancel()
            self._discard(stocked.new.name, stocked.new.created)

    @asynccontextmanager
    async def stocked(self, use: Use, commit: str) -> AsyncIterator[str | None]:
        """What `stock` made, if it is for this. It ends like an empty one."""
        if not (stocked := self._stocked) or stocked.use.role != use.role:
            yield None
            return
        self._stocked, (name, design, created) = None, stocked.new
        try:
            fits = (stocked.use, stocked.commit, design) == (use, commit, self._state.digest)
            yield name if fits and await stocked.filled else None
        finally:
            stocked.filled.cancel()
            if name not in self._kept:
                self._discard(name, created)

    def _create(self, use: Use, config: Config | None = None) -> New:
        ending = f"-fn{secrets.token_hex(5)}" if use.called else f"-{secrets.token_hex(6)}"
        name, image = _PREFIXES[use.role] + ending, image_of(config or self._state.design.config)
        spec = SandboxSpec(name, self.access(use, config), (use.binary,) if use.binary else (), self._state.caps, image)
        self._held.add(name)
        return New(name, self._state.digest, asyncio.create_task(self._start(spec)))

    async def _start(self, spec: SandboxSpec) -> None:
        async with self._starts if self._driver.starts_fast else nullcontext():
            if spec.name not in self._unwanted:
                await self._driver.create(spec)

    def drop_spares(self) -> None:
        self._drop_stocked()
        self._spares.drop_all()

    @asynccontextmanager
    async def empty(self, use: Use, config: Config | None = None) -> AsyncIterator[str]:
        """A new sandbox. It ends with the block, unless an attempt or a turn has taken it over by then."""
        await self.open()
        usual = config in (None, self._state.design.config)
        name, _, created = self._spares.take(use) if usual else self._create(use, config)
        try:
            # A slow driver's sandbox that is no longer wanted is not waited for.
            await (asyncio.shield(created) if self._driver.starts_fast else created)
            yield name
        except SandboxGone:
            self.drop_spares()  # what ended this one may have ended them, and each would cost the step a try
            raise
        finally:
            if name not in self._kept:
                self._discard(name, created)

    @asynccontextmanager
    async def fresh(self, use: Use, commit: str) -> AsyncIterator[str]:
        """The same, at `commit`."""
        async with self.empty(use) as name:
            await self._driver.checkout(name, commit)
            yield name

    def on_event(self, _: Event) -> None:
        kept = self._state.sandboxes()
        for name in self._kept - kept:
            self._discard(name)
        self._kept = kept

    def _discard(self, name: str, created: asyncio.Task[None] | None = None) -> None:
        self._held.add(name)
        self._unwanted.add(name)
        task = asyncio.create_task(self._delete(name, created))
        self._deletions.add(task)
        task.add_done_callback(self._deletions.discard)

    async def _delete(self, name: str, created: asyncio.Task[None] | None) -> None:
        if created:  # whoever wanted the sandbox has heard how that went
            await asyncio.gather(created, return_exceptions=True)
        try:
            await self._driver.delete(name)
        except Exception as error:  # the next sweep tries again
            report(f"deleting sandbox {name}", error)
        self._held.discard(name)
        self._unwanted.discard(name)

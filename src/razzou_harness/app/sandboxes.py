"""Looks at a project's sandboxes from beside the daemon. It opens no driver, so it starts, stops and sweeps nothing."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.api.reader import Json
from razzou_harness.api.requests import SetCaps
from razzou_harness.app.lock import try_lock
from razzou_harness.app.shell import relay, window
from razzou_harness.core.records import Caps, Refusal
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.machine.drivers import Drivers, Kind
from razzou_harness.machine.sandboxes import caps, load
from razzou_harness.machine.sandboxes.allowing import what_allows
from razzou_harness.machine.sandboxes.serving import Attempt, latest_attempts
from razzou_harness.machine.worktree import read_config
from razzou_harness.sandbox.driver import Driver, SandboxGone
from razzou_harness.text import one_line, suggestion

_AT_ONCE = 32
_ROLES = {"arc": "architect", "mgr": "manager", "dev": "developer"}
_CALLED = "-fn"  # in the name of one that a host function made


@dataclass(frozen=True)
class _Sandbox:
    name: str
    kind: Kind
    driver: Driver


def _role(name: str) -> str:
    return _ROLES.get(name.partition("-")[0], "checks")


def with_fix(refusal: Json) -> Json:
    return {**refusal, "fix": what_allows(Refusal.model_validate(refusal))}


class Sandboxes:
    def __init__(self, project: Project) -> None:
        self._project, self._drivers = project, Drivers(project)
        config = None
        with suppress(InvalidInput):  # a config that is half edited must not hide what is running
            config = read_config(project.root)
        self.kind = self._drivers.kind(config)

    def rows(self) -> list[Json]:
        async def gather() -> list[Json | None]:
            turns = asyncio.Semaphore(_AT_ONCE)
            async with self._listed() as sandboxes:
                return await asyncio.gather(*(self._row(sandbox, turns) for sandbox in sandboxes.values()))

        return [*filter(None, asyncio.run(gather()))]

    def refusals(self, target: str) -> list[Json]:
        """Of a feature that has no sandbox now, those of its last attempt."""
        name, attempt = self._resolve(target)

        async def fetch() -> list[Refusal]:
            async with self._one(name) as sandbox:
                return await sandbox.driver.refusals(name)

        found = attempt.refusals if attempt and not attempt.live else asyncio.run(fetch())
        return [with_fix(refusal.model_dump()) for refusal in found]

    def shell(self, target: str, command: Sequence[str]) -> int:
        name, attempt = self._resolve(target)
        if attempt and not attempt.live:
            raise HarnessError(f"{attempt.feature} has no sandbox now. See `harness logs {attempt.feature}`.")

        async def enter() -> int:
            async with self._one(name) as sandbox:
                state = (await sandbox.driver.inspect(name)).state
                if _role(name) == "checks" or self._use(name, state) == "preparing":
                    raise HarnessError(f"{name} runs checks, which count only in a sandbox that nobody has touched.")
                if state != "running":
                    raise HarnessError(f"{name} has no shell: it {'has' if state == 'ended' else 'is'} {state}.")
                return await relay(await sandbox.driver.terminal(name, command or ["bash"], *window()))

        return asyncio.run(enter())

    def caps(self) -> Json:
        now = caps.in_force(self._project)
        return {"caps": now.model_dump(), "driver": self.kind, "unenforced": caps.unenforced(now, self.kind)}

    def caps_request(self, given: Mapping[str, str], clear: bool) -> SetCaps:
        here = self.kind == "local" or self._drivers.gateway.is_local
        new = caps.changed(Caps() if clear else caps.in_force(self._project), given, here)
        return SetCaps(new.cpus, new.memory_mib, new.processes)

    @asynccontextmanager
    async def _listed(self, wanted: str | None = None) -> AsyncIterator[dict[str, _Sandbox]]:
        """Those of both drivers, since the owner may have changed to the other."""
        remote = self.kind == "openshell" or "openshell" in self._drivers.known().values()
        kinds: list[Kind] = ["local", "openshell"] if remote else ["local"]
        found: dict[str, _Sandbox] = {}
        async with AsyncExitStack() as stack:
            for kind in kinds:
                if wanted not in found:
                    driver = self._drivers.build(kind)
                    stack.push_async_callback(driver.close)
                    found |= {name: _Sandbox(name, kind, driver) for name in await driver.list()}
            yield found

    @asynccontextmanager
    async def _one(self, name: str) -> AsyncIterator[_Sandbox]:
        async with self._listed(name) as sandboxes:
            if name not in sandboxes:
                near = suggestion(name, [*sandboxes, *self._attempts]) or " `harness sandboxes` lists them."
                raise InvalidInput(f"There is no sandbox or feature {one_line(name, 80)}.{near}")
            yield sandboxes[name]

    def _resolve(self, target: str) -> tuple[str, Attempt | None]:
        """A sandbox's name, and the attempt if a feature was named."""
        turns = [
            name
            for name, turn in self._turns.items()
            if target == ("manager" if turn["role"] == "manager" else turn["subject"])
        ]
        keys = turns or [key for key in self._attempts if f"/{key}".endswith(f"/{target}")]
        if len(keys) > 1:
            raise InvalidInput(f"{target} could be {' or '.join(keys[:5])}. Give {'one' if turns else 'the full key'}.")
        if turns:
            return turns[0], None
        if not keys and target in ("manager", *self._status.get("modules", ())):
            raise HarnessError(f"{target} has no turn under way, and so no sandbox. See `harness logs {target}`.")
        if not keys:
            return target, None
        if not (attempt := self._attempts[keys[0]]):
            raise HarnessError(f"No agent has started on {keys[0]} yet. `harness sandboxes` lists what is running.")
        return attempt.sandbox, attempt

    @cached_property
    def _status(self) -> Json:
        return reader.status(self._project.database) or {}

    @cached_property
    def _turns(self) -> dict[str, Json]:
        return {turn["sandbox"]: turn for turn in self._status.get("turns", ())}

    @cached_property
    def _attempts(self) -> dict[str, Attempt | None]:
        return latest_attempts(self._project.database)

    @cached_property
    def _served(self) -> dict[str, Attempt]:
        return {attempt.sandbox: attempt for attempt in self._attempts.values() if attempt and attempt.live}

    @cached_property
    def _tended(self) -> bool:
        """By the daemon, or by a command such as `merge` that runs checks in its place."""
        if self._project.daemon():
            return True
        with try_lock(self._project) as lock:
            return lock is None

    def _use(self, name: str, state: str) -> str:
        if name in self._served:
            return "attempt"
        if name in self._turns:
            return "turn"
        if name in self._status.get("called", ()):
            return "call"
        finished = any(attempt and attempt.sandbox == name for attempt in self._attempts.values())
        if finished or state in ("ended", "stopped") or not self._tended:
            return "left_over"
        return "checks" if _role(name) == "checks" else "call" if _CALLED in name else "preparing"

    async def _row(self, sandbox: _Sandbox, turns: asyncio.Semaphore) -> Json | None:
        name, driver = sandbox.name, sandbox.driver
        try:
            async with turns:
                found, refusals = await driver.inspect(name), await driver.refusals(name)
                used = await load.measure(driver, name) if found.state == "running" else None
        except SandboxGone:  # since it was listed
            return None
        attempt, turn = self._served.get(name), self._turns.get(name)
        return {
            "name": name,
            "driver": sandbox.kind,
            "role": _role(name),
            "use": self._use(name, found.state),
            "feature": attempt and attempt.feature,
            "attempt": attempt and attempt.number,
            "turn": turn and {"kind": turn["kind"], "subject": turn["subject"]},
            "state": found.state,
            "created": found.created,
            "load": used and used.model_dump(),
            "caps": found.caps.model_dump(),
            "refused": sum(refusal.count for refusal in refusals),
        }

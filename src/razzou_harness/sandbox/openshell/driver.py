"""The OpenShell driver. Sandboxes live at the gateway, so the next daemon finds them by name and label."""

import asyncio
import hashlib
import json
import secrets
import shlex
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from razzou_harness.core.records import Metered, Refusal
from razzou_harness.network.policy import AWS_HOST
from razzou_harness.sandbox import driver, user
from razzou_harness.sandbox.checkout import check_out
from razzou_harness.sandbox.driver import HOME, WORK, Exit, NeedsRepair, Process, SandboxError, SandboxSpec
from razzou_harness.sandbox.images import OUR_IMAGE
from razzou_harness.sandbox.openshell.address import Address
from razzou_harness.sandbox.openshell.guest import PYTHON, Guest, GuestFailed
from razzou_harness.sandbox.openshell.lifecycle import Lifecycle, resources
from razzou_harness.sandbox.openshell.meter import Meter
from razzou_harness.sandbox.openshell.policy import policy_message
from razzou_harness.sandbox.openshell.processes import Processes
from razzou_harness.sandbox.openshell.providers import Providers
from razzou_harness.sandbox.openshell.records import Records
from razzou_harness.sandbox.openshell.refusals import add_lines, refusals_in
from razzou_harness.sandbox.openshell.routes import Routes
from razzou_harness.sandbox.openshell.terminal import VARIABLES, GatewayTerminal
from razzou_harness.sandbox.openshell.wire import Json, Wire
from razzou_harness.sandbox.registries import write_logins, write_npmrc

READ_LOGS_SEC = 15
_ENV = user.variables("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin")  # an image's own ENV never reaches a process
_IMAGE_FIX = "Add it to the image, or build ours: harness doctor --build-images"


class OpenShellDriver:
    starts_fast = False

    def __init__(self, address: Address, folder: Path, owner: str, routes: Routes, commits: driver.Commits) -> None:
        self._wire, self._records = Wire(address), Records(folder)
        self._owner, self._routes, self._commits = owner, routes, commits
        self._lifecycle = Lifecycle(self._wire)
        self._guest = Guest(self._wire, self._lifecycle)
        self._meter = Meter(self._guest, self._records)
        self._processes = Processes(self._guest, self._records, self._meter)
        self.keys = Providers(self._wire, routes)
        self._programs_digest = secrets.token_hex(8)  # until a sandbox has shown them, they match no earlier ones
        self._log_reader: asyncio.Task[None] | None = None

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {"harness.project": self._owner, "harness.machine": self._records.mark()}

    async def ping(self) -> None:
        await self._wire.ping()

    async def open(self) -> None:
        self._log_reader = self._log_reader or asyncio.create_task(self._read_logs())

    async def _read_logs(self) -> None:
        """Before early refusals scroll out of the log. Only the new lines: whole logs of many would take a core."""
        newest: dict[str, str | None] = {}
        while True:
            await asyncio.sleep(READ_LOGS_SEC)
            newest = {name: newest.get(name) for name in self._records.names()}
            for name, since in newest.items():
                with suppress(SandboxError, OSError):
                    lines = await self._log(name, since)
                    self._tally(name, lines)
                    newest[name] = lines[-1].get("event_time") if lines else since

    async def close(self) -> None:
        if self._log_reader:
            self._log_reader.cancel()
        self._lifecycle.close()
        await self._wire.close()

    def environment(self) -> str:
        """A tag can be built again, and the gateway gives no image id: the last sandbox's programs stand for it."""
        return hashlib.sha256(f"{self._wire.address.url} {self._programs_digest}".encode()).hexdigest()

    async def create(self, spec: SandboxSpec) -> None:
        await self.keys.verify(spec)
        env, aliases, attached = _ENV | spec.access.env, {}, []
        for provider in spec.access.providers:
            key = await self.keys.find(provider.name)
            # The provider's own profile decides, so no config can attach one that opens another host.
            if key and key.host == provider.host:
                attached.append(provider.name)
                env |= self._routes.variables(key.host)
                aliases[provider.variable or key.variable] = key.variable
            elif provider.host == AWS_HOST:
                raise NeedsRepair(f"The gateway has no working AWS provider {provider.name}.", "harness keys set aws")
        self._records.add(spec.name)  # first, so that a crash leaves no sandbox that the next start overlooks
        self._records.write(spec.name, "variables", {"env": env, "aliases": aliases})
        image = spec.image or OUR_IMAGE
        described = {
            "template": {"image": image, **resources(spec.caps)},
            "policy": policy_message(spec.access.policy),
            "providers": attached,
            # It only keeps the sandbox up. By default that is a login shell, which would run the agent's profile.
            "command": ["/usr/bin/bash", "--noprofile", "--norc"],
            "tty": True,
            "environment": _ENV,  # the rest goes with each request, past the gateway's limits and its log
        }
        await self._lifecycle.create(spec.name, self._labels, described)
        values = {name: shlex.quote(value) for name, value in env.items()} | {a: f'"${b}"' for a, b in aliases.items()}
        exports = "".join(f"export {name}={value}\n" for name, value in values.items())
        files = {f"{HOME}/.gitconfig": user.GITCONFIG, VARIABLES: exports}
        await self._prepare(spec.name, image, ("git", *spec.programs), files)
        await write_npmrc(self, spec)
        await write_logins(self, spec)

    async def _prepare(self, name: str, image: str, programs: Sequence[str], files: dict[str, str]) -> None:
        try:
            found = json.loads(await self._guest.ask(name, "prepare", folder=WORK, programs=programs, files=files))
        except (GuestFailed, ValueError) as error:
            needs = f"It needs /usr/bin/bash, /usr/bin/python3 (3.9 or newer) and a writable {HOME}."
            raise NeedsRepair(
                f"The image {image} can't run the harness's guest ({error}). {needs}", _IMAGE_FIX
            ) from None
        if found["missing"]:
            raise NeedsRepair(f"The image {image} has no `{found['missing'][0]}` in /usr/local/bin.", _IMAGE_FIX)
        self._records.write(name, "life", {"life": found["life"]})
        self._programs_digest = f"{image} {found['digest']}"

    async def checkout(self, name: str, commit: str) -> None:
        await check_out(self, name, commit, self._commits)

    async def exec(self, name: str, process: Process) -> Exit:
        return await self._processes.exec(name, process)

    async def allow(self, name: str, allowance: driver.Allowance) -> None:
        await self._meter.allow(name, allowance)

    async def metered(self, name: str) -> Metered:
        return await self._meter.metered(name)

    async def start(self, name: str, process: Process) -> None:
        await self._processes.start(name, process)

    def follow(self, name: str, offset: int) -> AsyncGenerator[bytes | driver.Call | Exit]:
        return self._processes.follow(name, offset)

    async def stop(self, name: str) -> None:
        await self._guest.ask(name, "stop")

    async def terminal(self, name: str, argv: Sequence[str], columns: int, rows: int) -> driver.Terminal:
        await self._lifecycle.ready(name)
        return GatewayTerminal(self._wire, name, argv, columns, rows)

    def python(self, name: str) -> str:
        return PYTHON

    async def put(self, name: str, path: str, data: bytes, *, executable: bool = False) -> None:
        await self._guest.put(name, path, data, executable)

    async def get(self, name: str, path: str, limit: int) -> bytes | None:
        return await self._guest.get(name, path, limit)

    async def scan(self, name: str, pattern: str) -> dict[str, str]:
        return dict(json.loads(await self._guest.ask(name, "scan", seconds=600, folder=WORK, pattern=pattern)))

    async def refusals(self, name: str) -> list[Refusal]:
        return self._tally(name, await self._log(name))

    async def _log(self, name: str, since: str | None = None) -> Sequence[Json]:
        # No level is asked for: denials rank as INFO.
        request = {"sandbox": name, "lines": 2000, "sources": ["sandbox"], "since_time": since}
        return [*(await self._wire.call("GetSandboxLogs", request, excused=("NOT_FOUND",))).get("logs", ())]

    def _tally(self, name: str, lines: Sequence[Json]) -> list[Refusal]:
        old = self._records.read(name, "refusals")
        if (tally := add_lines(old, lines))["seen"] != old.get("seen", {}):
            self._records.write(name, "refusals", tally)
        return refusals_in(tally)

    async def inspect(self, name: str) -> driver.Inspection:
        return await self._lifecycle.inspect(name)

    async def list(self) -> list[str]:
        return sorted({*await self._lifecycle.labelled(self._labels), *self._records.names()})

    async def delete(self, name: str) -> None:
        await self._lifecycle.delete(name, {"harness.project": self._owner})
        self._records.remove(name)

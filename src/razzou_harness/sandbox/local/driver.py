"""The embedded driver. A sandbox is a folder and a detached bubblewrap, so the next daemon finds it as it was."""

import asyncio
import json
import os
import signal
import socket
import subprocess
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from razzou_harness.core.records import Caps, Metered, Refusal
from razzou_harness.errors import HarnessError
from razzou_harness.files import nameless_file, socket_address, write_atomically
from razzou_harness.processes import OWNERS_FILE_LIMIT, ended, open_process, send_signal, start_stamp
from razzou_harness.sandbox.checkout import check_out
from razzou_harness.sandbox.driver import (
    Allowance,
    Call,
    Commits,
    Exit,
    Inspection,
    Process,
    SandboxError,
    SandboxGone,
    SandboxSpec,
    Terminal,
)
from razzou_harness.sandbox.guest.calls import is_id
from razzou_harness.sandbox.local import caps, channel, scopes
from razzou_harness.sandbox.local.bubblewrap import Bubblewrap, explain, require_linux
from razzou_harness.sandbox.local.grants import grant_for
from razzou_harness.sandbox.local.keys import KeyFiles
from razzou_harness.sandbox.local.proxy.grant import Route
from razzou_harness.sandbox.local.proxy.handle import Proxy
from razzou_harness.sandbox.local.terminal import open_terminal
from razzou_harness.sandbox.local.toolchains import Toolchains
from razzou_harness.sandbox.local.view import OBJECTS, Mount, View
from razzou_harness.sandbox.registries import write_npmrc
from razzou_harness.spend.prices import own_rates

_REMOVALS = 8  # at once. Fewer fall behind on a busy machine, and more would hold the threads that git waits for
# In a sandbox's folder, out of its reach: an agent was started there; the sandbox was started again after that.
_WORKED_IN, _RESTARTED = "worked-in", "restarted"


@dataclass(frozen=True)
class Host:
    """What the machine's settings give to the embedded driver."""

    folder: Path  # for this project's sandboxes and proxy
    keys: KeyFiles
    toolchains: Toolchains
    routes: Mapping[str, Route]
    hidden: Sequence[Path]
    locate: Callable[[str], Path]  # an agent's binary; raises ProgramMissing


class LocalDriver:
    starts_fast = True

    def __init__(self, host: Host, commits: Commits) -> None:
        self.keys = host.keys
        self._host, self._commits = host, commits
        self._folder = host.folder / "sandboxes"
        self._proxy = Proxy(host.folder / "proxy")
        self._launchers: dict[str, subprocess.Popen[bytes]] = {}
        self._removing = asyncio.Semaphore(_REMOVALS)
        self._proxy_watch: asyncio.Task[None] | None = None
        self._restarting = asyncio.Lock()
        self._not_to_restart: set[str] = set()

    @cached_property
    def _bubblewrap(self) -> Bubblewrap:
        return Bubblewrap()

    @cached_property
    def _view(self) -> View:
        shared = {OBJECTS: self._commits.landed_objects, "/run/proxy": self._proxy.public}
        return View(self._host.folder / "shared", self._host.toolchains, shared, self._host.hidden)

    async def ping(self) -> None:
        require_linux()

    async def open(self) -> None:
        require_linux()
        self._host.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        with suppress(OSError):  # `create` meets that again, and says so
            _ = self._view  # its guest is compiled while the proxy starts
        self._proxy.ensure()
        self._proxy_watch = asyncio.create_task(self._keep_proxy())

    async def _keep_proxy(self) -> None:
        while True:
            if (proxy := self._proxy.open()) is not None:
                await ended(proxy)
            await asyncio.sleep(0.2)  # a proxy that can't start must not be started in a tight loop
            with suppress(HarnessError):
                self._proxy.ensure()

    async def close(self) -> None:
        if self._proxy_watch:
            self._proxy_watch.cancel()
            if not await self.list():
                self._proxy.stop()

    def environment(self) -> str:
        return self._host.toolchains.digest()

    async def create(self, spec: SandboxSpec) -> None:
        grant, placeholders = grant_for(spec, self.keys, self._host.routes)
        env = {**self._view.env(), **spec.access.env, **placeholders}
        programs = {program: self._host.locate(program) for program in spec.programs}
        folder = self._folder / spec.name
        folder.mkdir(0o700)  # first, so that a crash leaves no grant that `list` misses
        for part in ("home", "home/work", "tmp", *["shm"] * bool(spec.caps.memory_mib)):
            (folder / part).mkdir()
            if uid := self._bubblewrap.uid:
                os.chown(folder / part, uid, uid)
        await self._boot(spec.name, spec.caps, programs, {"env": env, "token": self._proxy.grant(grant)})
        await write_npmrc(self, spec)

    async def _boot(self, name: str, limits: Caps, programs: Mapping[str, Path], given: Mapping[str, object]) -> None:
        folder = self._folder / name
        settings = {**given, "caps": limits.model_dump(exclude_none=True), "files": OWNERS_FILE_LIMIT}
        launch = partial(self._launch, name, limits, self._mounts(folder, limits, programs), settings)
        if scopes.runner():
            await asyncio.to_thread(launch)  # systemd may take its time
        else:
            launch()
        try:
            greeting, _ = await self._call(name, "ping")
        except SandboxError:
            output = (folder / "guest.log").read_text(errors="replace")
            raise SandboxError(explain(output, self._bubblewrap.path)) from None
        pid = json.loads((folder / "info.json").read_bytes())["child-pid"]
        write_atomically(folder / "process.json", json.dumps([pid, start_stamp(pid) or ""]).encode())
        if settings["caps"]:
            await asyncio.to_thread(caps.impose, folder, pid, limits, greeting["rlimit"])

    async def _restart(self, name: str) -> bool:
        """After a reboot an agent's work is still on the disk. A new guest, with no way out, can hand it over."""
        folder = self._folder / name
        async with self._restarting:
            if name in self._not_to_restart or not (folder / _WORKED_IN).exists():
                return channel.listens(folder / "guest.sock")
            self._not_to_restart.add(name)  # once, since what it holds may be what ends it
            with suppress(SandboxError):
                (folder / _RESTARTED).touch()
                for stale in ("process.json", "guest.sock"):
                    (folder / stale).unlink(missing_ok=True)
                self._reap(name)
                await asyncio.to_thread(caps.lift, folder)
                await self._boot(name, caps.in_force(folder), {}, {"env": self._view.env(), "token": ""})
                return True
        return False

    def _mounts(self, folder: Path, limits: Caps, programs: Mapping[str, Path]) -> Sequence[Mount]:
        mounts = self._view.mounts(folder / "home", folder / "tmp", programs)
        if limits.memory_mib:  # files in memory could fill the cap with no process to kill for it but the guest
            mounts += [Mount("--bind", str(folder / "shm"), "/dev/shm"), Mount("--remount-ro", None, "/dev")]
        return mounts

    def _launch(self, name: str, limits: Caps, mounts: Sequence[Mount], settings: Mapping[str, object]) -> None:
        folder = self._folder / name
        with (
            socket.socket(socket.AF_UNIX) as control,
            socket_address(folder / "guest.sock") as address,
            nameless_file() as stdin,
            (folder / "info.json").open("wb") as info,
            (folder / "guest.log").open("wb") as log,
        ):
            control.bind(address)
            control.listen(64)
            os.pwrite(stdin.fileno(), json.dumps(settings).encode(), 0)
            self._launchers[name] = scopes.start(
                name,
                self._bubblewrap.command(mounts, self._view.guest_command(control.fileno()), info.fileno()),
                {},  # --clearenv would leave the owner's variables readable in /proc
                caps.properties(limits),
                stdin=stdin,
                stdout=log,
                stderr=log,
                pass_fds=(control.fileno(), info.fileno()),
            )

    async def _call(self, name: str, op: str, body: bytes = b"", wait: float = 120, **fields: Any) -> channel.Reply:
        return await channel.call(self._folder / name / "guest.sock", {"op": op, **fields}, body, wait)

    async def _spawn(self, name: str, op: str, process: Process, wait: float) -> channel.Reply:
        request = {"op": op, "argv": [*process.argv], "env": dict(process.env or {})}
        limits = {"timeout": process.timeout_sec, "grace": process.grace_sec}
        return await channel.call(self._folder / name / "guest.sock", request | limits, process.stdin, wait, process)

    async def checkout(self, name: str, commit: str) -> None:
        self._proxy.renew()  # no sooner, so that an agent that was adopted across an upgrade keeps its stream
        await check_out(self, name, commit, self._commits, OBJECTS)

    async def exec(self, name: str, process: Process) -> Exit:
        run = partial(self._spawn, name, "exec", process, process.timeout_sec + process.grace_sec + 60)
        try:
            head, _ = await run()
        except SandboxGone:  # so it was never sent
            if not await self._restart(name):
                raise
            head, _ = await run()
        return Exit(**head["exit"], cut=(self._folder / name / _RESTARTED).exists())

    async def allow(self, name: str, allowance: Allowance) -> None:
        self._proxy.allow(name, {"usd": allowance.usd, "model": allowance.model, "prices": own_rates(allowance.prices)})

    async def metered(self, name: str) -> Metered:
        return Metered.model_validate(self._proxy.spent(name))

    async def start(self, name: str, process: Process) -> None:
        folder = self._folder / name
        if (folder / _RESTARTED).exists():
            return
        with suppress(OSError):  # on a full disk it starts all the same
            (folder / _WORKED_IN).touch()
        try:
            await self._spawn(name, "start", process, 120)
        except SandboxGone:
            if not await self._restart(name):
                raise

    async def follow(self, name: str, offset: int) -> AsyncGenerator[bytes | Call | Exit]:
        if (self._folder / name / _RESTARTED).exists():
            yield Exit(128 + signal.SIGKILL, False, 0, "", cut=True)
            return
        request = {"op": "follow", "offset": offset}
        async with aclosing(channel.replies(self._folder / name / "guest.sock", request)) as replies:
            async for head, data in replies:
                if "call" not in head:
                    yield Exit(**head["exit"]) if "exit" in head else data
                elif is_id(head["call"]):
                    yield Call(head["call"], data if head["whole"] else None)

    async def stop(self, name: str) -> None:
        await self._call(name, "stop")

    async def terminal(self, name: str, argv: Sequence[str], columns: int, rows: int) -> Terminal:
        if not (await self._call(name, "ping"))[0].get("terminals"):
            raise SandboxError(f"sandbox {name} was started by an older release, and has no terminals. New ones have.")
        return await open_terminal(self._folder / name / "guest.sock", argv, columns, rows)

    def python(self, name: str) -> str:
        return self._view.python

    async def put(self, name: str, path: str, data: bytes, *, executable: bool = False) -> None:
        await self._call(name, "put", data, path=path, executable=executable)

    async def get(self, name: str, path: str, limit: int) -> bytes | None:
        head, data = await self._call(name, "get", path=path, limit=limit)
        return data if head["found"] else None

    async def scan(self, name: str, pattern: str) -> dict[str, str]:
        return dict(json.loads((await self._call(name, "scan", wait=600, pattern=pattern))[1]))

    async def refusals(self, name: str) -> list[Refusal]:
        return [Refusal.model_validate(tally) for tally in self._proxy.refusals(name)]

    async def inspect(self, name: str) -> Inspection:
        folder, created = self._folder / name, None
        with suppress(OSError):
            created = (folder / "info.json").stat().st_mtime
        try:
            pid, stamp = json.loads((folder / "process.json").read_bytes())
            return Inspection("running" if start_stamp(pid) == stamp else "ended", created, caps.in_force(folder))
        except (OSError, ValueError):  # it is still being made, or its maker died
            return Inspection("starting" if channel.listens(folder / "guest.sock") else "ended", created, Caps())

    async def list(self) -> list[str]:
        return sorted(os.listdir(self._folder)) if self._folder.exists() else []

    async def delete(self, name: str) -> None:
        folder = self._folder / name
        self._proxy.revoke(name)
        async with self._restarting:
            self._not_to_restart.add(name)
        # Killing the first process ends them all. One whose pid never got written ends when its folder goes.
        with suppress(FileNotFoundError, ProcessLookupError):
            if (guest := open_process(*json.loads((folder / "process.json").read_bytes()))) is not None:
                send_signal(guest, signal.SIGKILL)
                await ended(guest)
        async with self._removing:
            await asyncio.to_thread(_remove, folder)
        self._not_to_restart.discard(name)
        self._reap(name)

    def _reap(self, name: str) -> None:
        if launcher := self._launchers.pop(name, None):
            launcher.kill()
            launcher.wait()


def _remove(folder: Path) -> None:
    """With rm, which follows no link and takes any depth. A sandbox may have left folders read-only."""
    caps.lift(folder)
    for command in (["rm", "-rf"], ["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        if folder.exists():
            subprocess.run([*command, "--", folder], capture_output=True, check=False)

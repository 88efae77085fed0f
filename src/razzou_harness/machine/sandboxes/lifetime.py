"""The sandboxes of a command that runs beside the daemon, from the sweep before them to their deletion."""

import asyncio
import fcntl
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from razzou_harness.network.policy import Access
from razzou_harness.sandbox.driver import Driver, SandboxSpec

_CREATE_GRACE_SEC = 30


@asynccontextmanager
async def turn(folder: Path, waiting: Callable[[], None] | None = None) -> AsyncIterator[None]:
    """One command in a scope at a time, or each would sweep the other's sandboxes."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with (folder / "probe.lock").open("ab") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if waiting:
                    waiting()
                waiting = None
                await asyncio.sleep(0.1)
        yield


class Sandboxes:
    def __init__(self, driver: Driver, image: str) -> None:
        self._driver, self._image = driver, image
        self._creating: dict[str, asyncio.Task[None]] = {}
        self.left: list[str] = []  # those that could not be deleted

    async def open(self) -> None:
        await self._driver.ping()
        for name in await self._driver.list():
            await self._driver.delete(name)
        await self._driver.open()

    async def start(self, prefix: str, access: Access, programs: tuple[str, ...] = ()) -> str:
        spec = SandboxSpec(f"{prefix}-{secrets.token_hex(4)}", access, programs, image=self._image)
        self._creating[spec.name] = asyncio.create_task(self._driver.create(spec))
        await asyncio.shield(self._creating[spec.name])
        return spec.name

    async def close(self) -> None:
        closing = asyncio.create_task(self._close())
        try:
            await asyncio.shield(closing)
        except asyncio.CancelledError:
            await closing
            raise

    async def _close(self) -> None:
        # A create that is cut short could take effect after the delete.
        creating = [asyncio.wait_for(task, _CREATE_GRACE_SEC) for task in self._creating.values()]
        await asyncio.gather(*creating, return_exceptions=True)
        ends = await asyncio.gather(*map(self._driver.delete, self._creating), return_exceptions=True)
        self.left = [name for name, error in zip(self._creating, ends, strict=True) if error]
        await self._driver.close()

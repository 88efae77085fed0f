"""The packs in which commits go to sandboxes."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable

from razzou_harness.git.history import PACK_BYTES
from razzou_harness.git.memo import Memo
from razzou_harness.git.run import Git

_KEPT_HISTORY_BYTES = 256 * 1024 * 1024
_KEPT_BYTES = 8 * 1024 * 1024
MOST_KEPT = 256  # however small, each holds a page of memory
_PACK = ("pack-objects", "--revs", "--stdout", "-q", "--missing=allow-any")  # a partial clone lacks old files


class Packs:
    """They are kept, since many attempts begin on one commit, and a candidate that lands is the next one's base."""

    def __init__(self, git: Git, contains: Callable[[str, str], Awaitable[bool]]) -> None:
        self._git, self._contains = git, contains
        self._recent = Memo[bytes](_KEPT_BYTES, lambda pack: max(len(pack), _KEPT_BYTES // MOST_KEPT))
        self._history, self._packing_history = ("", b""), asyncio.Lock()

    async def thin(self, commit: str, trunk: str) -> bytes:
        return await self._recent.get(commit, lambda: self._packed(f"{commit}\n^{trunk}\n", "--thin", "--threads=1"))

    async def whole(self, commit: str, trunk: str) -> bytes:
        """The trunk's history is packed once, and again only when it is rewritten."""
        async with self._packing_history:
            base, history = self._history
            if not (base and await self._contains(trunk, base)):
                base, history = trunk, await self._packed(f"{trunk}\n", "--delta-base-offset")
                self._history = (base, history) if len(history) <= _KEPT_HISTORY_BYTES else ("", b"")
        if commit == base:
            return history
        wanted = f"{commit}\n^{base}\n"
        rest = await self._recent.get(wanted, lambda: self._packed(wanted, "--delta-base-offset"))
        return await asyncio.to_thread(_joined, [history, rest], "sha256" if len(commit) == 64 else "sha1")

    async def _packed(self, revisions: str, *options: str) -> bytes:
        return (await self._git(*_PACK, *options, stdin=revisions.encode(), limit=PACK_BYTES)).out


def _joined(packs: list[bytes], hash_name: str) -> bytes:
    """A pack is a header that ends in its count, the objects, and a checksum. Offsets in it are relative."""
    checksum = hashlib.new(hash_name)
    header = packs[0][:8] + sum(int.from_bytes(pack[8:12]) for pack in packs).to_bytes(4)
    parts = [memoryview(header), *(memoryview(pack)[12 : -checksum.digest_size] for pack in packs)]
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])

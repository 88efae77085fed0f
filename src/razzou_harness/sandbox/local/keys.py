"""The embedded driver's providers: one private file each, which only the proxy reads the secret from."""

import json
from pathlib import Path
from urllib.parse import quote, unquote

from razzou_harness.files import write_atomically
from razzou_harness.sandbox.driver import StoredKey


class KeyFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, provider: str) -> Path:
        return self._folder / f"{quote(provider, safe='')}.json"

    def read(self, provider: str) -> StoredKey | None:
        try:
            record = json.loads(self.path(provider).read_bytes())
            return StoredKey(provider, record["host"], record["variable"]) if record["secret"] else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None  # a damaged file is a missing key, and `keys set` repairs it

    async def list(self) -> list[StoredKey]:
        names = sorted(unquote(path.stem) for path in self._folder.glob("*.json"))
        return [key for name in names if (key := self.read(name))]

    async def store(self, key: StoredKey, secret: str) -> None:
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        record = {"version": 1, "host": key.host, "variable": key.variable, "secret": secret}
        write_atomically(self.path(key.provider), json.dumps(record).encode(), sync=True)

    async def remove(self, provider: str) -> None:
        self.path(provider).unlink(missing_ok=True)

"""Reads commits of the checkout, never its files."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from .log import Failure

LINK, SUBMODULE = "120000", "160000"


class Entry(NamedTuple):
    mode: str
    id: str


def git(*arguments: str, stdin: bytes = b"", may_fail: bool = False) -> bytes:
    done = subprocess.run(["git", "--no-replace-objects", *arguments], input=stdin, capture_output=True, check=False)
    if done.returncode and not may_fail:
        raise Failure(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


def resolve(name: str) -> str | None:
    found = git("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", may_fail=True)
    return found.decode().strip() or None


def parse_batch(output: bytes) -> Iterator[bytes | None]:
    """Each object that `git cat-file --batch` gave, or None for a missing one."""
    at = 0
    while at < len(output):
        start = output.index(b"\n", at) + 1
        size = output[at:start].split()[-1]
        at = start + int(size) + 1 if size.isdigit() else start
        yield output[start : at - 1] if size.isdigit() else None


class Tree:
    def __init__(self, commit: str) -> None:
        self.commit = commit

    @cached_property
    def entries(self) -> dict[str, Entry]:
        rows = (
            row.partition("\t") for row in os.fsdecode(git("ls-tree", "-rz", "--full-tree", self.commit)).split("\0")
        )
        return {path: Entry(head.split()[0], head.split()[2]) for head, _, path in rows if path}

    def mode(self, path: str) -> str | None:
        return self.entries[path].mode if path in self.entries else None

    def sizes(self, paths: Sequence[str]) -> dict[str, int]:
        ids = "".join(f"{self.entries[path].id}\n" for path in paths).encode()
        rows = git("cat-file", "--batch-check=%(objectsize)", stdin=ids).splitlines()
        return {path: int(row) for path, row in zip(paths, rows, strict=True) if row.isdigit()}

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Those of them that are files or links."""
        blobs = {path: self.entries[path].id for path in paths if self.mode(path) not in (None, SUBMODULE)}
        output = (
            git("cat-file", "--batch", stdin="".join(f"{id}\n" for id in blobs.values()).encode()) if blobs else b""
        )
        contents = {path: data for path, data in zip(blobs, parse_batch(output), strict=True) if data is not None}
        if len(contents) < len(blobs):
            raise Failure(f"The clone lacks files of {self.commit}.")
        return contents

    def changed_since(self, other: "Tree") -> list[str]:
        return sorted({path for path, _ in self.entries.items() ^ other.entries.items()})

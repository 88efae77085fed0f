"""The few questions about a repository's objects that commands ask with no mirror and no event loop."""

import hashlib
import os
from collections.abc import Iterable

from razzou_harness.git.run import Git
from razzou_harness.protect.ci.repository import parse_batch


def resolve(git: Git, name: str) -> str:
    """The id of a ref or an object. Empty if there is none."""
    return git.run("rev-parse", "-q", "--verify", name, ok=(0, 1, 128)).text


def files_at(git: Git, ref: str, *paths: str) -> dict[str, str]:
    """The blob id of each file at or below these paths, or with none of every file. Empty if there is no such ref."""
    listed = git.run("--literal-pathspecs", "ls-tree", "-rz", ref, "--", *paths, ok=(0, 128)).text
    rows = (row.partition("\t") for row in listed.split("\0") if row)
    return {path: head.split()[2] for head, _, path in rows if " blob " in head}


def read_blobs(git: Git, names: Iterable[str]) -> list[bytes | None]:
    """By id or as `commit:path`. None for one that is missing."""
    request = os.fsencode("".join(f"{name}\n" for name in names))
    return list(parse_batch(git.run("cat-file", "--batch", stdin=request).out))


def is_stored_as(content: bytes, blob_id: str) -> bool:
    """Whether git would give a file that id, with its line ends converted or not."""
    blobs = (b"blob %d\0%s" % (len(text), text) for text in (content, content.replace(b"\r\n", b"\n")))
    algorithm = "sha256" if len(blob_id) == 64 else "sha1"
    return any(hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest() == blob_id for blob in blobs)

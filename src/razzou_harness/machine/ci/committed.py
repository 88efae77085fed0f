"""Files of the work tree as a commit would hold them. The owner's repository is only read, and no filter runs."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from razzou_harness.errors import InvalidInput
from razzou_harness.git.objects import read_blobs
from razzou_harness.git.run import Git
from razzou_harness.git.source import Source, borrowing, owners_git
from razzou_harness.git.survey import GITLINK

_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
_UPDATE = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "update-index", "-z")


def as_committed(root: Path, choose: Callable[[Iterable[str]], Iterable[str]]) -> dict[str, bytes]:
    """What `git add -A` would stage of the chosen paths. A filtered file is taken as it was last staged."""
    git = owners_git(root)
    rows = (row.partition("\t") for row in _rows(git, "ls-files", "-z", "-t", "--stage"))
    staged = {path: head.split() for head, _, path in rows}  # its tag, mode, blob and stage
    tracked = (path for path, entry in staged.items() if entry[1] != GITLINK)
    others = (path for path in _rows(git, "ls-files", "-z", "--others", "--exclude-standard") if path[-1] != "/")
    paths = list(choose([*tracked, *others]))
    # S: left out of a sparse checkout.
    on_disk = [path for path in paths if path not in staged or staged[path][0] != "S"]
    filtered = _filtered(git, [path for path in on_disk if (root / path).is_file() and not (root / path).is_symlink()])
    if unknown := [path for path, name in filtered.items() if name != "lfs" and path not in staged]:
        raise InvalidInput(f"{unknown[0]} has a git filter, which the harness never runs. `git add` it, and try again.")

    with TemporaryDirectory() as scratch:
        env = {
            "GIT_INDEX_FILE": f"{scratch}/index",
            "GIT_OBJECT_DIRECTORY": scratch,
            **borrowing(Source.of(git).common),
        }
        git = replace(git, env=env)
        known = (f"{staged[path][1]} {staged[path][2]}\t{path}" for path in paths if path in staged)
        git.run(*_UPDATE, "--index-info", stdin=_list(known))  # how git converts a file depends on what it held
        plain = _list(path for path in on_disk if path not in filtered)
        git.run(*_UPDATE, "--add", "--remove", "--replace", "--stdin", stdin=plain)
        blobs = {row.partition("\t")[2]: row.split()[1] for row in _rows(git, "ls-files", "-z", "--stage")}
        batch = read_blobs(git, blobs.values())
    contents = {path: data for path, data in zip(blobs, batch, strict=True) if data is not None}
    if missing := [path for path in blobs if path not in contents]:
        raise InvalidInput(f"This clone lacks the content of {missing[0]}. Run `git fetch --refetch --no-filter`.")
    return contents | {path: _pointer(root / path) for path, name in filtered.items() if name == "lfs"}


def _rows(git: Git, *arguments: str, stdin: bytes = b"") -> list[str]:
    return os.fsdecode(git.run(*arguments, stdin=stdin).out).split("\0")[:-1]


def _list(rows: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(row) + b"\0" for row in rows)


def _filtered(git: Git, paths: list[str]) -> dict[str, str]:
    """Each path that git would hand to a program, with the filter's name."""
    keys = git.run("config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$", ok=(0, 1)).text
    names = {key.removeprefix("filter.").rpartition(".")[0] for key in keys.split("\0") if key}
    rows = _rows(git, "check-attr", "-z", "--stdin", "filter", stdin=_list(paths)) if names else []
    return {path: name for path, name in zip(rows[::3], rows[2::3], strict=True) if name in names}


def _pointer(file: Path) -> bytes:
    with file.open("rb") as content:
        start = content.read(1024)
        if not start or (start.startswith(_POINTER) and len(start) < 1024):
            return start
        content.seek(0)
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return _POINTER + f"oid sha256:{digest}\nsize {file.stat().st_size}\n".encode()

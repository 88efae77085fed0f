"""Recognises what a repository is built with. It only reads files: nothing of the project's runs on the host."""

import re
import sys
from bisect import bisect
from collections.abc import Callable
from pathlib import Path

from razzou_harness.git.source import owners_git
from razzou_harness.machine.stacks.compiled import go, rust
from razzou_harness.machine.stacks.folder import Folder, Stack
from razzou_harness.machine.stacks.node import node
from razzou_harness.machine.stacks.python import python

__all__ = ["Stack", "find_stacks", "own_files"]

# Given a folder, and the nearest workspace of its kind above it.
_RECOGNISERS: tuple[Callable[[Folder, Stack | None], Stack | None], ...] = (python, node, go, rust)
_MANIFEST = re.compile(
    r"(?:(.*?)/)??(pyproject\.toml|setup\.py|requirements[^/]*\.txt|requirements/[^/]*\.txt"
    r"|package\.json|go\.mod|go\.work|Cargo\.toml)"
)
# Someone else's code, or a sample of it.
_FOREIGN = re.compile(
    r"(^|/)(node_modules|bower_components|_?vendor(ed)?|third[-_]?party|site-packages|venv"
    r"|_*fixtures?_*|test[-_]?(data|fixtures)|examples?|samples?)/",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"(^|/)\.[^/]*/")
_NO_PROJECT = re.compile(r"(^|/)(_*tests?_*|docs?|templates?|dist|build|target)(/|$)|^harness(/|$)", re.IGNORECASE)


def own_files(root: Path) -> list[str]:
    """Files that git ignores don't count, since no sandbox gets them."""
    listed = owners_git(root).run("ls-files", "-z", "--cached", "--others", "--exclude-standard").text.split("\0")
    return sorted(path for path in listed if path and path.isprintable() and not _FOREIGN.search(path))


def find_stacks(root: Path, unreadable: set[str]) -> list[Stack]:
    """Outer folders first."""
    files = [path for path in own_files(root) if not _HIDDEN.search(path)]
    places = {match[1] or "" for path in files if (match := _MANIFEST.fullmatch(path)) and (root / path).is_file()}
    found: list[tuple[object, Stack]] = []
    for place in sorted(place for place in places if not _NO_PROJECT.search(place)):
        prefix = f"{place}/" if place else ""
        below = files[bisect(files, prefix) : bisect(files, prefix + chr(sys.maxunicode))]
        folder = Folder(root, place, frozenset(path[len(prefix) :] for path in below), unreadable)
        above = [(kind, s) for kind, s in found if s.workspace and Path(place).is_relative_to(s.folder.path)]
        for recognise in _RECOGNISERS:
            if stack := recognise(folder, dict(above).get(recognise)):
                found.append((recognise, stack))
    return [stack for _, stack in found]

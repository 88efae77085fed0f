"""What is judged by the files' names and sizes alone, before any of them is read."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from ..protect.decoding import MAX_BYTES, TOO_LARGE
from .problems import DesignError, Problem

MAX_FAULTS = 200  # that are listed at once
MAX_FILES = 10_000
MAX_DESIGN_BYTES = 64 * 1024 * 1024


def verify_sizes(sizes: Mapping[str, int]) -> None:
    """Takes the size of each design file. Raises DesignError."""
    fix = "remove the plans of modules that are finished"
    if large := [Problem(path, "", TOO_LARGE) for path, size in sorted(sizes.items()) if size > MAX_BYTES]:
        raise DesignError(large)
    if len(sizes) > MAX_FILES:
        raise DesignError(
            [Problem("harness/", "", f"has {len(sizes):,} design files, of {MAX_FILES:,} at most; {fix}")]
        )
    if sum(sizes.values()) > MAX_DESIGN_BYTES:
        raise DesignError([Problem("harness/", "", f"its design files have over {MAX_DESIGN_BYTES >> 20} MB; {fix}")])


def case_twins(design_files: Collection[str], others: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each path that differs only in case from a design file or a folder of one, with that.

    On macOS and Windows the two are one, and so are the branches that are named for them.
    """
    spelt: dict[str, str] = {}
    for path in sorted(design_files):
        folder = "/".join(path.split("/")[:3])
        for name in (folder, path):
            if (first := spelt.setdefault(name.lower(), name)) != name:
                yield name, first
                break
    for path in sorted(others):
        if path not in design_files and path.lower() in spelt:
            yield path, spelt[path.lower()]

"""Judges an attempt's or a design's changes by the rules of its base."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from .decoding import DecodeError, decode_json
from .dependencies import LOCKFILES, dependency_faults
from .npm_scripts import protected_scripts
from .parts import read_fields, read_tables
from .rules import Rules

_OFF_LIMITS = {
    r"progress\.txt(/.*)?": "only the harness writes the ledger of accepted work",
    r"\.harness(/.*)?": "this is the harness's own folder",
    r"(.*/)?pyvenv\.cfg(/.*)?": "a virtual environment may not be committed, since the tripwire skips it",
    r"(.*/)?\.gitattributes": "it decides how protected files are written to disk",
    r"\.lfsconfig": "it decides which host the owner's git asks for files",
    r"\.agents(/.*)?": "later agents take their skills from here",
    r"(.*/)?__pycache__/conftest\.[^/]*": "bytecode may not stand in for a protected conftest.py",
}
_THE_OWNERS = {r"(\.github|harness/prompts)(/.*)?|harness/lock\.json": "only the owner changes this"}
# Their tools read these in place of a protected file or table. They are no rules, which would change every project's
# lock under the copy of this package that its CI runs.
_OUTRANKING = re.compile(r"(?s)(.*/)?(AGENTS\.override\.md|\.coveragerc(\.toml)?|vitest\.projects\.[^/]*)")
_OUTRANKING_SECTIONS = (
    "tox:tox",
    *(f"coverage:{name}" for name in ("run", "report", "paths", "html", "xml", "json", "lcov")),
)
_MANIFEST = re.compile(
    r"\.gitignore|package-lock\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|[\w-]*requirements[\w.-]*\.(txt|in)"
    r"|(uv|poetry|Pipfile|Cargo|Gemfile|composer)\.lock|Pipfile|Gemfile|Cargo\.toml|composer\.json|go\.(mod|sum)|pom\.xml"
    r"|(build|settings)\.gradle(\.kts)?"
)


class Change(NamedTuple):
    """One changed path. The contents are filled in only where `needs_content` asks; None then means absent."""

    old: bytes | None
    new: bytes | None
    symlink: bool = False  # the new entry is a symbolic link


def needs_content(rules: Rules, path: str) -> bool:
    lists_dependencies = posixpath.basename(path) in (*LOCKFILES, "package.json")
    return rules.is_partial(path) or (lists_dependencies and (not rules.is_whole(path) or rules.is_for_review(path)))


def changed_parts(rules: Rules, path: str, old: bytes | None, new: bytes | None) -> list[str]:
    """The protected fields and tables that differ. If either side cannot be read, that is all of them."""
    try:
        return _compare(rules, path, old, new)
    except DecodeError:
        return pointers_of(rules, path, old) + _tables_of(rules, path)


def is_protected_whole(rules: Rules, path: str) -> bool:
    return rules.is_whole(path) or _OUTRANKING.fullmatch(path) is not None


def _tables_of(rules: Rules, path: str) -> list[str]:
    return [*rules.tables_of(path), *_OUTRANKING_SECTIONS * (posixpath.basename(path) == "setup.cfg")]


def attempt_violations(rules: Rules, changes: Mapping[str, Change], registry_hosts: Collection[str]) -> list[str]:
    """One line for each thing that the attempt may not do. A rename is given as a removal and an addition."""
    return [
        f"{printable(path)}: {printable(fault[:500])}"
        for path, change in sorted(changes.items())
        for fault in _faults(rules, path, change, registry_hosts)
    ]


def design_violations(
    rules: Rules, module: str, changes: Mapping[str, Change], registry_hosts: Collection[str]
) -> list[str]:
    """The same for the design of a module's Architect."""
    return [
        f"{printable(path)}: {printable(fault[:500])}"
        for path, change in sorted(changes.items())
        for fault in _design_faults(rules, module, path, change, registry_hosts)
    ]


def _reason(reasons: Mapping[str, str], path: str) -> str | None:
    return next((why for pattern, why in reasons.items() if re.fullmatch(pattern, path, re.DOTALL)), None)


def _design_faults(rules: Rules, module: str, path: str, change: Change, hosts: Collection[str]) -> Iterator[str]:
    others = {rf"harness/modules(?!/{re.escape(module)}/)(/.*)?": "this is not in your module's folder"}
    if reason := _reason(_OFF_LIMITS | _THE_OWNERS | others, path):
        yield reason
    elif change.symlink:
        yield "a design holds no symbolic link; use a file"
    elif not (
        is_protected_whole(rules, path) or rules.is_partial(path) or _MANIFEST.fullmatch(posixpath.basename(path))
    ):
        if path != "README.md":
            yield "this is for a Developer to change; undo it, or have git ignore it if a tool wrote it"
    elif needs_content(rules, path):
        try:
            yield from dependency_faults(path, change.old, change.new, hosts)
        except DecodeError as error:
            yield str(error)


def _faults(rules: Rules, path: str, change: Change, registry_hosts: Collection[str]) -> Iterator[str]:
    allowed = rules.is_for_review(path) and not change.symlink  # a link's target could later change unseen
    if reason := _reason(_OFF_LIMITS, path):
        yield reason
    elif is_protected_whole(rules, path) and not allowed:
        yield "this file is protected"
    elif change.symlink and rules.is_above_protected(path):
        yield "a symbolic link may not take the place of a folder that leads to protected files"
    elif change.symlink and needs_content(rules, path):
        yield "parts of this file are protected, so it may not be a symbolic link"
    elif needs_content(rules, path) and change.old != change.new:
        try:
            if not allowed and (parts := _compare(rules, path, change.old, change.new)):
                yield f"protected settings changed: {', '.join(parts)}"
            yield from dependency_faults(path, change.old, change.new, registry_hosts)
        except DecodeError as error:
            yield f"parts of this file are protected, and it cannot be read to compare them ({error})"


def for_review(rules: Rules, changes: Mapping[str, Change]) -> list[str]:
    """The paths that an attempt could change only because `protect.review` lists them."""
    return [
        path
        for path, (old, new, _) in sorted(changes.items())
        if rules.is_for_review(path) and (is_protected_whole(rules, path) or changed_parts(rules, path, old, new))
    ]


def _compare(rules: Rules, path: str, old: bytes | None, new: bytes | None) -> list[str]:
    if old == new:
        return []
    pointers, tables = pointers_of(rules, path, old), _tables_of(rules, path)

    def read(data: bytes | None) -> dict[str, str | None]:
        return (read_fields(data, pointers) if pointers else {}) | (read_tables(path, data, tables) if tables else {})

    after = read(new)
    try:
        before = read(old)
    except DecodeError as error:
        raise DecodeError(f"before the change: {error}") from None
    return [part for part in before if before[part] != after[part]]


def pointers_of(rules: Rules, path: str, base: bytes | None) -> list[str]:
    pointers = rules.fields_of(path)
    if posixpath.basename(path) != "package.json":
        return pointers
    manifest = None
    with suppress(DecodeError):
        manifest = decode_json(base or b"{}")
    scripts = protected_scripts(rules.npm_calls, path, manifest)
    if scripts is None:
        return [*pointers, "/scripts"]
    escaped = (script.replace("~", "~0").replace("/", "~1") for script in scripts)
    return list(dict.fromkeys([*pointers, *(f"/scripts/{script}" for script in escaped)]))


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

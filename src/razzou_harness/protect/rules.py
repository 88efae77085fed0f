"""Which paths are protected, as a whole or in part."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

from .npm_scripts import INSTALL_HOOKS, Call, find_calls

_AT_THE_ROOT = (
    *("harness/**", ".github/**", "ARCHITECTURE.md", "init.sh"),
    *(".npmrc", "patches/**", ".npm-extension.mjs", ".npm-extension.cjs"),
)
_IN_ANY_FOLDER = (
    *(".claude/**", ".codex/**", "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"),
    *("eslint.config.*", ".eslintrc", ".eslintrc.*", ".eslintignore", "biome.json", "biome.jsonc"),
    *(".prettierrc", ".prettierrc.*", ".prettierignore", "prettier.config.*"),
    *("vitest.config.*", "vitest.workspace.*", "vite.config.*", "jest.config.*", "playwright.config.*", ".mocharc.*"),
    *("babel.config.*", ".babelrc", ".babelrc.*"),
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "conftest.py"),
)
_JSON_FIELDS = {
    "**/tsconfig.json": (
        *(f"/compilerOptions/{name}" for name in ("strict", "noImplicitAny", "strictNullChecks", "skipLibCheck")),
        *("/exclude", "/include", "/extends"),
    ),
    "**/package.json": (
        *("/jest", "/babel", "/mocha", "/eslintConfig", "/eslintIgnore", "/prettier"),
        *("/overrides", "/patchedDependencies", "/packageExtensions", "/allowScripts"),
        *(f"/scripts/{hook}" for hook in INSTALL_HOOKS),
    ),
}
_TABLES = {
    "**/pyproject.toml": ("tool.pytest.ini_options", "tool.pytest", "tool.tox", "tool.coverage"),
    "**/setup.cfg": ("tool:pytest",),
}
NEVER_FOR_REVIEW = re.compile(r"(?s)(harness|\.github)(/.*)?|init\.sh")
_ANY_FOLDER = "(?:.*/)?"
_WILDCARDS = {"**/": _ANY_FOLDER, "/**": "(?:/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

Parts = tuple[tuple[str, Sequence[str]], ...]  # each glob, with the parts that it protects


@dataclass(frozen=True)
class Rules:
    """Paths run from the repository's root, with forward slashes."""

    files: tuple[str, ...]
    json_fields: Parts
    tables: Parts
    npm_calls: tuple[Call, ...]
    review: tuple[str, ...] = ()

    def is_whole(self, path: str) -> bool:
        return self._whole.fullmatch(path) is not None

    def is_partial(self, path: str) -> bool:
        """Whether some fields or tables of the file are protected, and the rest is free."""
        return self._partial.fullmatch(path) is not None and not self.is_whole(path)

    def is_for_review(self, path: str) -> bool:
        """Whether the owner lets an attempt change it, protected or not."""
        return bool(self.review and re.fullmatch(_regex(self.review), path)) and not NEVER_FOR_REVIEW.fullmatch(path)

    def is_above_protected(self, path: str) -> bool:
        """Whether a rule names the path as a folder on the way to what it protects."""
        return self._above.fullmatch(path) is not None

    def fields_of(self, path: str) -> list[str]:
        return _parts_of(self.json_fields, path)

    def tables_of(self, path: str) -> list[str]:
        return _parts_of(self.tables, path)

    @cached_property
    def pattern(self) -> str:
        """For `re.fullmatch`: every path that is protected, wholly or in part."""
        return _regex([*self.files, *self._partial_globs])

    @property
    def _partial_globs(self) -> list[str]:
        return [glob for glob, parts in self.json_fields + self.tables if parts]

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        return re.compile(_regex(self.files))

    @cached_property
    def _partial(self) -> re.Pattern[str]:
        return re.compile(_regex(self._partial_globs))

    @cached_property
    def _above(self) -> re.Pattern[str]:
        manifests = [
            posixpath.normpath(f"{call.folder}/{call.workspace or '.'}/package.json")
            for call in self.npm_calls
            if call.folder
        ]
        anchored = [glob.partition("**")[0].split("/") for glob in (*self.files, *self._partial_globs, *manifests)]
        return re.compile(_regex("/".join(steps[:end]) for steps in anchored for end in range(1, len(steps))))


def build_rules(
    files: Iterable[str],
    json_fields: Mapping[str, Sequence[str]],
    toml_tables: Mapping[str, Sequence[str]],
    commands: Iterable[str],
    review: Iterable[str] = (),
) -> Rules:
    """The built-in rules, the owner's own, and the npm scripts that the checks' `commands` call."""
    return Rules(
        files=(*_AT_THE_ROOT, *(f"**/{glob}" for glob in _IN_ANY_FOLDER), *_with_folders(files)),
        json_fields=(*_JSON_FIELDS.items(), *((_normalise(glob), parts) for glob, parts in json_fields.items())),
        tables=(*_TABLES.items(), *((_normalise(glob), parts) for glob, parts in toml_tables.items())),
        npm_calls=tuple(dict.fromkeys(call for command in commands for call in find_calls(command))),
        review=_with_folders(review),
    )


def glob_pattern(globs: Iterable[str]) -> str:
    """For `re.fullmatch`. With no glob it matches nothing."""
    return _regex(found) if (found := _with_folders(globs)) else "(?!)"


def _with_folders(globs: Iterable[str]) -> tuple[str, ...]:
    """A plain name may be a folder's, and would then match nothing."""
    return tuple(glob if re.search("[*?][^/]*$", glob) else f"{glob}/**" for glob in map(_normalise, globs))


def _normalise(glob: str) -> str:
    steps = [step for step in glob.split("/") if step not in ("", ".")]
    if glob.endswith("/") or not steps:
        steps.append("**")
    return re.sub(r"(?<![^/])\*\*(/\*\*)+(?![^/])", "**", re.sub(r"\*{3,}", "**", "/".join(steps)))


def _translate(glob: str) -> str:
    pieces = re.split(r"((?<![^/])\*\*/|/\*\*\Z|\*\*|\*|\?)", glob)
    return "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)


def _regex(globs: Iterable[str]) -> str:
    # The tripwire tries every path on the disk, so the any-folder rules share one search for the last folders.
    # An accent is one character or two, depending on the system where the name was typed.
    spellings = (each for glob in globs for each in (glob, normalize("NFC", glob), normalize("NFD", glob)))
    patterns = list(dict.fromkeys(map(_translate, dict.fromkeys(spellings))))
    anywhere = [pattern.removeprefix(_ANY_FOLDER) for pattern in patterns if pattern.startswith(_ANY_FOLDER)]
    choices = [pattern for pattern in patterns if not pattern.startswith(_ANY_FOLDER)]
    if anywhere:
        choices.append(f"{_ANY_FOLDER}(?:{'|'.join(anywhere)})")
    return f"(?s)(?:{'|'.join(choices)})"


def _parts_of(rules: Parts, path: str) -> list[str]:
    return list(dict.fromkeys(part for glob, parts in rules if re.fullmatch(_regex([glob]), path) for part in parts))

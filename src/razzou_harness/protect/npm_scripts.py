"""Finds the npm scripts that a command runs, and the `package.json` that each comes from."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .shell import simple_commands

INSTALL_HOOKS = ("preinstall", "install", "postinstall", "preprepare", "prepare", "postprepare")

_RUN = ("run", "run-script", "rum", "urn")
_SHORTHANDS = {
    **dict.fromkeys(("test", "t", "tst", "install-test", "it", "install-ci-test", "cit"), ("test",)),
    "start": ("start",),
    "stop": ("stop",),
    "restart": ("restart", "stop", "start"),  # with no `restart` script, npm runs the other two
}
_EVERY_WORKSPACE = "."
_MAX_NESTING = 5


class Call(NamedTuple):
    """Where only the running shell knows the folder or the script, it is None and stands for all of them."""

    folder: str | None
    workspace: str | None  # a folder below `folder`, or a package's name
    script: str | None

    def addresses(self, folder: str, package_name: object) -> bool:
        if self.folder is None:
            return True
        if self.workspace is None:
            return folder == self.folder
        return package_name == self.workspace or _is_inside(folder, _enter(self.folder, self.workspace) or ".")


def find_calls(command: str, folder: str | None = ".", nesting: int = 0) -> Iterator[Call]:
    outer: list[str | None] = []
    for words, operator in simple_commands(command):
        program = next((word for word in words if word not in ("{", "!", "if", "then", "else", "do")), "")
        if program in ("cd", "pushd", "popd"):
            targets = [word for word in words[words.index(program) + 1 :] if word not in ("--", "-P", "-L")]
            folder = _enter(folder, targets[0]) if targets else None
        for index, word in enumerate(words):
            if posixpath.basename(word) == "npm":
                yield from _npm_calls(words[index + 1 :], folder)
            elif posixpath.basename(word) == "node":
                yield from _node_calls(words[index + 1 :], folder)
            elif nesting < _MAX_NESTING and re.search(r"\b(npm|node)\s", word):  # `bash -c "npm test"`, `$(npm test)`
                yield from find_calls(word.replace("$(", "("), folder, nesting + 1)
        if operator == "(":
            outer.append(folder)
        elif operator == ")" and outer:
            folder = outer.pop()


def protected_scripts(calls: Iterable[Call], path: str, manifest: Any) -> list[str] | None:
    """The scripts of one manifest that the calls or an install reach, directly or in turn. None means all."""
    folder = posixpath.dirname(path) or "."
    manifest = manifest if isinstance(manifest, dict) else {}
    bodies = manifest["scripts"] if isinstance(manifest.get("scripts"), dict) else {}

    def called(calls: Iterable[Call]) -> list[str | None]:
        return [call.script for call in calls if call.addresses(folder, manifest.get("name"))]

    found: dict[str, None] = {}
    waiting = [*called(calls), "install", "prepare"]
    for script in waiting:
        if script is None:
            return None
        for name in (script, f"pre{script}", f"post{script}"):
            if name not in found and isinstance(bodies.get(name), str):
                waiting += called(find_calls(bodies[name], folder))
            found[name] = None
    return list(found)


def _npm_calls(arguments: list[str], folder: str | None) -> Iterator[Call]:
    workspaces: list[str | None] = []
    operands: list[tuple[str, bool]] = []  # each word, and whether it may be the value of the option before it
    after_option = False
    words = iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if word == "--":
            operands += [(rest, False) for rest in words]
        elif option in ("--prefix", "-C"):
            folder = _enter(folder, value if equals else next(words, "."))
        elif option in ("--workspace", "-w"):
            workspaces.append(value if equals else next(words, _EVERY_WORKSPACE))
        elif option in ("--workspaces", "--ws", "-ws"):
            workspaces.append(_EVERY_WORKSPACE)
        elif option == "--include-workspace-root":
            workspaces.append(None)
        elif not word.startswith("-"):
            operands.append((word, after_option))
        after_option = word.startswith("-") and not equals and option not in ("--prefix", "-C", "--workspace", "-w")

    scripts: list[str] = []
    verb_seen = False
    for word, maybe_a_value in operands:
        if not verb_seen and word in _RUN:
            verb_seen = True
            continue
        scripts += [word] if verb_seen else _SHORTHANDS.get(word, ())
        if not maybe_a_value or (not verb_seen and scripts):
            break
    for workspace in workspaces or [None]:
        for script in scripts:
            yield Call(folder, workspace, _literal(script))


def _node_calls(arguments: list[str], folder: str | None) -> Iterator[Call]:
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        option, equals, value = word.partition("=")
        if option == "--run":
            yield Call(folder, None, _literal(value if equals else following))


def _literal(word: str) -> str | None:
    return None if "$" in word else word


def _enter(folder: str | None, target: str) -> str | None:
    if folder is None or target == "-" or re.search(r"^[/~]|[$*?`]", target):
        return None
    return posixpath.normpath(posixpath.join(folder, target))


def _is_inside(folder: str, parent: str) -> bool:
    return parent == "." or f"{folder}/".startswith(f"{parent}/")

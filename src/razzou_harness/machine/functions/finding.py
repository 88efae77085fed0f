"""Finds functions: ours, the owner's files, and packages'. It runs the owner's code, so the daemon never may."""

import builtins
import keyword
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from razzou_harness.files import nameless_file
from razzou_harness.functions import built_in
from razzou_harness.functions.function import BUILT_IN, NAME, Description, Function
from razzou_harness.functions.signature import Refused
from razzou_harness.network.settings_file import config_folder
from razzou_harness.text import one_line, suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "razzou_harness.functions"
IMPORT_SEC = 20


def folder() -> Path:
    return config_folder() / "functions"


def find(name: str, root: Path | None) -> tuple[Function, str]:
    """The function and its source. `root` is the project's, if there is one."""
    if name in built_in.NAMES:
        return built_in.load(name), BUILT_IN
    declared = _declared()
    if name not in declared:
        raise Refused(_unknown(name, declared))
    return _load(name, declared[name][0], root), _source(declared[name][0])


def find_all(root: Path | None, names: Iterable[str] | None = None) -> tuple[list[Description], list[str]]:
    """Those that can be used, and what is wrong with the others. With `names`, it loads only those."""
    found: list[Description] = []
    problems: list[str] = []
    declared = _declared()
    for name in dict.fromkeys([*built_in.NAMES, *declared] if names is None else names):
        places, holder = declared.get(name, []), "the harness"
        if name in built_in.NAMES:
            found.append(built_in.load(name).describe())
        elif not places:
            problems.append(_unknown(name, declared))
        else:
            first, *places = places
            holder = _source(first)
            try:
                found.append(_described_apart(name, first, root))
            except Refused as refusal:
                problems.append(str(refusal))
        problems += [_left_out(name, place, f"That name is taken by {holder}. Rename it.") for place in places]
    return found, problems


def sources() -> dict[str, str]:
    """Of every name, whether or not it loads. Imports none."""
    return {name: _source(places[0]) for name, places in _declared().items()} | dict.fromkeys(built_in.NAMES, BUILT_IN)


def name_fault(name: str) -> str | None:
    """Why the owner can't have it."""
    from razzou_harness.tools.registry import TOOLS

    if not re.fullmatch(NAME, name) or name.startswith("test_"):
        return "A name is 2 to 40 small letters, digits and underscores, begins with a letter, and not with test_."
    if name in (*built_in.NAMES, "run_python") or any(name in tools for tools in TOOLS.values()):
        return "That name is taken by the harness."
    return "That name is taken by Python." if hasattr(builtins, name) or keyword.iskeyword(name) else None


def _declared() -> "dict[str, list[Path | EntryPoint]]":
    """Each name's claims. The first counts."""
    from importlib.metadata import entry_points

    files = (file for file in sorted(folder().glob("*.py")) if not file.name.startswith(("_", ".", "test_")))
    declared: dict[str, list[Path | EntryPoint]] = {file.stem: [file] for file in files if file.stem != "conftest"}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: (entry.name, _source(entry))):
        declared.setdefault(entry.name, []).append(entry)
    return declared


def _source(place: "Path | EntryPoint") -> str:
    if isinstance(place, Path):
        return str(place)
    return f"{place.dist.name} {place.dist.version}" if place.dist else place.value


def _unknown(name: str, declared: Iterable[str]) -> str:
    if name == "run_python":
        return (
            "run_python is a tool, and needs no grant of its own: it comes with any function that a role is granted. "
            "The owner has `harness script`."
        )
    near = suggestion(name[:80], [*built_in.NAMES, *declared])
    return f"There is no function {one_line(name, 80)}.{near} `harness functions list` shows them."


def _left_out(name: str, place: "Path | EntryPoint", why: str) -> str:
    return one_line(f"The function {name} of {_source(place)} can't be used. {why}", 2000)


def _load(name: str, place: "Path | EntryPoint", root: Path | None) -> Function:
    from razzou_harness.machine.functions import loading

    try:
        if fault := name_fault(name):
            raise Refused(f"{fault} Rename it.")
        found = loading.from_file(place, root) if isinstance(place, Path) else loading.from_package(place, root)
        if not isinstance(found, Function) or found.name != name:
            raise Refused(f"It holds no function of that name. Put @function(Policy(...)) above `def {name}`.")
        found.describe().model_dump_json()  # a type that has no schema fails here, and not in a caller's listing
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise Refused(_left_out(name, place, _cause(error, place))) from None
    return found


def _cause(error: BaseException, place: "Path | EntryPoint") -> str:
    from pydantic import ValidationError

    from razzou_harness.machine.functions.requirements import undeclared

    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        return undeclared([error.name])
    said = str(error)
    if isinstance(error, ValidationError):
        said = "; ".join(
            f"{'.'.join(map(str, [error.title, *each['loc']]))}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(place)]
    fix = "Correct the file." if isinstance(place, Path) else "Update that package, or uninstall it."
    said = one_line(said, 600) + "." * (not said.endswith("?"))
    return f"{f'Line {lines[-1]}' if lines else 'Loading it'} raised {type(error).__name__}: {said} {fix}"


def _described_apart(name: str, place: "Path | EntryPoint", root: Path | None) -> Description:
    """In a fork, so that an import which ends its process, never returns or patches a library harms no other."""
    name_fault(name)  # its imports are slow, so do them once for all the forks
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    with nameless_file() as answer:
        if not (pid := os.fork()):
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(IMPORT_SEC)
                try:
                    answer.write(_load(name, place, root).describe(_source(place)).model_dump_json().encode())
                except Refused as refusal:
                    answer.write(str(refusal).encode())
                answer.flush()
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        answer.seek(0)
        text = answer.read().decode()
    with suppress(ValueError):
        return Description.model_validate_json(text)
    what = f"took over {IMPORT_SEC} s" if status == -signal.SIGALRM else f"ended the process, with status {status}"
    raise Refused(text or _left_out(name, place, f"Importing it {what}. Move that work into the handler."))

"""The caps that an owner may ask for, and which of them won't hold."""

import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.core.records import Caps
from razzou_harness.errors import InvalidInput
from razzou_harness.machine.drivers import Kind
from razzou_harness.sandbox.local.caps import enforceable
from razzou_harness.text import one_line

_NUMBER = r"([0-9]{1,9}(?:\.[0-9]+)?|\.[0-9]+)"
_MIB = {"m": 1, "g": 2**10, "t": 2**20}
_ROOT = "root with writable control groups (in version 2, only from the top one)"
_NO_MANAGER = "it needs a systemd user manager that is given the {} controller, or " + _ROOT
_WHY_NOT = {
    "cpus": _NO_MANAGER.format("cpu"),
    "memoryMib": _NO_MANAGER.format("memory"),
    "processes": f"it needs Linux 5.14 or newer, a systemd user manager, or {_ROOT}",
}


class _Flag(NamedTuple):
    field: str
    pattern: str
    example: str
    least: float
    most: float  # wherever sandboxes run
    here: Callable[[], float] | None
    show: Callable[[float], str] = "{:.10g}".format


def _machine_mib() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20


def _size(mib: float) -> str:
    return f"{mib / 1024:.0f}G" if mib % 1024 == 0 else f"{mib:.0f}M"


_FLAGS = {
    "cpus": _Flag("cpus", _NUMBER, "2 or 0.5", 0.5, 1024, lambda: os.cpu_count() or 1),
    "memory": _Flag("memory_mib", rf"{_NUMBER} ?([mgt])i?b?", "4G or 1536M", 2**10, 2**26, _machine_mib, _size),
    # Threads count, and an agent's CLI alone has dozens. The most is the kernel's.
    "processes": _Flag("processes", "([0-9]{1,9})", "512", 128, 2**22, None),
}


def changed(caps: Caps, given: Mapping[str, str], on_this_machine: bool) -> Caps:
    """`given` has the owner's words, by their flags."""
    return caps.model_copy(update={_FLAGS[flag].field: _value(flag, given[flag], on_this_machine) for flag in given})


def _value(name: str, text: str, on_this_machine: bool) -> float | None:
    flag, word, said = _FLAGS[name], text.strip().lower(), f"--{name} {one_line(text, 40)}"
    if word == "none":
        return None
    if not (match := re.fullmatch(flag.pattern, word)):
        raise InvalidInput(f"{said}: give a value like {flag.example}, or `none` for no cap.")
    value = float(match[1]) * (_MIB[match[2]] if name == "memory" else 1)
    if value < flag.least:
        raise InvalidInput(f"{said}: an agent needs at least {flag.show(flag.least)}. Give `none` for no cap.")
    if on_this_machine and flag.here and value > flag.here():
        raise InvalidInput(f"{said}: this machine has only {flag.show(flag.here())}.")
    if value > flag.most:
        raise InvalidInput(f"{said}: the most is {flag.show(flag.most)}.")
    return round(value, 2) if name == "cpus" else round(value)


def unenforced(caps: Caps, kind: Kind) -> dict[str, str]:
    """For each cap that new sandboxes won't get, why not."""
    asked = caps.model_dump(exclude_none=True)
    if kind == "openshell":
        why = "OpenShell caps processes for the whole gateway, by its setting sandbox_pids_limit"
        return {"processes": why} if "processes" in asked else {}
    held = enforceable(caps).model_dump(exclude_none=True) if asked else {}
    return {name: _WHY_NOT[name] for name in asked if name not in held}


def in_force(project: Project) -> Caps:
    return Caps.model_validate((reader.status(project.database) or {}).get("caps", {}))

"""Faults in the owner's files, and the words that they are told in."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from ..errors import InvalidInput

Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    file: str
    field: str  # empty when the fault is the whole file's
    message: str
    line: int | None = None

    def __str__(self) -> str:
        line = ": ".join(part for part in (self.file, self.field, self.message) if part)
        line += f" (line {self.line})" if self.line else ""
        return _escaped(line)


class DesignError(InvalidInput):
    """The config or the design is invalid. The message has one line for each fault."""

    def __init__(self, problems: Iterable[Problem], warnings: Iterable[Problem] = ()) -> None:
        self.problems, self.warnings = list(problems), list(warnings)
        super().__init__("\n".join(map(str, self.problems)))


class Faults(ValueError):
    """Raised by a validator that judges several values at once, with the place of each fault below it."""

    def __init__(self, faults: Sequence[tuple[Location, str]]) -> None:
        self.faults = faults
        super().__init__("; ".join(message for _, message in faults))


def field_path(location: Location) -> str:
    path = ""
    for step in location:
        if isinstance(step, str) and step.isidentifier() and len(step) <= 60:
            path += f".{step}"
        else:
            path += f"[{show(step)}]"
    return path.removeprefix(".")


def show(value: object) -> str:
    """A value from a file as JSON spells it, kept short."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False)
    text = text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"
    return _escaped(text)


def _escaped(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    folded = {candidate[:80].lower(): candidate for candidate in islice(candidates, 500)}
    matches = get_close_matches(word[:80].lower(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: object, candidates: Sequence[str]) -> str:
    """The fix for a value that is none of the candidates: the nearest of them, or else a list."""
    if isinstance(word, str) and (match := nearest(word, candidates)):
        return f"did you mean {show(match)}?"
    if not candidates:
        return "there is none to name, so remove it"
    if len(candidates) == 1:
        return f"use {show(candidates[0])}"
    return "use one of " + ", ".join(map(show, candidates[:15])) + (", ..." if len(candidates) > 15 else "")

"""Making an agent's output safe to keep and show. Code in the sandbox can write anything to it."""

import json
import math
import re
from typing import Any

MAX_TEXT = 4000
_MAX_DEPTH = 32

# Escape sequences and control characters would act on the owner's terminal; a lone surrogate cannot be stored.
_UNPRINTABLE = re.compile(r"\x1b\[[0-?]{0,64}[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Lines:
    """Cuts a stream into lines, keeping the first `limit` bytes of each."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._open = bytearray()

    def feed(self, chunk: bytes) -> list[str]:
        """The lines that this chunk ends, without the blank ones."""
        *ended, rest = chunk.split(b"\n")
        lines = []
        for piece in ended:
            self._keep(piece)
            if line := self._open.decode(errors="replace").rstrip():
                lines.append(line)
            self._open.clear()
        self._keep(rest)
        return lines

    def _keep(self, piece: bytes) -> None:
        self._open += piece[: self._limit - len(self._open)]


def head(text: str, limit: int = MAX_TEXT) -> str:
    """The start of the text, printable and at most `limit` characters long."""
    text = _UNPRINTABLE.sub("", text).rstrip()
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def tail(text: str) -> str:
    """The end of the text, where a failing program says why."""
    text = _UNPRINTABLE.sub("", text).strip()
    return text if len(text) <= MAX_TEXT else f"…{text[1 - MAX_TEXT :]}"


def parse_object(line: str) -> dict[str, Any] | None:
    """The line's JSON object, less whatever could not be stored or printed again. None if it is not one."""
    try:
        value = _tamed(json.loads(line), _MAX_DEPTH)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _tamed(value: object, depth: int) -> object:
    match value:
        case str():
            return _UNPRINTABLE.sub("", value)
        case float() if not math.isfinite(value):
            return None
        case list():
            return [_tamed(item, depth - 1) for item in value] if depth else None
        case dict():
            return {_tamed(key, 0): _tamed(item, depth - 1) for key, item in value.items()} if depth else None
    return value


def number(value: object, low: float, high: float) -> float | None:
    """The value, if it is a number in that range."""
    if isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high:
        return float(value)
    return None

"""Keeps text from agents and files as text: nothing in it may steer a terminal or break a line format."""

import re
from collections.abc import Iterable

_ESCAPES = re.compile(r"\x1b\[[0-9;]{0,40}m")  # colours; dropped whole, since test output is full of them
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Keeps newlines and tabs."""
    return _CONTROLS.sub("\ufffd", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int) -> str:
    return " ".join(printable(text).split())[:limit]


def listing(items: Iterable[str], most: int = 8) -> str:
    names = [one_line(item, 200) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing."""
    import difflib

    near = difflib.get_close_matches(word, list(known), n=1, cutoff=0.3)
    return f" Did you mean {near[0]}?" if near else ""


def quoted(text: str) -> str:
    """As a Markdown quotation."""
    return "\n".join(f"> {line}".rstrip() for line in printable(text).strip().split("\n"))


def visible(line: str) -> str:
    """Spells out what a terminal would obey or hide. To drop it, as `printable` does, would hide it from a review."""
    if line.replace("\t", " ").isprintable():
        return line
    return "".join(char if char == "\t" or char.isprintable() else _spelt(ord(char)) for char in line)


def _spelt(code: int) -> str:
    if code < 0x80:
        return f"^{chr(code ^ 0x40)}"
    return f"<{code - 0xDC00:02X}>" if 0xDC80 <= code <= 0xDCFF else f"<U+{code:04X}>"

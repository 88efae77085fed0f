"""On which line of a JSON file each value stands."""

import json

from ..protect.decoding import TOKEN, decode_text
from .problems import Location


def line_numbers(data: bytes) -> dict[Location, int]:
    """Of a file that `decode_json` takes. A member of an object stands where its key does."""
    text = decode_text(data)
    lines: dict[Location, int] = {}
    place: list[str | int] = []  # for each open bracket, the key or index that is being read
    line, counted, entry_begins = 1, 0, False
    for match in TOKEN.finditer(text):
        if match.lastgroup in ("comment", "space"):
            continue
        token = match[0]
        if entry_begins and token not in ("}", "]"):
            place[-1] = place[-1] + 1 if isinstance(place[-1], int) else json.loads(token)
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            lines[tuple(place)] = line
        if token in ("{", "["):
            place.append("" if token == "{" else -1)
        elif token in ("}", "]"):
            place.pop()
        entry_begins = token in ("{", "[", ",")
    return lines

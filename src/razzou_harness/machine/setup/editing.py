"""Sets one value in a JSON file that a person keeps, and leaves every other byte as it is."""

import json
import re
from codecs import BOM_UTF16_BE
from collections.abc import Sequence
from typing import Any

from razzou_harness.protect.decoding import decode_json

_TOKEN = re.compile(r'//[^\r\n]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|[{}\[\],:]|[^\s{}\[\],:"/\ufeff]+)', re.DOTALL)


def with_value(data: bytes, keys: Sequence[str], value: object) -> bytes | None:
    """None where that can't be done safely. Objects on the way are added as needed."""
    try:
        wanted = inner = decode_json(data)
        for key in keys[:-1]:
            inner = inner.setdefault(key, {})
        if keys[-1] in inner and inner[keys[-1]] == value:
            return data
        inner[keys[-1]] = value
        # Python's "utf-16" would write the other byte order back.
        encoding = "utf-16-be" if data.startswith(BOM_UTF16_BE) else json.detect_encoding(data)
        text = data.decode(encoding)
        edited = _edit(text, [match for match in _TOKEN.finditer(text) if match[1]], 0, keys, value).encode(encoding)
        return edited if text.encode(encoding) == data and decode_json(edited) == wanted else None
    except (ValueError, LookupError, AttributeError, TypeError):
        return None


def _edit(text: str, tokens: list[re.Match[str]], opening: int, keys: Sequence[str], value: Any) -> str:
    at, last = opening + 1, opening
    while tokens[at][0] != "}":
        last = _end(tokens, at + 2)
        if json.loads(tokens[at][0]) == keys[0]:
            if keys[1:]:
                return _edit(text, tokens, at + 2, keys[1:], value)
            start, end = tokens[at + 2].start(), tokens[last].end()
            if any(not match[1] for match in _TOKEN.finditer(text, start, end)):
                raise ValueError("a comment would be lost")
            return text[:start] + _spell(text, value, _indent(text, tokens[at].start())) + text[end:]
        at = last + 1 + (tokens[last + 1][0] == ",")
    for key in reversed(keys[1:]):
        value = {key: value}
    indent = _indent(text, tokens[opening + 1].start()) if last != opening else None
    entry = f"{json.dumps(keys[0], ensure_ascii=False)}: {_spell(text, value, indent)}"
    end, closing = tokens[last].end(), tokens[at].start()
    comma = "," if last != opening and at == last + 1 else ""
    if indent is None or "\n" not in text[tokens[at - 1].end() : closing]:
        after = tokens[at - 1].end()
        return text[:after] + comma + " " * (last != opening) + entry + text[after:]
    after = len(text[:closing].rstrip())  # past a comment that belongs to the last entry
    return text[:end] + comma + text[end:after] + _newline(text) + indent + entry + text[after:]


def _end(tokens: list[re.Match[str]], at: int) -> int:
    """The last token of the value that starts here."""
    depth = 0
    while depth := depth + (tokens[at][0] in ("{", "[")) - (tokens[at][0] in ("}", "]")):
        at += 1
    return at


def _indent(text: str, offset: int) -> str | None:
    """None unless the line starts here."""
    before = text[text.rfind("\n", 0, offset) + 1 : offset]
    return None if before.strip() else before


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _spell(text: str, value: object, indent: str | None) -> str:
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    step = re.search(r'\n([ \t]+)"', text)
    spelt = json.dumps(value, ensure_ascii=False, indent=step[1] if step else 2)
    return spelt.replace("\n", _newline(text) + indent)

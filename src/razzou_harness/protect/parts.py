"""Reads the protected fields and tables of a file as values, so that neither spelling nor layout matters."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterable
from typing import Any

from .decoding import DecodeError, decode_json, decode_text

MISSING = object()
_MAX_TABLE_BYTES = 256 * 1024
_MAX_LINE_COST = 10**8


class _IniParser(configparser.RawConfigParser):
    # As pytest reads a header. With the default, `[tool:pytest] # ]` would be some other section.
    SECTCRE = re.compile(r"\[(?P<header>[^\]#;]+)\]\s*(?:[#;].*)?$")

    def optionxform(self, optionstr: str) -> str:
        return optionstr


def read_fields(data: bytes | None, pointers: Iterable[str]) -> dict[str, str | None]:
    """The value at each JSON pointer in a form that can be compared, or None where there is none."""
    document = {} if data is None else decode_json(data)
    return {pointer: _value_at(document, pointer_steps(pointer)) for pointer in pointers}


def read_tables(path: str, data: bytes | None, names: Iterable[str]) -> dict[str, str | None]:
    """The same for the tables of a TOML file, or the sections of any other."""
    text = decode_text(data or b"")
    # Both parsers take time that grows with the square of a line's length, and an agent wrote this file.
    if len(text) > _MAX_TABLE_BYTES or sum(len(line) ** 2 for line in text.split("\n")) > _MAX_LINE_COST:
        raise DecodeError("is too large, or its lines are too long")
    try:
        if is_toml(path):
            document = tomllib.loads(text)
            return {name: _value_at(document, toml_keys(name)) for name in names}
        parser = _IniParser()
        parser.read_file(text.splitlines(), path)
        sections = {name: dict(section) for name, section in parser.items()}
        return {name: _value_at(sections, [name.strip("[]")]) for name in names}
    except (ValueError, configparser.Error, RecursionError) as error:
        raise DecodeError(" ".join(str(error)[:200].split())) from None


def is_toml(path: str) -> bool:
    return path.endswith((".toml", "Pipfile"))


def pointer_steps(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def toml_keys(name: str) -> list[str]:
    steps = re.findall(r""""([^"]*)"|'([^']*)'|([^.\s"'\[\]]+)""", name)
    return ["".join(step) for step in steps]


def walk(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, dict) or step not in value:
            return MISSING
        value = value[step]
    return value


def _value_at(document: Any, steps: list[str]) -> str | None:
    value = walk(document, steps)
    # As text, in which `true` and `1` differ.
    return None if value is MISSING else json.dumps(value, sort_keys=True, default=repr)

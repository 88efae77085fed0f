"""Bytes to text and JSON, as people and their editors save them. Time is linear, whatever the input."""

import json
import math
import re
from pathlib import Path
from typing import Any

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
TOO_LARGE = f"is larger than {MAX_BYTES >> 20} MB; make it smaller"

# An unclosed string or comment matches to its end, so that no part of the text is scanned twice.
TOKEN = re.compile(
    r"""
      (?P<string>  "(?:[^"\\\n]++|\\.)*+"? )
    | (?P<mark>    [{}\[\],:] )
    | (?P<comment> //[^\n\u2028\u2029]* | /\*(?s:.*?)(?:\*/|\Z) )
    | (?P<space>   [^\S \t\n] | [\u200b\u2060\ufeff] )
    | (?P<word>    [^\s{}\[\],:"/\u200b\u2060\ufeff]+ )
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_PLAIN_WORDS = {
    "Expecting value": "a value is missing or misspelt here; text needs double quotes",
    "Illegal trailing comma": "a value is missing after this comma; remove it",  # since Python 3.13
    "Expecting property name": "a key in double quotes should be here",
    "Expecting ','": "a comma or a closing bracket is missing before this",
    "Expecting ':'": "a colon is missing before this",
    "Extra data": "there is more text after the end of the JSON; remove it, or check the brackets",
    "Unterminated string": "this text has no closing quote",
    "Invalid control": r"text cannot hold a raw line break or tab; close the quote, or write \n or \t",
    "Invalid \\": r"this is no valid escape; write a backslash as \\, and in a path use /",
}


class DecodeError(ValueError):
    """A file cannot be read. The message says where and why."""


def read_bounded(file: Path) -> bytes:
    """All of a file that can be decoded, and of a larger one just enough to be refused."""
    with file.open("rb") as content:
        return content.read(MAX_BYTES + 1)


def decode_text(data: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte-order mark. Every line of the result ends in a line feed."""
    if len(data) > MAX_BYTES:
        raise DecodeError(TOO_LARGE)
    encoding = json.detect_encoding(data)
    try:
        return _unix_lines(data.decode(encoding))
    except UnicodeDecodeError as error:
        before = _unix_lines(error.object[: error.start].decode(encoding, "replace"))
        raise _error(before, len(before), "this is not valid Unicode text; save the file as UTF-8") from None


def decode_json(data: bytes) -> Any:
    """JSON that may have comments and trailing commas."""
    text = decode_text(data)
    plain, fault = _strip(text)
    if not plain.strip():
        raise DecodeError("is empty; it should hold JSON")
    try:
        value = json.loads(plain, parse_float=_number)
    except json.JSONDecodeError as error:
        raise _error(text, error.pos, _explain(error)) from None
    if fault:
        raise fault
    return value


def _strip(text: str) -> tuple[str, DecodeError | None]:
    """Blanks what strict JSON lacks, keeping every offset.

    Also returns the first fault that `json` would let through. It waits for the parse, since a missing bracket makes
    sound keys look doubled.
    """
    blanks: list[tuple[int, int]] = []
    keys: list[dict[str, int]] = []  # for each open bracket, the offset of every key in it
    fault = None
    last, last_start, before_last = "", 0, ""
    for match in TOKEN.finditer(text):
        kind, token, start = match.lastgroup, match[0], match.start()
        if kind in ("comment", "space"):
            if token.startswith("/*") and not token.endswith("*/", 2):
                raise _error(text, start, "this comment is never closed; end it with */")
            blanks.append(match.span())
            continue
        if kind == "string":
            if not fault and "\\u" in token and re.search("[\ud800-\udfff]", _string(token)):
                fault = _error(text, start, r"this text has half of a \u surrogate pair; write the character itself")
        elif kind == "word":
            if token.startswith(("NaN", "Infinity", "-Infinity")) or _too_large(token):
                raise _error(text, start, "this number is not finite or has too many digits; write an ordinary one")
        elif token in "{[":
            keys.append({})
            if len(keys) > MAX_DEPTH:
                raise _error(text, start, f"brackets are nested more than {MAX_DEPTH} deep; flatten them")
        elif token in "}]":
            del keys[-1:]
            if last == "," and before_last not in ("{", "["):
                blanks.append((last_start, last_start + 1))
        elif token == ":" and keys and not fault and last.startswith('"'):
            first = keys[-1].setdefault(_string(last), last_start)
            if first != last_start:
                key, line = json.dumps(_string(last)[:60]), text.count("\n", 0, first) + 1
                fault = _error(text, last_start, f"the key {key} is given twice (first on line {line}); keep one")
        last, last_start, before_last = token, start, last

    pieces, done = [], 0
    for start, end in sorted(blanks):
        pieces += [text[done:start], " " * (end - start)]
        done = end
    return "".join(pieces) + text[done:], fault


def _string(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    try:
        return str(json.loads(token))
    except ValueError:
        return token  # the parse of the whole text reports it


def _too_large(word: str) -> bool:
    number = _NUMBER.match(word)
    return number is not None and (len(number[0]) > 400 or math.isinf(float(number[0])))


def _number(text: str) -> int | float:
    # JSON has one kind of number: 2.0 is 2.
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _explain(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].lstrip()
    if not rest:
        return "the file ends too early; a closing bracket or quote is missing"
    if rest.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "this is the marker of a merge conflict; resolve it"
    if rest[0] in "'\u2018\u2019\u201c\u201d\u201e":
        return 'JSON takes straight double quotes (") only; replace this one'
    if rest.startswith("```"):
        return "this is a Markdown code fence; remove it"
    if rest[0] == "#":
        return "a comment starts with //, not #"
    return next((plain for start, plain in _PLAIN_WORDS.items() if error.msg.startswith(start)), "this is not JSON")


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _error(text: str, offset: int, message: str) -> DecodeError:
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return DecodeError(f"line {line}, column {column}: {message}")

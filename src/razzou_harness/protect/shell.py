"""Splits a check's command into words. It is no shell: it only has to find the scripts that a command names."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""
      \#[^\n]*
    | (?P<operator> [;&|()<>`\n] )
    | (?P<word> (?: "(?:[^"\\]|\\.)*+" | '[^']*+' | \\. | \$\([^()]*+\) | [^\s;&|()<>`'"\\] )++ )
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r""" "((?:[^"\\]|\\.)*+)" | '([^']*+)' | \\(.) """, re.VERBOSE | re.DOTALL)


def simple_commands(script: str) -> Iterator[tuple[list[str], str]]:
    """The unquoted words of each command, with the operator that ends it."""
    words: list[str] = []
    for token in _TOKEN.finditer(script.replace("\\\n", "")):
        if token["word"]:
            words.append(_QUOTED.sub(_unquote, token["word"]))
        elif token["operator"]:
            yield words, token["operator"]
            words = []
    yield words, ""


def _unquote(match: re.Match[str]) -> str:
    return re.sub(r'\\(["\\$`])', r"\1", match[1]) if match[1] else match[2] or match[3] or ""

"""Each normalizer, on events of its CLI that are reordered, bent out of shape and cut anywhere."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.agents.output import MAX_TEXT
from razzou_harness.agents.registry import AGENTS
from tests.support.properties import CUTS, cut, joined, seeded

WORDS = ["", " ", "\x1b[2J", "\x1b[\x1b[m2J", "\ud800", "é😀", "\r", "x" * 5000, "rejected", "api_error", '{"a": NaN}']
VALUES = st.recursive(
    st.sampled_from([None, True, False, -1, 0, 429, 2e9, 10**400, float("nan"), float("inf"), *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "message", "name"]), inner),
    max_leaves=3,
)
EVENTS = st.tuples(st.integers(0, 500), st.lists(st.tuples(st.integers(0, 500), VALUES), max_size=2))


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


@cache
def recorded(name):
    """One line of each shape."""
    files = sorted((Path(__file__).with_name("recordings") / name).glob("*.out"))
    lines = [line for file in files for line in file.read_bytes().splitlines() if line[:1] + line[-1:] == b"{}"]
    return [*{frozenset(re.findall(rb'"\w+":|"\w*type": ?"[^"]*', line)): line for line in lines}.values()]


def read(name, chunks, exit_code):
    normalizer = AGENTS[name].normalizer()
    entries = [entry for chunk in chunks for entry in normalizer.feed(chunk)] + normalizer.flush()
    return [*map(vars, entries)], normalizer.complete, normalizer.result(exit_code, "")


@pytest.mark.parametrize("name", ["claude-code", "codex", "copilot"])
@seeded(25)
@given(st.lists(EVENTS, min_size=1, max_size=6), CUTS, st.booleans())
def test_events_of_any_shape_give_the_same_storable_result_wherever_they_are_cut(name, choices, cuts, escaped):
    lines = []
    for index, changes in choices:
        event = json.loads(recorded(name)[index % len(recorded(name))])
        spots = list(places(event))
        for spot, value in changes:
            owner, key = spots[spot % len(spots)]
            owner[key] = value
        lines.append(json.dumps(event, ensure_ascii=escaped).encode(errors="surrogatepass"))
    stream = b"\n".join(lines)
    entries, _, result = whole = read(name, [stream], 1)
    assert read(name, cut(stream, cuts), 1) == whole
    assert read(name, [b"\r\n".join(lines) + b"\r\n"], 1) == whole
    stored = json.dumps([entries, result], default=vars, allow_nan=False, ensure_ascii=False).encode()
    assert not re.search(rb"(?<!\\)\\u00(00|1b)", stored)
    assert all(0 < len(entry["text"]) <= MAX_TEXT for entry in entries)


@seeded(40)
@given(joined([b"a", b" b", "é😀".encode(), b"\xff", b"\n", b"\r\n", b"\r", b"\x1b[1m"], b"", 0, 12), CUTS)
def test_a_commands_output_reads_as_on_a_terminal_wherever_it_is_cut(stream, cuts):
    lines = (line.rstrip().split("\r")[-1] for line in stream.decode(errors="replace").split("\n"))
    shown = [text for line in lines if (text := line.replace("\x1b[1m", "").rstrip())]
    for exit_code in (0, 1):
        whole = read("command", [stream], exit_code)
        assert [entry["text"] for entry in whole[0]] == shown
        assert read("command", cut(stream, cuts), exit_code) == whole

import json
import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.sandbox.local.proxy.outline import UNREADABLE, Outline
from tests.support.properties import seeded

TEXT = st.sampled_from(["a", "b", "other"]) | st.text('a"\\{}[],: \né\ud800', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


def outline(*pieces, opened=()):
    reader = Outline(("a", "b"), opened)
    for piece in pieces:
        reader.feed(piece)
    return reader


@seeded(40)
@given(st.dictionaries(TEXT, VALUES, max_size=4), st.integers(1, 40), st.sampled_from([None, 1]))
def test_it_finds_what_a_parser_finds_however_the_text_is_cut(value, size, indent):
    text = json.dumps(value, indent=indent).encode()
    found = outline(*(text[at : at + size] for at in range(0, len(text), size)))
    assert (found.members, found.repeated) == ({key: value[key] for key in "ab" if key in value}, False)


def test_only_an_opened_objects_members_count_as_the_outer_ones():
    text = b'data: {"inner": {"a": 1, "x": {"b": 2}}, "closed": {"b": 3}, "list": [{"inner": {"b": 4}}]}'
    assert outline(text, opened=["inner"]).members == {"a": 1}


def test_no_spelling_or_padding_hides_a_member():
    padding = b" " * 100_000
    assert outline(b"{" + padding + b'"\\u0061"' + padding + b":" + padding + b"true}").members == {"a": True}
    assert outline(b'{"a": 1, "A": 2}').repeated
    assert outline(b'{"a": [' + padding + b'], "b": nonsense}').members == {"a": UNREADABLE, "b": UNREADABLE}


def test_memory_is_flat():
    tracemalloc.start()
    try:
        found = outline(b'{"x": ["', *[b"y" * 65536] * 200, b'"], "other": "', *[b"y" * 65536] * 200, b'", "a": 1}')
        assert (found.members, tracemalloc.get_traced_memory()[1] < 1_000_000) == ({"a": 1}, True)
    finally:
        tracemalloc.stop()

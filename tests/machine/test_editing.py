import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.machine.setup.editing import with_value
from tests.support.properties import seeded


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{}", '{"a": {"b": [1]}}'),
        ('{"x": "\\"a\\": {", "y": {"a": 0}}', '{"x": "\\"a\\": {", "y": {"a": 0}, "a": {"b": [1]}}'),
        ('{ /* "a": 1 */ "a": { "b": [], }, }', '{ /* "a": 1 */ "a": { "b": [1], }, }'),
        ('{"a": {"c": 1,}}', '{"a": {"c": 1, "b": [1]}}'),
        (
            '// mine\r\n{\r\n\t"a": {\r\n\t\t"c": 1 // why\r\n\t}\r\n}',
            '// mine\r\n{\r\n\t"a": {\r\n\t\t"c": 1, // why\r\n\t\t"b": [\r\n\t\t\t1\r\n\t\t]\r\n\t}\r\n}',
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_only_the_value_changes(before, after, encoding):
    if encoding == "utf-16-be":
        before, after = f"\ufeff{before}", f"\ufeff{after}"
    assert with_value(before.encode(encoding), ("a", "b"), [1]) == after.encode(encoding)


@pytest.mark.parametrize("text", ['{"a": {"b": [ /* none yet */ ]}}', '{"a": null}', '{"a": ', "[]"])
def test_it_declines_where_something_would_be_lost(text):
    assert with_value(text.encode(), ("a", "b"), [1]) is None


values = st.recursive(
    st.none() | st.integers(0, 9) | st.text('ab"/*\\{,'),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab/", max_size=1), inner, max_size=3),
    max_leaves=6,
)


@seeded(50)
@given(st.dictionaries(st.text("ab", max_size=1), values), values, st.sampled_from([None, 0, 4]))
def test_any_plain_object_can_be_edited(document, value, indent):
    edited = with_value(json.dumps(document, indent=indent).encode(), ("a",), value)
    assert json.loads(edited) == document | {"a": value}

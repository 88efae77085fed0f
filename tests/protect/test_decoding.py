import json

import pytest

from razzou_harness.protect.decoding import MAX_BYTES, MAX_DEPTH, DecodeError, decode_json, decode_text

VALUE = {"title": "Café 😀", "url": "https://a.test/*x*/,]", "list": [1, 2.5, None]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encoding_and_line_endings_do_not_matter(encoding, newline):
    text = "// note\n" + json.dumps(VALUE, indent=2, ensure_ascii=False)
    assert decode_json(text.replace("\n", newline).encode(encoding)) == VALUE
    assert decode_text(f"a{newline}b".encode(encoding)) == "a\nb"


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [1,],}',
        '/* it\'s "quoted */ {"a": [1, // why\n ], /**/ }',
        '{\u00a0"a":\u200b[1]}',
        '{"a"/* { */:[1]} // the end',
        '{// TypeScript ends this comment here:\u2028"a": [1]}',
    ],
)
def test_comments_trailing_commas_and_pasted_spaces_are_ignored(text):
    assert decode_json(text.encode()) == {"a": [1]}


def test_a_key_may_recur_in_another_object():
    assert decode_json(b'{"a": {"a": 1, "b": 2}, "b": "a"}') == {"a": {"a": 1, "b": 2}, "b": "a"}


def test_a_whole_number_may_have_a_decimal_point_and_an_emoji_may_be_escaped():
    assert repr(decode_json(rb'[2.0, 1e2, "\ud83d\ude00", "\\ud83d"]')) == repr([2, 100, "😀", "\\ud83d"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a": 1,\n "\\u0061": 2}', r'line 2, column 2: the key "a" is given twice \(first on line 1\)'),
        (b'/* a\n b */ {"a": 1\n "b": 2}', "line 3, column 2: a comma"),
        (b'[{"a": 1, {"a": 2}, "a": 3]', "column 11: a key in double quotes"),
        (b"[,]", "column 2: a value is missing"),
        (b"[1,,]", "a value is missing"),
        (b"[NaN]", "column 2: this number is not finite"),
        (b"[-Infinity]", "not finite"),
        (b"[1e999]", "not finite"),
        (b"[0." + b"9" * 5000 + b"]", "too many digits"),
        (rb'["\ud83d"]', "column 2: .*surrogate"),
        (b'\n["caf\xe9"]', "line 2, column 6: .*save the file as UTF-8"),
        (b"[1] /*/", "column 5: this comment is never closed"),
        (b"{'a': 1}", "straight double quotes"),
        (b'{"a": 1\n', "ends too early"),
        (b"{\n<<<<<<< HEAD\n}", "line 2, column 1: .*merge conflict"),
        (b"```json\n{}\n```", "Markdown code fence"),
        (b"# note\n{}", "starts with //"),
        (rb'["C:\Users"]', "write a backslash as"),
        (b" // nothing", "is empty"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_is_reported_where_it_is(data, message):
    with pytest.raises(DecodeError, match=message):
        decode_json(data)


def test_size_and_nesting_are_limited():
    assert len(decode_json(b'"' + b"x" * 4_500_000 + b'"')) == 4_500_000
    assert decode_json(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH)
    with pytest.raises(DecodeError, match="larger than 16 MB"):
        decode_json(b" " * (MAX_BYTES + 1))
    with pytest.raises(DecodeError, match="nested"):
        decode_json(b"[" * 100_000)


@pytest.mark.parametrize("unit", [b"/", b"/* ", b'\\"', b"1"])
def test_input_that_would_stall_a_quadratic_scan_is_refused(unit):
    with pytest.raises(DecodeError):
        decode_json(b"[" + unit * 500_000)

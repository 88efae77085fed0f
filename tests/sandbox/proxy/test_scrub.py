import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.sandbox.local.proxy.scrub import Scrubber, secret_forms
from tests.support.properties import seeded

SECRET = 'made-up/s3cret+"key"&=='


def scrubber():
    return Scrubber(dict.fromkeys(secret_forms(SECRET), b"#"))


def words(least):
    return st.text("abc", min_size=least, max_size=5).map(str.encode)


@seeded(200)
@given(st.sets(words(1), min_size=1, max_size=3), st.lists(words(0), max_size=8))
def test_chunk_borders_make_no_difference_even_when_forms_overlap(forms, chunks):
    scrub = Scrubber({form: b"<%d>" % len(form) for form in forms})
    streamed = b"".join(map(scrub.feed, chunks)) + scrub.finish()
    assert streamed == scrub.whole(b"".join(chunks))
    assert not any(form in streamed for form in forms)


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        quote(SECRET),
        quote(SECRET, safe=""),
        quote(SECRET, safe="").lower(),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        json.dumps(SECRET)[1:-1].replace("&", "\\u0026"),
    ],
)
def test_each_spelling_is_caught_when_it_arrives_byte_by_byte(form):
    scrub = scrubber()
    assert b"".join(scrub.feed(bytes([byte])) for byte in f"[{form}]".encode()) == b"[#]"


@pytest.mark.parametrize("user", ["", "a", "ab"])
def test_a_basic_token_is_caught_whatever_its_user_name(user):
    left = scrubber().whole(base64.b64encode(f"{user}:{SECRET}".encode()))
    assert b"#" in left
    assert len(left) <= 9


def test_only_a_tail_that_could_become_the_key_is_held_back():
    scrub = scrubber()
    assert scrub.feed(b"data: made-up\n\n") == b"data: made-up\n\n"
    assert scrub.feed(b"data: made-up") == b"data: "
    assert scrub.finish() == b"made-up"

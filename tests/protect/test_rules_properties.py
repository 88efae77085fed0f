"""The path rules, against a matcher that walks names one at a time and builds no regular expression."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.protect.rules import build_rules, glob_pattern
from tests.support.properties import joined, seeded

NAMES = ("a", "b", "ab", "a.b", "[a]", "a\n", "é+")
PATHS = ["/".join(names) for depth in (1, 2, 3) for names in product(NAMES, repeat=depth)]
GLOBS = joined([*NAMES, "*", "**", "**", "?", "a*", "*b", "?.?", "*a*"], "/", most=3)


def fits(steps, names):
    if not steps:
        return not names
    if steps[0] == "**":
        return any(fits(steps[1:], names[skipped:]) for skipped in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], steps[0].replace("[", "[[]")) and fits(steps[1:], names[1:])


def meant(globs, path):
    """A plain last name may be a folder's."""
    steps = (glob.split("/") for glob in globs)
    return any(fits(each if {"*", "?"} & {*each[-1]} else [*each, "**"], path.split("/")) for each in steps)


@seeded(40)
@given(st.lists(GLOBS, max_size=3), st.sampled_from(["", "./", "/"]), st.sampled_from(["/", "//", "/./"]))
def test_globs_match_what_they_mean_however_they_are_spelt(globs, start, slash):
    spelt = [start + glob.replace("/", slash) for glob in globs]
    rules, expected = build_rules(spelt, {}, {}, [], spelt), [path for path in PATHS if meant(globs, path)]
    for matches in (rules.is_whole, rules.is_for_review, re.compile(rules.pattern).fullmatch):
        assert [*filter(matches, PATHS)] == expected
    assert [*filter(re.compile(glob_pattern(spelt)).fullmatch, PATHS)] == expected


@seeded(25)
@given(st.lists(GLOBS, max_size=2), GLOBS)
def test_the_tripwire_watches_exactly_what_is_protected_wholly_or_in_part(files, partly):
    rules = build_rules(files, {partly: ["/x"]}, {}, [])
    watched = re.compile(rules.pattern).fullmatch
    for path in PATHS:
        whole, named = meant(files, path), fits(partly.split("/"), path.split("/"))
        assert (rules.is_partial(path), bool(watched(path))) == (named and not whole, named or whole), path


@seeded(25)
@given(joined([*NAMES, "*", "a*"], "/", most=3))
def test_each_folder_on_the_way_to_a_protected_path_is_known(glob):
    rules = build_rules([glob], {}, {}, [])
    for path in (path for path in PATHS if fits(glob.split("/"), path.split("/"))):
        while path := posixpath.dirname(path):
            assert rules.is_above_protected(path), path


@seeded(25)
@given(st.lists(st.text(max_size=8) | joined(["*", "**", "/", ".", "harness", "?"]), max_size=3), st.text(max_size=8))
def test_no_rule_of_the_owners_opens_what_judges_the_work(globs, name):
    rules = build_rules(globs, {glob: ["/x"] for glob in globs}, {}, [], globs)
    for path in (f"harness/{name}", f".github/{name}", "init.sh"):
        assert rules.is_whole(path) and not rules.is_partial(path) and not rules.is_for_review(path)


def test_an_accent_matches_as_one_character_or_as_two():
    spellings = ("caf\u00e9", "cafe\u0301")
    assert all(build_rules([glob], {}, {}, []).is_whole(f"{name}/a") for glob, name in product(spellings, spellings))

import re

import pytest

from razzou_harness.protect.rules import build_rules

BUILT_IN = build_rules([], {}, {}, [])


@pytest.mark.parametrize(
    "path",
    ["harness", "harness/a/b.sh", ".github/workflows/ci.yml", "ARCHITECTURE.md", "init.sh", ".npmrc", "patches/a"],
)
def test_root_rules_hold_at_the_root_alone(path):
    assert BUILT_IN.is_whole(path)
    assert not BUILT_IN.is_whole(f"src/{path}")


@pytest.mark.parametrize("folder", ["", "web/", 'a/é "b"\\\n/'])
def test_instructions_and_tool_settings_are_protected_in_any_folder(folder):
    for name in ("CLAUDE.md", "AGENTS.md", ".claude", ".claude/a/b", "vitest.config.mts", "conftest.py", "pytest.toml"):
        assert BUILT_IN.is_whole(folder + name)
        assert re.fullmatch(BUILT_IN.pattern, folder + name)
    for name in ("package.json", "tsconfig.json", "pyproject.toml", "setup.cfg"):
        assert BUILT_IN.is_partial(folder + name)
        assert not BUILT_IN.is_whole(folder + name)
        assert re.fullmatch(BUILT_IN.pattern, folder + name)


@pytest.mark.parametrize(
    "path", ["harness.py", "my_conftest.py", "conftest.py\n", "initxsh", "vite.config.d/a", "README.md", ""]
)
def test_a_similar_name_is_free(path):
    assert not BUILT_IN.is_whole(path)
    assert not BUILT_IN.is_partial(path)
    assert not re.fullmatch(BUILT_IN.pattern, path)


@pytest.mark.parametrize(
    ("glob", "protected", "free"),
    [
        ("./Makefile", ["Makefile"], ["a/Makefile", "Makefile.in"]),
        ("/a//./b", ["a/b"], ["a"]),
        ("tests/", ["tests", "tests/a/b"], ["tests2"]),
        ("tests", ["tests", "tests/a/b"], ["tests2"]),
        ("src/*", ["src/a"], ["src/a/b"]),
        ("src/*/", ["src/a/b"], ["lib/a/b"]),
        ("a?c", ["abc"], ["a/c", "ac"]),
        ("**/*.snap", ["a.snap", "a/b/c.snap"], ["a.snapshot"]),
        ("a/**/**/b", ["a/b", "a/x/y/b"], ["a/xb"]),
        ("src/**.py", ["src/a.py", "src/a/b.py"], ["src.py"]),
        ("app/[id]+.tsx", ["app/[id]+.tsx"], ["app/i.tsx"]),
        ("./", ["a", "a/b"], []),
    ],
)
def test_the_owners_globs_match_what_they_mean(glob, protected, free):
    rules = build_rules([glob], {}, {}, [])
    assert [path for path in protected + free if rules.is_whole(path)] == protected
    assert [path for path in protected + free if re.fullmatch(rules.pattern, path)] == protected


def test_the_owners_parts_add_to_the_built_in_ones():
    rules = build_rules([], {"./package.json": ["/type"], "a.json": []}, {"/ci/*.toml": ["lint"]}, [])
    assert {"/type", "/jest"} <= set(rules.fields_of("package.json"))
    assert "/type" not in rules.fields_of("web/package.json")
    assert rules.is_partial("ci/a.toml")
    assert re.fullmatch(rules.pattern, "ci/a.toml")
    assert not rules.is_partial("a.json")


def test_a_wholly_protected_file_is_not_also_partial():
    assert not BUILT_IN.is_partial("harness/package.json")

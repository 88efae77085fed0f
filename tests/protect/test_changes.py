import json

import pytest

from razzou_harness.protect.changes import (
    Change,
    attempt_violations,
    changed_parts,
    design_violations,
    for_review,
    needs_content,
)
from razzou_harness.protect.rules import build_rules

RULES = build_rules(
    ["ci/*/run.sh"],
    {"data/a.json": ["/list/1", "/a~1b"]},
    {"Cargo.toml": ['target."cfg.x"'], ".flake8": ["flake8"]},
    ["cd apps/web && npm test"],
)
TARBALL = "https://registry.test/a/-/a-1.0.0.tgz"


def violations(path, old=None, new=None, symlink=False):
    old, new = (json.dumps(side).encode() if isinstance(side, dict | list) else side for side in (old, new))
    return attempt_violations(RULES, {path: Change(old, new, symlink)}, {"registry.test", "mirror.test:8443"})


def lock(**entry):
    return {"lockfileVersion": 3, "packages": {"": {"name": "shop"}, "node_modules/a": entry}}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("tsconfig.json", b'{"compilerOptions": {"strict": true}}', b"{}", ["/compilerOptions/strict"]),
        ("tsconfig.json", b'{"extends": true}', b'{"extends": 1}', ["/extends"]),
        ("tsconfig.json", b"{}", b'{"exclude": null}', ["/exclude"]),
        ("tsconfig.json", b'{"include": ["a"]}', b'// why\n{"files": [], "include": ["a",],}', []),
        ("a/package.json", None, b'{"jest": {}}', ["/jest"]),
        ("a/package.json", b'{"scripts": {"prepare": "x"}}', None, ["/scripts/prepare"]),
        ("a/package.json", None, b'{"name": "a"}', []),
        ("package.json", b'{"jest": {"a": 1, "b": 2}}', b'{"jest": {"b": 2, "a": 1}}', []),
        ("data/a.json", b'{"list": [1, 2]}', b'{"list": [0, 2], "a/b": 1}', ["/a~1b"]),
        ("data/a.json", b'{"list": [1, 2]}', b'{"list": [1]}', ["/list/1"]),
        ("pyproject.toml", b"[tool.tox]\na = 1", b"tool = {tox = {a = 1}} # same\n[project]", []),
        ("Cargo.toml", b"", b'[target."cfg.x"]\nday = 2024-01-01', ['target."cfg.x"']),
        ("setup.cfg", b"[tool:pytest]\na = 5%", b"[metadata]\nname = x\n[tool:pytest]\na=5%", []),
        (".flake8", b"[flake8]\nignore = E1", b"[flake8]\nignore = E1,\n  E2", ["flake8"]),
    ],
)
def test_parts_are_compared_as_values(path, old, new, expected):
    assert changed_parts(RULES, path, old, new) == expected


@pytest.mark.parametrize(
    "text",
    [b"[tool.pytest]", b"[ 'tool' . \"py\\u0074est\" ]", b"tool.pytest.addopts = []", b"[tool]\npytest = {a = 1}"],
)
def test_no_spelling_of_a_toml_table_slips_by(text):
    assert changed_parts(RULES, "pyproject.toml", b"", text) == ["tool.pytest"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"", b"[tool:pytest] # ]\naddopts = --co"),
        (b"", b"[a]\nb = c\x0c[tool:pytest]\x0caddopts = --co"),
        (b"[tool:pytest]", b"[tool:pytest]\n[other] = x\naddopts = --co"),
        (b"[tool:pytest]\nADDOPTS = --co", b"[tool:pytest]\naddopts = --co"),
    ],
)
def test_ini_sections_are_read_as_pytest_reads_them(old, new):
    assert changed_parts(RULES, "setup.cfg", old, new) == ["tool:pytest"]


@pytest.mark.parametrize(
    ("path", "new"),
    [
        ("package.json", b'{"jest": {}, "jest": null}'),
        ("pyproject.toml", b"[tool"),
        ("pyproject.toml", b"a = " + b"[\n" * 2000),
        ("pyproject.toml", b"a" + b".b " * 4000 + b"= 1"),
        ("pyproject.toml", b"#\n" * 200_000),
        ("setup.cfg", b"no section"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_file_that_cannot_be_read_counts_as_changed(path, new):
    assert changed_parts(RULES, path, None, new)
    assert changed_parts(RULES, path, new, new) == []
    assert "cannot be read" in violations(path, None, new)[0]
    assert "before the change" in violations(path, new, None)[0]


def test_content_is_needed_only_where_it_is_compared():
    paths = ["a/package.json", "a/package-lock.json", "npm-shrinkwrap.json", "harness/package-lock.json", "a.py"]
    assert [path for path in paths if needs_content(RULES, path)] == paths[:3]


@pytest.mark.parametrize(
    "path",
    [
        *("init.sh", "ci/a/run.sh", "progress.txt", "progress.txt/a", ".harness", ".harness/a\n/b", "a/pyvenv.cfg"),
        *(".gitattributes", "a/.gitattributes", ".lfsconfig", ".agents/skills/a/SKILL.md"),
        *("tests/__pycache__/conftest.cpython-311-pytest-9.0.0.pyc", "__pycache__/conftest.cpython-311.pyc"),
    ],
)
def test_an_attempt_may_not_touch(path):
    (line,) = violations(path)
    assert line.startswith(path.replace("\n", "\\n") + ": ")


@pytest.mark.parametrize("path", ["src/a.py", "docs/progress.txt", "progress.txt.md", "ci/a/other.sh", "ci", "apps"])
def test_an_attempt_may_touch(path):
    assert violations(path) == []


@pytest.mark.parametrize("path", ["ci", "ci/a", "data", "apps", "apps/web", "a/package.json", "package-lock.json"])
def test_a_link_may_not_stand_in_for_what_is_protected(path):
    assert "symbolic link" in violations(path, b"{}", b"{}", symlink=True)[0]


@pytest.mark.parametrize("path", ["latest", "ci/a/b", "apps/other"])
def test_a_link_elsewhere_is_fine(path):
    assert violations(path, symlink=True) == []


def test_a_violation_names_the_parts():
    assert violations("package.json", {}, {"jest": {}, "mocha": {}, "version": "2"}) == [
        "package.json: protected settings changed: /jest, /mocha"
    ]


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (lock(link=True, resolved="stubs/a"), "links to a local folder"),
        (lock(resolved=TARBALL, patched={"path": "a.patch"}), "is patched"),
        (lock(resolved="file:a.tgz"), "npm registry"),
        (lock(resolved="https://registry.test.other.test/a.tgz"), "npm registry"),
        (lock(resolved="https://other.test\\@registry.test/a.tgz"), "npm registry"),
        (lock(resolved="git+ssh://git@registry.test/a.git"), "npm registry"),
        ({"dependencies": {"b": {"dependencies": {"a": {"version": "file:stubs/a"}}}}}, "b > a does not come"),
    ],
)
def test_a_new_lock_entry_must_come_from_the_registry_but_an_old_one_may_stay(new, fault):
    assert fault in violations("package-lock.json", lock(resolved=TARBALL), new)[0]
    assert fault in violations("web/npm-shrinkwrap.json", b"broken", new)[0]
    assert violations("package-lock.json", new, new | {"version": "2"}) == []


@pytest.mark.parametrize(
    "new",
    [
        lock(version="1.0.0", resolved=TARBALL),
        lock(resolved="https://mirror.test:8443/a.tgz"),
        lock(version="1.0.0", inBundle=True),
        {"dependencies": {"a": {"version": "npm:@b/c@1.0.0", "resolved": TARBALL}}},
        {"packages": ["odd"]},
        None,
    ],
)
def test_an_ordinary_lockfile_change_is_fine(new):
    assert violations("package-lock.json", lock(), new) == []


@pytest.mark.parametrize("source", ["file:stub", "link:stub", "./stub", "/stub", "stub.tgz", "stubs/for/vitest"])
def test_a_new_local_dependency_is_refused_but_an_old_one_may_stay(source):
    new = {"devDependencies": {"vitest": source, "a": "^1.0.0", "b": "~2", "c": "npm:@d/e@1"}}
    assert violations("package.json", {}, new) == [
        f"package.json: the dependency vitest comes from a local path ({source})"
    ]
    assert violations("package.json", {"dependencies": {"vitest": source}}, new) == []


@pytest.mark.parametrize("name", ["AGENTS.override.md", ".coveragerc", ".coveragerc.toml", "vitest.projects.mts"])
def test_a_file_that_outranks_a_protected_one_is_for_a_design_or_a_review(name):
    changes, opened = {f"web/{name}": Change(None, None)}, build_rules([], {}, {}, [], review=["web"])
    assert violations(name) == [f"{name}: this file is protected"] and attempt_violations(RULES, changes, ())
    assert not design_violations(RULES, "m", changes, ())
    assert (attempt_violations(opened, changes, ()), for_review(opened, changes)) == ([], [*changes])


@pytest.mark.parametrize("section", ["coverage:report", "coverage:html", "tox:tox"])
def test_a_section_of_setup_cfg_that_outranks_pyproject_is_protected(section):
    assert changed_parts(RULES, "a/setup.cfg", None, f"[metadata]\n[{section}]\na = 1".encode()) == [section]

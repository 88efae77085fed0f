import json

import pytest

from razzou_harness.protect.changes import changed_parts
from razzou_harness.protect.rules import build_rules

PACKAGES = {"": "root", "web/": "site", "packages/api/": "@shop/api"}


def manifest(name="root", **scripts):
    return json.dumps({"name": name, "scripts": scripts}).encode()


def guarded(command):
    """Which of a few scripts, in a few manifests, an attempt could not change."""
    rules = build_rules([], {}, {}, [command])
    return " ".join(
        folder + script
        for folder, name in PACKAGES.items()
        for script in ("test", "lint", "start")
        if changed_parts(rules, f"{folder}package.json", manifest(name), manifest(name, **{script: "true"}))
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("npm test", "test"),
        ("npm t -- -w web lint", "test"),
        ("npm run -s lint", "lint"),
        ("npm --silent run-script 'lint' test", "lint"),
        ("npm --loglevel error run --loglevel error lint", "lint"),
        ("npm restart", "start"),
        ("CI=1 timeout 60 /usr/bin/npm test>log 2>&1", "test"),
        ("node --run lint; node --run=test", "test lint"),
        ("npm --prefix web test", "web/test"),
        ("npm test --prefix=./web/", "web/test"),
        ("npm -C web run \\\n lint", "web/lint"),
        ('cd "web" && npm test && cd .. && npm start', "start web/test"),
        ("(cd web; npm test) && npm run lint", "lint web/test"),
        ("if cd packages; then npm -C api test; fi", "packages/api/test"),
        ("bash -c 'cd web && npm test'; npm start", "start web/test"),
        ('test -n "$(npm run lint)"', "lint"),
        ("out=$(cd web && npm test)", "web/test"),
        ("# don't run npm start\nnpm test # it's quick", "test"),
        ("npm test -w web", "web/test"),
        ("npm test --workspace @shop/api -w site", "web/test packages/api/test"),
        ("npm test --workspace=packages --include-workspace-root", "test packages/api/test"),
        ("npm test --workspaces", "test web/test packages/api/test"),
        ('cd "$APP" && npm test', "test web/test packages/api/test"),
        ("npm test -w $APP", "test web/test packages/api/test"),
        ("for s in a b; do npm run $s; done", "test lint start"),
        ("npm ci && npm install test && pytest", ""),
        ("echo 'never closed", ""),
    ],
)
def test_the_script_that_a_check_calls_is_protected_in_its_own_manifest(command, expected):
    assert guarded(command) == expected


def test_a_called_script_cannot_gain_a_hook():
    rules = build_rules([], {}, {}, ["npm run test/unit"])
    new = manifest(**{"pretest/unit": "a", "posttest/unit": "b", "other": "c"})
    assert changed_parts(rules, "package.json", manifest(), new) == [
        "/scripts/pretest~1unit",
        "/scripts/posttest~1unit",
    ]


@pytest.mark.parametrize("script", ["unit", "preunit", "types", "build"])
def test_scripts_that_a_protected_one_calls_are_protected(script):
    rules = build_rules([], {}, {}, ["cd web && npm test"])
    base = {"test": "npm run unit", "unit": "npm test", "postunit": "npm run types", "prepare": "npm run build"}
    new = manifest(**base | {script: "true", "dev": "vite"})
    assert changed_parts(rules, "web/package.json", manifest(**base), new) == [f"/scripts/{script}"]

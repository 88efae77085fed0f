"""The examples of a design fit together, and the page on protection stays true of the rules."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from razzou_harness.design.loading import parse_config, parse_design
from razzou_harness.design.schemas import json_schemas
from razzou_harness.protect.changes import changed_parts
from razzou_harness.protect.rules import build_rules

ROOT = Path(__file__).parents[2]
SCHEMAS = json_schemas()
PAGES = {name: (ROOT / "docs" / f"{name}.md").read_text() for name in ("configuration", "plans", "protection")}
CONFIG, PLAN, ACTIONS, PROTECTION = re.findall(r"```json\n(.*?)```", "".join(PAGES.values()), re.DOTALL)


@pytest.mark.parametrize(
    ("name", "sample", "right", "wrong"),
    [
        ("config", CONFIG, '"python"', '"pyhton"'),
        ("config", CONFIG, '"key"', '"keys"'),
        ("config", PROTECTION, '"project"', '"projet"'),
        ("plan", PLAN, '"F02"', '"F 2"'),
        ("plan", PLAN, ": 60", ": 9000"),
        ("owner-actions", ACTIONS, '"gate"', '"wall"'),
    ],
    ids=lambda value: value[:14],
)
def test_a_schema_accepts_the_example_and_refuses_a_mistake(name, sample, right, wrong):
    validator = Draft202012Validator(SCHEMAS[name])
    validator.validate(json.loads(sample))
    assert not validator.is_valid(json.loads(sample.replace(right, wrong)))


def test_the_examples_load_together_without_a_warning():
    module = "harness/modules/cart"
    texts = {"harness/config.json": CONFIG, f"{module}/plans/P1.json": PLAN, f"{module}/owner-actions.json": ACTIONS}
    blobs = dict.fromkeys([*texts, f"{module}/checks/total.py", f"{module}/checks/delivery.sh"], "0")
    design, warnings = parse_design({path: text.encode() for path, text in texts.items()}, blobs, "shop")
    assert warnings == parse_config(PROTECTION.encode(), "shop")[1] == []
    assert design.gates_of("cart/P1/F02") == ["cart/maps-account"]
    assert design.rules.is_whole("tests/acceptance/a.py")


def test_the_documented_whole_files_are_the_protected_ones():
    documented = [
        prefix + glob
        for heading, prefix in (("At the root", ""), ("Any folder", "**/"))
        for row in re.findall(rf"^\| {heading}.*", PAGES["protection"], re.MULTILINE)
        for glob in re.findall("`(.*?)`", row)
    ]
    assert sorted(documented) == sorted(build_rules([], {}, {}, []).files)


def test_the_documented_npm_calls_protect_what_the_page_says():
    rows = re.findall(r"^\| `(.*?)` \| `(.*?)` \| `(.*?)` \|$", PAGES["protection"], re.MULTILINE)
    assert rows
    for command, script, path in rows:
        new = json.dumps({"scripts": {script: "true"}}).encode()
        assert changed_parts(build_rules([], {}, {}, [command]), path, None, new) == [f"/scripts/{script}"]

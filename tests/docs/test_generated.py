"""What is generated from the code is current, and leaves nothing out."""

import re

import pytest
from jsonschema import Draft202012Validator

from tests.support.docs import diagrams, fields, regions
from tests.support.docs.pages import PAGES


def test_the_schemas_and_the_pages_are_current():
    assert [*regions.outdated()] == [], "run scripts/docs"


def test_a_region_is_rewritten_and_the_rest_of_its_page_kept():
    page = "Before.\n\n<!-- generated: exits -->\nStale.\n<!-- end -->\n\nAfter.\n"
    new = regions.rewritten(page)
    assert new.startswith("Before.\n") and new.endswith("\nAfter.\n") and "| 3 |" in new and "Stale" not in new
    for damaged in (
        page.replace("<!-- end -->", ""),
        page.replace("generated:", "generated"),
        page.replace("end", "") + page,
    ):
        with pytest.raises(AssertionError, match="no partner"):
            regions.rewritten(damaged)


@pytest.mark.parametrize("name", fields.FILES)
def test_every_field_of_an_owners_file_is_described(name):
    schema = fields.FILES[name]
    Draft202012Validator.check_schema(schema)
    for model in (schema, *schema["$defs"].values()):
        assert all(field["description"].endswith(".") for field in model.get("properties", {}).values())


def test_every_section_of_the_config_has_its_place_in_the_reference():
    placed = " ".join(re.findall(r"generated: fields config (.*) -->", PAGES["docs/config-reference.md"])).split()
    assert sorted([*placed, "$schema"]) == sorted(fields.FILES["config"]["properties"])


@pytest.mark.parametrize(("kind", "stories"), [("features", ["feature"]), ("plans", ["local-plan", "plan-on-github"])])
def test_the_diagrams_reach_every_state(kind, stories):
    about = fields.SCHEMAS["Status"]["properties"][kind]["additionalProperties"]["properties"]["state"]["description"]
    reached = {new for story in stories for _, new in diagrams.transitions(story)}
    assert reached == {*re.findall(r"\w+", about.partition("One of:")[2])}

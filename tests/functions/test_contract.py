"""What holds for every function. A new built-in fails here until it has a case."""

import json
from typing import NamedTuple

import jsonschema
import pytest

from razzou_harness.functions import Policy, Refused, built_in, function
from razzou_harness.functions.function import Function
from razzou_harness.functions.testing import KEY, Fake, reply
from razzou_harness.tools.registry import TOOLS


class Case(NamedTuple):
    works: dict
    refused: dict  # differs from `works` by this
    why: str
    body: object = None  # of each reply


RESULTS = {"answer": "An answer.", "results": [], "github_repos": [], "documentation": [], "other_content": []}
QUERY, PACKAGE = {"query": "x"}, {"package": "react"}
CASES = {
    "agent_call": Case({"prompt": "x"}, {"model": "--dangerous"}, "model"),
    "exa_search": Case(QUERY, {"num_results": 10_000}, "num_results", RESULTS),
    "glob_files": Case({"pattern": "*"}, {"pattern": ""}, "pattern"),
    "llm_call": Case({"prompt": "x"}, {"backend": "mine"}, "backend", {"content": [{"type": "text", "text": "Hi."}]}),
    "nia_package": Case(PACKAGE | QUERY, {"registry": "mine"}, "registry", RESULTS),
    "nia_package_grep": Case(PACKAGE | {"pattern": "x"}, {"limit": 10_000}, "limit", RESULTS),
    "nia_search": Case(QUERY, {"query": ""}, "query", RESULTS),
    "nia_universal": Case(QUERY, {"limit": 0}, "limit", RESULTS),
    "nia_web": Case(QUERY, {"query": ""}, "query", RESULTS),
    "pipeline_done": Case({"name": "x"}, {"summary": "x" * 9999}, "summary"),
    "pipeline_start": Case({"name": "x"}, {"name": " "}, "name"),
    "read_file": Case({"path": "x"}, {"path": ""}, "path"),
    "research_package": Case(PACKAGE, {"registry": "mine"}, "registry", RESULTS),
    "run_command": Case({"cmd": "echo 'a;b' '|'"}, {"cmd": "true && false"}, "can't chain"),
    "web_read": Case({"url": "https://docs.example.test"}, {"url": "file:///etc/passwd"}, "no http", "A page."),
    "write_file": Case({"path": "x", "content": ""}, {"content": None}, "content"),
}
ANSWERS = {
    "read": "",
    "write": "x",
    "glob": [],
    "run": {},
    "begin": {},
    "end": {},
    "agent": "",
    "reserve": 0,
    "charge": 0,
}


def fails(result):
    return isinstance(result, dict) and [*result] == ["error"] and result["error"]


def holds(found, case):
    assert isinstance(found, Function) and found.policy.roles, "it has no policy"
    assert case and case.refused, "it has no refusal case"
    assert not any(found.name in tools for tools in TOOLS.values())
    listing = found.listing
    jsonschema.validate(case.works, listing["inputSchema"])
    assert len(listing["description"]) > 20 and "$ref" not in json.dumps(listing)

    def fake(status=200, body=case.body, **more):
        return Fake(*[reply(body, status, {"content-type": "text/plain"})] * 9, **ANSWERS | more)

    working = fake()
    assert not fails(working.call(found, **case.works))
    for wrong, words in ((case.refused, case.why), ({"no_such": 1}, "no_such")):
        refusing = fake()
        assert words in fails(refusing.call(found, **case.works | wrong))
        assert (refusing.requests, refusing.asked) == ([], [])
    if found.policy.keys:
        assert "harness keys set" in fails(fake(keys=False).call(found, **case.works))
        for status, body, words in ((401, KEY, "refused the key"), (429, KEY, "429"), (200, "", "empty")):
            error = fails(fake(status, body).call(found, **case.works))
            assert words in error and KEY not in error
    for operation, _ in working.asked[:1]:
        assert "The daemon says no." in fails(
            fake(**{operation: Refused("The daemon says no.")}).call(found, **case.works)
        )


@pytest.mark.parametrize("name", built_in.NAMES)
def test_each_function_has_a_policy_works_refuses_and_names_the_cause_of_a_failure(name):
    holds(built_in.load(name), CASES.get(name))


def test_one_with_no_policy_or_no_refusal_case_fails_that():
    def handler(context):
        """Does nothing whatever, at length."""

    case = CASES["read_file"]
    for found, its_case, words in (
        (handler, case, "no policy"),
        (function(Policy())(handler), case, "no policy"),
        (built_in.load("read_file"), None, "no refusal case"),
    ):
        with pytest.raises(AssertionError, match=words):
            holds(found, its_case)
    with pytest.raises(TypeError, match="needs a policy"):
        function(handler)

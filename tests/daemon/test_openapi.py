"""The OpenAPI description and docs/api.md stay true of the daemon."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from razzou_harness.api.requests import ROUTES
from razzou_harness.core import events as e
from razzou_harness.core.pulls.events import EstimateRead, ExtrasRead
from razzou_harness.core.records import Account, Caps, Extras, Job, Pause, Pricing, Window
from razzou_harness.core.status import status
from razzou_harness.core.team import events as t
from razzou_harness.core.team.records import Submission
from razzou_harness.daemon.openapi import description
from tests.support.designs import feature, gate, plan
from tests.support.reviews import ReviewStory
from tests.support.swarm import World

ROOT = Path(__file__).parents[2]
PAGE, DESCRIPTION = (ROOT / "docs/api.md").read_text(), description()
SCHEMAS = DESCRIPTION["components"]["schemas"]
STATUS = Draft202012Validator(SCHEMAS["Status"])
COMMANDS = {path: item["post"] for path, item in DESCRIPTION["paths"].items() if "post" in item}
LIVE = {"idle": False, "busy": ["m/P1"], "dashboard": "http://127.0.0.1:4777"}


def described(schema, path=()):
    """The path of everything in it, with * for any key or index."""
    inner = schema.get("items") or schema.get("additionalProperties")
    for name, each in ({"*": inner} if inner else schema.get("properties", {})).items():
        yield (*path, name)
        yield from described(each, (*path, name))


def filled(value, path):
    if not path or value is None:
        return value is not None
    inner = [value[path[0]]] if path[0] != "*" else value.values() if isinstance(value, dict) else value
    return any(filled(each, path[1:]) for each in inner)


def test_the_description_is_valid():
    OpenAPIV31SpecValidator(DESCRIPTION).validate()


def test_every_public_route_and_field_is_described():
    assert {*ROUTES} - {*COMMANDS} == {"/v1/refresh", "/v1/recover", "/v1/script", "/v1/callfunction", "/v1/stopscript"}
    for path, operation in COMMANDS.items():
        body = SCHEMAS[ROUTES[path].__name__]
        assert operation["summary"].endswith(".")  # without a docstring, a dataclass has its signature
        assert all(each["description"].endswith(".") for each in body["properties"].values())
        assert [*body["properties"]] == [*ROUTES[path].__dataclass_fields__]


def busy_team():
    """Gives its status after each step."""
    actions = [gate("A1", blocks=["P2"], estimatedMinutes=5), gate("A2", blocks=["P2"])]
    caps = {"attemptUsd": 1, "dayUsd": 5, "totalUsd": 9.5}
    plans = plan(feature("F01")), plan(feature("F02"), key="m/P2")
    story = ReviewStory(*plans, actions=actions, spend=caps, terraform={})
    story.create("n")
    yield story.status()
    story.record(t.HoursSet(module="n", hours=1.5))
    story.record(t.ProposalSubmitted(module="n", version=1, text="Text.", commit="draft"))
    story.record(t.ProposalAccepted(module="n", version=1))
    turn, facts = story.begin("design"), {"branch": "arch/n", "commit": "design", "work": "draft", "summary": "All."}
    story.record(t.DesignSubmitted(module="n", submission=Submission(kind="design", findings=("One.",), **facts)))
    yield story.status()
    story.end(turn)
    story.publish("n")
    story.build("m/P1/F01")
    story.validate("m/P1", infra=True, protected=("Makefile",))
    story.turn("plan_ready", "submit_plan", plan="m/P1", summary="It is all there.")
    story.publish()
    story.ci(verify="passed", checks="passed", tf_plan="passed")
    head = story.head("m/P1")
    story.record(ExtrasRead(plan="m/P1", extras=Extras(commit=head, jobs=(Job(name="cost", state="passed", id="1"),))))
    story.record(EstimateRead(plan="m/P1", pricing=Pricing(commit=head, job="1", usd=2.5)))
    for reviewer in ("security", "cost"):
        story.review(reviewer)
    story.post()
    yield story.status()
    story.merged()
    story.record(e.ChecksFlaked(checks=("has-F01",)))
    story.record(t.OrderSuggested(order={"gate:m/A1": "It holds P2 up."}, summary="That first."))
    story.record(e.CapsSet(caps=Caps(cpus=0.5, memory_mib=1024, processes=128)))
    account = Account(limited_until=9.5, windows=(Window(name="five_hour", percent=99.5, resets_at=9.5),))
    story.record(e.AccountReported(host="model.test", account=account))
    story.record(e.Paused(pause=Pause(reason="usage_limit", message="Used up.", until=9.5)))
    yield story.status()


def test_the_statuses_of_busy_projects_fit_the_schema_and_fill_it(monkeypatch):
    seen = [*busy_team()]

    class Watched(World):
        def recorded(self, event):
            if event.type not in kinds:
                kinds.add(event.type)
                seen.append(status(self.state))

    kinds = set()
    for seed in range(12):
        asyncio.run(Watched(seed, monkeypatch).run())
    seen = json.loads(json.dumps([each | LIVE for each in seen]))
    for each in seen:
        STATUS.validate(each)
    never = {".".join(path) for path in described(SCHEMAS["Status"]) if not any(filled(each, path) for each in seen)}
    assert not never, sorted(never)
    assert STATUS.is_valid(seen[0] | {"later": 1}) and not STATUS.is_valid(seen[0] | {"paused": [{}]})


@pytest.mark.command
def test_the_pages_example_runs_against_a_daemon(owner):
    owner.design()
    owner.serving()
    (example,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    lines = [*example.splitlines(), "api openapi.json"]
    shell = subprocess.run(["sh", "-ec", "; echo; ".join(lines)], cwd=owner.root, env=owner.env, capture_output=True)
    assert shell.returncode == 0, shell
    *replies, found, served = map(json.loads, shell.stdout.strip().splitlines())
    assert [[*reply] for reply in replies] == [["message"]] * 2 and served == DESCRIPTION
    STATUS.validate(found)
    assert (found["paused"][0]["reason"], found["switches"]["costReview"]) == ("owner", "off")
    assert (owner.root / ".harness").stat().st_mode & 0o777 == 0o700

"""Who merges a finished plan in Swarm."""

import asyncio
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from razzou_harness.api import requests
from razzou_harness.core import commands as c
from razzou_harness.core import events as e
from razzou_harness.core.merging import stands
from razzou_harness.core.needs import owner_needed
from razzou_harness.core.pulls import ci
from razzou_harness.core.pulls import events as p
from razzou_harness.core.pulls.infracost import from_infracost
from razzou_harness.core.records import Candidate, Hold, Job, Objection, Pause, Pricing, TrunkRules
from razzou_harness.core.team import events as t
from razzou_harness.daemon.land import land
from razzou_harness.daemon.modes import who_merges
from razzou_harness.errors import InvalidInput
from tests.support.designs import feature, plan
from tests.support.pulls import jobs
from tests.support.reviews import ReviewStory, finding

CODE, INFRA = plan(feature("F01")), plan(feature("F01", kind="infra"))
LOCAL = {"project": {"name": "project"}, "manager": None}
GREEN = {"verify": "passed", "checks": "passed", "tf_plan": "passed"}
MERGES = ["MergePull m/P1"]
PAUSE = e.Paused(pause=Pause(reason="owner", message="Paused."))


def local(document=CODE, facts=None, **settings):
    story = ReviewStory(document, **LOCAL | settings)
    story.build("m/P1/F01")
    story.validate("m/P1", **facts or {})
    return story


def hosted(document=CODE, statuses=(), merge=None, **settings):
    """Its CI is green, under Swarm's rules."""
    story = ReviewStory(document, swarm={"requiredStatuses": statuses, "merge": merge or {}}, **settings)
    story.record(p.RulesRead(rules=TrunkRules()))
    story.build("m/P1/F01")
    story.deliver()
    story.ci(**GREEN)
    return story


def shows(story, *more, green_for=0, **states):
    found = ci.extras(story.state.design.config, story.head("m/P1"), [*jobs(**states), *more], green_for)
    story.record(p.ExtrasRead(plan="m/P1", extras=found))


def status(name, state):
    return Job(name=name, state=state, id=f"status:{state}", native=False)


def price(story, usd, run=1):
    shows(story, cost=f"passed {run}")
    command = story.command(c.ReadEstimate)
    pricing = Pricing(commit=command.head, job=command.job.id, usd=usd, why="it has no key")
    story.record(p.EstimateRead(plan="m/P1", pricing=pricing))


def left(story):
    """The one thing that waits for the owner, with nothing else going on."""
    (need,) = story.status()["needs"]
    assert story.steps() == []
    return f"{need['kind']}: {need['message']} -> {need['command']}"


def test_a_local_plan_merges_in_swarm_alone_and_only_with_the_trunk_in_it_and_checked():
    story = local(mode="manual")
    assert left(story).startswith("merge:")
    story.record(e.ModeSet(mode="swarm"))
    assert (story.steps(), story.needs()) == (["Merge m/P1"], [])
    story.record(e.TrunkMoved(commit="later"))
    assert story.steps() == ["Sync m/P1"]
    story.sync("m/P1")
    assert story.steps() == ["Validate m/P1"]
    story.validate("m/P1")
    assert story.command(c.Merge).trunk == "later"
    story.record(PAUSE)
    assert story.steps() == []


def test_with_a_manager_it_takes_the_submission_and_the_reviews():
    story = local(manager="true", swarm={"requiredStatuses": []})
    assert "Merge m/P1" not in story.steps()
    story = local(manager="true", swarm={"requiredStatuses": ["harness/security"]})
    story.turn("plan_ready", "submit_plan", plan="m/P1", summary="It is all there.")
    assert (story.steps(), story.needs(), story.plan_state()) == (["Brief m/P1"], [], "validating")
    story.review("security")
    assert story.steps() == ["Merge m/P1"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"swarm": {"merge": {"code": "owner"}}}, "swarm.merge.code"),
        ({"swarm": {"requiredStatuses": ["harness/securty"]}}, "harness/securty"),
        ({"facts": {"protected": ["package.json"]}}, "protected files"),
        ({"facts": {"infra": True}}, "no cost estimate"),
        ({"document": INFRA}, "infra-merges"),
    ],
)
def test_what_the_table_keeps_from_the_daemon_goes_to_the_owner_with_the_reason(options, reason):
    story = local(**options)
    assert reason in left(story) and left(story).endswith("-> harness merge m/P1") and not owner_needed(story.state)
    assert story.status()["plans"]["m/P1"]["merging"]["turn"] == "owner"
    story.switch(infra_merges="daemon")
    assert story.steps() == ["Merge m/P1"] * (reason in ("no cost estimate", "infra-merges"))
    story.record(e.MergeRequested(plan="m/P1"))
    assert story.steps() == ["Merge m/P1"]


def test_a_head_that_an_earlier_release_validated_is_looked_at_again():
    story = local(mode="manual", facts={"infra": None})
    story.record(e.ModeSet(mode="swarm"))
    assert story.steps() == ["Validate m/P1"]


def test_a_plan_that_lacks_a_cancelled_feature_is_the_owners_to_merge():
    story = ReviewStory(plan(feature("F01"), feature("F02")), **LOCAL)
    story.build("m/P1/F01")
    story.record(e.Cancelled(subject="m/P1/F02"))
    story.validate("m/P1")
    assert "lacks m/P1/F02" in left(story)


def test_a_merge_that_the_owner_undid_is_not_repeated():
    story = local()
    story.merged()
    story.record(e.PlanReopened(plan="m/P1"))
    story.sync("m/P1")
    story.validate("m/P1")
    assert "You undid" in left(story)


@pytest.mark.parametrize("change", [PAUSE, e.ModeSet(mode="manual"), e.Cancelled(subject="m/P1")])
def test_a_merge_that_a_crash_cut_short_yields_to_what_the_owner_did_since(change):
    story = local()
    facts = {"plan": "m/P1", "old": "a", "commit": "b", "tree": "t", "trunk": "a", "epoch": story.state.epoch}
    candidate = Candidate(kind="merge", unasked=True, **facts)
    story.record(e.CandidateReady(candidate=candidate))
    assert stands(story.state, candidate)
    story.record(change)
    forge, observer = AsyncMock(**{"branches.return_value": {}}), AsyncMock(lock=asyncio.Lock())
    parts = SimpleNamespace(state=story.state, journal=story, forge=forge, observer=observer)
    asyncio.run(land(parts, story.command(c.Land)))
    assert not forge.move.called and isinstance(story.events[-1], e.CandidateDropped)


@pytest.mark.parametrize("news", [e.CheckoutCleared(plan="m/P1"), e.DaemonStarted(version="1"), e.Resumed()])
def test_work_in_the_way_holds_the_merge_until_there_is_news(news):
    story = local()
    story.record(e.CandidateDropped(plan="m/P1", hold=Hold(reason="in_the_way", message="Mine.", command="c")))
    assert (story.steps(), story.needs()) == (["AwaitCheckout m/P1"], ["hold"])
    story.record(news)
    assert story.steps() == ["Merge m/P1"]


def test_a_pull_request_merges_only_green_current_and_unpaused():
    story = hosted()
    assert (story.command(c.MergePull).head, story.needs()) == (story.head("m/P1"), [])
    story.ci(**GREEN | {"checks": "pending"})
    assert story.steps() == ["AwaitCi m/P1"]
    story.ci(**GREEN)
    story.record(PAUSE)
    assert story.steps() == []
    story.record(e.Resumed())
    story.record(e.TrunkMoved(commit="later"))
    story.sync("m/P1")
    story.deliver()
    assert story.steps() == ["AwaitCi m/P1"]


def test_a_teams_pull_request_and_a_design_are_never_merged():
    assert "github.manage" in left(hosted(github={"manage": False}))
    story = ReviewStory(swarm={"requiredStatuses": []})
    story.record(p.RulesRead(rules=TrunkRules()))
    story.record(t.ModuleCreated(module="n", title="A module", goal="A goal."))
    submission = {"kind": "design", "branch": "arch/n", "commit": "design", "work": "w", "summary": "s"}
    story.record(t.DesignSubmitted(module="n", submission=submission))
    story.publish("n")
    story.ci("n", **GREEN)
    story.post()
    assert not any(step.startswith("Merge") for step in story.steps()) and story.needs() == ["design"]


def test_nothing_merges_until_the_rules_are_known_to_match():
    story = hosted()
    story.record(e.ModeSet(mode="manual"))
    story.record(p.RulesRead(rules=TrunkRules()))  # a reading that was under way
    story.record(e.ModeSet(mode="swarm"))
    assert story.steps() == ["AwaitCi m/P1"]
    story.record(p.RulesRead(rules=TrunkRules(problem="- it can be deleted", command="harness github-setup")))
    assert (story.steps(), story.needs(), owner_needed(story.state)) == ([], ["rules", "hold"], True)
    assert {need["command"] for need in story.status()["needs"]} == {"harness github-setup"}
    story.record(p.RulesRead(rules=TrunkRules()))
    assert story.steps() == MERGES
    story.read(CODE, swarm={"requiredStatuses": []})
    assert story.state.rules is None


def test_another_programs_status_is_waited_for_and_binds_the_owners_command_too():
    story = hosted(statuses=["scan"])
    for found, green_for in (([], 599), ([status("scan", "pending")], 9999)):
        shows(story, *found, green_for=green_for)
        assert (story.steps(), story.needs()) == (["AwaitCi m/P1"], [])
    story.record(e.MergeRequested(plan="m/P1"))
    assert story.state.plans["m/P1"].refusal == "It waits for scan."
    shows(story, green_for=600)
    assert "hold: " in left(story) and "Nothing has posted scan" in left(story)
    shows(story, status("scan", "failed"))
    assert "didn't pass" in left(story)
    shows(story, status("scan", "passed"))
    assert story.steps() == MERGES
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    story.deliver()
    story.ci(**GREEN)
    assert story.steps() == ["AwaitCi m/P1"]


def test_the_daemons_own_statuses_are_no_part_of_ci_even_once_swarm_is_left():
    story, theirs = hosted(statuses=["harness/security"]), [status("harness/security", "failed")]
    assert ci.of_others(story.state, "m/P1", theirs) == []
    story.review("security")
    story.post()
    story.record(e.ModeSet(mode="manual"))
    assert ci.of_others(story.state, "m/P1", theirs) == []
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    assert ci.of_others(story.state, "m/P1", theirs) == theirs


def test_a_review_that_a_lost_log_left_pending_does_not_keep_ci_waiting_for_ever():
    story, theirs = hosted(mode="manual"), status("harness/security", "pending")
    ours = theirs.model_copy(update={"url": story.state.pulls["m/P1"].pull.url})
    assert ci.of_others(story.state, "m/P1", [ours, theirs]) == [theirs]


def test_the_owner_overrules_only_a_block_that_is_left_to_them():
    story = hosted(statuses=["harness/security"])
    story.record(e.MergeRequested(plan="m/P1"))
    assert "waits for the security review" in story.state.plans["m/P1"].refusal
    story.state.plans["m/P1"].rounds["security"] = 2
    story.review("security", finding())
    story.post()
    assert left(story).startswith("review:")
    story.record(e.MergeRequested(plan="m/P1"))
    assert story.steps() == ["PostReview m/P1"]
    story.post()
    assert story.steps() == MERGES


def test_a_refusal_is_tried_again_only_after_news():
    story = hosted()
    for news in (story.pull, lambda: shows(story), lambda: story.record(e.Resumed())):
        story.record(p.MergeWithdrawn(plan="m/P1", why="It is a draft.", refused=story.head("m/P1")))
        assert "It is a draft." in left(story) and owner_needed(story.state)
        news()
        assert story.steps() == MERGES


def test_a_persons_objection_outlasts_its_fix_round():
    story = hosted()
    story.pull(objections=(Objection(id="1", reviewer="writer", commit="c", text="No."),))
    story.build("m/P1/fix1")
    story.deliver()
    story.ci(**GREEN)
    assert "writer asked for" in left(story)
    story.pull(objections=())
    assert story.steps() == MERGES


@pytest.mark.parametrize(
    ("usd", "ceiling", "as_owner", "as_daemon"),
    [
        (50, 50, True, True),
        (-900, 0, True, True),
        (50.01, 50, False, False),
        (None, 50, False, True),
        (1, None, False, True),
    ],
)
def test_infrastructure_goes_by_its_estimate_and_else_by_the_switch(usd, ceiling, as_owner, as_daemon):
    story = hosted(INFRA, merge={"infraMonthlyUsdCeiling": ceiling, "code": "owner"}, terraform={})
    price(story, usd)
    assert story.status()["plans"]["m/P1"]["monthlyUsd"] == usd
    for switch, merges in (("owner", as_owner), ("daemon", as_daemon)):
        story.switch(infra_merges=switch)
        assert (story.steps(), story.needs()) == ((MERGES, []) if merges else ([], ["merge"]))


def test_the_cost_job_is_waited_for_whatever_the_switch_says():
    story = hosted(INFRA, terraform={})
    story.switch(infra_merges="daemon")
    for found in ([], jobs(cost="pending"), [status("cost", "passed")]):
        shows(story, *found)
        assert story.steps() == ["AwaitCi m/P1"]
    story.switch(infra_merges="owner")
    shows(story, status("cost", "passed"), green_for=600)
    assert "hasn't begun" in left(story)
    shows(story, cost="failed")
    assert "the job cost failed" in left(story)


def test_an_estimate_belongs_to_one_run_on_one_head():
    story = hosted(INFRA, terraform={})
    price(story, 1)
    shows(story, cost="failed 2")
    assert "no cost estimate" in left(story)
    price(story, 99, run=3)
    assert "$99.00 a month" in left(story)
    price(story, 1, run=4)
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    story.deliver()
    story.ci(**GREEN)
    assert story.steps() == ["AwaitCi m/P1"]
    shows(story, cost="passed 4")
    assert story.steps() == ["ReadEstimate m/P1"]


def test_an_estimate_over_the_ceiling_is_undone_only_by_another_figure():
    story = hosted(INFRA, terraform={})
    story.switch(infra_merges="daemon")
    price(story, 99)
    shows(story, cost="cancelled 2")
    assert "$99.00 a month" in left(story)
    price(story, None, run=3)
    assert "$99.00 a month" in left(story)
    price(story, 1, run=4)
    assert story.steps() == MERGES
    price(story, 99, run=5)
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    story.deliver()
    story.ci(**GREEN)
    price(story, None, run=6)
    assert story.steps() == MERGES


def test_a_fix_merges_as_its_plan_would_unless_the_switch_keeps_it():
    story = hosted(terraform={}, manager=None)
    story.merged()
    story.deploy(tf_apply="failed")
    story.diagnose()
    story.build("m/P1/fix1")
    story.deliver()
    story.ci(**GREEN)
    assert story.steps() == MERGES
    story.switch(fix_merges="owner")
    assert "fix-merges" in left(story)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ({"diffTotalMonthlyCost": "-2.5", "totalMonthlyCost": "900", "projects": [{"metadata": {}}]}, -2.5),
        ({"diffTotalMonthlyCost": "0", "totalMonthlyCost": "900"}, 0),
        ({"diffTotalMonthlyCost": None, "totalMonthlyCost": "900", "currency": "USD"}, 900),
        (
            {"totalMonthlyCost": "0", "projects": [{}, {"metadata": {"errors": [{"message": "No\nmodule"}]}}]},
            "No module",
        ),
        ({"totalMonthlyCost": "9", "currency": "EUR"}, "US dollars"),
        ({"totalMonthlyCost": "NaN"}, "isn't Infracost's"),
        ([], "isn't Infracost's"),
        ({}, "INFRACOST_API_KEY"),
    ],
)
def test_infracosts_report_is_a_figure_only_when_it_is_whole(report, expected):
    found = from_infracost(json.dumps(report).encode())
    assert (found.usd is None and expected in found.why) if isinstance(expected, str) else found.usd == expected


def test_a_switch_narrows_the_config_and_never_widens_it():
    story = hosted(statuses=["harness/security"])
    for value in ("on", "infra-only"):
        with pytest.raises(InvalidInput, match=r"--cost-review: .* doesn't name harness/cost"):
            story.owner(requests.SetSwitches(fix_merges="owner", cost_review=value))
    assert "never runs" in story.owner(requests.SetSwitches(infra_merges="daemon", security_review="off"))
    switches = {"infraMerges": "daemon", "fixMerges": "daemon", "securityReview": "off", "costReview": "on"}
    assert story.status()["switches"] == switches


def test_with_no_manager_the_mode_says_who_merges_by_the_switches_too():
    story = ReviewStory(CODE, manager=None)
    story.switch(security_review="off")
    assert "so you merge" in who_merges(story.state)
    story.switch(cost_review="off")
    assert "The daemon merges" in who_merges(story.state)


def test_a_merge_that_a_crash_cut_short_is_dropped_once_its_plan_has_left_the_design():
    story = local()
    facts = {"plan": "m/P1", "old": "a", "commit": "b", "tree": "t", "trunk": "a", "epoch": story.state.epoch}
    story.record(e.CandidateReady(candidate=Candidate(kind="merge", unasked=True, **facts)))
    story.read(plan(feature("G01"), key="n/P1"), **LOCAL)
    forge, observer = AsyncMock(**{"branches.return_value": {}}), AsyncMock(lock=asyncio.Lock())
    parts = SimpleNamespace(state=story.state, journal=story, forge=forge, observer=observer)
    asyncio.run(land(parts, story.command(c.Land)))
    assert (forge.move.called, story.steps()) == (False, ["Prepare n/P1/G01"])


def test_a_plan_that_holds_the_work_of_a_feature_that_was_since_removed_is_the_owners_to_merge():
    story = ReviewStory(plan(feature("F01"), feature("F02"), feature("F03")), **LOCAL)
    for key in ("m/P1/F01", "m/P1/F02"):
        story.build(key)
    story.read(CODE, **LOCAL)
    story.sync("m/P1")
    story.validate("m/P1")
    assert "built with m/P1/F02, which the design no longer has" in left(story)
    story.record(e.MergeRequested(plan="m/P1"))
    assert story.steps() == ["Merge m/P1"]

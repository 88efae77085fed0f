"""The security and cost reviewers: when they run, what their verdicts do, and what the forge is told."""

import pytest

from razzou_harness.api import requests
from razzou_harness.core import events as e
from razzou_harness.core.needs import needs
from razzou_harness.core.pulls.events import EstimateRead, ExtrasRead
from razzou_harness.core.records import Candidate, Extras, Failure, Hold, Job, Pause, Pricing, Usage
from razzou_harness.core.reviews.state import Reviews
from razzou_harness.core.team import events as t
from tests.support.designs import feature, plan
from tests.support.reviews import ReviewStory, finding

P1, P2, P3 = (plan(feature(f"F0{number}"), key=f"m/P{number}", dependsOn=[]) for number in (1, 2, 3))
GREEN = {"verify": "passed", "checks": "passed", "tf_plan": "passed"}
LOCAL = {"name": "project"}
PASSED = "success: Passed: 0 blocking, 0 advisory"


def green(*plans, **settings):
    story = ReviewStory(*plans or [P1], **settings)
    story.build("m/P1/F01")
    story.deliver()
    story.ci(**GREEN)
    return story


def repair(story, name):
    story.build(f"m/P1/{name}")
    story.deliver()
    story.ci(**GREEN)


def blocked(**settings):
    story = green(**settings)
    story.review("security", finding(file="app.py", line=3))
    story.post()
    return story


def need(story):
    (found,) = needs(story.state)
    assert found.kind == "review"
    return found


def shown(story):
    return {name: each["state"] for name, each in story.status()["plans"]["m/P1"]["reviews"].items()}


def test_security_and_then_cost_review_after_green_ci_and_pass_once_their_statuses_are_posted():
    story = ReviewStory(P1)
    story.build("m/P1/F01")
    story.deliver()
    assert (story.kinds(), story.post(), story.outcome()) == ([], [], "pending")
    story.ci(**GREEN)
    assert story.kinds() == ["security"]
    sandbox = story.begin("security")
    assert (story.kinds(), story.post()) == ([], ["security pending: No verdict yet"])
    assert shown(story) == {"security": "running", "cost": "due"}
    story.conclude(sandbox)
    assert (story.kinds(), story.outcome()) == (["cost"], "pending")
    story.review("cost", finding("advisory"))
    assert (story.kinds(), story.outcome()) == ([], "pending")
    assert story.post() == [f"security {PASSED}", "cost findings", "cost success: Passed: 0 blocking, 1 advisory"]
    assert story.outcome() == "passed"
    story.merged()
    assert (story.state.reviews.heads, shown(story)) == ({}, {})


def test_a_verdict_belongs_to_one_head_and_a_run_on_an_old_one_is_stopped():
    story = green()
    story.review("security")
    sandbox = story.begin("cost")
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    assert story.halted() == [sandbox]
    story.deliver()
    story.ci(**GREEN)
    assert story.kinds() == []  # until the old run has ended
    story.conclude(sandbox)  # it had finished just then
    assert shown(story) == {"security": "due", "cost": "due"}
    story.review("security")
    assert (story.kinds(), story.outcome()) == (["cost"], "pending")


def test_a_head_that_is_about_to_be_replaced_is_not_reviewed():
    story = green()
    story.record(e.TrunkMoved(commit="newer"))
    assert story.steps() == ["Sync m/P1"]
    story = green()
    sandbox = story.begin("security")
    story.owner(requests.Revise("m/P1", "Make it blue."))
    assert story.halted() == [sandbox]


def test_no_review_is_paid_for_while_its_plan_is_held_or_the_owner_merges_it():
    for event in (
        e.PlanHeld(plan="m/P1", hold=Hold(reason="failing", message="No.", command="c")),
        e.MergeRequested(plan="m/P1"),
    ):
        story = locally(P1)
        story.turn("plan_ready", "submit_plan", plan="m/P1", summary="It is all there.")
        story.record(event)
        assert story.kinds() == []


def test_a_block_is_posted_and_opens_one_round_whose_head_is_reviewed_anew():
    story = green()
    story.review("security", finding(file="app.py", line=3), finding("advisory", title="A nicety"), verdict="pass")
    assert (story.outcome(), story.kinds(), story.state.open_fix("m/P1")) == ("blocked", [], None)
    assert story.post() == ["security findings", "security failure: Blocked: 1 blocking, 1 advisory"]
    assert (story.plan_state(), story.outcome(), story.needs()) == ("fixing", "blocked", [])
    assert shown(story) == {"security": "blocked", "cost": "due"}
    story.ready("m/P1/fix1")
    task = story.developers_task("m/P1/fix1")
    assert "1. It trusts the id (app.py:3)\n> Check whose it is." in task and "A nicety" not in task
    repair(story, "fix1")
    story.review("security")
    assert "It trusts the id" in story.last_task
    story.review("cost")
    assert "It trusts the id" not in story.last_task
    story.post()
    assert (story.outcome(), [*story.state.plans["m/P1"].fixes]) == ("passed", ["fix1"])


def test_past_its_rounds_a_block_waits_for_the_owner_and_holds_up_nothing_else():
    story = blocked(swarm={"securityFixRounds": 1, "costFixRounds": 5})
    repair(story, "fix1")
    story.review("security", finding(file="app.py", line=7))
    story.post()
    assert (story.outcome(), story.steps(), story.paused()) == ("owner", [], [])
    assert "swarm.securityFixRounds (1) is used up" in need(story).message and "(app.py:7)" in need(story).message
    assert need(story).command == "harness resume"
    story.record(e.Resumed())
    assert story.state.open_fix("m/P1") == "m/P1/fix2"


def test_a_new_head_with_no_repair_is_reviewed_with_the_last_block_in_mind():
    story = blocked(swarm={"securityFixRounds": 0})
    for commit, reminded in (("second", True), ("third", False)):
        story.record(e.BranchMoved(plan="m/P1", commit=commit, trunk=story.state.trunk))
        story.deliver()
        story.ci(**GREEN)
        story.review("security")
        assert ("It trusts the id" in story.last_task) == reminded


def take_the_trunk_in(story):
    story.record(e.TrunkMoved(commit=f"trunk{len(story.events)}"))
    facts = {
        "plan": "m/P1",
        "commit": f"sync{len(story.events)}",
        "trunk": story.state.trunk,
        "epoch": story.state.epoch,
    }
    story.record(e.CandidateReady(candidate=Candidate(kind="sync", old=story.head("m/P1"), tree="t", **facts)))
    story.record(e.PlanSynced(**facts))
    story.deliver()
    story.ci(**GREEN)


def test_a_block_outlasts_a_merge_of_the_trunk_and_a_pass_or_an_overruling_does_not():
    story = blocked(swarm={"securityFixRounds": 0})
    for _ in range(2):
        take_the_trunk_in(story)
        assert story.post() == ["security failure: Blocked: 1 blocking, 0 advisory"]
        assert story.steps() == [] and "(app.py:3)" in need(story).message
        story.record(e.MergeRequested(plan="m/P1"))
        story.record(e.DaemonStarted(version="1"))
    story = green()
    story.review("security")
    take_the_trunk_in(story)
    assert story.kinds() == ["security"]
    story = blocked()
    repair(story, "fix1")
    take_the_trunk_in(story)
    assert story.kinds() == ["security"]


def test_a_block_still_shows_once_swarm_is_left():
    story = blocked(swarm={"securityFixRounds": 0})
    story.record(e.ModeSet(mode="manual"))
    assert (shown(story), story.needs()) == ({"security": "blocked"}, ["merge"])


def test_a_merge_on_the_forge_stops_a_review_and_leaves_nothing_of_it():
    story = green()
    sandbox = story.begin("security")
    story.merged()
    assert story.halted() == [sandbox]
    story.conclude(sandbox, finding())
    assert (story.state.reviews, story.plan_state()) == (Reviews(), "completed")


def test_with_no_rounds_allowed_the_owner_is_pointed_to_revise():
    assert need(blocked(swarm={"securityFixRounds": 0})).command.startswith("harness revise m/P1")


def test_a_round_that_the_owner_cancels_does_not_open_again_until_they_resume():
    story = blocked()
    story.owner(requests.Cancel("m/P1/fix1"))
    assert (story.outcome(), story.state.open_fix("m/P1")) == ("owner", None)
    assert "cancelled" in need(story).message
    story.record(e.Resumed())
    assert story.state.open_fix("m/P1") == "m/P1/fix2"


@pytest.mark.parametrize("cause", ["no_report", "timed_out", "error", "sandbox_lost", "over_budget"])
def test_two_failed_runs_leave_the_head_to_the_owner(cause):
    story = green()
    for _ in range(2):
        story.review("security", cause=cause)
    assert (story.outcome(), story.kinds(), story.paused()) == ("owner", [], [])
    assert story.post() == ["security error: Two runs gave no verdict, so it is left to the owner"]
    assert f"It was {cause}." in need(story).message
    story.record(e.Resumed())
    assert (story.kinds(), story.post()) == (["security"], ["security pending: No verdict yet"])


@pytest.mark.parametrize("cause", ["usage_limit", "model_outage", "bad_key", "cut_off", "spend_cap", "cancelled"])
def test_what_is_no_fault_of_the_review_is_no_failed_run(cause):
    story = green()
    for _ in range(3):
        story.review("security", cause=cause)
    assert (story.outcome(), story.kinds()) == ("pending", ["security"])


def test_a_pause_starts_no_review_and_lets_one_finish():
    story = green()
    sandbox = story.begin("security")
    story.owner(requests.Pause())
    assert story.halted() == []
    story.conclude(sandbox)
    assert (story.kinds(), story.post()) == ([], [f"security {PASSED}"])


def test_the_owners_merge_overrules_only_what_was_left_to_them_and_only_that_head():
    story = green()
    story.record(e.MergeRequested(plan="m/P1"))
    assert (story.post(), story.outcome()) == ([], "pending")

    story = blocked(swarm={"securityFixRounds": 0})
    story.record(e.MergeRequested(plan="m/P1"))
    assert "MergePull m/P1" not in story.steps()  # the rules would refuse it
    unreviewed = "cost success: Not reviewed: the owner asked for its merge"
    assert story.post() == ["security success: Blocked, and overruled by the owner", unreviewed]
    assert story.steps() == ["MergePull m/P1"]
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    assert story.outcome() == "pending"


def test_only_the_required_reviewers_run():
    story = green(swarm={"requiredStatuses": ["harness/cost"]})
    story.review("cost")
    assert (story.post(), story.outcome()) == ([f"cost {PASSED}"], "passed")
    story = green(swarm={"requiredStatuses": []})
    assert (story.kinds(), story.post(), story.outcome()) == ([], [], "passed")


def test_switching_a_reviewer_off_stops_it_and_switching_it_on_takes_the_pass_back():
    story = green()
    sandbox = story.begin("security")
    story.switch(security_review="off")
    assert story.halted() == [sandbox]
    story.conclude(sandbox, cause="cancelled")
    assert story.post() == ["security success: Not reviewed: the security review is switched off"]
    story.review("cost")
    story.switch(security_review="on")
    assert story.post() == ["security pending: No verdict yet", f"cost {PASSED}"]
    assert (story.outcome(), story.kinds()) == ("pending", ["security"])


def test_switching_a_reviewer_off_releases_its_block_and_ends_its_round():
    story = blocked()
    story.switch(cost_review="off")
    assert story.state.open_fix("m/P1") == "m/P1/fix1"
    story.switch(security_review="off")
    assert story.feature("m/P1/fix1")[0] == "cancelled"
    assert [post.split(": ")[1] for post in story.post()] == ["Not reviewed", "Not reviewed"]
    assert story.outcome() == "passed"
    story.switch(security_review="on")
    assert story.post() == ["security failure: Blocked: 1 blocking, 0 advisory"]
    assert story.state.open_fix("m/P1") == "m/P1/fix2"


@pytest.mark.parametrize("infra", [False, True])
def test_infra_only_skips_the_cost_review_once_the_head_is_known_to_change_none(infra):
    story = green()
    story.switch(security_review="off", cost_review="infra-only")
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    assert story.post() == []
    story.record(e.PlanValidated(plan="m/P1", commit="theirs", proof="p", infra=infra))
    story.publish()
    story.ci(**GREEN)
    skipped = [post for post in story.post() if post.startswith("cost success: Not reviewed")]
    assert (len(skipped), story.kinds()) == ((0, ["cost"]) if infra else (1, []))


def test_the_cost_review_waits_for_the_estimate_and_gets_it_with_the_paid_calls():
    story = green(plan(feature("F01", kind="infra")), terraform={})
    story.review("security")
    assert story.kinds() == []
    head, job = story.head("m/P1"), Job(name="cost", state="passed", id="job:1")
    story.record(ExtrasRead(plan="m/P1", extras=Extras(commit=head, jobs=(job,))))
    story.record(EstimateRead(plan="m/P1", pricing=Pricing(commit=head, job=job.id, usd=1234.5)))
    story.review("cost")
    for words in ("+1,234.50", "added: Bedrock InvokeModel, app.py:1", "not scanned:\n```\napp.cob", "Build F01."):
        assert words in story.last_task


def test_an_arch_pr_is_not_reviewed_and_says_so_on_each_of_its_commits():
    story = ReviewStory()
    story.create()
    story.record(t.ProposalSubmitted(module="m", version=1, text="Text.", commit="draft"))
    story.record(t.ProposalAccepted(module="m", version=1))
    story.turn("design", "submit_design", summary="The design.")
    story.publish("m")
    words = "success: Not reviewed: it is a design, which only the owner merges"
    assert story.post() == [f"security {words}", f"cost {words}"]
    story.record(t.DesignMoved(module="m", commit="theirs"))
    assert story.post() == [f"security {words}", f"cost {words}"]


@pytest.mark.parametrize("merger", ["owner", "daemon"])
def test_a_fix_pr_is_reviewed_unless_the_owner_keeps_it(merger):
    story = green(terraform={})
    story.switch(fix_merges=merger)
    story.merged()
    story.deploy(tf_apply="failed")
    story.diagnose()
    story.turn("deploy_failed", "request_fix", plan="m/P1", guidance="Ask for less, since the quota is low.")
    repair(story, "fix1")
    kept = "success: Not reviewed: it is a Fix PR, and the owner merges those"
    wanted = ([f"security {kept}", f"cost {kept}"], []) if merger == "owner" else ([], ["security"])
    assert (story.post(), story.kinds()) == wanted


def test_on_github_with_no_manager_nothing_claims_a_review():
    story = green(manager=None)
    assert (story.kinds(), story.post(), story.outcome()) == ([], [], "owner")
    assert "swarm.requiredStatuses" in need(story).message and need(story).command == "harness merge m/P1"
    story.record(e.MergeRequested(plan="m/P1"))
    assert [post.split(": ")[:2] for post in story.post()] == [
        [f"{name} success", "Not reviewed"] for name in ("security", "cost")
    ]


def test_manual_has_reviewers_only_if_asked_and_then_only_as_advice():
    assert green(mode="manual").kinds() == []
    story = green(mode="manual", swarm={"reviewersInManual": True})
    story.review("security", finding())
    story.review("cost")
    assert story.post() == ["security findings"]
    assert (story.outcome(), story.plan_state(), story.needs()) == ("passed", "ready_to_merge", ["merge"])
    story.record(e.ModeSet(mode="swarm"))
    assert story.post() == ["security failure: Blocked: 1 blocking, 0 advisory", f"cost {PASSED}"]
    assert story.state.open_fix("m/P1") == "m/P1/fix1"


def locally(*plans, **settings):
    story = ReviewStory(*plans, project=LOCAL, **settings)
    for each in plans:
        story.build(f"m/{each['id']}/{each['features'][0]['id']}")
        assert "security" not in story.kinds()
        story.validate(f"m/{each['id']}")
    return story


def test_a_local_plan_is_reviewed_once_the_manager_has_submitted_it_and_nothing_is_posted():
    story = locally(P1)
    assert story.kinds() == ["plan_ready"]
    story.turn("plan_ready", "submit_plan", plan="m/P1", summary="It is all there.")
    story.review("security")
    story.review("cost", verdict="block", summary="It polls without end.")
    assert "It polls without end." in story.state.fix("m/P1/fix1").guidance
    story.build("m/P1/fix1")
    story.validate("m/P1")
    story.review("security")
    story.review("cost")
    assert (story.post(), story.outcome()) == ([], "passed")


def test_a_local_project_with_no_manager_has_no_reviewers():
    story = locally(P1, manager=None)
    assert (story.kinds(), story.outcome(), shown(story)) == ([], "passed", {})


def test_as_many_plans_are_reviewed_at_once_as_are_built_at_once():
    story = locally(P1, P2, P3)
    for name in ("m/P1", "m/P2", "m/P3"):
        story.turn("plan_ready", "submit_plan", plan=name, summary="It is all there.")
    assert [item.subject for item in story.items()] == ["m/P1", "m/P2"]
    first, _ = story.begin("security"), story.begin("security")
    assert story.items() == []
    story.conclude(first)
    assert [(item.kind, item.subject) for item in story.items()] == [("cost", "m/P1")]


def test_a_reviewer_is_followed_during_a_pause_so_its_limit_adds_no_second_one():
    story, limit = green(), Pause(reason="usage_limit", message="", until=500)
    sandbox = story.begin("security")
    story.record(e.Paused(pause=limit))
    assert f"Play {sandbox}" in story.steps() and story.halted() == []
    item, failure = story.state.team.turns[sandbox].item, Failure(cause="usage_limit", message="")
    facts = {"said": "", "usage": Usage(), "failure": failure, "pause": limit}
    story.record(t.TurnEnded(sandbox=sandbox, role=item.role, item=item, **facts))
    story.now = 500
    story.record(e.DaemonStarted(version="1"))
    assert (story.paused(), story.kinds()) == ([], ["security"])

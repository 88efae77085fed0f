"""Pull requests, their CI, deployments, and the fix rounds for each."""

import pytest

from razzou_harness.api import requests
from razzou_harness.core import events as e
from razzou_harness.core.records import Hold, Job, Objection
from razzou_harness.core.team import events as t
from razzou_harness.tools.registry import Refused
from tests.support.designs import check, feature, plan
from tests.support.pulls import PullStory
from tests.support.team import GUIDANCE

P1, OTHER = plan(feature("F01")), plan(feature("G01"), key="n/P1")
GREEN = {"verify": "passed", "checks": "passed", "tf_plan": "passed"}
RED = GREEN | {"checks": "failed"}
CONFLICT = Hold(reason="conflict", message="It conflicts.", command="git merge", fixable=True, round="conflict")


def opened(*plans, **settings):
    story = PullStory(*plans or [P1], **settings)
    story.build("m/P1/F01")
    story.deliver()
    return story


def fail_ci(story, **states):
    story.ci(**states or RED)
    story.diagnose()


def fix(story, kind, name):
    story.turn(kind, "request_fix", plan="m/P1", guidance=GUIDANCE)
    story.build(f"m/P1/{name}")
    story.deliver()


def objection(name, commit="c"):
    return Objection(id=name, reviewer="writer", commit=commit, text="Not like this.")


def test_a_plan_is_ready_only_once_ci_has_passed_on_its_very_head():
    story = opened()
    assert (story.plan_state(), story.steps(), story.needs()) == ("pr_open", ["AwaitCi m/P1"], [])
    story.ci(**GREEN)
    assert (story.plan_state(), story.steps(), story.needs()) == ("ready_to_merge", [], ["merge"])
    story.record(e.BranchMoved(plan="m/P1", commit="theirs", trunk=story.state.trunk))
    story.deliver()
    assert (story.plan_state(), story.steps(), story.needs()) == ("pr_open", ["AwaitCi m/P1"], [])


@pytest.mark.parametrize("states", [{}, RED | {"verify": "pending"}, {"verify": "passed", "waited": 600}])
def test_a_merge_is_withdrawn_unless_ci_is_green(states):
    story = opened()
    story.ci(**states)
    story.record(e.MergeRequested(plan="m/P1"))
    assert not story.state.plans["m/P1"].merge_requested and "forge.test" in story.state.plans["m/P1"].refusal
    story.ci(**GREEN)
    story.record(e.MergeRequested(plan="m/P1"))
    assert story.steps() == ["MergePull m/P1"]


def test_red_ci_goes_to_the_manager_with_its_log_and_pauses_when_the_rounds_are_used_up():
    story = opened(P1, OTHER)
    for name in ("fix1", "fix2"):
        fail_ci(story)
        assert story.needs() == []
        fix(story, "ci_failed", name)
    fail_ci(story)
    assert (story.paused(), story.needs(), story.steps()) == (["pull_request"], ["pause"], [])
    story.record(e.Resumed())
    story.diagnose()
    story.begin("ci_failed")
    assert story.paused() == [] and "CI FAILED m/P1" in story.last_task and "The log." in story.last_task
    assert [event.type for event in story.events].count("plan.submitted") == 1


def test_a_rerun_that_turns_green_lifts_the_pause_or_ends_the_round():
    story = opened(brakes={"ciFixRounds": 1})
    fail_ci(story)
    story.turn("ci_failed", "request_fix", plan="m/P1", guidance=GUIDANCE)
    story.launch("m/P1/fix1")
    story.ci(**GREEN)
    assert story.state.attempts["m/P1/fix1"].halt and story.plan_state() == "ready_to_merge"
    story.finish("m/P1/fix1")
    fail_ci(story)
    assert story.paused() == ["pull_request"]
    story.ci(**GREEN)
    assert (story.paused(), story.needs()) == ([], ["merge"])


def test_what_the_manager_leaves_or_no_code_can_repair_holds_that_plan_alone():
    story = opened(P1, OTHER)
    fail_ci(story)
    story.turn("ci_failed")
    assert (story.paused(), story.needs(), story.steps()) == ([], ["hold"], ["Prepare n/P1/G01"])
    fail_ci(story, **GREEN | {"checks": "failed again"})
    assert story.kinds() == ["ci_failed"]
    fail_ci(story, **GREEN | {"checks": "cancelled", "waited": 120})
    assert (story.kinds(), story.needs()) == ([], ["hold"])
    with pytest.raises(Refused):
        story.owner(requests.Message("Fix it."))
        story.turn("message", "request_fix", plan="m/P1", guidance=GUIDANCE)


def test_with_no_manager_the_log_is_the_guidance():
    story = opened(manager=None)
    fail_ci(story)
    story.launch("m/P1/fix1")
    assert "The log." in story.developers_task("m/P1/fix1")


def test_a_moving_trunk_waits_for_a_running_ci_and_does_not_undo_the_managers_turn():
    story = opened()
    story.record(e.TrunkMoved(commit="t1"))
    assert story.steps() == ["AwaitCi m/P1"]
    story.ci(**GREEN)
    assert story.needs() == []
    story.sync("m/P1")
    story.deliver()
    fail_ci(story)
    story.begin("ci_failed")
    story.record(e.TrunkMoved(commit="t2"))
    assert story.halted() == []


def test_a_teams_trunk_is_merged_in_only_for_a_conflict_and_the_merge_is_theirs():
    story = opened(github={"manage": False})
    story.record(e.TrunkMoved(commit="t1"))
    story.ci(lint="passed", docs="skipped")
    assert story.steps() == [] and story.status()["needs"][0]["command"].startswith("xdg-open https://forge.test/")
    story.pull(conflicts=True)
    assert (story.steps(), story.needs()) == (["Sync m/P1"], [])


def test_a_closed_pull_request_pauses_until_it_is_reopened_cancelled_or_replaced():
    story = opened(P1, OTHER)
    for ending in (lambda: story.pull(state="open"), lambda: story.record(e.Resumed())):
        story.pull(state="closed")
        assert (story.paused(), story.needs(), story.steps()) == (["pull_request"], ["pause"], [])
        ending()
        assert story.paused() == []
    story.publish()
    assert story.events[-1].new
    story.pull(state="closed")
    story.owner(requests.Cancel("m/P1"))
    assert story.steps() == ["Prepare n/P1/G01"]


def test_each_review_that_asks_for_changes_gets_one_round_and_there_is_an_end_to_them():
    story = opened()
    for number in range(1, 6):
        story.pull(objections=(objection(str(number)),))
        assert "Not like this." in story.state.design.features[f"m/P1/fix{number}"].description
        story.build(f"m/P1/fix{number}")
        story.deliver()
        story.ci(**GREEN)
        assert story.needs() == ["merge"]
    story.pull(objections=(objection("6"),))
    assert (story.needs(), story.paused(), story.steps()) == (["hold"], [], [])


def test_a_reviewers_block_opens_a_round_by_itself_and_in_the_end_holds_only_that_pull_request():
    story = opened(swarm={"securityFixRounds": 1})
    block = [Job(name="harness/security", state="failed", id="1", native=False)]
    fail_ci(story, more=block, **GREEN)
    assert story.state.fix("m/P1/fix1").round == "security"
    story.build("m/P1/fix1")
    story.deliver()
    fail_ci(story, more=block, **GREEN)
    assert (story.needs(), story.paused(), story.kinds()) == (["hold"], [], [])


def test_a_conflicts_round_goes_ahead_of_finished_work_which_is_kept():
    two = plan(feature("F01"), feature("F02"))
    story = PullStory(two)
    story.build("m/P1/F01")
    story.launch("m/P1/F02")
    story.read(two, OTHER)
    story.finish("m/P1/F02")
    story.record(e.PlanHeld(plan="m/P1", hold=CONFLICT))
    story.turn("conflict", "request_fix", plan="m/P1", guidance=GUIDANCE)
    assert story.steps() == ["Prepare m/P1/fix1"]
    story.build("m/P1/fix1")
    assert story.steps() == ["Judge m/P1/F02"]


def test_a_conflict_that_the_owner_resolves_needs_no_round():
    story = opened()
    story.record(e.PlanHeld(plan="m/P1", hold=CONFLICT))
    story.turn("conflict", "request_fix", plan="m/P1", guidance=GUIDANCE)
    story.record(e.BranchMoved(plan="m/P1", commit="theirs"))
    assert (story.feature("m/P1/fix1")[0], story.steps()) == ("cancelled", ["Sync m/P1"])


def test_a_merge_ends_an_open_round():
    story = opened()
    story.owner(requests.Revise("m/P1", "No."))
    story.launch("m/P1/fix1")
    story.merged()
    assert story.state.attempts["m/P1/fix1"].halt and story.plan_state() == "completed"


def failed_deploy(*plans, **settings):
    story = opened(*plans, terraform={}, **settings)
    story.merged()
    assert story.plan_state() == "deploying"
    story.deploy(checks="passed", tf_apply="failed")
    story.diagnose()
    assert story.plan_state() == "deploy_failed"
    return story


def test_a_failed_deployment_and_failed_post_deploy_checks_share_their_fix_prs():
    checked = feature("F01", checks=[check("has", "true"), check("up", "true", "post-deploy")])
    story = failed_deploy(plan(checked))
    head = story.head("m/P1")
    fix(story, "deploy_failed", "fix1")
    assert (story.state.pulls["m/P1"].pull.branch, story.plan_state()) == ("fix/m/P1-1", "pr_open")
    failing = Hold(reason="failing", message="It is down.", command="harness resume", fixable=True, round="verify")
    for paused in ([], ["deploy"]):
        story.merged()
        assert (story.steps(), story.head("m/P1")) == (["AwaitCi m/P1"], head)
        story.deploy(tf_apply="passed")
        assert story.steps() == ["VerifyPlan m/P1"]
        story.record(e.PlanHeld(plan="m/P1", hold=failing))
        assert (story.plan_state(), story.paused()) == ("verify_failed", paused)
        if not paused:
            fix(story, "verify_failed", "fix2")
    story.record(e.TrunkMoved(commit="corrected"))
    assert (story.paused(), story.steps()) == ([], ["VerifyPlan m/P1"])


def test_a_later_green_apply_ends_a_repair_that_has_not_landed():
    story = failed_deploy()
    story.turn("deploy_failed", "request_fix", plan="m/P1", guidance=GUIDANCE)
    story.launch("m/P1/fix1")
    story.deploy(tf_apply="passed")
    story.finish("m/P1/fix1")
    assert (story.plan_state(), story.steps(), story.state.attempts) == ("completed", [], {})


def test_resuming_over_a_closed_fix_pr_drops_that_fix():
    story = failed_deploy()
    fix(story, "deploy_failed", "fix1")
    story.pull(state="closed")
    story.record(e.Resumed())
    assert (story.feature("m/P1/fix1")[0], story.plan_state()) == ("cancelled", "deploy_failed")
    story.diagnose()
    fix(story, "deploy_failed", "fix2")
    assert story.state.pulls["m/P1"].pull.branch == "fix/m/P1-2"


def test_two_plans_whose_deployment_fails_get_one_fix_pr():
    story = failed_deploy(P1, OTHER)
    story.build("n/P1/G01")
    story.deliver("n/P1")
    story.merged("n/P1")
    story.deploy("n/P1", tf_apply="failed")
    assert story.steps() == ["Brief m/P1"]


def test_an_apply_that_never_begins_pauses_and_is_never_taken_for_done():
    story = opened(terraform={})
    story.merged()
    story.deploy(checks="passed", waited=900)
    story.diagnose()
    assert (story.paused(), story.kinds()) == (["deploy"], [])
    story.record(e.Resumed())
    assert (story.paused(), story.plan_state()) == ([], "deploying")


def test_a_design_waits_for_its_ci_and_a_review_reaches_its_architect_once():
    story = PullStory()
    story.create()
    story.record(t.ProposalSubmitted(module="m", version=1, text="Text.", commit="draft"))
    story.record(t.ProposalAccepted(module="m", version=1))
    story.turn("design", "submit_design", summary="The design.")
    story.publish("m")
    assert (story.steps(), story.needs()) == (["AwaitCi m"], [])
    story.ci("m", **RED)
    assert story.needs() == ["hold"]
    story.ci("m", **GREEN)
    assert story.needs() == ["design"]
    for _ in range(2):
        story.pull("m", objections=(objection("1"),))
    story.turn("design")
    assert story.last_task.count("Not like this.") == 1 and story.kinds() == []
    for name in "23456":
        story.pull("m", objections=(objection(name),))
    story.turn("design")
    assert (story.last_task.count("Not like this."), story.needs()) == (5, ["hold"])

    story.record(t.DesignClosed(module="m"))
    story.read(P1)
    assert (story.status()["modules"]["m"]["state"], story.needs()) == ("frozen", [])


def test_a_conflict_gets_its_round_ahead_of_one_that_is_open():
    story = opened()
    story.pull(objections=(objection("1"),))
    story.record(e.PlanHeld(plan="m/P1", hold=CONFLICT))
    story.turn("conflict", "request_fix", plan="m/P1", guidance=GUIDANCE)
    story.build("m/P1/fix2")
    assert story.steps() == ["Prepare m/P1/fix1"]


def test_a_merge_by_hand_clears_the_error_of_ours():
    story = opened()
    story.record(e.StepFailed(step="merging the pull request of m/P1", message="No."))
    story.merged()
    assert story.needs() == []


def test_a_pull_request_is_still_followed_when_another_module_arrives_and_sorts_first():
    story = opened()
    story.read(plan(feature("A"), key="a/P1"), P1)
    story.sync("m/P1")
    story.deliver()
    assert "AwaitCi m/P1" in story.steps()
    fail_ci(story)
    story.turn("ci_failed", "request_fix", plan="m/P1", guidance=GUIDANCE)
    assert story.steps() == ["Prepare m/P1/fix1"]


def test_a_feature_added_to_a_plan_whose_pull_request_is_green_is_built_before_the_merge():
    story = opened()
    story.ci(**GREEN)
    story.read(plan(feature("F01"), feature("F02")))
    story.sync("m/P1")
    assert (story.steps(), story.needs()) == (["Prepare m/P1/F02"], [])

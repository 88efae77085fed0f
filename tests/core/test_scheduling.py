import pytest

from razzou_harness.core import events as e
from razzou_harness.core.checks import standing_checks
from razzou_harness.core.decide import next_wake
from razzou_harness.core.needs import owner_needed
from razzou_harness.core.records import Failure, Hold, Pause
from tests.support.designs import check, feature, gate, plan
from tests.support.story import Story

A, B, C = "m/P1/A", "m/P1/B", "m/P2/C"
TWO = plan(feature("A"), feature("B"))
HOLD = Hold(reason="failing", message="Broken.", command="harness resume")


def paused(reason, until=None):
    return e.Paused(pause=Pause(reason=reason, message=reason, until=until))


def test_one_feature_runs_at_a_time_in_file_order_and_then_the_full_run():
    story = Story(TWO)
    story.launch(A)
    assert story.steps() == [f"Develop {A}"]
    story.finish(A)
    story.pass_checks(A)
    assert story.steps() == ["Land m/P1"]
    story.land(A)
    story.build(B)
    story.validate("m/P1")
    assert (story.steps(), owner_needed(story.state)) == ([], False)


def test_a_feature_of_another_plan_counts_only_once_that_plan_is_merged():
    story = Story(plan(feature("A")), plan(feature("C", dependsOn=["P1/A"]), key="m/P2", dependsOn=[]))
    story.build(A)
    assert story.steps() == ["Validate m/P1"]
    story.merge("m/P1")
    assert story.steps() == [f"Prepare {C}"]


@pytest.mark.parametrize(
    ("causes", "expected"),
    [
        (["checks_failed"], ("pending", 1)),
        (["blocked", "timed_out"], ("escalated", 2)),
        (["usage_limit", "sandbox_lost"], ("pending", 0)),
        (["usage_limit"] * 3, ("pending", 1)),
        (["conflict", "model_outage", "branch_broken", "usage_limit"], ("escalated", 2)),
        (["no_start", "bad_key", "baseline_failed"] * 3, ("pending", 0)),
        (["already_passing"], ("escalated", 0)),
    ],
)
def test_the_budget_counts_failures_and_interruptions_from_the_third(causes, expected):
    story = Story(TWO)
    for cause in causes:
        story.fail(A, cause)
    assert story.feature(A) == expected


def test_an_interruption_passes_the_guidance_on_unchanged():
    story = Story(TWO)
    story.fail(A, "checks_failed")
    story.fail(A, "usage_limit")
    assert story.state.features[A].budget.failure.cause == "checks_failed"


def test_a_retry_grants_exactly_one_attempt_even_after_the_limit_was_lowered():
    story = Story(TWO, developer={"maxAttempts": 3})
    for _ in range(3):
        story.fail(A, "error")
    story.read(TWO, developer={"maxAttempts": 1})
    story.record(e.FeatureRetried(feature=A, note=""))
    story.fail(A, "error")
    assert story.feature(A) == ("escalated", 4)


def test_a_redefinition_resets_the_budget_and_goes_on_numbering():
    story = Story(TWO)
    story.fail(A, "error")
    story.fail(A, "error")
    story.read(plan(feature("A", "test -e A"), feature("B")))
    assert story.feature(A) == ("pending", 0)
    story.start(A)
    assert story.state.attempts[A].number == 3


def test_a_feature_redefined_as_it_lands_is_rebuilt():
    story = Story(TWO)
    for step in (story.launch, story.finish, story.pass_checks):
        step(A)
    story.read(plan(feature("A", "test -e A"), feature("B")))
    story.land(A)
    story.sync("m/P1")
    story.start(A)
    assert story.state.attempts[A].rebuild


def test_a_merged_feature_is_not_rebuilt_and_its_new_check_applies():
    later = plan(feature("C"), key="m/P2")
    story = Story(plan(feature("A")), later)
    story.build(A)
    story.merge("m/P1")
    story.read(plan(feature("A", "test -e A")), later)
    assert (story.steps(), [c.run for c in standing_checks(story.state, "m/P2")]) == ([f"Prepare {C}"], ["test -e A"])


def test_a_branch_is_held_only_to_checks_of_work_that_it_contains():
    story = Story(plan(feature("A")), plan(feature("C"), key="m/P2", dependsOn=[]), checks=[check("lint", "true")])
    story.build(A)
    story.build(C)
    assert [c.id for c in standing_checks(story.state, "m/P2")] == ["lint", "has-C"]
    story.merge("m/P1")
    assert story.steps() == ["Sync m/P2"]


def test_waiting_work_is_judged_only_after_a_new_design_is_in_its_branch():
    story = Story(TWO)
    story.build(A)
    story.launch(B)
    story.read(TWO, checks=[check("lint", "true")])
    story.finish(B)
    story.sync("m/P1")
    assert story.steps() == [f"Judge {B}"]


def test_an_approval_survives_a_rebase_but_the_new_tree_is_checked():
    story = Story(TWO)
    for step in (story.launch, story.finish, story.pass_checks):
        step(A)
    story.record(e.BranchMoved(plan="m/P1", commit="owners"))
    story.sync("m/P1")
    story.pass_checks(A)
    assert story.state.plans["m/P1"].landing.old == story.state.plans["m/P1"].head
    assert sum(isinstance(event, e.AttemptApproved) for event in story.events) == 1


def test_a_trunk_that_keeps_moving_cannot_starve_a_plan():
    story = Story(TWO)
    story.build(A)
    story.record(e.TrunkMoved(commit="one"))
    story.sync("m/P1")
    story.record(e.TrunkMoved(commit="two"))
    assert story.steps() == [f"Prepare {B}"]


def test_a_merge_waits_for_the_trunk_to_be_taken_in_and_for_the_full_run_of_that_tree():
    story = Story(plan(feature("A")))
    story.build(A)
    story.validate("m/P1")
    story.record(e.TrunkMoved(commit="moved"))
    assert story.steps() == []
    story.record(e.MergeRequested(plan="m/P1"))
    story.sync("m/P1")
    story.validate("m/P1")
    assert story.steps() == ["Merge m/P1"]


@pytest.mark.parametrize(
    "trouble", [e.PlanHeld(plan="m/P1", hold=HOLD), e.StepFailed(step=f"preparing {A}", message="x")]
)
def test_one_plans_trouble_does_not_stop_another(trouble):
    story = Story(TWO, plan(feature("C"), key="m/P10", dependsOn=[]))
    story.start(A)
    story.record(trouble)
    assert (story.steps(), owner_needed(story.state)) == (["Prepare m/P10/C"], True)
    story.record(e.Resumed())
    assert story.steps() == [f"Prepare {A}"]


def test_a_pause_puts_back_an_attempt_whose_agent_has_not_started():
    story = Story(TWO)
    story.start(A)
    story.record(paused("owner"))
    assert (story.steps(), story.feature(A), story.state.features[A].launched) == ([], ("pending", 0), 0)


def test_a_timed_pause_lifts_itself_and_displaces_neither_a_longer_one_nor_the_owners():
    story = Story(TWO)
    for event in (paused("owner"), paused("usage_limit", 500), paused("usage_limit", 100)):
        story.record(event)
    assert next_wake(story.state) == 500
    story.now = 500
    story.record(e.DaemonStarted(version="1"))
    assert (list(story.state.pauses), story.steps()) == (["owner"], [])


def test_a_gate_blocks_a_whole_plan_and_a_task_blocks_nothing():
    story = Story(TWO, actions=[gate("key", blocks=["P1"]), gate("read", kind="task")])
    assert (story.steps(), [need["kind"] for need in story.status()["needs"]]) == ([], ["gate", "task"])
    story.record(e.ActionClaimed(action="m/key", note=""))
    assert (story.steps(), owner_needed(story.state)) == ([f"Prepare {A}"], False)


def test_a_plan_is_pending_again_once_its_only_escalation_is_lifted_with_nothing_launched():
    story = Story(plan(feature("A")))
    story.start("m/P1/A")
    story.record(e.AttemptEnded(feature="m/P1/A", attempt=1, failure=Failure(cause="already_passing", message="")))
    assert story.status()["plans"]["m/P1"]["state"] == "active"
    story.record(e.FeatureRetried(feature="m/P1/A", note=""))
    assert story.status()["plans"]["m/P1"]["state"] == "pending"

"""`revise` and `cancel`."""

import pytest

from razzou_harness.api.requests import Cancel, Retry, Revise
from razzou_harness.core import events as e
from razzou_harness.core import ledger
from razzou_harness.core.checks import standing_checks
from razzou_harness.core.commands import Develop
from razzou_harness.core.decide import decide
from razzou_harness.errors import HarnessError
from tests.support.designs import feature, gate, plan
from tests.support.team import TeamStory

A, B, C, FIX = "m/P1/A", "m/P1/B", "m/P1/C", "m/P1/fix1"
PLANS = (
    plan(feature("A"), feature("B", dependsOn=["A"]), feature("C")),
    plan(feature("D"), feature("E", dependsOn=["P1/B"]), key="m/P2"),
)


@pytest.fixture
def story():
    return TeamStory(*PLANS)


def cancelled(story):
    status = story.status()
    return [key for key, each in (status["plans"] | status["features"]).items() if each["state"] == "cancelled"]


def test_a_cancelled_feature_takes_its_dependants_and_the_plan_is_merged_without_them(story):
    assert "m/P1/B, m/P2/E." in story.owner(Cancel(A))
    assert cancelled(story) == [A, B, "m/P2/E"]
    story.build(C)
    story.merge("m/P1")
    assert story.steps() == ["Prepare m/P2/D"]
    with pytest.raises(HarnessError, match="merged without"):
        story.owner(Retry(A))


def test_a_cancelled_feature_is_not_taken_up_again_while_its_plan_is_being_merged(story):
    story.owner(Cancel(A))
    story.build(C)
    story.validate("m/P1")
    story.record(e.MergeRequested(plan="m/P1"))
    with pytest.raises(HarnessError, match="is being merged without"):
        story.owner(Retry(A))


def test_a_cancelled_rebuild_is_not_accepted_by_the_merge_so_its_new_check_binds_no_other_plan():
    story = TeamStory(plan(feature("A"), feature("C")), plan(feature("D"), key="m/P2"))
    story.build(A)
    story.build(C)
    story.read(plan(feature("A", "test -f another"), feature("C")), plan(feature("D"), key="m/P2"))
    story.owner(Cancel(A))
    story.sync("m/P1")
    story.merge("m/P1")
    binding = [check.id for check in standing_checks(story.state, "m/P2")]
    assert (story.feature(A)[0], binding) == ("cancelled", ["has-C"])


def test_a_running_attempt_is_stopped_its_work_kept_and_nothing_charged(story):
    story.launch(A)
    story.owner(Cancel(A))
    assert decide(story.state, 0) == [Develop(A, 1, halt=True)]
    story.finish(A)
    assert (story.feature(A), story.state.features[A].budget.saved_work[1]) == (("cancelled", 0), "work")
    story.owner(Retry(A))
    assert (cancelled(story), story.steps()) == ([], [f"Prepare {A}"])


def test_work_under_review_does_not_land_once_it_is_cancelled(story):
    story.to_review(A)
    turn = story.begin("review")
    story.owner(Cancel("m/P1"))
    assert (story.state.attempts, story.halted()) == ({}, [turn])


def test_a_cancelled_plan_keeps_its_branch_and_asks_nothing_more(story):
    for key in (A, B, C):
        story.build(key)
    story.owner(Cancel("m/P1"))
    assert (cancelled(story), story.steps(), story.needs()) == (["m/P1", "m/P2", "m/P2/D", "m/P2/E"], [], [])
    assert story.status()["plans"]["m/P1"]["head"]
    with pytest.raises(HarnessError, match="Retry that: m/P1"):
        story.owner(Retry("m/P2"))


def test_a_cancelled_module_stops_its_architect_and_its_needs():
    story = TeamStory(*PLANS, actions=[gate("account", blocks=["P2"])])
    story.create()
    turn = story.begin("design")
    story.call(turn, "ask_owner", question="Which?")
    story.owner(Cancel("m"))
    assert (story.halted(), story.needs()) == ([turn], [])
    story.end(turn, "cancelled")
    assert story.steps() == []


def test_what_has_landed_cannot_be_cancelled(story):
    story.build(A)
    with pytest.raises(HarnessError, match="harness revise m/P1"):
        story.owner(Cancel(A))


def test_a_revision_takes_a_plan_back_from_the_merge_until_it_is_built_and_submitted_again(story):
    for key in (A, B, C):
        story.build(key)
    story.validate("m/P1")
    story.turn("plan_ready", "submit_plan", plan="m/P1", summary="Done.")
    story.owner(Revise("m/P1", "Rename it."))
    assert (story.needs(), story.state.built("m/P1")) == ([], False)
    with pytest.raises(HarnessError, match="fix1 is still open"):
        story.owner(Revise("m/P1", "And this."))
    story.read(*PLANS, spend={"dayUsd": 5})
    story.sync("m/P1")
    story.build(FIX)
    assert "> Rename it." in story.last_task and story.events[-1].receipt.fix
    story.validate("m/P1")
    assert story.kinds() == ["plan_ready"]


def test_a_plan_with_no_work_cannot_be_revised(story):
    with pytest.raises(HarnessError, match="nothing to revise"):
        story.owner(Revise("m/P1", "Rename it."))


def test_a_fix_goes_with_the_branch_that_it_repaired(story):
    story.build(A)
    story.owner(Revise("m/P1", "Rename it."))
    story.read(plan(feature("A", "test -e A")))
    story.record(e.BranchMoved(plan="m/P1", commit=None))
    assert story.steps() == [f"Prepare {A}"]


def test_a_fix_has_a_ledger_line_of_its_own():
    line = ledger.fix_line("now", "m/P1/fix12", 3, "Renamed.")
    assert line == 'now fix.accepted m/P1 round=12 attempt=3 "Renamed."'
    assert ledger.accepted(line.encode()) == {"m/P1/fix12": 3}

"""A module from its goal to its merged design."""

import pytest

from razzou_harness.api import requests
from razzou_harness.core import events as e
from razzou_harness.core.commands import Play
from razzou_harness.core.decide import only_waits
from razzou_harness.core.hours import hours
from razzou_harness.core.team import events as t
from razzou_harness.errors import HarnessError
from razzou_harness.tools.registry import Refused
from tests.support.designs import feature, gate, plan
from tests.support.team import TeamStory, advance


@pytest.fixture
def story():
    story = TeamStory(plan(feature("C"), key="n/P1"))
    story.create()
    return story


def phase(story):
    return story.status()["modules"]["m"]["state"]


def test_a_module_goes_through_its_states_in_one_turn_while_the_owner_is_there(story):
    turn = story.begin("design")
    asking = story.calling(turn, "ask_owner", question="Which?")
    assert (advance(asking), phase(story), story.needs()) == (None, "designing", ["question"])
    story.owner(requests.Answer("q1", "This."))
    assert advance(asking).endswith("> This.")
    for version, request in ((1, requests.Message("Smaller.", "m")), (2, requests.Accept("m", 1))):
        proposing = story.calling(turn, "submit_proposal", version=version)
        assert (advance(proposing), phase(story), story.needs()) == (None, "proposed", ["proposal"])
        story.owner(request)
        assert story.needs() == []
        reply = advance(proposing)
    assert (reply, phase(story)) == ("The owner writes:\n> I accept proposal v1. Write its design.", "decomposing")
    story.call(turn, "submit_design", summary="Done.")
    story.end(turn)
    assert (phase(story), story.needs(), story.kinds()) == ("in_review", ["design"], [])
    story.read(plan(feature("A")))
    story.record(t.DesignMerged(module="m", commit="c"))
    assert (phase(story), story.needs(), story.kinds()) == ("frozen", [], [])


def test_waiting_for_the_owner_is_no_work_and_holds_up_no_other_module(story):
    turn = story.begin("design")
    assert not only_waits(story.state, Play(turn, False))
    story.call(turn, "ask_owner", question="Which?")
    assert only_waits(story.state, Play(turn, False)) and "Prepare n/P1/C" in story.steps()
    story.owner(requests.Message("This.", "m"))
    assert not only_waits(story.state, Play(turn, False)) and story.needs() == []


def test_if_the_owner_is_away_the_turn_ends_and_the_answer_starts_the_next(story):
    story.late = True
    assert "End your turn" in story.turn("design", "ask_owner", question="Which?")
    assert (story.kinds(), story.needs()) == ([], ["question"])
    story.owner(requests.Answer("q1", "This."))
    story.begin("design")
    assert "> Bye." in story.last_task and "> Which?\nThe owner answers:\n> This." in story.last_task


def test_an_acceptance_starts_the_architects_next_turn_with_no_further_word(story):
    story.late = True
    story.turn("design", "submit_proposal", version=1)
    assert story.kinds() == []
    story.owner(requests.Accept("m"))
    story.begin("design")
    assert "I accept proposal v1" in story.last_task


def test_a_replayed_question_is_not_asked_again_and_gets_the_same_answer(story):
    turn = story.begin("design")
    asking = story.calling(turn, "ask_owner", "one", question="Which?")
    advance(asking)
    story.owner(requests.Answer("q1", "This."))
    assert advance(asking) == story.call(turn, "ask_owner", "one", question="Which?")
    assert story.state.team.asked == 1


@pytest.mark.parametrize(
    ("name", "arguments", "why"),
    [
        ("submit_proposal", {"version": 2}, "next version is 1"),
        ("submit_design", {"summary": "S"}, "accepted no proposal"),
        ("submit_locked_change", {"summary": "S"}, "nothing is locked"),
        ("reply_to_manager", {"escalation_id": "q1", "decision": "D"}, "No escalation q1"),
    ],
)
def test_a_call_out_of_turn_is_refused(story, name, arguments, why):
    with pytest.raises(Refused, match=why):
        story.turn("design", name, **arguments)


def test_no_proposal_follows_an_accepted_one(story):
    story.turn("design", "submit_proposal", version=1)
    story.owner(requests.Accept("m"))
    assert story.owner(requests.Accept("m")) == "You have already accepted v1 of m."
    with pytest.raises(Refused, match="has accepted v1"):
        story.turn("design", "submit_proposal", version=2)


def test_an_architect_that_gets_nowhere_stops_only_itself_until_the_owner_speaks(story):
    for _ in range(3):
        story.turn("design")
    assert (story.steps(), story.needs()) == (["Prepare n/P1/C"], ["error"])
    story.owner(requests.Message("Try this.", "m"))
    assert (story.kinds(), story.needs()) == (["design"], [])


def test_a_design_in_review_holds_its_modules_attempts_and_closing_it_frees_them():
    story = TeamStory(plan(feature("A")))
    story.freeze()
    story.start("m/P1/A")
    story.owner(requests.Message("Change it.", "m"))
    story.turn("design", "submit_design", summary="Changed.")
    assert (story.steps(), story.state.attempts) == ([], {})
    story.record(t.DesignClosed(module="m"))
    assert (phase(story), story.steps()) == ("frozen", ["Prepare m/P1/A"])


def test_a_first_design_that_is_thrown_away_is_not_written_again_unasked(story):
    story.turn("design", "submit_proposal", version=1)
    story.owner(requests.Accept("m"))
    story.turn("design", "submit_design", summary="S")
    story.record(t.DesignClosed(module="m"))
    assert (phase(story), story.kinds(), story.needs()) == ("decomposing", [], ["closed"])


def test_a_module_that_arrives_in_mid_build_waits_however_it_sorts():
    late, current = plan(feature("A"), key="a/P1"), plan(feature("B"), feature("C"))
    story = TeamStory(current)
    story.build("m/P1/B")
    story.read(late, current)
    assert story.steps() == ["Sync m/P1"]


def test_finished_actions_use_the_owners_hours_even_after_a_redesign_removes_them():
    story = TeamStory(plan(feature("A")), actions=[gate("old", estimatedMinutes=40)])
    story.owner(requests.SetHours("m", 1))
    story.record(e.ActionClaimed(action="m/old", note=""))
    story.read(plan(feature("A")), actions=[gate("new", estimatedMinutes=10), gate("vague")])
    assert (*(time := hours(story.state, "m")), time.over) == (48, 40, 10, ["m/vague"], 2)
    story.owner(requests.SetHours("m", None))
    assert hours(story.state, "m").over == 0


@pytest.mark.parametrize(
    ("given", "why"),
    [
        (requests.Accept("m"), "no proposal yet"),
        (requests.Accept("n"), "written by hand"),
        (requests.Answer("q7", "Yes."), "No question q7"),
        (requests.Message(" \n", "m"), "is empty"),
        (requests.Message("x" * 20_001), "over 20,000"),
        (requests.SetHours("m", float("nan")), "no number of hours"),
    ],
)
def test_the_owners_mistakes_are_named(story, given, why):
    with pytest.raises(HarnessError, match=why):
        story.owner(given)


def escalated_failure():
    story = TeamStory(plan(feature("A")))
    story.freeze()
    story.fail("m/P1/A", "checks_failed")
    story.turn("failed", "escalate_to_architect", question="Is its check right?")
    return story


def test_the_manager_is_not_asked_about_a_failure_while_its_corrected_design_waits():
    story = escalated_failure()
    turn = story.begin("design")
    story.call(turn, "submit_design", summary="Corrected.")
    story.call(turn, "reply_to_manager", escalation_id="q1", decision="Wait for the merge.")
    story.end(turn)
    assert ("failed" not in story.kinds(), story.needs()) == (True, ["design"])
    story.record(t.DesignClosed(module="m"))
    assert "failed" in story.kinds()


def test_an_item_comes_back_when_the_architect_that_it_waits_for_is_gone():
    story = escalated_failure()
    story.read(plan(feature("A")), architect={"agent": "none"})
    assert story.kinds() == ["failed"]


def test_the_managers_pause_ends_with_the_item_that_it_left():
    story = TeamStory(plan(feature("A")))
    story.fail("m/P1/A", "checks_failed")
    for _ in range(3):
        story.turn("failed")
    assert "manager" in story.state.pauses
    story.read(plan(feature("A", "another check")))
    assert not story.state.pauses


def test_an_architect_that_keeps_meeting_a_cap_is_given_up():
    story = TeamStory()
    story.create()
    for _ in range(3):
        story.end(story.begin("design"), "spend_cap")
    assert (story.kinds(), story.needs()) == ([], ["error"])


def test_a_design_that_leaves_the_trunk_unbuilt_needs_the_owner():
    story = TeamStory(plan(feature("A")))
    story.freeze()
    story.read()
    assert story.needs() == ["closed"]

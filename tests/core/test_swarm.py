"""What starts next in Swarm."""

from razzou_harness.core import events as e
from razzou_harness.core.decide import next_wake
from razzou_harness.core.records import Failure, Hold, Pause
from razzou_harness.core.starts.swarm import AHEAD, LEAST_QUEUE
from tests.support.designs import feature, plan
from tests.support.story import Story
from tests.support.team import TeamStory

A, B, C, D = (f"m/P1/{name}" for name in "ABCD")


def swarm(*plans, **limits):
    story = Story(*plans, swarm=limits)
    story.record(e.ModeSet(mode="swarm"))
    return story


def asked(story, verb):
    return [step.split()[1] for step in story.steps() if step.startswith(verb)]


def collide(story, key, *files):
    failure = Failure(cause="conflict", message="It conflicts.", witnessed=True, files=files)
    story.record(e.AttemptEnded(feature=key, attempt=story.state.attempts[key].number, failure=failure))


def test_the_longest_chain_goes_first_also_through_other_plans():
    first = plan(feature("A"), feature("B"), feature("C", dependsOn=["B"]), feature("D"))
    assert asked(swarm(first, maxDevelopers=2), "Prepare") == [B, A]
    short = plan(feature("X"), key="m/P2", dependsOn=[])
    after = plan(feature("Y"), feature("Z", dependsOn=["Y"]), key="m/P3", dependsOn=["P2"])
    assert asked(swarm(first, short, after, maxDevelopers=2), "Prepare") == ["m/P2/X", B]


def test_a_slot_is_free_once_its_agent_exits_and_the_next_attempt_is_ready_by_then():
    story = swarm(plan(*map(feature, "ABCD")), maxDevelopers=1)
    story.launch(A)
    story.ready(B)
    assert story.steps() == [f"Develop {A}"]
    story.finish(A)
    assert (asked(story, "Launch"), asked(story, "Judge")) == ([B], [A])


def test_only_a_few_get_ready_ahead_and_none_piles_up_before_a_slow_gate():
    story = swarm(plan(*(feature(f"F{n}") for n in range(60))), maxDevelopers=12)
    for n in range(12):
        story.launch(f"m/P1/F{n}")
    assert len(asked(story, "Prepare")) == AHEAD
    story = swarm(plan(*(feature(f"F{n}") for n in range(60))), maxDevelopers=1)
    for n in range(LEAST_QUEUE):
        story.launch(f"m/P1/F{n}")
        story.finish(f"m/P1/F{n}")
    assert not asked(story, "Prepare")


def test_one_that_has_long_been_ready_starts_over_on_what_has_landed():
    story = swarm(plan(*map(feature, "ABC")), maxDevelopers=1)
    story.launch(A)
    story.finish(A)
    story.launch(B)
    story.ready(C, fresh_until=50)
    assert next_wake(story.state) is None
    story.pass_checks(A)
    story.land(A)
    assert next_wake(story.state) == 50
    story.now = 50
    story.finish(B)
    assert (asked(story, "Prepare"), story.feature(C)) == ([C], ("pending", 0))


def test_a_pause_puts_back_what_is_ready_and_a_restart_sets_it_up_again():
    story = swarm(plan(*map(feature, "AB")), maxDevelopers=1)
    story.launch(A)
    story.ready(B)
    story.record(e.DaemonStarted(version="test"))
    assert asked(story, "Prepare") == [B]
    story.record(e.Paused(pause=Pause(reason="owner", message="")))
    assert (story.steps(), story.feature(B)) == ([f"Develop {A}"], ("pending", 0))


def test_a_stuck_feature_holds_up_only_its_dependants():
    story = swarm(plan(feature("A"), feature("B", dependsOn=["A"]), feature("C"), feature("D")))
    story.fail(A, "error")
    story.fail(A, "error")
    story.record(e.StepFailed(step=f"preparing {C}", message="No."))
    assert (story.feature(A), asked(story, "Prepare")) == (("escalated", 2), [D])


def test_plans_run_side_by_side_up_to_their_limit_and_a_dependency_on_another_waits_for_its_merge():
    others = [plan(feature(f"X{n}"), key=f"m/P{n}", dependsOn=[]) for n in (2, 3)]
    waiting = plan(feature("Y", dependsOn=["P1/A"]), key="m/P4", dependsOn=[])
    story = swarm(plan(feature("A")), *others, waiting, maxPlans=2, maxDevelopers=9, merge={"code": "owner"})
    assert asked(story, "Prepare") == [A, "m/P2/X2"]
    story.build(A)
    assert asked(story, "Prepare") == ["m/P2/X2", "m/P3/X3"]
    story.merge("m/P1")
    story.build("m/P2/X2")
    assert "m/P4/Y" in asked(story, "Prepare")


def test_a_plan_keeps_its_place_while_the_manager_has_its_feature():
    other = plan(feature("X"), key="m/P2", dependsOn=[])
    story = TeamStory(plan(feature("A")), other, swarm={"maxPlans": 1})
    story.record(e.ModeSet(mode="swarm"))
    story.fail(A, "blocked")
    assert not asked(story, "Prepare")
    story.turn("failed", "retry_feature", feature=A, guidance="Try again, and read the output first.")
    assert asked(story, "Prepare") == [A]


def test_a_merge_that_waits_for_the_owners_checkout_holds_up_no_other_module():
    story = swarm(plan(feature("A")), plan(feature("X"), key="n/P1"))
    story.build(A)
    story.validate("m/P1")
    assert not asked(story, "Prepare")
    story.record(e.CandidateDropped(plan="m/P1", hold=Hold(reason="in_the_way", message="Mine.", command="c")))
    assert asked(story, "Prepare") == ["n/P1/X"]


def test_a_second_module_waits_its_turn():
    story = swarm(plan(feature("A")), plan(feature("X"), key="n/P1"), merge={"code": "owner"})
    story.launch(A)
    assert not asked(story, "Prepare")
    for step in (story.finish, story.pass_checks, story.land):
        step(A)
    story.validate("m/P1")
    assert asked(story, "Prepare") == ["n/P1/X"]


def test_features_that_collided_in_one_file_go_one_after_another_and_are_told_of_it():
    story = swarm(plan(*map(feature, "ABC")))
    for key, file in ((A, "shared.txt"), (B, "shared.txt"), (C, "other.txt")):
        story.launch(key)
        collide(story, key, file)
    assert asked(story, "Prepare") == [A, C]
    story.launch(A)
    assert asked(story, "Prepare") == [C] and "shared.txt" in story.developers_task(A)
    for step in (story.finish, story.pass_checks, story.land):
        step(A)
    assert asked(story, "Prepare") == [B, C]


def test_one_that_collides_again_gets_the_plan_to_itself_and_is_never_charged():
    story = swarm(plan(*map(feature, "ABC")), maxDevelopers=2)
    story.launch(B)
    for _ in range(2):
        story.launch(A)
        collide(story, A, "shared.txt")
    assert not asked(story, "Prepare"), "it waits for the one that is at work"
    for step in (story.finish, story.pass_checks, story.land):
        step(B)
    for _ in range(5):
        story.launch(A)
        assert not asked(story, "Prepare")
        collide(story, A, "shared.txt")
    assert (story.feature(A), story.status()["needs"]) == (("pending", 0), [])


def test_leaving_swarm_lets_those_at_work_finish_and_then_goes_in_file_order():
    story = swarm(plan(*map(feature, "ABCD")), maxDevelopers=2)
    story.launch(B)
    story.launch(A)
    story.ready(C)
    story.record(e.ModeSet(mode="manual"))
    assert story.steps() == [f"Develop {B}", f"Develop {A}"]
    for key in (B, A):
        for step in (story.finish, story.pass_checks, story.land):
            step(key)
    assert story.steps() == [f"Prepare {C}"]


def test_an_attempt_does_not_start_from_a_branch_that_appears_with_an_older_design():
    story = Story(plan(feature("A")))
    story.record(e.ModeSet(mode="swarm"))
    for step in (story.launch, story.finish, story.pass_checks):
        step("m/P1/A")
    story.read(plan(feature("A"), feature("B")))
    story.start("m/P1/B")
    story.land("m/P1/A")
    assert (story.state.attempts, story.steps()) == ({}, ["Sync m/P1"])

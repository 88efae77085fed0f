"""The life-cycle diagrams. The core has no table of transitions, so each story below is played to it, and an arrow is
drawn wherever an event has changed a state. A random walk finds more arrows than anyone could read."""

from functools import cache

from razzou_harness.api import requests
from razzou_harness.core import events as e
from razzou_harness.core.apply import apply
from razzou_harness.core.records import Hold
from razzou_harness.core.state import State
from razzou_harness.core.status import feature_state, plan_state
from tests.support.designs import check, feature, plan
from tests.support.pulls import PullStory
from tests.support.story import Story
from tests.support.team import TeamStory

PLAN, FEATURE = "m/P1", "m/P1/F01"
_DESIGN = plan(feature("F01", checks=[check("built", "false"), check("live", "false", "post-deploy")]))
_UNVERIFIED = Hold(reason="failing", message="It fails.", command="", fixable=True, round="verify")


def _feature():
    story = Story(_DESIGN)
    story.record(e.Cancelled(subject=FEATURE))
    story.record(e.Revived(subject=FEATURE))
    while story.feature(FEATURE)[0] != "escalated":
        story.fail(FEATURE, "checks_failed")
    story.record(e.FeatureRetried(feature=FEATURE, note=""))
    story.build(FEATURE)
    story.read(plan(feature("F01", "test -e redefined")))
    return story


def _local_plan():
    story = TeamStory(_DESIGN, architect=None)

    def build(key):
        story.build(key)
        story.validate(PLAN)
        story.turn("plan_ready", "submit_plan", plan=PLAN, summary="It is all there.")

    story.owner(requests.Cancel(PLAN))
    story.owner(requests.Retry(PLAN))
    build(FEATURE)
    story.owner(requests.Revise(PLAN, "Not like that."))
    build(f"{PLAN}/fix1")
    story.record(e.PlanMerged(plan=PLAN, commit="merge"))
    story.record(e.PlanVerified(plan=PLAN))
    return story


def _plan_on_github():
    """With no Manager, the core opens each fix round itself."""
    story = PullStory(_DESIGN, manager=None, architect=None, terraform={})

    def build(key, checks="passed"):
        if f"Sync {PLAN}" in story.steps():
            story.sync(PLAN)
        story.build(key)
        story.deliver()
        story.ci(verify="passed", tf_plan="passed", checks=checks)

    def deploy(key, outcome):
        build(key)
        story.record(e.PlanMerged(plan=PLAN, commit=key))
        story.record(e.TrunkMoved(commit=key))
        story.deploy(tf_apply=outcome)

    build(FEATURE, checks="failed")
    story.diagnose()
    deploy(f"{PLAN}/fix1", "failed")
    story.diagnose()
    deploy(f"{PLAN}/fix2", "passed")
    story.record(e.PlanHeld(plan=PLAN, hold=_UNVERIFIED))
    deploy(f"{PLAN}/fix3", "passed")
    story.record(e.PlanVerified(plan=PLAN))
    return story


STORIES = {
    "feature": (_feature, lambda state: feature_state(state, FEATURE)),
    "local-plan": (_local_plan, lambda state: plan_state(state, PLAN)),
    "plan-on-github": (_plan_on_github, lambda state: plan_state(state, PLAN)),
}


@cache
def transitions(name):
    """From each pair of states to the types of the events that led from the one to the other."""
    play, read = STORIES[name]
    state, before, found = State(), "[*]", {}
    for event in play().events:
        apply(state, event)
        if (after := read(state)) != before:
            found.setdefault((before, after), set()).add(event.type)
        before = after
    return found


def diagram(name):
    arrows = (f"    {old} --> {new}: {', '.join(sorted(types))}" for (old, new), types in transitions(name).items())
    return "\n".join(["```mermaid", "stateDiagram-v2", *arrows, "```"])

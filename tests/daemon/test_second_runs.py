"""Accepted work that fails gets one more run before anyone is troubled."""

from asyncio import run
from types import SimpleNamespace

import pytest

from razzou_harness.api.project import Project
from razzou_harness.core.commands import Prepare, VerifyPlan
from razzou_harness.core.records import CheckResult
from razzou_harness.daemon import checking, plans, prepare
from razzou_harness.daemon.absences import Absences
from razzou_harness.daemon.checking import Verdict
from tests.support.designs import feature, plan
from tests.support.memory import journal_of
from tests.support.story import Story

RED = Verdict((CheckResult(id="init.sh", exit=1, duration_ms=1),), ())


def parts_of(story, folder):
    journal, log, clock = journal_of(story)
    absences = Absences(journal, clock, lambda: True)
    return SimpleNamespace(state=story.state, journal=journal, absences=absences, project=Project(folder)), log


def giving(answers):
    async def give(*_, **__):
        return answers.pop(0)

    return give


@pytest.mark.parametrize(
    ("second", "recorded"), [(Verdict((), ()), ["checks.flaked", "plan.verified"]), (RED, ["plan.held"])]
)
def test_a_plan_is_held_only_if_its_checks_fail_twice(tmp_path, monkeypatch, second, recorded):
    monkeypatch.setattr(checking, "check_commit", giving([RED, second]))
    parts, log = parts_of(Story(plan(feature("A"))), tmp_path)
    run(plans.verify_plan(parts, VerifyPlan("m/P1", 1)))
    assert [event.type for event in log.events] == recorded


@pytest.mark.parametrize("second", [None, RED], ids=["a hiccup", "broken"])
def test_a_base_is_taken_for_broken_only_if_it_fails_twice(tmp_path, monkeypatch, second):
    monkeypatch.setattr(prepare, "_player", giving(["a player"]))
    monkeypatch.setattr(prepare, "_try", giving(left := [RED, second]))
    story = Story(plan(feature("A")))
    run(prepare.prepare(parts_of(story, tmp_path)[0], Prepare("m/P1/A", 1)))
    assert (left, bool(story.state.plans["m/P1"].hold), story.feature("m/P1/A")[1]) == ([], bool(second), 0)

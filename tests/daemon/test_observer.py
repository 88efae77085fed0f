"""No plan takes in a trunk that has another's work, unless it is held to that one's checks."""

import asyncio
from types import SimpleNamespace

import pytest

from razzou_harness.core.commands import Land
from razzou_harness.core.events import CandidateReady
from razzou_harness.core.records import Candidate
from razzou_harness.daemon.land import land
from razzou_harness.daemon.observer import Observer
from tests.protect.pulls import ledger
from tests.support.designs import feature, plan
from tests.support.mirrored import Mirrored
from tests.support.story import Story

pytestmark = pytest.mark.command


def test_a_merge_that_the_last_look_did_not_get_to_is_found_before_any_plan_takes_that_trunk_in(tmp_path):
    story, moves = Story(plan(feature("F01"))), []
    story.build("m/P1/F01")
    project, progress = Mirrored(tmp_path, story, {}), story.state.plans["m/P1"]
    progress.head = project.commit({"progress.txt": ledger("m/P1/F01")}, project.base)
    merge = project.move_trunk(project.commit({"merged": ""}, progress.head))
    facts = {"old": progress.head, "commit": merge, "tree": "", "trunk": merge, "epoch": story.state.epoch}
    story.record(CandidateReady(candidate=Candidate(kind="sync", plan="m/P1", **facts)))

    async def heads():
        return {"main": merge, "plan/m/P1": progress.head}

    parts = project.parts
    parts.forge = SimpleNamespace(pulls=None, move=lambda *move: moves.append(move))
    parts.observer = Observer(parts.journal, parts.clock, parts.forge, project.mirror, SimpleNamespace(look=heads))
    asyncio.run(land(parts, Land("m/P1", merge)))
    assert (progress.merged, moves) == (merge, [])

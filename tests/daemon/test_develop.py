"""Following an agent, with a driver that plays a stream."""

import asyncio
import json
from types import SimpleNamespace

from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import Project
from razzou_harness.core.commands import Develop
from razzou_harness.daemon.develop import develop
from razzou_harness.sandbox.driver import Exit
from tests.support.designs import feature, plan
from tests.support.memory import journal_of
from tests.support.story import Story

RESULT = {"type": "result", "is_error": False, "structured_output": {"outcome": "done", "summary": "Built."}}


class Lingering:
    """Prints, and then runs until it is stopped or its time is up."""

    def __init__(self, output, timed_out):
        self.output, self.timed_out, self.stopped = output, timed_out, asyncio.Event()

    async def follow(self, name, offset):
        yield self.output
        if not self.timed_out:
            await self.stopped.wait()
        yield Exit(143, self.timed_out, 0, "")

    async def stop(self, name):
        self.stopped.set()
        await asyncio.sleep(0.01)


def follow(tmp_path, event, timed_out=False):
    story = Story(plan(feature("A")))
    story.launch("m/P1/A")
    journal, log, clock = journal_of(story)
    parts = SimpleNamespace(
        state=story.state,
        journal=journal,
        clock=clock,
        project=Project(tmp_path),
        driver=Lingering(json.dumps(event).encode() + b"\n", timed_out),
        sandboxes=SimpleNamespace(agents={"command": AGENTS["claude-code"]}),
    )
    asyncio.run(develop(parts, Develop("m/P1/A", 1)))
    return log.events[0]


def test_a_cli_that_prints_its_result_and_never_exits_is_ended_and_its_result_kept(tmp_path):
    finished = follow(tmp_path, RESULT)
    assert (finished.summary, finished.failure) == ("Built.", None)


def test_an_agent_that_passes_its_deadline_is_charged(tmp_path):
    assert follow(tmp_path, {"type": "system"}, timed_out=True).failure.cause == "timed_out"


def test_a_failing_api_pauses_for_ten_minutes(tmp_path):
    finished = follow(
        tmp_path, {"type": "result", "is_error": True, "terminal_reason": "api_error", "api_error_status": 529}
    )
    assert (finished.failure.cause, finished.pause.until) == ("model_outage", 610)

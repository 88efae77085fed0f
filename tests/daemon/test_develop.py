"""Following an agent, with a driver that plays a stream."""

import asyncio
import json
from datetime import date
from types import SimpleNamespace

import pytest

from razzou_harness.agents.contract import Entry
from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import Project
from razzou_harness.core.commands import Develop, Settle
from razzou_harness.core.events import AgentFinished, AttemptEnded, ModeSet, RunSettled, WorkCollected
from razzou_harness.core.records import Failure, Metered, Run, Usage
from razzou_harness.daemon.absences import Absences
from razzou_harness.daemon.calls import Calls
from razzou_harness.daemon.develop import develop
from razzou_harness.daemon.spend import may_start, reserve, settle
from razzou_harness.daemon.transcript import Transcript, read_transcript
from razzou_harness.sandbox.driver import Exit
from tests.support.designs import feature, plan
from tests.support.memory import journal_of
from tests.support.story import Story

RUN = {"role": "developer", "subject": "A", "attempt": 1, "agent": "a", "model": "m", "host": "h", "day": "mon"}
OUTAGE = {"type": "result", "is_error": True, "terminal_reason": "api_error", "api_error_status": 529}
RESULT = {"type": "result", "is_error": False, "structured_output": {"outcome": "done", "summary": "Built."}}


class Lingering:
    """Prints, and then runs until it is stopped or its time is up."""

    def __init__(self, output, timed_out, reading):
        self.reading = reading
        self.output, self.timed_out, self.stopped = output, timed_out, asyncio.Event()

    async def follow(self, name, offset):
        yield self.output
        if not self.timed_out:
            await self.stopped.wait()
        yield Exit(143, self.timed_out, 0, "")

    async def metered(self, name):
        return self.reading

    async def allow(self, name, allowance):
        pass

    async def stop(self, name):
        self.stopped.set()
        await asyncio.sleep(0.01)


def launched(tmp_path, event, timed_out=False, metered=None, **run):
    spend = {"dayUsd": 100, "totalUsd": 1000, "prices": {"m": {"input": 1000, "output": 10_000}}}
    story = Story(plan(feature("A")), spend=spend)
    story.launch("m/P1/A", run=metered and Run(**RUN, **run))
    journal, log, clock = journal_of(story)
    parts = SimpleNamespace(
        state=story.state,
        journal=journal,
        clock=clock,
        absences=Absences(journal, clock, lambda: True),
        project=Project(tmp_path),
        driver=Lingering(json.dumps(event).encode() + b"\n", timed_out, metered),
        sandboxes=SimpleNamespace(agents={"command": AGENTS["claude-code"]}, expect=lambda *_: None),
    )
    return parts, log


def follow(*given, **more):
    parts, log = launched(*given, **more)
    asyncio.run(develop(parts, Develop("m/P1/A", 1)))
    return log.events[-1]


def test_a_cli_that_prints_its_result_and_never_exits_is_ended_and_its_result_kept(tmp_path):
    finished = follow(tmp_path, RESULT)
    assert (finished.summary, finished.failure) == ("Built.", None)


def test_an_agent_that_passes_its_deadline_is_charged(tmp_path):
    assert follow(tmp_path, {"type": "system"}, timed_out=True).failure.cause == "timed_out"


def test_a_failing_api_pauses_for_ten_minutes(tmp_path):
    finished = follow(tmp_path, OUTAGE)
    assert (finished.failure.cause, finished.pause.until) == ("model_outage", 610)


@pytest.mark.parametrize(("answer", "witnessed"), [("overloaded", True), (None, False)])
def test_an_outage_is_believed_in_full_only_if_the_proxy_saw_it(tmp_path, answer, witnessed):
    failure = follow(tmp_path, OUTAGE, metered=Metered(last_answer=answer)).failure
    assert (failure.cause, failure.witnessed) == ("model_outage", witnessed)


def test_a_model_that_the_proxy_could_not_reach_is_tried_again_soon_and_then_less_often(tmp_path):
    waits, absences = [], None
    for event in (*[OUTAGE] * 7, RESULT, OUTAGE):
        parts, log = launched(tmp_path / str(len(waits)), event, metered=Metered(last_answer="unreachable"))
        parts.absences = absences = absences or parts.absences
        asyncio.run(develop(parts, Develop("m/P1/A", 1)))
        finished = log.events[-1]
        waits.append(finished.failure and (finished.failure.cause, finished.pause.until - parts.clock.now()))
    assert waits == [*(("cut_off", wait) for wait in (5, 15, 30, 60, 120, 300, 300)), None, ("cut_off", 5)]


@pytest.mark.parametrize(
    ("event", "timed_out", "awake", "slept", "cause"),
    [
        (OUTAGE, False, 100, 3600, "cut_off"),
        (OUTAGE, False, 100, 5, "model_outage"),
        ({"type": "system"}, True, 100, 3600, "cut_off"),
        ({"type": "system"}, True, 700, 3600, "timed_out"),
        ({"type": "system"}, True, 100, 0, "timed_out"),
    ],
)
def test_sleep_excuses_a_run_that_an_earlier_daemon_began(tmp_path, event, timed_out, awake, slept, cause):
    parts, log = launched(tmp_path, event, timed_out)
    (folder := parts.project.attempt_folder("m/P1/A", 1)).mkdir(parents=True)
    (folder / "launch.json").write_text('{"timeout_sec": 600}')
    (folder / "began.json").write_text(json.dumps({"time": -awake - slept, "asleep": -slept}))
    asyncio.run(develop(parts, Develop("m/P1/A", 1)))
    assert (log.events[-1].failure.cause, bool(log.events[-1].pause)) == (cause, cause == "model_outage")


def test_a_silent_agents_work_is_collected_and_goes_to_an_attempt_that_is_free():
    story, attempt = Story(plan(feature("A"))), {"feature": "m/P1/A", "attempt": 1}
    story.launch("m/P1/A")
    story.record(AgentFinished(**attempt, summary="", usage=Usage(), failure=Failure(cause="silent", message="Quiet.")))
    assert story.steps() == ["Collect m/P1/A"]
    story.record(WorkCollected(**attempt, commit="half", refusals=()))
    assert (story.steps(), story.feature("m/P1/A")) == (["Prepare m/P1/A"], ("pending", 0))
    assert story.state.features["m/P1/A"].budget.saved_work[1] == "half"


def test_other_work_goes_on_while_a_restart_reads_a_long_stream_again(tmp_path):
    parts, _ = launched(tmp_path, RESULT)
    (folder := parts.project.attempt_folder("m/P1/A", 1)).mkdir(parents=True)
    remark = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Hello."}]}}
    (folder / "stream.jsonl").write_text((json.dumps(remark).ljust(2**19) + "\n") * 6)
    transcript, seen = folder / "transcript.jsonl", set()

    async def watch():
        following = asyncio.create_task(develop(parts, Develop("m/P1/A", 1)))
        while not following.done():
            seen.add(transcript.exists() and transcript.read_text().count("Hello."))
            await asyncio.sleep(0)

    asyncio.run(watch())
    assert seen > {0, 6}


def test_a_flood_of_entries_fills_the_transcript_only_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("razzou_harness.daemon.transcript.MOST_AGENT_ENTRIES", 3)
    transcript = Transcript(tmp_path)
    for _ in range(3):
        transcript.agent([Entry("text", "Again.")] * 2)
    transcript.note("It ended.")
    assert read_transcript(tmp_path).splitlines() == ["[text] Again."] * 3 + ["[harness] It ended."]


def test_a_silent_agent_is_stopped_and_the_next_daemon_knows_why(tmp_path):
    assert follow(tmp_path, {"type": "system"}, metered=Metered()).failure.cause == "silent"
    assert follow(tmp_path, {"type": "system"}).failure.cause == "silent"


@pytest.mark.parametrize(
    ("cap", "usd", "cause"), [("attempt", 5, "over_budget"), ("day", 5, "spend_cap"), ("day", 0, "over_budget")]
)
def test_an_agent_is_stopped_free_of_charge_only_by_a_shared_cap_that_it_really_used_up(tmp_path, cap, usd, cause):
    finished = follow(tmp_path, OUTAGE, metered=Metered(usd=usd, exhausted=True), allowance_usd=5, cap=cap)
    assert (finished.failure.cause, finished.pause) == (cause, None)


def test_a_report_that_came_with_the_last_cent_stands_at_the_meters_price(tmp_path):
    metered = Metered(usd=6, input_tokens=7, exhausted=True)
    finished = follow(tmp_path, RESULT | {"total_cost_usd": 0.1}, metered=metered, allowance_usd=5, cap="attempt")
    assert (finished.failure, finished.usage.cost_usd, finished.usage.input_tokens) == (None, 6, 7)


@pytest.mark.parametrize(
    ("cap", "whole", "cause"), [("day", 10, "over_budget"), ("day", 11, "spend_cap"), ("total", 9, "spend_cap")]
)
def test_a_run_that_had_nearly_all_of_a_days_cap_is_charged(tmp_path, cap, whole, cause):
    finished = follow(tmp_path, OUTAGE, metered=Metered(usd=9, exhausted=True), allowance_usd=9, cap=cap, cap_usd=whole)
    assert finished.failure.cause == cause


@pytest.mark.parametrize(("allowed", "cause"), [(50, "over_share"), (5, "spend_cap"), (95, "over_budget")])
def test_in_swarm_a_developer_that_uses_up_its_share_of_the_day_is_interrupted(tmp_path, allowed, cause):
    metered = Metered(usd=allowed, exhausted=True)
    parts, log = launched(tmp_path, OUTAGE, metered=metered, allowance_usd=allowed, cap="day", cap_usd=100)
    parts.journal.record(ModeSet(mode="swarm"))
    asyncio.run(develop(parts, Develop("m/P1/A", 1)))
    assert (log.events[-1].failure.cause, log.events[-1].pause) == (cause, None)


def test_a_run_records_the_whole_of_the_cap_that_set_its_allowance(tmp_path):
    parts, _ = launched(tmp_path, RESULT)
    run = asyncio.run(reserve(parts, "dev-1", AGENTS["claude-code"], "m", "developer", "m/P1/A", 1))
    assert (run.cap, run.cap_usd) == ("day", 100)


def test_a_stream_that_names_no_model_is_put_down_to_the_one_that_was_launched(tmp_path):
    assert follow(tmp_path, RESULT, metered=Metered()).usage.model == "m"


@pytest.mark.parametrize(
    ("from_log", "totals", "usd"),
    [(True, (3000, 200), 5), (True, (1, 200), 3), (True, (1, 1), 2), (False, (3000, 200), 2)],
)
def test_the_clis_totals_add_to_a_meter_that_read_its_log_and_to_no_other(tmp_path, from_log, totals, usd):
    result = RESULT | {"modelUsage": {"m": {"inputTokens": totals[0], "outputTokens": totals[1]}}}
    metered = Metered(usd=2, input_tokens=1000, output_tokens=100, from_log=from_log)
    parts, log = launched(tmp_path, result, metered=metered)
    asyncio.run(develop(parts, Develop("m/P1/A", 1)))
    assert log.events[-1].usage.cost_usd == usd
    parts.journal.record(AttemptEnded(feature="m/P1/A", attempt=1, failure=Failure(cause="withdrawn", message="")))
    parts.driver = Lingering(b"", False, metered)
    asyncio.run(settle(parts, Settle("dev-1")))
    assert (parts.state.spend.total_usd, parts.state.spend.finished) == (usd, {})


@pytest.mark.parametrize(("usd", "said"), [(991, "$991.00 of the project's $1000"), (99.5, "$99.50 of today's $100")])
def test_the_pause_at_a_cap_says_what_was_really_spent(tmp_path, usd, said):
    parts, log = launched(tmp_path, RESULT, metered=Metered())
    run = parts.state.spend.open["dev-1"].model_copy(update={"day": date.fromtimestamp(parts.clock.now()).isoformat()})
    parts.journal.record(RunSettled(sandbox="dev-1", run=run, metered=Metered(usd=usd)))
    assert not may_start(parts, "developer")
    assert log.events[-1].pause.message.startswith(said)


def test_waiting_for_an_answer_is_no_silence(tmp_path, monkeypatch):
    parts, log = launched(tmp_path, {"type": "system"}, metered=Metered())
    monkeypatch.setattr(Calls, "busy", property(lambda _: parts.clock.now() < 5000))
    asyncio.run(develop(parts, Develop("m/P1/A", 1)))
    assert log.events[-1].failure.cause == "silent" and parts.clock.now() > 5000 + 1700


@pytest.mark.parametrize(
    ("holder", "holds", "role", "waits", "usd"),
    [
        ("manager", 60, "manager", False, 40),
        ("manager", 60, "developer", True, 100),
        ("developer", 60, "developer", False, 40),
        ("developer", 96, "developer", True, 100),
    ],
)
def test_a_long_run_waits_for_what_the_manager_holds_or_if_others_leave_it_little(
    tmp_path, holder, holds, role, waits, usd
):
    parts, _ = launched(tmp_path, RESULT)
    parts.journal.record(ModeSet(mode="swarm"))
    today = date.fromtimestamp(0).isoformat()
    held = Run(**RUN | {"role": holder, "day": today}, allowance_usd=holds)
    parts.state.spend.open["dev-1"] = held

    async def main():
        reserving = asyncio.create_task(reserve(parts, "new", AGENTS["claude-code"], "m", role, "m/P1/A", 1))
        await asyncio.sleep(0)
        assert reserving.done() != waits
        parts.journal.record(RunSettled(sandbox="dev-1", run=held, metered=Metered()))
        return await reserving

    assert (asyncio.run(main()).allowance_usd, parts.state.pauses) == (usd, {})


def test_streams_that_keep_breaking_after_they_were_paid_for_come_to_the_owner(tmp_path):
    pauses, absences = [], None
    for number in range(6):
        paid = Metered(last_answer="unreachable", input_tokens=100)
        parts, log = launched(tmp_path / str(number), OUTAGE, metered=paid)
        parts.absences = absences = absences or parts.absences
        asyncio.run(develop(parts, Develop("m/P1/A", 1)))
        pauses.append(log.events[-1].pause)
    assert [pause.until is None for pause in pauses] == [False] * 5 + [True]

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest

from razzou_harness.core.commands import AwaitKeys, Prepare
from razzou_harness.daemon import tasks
from razzou_harness.daemon.engine import Engine
from razzou_harness.daemon.outages import Outages
from razzou_harness.sandbox.driver import Interrupted, NeedsRepair, Unreachable
from tests.support.designs import feature, plan
from tests.support.memory import FastClock, journal_of
from tests.support.story import Story


def test_a_step_that_is_cut_every_time_goes_to_the_owner_with_the_fix():
    runs = []

    async def cut():
        runs.append(None)
        raise Interrupted("It was cut.", "Look at the ingress.")

    observer = SimpleNamespace(outages=SimpleNamespace(outlast=lambda step: step()))
    parts = SimpleNamespace(observer=observer, keys=SimpleNamespace(watch=cut), clock=FastClock())
    with pytest.raises(NeedsRepair, match=r"It was cut. That was 20 times in one step.\nLook at the ingress"):
        asyncio.run(tasks.perform(parts, AwaitKeys("", 0)))
    assert len(runs) == 20


def test_a_step_that_met_an_outage_and_was_ended_by_its_pause_does_not_go_on_beside_its_successor(monkeypatch):
    journal, _, clock = journal_of(Story(plan(feature("A"))))
    down, began = [True], []

    async def ping():
        if down:
            raise Unreachable("It is down.", "Start it.")

    async def prepare(parts, command):
        await ping()
        began.append(command)
        await asyncio.Event().wait()

    async def main():
        observer, driver = SimpleNamespace(outages=Outages(journal, clock)), SimpleNamespace(ping=ping)
        parts = SimpleNamespace(observer=observer, driver=driver, clock=clock, journal=journal, state=journal.state)
        async with Engine(journal, clock, partial(tasks.perform, parts)):
            await journal.until(lambda: journal.state.pauses)
            down.clear()
            await journal.until(lambda: not journal.state.pauses)
            for _ in range(10):
                await asyncio.sleep(0)

    monkeypatch.setitem(tasks._TASKS, Prepare, prepare)
    asyncio.run(main())
    assert len(began) == 1

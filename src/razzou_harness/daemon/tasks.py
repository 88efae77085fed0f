"""Which function carries out which command."""

from collections.abc import Awaitable, Callable
from typing import Any

from razzou_harness.core import commands
from razzou_harness.daemon import (
    briefing,
    checkout,
    collect,
    develop,
    gateway,
    judge,
    land,
    plans,
    prepare,
    pulls,
    reviewing,
    spend,
    turns,
)
from razzou_harness.daemon.engine import is_void
from razzou_harness.daemon.parts import Parts
from razzou_harness.sandbox.driver import Interrupted, NeedsRepair, Unreachable

MOST_CUTS = 20  # of one step. A rollout costs it one or two for each replica

_TASKS: dict[type[commands.Command], Callable[[Parts, Any], Awaitable[None]]] = {
    commands.Prepare: prepare.prepare,
    commands.Launch: prepare.launch,
    commands.Develop: develop.develop,
    commands.Collect: collect.collect,
    commands.Judge: judge.judge,
    commands.Land: land.land,
    commands.Sync: plans.sync,
    commands.Validate: plans.validate,
    commands.Merge: plans.merge,
    commands.Publish: pulls.publish,
    commands.PublishDesign: pulls.publish_design,
    commands.AwaitCi: pulls.await_ci,
    commands.Diagnose: pulls.diagnose,
    commands.ReadEstimate: pulls.read_estimate,
    commands.MergePull: pulls.merge_pull,
    commands.VerifyPlan: plans.verify_plan,
    commands.VerifyAction: plans.verify_action,
    commands.Brief: briefing.brief,
    commands.Play: turns.play,
    commands.PostReview: reviewing.post,
    commands.Settle: spend.settle,
    commands.AwaitKeys: lambda parts, _: parts.keys.watch(),
    commands.AwaitCheckout: checkout.watch,
    commands.AwaitGateway: gateway.watch,
    commands.AwaitForge: pulls.await_forge,
    commands.AwaitNetwork: lambda parts, _: parts.absences.wait_out(),
}


async def perform(parts: Parts, command: commands.Command) -> None:
    """An outage is waited out, and a step that was cut is taken again. Any other failure is one of its tries."""

    async def step() -> None:
        if not is_void():  # as by the pause for that outage; by its end another task may have the same command
            await _TASKS[type(command)](parts, command)

    cuts = 0
    while True:
        try:
            return await parts.observer.outages.outlast(step)
        except Interrupted as error:
            if (cuts := cuts + 1) == MOST_CUTS:
                raise NeedsRepair(f"{error.problem} That was {cuts} times in one step.", error.fix) from None
            await parts.clock.sleep(min(0.05 * 1.4**cuts, gateway.LONGEST_NAP_SEC))
            continue
        except Unreachable:
            if await gateway.answers(parts):
                raise
        await parts.journal.until(lambda: "gateway_down" not in parts.state.pauses)

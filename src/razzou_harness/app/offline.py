"""Answers a request with the daemon down, through the daemon's own handler."""

import asyncio
from contextlib import suppress
from functools import partial

from razzou_harness.api.project import Project
from razzou_harness.api.requests import CallFunction, Cancel, Done, Merge, Recover, Request, Script
from razzou_harness.app.stopping import stoppable
from razzou_harness.app.wiring import open_parts
from razzou_harness.core.commands import Brief, Command, Develop, Play, Settle
from razzou_harness.core.decide import decide
from razzou_harness.core.functions import Released
from razzou_harness.daemon import control
from razzou_harness.daemon.engine import Engine
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.tasks import perform
from razzou_harness.errors import HarnessError
from razzou_harness.sandbox.driver import SandboxError, SandboxGone

SETTLE_SEC = 30


def answer(project: Project, children_lock: int, request: Request) -> str:
    if isinstance(request, Recover):
        from razzou_harness.app.recover import recover

        return asyncio.run(recover(project, children_lock))
    try:
        return asyncio.run(_answer(project, children_lock, request))
    except asyncio.CancelledError:
        raise HarnessError("Stopped.") from None


async def _answer(project: Project, children_lock: int, request: Request) -> str:
    async with open_parts(project, children_lock) as parts:
        return await answer_with(parts, request)


async def answer_with(parts: Parts, request: Request) -> str:
    def allowed(command: Command) -> bool:
        """Only what the request itself needs. No agent starts without `harness up`."""
        if isinstance(command, Settle):
            return command.subject in parts.state.spend.calls
        if isinstance(request, Merge):
            return command.subject == request.plan and not isinstance(command, Brief)
        return isinstance(request, Done) and command.subject == request.action

    await parts.observer.look()
    async with Engine(parts.journal, parts.clock, partial(perform, parts), allowed):
        for name in [name for name, call in parts.state.spend.calls.items() if call.live]:
            parts.journal.record(Released(sandbox=name))  # whoever made the call has died
        try:
            work = control.handle(parts, request)
            message = await (stoppable(work) if isinstance(request, Script | CallFunction) else work)
        finally:
            await _calls_settled(parts)
    return message + await _stop_halted(parts) if isinstance(request, Cancel) else message


async def _calls_settled(parts: Parts) -> None:
    """Or an agent that a host function started would work on, with nobody to hear it."""
    state = parts.state

    def over() -> bool:
        return "gateway_down" in state.pauses or all(Settle(name).step in state.stuck for name in state.spend.calls)

    with suppress(TimeoutError):
        await asyncio.wait_for(parts.journal.until(over), SETTLE_SEC)


async def _stop_halted(parts: Parts) -> str:
    """Agents work on with no daemon. The next one collects what they leave."""
    state = parts.state
    for step in decide(state, parts.clock.now()):
        if isinstance(step, Develop | Play) and step.halt:
            try:
                await parts.driver.stop(
                    state.attempts[step.subject].sandbox if isinstance(step, Develop) else step.subject
                )
            except SandboxGone:
                pass
            except SandboxError as error:
                return f"\nIts agent may be at work until `harness up` runs: {error}"
    return ""

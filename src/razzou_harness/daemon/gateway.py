"""The pause for a gateway that doesn't answer. Its agents may be at work, so steps wait, and then go on."""

from contextlib import suppress

from razzou_harness.core.commands import AwaitGateway
from razzou_harness.core.events import Paused, PauseLifted
from razzou_harness.core.records import Pause
from razzou_harness.daemon.parts import Parts
from razzou_harness.sandbox.driver import SandboxError, Unreachable

LONGEST_NAP_SEC = 5


async def answers(parts: Parts) -> bool:
    """Sets or lifts the pause to match. Raises if the driver answers that something else is wrong."""
    try:
        await parts.driver.ping()
    except Unreachable as error:
        if "gateway_down" not in parts.state.pauses:
            message = f"{error}\nThe work goes on once it answers."
            parts.journal.record(Paused(pause=Pause(reason="gateway_down", message=message, command="harness doctor")))
        return False
    except SandboxError:
        _lift(parts)
        raise
    _lift(parts)
    return True


def _lift(parts: Parts) -> None:
    if "gateway_down" in parts.state.pauses:
        parts.journal.record(PauseLifted(reason="gateway_down"))


async def look_again(parts: Parts) -> None:
    """Whatever else is wrong, the next step meets it and names it."""
    if "gateway_down" in parts.state.pauses:
        with suppress(SandboxError):
            await answers(parts)


async def watch(parts: Parts, _: AwaitGateway) -> None:
    nap = 0.1
    while "gateway_down" in parts.state.pauses:
        await parts.clock.sleep(nap := min(nap * 1.5, LONGEST_NAP_SEC))
        await look_again(parts)

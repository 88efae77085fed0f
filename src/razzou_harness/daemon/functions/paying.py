"""What host functions spend on models. It is reserved before it is spent, like an agent's run."""

import asyncio
import math
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from razzou_harness.core import functions as events
from razzou_harness.core import spend
from razzou_harness.core.commands import Settle
from razzou_harness.core.events import RunSettled
from razzou_harness.core.records import Cap, Metered, Run
from razzou_harness.daemon.functions.caller import Caller
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.spend import renew_allowance, today_of
from razzou_harness.functions import Refused
from razzou_harness.functions.policy import Limits
from razzou_harness.functions.signature import Json
from razzou_harness.sandbox.driver import SandboxError
from razzou_harness.spend import rates
from razzou_harness.spend.prices import own_rates
from razzou_harness.spend.table import table_with

LEAST_USD = 0.01  # for an agent


class Purse:
    """What one caller pays from. For an agent with an allowance it is that, which may be all that a cap has left."""

    def __init__(self, parts: Parts, caller: Caller) -> None:
        self.parts, self.caller, self._turn = parts, caller, asyncio.Lock()

    @asynccontextmanager
    async def call(self, limits: Limits) -> AsyncIterator["Tab"]:
        tab, state = Tab(self, limits.least("usd")), self.parts.state
        try:
            yield tab
        finally:
            for name in tab.runs:
                with suppress(Exception):  # the log may be closed, and then the next start settles it
                    if name in state.spend.open:
                        self.parts.journal.record(events.Released(sandbox=name))
        if tab.runs:
            await self.parts.journal.until(
                lambda: all(name not in state.spend.open or Settle(name).step in state.stuck for name in tab.runs)
            )
            with suppress(SandboxError):  # it then keeps the lower allowance
                await renew_allowance(self.parts, self.caller.sandbox)

    async def reserve(self, name: str, facts: Json, least: float, most: float) -> float:
        """Between the two sums. It takes at most half of what is left, unless it needs more."""
        state = self.parts.state
        async with self._turn:
            left, cap = await self._left()
            if left < least:
                others = not self._own() and cap != "attempt" and state.spend.open
                held = " Running agents hold the rest; spend.attemptUsd bounds what each holds." * bool(others)
                raise Refused(f"That may cost {_usd(least)}, and spend.{cap}Usd leaves {_usd(left)}.{held}")
            usd, own, attempt = max(min(most, left / 2), least), self._own(), state.attempts.get(self.caller.subject)
            facts = facts | {"subject": self.caller.subject, "attempt": attempt.number if attempt else 0}
            run = Run(role="function", day=own.day if own else today_of(self.parts), allowance_usd=usd, **facts)
            self.parts.journal.record(events.Reserved(sandbox=name, caller=self.caller.name, run=run))
        try:
            await renew_allowance(self.parts, self.caller.sandbox)
        except SandboxError:
            self.parts.journal.record(RunSettled(sandbox=name, run=run, metered=Metered()))
            raise
        return usd

    async def spent(self) -> float:
        """By the caller's own model, and by its calls."""
        state = self.parts.state
        own = (
            (await self.parts.driver.metered(self.caller.sandbox)).usd if self.caller.sandbox in state.spend.open else 0
        )
        return own + state.spend.drawn.get(self.caller.name, 0)

    def _own(self) -> Run | None:
        run = self.parts.state.spend.open.get(self.caller.sandbox)
        return run if run and run.allowance_usd is not None else None

    async def _left(self) -> tuple[float, Cap | None]:
        state = self.parts.state
        if self._own():
            used = (await self.parts.driver.metered(self.caller.sandbox)).usd
            own = state.spend.open[self.caller.sandbox]
            return max((own.allowance_usd or 0) - used, 0), own.cap
        usd, cap = spend.allowance(state, today_of(self.parts), "manager")
        choices: list[tuple[float, Cap | None]] = [(math.inf if usd is None else usd, cap)]
        if self.caller.sandbox and (whole := state.design.config.spend.attempt_usd):
            choices.append((max(whole - events.taken_by(state, self.caller.name), 0), "attempt"))
        return min(choices, key=lambda choice: choice[0])


@dataclass
class Tab:
    """What one call of a function has reserved, and may still reserve."""

    purse: Purse
    usd: float  # that its policy still allows
    runs: list[str] = field(default_factory=list)

    async def reserve_request(self, model: str, host: str, input_tokens: int, output_tokens: int) -> None:
        most = self._price({"input_tokens": input_tokens, "output_tokens": output_tokens}, [model])["usd"]
        if most > self.usd:
            raise Refused(f"That may cost {_usd(most)}, and one call may spend {_usd(self.usd)}. Ask for fewer tokens.")
        await self._reserve(f"{events.NO_SANDBOX}{secrets.token_hex(6)}", "", model, host, most, most)

    async def reserve_agent(self, sandbox: str, agent: str, model: str, host: str) -> float:
        if self.usd < LEAST_USD:
            raise Refused(f"One call may spend {_usd(self.usd)}, which buys no agent.")
        return await self._reserve(sandbox, agent, model, host, LEAST_USD, self.usd)

    async def _reserve(self, name: str, agent: str, model: str, host: str, least: float, most: float) -> float:
        self.runs.append(name)
        usd = await self.purse.reserve(name, {"agent": agent, "model": model, "host": host}, least, most)
        self.usd -= usd
        return usd

    def charge(self, usage: Json, model: str | None) -> None:
        """For the last request. `usage` is as its vendor spells it."""
        parts, name = self.purse.parts, self.runs[-1]
        run = parts.state.spend.open[name]
        cost = self._price(rates.as_anthropic(usage), [model, run.model])
        parts.journal.record(RunSettled(sandbox=name, run=run, metered=Metered(**cost)))

    def _price(self, usage: Json, models: list[object]) -> Json:
        return rates.charge(table_with(own_rates(self.purse.parts.state.design.config.spend.prices)), usage, models)


def _usd(usd: float) -> str:
    return f"${usd:.2f}" if usd >= 0.1 or not usd else f"${usd:.6f}".rstrip("0")

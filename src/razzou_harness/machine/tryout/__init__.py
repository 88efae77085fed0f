"""One run of an agent apart from the daemon, for `harness agents`. A transport decides where it starts."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Protocol

from razzou_harness.agents.contract import Agent, Brief, Entry, Launch, Result
from razzou_harness.core.records import Metered
from razzou_harness.design.config import Player
from razzou_harness.sandbox.driver import Exit, SandboxError

GRACE_SEC = 5
_LINGER_SEC = 10  # for a CLI that has printed its result and doesn't exit


class Transport(Protocol):
    async def start(self, launch: Launch, prompt: bytes, seconds: float) -> None: ...

    def follow(self) -> AsyncGenerator[bytes | Exit]: ...

    async def stop(self) -> None: ...

    async def metered(self) -> Metered | None:
        """None where nothing meters."""


@dataclass(frozen=True)
class Outcome:
    result: Result
    timed_out: bool
    metered: Metered | None

    @property
    def capped(self) -> bool:
        return bool(self.metered and self.metered.exhausted and self.result.ending != "finished")

    @property
    def needs_owner(self) -> bool:
        return self.capped or self.result.ending in ("bad_key", "usage_limit")

    @property
    def cost(self) -> str:
        result, metered = self.result, self.metered
        if metered and metered.input_tokens:
            usd = f"{'at most ' * metered.assumed}${metered.usd:.4f}"
            return f"{usd}, for {metered.input_tokens:,} tokens in and {metered.output_tokens:,} out"
        usd = "not known" if result.cost_usd is None else f"${result.cost_usd:.4f}"
        return f"{usd}, for {result.input_tokens:,} tokens in and {result.output_tokens:,} out, by the agent's count"

    def trouble(self, key_fix: str) -> tuple[str, str] | None:
        """What went wrong, and its fix."""
        if self.capped:
            return "The run reached spend.attemptUsd.", "Raise it in harness/config.json."
        if self.timed_out:
            return "The agent ran past its deadline, and was stopped.", "Try again, or with less to do."
        if self.result.ending == "finished":
            return None
        problem, fix = {
            "bad_key": ("The model's API refused the key.", key_fix),
            "usage_limit": ("The model's usage limit is reached.", "Try again when it has lifted."),
            "model_outage": ("The model's API failed.", "Try again later, and see that this machine can reach it."),
            "no_start": ("The agent didn't start.", "Check the model's name, and the agent's version."),
            "error": ("The agent ended with an error.", "Correct that, and run this again."),
        }[self.result.ending]
        return f"{problem} {self.result.detail}".strip(), fix


def brief_for(player: Player) -> Brief:
    return Brief("developer", player, "You work unattended, so nobody can answer a question.", None, {})


async def play(
    transport: Transport, agent: Agent, launch: Launch, prompt: str, seconds: float, show: Callable[[Entry], None]
) -> Outcome:
    async def end_lingering() -> None:
        await asyncio.sleep(_LINGER_SEC)
        with suppress(SandboxError):
            await transport.stop()

    normalizer, linger = agent.normalizer(), None
    await transport.start(launch, prompt.encode(errors="replace"), seconds)
    try:
        async with aclosing(transport.follow()) as stream:
            async for item in stream:
                for entry in normalizer.flush() if isinstance(item, Exit) else normalizer.feed(item):
                    show(entry)
                if isinstance(item, Exit):
                    return Outcome(normalizer.result(item.code, item.tail), item.timed_out, await transport.metered())
                if normalizer.complete and not linger:
                    linger = asyncio.create_task(end_lingering())
    finally:
        if linger:
            linger.cancel()
    raise SandboxError("the agent's stream ended with no exit status")

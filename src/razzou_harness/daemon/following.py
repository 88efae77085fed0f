"""Follows an agent's output and calls, and ends one that lingers, falls silent or goes in circles."""

import asyncio
from collections.abc import Coroutine
from contextlib import aclosing, suppress
from typing import Any

from razzou_harness.agents.contract import Entry, Normalizer
from razzou_harness.core.records import Failure
from razzou_harness.daemon.calls import Calls
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.stalls import Stalls
from razzou_harness.daemon.transcript import Transcript
from razzou_harness.files import write_atomically
from razzou_harness.sandbox.driver import Call, Exit, SandboxError
from razzou_harness.text import one_line

LINGER_SEC = 10  # for a CLI that has printed its result and doesn't exit
AGAIN_SEC = 10
SAID_CHARS = 4000


class Follower:
    def __init__(
        self, parts: Parts, sandbox: str, normalizer: Normalizer, transcript: Transcript, calls: Calls
    ) -> None:
        self.said = ""  # since its last tool call
        self._calls, self._who = calls, f"The {calls.role.title()}"
        self._parts, self._sandbox, self._normalizer, self._transcript = parts, sandbox, normalizer, transcript
        self._settings = parts.state.design.config.roles.developer
        self._stalls = Stalls(self._settings.max_repeated_failures)
        self._verdict = transcript.folder / "stopped.json"  # on disk, since the next daemon may be the one to ask
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    def stopped_for(self) -> Failure | None:
        with suppress(FileNotFoundError, ValueError):
            return Failure.model_validate_json(self._verdict.read_bytes())
        return None

    async def follow(self, halt: bool) -> Exit:
        self._transcript.rewind()
        try:
            if halt or self.stopped_for:
                self._begin("stop", self._stop(0))
            # A command of the owner's may well work in silence.
            if self._settings.silence_minutes and self._sandbox in self._parts.state.spend.open:
                self._begin("silence", self._await_silence(self._settings.silence_minutes))
            with (self._transcript.folder / "stream.jsonl").open("a+b") as copy:
                copy.seek(0)
                while saved := copy.read(1024 * 1024):
                    self._feed(saved)
                    await asyncio.sleep(0)  # it may be hundreds of megabytes
                async with aclosing(self._parts.driver.follow(self._sandbox, copy.tell())) as stream:
                    async for item in stream:
                        if isinstance(item, Exit):
                            self._keep(self._normalizer.flush())
                            return item
                        if not isinstance(item, Call):
                            copy.write(item)
                            copy.flush()
                            self._feed(item)
                        elif not halt:
                            await self._calls.take(item)
                        await asyncio.sleep(0)  # a flood must not starve the other tasks
        finally:
            for task in self._tasks.values():
                task.cancel()
            await self._calls.close()
        raise SandboxError(f"sandbox {self._sandbox} ended its stream with no exit status")

    def _keep(self, entries: list[Entry]) -> None:
        self._transcript.agent(entries)
        for entry in entries:
            if entry.kind != "notice":
                self.said = f"{self.said}\n{entry.text}"[-SAID_CHARS:].strip() if entry.kind == "text" else ""

    def _feed(self, chunk: bytes) -> None:
        entries = self._normalizer.feed(chunk)
        self._keep(entries)
        if command := self._stalls.repeated(entries):
            times = self._settings.max_repeated_failures
            message = f"{self._who} was stopped after this had failed {times} times: {one_line(command, 300)}"
            self._give_up(Failure(cause="looping", message=message))
        if self._normalizer.complete and "stop" not in self._tasks:
            self._begin("stop", self._stop(LINGER_SEC))

    async def _await_silence(self, minutes: int) -> None:
        async def sign_of_life() -> object:
            """An agent that waits for us isn't silent."""
            return object() if self._calls.busy else await self._parts.driver.metered(self._sandbox)

        await self._stalls.silence(self._parts.clock, minutes * 60, sign_of_life)
        message = f"{self._who} printed nothing for roles.developer.silenceMinutes ({minutes}), and was stopped."
        self._give_up(Failure(cause="silent", message=message))

    def _give_up(self, failure: Failure) -> None:
        if "stop" not in self._tasks:
            write_atomically(self._verdict, failure.model_dump_json().encode())
            self._begin("stop", self._stop(0))

    def _begin(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        self._tasks[name] = asyncio.create_task(work)

    async def _stop(self, delay: float) -> None:
        while True:
            await self._parts.clock.sleep(delay)
            with suppress(SandboxError):
                return await self._parts.driver.stop(self._sandbox)
            delay = AGAIN_SEC

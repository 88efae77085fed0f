"""The daemon's end of machine/functions/worker.py. The process starts when it is first needed."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from razzou_harness.functions import Refused, built_in
from razzou_harness.functions.function import Description
from razzou_harness.functions.signature import Json

Answer = Callable[[str, Json], Awaitable[Any]]
LOAD_SEC = 30
_LINE_BYTES = 32 * 2**20  # the largest result, with every character escaped


class Worker:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._process: asyncio.subprocess.Process | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._end()

    async def describe(self, name: str) -> Description:
        """One of the owner's is asked of the worker, since the daemon imports none of their code."""
        if name in built_in.NAMES:
            return built_in.load(name).describe()
        answer = await self.order({"name": name or " "}, LOAD_SEC, _nothing)
        if "error" in answer:
            raise Refused(answer["error"])
        return Description.model_validate(answer["result"])

    async def names(self) -> list[str]:
        """Of all the functions that this machine has."""
        return [*(await self.order({"name": ""}, LOAD_SEC, _nothing)).get("result", ())]

    async def order(self, order: Json, seconds: float, answer: Answer) -> Json:
        """`{"result"}` or `{"error"}`. `answer` does what the handler asks of the daemon meanwhile."""
        try:
            async with asyncio.timeout(LOAD_SEC):
                await self._start()
            async with asyncio.timeout(seconds):
                said = await self._exchange(order | {"seconds": seconds})
                while "ask" in said:
                    try:
                        reply = {"result": await answer(said["ask"], said["arguments"])}
                    except Refused as refusal:
                        reply = {"error": str(refusal)}
                    said = await self._exchange(reply)
                return said
        except BaseException as error:
            code = await self._end()
            if isinstance(error, TimeoutError):
                return {"error": f"{order['name']} took more than {seconds:g} s, and was stopped."}
            if isinstance(error, _Ended):
                return {"error": f"The process of {order['name']} ended with status {code}, and gave no answer."}
            raise

    async def _start(self) -> None:
        if not self._process:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "razzou_harness.machine.functions.worker", self._root),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                cwd="/",
                limit=_LINE_BYTES,
                start_new_session=True,
            )
            await self._exchange(None)

    async def _exchange(self, message: Json | None) -> Json:
        assert self._process and self._process.stdin and self._process.stdout
        try:
            if message:
                self._process.stdin.write(json.dumps(message).encode() + b"\n")
                await self._process.stdin.drain()
            return dict(json.loads(await self._process.stdout.readline()))
        except (OSError, ValueError):
            raise _Ended from None

    async def _end(self) -> int | None:
        process, self._process = self._process, None
        if not process:
            return None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(TimeoutError):  # something that left the group may hold its pipes
            await asyncio.wait_for(process.wait(), 2)
        return process.returncode


class _Ended(Exception):
    pass


async def _nothing(operation: str, arguments: Json) -> None:
    raise Refused("Nothing can be asked while a function is loaded.")

"""Answers the tool calls of one sandbox."""

import asyncio
import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from razzou_harness.core.events import Event
from razzou_harness.core.state import State
from razzou_harness.core.team.records import SubmissionKind
from razzou_harness.daemon import drafts, submission
from razzou_harness.daemon.functions.caller import Caller
from razzou_harness.daemon.functions.dispatcher import Dispatcher
from razzou_harness.daemon.logs import report
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.transcript import Transcript, read_transcript
from razzou_harness.files import write_atomically
from razzou_harness.functions import built_in
from razzou_harness.sandbox import driver
from razzou_harness.sandbox.tools import reply
from razzou_harness.text import one_line, suggestion
from razzou_harness.tools.registry import TOOLS, Call, Refused, Role, tools_of

AT_ONCE = 2
TOOLS_A_MINUTE = 60
FUNCTIONS_A_MINUTE = 600
MOST_WAITING = 64
AGAIN_SEC = 1
PRINTED_CHARS = 30_000
KEPT_CHARS = 4096  # of a reply, for a replay; a longer one is of a call that reads
_CUT = "The daemon restarted during this call, so it may have taken effect or not. Call again if that does no harm."


class _Envelope(BaseModel):
    tool: str
    args: Any = None


@dataclass(frozen=True)
class Host:
    parts: Parts
    functions: Dispatcher

    @property
    def state(self) -> State:
        return self.parts.state

    def record(self, event: Event) -> None:
        self.parts.journal.record(event)

    async def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        jobs = (self.parts.journal.until(condition), self.parts.clock.sleep(seconds))
        tasks = [asyncio.ensure_future(job) for job in jobs]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        return bool(condition())

    async def save_draft(self, sandbox: str) -> str:
        return await drafts.save(self.parts, sandbox)

    async def read_draft(self, commit: str, path: str) -> bytes | None:
        return (await self.parts.mirror.read([f"{commit}:{path}"]))[0]

    async def submit(self, call: Call, kind: SubmissionKind, summary: str) -> str:
        return await submission.submit(self.parts, call, kind, summary)

    def attempt_log(self, feature: str, attempt: int) -> str:
        return read_transcript(self.parts.project.attempt_folder(feature, attempt))

    async def script(self, code: str) -> str:
        outcome = await self.functions.script(code, PRINTED_CHARS)
        if outcome.error:
            raise Failed(outcome.error, printed=outcome.output)
        return outcome.output or "It printed nothing."


class Failed(Exception):
    """Of a host function or a script. It is no refusal of a decision, which `any_refused` is about."""

    def __init__(self, error: str, **more: str) -> None:
        super().__init__(json.dumps({"error": error, **more}, ensure_ascii=False))


class Calls:
    def __init__(self, parts: Parts, sandbox: str, role: Role, subject: str, folder: Path) -> None:
        self._parts, self._sandbox, self.role, self._subject = parts, sandbox, role, subject
        self._mark = folder / "refused"  # on disk, since the next daemon may be the one to ask
        self._functions = Dispatcher(parts, Caller(role, subject, sandbox))
        self._tasks: dict[str, asyncio.Task[None]] = {}
        # An Architect's calls read its files, and must not overtake each other.
        self._slots = asyncio.Semaphore(1 if role == "architect" else AT_ONCE)
        self._function_slots = asyncio.Semaphore(AT_ONCE)  # apart, so that slow ones hold up no decision
        self._times: deque[float] = deque(maxlen=TOOLS_A_MINUTE)
        self._function_times: deque[float] = deque(maxlen=FUNCTIONS_A_MINUTE)

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    @property
    def any_refused(self) -> bool:
        return self._mark.exists()

    def _refuse(self, why: str) -> tuple[bool, str]:
        if not self.any_refused or self.role == "architect":  # a script's output may not show it
            Transcript(self._mark.parent).note(f"A tool call was refused: {why[:4000]}")
        self._mark.touch()
        return False, why

    async def take(self, call: driver.Call) -> None:
        if call.id in self._tasks:
            return
        now, is_function = self._parts.clock.now(), self._is_function(call)
        times = self._function_times if is_function else self._times
        if len(self._tasks) >= MOST_WAITING // (1 + is_function) or (
            len(times) == times.maxlen and 0 <= now - times[0] < 60
        ):
            why = f"Too many calls: {times.maxlen} a minute are allowed. Wait, and call again."
            refusal = (False, str(Failed(why))) if is_function else self._refuse(why)
            with suppress(driver.SandboxError):
                await reply(self._parts.driver, self._sandbox, call.id, *refusal)
            return
        times.append(now)
        self._tasks[call.id] = asyncio.create_task(self._answer(call, is_function))
        self._tasks[call.id].add_done_callback(lambda _: self._tasks.pop(call.id))

    def _is_function(self, call: driver.Call) -> bool:
        """Those have a rate of their own, so that they can't keep a decision from being heard."""
        named = self._parts.state.design.config.functions.keys() - TOOLS[self.role].keys()
        with suppress(Refused):
            return _opened(call)[0] in {"run_python", *built_in.NAMES, *named}
        return False

    async def close(self) -> None:
        for task in (tasks := [*self._tasks.values()]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _answer(self, call: driver.Call, is_function: bool) -> None:
        try:
            name, arguments = _opened(call)
            if is_function:
                ok, text = await self._once(call.id, name, arguments)
            else:
                ok, text = True, await self.run(call.id, name, arguments)
        except Refused as refusal:
            ok, text = self._refuse(str(refusal))
        except Exception as error:  # whatever an agent sends, only its own call fails
            why = f"The harness failed, and you may try again: {report('answering a tool call', error)}"
            ok, text = self._refuse(why)
        while not self._parts.journal.failure:  # else the next daemon answers
            try:
                await reply(self._parts.driver, self._sandbox, call.id, ok, text)
                break
            except (driver.SandboxError, OSError):
                await self._parts.clock.sleep(AGAIN_SEC)

    async def _once(self, call: str, name: str, arguments: object) -> tuple[bool, str]:
        """What a function does can't be taken back or looked up, so a call that a crash replays isn't made again."""
        (file := self._mark.with_name("calls") / call).parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            ok, text = json.loads(file.read_bytes())
            return ok, text
        write_atomically(file, json.dumps([False, str(Failed(_CUT))]).encode(), sync=True)
        try:
            work = self.run(call, name, arguments) if name == "run_python" else self._function(name, arguments)
            ok, text = True, await work
        except Failed as failure:
            ok, text = False, str(failure)
        except Refused as refusal:
            ok, text = False, str(Failed(str(refusal)))
        if len(text) <= KEPT_CHARS:
            write_atomically(file, json.dumps([ok, text]).encode(), sync=True)
        return ok, text

    async def _function(self, name: str, arguments: object) -> str:
        async with self._function_slots:
            answer = await self._functions.call(name, arguments)
        if "error" in answer:
            raise Failed(answer["error"])
        return json.dumps(answer["result"], ensure_ascii=False)

    async def run(self, call: str, name: str, arguments: object) -> str:
        tools = tools_of(self._parts.state, self.role)
        if name not in tools:
            name, listed = one_line(name, 100), [*tools, *self._functions.granted]
            has = f"{suggestion(name, listed)} It has: {', '.join(listed) or 'none'}."
            raise Refused(f"The {self.role.title()} has no tool {name}.{has}")
        caller = Call(
            Host(self._parts, self._functions), self._sandbox, self.role, self._subject, f"{self._sandbox}/{call}"
        )
        slots = self._function_slots if name == "run_python" else self._slots
        try:
            async with slots, asyncio.timeout(tools[name].limit_sec):
                return await tools[name].run(caller, arguments)
        except TimeoutError:
            raise Refused(f"{name} took more than {tools[name].limit_sec} s, and was given up.") from None


def _opened(call: driver.Call) -> tuple[str, object]:
    if call.body is None:
        raise Refused(f"A call may have {driver.CALL_BYTES // 1024} KiB. Shorten its text.")
    try:
        envelope = _Envelope.model_validate_json(call.body)
    except ValidationError:
        raise Refused('A call must be JSON in UTF-8: {"tool": "<name>", "args": {...}}.') from None
    return envelope.tool, {} if envelope.args is None else envelope.args

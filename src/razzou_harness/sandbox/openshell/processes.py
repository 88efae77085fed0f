"""Commands and agents in an OpenShell sandbox. The gateway can't stop or rejoin an exec, so the guest does that."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from pydantic import TypeAdapter, ValidationError

from razzou_harness.sandbox.driver import CALL_BYTES, FEED_BYTES, Call, Exit, Process, SandboxGone
from razzou_harness.sandbox.guest.calls import is_id
from razzou_harness.sandbox.guest.once.agents import CALLED, SPENT
from razzou_harness.sandbox.guest.once.base import NO_RESULT, SIGNALLED, TIMED_OUT, packed
from razzou_harness.sandbox.guest.runs import STREAM_BYTES, TAIL_BYTES
from razzou_harness.sandbox.openshell.failures import Failed
from razzou_harness.sandbox.openshell.guest import Guest, Reply, command
from razzou_harness.sandbox.openshell.meter import Meter
from razzou_harness.sandbox.openshell.records import Records
from razzou_harness.sandbox.openshell.wire import Json

FOLLOW_SEC = 25  # each stream is this short, so that a dead one is soon noticed
LATE_SEC = 60  # past a deadline by this much, the guest has been stopped or ended
_EXIT = TypeAdapter(Exit)


class Processes:
    def __init__(self, guest: Guest, records: Records, meter: Meter) -> None:
        self._guest, self._records, self._meter = guest, records, meter

    async def _request(self, name: str, process: Process) -> tuple[Json, bytes]:
        record = self._records.read(name, "variables")
        request = {
            "argv": [*process.argv],
            "env": {**record.get("env", {}), **(process.env or {})},
            "aliases": record.get("aliases", {}),
            "timeout": process.timeout_sec,
            "grace": process.grace_sec,
            "stdin": None,
            "watch": bool(process.watch) or None,
            # A restart ends the servers that init.sh left. Once an agent has run, only files count.
            "life": None if self._records.read(name, "agent") else self._records.read(name, "life").get("life"),
        }
        path = f"/tmp/{secrets.token_hex(8)}"
        if process.feed is not None:
            await self._guest.upload(name, path, process.feed)
        elif len(process.stdin) + len(packed(request, b"")) > FEED_BYTES:
            await self._guest.put(name, path, process.stdin)
        else:
            return request, process.stdin
        return request | {"stdin": path}, b""

    async def exec(self, name: str, process: Process) -> Exit:
        """Never twice: after a cut, the caller decides what is safe."""
        request, body = await self._request(name, process)
        began, seconds = time.monotonic(), process.timeout_sec + process.grace_sec + LATE_SEC
        try:
            reply = await self._launch(name, {"op": "exec", **request}, body, seconds, process)
            said = _ending(reply.out)
            if reply.code == NO_RESULT and not said:
                raise Failed("ExecSandbox", "UNAVAILABLE", "the sandbox was restarted, or the exit status lost")
            ended_by_others = not said or (reply.code in SIGNALLED and not said.timed_out)
            if ended_by_others and (await self._guest.once(name, {"op": "ping"}, b"", LATE_SEC)).code:
                raise Failed("guest", "UNAVAILABLE", "the sandbox runs nothing now")
        except Failed as failed:
            await self._guest.recover(name, failed, None)
            raise
        # The status is the gateway's. The rest came through a pipe that the command can reach.
        if said:
            return Exit(reply.code, said.timed_out, said.duration_ms, said.tail)
        tail = (reply.out + reply.errors)[-TAIL_BYTES:].decode(errors="replace")
        return Exit(reply.code or 1, reply.code == TIMED_OUT, int((time.monotonic() - began) * 1000), tail)

    async def _launch(self, name: str, request: Json, body: bytes, seconds: float, process: Process) -> Reply:
        tries = 0
        while True:
            try:
                return await self._guest.once(name, request, body, seconds, watch=process.watch)
            except Failed as failed:
                if not failed.turned_away:
                    raise
                await self._guest.recover(name, failed, tries)
            tries += 1

    async def start(self, name: str, process: Process) -> None:
        # The sandbox knows too, but its agent could make it forget.
        if not self._records.read(name, "agent"):
            request, body = await self._request(name, process)
            terms = self._meter.terms(name)
            monitor = command("metered" if terms else "start")
            await self._guest.ask(name, "start", body, command=monitor, allowance=terms, **request)
            seconds = process.timeout_sec + process.grace_sec
            self._records.write(name, "agent", {"began": time.monotonic(), "seconds": seconds})

    def _overdue(self, name: str) -> bool:
        """By the monotonic clock, which all processes share and which stands still while the machine sleeps."""
        record, now = self._records.read(name, "agent"), time.monotonic()
        if "began" not in record:  # an earlier release's
            return bool(time.time() > record.get("deadline", float("inf")) + LATE_SEC)
        if now < record["began"]:  # a reboot has started the clock again
            self._records.write(name, "agent", record := record | {"began": 0})
        return bool(now - record["began"] > record["seconds"] + LATE_SEC)

    async def follow(self, name: str, offset: int) -> AsyncGenerator[bytes | Call | Exit]:
        tries, told = 0, _Told()
        while True:
            errors, request = b"", {"op": "follow", "offset": offset, "seconds": FOLLOW_SEC}
            try:
                async with aclosing(self._guest.outputs(name, request, b"", FOLLOW_SEC + LATE_SEC)) as outputs:
                    async for kind, data in outputs:
                        if kind == "stdout":
                            if (offset := offset + len(data)) > STREAM_BYTES * 2:
                                raise SandboxGone(f"the agent in sandbox {name} got past its guest")
                            tries = 0
                            yield data
                        elif kind == "stderr":
                            *lines, errors = (errors[-1024 * 1024 :] + data).split(b"\n")
                            for line in lines:
                                if line.startswith(SPENT):
                                    self._meter.hear(name, line.removeprefix(SPENT))
                                elif (call := _call(line)) and told.is_news(call):
                                    yield call
                        elif data:
                            rpc = "ExecSandbox" if data == NO_RESULT else "guest"
                            raise Failed(rpc, "ABORTED", f"following the agent ended with status {data}")
            except Failed as failed:
                if failed.heard and not self._overdue(name):  # a silent agent outlasts any number of cuts too
                    tries = 0
                await self._guest.recover(name, failed, tries)
                tries += 1
                continue
            tries = 0
            if ending := _ending(errors):
                yield ending
                return
            if errors.endswith(b"null"):
                yield Exit(SIGNALLED[1], False, 0, "", cut=True)
                return
            if self._overdue(name):
                yield Exit(TIMED_OUT, True, 0, "")
                return


class _Told:
    """The calls that were last heard of. Each new stream names all that still wait."""

    def __init__(self) -> None:
        self._ids: dict[str, bool] = {}

    def is_news(self, call: Call) -> bool:
        known = self._ids.pop(call.id, False)
        self._ids[call.id] = True
        if len(self._ids) > 1024:
            del self._ids[next(iter(self._ids))]
        return not known


def _call(line: bytes) -> Call | None:
    """Sandboxed code can write to the guest's stderr too."""
    with suppress(ValueError):
        key, text = line.removeprefix(CALLED).decode().split(" ")
        if line.startswith(CALLED) and is_id(key):
            return Call(key, None if text == "-" or len(text) > 2 * CALL_BYTES else bytes.fromhex(text))
    return None


def _ending(text: bytes) -> Exit | None:
    with suppress(ValidationError):
        ending = _EXIT.validate_json(text)
        return Exit(ending.code, ending.timed_out, ending.duration_ms, ending.tail[-TAIL_BYTES:])
    return None

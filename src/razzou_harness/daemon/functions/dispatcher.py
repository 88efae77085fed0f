"""Every call of a host function passes here: it is checked, logged, and only then run."""

import json
import keyword
import re
import secrets
import time
from collections import defaultdict, deque
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from razzou_harness.core import functions as events
from razzou_harness.daemon.functions import operations
from razzou_harness.daemon.functions.caller import Caller
from razzou_harness.daemon.functions.paying import Purse
from razzou_harness.daemon.functions.worker import Worker
from razzou_harness.daemon.logs import report
from razzou_harness.daemon.parts import Parts
from razzou_harness.design.config import ScriptsConfig
from razzou_harness.functions import Refused, built_in
from razzou_harness.functions.function import NAME, Description, size_of
from razzou_harness.functions.policy import Limits
from razzou_harness.functions.signature import Json
from razzou_harness.text import listing, one_line
from razzou_harness.tools.grants import grants_of, limits_of

if TYPE_CHECKING:
    from razzou_harness.tools.interpreter import Outcome

LOGGED_CHARS = 500
REFUSALS_A_MINUTE = 20  # that are logged; a loop must not fill the disk


class Dispatcher:
    """Each caller has one, which keeps its call rates and its purse."""

    def __init__(self, parts: Parts, caller: Caller) -> None:
        self._parts, self._caller, self._purse = parts, caller, Purse(parts, caller)
        self._times: dict[str, deque[float]] = defaultdict(deque)

    @property
    def granted(self) -> list[str]:
        return [*grants_of(self._parts.state.design.config, self._caller.role)]

    async def call(self, name: str, arguments: object) -> Json:
        """`{"result"}` or `{"error"}`."""
        async with Worker(self._parts.project.root) as worker:
            return await self._call(worker, name, [], arguments)

    async def script(self, code: str, most_chars: int) -> "Outcome":
        """A built-in that the caller lacks can be named too, so that its refusal says why."""
        from razzou_harness.tools import interpreter  # slow to import

        async def call(name: str, positional: list[object], keywords: dict[str, object]) -> object:
            answer = await self._call(worker, name, positional, keywords)
            return answer.get("result", answer)

        state = self._parts.state
        limits = state.design.config.scripts if state.loaded else ScriptsConfig()
        async with Worker(self._parts.project.root) as worker:
            names = self.granted if self._caller.sandbox else await worker.names()
            usable = (name for name in names if re.fullmatch(NAME, name) and not keyword.iskeyword(name))
            return await interpreter.run(code, {*built_in.NAMES, *usable}, call, limits, most_chars)

    async def _call(self, worker: Worker, name: str, positional: list[object], keywords: object) -> Json:
        caller, record = self._caller, self._parts.journal.record
        who = {"function": one_line(name, 60), "role": caller.role, "subject": caller.subject}
        try:
            description, limits = await self._admit(worker, name)
            arguments = _named(description, positional, keywords)
            if size_of(arguments) > (most := int(limits.least("max_bytes"))):
                raise Refused(f"The arguments of {name} may have {most:,} bytes.")
            if not self._in_rate(name, rate := int(limits.least("calls_per_minute"))):
                raise Refused(f"{name} may be called {rate} times a minute. Call it again in a minute.")
        except Exception as error:  # whatever goes wrong with a check, the call isn't made
            why = str(error) if isinstance(error, Refused) else report(f"admitting a call of {who['function']}", error)
            if self._in_rate("", REFUSALS_A_MINUTE):
                record(events.CallRefused(**who, error=one_line(why, LOGGED_CHARS)))
            return {"error": why}
        number, began = secrets.token_hex(6), time.monotonic()
        shown = one_line(json.dumps(arguments, ensure_ascii=False)[: 4 * LOGGED_CHARS], LOGGED_CHARS)
        record(events.Called(id=number, arguments=shown, **who))
        answer: Json = {"error": "Its caller ended, or the daemon did."}
        order = {"name": name, "arguments": arguments, "role": caller.role, "subject": caller.subject}
        try:
            async with self._purse.call(limits) as tab:
                asked = partial(operations.perform, self._parts, caller, limits, tab)
                answer = await worker.order(order | {"grant": vars(limits.grant)}, limits.least("timeout_sec"), asked)
        except Exception as error:
            answer = {"error": f"The harness failed: {report(f'calling {name}', error)}"}
        finally:
            failure = one_line(answer["error"], LOGGED_CHARS) if "error" in answer else None
            took = round((time.monotonic() - began) * 1000)
            with suppress(Exception):  # the log may be closed, as the daemon ends
                record(events.Returned(id=number, function=name, duration_ms=took, error=failure))
        return answer

    async def _admit(self, worker: Worker, name: str) -> tuple[Description, Limits]:
        role, grant, shown = self._caller.role, None, one_line(name, 60)
        if role != "owner" and not (grant := grants_of(self._parts.state.design.config, role).get(name)):
            has, fix = listing(self.granted, 40) or "none", "`functions` in harness/config.json gives one"
            raise Refused(f"The {role.title()} has no grant of {shown}: {fix}. It has: {has}.")
        description = await worker.describe(name)
        if role not in description.policy.roles:
            raise Refused(
                f"{name} isn't for the {role}: the roles of its policy, in {description.source}, don't name that."
            )
        return description, limits_of(description.policy, grant)

    def _in_rate(self, name: str, a_minute: int) -> bool:
        times, now = self._times[name], time.monotonic()
        while times and now - times[0] >= 60:
            times.popleft()
        if len(times) >= a_minute:
            return False
        times.append(now)
        return True


def _named(description: Description, positional: list[object], keywords: object) -> Json:
    names = [*description.listing["inputSchema"].get("properties", {})]
    if not isinstance(keywords, dict):
        raise Refused(f"The arguments must be a JSON object. It is called like {description.usage}.")
    if len(positional) > len(names) or keywords.keys() & names[: len(positional)]:
        raise Refused(f"That is an argument too many, or one given twice. It is called like {description.usage}.")
    return dict(zip(names, positional, strict=False)) | keywords

"""The owner's script, and their call of one function."""

import asyncio
import json

from razzou_harness.api import requests
from razzou_harness.daemon.functions.caller import Caller
from razzou_harness.daemon.functions.dispatcher import Dispatcher
from razzou_harness.daemon.parts import Parts
from razzou_harness.errors import InvalidInput

PRINTED_CHARS = 4_000_000
_running: dict[str, "asyncio.Task[object] | None"] = {}


async def answer(parts: Parts, request: requests.Script | requests.CallFunction | requests.StopScript) -> str:
    if isinstance(request, requests.StopScript):
        if task := _running.get(request.id):
            task.cancel()
        return "Stopped."
    _running[request.id] = asyncio.current_task()
    try:
        dispatcher = Dispatcher(parts, Caller())
        if isinstance(request, requests.CallFunction):
            return json.dumps(await dispatcher.call(request.name, _parsed(request.arguments)))
        outcome = await dispatcher.script(request.code, PRINTED_CHARS)
        if "scripts." in outcome.error and not parts.state.loaded:
            outcome = outcome._replace(error=f"{outcome.error}\nThat is the default, as no valid config is committed.")
        return json.dumps(outcome._asdict())
    finally:
        _running.pop(request.id, None)


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        raise InvalidInput("arguments: that is no JSON.") from None

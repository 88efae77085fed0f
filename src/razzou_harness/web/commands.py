"""Passes the page's commands to the control API, which alone decides on them."""

import asyncio
import json

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from razzou_harness.api import client
from razzou_harness.api.project import Project
from razzou_harness.api.reader import Json
from razzou_harness.api.requests import ERRORS, PUBLIC, SetMode
from razzou_harness.api.requests import Request as Command
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import printable

_BODY_BYTES = 1024 * 1024
_CAPS = "/v1/caps"  # takes the words of `harness sandboxes caps`
_GONE = "The daemon doesn't answer. `harness up` starts it."


async def answer(project: Project, request: Request) -> Response:
    path = f"/v1/{request.path_params['name']}"
    if path not in ((*PUBLIC, _CAPS) if request.method == "POST" else ("/v1/status", "/v1/openapi.json")):
        return JSONResponse({"error": "The control API has no such route."}, 404)
    try:
        body = await _body(request) if request.method == "POST" else None
        return Response(json.dumps(await asyncio.to_thread(_call, project, path, body)), media_type="application/json")
    except HarnessError as error:
        code = next(code for code, kind in ERRORS.items() if isinstance(error, kind))
        return JSONResponse({"error": printable(str(error))}, code)


async def _body(request: Request) -> Json:
    data = b""
    async for part in request.stream():
        if len(data := data + part) > _BODY_BYTES:
            raise InvalidInput("That is over 1 MB. Commit it as a file, and name that file.")
    try:
        return {**json.loads(data)}
    except (ValueError, TypeError, RecursionError):
        raise InvalidInput("The body is no JSON object.") from None


def _call(project: Project, path: str, body: Json | None) -> Json:
    """For two routes the command line does more than ask the daemon, and so the page does the same."""
    if body is not None and path == _CAPS:
        from razzou_harness.app.sandboxes import Sandboxes

        given = {flag: str(body[flag]) for flag in ("cpus", "memory", "processes") if body.get(flag)}
        try:
            _send(project, Sandboxes(project).caps_request(given, clear=True))
        except InvalidInput as error:
            raise InvalidInput(str(error).removeprefix("--")) from None
        return {"message": "The caps are set for new sandboxes. Running ones keep theirs."}
    if body and path == "/v1/setmode" and body.get("mode") in ("manual", "swarm"):
        from razzou_harness.app.mode import switch

        said: list[str] = []

        def send(request: SetMode) -> None:
            said.append(_send(project, request))

        switch(project.root, body["mode"], send, said.append)
        return {"message": "\n".join(said)}
    if (reply := client.call(project, "GET" if body is None else "POST", path, body)) is None:
        raise HarnessError(_GONE)
    return reply


def _send(project: Project, command: Command) -> str:
    if (message := client.send(project, command)) is None:
        raise HarnessError(_GONE)
    return message

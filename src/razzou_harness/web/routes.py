"""The dashboard's addresses. A page's own address is also the WebSocket that sends it anew when it changes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import distribution

from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.web import commands, diffs, terminals, transcripts
from razzou_harness.web.history import History
from razzou_harness.web.markup import render
from razzou_harness.web.pages import PAGES, Page

_FOLLOW_SEC = 0.1


def application(history: History) -> Starlette:
    routes: list[BaseRoute] = [
        Route("/v1/{name}", partial(commands.answer, history.project), methods=["GET", "POST"]),
        Route("/diff/{kind}/{key:path}", partial(_diff, history)),
        Route("/lines/{name:path}", partial(_earlier_lines, history)),
        WebSocketRoute("/lines/{name:path}", partial(_while_open, partial(_new_lines, history))),
        WebSocketRoute("/pty/{kind}/{name}", partial(_terminal, history)),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
        Mount("/xterm", StaticFiles(directory=_xterm(), check_dir=False)),
    ]
    for path, page in PAGES.items():
        routes.append(Route(path, partial(_page, history, page)))
        routes.append(WebSocketRoute(path, partial(_while_open, partial(_keep_current, history, page))))
    return Starlette(routes=routes, exception_handlers={500: partial(_fault, history)})


async def _fault(history: History, request: Request, error: Exception) -> Response:
    fault = f"This is a fault in the harness; {history.project.dashboard_log} has the details. The daemon goes on."
    return PlainTextResponse(str(error) if isinstance(error, HarnessError) else fault, 500)


def _xterm() -> str:
    return str(distribution("nicegui").locate_file("nicegui/elements/xterm/dist"))


def _framed(history: History, template: str, tab: str, **values: object) -> str:
    return render(template, history=history, status=history.status, tab=tab, now=time.time(), **values)


async def _draw(history: History, page: Page, request: HTTPConnection) -> tuple[str, int]:
    history.catch_up()
    live = {"live": ""} if isinstance(request, WebSocket) else {}
    try:
        values = await page.values(history, {**request.query_params, **request.path_params, **live})
    except HarnessError as error:
        code = 404 if isinstance(error, InvalidInput) else 503
        return _framed(history, "problem", page.tab, message=str(error)), code
    return _framed(history, page.values.__name__, page.tab, **values), 200


async def _page(history: History, page: Page, request: Request) -> Response:
    return HTMLResponse(*await _draw(history, page, request))


async def _keep_current(history: History, page: Page, socket: WebSocket) -> None:
    shown = ""
    while True:
        changed, began = history.changed, time.monotonic()
        html, _ = await _draw(history, page, socket)
        if html != shown:
            await socket.send_text(shown := html)
        await asyncio.sleep(max(page.least_sec, time.monotonic() - began))  # the agents keep half of the core
        with suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), page.most_sec)


async def _while_open(sending: Callable[[WebSocket], Awaitable[None]], socket: WebSocket) -> None:
    await socket.accept()
    sender, closed = asyncio.ensure_future(sending(socket)), asyncio.ensure_future(socket.receive())
    try:
        await asyncio.wait([sender, closed], return_when=asyncio.FIRST_COMPLETED)
        if not closed.done():
            with suppress(WebSocketDisconnect, HarnessError):
                sender.result()
    finally:
        sender.cancel()
        closed.cancel()


def _offset(request: HTTPConnection) -> int:
    text = request.query_params.get("at", "")
    return int(text) if text.isdecimal() and len(text) < 13 else 0


async def _earlier_lines(history: History, request: Request) -> Response:
    history.catch_up()
    try:
        file = transcripts.file_of(history, request.path_params["name"])
    except InvalidInput as error:
        return HTMLResponse(render("remark", message=str(error)), 404)
    return HTMLResponse(render("lines", piece=transcripts.before(file, _offset(request))))


async def _new_lines(history: History, socket: WebSocket) -> None:
    history.catch_up()
    file, at = transcripts.file_of(history, socket.path_params["name"]), _offset(socket)
    while True:
        if (piece := transcripts.after(file, at)).end > at:
            await socket.send_text(render("lines", piece=piece))
        at = piece.end
        await asyncio.sleep(_FOLLOW_SEC)


async def _diff(history: History, request: Request) -> Response:
    history.catch_up()
    try:
        values = await asyncio.to_thread(diffs.values, history.project, history.status, **request.path_params)
    except HarnessError as error:
        return HTMLResponse(render("remark", message=str(error)), 404)
    return HTMLResponse(render("diff", **values))


async def _terminal(history: History, socket: WebSocket) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect, RuntimeError):  # the page has left
        if socket.path_params["kind"] in terminals.COMMANDS:
            await terminals.relay(socket, history.project, **socket.path_params)
        await socket.close()

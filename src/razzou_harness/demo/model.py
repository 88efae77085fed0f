"""A model server that speaks the Anthropic Messages API and answers from a script."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]

REPORT_TOOL = "StructuredOutput"  # the tool that Claude Code offers when it is given a report schema


@dataclass(frozen=True)
class Request:
    """One call of the Messages API."""

    headers: dict[str, str]  # names in lower case
    body: Json

    @property
    def text(self) -> str:
        """All the text of the system prompt and the messages, tool results included."""
        return "\n".join(_texts([self.body.get("system"), self.body.get("messages")]))

    @property
    def task(self) -> str:
        """The first user message, without the reminders that Claude Code puts around it."""
        texts = _texts(self._messages("user")[:1])
        return "\n".join(text for text in texts if not text.startswith("<system-reminder>"))

    @property
    def turn(self) -> int:
        """How many replies the conversation already holds."""
        return len(self._messages("assistant"))

    def _messages(self, role: str) -> list[Json]:
        return [message for message in self.body.get("messages", []) if message["role"] == role]


def _texts(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _texts(part)
    elif isinstance(content, dict):
        yield from _texts(content.get("text", content.get("content")))


@dataclass
class Reply:
    """A message, or with `error` an HTTP failure. The functions below build them."""

    content: list[Json] = field(default_factory=list)
    status: int = 200
    error: Json | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    # Called once the first events are out. It may block to hold the reply, or raise ConnectionError to cut it.
    midway: Callable[[], object] | None = None


Script = Callable[[Request], Reply]


def say(text: str) -> Reply:
    return Reply([{"type": "text", "text": text}])


def tool(name: str, input: Json, text: str = "") -> Reply:
    remark = say(text).content if text else []
    return Reply([*remark, {"type": "tool_use", "name": name, "input": input}])


def bash(command: str, text: str = "") -> Reply:
    return tool("Bash", {"command": command}, text)


def report(summary: str, outcome: str = "done") -> Reply:
    return tool(REPORT_TOOL, {"outcome": outcome, "summary": summary})


def http_error(status: int, type: str, message: str, headers: Mapping[str, str] | None = None) -> Reply:
    return Reply(status=status, error={"type": type, "message": message}, headers=headers or {})


def steps(*replies: Reply) -> Script:
    """Gives each conversation these replies in order, and then ends its turn."""
    return lambda request: replies[request.turn] if request.turn < len(replies) else say("That is all.")


class ScriptedModel:
    """Serves `script` on a free loopback port while its `with` block runs."""

    url: str

    def __init__(self, script: Script) -> None:
        self.requests: list[Request] = []
        self._script = script
        self._failures: list[Exception] = []

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        if self._failures:
            raise self._failures[0]

    def _answer(self, request: Request) -> Reply:
        self.requests.append(request)
        try:
            return self._script(request)
        except Exception as error:
            self._failures.append(error)
            # Clients retry a 5xx for minutes, but give up on a 400.
            return http_error(400, "invalid_request_error", f"The script failed: {error!r}")

    def _hold(self, reply: Reply) -> None:
        try:
            if reply.midway:
                reply.midway()
        except ConnectionError:
            raise
        except Exception as error:
            self._failures.append(error)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # a swarm connects all at once

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # either side may hang up in mid-reply
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the owner's terminal clean."""

    def do_GET(self) -> None:
        """Claude Code asks for its organisation's settings, and retries anything but a 404 for 18 s."""
        self._refuse(http_error(404, "not_found_error", "Only /v1/messages is scripted."))

    def do_POST(self) -> None:
        raw = self._read_body()
        if self.path.partition("?")[0] != "/v1/messages":
            return self._refuse(http_error(404, "not_found_error", "Only /v1/messages is scripted."))
        try:
            body = dict(json.loads(raw))
        except (ValueError, TypeError):
            return self._refuse(http_error(400, "invalid_request_error", "The body is not a JSON object."))
        reply = self.server.model._answer(Request({k.lower(): v for k, v in self.headers.items()}, body))
        if reply.error:
            return self._refuse(reply)
        message = _message(reply, body.get("model"), len(raw))
        if body.get("stream"):
            return self._send(reply, "text/event-stream", *_stream(message))
        whole = json.dumps(message).encode()
        return self._send(reply, "application/json", whole[:1], whole[1:])

    def _read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(chunks)

    def _refuse(self, reply: Reply) -> None:
        whole = json.dumps({"type": "error", "error": reply.error}).encode()
        self._send(reply, "application/json", whole[:1], whole[1:])

    def _send(self, reply: Reply, content_type: str, opening: bytes, rest: bytes) -> None:
        self.send_response(reply.status)
        for name, value in {"Content-Type": content_type, "Transfer-Encoding": "chunked", **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(opening), opening))
        self.server.model._hold(reply)
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(rest), rest))


def _message(reply: Reply, model: object, request_bytes: int) -> Json:
    content = [
        {**block, "id": f"toolu_{uuid.uuid4().hex[:24]}"} if block["type"] == "tool_use" else block
        for block in reply.content
    ]
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if any("id" in block for block in content) else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": request_bytes // 4, "output_tokens": len(json.dumps(content)) // 4},
    }


def _stream(message: Json) -> tuple[bytes, bytes]:
    """The message as server-sent events: those that open it, and the rest."""
    usage = message["usage"]
    empty: Json = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events = [_event("message_start", message=empty)]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            _event("content_block_start", index=index, content_block=start),
            _event("content_block_delta", index=index, delta=delta),
            _event("content_block_stop", index=index),
        ]
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events += [
        _event("message_delta", delta=stop, usage={"output_tokens": usage["output_tokens"]}),
        _event("message_stop"),
    ]
    return b"".join(events[:2]), b"".join(events[2:])


def _event(type: str, **fields: object) -> bytes:
    return f"event: {type}\ndata: {json.dumps({'type': type, **fields})}\n\n".encode()

"""One call of a model, by Anthropic's Messages API or OpenAI's Responses or Chat Completions: what it costs. Pure."""

import re
from typing import Any

from razzou_harness.sandbox.local.proxy.outline import Outline
from razzou_harness.spend.rates import NOTHING, SEARCH_USD, as_anthropic, charge, count, names_of, pick, rate_of

Json = dict[str, Any]

METERED = re.compile(r"(/v1)?/(messages|responses|responses/compact|chat/completions)")
FREE = re.compile(r"(/v1)?/(messages/count_tokens|responses/input_tokens)")
_OUTPUT_LIMITS = ("max_tokens", "max_output_tokens", "max_completion_tokens")
ASKED = ("model", "stream", "stream_options", "background", "speed", "service_tier", "n", *_OUTPUT_LIMITS)
_ANSWERED = ("type", "model", "usage", "service_tier", "error")
_LAST_EVENTS = ("message_delta", "response.completed", "response.incomplete", "response.failed")
_TEXT = re.compile(rb'"(?:text|thinking|partial_json|delta|content|arguments)": ?"([^"\\]*+(?:\\.[^"\\]*+)*)')
# OpenAI bills its own tools by the call, and leaves them out of the usage. An image's fee is that of a dear one.
_FEES = {b"web_search": SEARCH_USD, b"file_search": 0.0025, b"code_interpreter": 0.03, b"image_generation": 0.25}
_TOOL_EVENT = re.compile(rb'"type": ?"response\.(\w+)_call\.completed"')
_TOOL_ITEM = re.compile(rb'"type": ?"(\w+)_call"')
_OWNERS_LIMIT = "You have reached your specified API usage limits"

_MOST_INPUT, _MOST_OUTPUT = 1_000_000, 128_000
_BYTES_PER_TOKEN = 3
_TOKENS_PER_SECOND = 100  # of thinking, which a stream doesn't show
_LONGEST_LIMIT_SECONDS = 32 * 24 * 3600


class Call:
    def __init__(self, table: Json, path: str, asked: Outline, size: int) -> None:
        self.status = 0
        self._reported = self._failed = False  # the API has said what it cost, or ended its stream with an error
        self._table, self._asked, self._repeated = table, asked.members, asked.repeated
        self._chat = path.endswith("completions")
        self._input = min(size // _BYTES_PER_TOKEN, _MOST_INPUT)
        limit = max(count(self._asked, name) for name in _OUTPUT_LIMITS)
        self._most_output = min(limit or _MOST_OUTPUT, _MOST_OUTPUT) * max(count(self._asked, "n"), 1)
        self._headers: dict[bytes, bytes] = {}
        self._streamed = False
        self._event = Outline(_ANSWERED, ("message", "response"))
        self._said: Json = {}
        self._usage: Json = {}
        self._text_bytes, self._fees = 0, 0.0

    @property
    def complete(self) -> bool:
        return self._reported or self._failed

    def flaw(self) -> str | None:
        """Why its reply wouldn't say what it cost."""
        if self._repeated or not isinstance(self._asked.get("model"), str):
            return "is not plain JSON that names one model"
        if self._asked.get("background"):
            return "runs in the background"
        if self._chat and self._asked.get("stream") and pick(self._asked, "stream_options.include_usage") is not True:
            return "streams without stream_options.include_usage"
        return None

    def is_ordinary(self, model: str) -> bool:
        """Whether it asks for this model, and for no service that has limits of its own."""

        def known_as(name: str) -> str:
            return str((rate_of(self._table, name) or {}).get("name") or names_of(self._table, name)[-1])

        usual = all(self._asked.get(key) in (None, "auto", "default", "standard") for key in ("speed", "service_tier"))
        return usual and not self.flaw() and known_as(self._asked["model"]) == known_as(model)

    def begin(self, status: int, headers: dict[bytes, bytes]) -> None:
        self.status, self._headers = status, headers
        self._streamed = b"event-stream" in headers.get(b"content-type", b"").lower()

    def feed(self, data: bytes) -> None:
        self._text_bytes += sum(map(len, _TEXT.findall(data)))
        self._fees += sum(_FEES.get(tool, 0) for tool in (_TOOL_EVENT if self._streamed else _TOOL_ITEM).findall(data))
        *lines, rest = data.split(b"\n") if self._streamed else [data]
        for line in lines:
            self._event.feed(line)
            self.end_event()
        self._event.feed(rest)

    def end_event(self) -> None:
        said, self._event = self._event.members, Outline(_ANSWERED, ("message", "response"))
        self._said |= {key: value for key, value in said.items() if value}
        self._failed |= self._streamed and (said.get("type") in ("error", "response.failed") or bool(said.get("error")))
        if isinstance(usage := said.get("usage"), dict):
            self._usage |= {key: value for key, value in usage.items() if value}  # later events give totals
            if any(name in usage for name in ("output_tokens", "completion_tokens")):
                self._reported |= not self._streamed or self._chat or said.get("type") in _LAST_EVENTS

    def cost(self, seconds: float, *, abandoned: bool = False) -> Json:
        """Until it is complete, an estimate. An API can't tell that a reply which isn't streamed was `abandoned`."""
        if self.status >= 300:
            return NOTHING
        usage = as_anthropic(self._usage)
        if self._failed and not self._reported:
            received = min(self._text_bytes // _BYTES_PER_TOKEN, self._most_output)
            usage["output_tokens"] = count(usage, "output_tokens") + received
        elif not self.complete:
            output = max(self._text_bytes // _BYTES_PER_TOKEN, int(seconds * _TOKENS_PER_SECOND))
            unwatched = self._asked.get("background") or (abandoned and self._asked.get("stream") is not True)
            usage["output_tokens"] = self._most_output if unwatched else min(output, self._most_output)
            if not self._usage:
                usage |= {"input_tokens": self._input, "speed": self._asked.get("speed")}
        return self._charge(usage)

    def worst_cost(self, *, full_context: bool = False) -> Json:
        usage = {"input_tokens": _MOST_INPUT if full_context else self._input, "output_tokens": self._most_output}
        return self._charge(usage | {"speed": self._asked.get("speed")})

    def _charge(self, usage: Json) -> Json:
        service = (self._said if self.complete else self._asked).get("service_tier")
        cost = charge(self._table, usage, [self._said.get("model"), self._asked.get("model")], service)
        return cost | {"usd": cost["usd"] + self._fees}

    def answer(self, now: float) -> tuple[str | None, float | None]:
        """A usage limit and when it lifts, or an overloaded API."""
        error = self._said.get("error")
        kinds = (pick(error, "type"), pick(error, "code"))
        if self.status == 429 and self._headers.get(b"anthropic-ratelimit-unified-status") == b"rejected":
            header = self._headers.get(b"anthropic-ratelimit-unified-reset", b"")[:12]
            reset = int(header) if header.isdigit() else None
        elif self.status == 429 and "usage_limit_reached" in kinds:
            reset = pick(error, "resets_at")
        elif self.status == 400 and _is_owners_limit(pick(error, "message")):
            reset = None
        else:
            failing = self.status == 429 or self.status >= 500
            overloaded = failing or "overloaded_error" in kinds or "server_is_overloaded" in kinds
            return "overloaded" if overloaded else None, None
        believable = isinstance(reset, int | float) and 1e9 < reset < now + _LONGEST_LIMIT_SECONDS
        return "usage_limit", reset if believable else None


def _is_owners_limit(message: object) -> bool:
    """Only its text tells. A complaint about a field starts with that field's name, which the agent chose, and ": "."""
    return isinstance(message, str) and message.startswith(_OWNERS_LIMIT) and ": " not in message

"""Anthropic's Messages and OpenAI's Chat Completions: a request's body, and what a reply says."""

from typing import Any, NamedTuple

from razzou_harness.functions.built_in._hits import first
from razzou_harness.functions.signature import Json


class Answer(NamedTuple):
    text: str | None  # None if the reply has another shape
    usage: Json | None  # as its vendor spells it; None if the reply doesn't tell
    stop: str  # as Anthropic spells it


def messages_body(prompt: str, system: str | None) -> Json:
    return {"messages": [{"role": "user", "content": prompt}]} | ({"system": system} if system else {})


def chat_body(prompt: str, system: str | None) -> Json:
    said = (("system", system), ("user", prompt))
    return {"messages": [{"role": role, "content": content} for role, content in said if content]}


def of_messages(body: Json) -> Answer:
    usage = _usage(body, "input_tokens", "output_tokens")
    return Answer(_text(body.get("content")), usage, str(body.get("stop_reason")))


def of_chat(body: Json) -> Answer:
    choices, usage = body.get("choices"), _usage(body, "prompt_tokens", "completion_tokens")
    choice = choices[0] if isinstance(choices, list) and choices else None
    if not (isinstance(choice, dict) and isinstance(message := choice.get("message"), dict)):
        return Answer(None, usage, "")
    if refusal := first(message, "refusal"):
        return Answer(str(refusal), usage, "refusal")
    stop = str(choice.get("finish_reason"))
    stop = {"length": "max_tokens", "content_filter": "refusal"}.get(stop, stop)
    return Answer(_text(message.get("content") or ""), usage, stop)


def _text(content: Any) -> str | None:
    """A model that thinks puts other blocks first."""
    if isinstance(content, list):
        texts = (block.get("text") for block in content if isinstance(block, dict) and block.get("type") == "text")
        return "".join(each for each in texts if isinstance(each, str))
    return content if isinstance(content, str) else None


def _usage(body: Json, *names: str) -> Json | None:
    """Counts that are missing or all zero must not make a call free."""
    counts = [count for name in names if isinstance(count := first(body, f"usage.{name}"), int)]
    return body["usage"] if len(counts) == len(names) and max(counts) > 0 else None

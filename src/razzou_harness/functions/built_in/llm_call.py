from contextlib import suppress
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from razzou_harness.functions import Context, Policy, Refused, Reply, function
from razzou_harness.functions.built_in import _models
from razzou_harness.functions.built_in._hits import first, listed, unexpected
from razzou_harness.functions.context import Unsent, key_command
from razzou_harness.functions.policy import EVERYONE
from razzou_harness.functions.signature import Json, text
from razzou_harness.text import listing, one_line


class Backend(NamedTuple):
    host: str
    path: str
    model: str | None
    limit: str = "max_tokens"


BACKENDS = {
    "anthropic": Backend("api.anthropic.com", "/v1/messages", "claude-haiku-5-5"),
    "openai": Backend("api.openai.com", "/v1/chat/completions", "gpt-6-luna", "max_completion_tokens"),
    "openrouter": Backend("openrouter.ai", "/api/v1/chat/completions", "anthropic/claude-haiku-5.5"),
    "local": Backend("local-model.invalid", "/v1/chat/completions", None),
}
_HOSTS = tuple(backend.host for backend in BACKENDS.values())
_FRAMING_TOKENS = 200  # that a vendor puts around the messages


@function(
    Policy(roles=EVERYONE, hosts=_HOSTS, keys=_HOSTS, calls_per_minute=30, max_bytes=2**19, timeout_sec=300, usd=1)
)
def llm_call(
    context: Context,
    prompt: Annotated[str, text(400_000)],
    model: Annotated[str, text(200)] | None = None,
    max_tokens: Annotated[int, Field(ge=1, le=16_000)] = 1000,
    system: Annotated[str, text(100_000, 0)] | None = None,
    temperature: Annotated[float, Field(ge=0, le=2)] = 0,
    backend: Literal["anthropic", "openai", "openrouter", "local"] = "anthropic",
) -> str:
    """Asks a model once, with no tools or memory, and returns its text. It costs money, which counts toward the caps.
    `model` is the backend's own name for one; the default is a small, cheap one, or the only one of the owner's `local`
    server. A model's thinking counts toward `max_tokens`, and a reply that is cut off is an error. `temperature` is
    left out for a model that refuses it."""
    to, anthropic = BACKENDS[backend], backend == "anthropic"
    if anthropic and temperature > 1:
        raise Refused("temperature: Anthropic takes 0 to 1.")
    headers = _headers(context, backend)
    model = model or to.model or _only_model(context, to.host, headers)
    body = (_models.messages_body if anthropic else _models.chat_body)(prompt, system)
    body |= {"model": model, to.limit: max_tokens, "temperature": temperature}
    most_input = len(f"{prompt}{system or ''}".encode()) + _FRAMING_TOKENS  # no token is shorter than a byte
    context._ask("reserve", model=model, host=to.host, input_tokens=most_input, output_tokens=max_tokens)
    reply = _send(context, f"https://{to.host}{to.path}", headers, body)
    if 300 <= reply.status < 500 and reply.status != 408:  # a request that timed out may have been worked on
        context._ask("charge", usage={}, model=None)
    if not isinstance(said := _checked(context, reply, headers).json(), dict):
        raise unexpected(reply, "message")
    answer = (_models.of_messages if anthropic else _models.of_chat)(said)
    if answer.usage:
        context._ask("charge", usage=answer.usage, model=said["model"] if isinstance(said.get("model"), str) else None)
    return _whole(answer, reply, model, max_tokens)


def _headers(context: Context, backend: str) -> dict[str, str]:
    host = BACKENDS[backend].host
    if backend == "local":
        with suppress(Refused):
            return {"authorization": f"Bearer {context.key(host)}"}
        return {}
    key = context.key(host)
    if backend != "anthropic":
        return {"authorization": f"Bearer {key}"}
    if key.startswith("sk-ant-oat"):
        raise Refused(
            f"What is stored for {host} is a Claude subscription's token, which can't call the API. "
            f"The owner stores an API key with: {key_command(host)}"
        )
    return {"x-api-key": key, "anthropic-version": "2023-06-01"}


def _only_model(context: Context, host: str, headers: dict[str, str]) -> str:
    reply = context.request("GET", f"https://{host}/v1/models", headers=headers, check=False)
    names = [str(name) for each in listed(_checked(context, reply, headers), "data") if (name := first(each, "id"))]
    if len(names) != 1:
        raise Refused(f"model: name one of the local server's. It has: {listing(names, 20) or 'none'}.")
    return names[0]


def _send(context: Context, url: str, headers: dict[str, str], body: Json) -> Reply:
    """Which models refuse which parameter changes with each release, so their own word decides. A 400 costs nothing."""
    while True:
        try:
            reply = context.request("POST", url, headers=headers, json=body, check=False)
        except Unsent:  # any other failure may have been billed
            context._ask("charge", usage={}, model=None)
            raise
        complaint = reply.text if reply.status in (400, 422) else ""
        if "temperature" in body and "temperature" in complaint:
            del body["temperature"]
        elif "max_tokens" in body and "max_completion_tokens" in complaint:
            body["max_completion_tokens"] = body.pop("max_tokens")
        else:
            return reply


def _checked(context: Context, reply: Reply, headers: dict[str, str]) -> Reply:
    if reply.status in (401, 403) and not headers:
        raise Refused(
            f"{reply.host} wants a key ({reply.status}). The owner stores one with: {key_command(reply.host)}"
        )
    return context._checked(reply)


def _whole(answer: _models.Answer, reply: Reply, model: str, max_tokens: int) -> str:
    so_far = f" It wrote: {start}" if (start := one_line(answer.text or "", 1000)) else ""
    if answer.stop == "refusal":
        raise Refused(f"{model} refused to answer, or its vendor's filter stopped it.{so_far}")
    if answer.stop == "max_tokens":
        raise Refused(
            f"The reply of {model} was cut off at max_tokens={max_tokens}, which its thinking counts toward. "
            f"Raise max_tokens, or ask for less.{so_far}"
        )
    if answer.stop == "model_context_window_exceeded":
        raise Refused(f"The reply of {model} was cut off, since its context is full. Shorten the prompt.{so_far}")
    if answer.stop == "error" or (answer.text is None and reply.json().get("error")):  # OpenRouter's, after its 200
        cause = first(reply.json(), "error.message error") or reply.text
        raise Refused(f"{reply.host} failed while {model} answered: {one_line(str(cause), 500)}")
    if answer.text is None:
        raise unexpected(reply, "message")
    if not answer.text.strip():
        raise Refused(f"{model} sent an empty reply. Try again, or reword the prompt.")
    return answer.text

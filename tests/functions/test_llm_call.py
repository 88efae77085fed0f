import json
import socket

import pytest

from razzou_harness.functions import Context, Refused
from razzou_harness.functions.built_in.llm_call import BACKENDS, llm_call
from razzou_harness.functions.policy import Limits
from razzou_harness.functions.testing import KEY, Fake, reply
from razzou_harness.machine.functions import http
from razzou_harness.machine.settings import Folders, Settings
from razzou_harness.spend.rates import as_anthropic, rate_of
from razzou_harness.spend.table import table_with

USAGE = {"input_tokens": 9, "output_tokens": 2}
CHAT_USAGE = {
    "prompt_tokens": 90,
    "completion_tokens": 2,
    "prompt_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 10},
}
FREE = [{"usage": {}, "model": None}]


def message(text="Hi", stop="end_turn", **more):
    content = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": text}]
    return reply({"model": "m-1", "content": content, "stop_reason": stop, "usage": USAGE} | more)


def chat(text="Hi", stop="stop", refusal=None, **more):
    choice = {"message": {"role": "assistant", "content": text, "refusal": refusal}, "finish_reason": stop}
    return reply({"model": "m-1", "choices": [choice], "usage": CHAT_USAGE} | more)


class Vendor(Fake):
    def __init__(self, *replies, **options):
        super().__init__(*replies, **{"reserve": None, "charge": None} | options)

    def __call__(self, **arguments):
        return self.call(llm_call, **{"prompt": "Say hi"} | arguments)

    @property
    def bodies(self):
        return [json.loads(request.content) for request in self.requests if request.content]

    @property
    def charges(self):
        return [arguments for operation, arguments in self.asked if operation == "charge"]


def test_the_signature_is_the_one_that_scripts_rely_on():
    usage = "llm_call(prompt, model=None, max_tokens=1000, system=None, temperature=0, backend='anthropic')"
    assert llm_call.describe().usage == usage


def test_each_default_model_has_a_price():
    table = table_with({})
    assert BACKENDS["anthropic"].model == table["aliases"]["haiku"]
    assert all(rate_of(table, backend.model) for backend in BACKENDS.values() if backend.model)


def test_anthropic_is_asked_between_a_reservation_and_a_charge():
    vendor = Vendor(message())
    assert vendor(prompt="é" * 1000, system="s" * 500) == "Hi"
    [request], model = vendor.requests, BACKENDS["anthropic"].model
    assert request.url == "https://api.anthropic.com/v1/messages"
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == (KEY, "2023-06-01")
    messages = [{"role": "user", "content": "é" * 1000}]
    assert vendor.bodies == [
        {"model": model, "messages": messages, "system": "s" * 500, "max_tokens": 1000, "temperature": 0}
    ]
    assert vendor.asked == [
        ("reserve", {"model": model, "host": "api.anthropic.com", "input_tokens": 2700, "output_tokens": 1000}),
        ("charge", {"usage": USAGE, "model": "m-1"}),
    ]


@pytest.mark.parametrize(
    ("backend", "base", "limit"),
    [
        ("openai", "https://api.openai.com/v1", "max_completion_tokens"),
        ("openrouter", "https://openrouter.ai/api/v1", "max_tokens"),
        ("local", "https://local-model.invalid/v1", "max_tokens"),
    ],
)
def test_the_others_get_the_system_prompt_and_are_charged_by_their_own_counts(backend, base, limit):
    vendor = Vendor(chat())
    assert vendor(backend=backend, model="m", system="Be brief", max_tokens=50, temperature=1.5) == "Hi"
    [request] = vendor.requests
    assert (request.url, request.headers["authorization"]) == (f"{base}/chat/completions", f"Bearer {KEY}")
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Say hi"}]
    assert vendor.bodies == [{"model": "m", "messages": messages, limit: 50, "temperature": 1.5}]
    assert vendor.charges == [{"usage": CHAT_USAGE, "model": "m-1"}]


def test_a_local_server_needs_no_key_and_its_only_model_no_name():
    vendor = Vendor(reply({"data": [{"id": "mine"}]}), chat(), keys=False)
    assert vendor(backend="local") == "Hi"
    assert vendor.bodies[0]["model"] == "mine" and "authorization" not in vendor.requests[1].headers
    assert "It has: a, b." in Vendor(reply({"data": [{"id": "a"}, {"id": "b"}]}))(backend="local")["error"]
    assert "keys set local-model.invalid" in Vendor(reply("", 401), keys=False)(backend="local")["error"]


def test_parameters_that_a_model_refuses_are_given_up_within_one_reservation():
    limit = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    vendor = Vendor(reply(limit, 400), reply("`temperature` is deprecated for this model.", 400), chat())
    assert vendor(backend="openrouter") == "Hi"
    assert set(vendor.bodies[2]) == {"model", "messages", "max_completion_tokens"}
    assert [operation for operation, _ in vendor.asked] == ["reserve", "charge"]


def test_a_complaint_that_stays_is_reported():
    vendor = Vendor(*[reply("temperature, max_completion_tokens", 400)] * 9)
    assert "answered 400" in vendor(backend="openrouter")["error"]
    assert (len(vendor.requests), vendor.charges) == (3, FREE)


class Subscriber(Vendor):
    def key(self, host):
        return "sk-ant-oat01-made-up"


@pytest.mark.parametrize(
    ("vendor", "arguments", "cause"),
    [
        (Vendor(keys=False), {}, "harness keys set api.anthropic.com --functions"),
        (Vendor(keys=False), {"backend": "openrouter"}, "harness keys set openrouter.ai --functions"),
        (Subscriber(), {}, "can't call the API. The owner stores an API key with: harness keys set api.anthropic.com"),
        (Vendor(), {"prompt": ""}, "prompt: "),
        (Vendor(), {"backend": "other"}, "backend: "),
        (Vendor(), {"max_tokens": 0}, "max_tokens: "),
        (Vendor(), {"temperature": 1.5}, "temperature: "),
    ],
)
def test_what_cannot_work_reserves_and_sends_nothing(vendor, arguments, cause):
    assert cause in vendor(**arguments)["error"]
    assert not vendor.asked and not vendor.requests


def test_a_refused_reservation_sends_nothing():
    vendor = Vendor(message(), reserve=Refused("Over the cap."))
    assert (vendor(), vendor.requests, vendor.charges) == ({"error": "Over the cap."}, [], [])


@pytest.mark.parametrize("backend", ["anthropic", "openai"])
@pytest.mark.parametrize(
    ("said", "cause", "charges"),
    [
        (reply(KEY, 401), "refused the key (401)", FREE),
        (reply("", 429), "limiting requests (429)", FREE),
        (reply("", 408), "answered 408", []),
        (reply("temperature", 500), "answered 500", []),
        (reply(""), "empty reply", []),
        (reply("<html>"), "no JSON", []),
        (reply([]), "another shape", []),
        (reply({"content": 1, "choices": [1], "usage": 1}), "another shape", []),
        (reply({"error": {"message": "The provider is down"}}), "answered: The provider is down", []),
    ],
)
def test_a_failure_names_its_cause_and_only_a_refusal_is_free(backend, said, cause, charges):
    vendor = Vendor(said)
    error = vendor(backend=backend)["error"]
    assert cause in error and KEY not in error and vendor.charges == charges


@pytest.mark.parametrize(
    ("backend", "said", "cause"),
    [
        ("anthropic", message("Half", "max_tokens"), "cut off at max_tokens=1000"),
        ("anthropic", message("Half", "model_context_window_exceeded"), "Shorten the prompt. It wrote: Half"),
        ("anthropic", message(stop="refusal", content=[]), "refused to answer"),
        ("anthropic", message(" "), "empty reply"),
        ("openai", chat(None, "length"), "cut off at max_tokens=1000"),
        ("openai", chat(None, refusal="I won't"), "stopped it. It wrote: I won't"),
        ("openai", chat("Half", "content_filter"), "refused to answer"),
        ("openai", chat(None), "empty reply"),
        ("openai", chat(choices=[]), "another shape"),
        ("openrouter", chat("Half", "error"), "failed while"),
    ],
)
def test_an_answer_that_is_not_whole_is_an_error_and_is_paid_for(backend, said, cause):
    vendor = Vendor(said)
    assert cause in vendor(backend=backend)["error"]
    assert [as_anthropic(charge["usage"])["output_tokens"] for charge in vendor.charges] == [2]


@pytest.mark.parametrize(
    "usage", [None, {}, {"input_tokens": 9, "prompt_tokens": 9}, dict.fromkeys(USAGE | CHAT_USAGE, 0)]
)
def test_a_reply_without_counts_leaves_the_reservation_to_be_charged(usage):
    for backend, said in (("anthropic", message), ("openai", chat)):
        vendor = Vendor(said(usage=usage))
        assert (vendor(backend=backend), vendor.charges) == ("Hi", [])


class Routed(Vendor):
    """With the real sender, which tells whether anything was sent."""

    def __init__(self, folder, *routes, **settings):
        super().__init__()
        self.machine = Settings.model_validate({"routes": [*routes], **settings}), Folders(folder, folder, folder)

    def send(self, request):
        return http.send(request, *self.machine)


def test_a_request_that_reached_no_server_is_free(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        route = {"host": "local-model.invalid", "url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        for vendor, cause in (
            (Routed(tmp_path), "has no route"),
            (Routed(tmp_path, route), "could not be reached"),
            (Routed(tmp_path, route, proxy={"url": route["url"], "user": "me"}), "No password is stored"),
        ):
            assert cause in vendor(backend="local", model="m")["error"]
            assert vendor.charges == FREE


def test_a_request_that_the_grant_refuses_is_free():
    vendor, grant = Vendor(), llm_call.policy.model_copy(update={"hosts": ("api.openai.com",)})
    answer = llm_call.call(Context(Limits(llm_call.policy, grant), vendor, "developer", ""), {"prompt": "Say hi"})
    assert "isn't allowed" in answer["error"] and vendor.charges == FREE


def test_a_request_that_timed_out_is_not_free():
    class Slow(Vendor):
        def send(self, request):
            raise Refused("api.anthropic.com did not finish answering in time.")

    vendor = Slow()
    assert "in time" in vendor()["error"] and vendor.charges == []

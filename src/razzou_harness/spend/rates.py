"""What one request costs. Pure, and fit for Python 3.9, since the guest on OpenShell runs it too.

A table is `prices.json`, with the owner's prices by model under `own`.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False  # importing `typing` would slow the guest
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

NOTHING = {"usd": 0.0, "input_tokens": 0, "output_tokens": 0, "assumed": False}
SEARCH_USD = 0.01
_HOUR_WRITE = 1.6  # times a five-minute one
_IN_ONE_COUNTRY = 1.1
_PREMIUMS = {"priority": 2.5, "fast": 6, "ultrafast": 6}  # the most that any model has had, for one that lists none
_MOST_TOKENS = 10**9


def names_of(table: Json, model: str) -> list[str]:
    """As it is, then without a vendor or `[1m]`, then without its date."""
    given = model[:200].lower()
    plain = given.rpartition("/")[2].partition("[")[0]
    plain = table["aliases"].get(plain, plain)
    return [given, plain, re.sub(r"[-@](\d{8}|\d{4}-\d\d-\d\d|latest)$", "", plain)]


def rate_of(table: Json, *models: object) -> Json | None:
    """That of the first model that has one. The owner's win."""
    names = [name for model in models if isinstance(model, str) for name in names_of(table, model)]
    own = (table["own"][name] for name in names if name in table["own"])
    ours = (rate for name in names for rate in table["models"] if re.search(rate["match"], name))
    return next(own, None) or next(ours, None)


def tier_of(rate: Json, input_tokens: int) -> dict[str, float]:
    tier = next(each for each in reversed(rate["tiers"]) if input_tokens > each["above"] or not each["above"])
    write = tier.get("cache_write", tier["input"])
    return {"cache_read": tier["input"], "cache_write": write, "cache_write_1h": write * _HOUR_WRITE, **tier}


def pick(value: object, path: str | None) -> Any:
    for name in (path or "").split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def count(value: object, path: str | None) -> int:
    found = pick(value, path)
    return int(min(found, _MOST_TOKENS)) if type(found) in (int, float) and found > 0 else 0


def as_anthropic(usage: Json) -> Json:
    """From either vendor's spelling. OpenAI's input includes the cache."""
    name, output = ("prompt", "completion") if "prompt_tokens" in usage else ("input", "output")
    if name == "input" and "input_tokens_details" not in usage:
        return dict(usage)
    read, written = (count(usage, f"{name}_tokens_details.{kind}_tokens") for kind in ("cached", "cache_write"))
    return {
        "input_tokens": count(usage, f"{name}_tokens") - read - written,
        "output_tokens": count(usage, f"{output}_tokens"),
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
    }


def charge(table: Json, usage: Json, models: list[object], service: object = None) -> Json:
    """`usage` is as Anthropic spells it, where the input leaves out the cache. `service` is OpenAI's tier."""
    fresh, output = count(usage, "input_tokens"), count(usage, "output_tokens")
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    for_an_hour = min(written, count(usage, "cache_creation.ephemeral_1h_input_tokens"))
    tokens = {"input": fresh, "output": output, "cache_read": read}
    tokens.update(cache_write=written - for_an_hour, cache_write_1h=for_an_hour)
    known = rate_of(table, *models)
    rate = known or table["dearest"]
    tier, premiums = tier_of(rate, fresh + read + written), {**_PREMIUMS, **rate.get("premiums", {})}
    usd = sum(number * tier[kind] for kind, number in tokens.items()) / 1e6
    usd *= max(premiums.get(str(name), 1) for name in (usage.get("speed"), service))
    usd *= _IN_ONE_COUNTRY if usage.get("inference_geo") == "us" else 1
    usd += SEARCH_USD * count(usage, "server_tool_use.web_search_requests")
    total = {"usd": usd, "input_tokens": fresh + read + written, "output_tokens": output}
    total["assumed"] = not known and any(tokens.values())
    # A compaction or an advisor's turn is billed, and left out of the reply's own counts.
    steps = usage.get("iterations")
    for step in steps if isinstance(steps, list) else ():
        if isinstance(step, dict) and step.get("type") != "message":
            apart = {"speed": usage.get("speed"), **step, "iterations": None}
            total = added(total, charge(table, apart, [step["model"]] if step.get("model") else models))
    return total


def added(total: Json, *charges: Json) -> Json:
    sums = {key: total[key] + sum(each[key] for each in charges) for key in ("usd", "input_tokens", "output_tokens")}
    return {**total, **sums, "assumed": any(each["assumed"] for each in (total, *charges))}

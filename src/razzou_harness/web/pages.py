"""What each page shows. A function gives the values for the template of its name."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from razzou_harness.api import reader
from razzou_harness.api.reader import Json
from razzou_harness.app import outline
from razzou_harness.cli.wording import event_detail, event_line, receipt_rows
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.web import cards, charts, graph, terminals, transcripts
from razzou_harness.web.history import Attempt, History
from razzou_harness.web.warnings import warnings

Query = Mapping[str, str]
MOST_EVENTS = 100
MOST_LISTED = 30
_DAY_SEC = 24 * 3600


async def needs(history: History, query: Query) -> Json:
    found = await warnings(history)
    status, since = history.status, time.time() - _DAY_SEC
    features = status["features"]
    landed = [each for key, each in history.landed.items() if features.get(key, {}).get("commit")]
    merged = {key for key, plan in status["plans"].items() if plan["merge"]}
    stuck = {need["subject"] for need in status["needs"]}
    unfinished = (key for key, each in features.items() if each["state"] not in ("accepted", "cancelled"))
    refused = {key: some for key in unfinished if (some := _refusals(history, history.latest(key)))}
    return {
        "warnings": found,
        "cards": [cards.card(history, need) for need in status["needs"]],
        "counts": Counter(each["state"] for each in features.values()),
        "on_trunk": sum(bool(each["commit"]) and key.rpartition("/")[0] in merged for key, each in features.items()),
        "landed": landed[:-9:-1],
        "merged": [(key, moment) for key, moment in history.merged.items() if key in merged][:-6:-1],
        "lately": sum(each.last > since for each in landed),
        "spent_lately": sum(usd for moment, usd in history.spent if moment > since),
        "today": status["spend"]["days"].get(date.today().isoformat(), 0),
        "refused": refused,
        "unasked": [key for key in refused if key not in stuck][:MOST_LISTED],
    }


def _refusals(history: History, attempt: Attempt | None) -> list[Json]:
    if not (attempt and attempt.refusals):
        return []
    from razzou_harness.app.sandboxes import with_fix  # slow to import

    return [with_fix(each) | {"outdated": history.network[1] > attempt.began} for each in attempt.refusals[:10]]


def _dependencies(history: History, key: str) -> list[str]:
    """A fix round isn't in the design."""
    return history.design.feature_dependencies(key) if key in history.design.features else []


async def project(history: History, query: Query) -> Json:
    status, design, spend = history.status, history.design, history.status["spend"]
    features: dict[str, dict[str, list[str]]] = {key: {} for key in status["plans"]}
    for key in status["features"]:
        features[key.rpartition("/")[0]][key] = _dependencies(history, key)
    after = {key: design.plan_dependencies(key) if key in design.plans else [] for key in features}
    for key, own in features.items():
        others = (other.rpartition("/")[0] for needed in own.values() for other in needed if other not in own)
        after[key] = [*dict.fromkeys([*after[key], *others])]
    attempts = (each for own in history.attempts.values() for each in own.values() if each.agent)
    return {
        "plans": graph.lay_out(after),
        "after": after,
        "graphs": {key: graph.lay_out(own) for key, own in features.items()},
        "counts": {key: Counter(status["features"][each]["state"] for each in own) for key, own in features.items()},
        "node": (graph.WIDTH, graph.HEIGHT),
        "timeline": charts.timeline([(each, history.standing(each)) for each in attempts], time.time()),
        "total": charts.total(history.spent, spend["totalUsd"], spend["caps"]["totalUsd"]),
        "daily": charts.daily(spend["days"], spend["caps"]["dayUsd"], date.today()),
    }


async def feature(history: History, query: Query) -> Json:
    if not (row := history.status["features"].get(key := query["key"])):
        raise InvalidInput(f"The committed design has no feature {key}.")
    attempts = [*reversed(history.attempts.get(key, {}).values())]
    receipt = reader.receipt(history.project.database, key) if row["commit"] else None
    return {
        "key": key,
        "row": row,
        "declared": history.design.features.get(key),
        "gates": [gate for gate in history.gates_of(key) if gate in history.status["actions"]],
        "fix": history.fixes.get(key),
        "needed": [other for other in _dependencies(history, key) if other in history.status["features"]],
        "cards": [cards.card(history, need) for need in history.status["needs"] if need["subject"] == key],
        "attempts": [(each, _refusals(history, each)) for each in attempts],
        "receipt": receipt and receipt_rows(receipt),
        "work": row["commit"] or next((each.work for each in attempts if each.work), None),
    }


async def agents(history: History, query: Query) -> Json:
    attempts = [each for own in history.attempts.values() for each in own.values() if each.agent]
    working = [each for each in attempts if history.standing(each) == "running"]
    earlier: list[tuple[float, Attempt | Json]] = [(x.began, x) for x in attempts if history.standing(x) != "running"]
    earlier += [(turn["time"], turn) for turn in history.turns.values() if turn["end"]]
    return {"working": working, "earlier": sorted(earlier, key=lambda pair: -pair[0])[:MOST_LISTED]}


async def transcript(history: History, query: Query) -> Json:
    file = transcripts.file_of(history, name := query["name"])
    key, _, number = name.rpartition("/")
    attempt = history.attempts[key][int(number)] if key else None
    live = [each["sandbox"] for each in (*history.status["turns"], *history.status["features"].values())]
    sandbox = attempt.sandbox if attempt else name
    return {
        "name": name,
        "attempt": attempt,
        "turn": history.turns.get(name),
        "sandbox": sandbox if sandbox in live else None,
        "cleaned": not file.parent.exists(),
        # Once the page is open its lines are only added to, by a socket of their own.
        "piece": None if "live" in query else transcripts.before(file),
    }


async def terminal(history: History, query: Query) -> Json:
    if query["kind"] not in terminals.COMMANDS:
        raise InvalidInput("There is no such terminal.")
    return {"kind": query["kind"], "name": query["name"]}


async def sandboxes(history: History, query: Query) -> Json:
    def look() -> Json:
        from razzou_harness.app.sandboxes import Sandboxes

        rows = (view := Sandboxes(history.project)).rows()
        for row in rows:
            row["refusals"] = []
            with suppress(HarnessError):  # it has just ended
                row["refusals"] = view.refusals(row["name"])[:10] if row["refused"] else []
        return {"rows": rows, **view.caps()}

    return await asyncio.to_thread(look)


async def events(history: History, query: Query) -> Json:
    kind, words, before = query.get("type", ""), query.get("words", ""), query.get("before", "")
    seq = int(before) if before.isdecimal() and len(before) < 18 else None
    terms = kind.split(",")[:9], words.split()[:9]
    found = await asyncio.to_thread(reader.newest, history.project.database, MOST_EVENTS, *terms, seq)
    rows = [
        event
        | {
            "time": datetime.fromisoformat(event["ts"]).timestamp(),
            "line": event_line(event),
            "detail": event_detail(event),
            "json": json.dumps({k: v for k, v in event.items() if k != "design"}, indent=2, ensure_ascii=False),
        }
        for event in found
    ]
    return {"rows": rows, "kind": kind, "words": words, "before": seq, "more": len(rows) == MOST_EVENTS}


async def config(history: History, query: Query) -> Json:
    values: Json = {"warnings": await warnings(history), "machine": {}}
    with suppress(HarnessError):  # it is among the warnings
        values["machine"] = outline.machine_settings()
    return values | {"settings": outline.project_settings(history.design.config)}


class Page(NamedTuple):
    values: Callable[[History, Query], Awaitable[Json]]
    tab: str
    least_sec: float = 0.03  # between two drawings
    most_sec: float = 15  # since clocks and loads move with no event


PAGES = {
    "/": Page(needs, "/"),
    "/project": Page(project, "/project"),
    "/feature/{key:path}": Page(feature, "/project"),
    "/agents": Page(agents, "/agents"),
    "/transcript/{name:path}": Page(transcript, "/agents"),
    "/terminal/{kind}/{name}": Page(terminal, "/agents"),
    "/sandboxes": Page(sandboxes, "/sandboxes", least_sec=1, most_sec=3),
    "/events": Page(events, "/events"),
    "/config": Page(config, "/config"),
}

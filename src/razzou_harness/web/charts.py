"""The figures of the timeline and the spend, in percent of their frames. Pure."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import accumulate
from typing import NamedTuple

from razzou_harness.api.reader import Json
from razzou_harness.web.history import Attempt

MOST_BARS = 300
DAYS = 14
_NIGHT_SEC = 24 * 3600
_THINNEST = 0.4
_HEADROOM = 1.08


class Bar(NamedTuple):
    attempt: Attempt
    standing: str
    lane: int
    x: float
    agent: float  # the width of its agent's time
    whole: float


def timeline(attempts: Sequence[tuple[Attempt, str]], now: float) -> Json | None:
    """Of the 24 hours up to the latest work. Each attempt comes with its standing."""
    spans = [(each, word, each.last if word in ("accepted", "failed", "ended") else now) for each, word in attempts]
    if not spans:
        return None
    end = max(until for _, _, until in spans)
    spans = sorted((span for span in spans if span[2] > end - _NIGHT_SEC), key=lambda span: span[0].began)[-MOST_BARS:]
    start = spans[0][0].began
    scale, bars = 100 / max(end - start, 1), []
    lanes: list[float] = []  # where each is free
    for each, word, until in spans:
        x = min((each.began - start) * scale, 100 - _THINNEST)
        whole = max((until - each.began) * scale, _THINNEST)
        lane = next((number for number, free in enumerate(lanes) if free <= each.began), len(lanes))
        lanes[lane : lane + 1] = [until]
        agent = max(((each.finished or until) - each.began) * scale, _THINNEST)
        bars.append(Bar(each, word, lane, round(x, 2), round(agent, 2), round(whole, 2)))
    return {"bars": bars, "lanes": len(lanes), "ticks": (start, (start + end) / 2, end), "short": end - start < 600}


def total(spent: Sequence[tuple[float, float]], total_usd: float, cap: float | None) -> Json | None:
    """A line that rises with each run that was paid for."""
    if not (spent and total_usd):
        return None
    cap = _in_sight(cap, total_usd)
    start, end, top = spent[0][0], spent[-1][0], max(total_usd, cap or 0) * _HEADROOM
    sums = [*accumulate((usd for _, usd in spent), initial=total_usd - sum(usd for _, usd in spent))]
    heights = [round(100 - usd / top * 100, 1) for usd in sums]
    steps = {
        round((time - start) / max(end - start, 1) * 98, 1): y for (time, _), y in zip(spent, heights[1:], strict=True)
    }
    path = f"M0 {heights[0]}" + "".join(f"H{x}V{y}" for x, y in steps.items()) + "H100"
    return {"path": path, "cap": cap and round(100 - cap / top * 100, 1), "start": start, "end": end}


def daily(days: Mapping[str, float], cap: float | None, today: date) -> Json:
    shown = {day: days.get(day.isoformat(), 0) for day in (today - timedelta(n) for n in reversed(range(DAYS)))}
    cap = _in_sight(cap, max(shown.values()))
    top = (max(*shown.values(), cap or 0) or 1) * _HEADROOM
    bars = [(day, usd, round(usd / top * 100, 1)) for day, usd in shown.items()]
    return {"bars": bars, "cap": cap and round(100 - cap / top * 100, 1)}


def _in_sight(cap: float | None, most: float) -> float | None:
    """One that is far off would flatten the rest."""
    return cap if cap and (cap <= 8 * most or not most) else None

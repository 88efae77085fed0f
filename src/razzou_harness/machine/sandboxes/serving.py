"""Which sandbox serves which attempt, from the log as any release has written it."""

from dataclasses import dataclass, field
from pathlib import Path

from razzou_harness.api import reader
from razzou_harness.core.records import Refusal


@dataclass
class Attempt:
    """A feature's latest that got as far as its agent."""

    feature: str
    number: int
    sandbox: str
    live: bool
    refusals: list[Refusal] = field(default_factory=list)  # as they were recorded when it lost its sandbox


def latest_attempts(database: Path) -> dict[str, Attempt | None]:
    """By feature."""
    features = (reader.status(database) or {}).get("features", {})
    attempts: dict[str, Attempt | None] = dict.fromkeys(features)
    for event in reader.events(database, types=("attempt.prepared", "work.collected", "attempt.ended")):
        if (key := event.get("feature", "")) not in features:
            continue
        if event["type"] == "attempt.prepared":
            live = features[key]["phase"] in ("running", "collecting")
            attempts[key] = Attempt(key, event["attempt"], event["sandbox"], live)
        elif attempt := attempts[key]:
            refusals = (event.get("failure") or event)["refusals"] if event["attempt"] == attempt.number else ()
            attempt.refusals = [*map(Refusal.model_validate, refusals)] or attempt.refusals
    return attempts

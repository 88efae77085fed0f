"""Where to go from a wrong turn."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from razzou_harness.text import listing, one_line, suggestion

Json = dict[str, Any]


def nearest(name: str, keys: Iterable[str]) -> str:
    """A sentence to append to an error. The name may be the end of a key, so it is held against ends as long."""
    keys, parts = [*keys], name.count("/") + 1
    ends = {"/".join(key.split("/")[-parts:]).lower(): key for key in reversed(keys)}
    if near := difflib.get_close_matches(name.lower(), ends, n=1):
        return f" Did you mean {ends[near[0]]}?"
    return suggestion(name, keys) or (f" It has {listing(keys)}." if keys else " `harness status` shows what it has.")


def idle_hints(root: Path, status: Json, running: bool) -> Iterator[str]:
    """Why nothing happens, where no need says so."""
    if status["paused"]:
        return
    files = sorted(root.glob("harness/modules/*/plans/[!.]*.json"))
    if unread := [key for file in files if (key := f"{file.parts[-3]}/{file.stem}") not in status["plans"]]:
        yield f"In your work tree, but not yet on {one_line(status['trunk']['branch'], 200)}: {listing(unread)}."
    work = (each["state"] for each in (*status["features"].values(), *status["plans"].values()))
    due = status.get("queued") or any(state in ("pending", "in_progress", "validating") for state in work)
    if due and not running and not status["needs"]:
        yield "Work is waiting for the daemon. `harness up` starts it."

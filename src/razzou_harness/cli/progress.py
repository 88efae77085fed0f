"""What `harness up` shows: a line for each event, and on a terminal what is going on right now.

Under systemd the lines go to the journal, with their priorities and fields.
"""

import os
import queue
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from razzou_harness.api.reader import Json
from razzou_harness.cli.team_wording import doing
from razzou_harness.cli.wording import event_line, need_lines
from razzou_harness.text import printable

_DOING = {
    "starting": "setting up its sandbox",
    "ready": "waiting for a Developer",
    "running": "the Developer is at work",
    "collecting": "collecting the work",
    "checking": "checking in a fresh sandbox",
    "reviewing": "waiting for its review",
}
_STAGES = {"starting": "getting ready", "ready": "getting ready", "running": "being built", "collecting": "being built"}
_COLOURS = {"feature.accepted": "green", "plan.validated": "green", "design.submitted": "green", "attempt.ended": "red"}
_LEVELS = {
    **dict.fromkeys(
        ("feature.accepted", "plan.validated", "plan.merged", "design.submitted", "design.merged"), "notice"
    ),
    **dict.fromkeys(("attempt.ended", "pause.set"), "warning"),
}
Journal = Callable[[str, str, Json], bool]


class _Line(NamedTuple):
    text: str
    colour: str
    level: str
    fields: Json
    stamp: str = ""

    def shown(self) -> str:
        return printable(self.stamp + self.text).replace("\n", "\n         ")


class Progress:
    """Prints from a thread, so that a terminal that is stalled or gone can't hold up the daemon."""

    def __init__(self, journal: Journal | None = None) -> None:
        self._journal = journal
        self._lines: queue.SimpleQueue[_Line | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._print, daemon=True)
        self._needs: set[str] = set()
        self._status: Json = {"features": {}}

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.put(None)
        self._thread.join(5)

    def tell(self, message: str) -> None:
        self._lines.put(_Line(message, "", "info", {}))

    def warn(self, message: str) -> None:
        self._lines.put(_Line(f"warning: {message}", "yellow", "warning", {}))

    def event(self, event: Json, status: Callable[[], Json]) -> None:
        self._status = status()
        stamp, kind = time.strftime("%H:%M:%S "), event["type"]
        fields: Json = {"event": kind} | {name: event[name] for name in ("feature", "plan", "attempt") if name in event}
        if line := event_line(event):
            self._lines.put(_Line(line, _COLOURS.get(kind, ""), _LEVELS.get(kind, "info"), fields, stamp))
        elif self._journal:
            self._lines.put(_Line(kind, "", "debug", fields))
        needs = {"Needs you: " + "\n".join(need_lines(need)): need for need in self._status["needs"]}
        for line, need in needs.items():
            if line not in self._needs:
                self._lines.put(_Line(line, "yellow", "warning", {"need": need["kind"]}, stamp))
        self._needs = set(needs)

    def _print(self) -> None:
        try:
            if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
                self._print_live()
            else:
                while item := self._lines.get():
                    sent = self._journal and self._journal(item.level, item.text, item.fields)
                    if not sent and item.level != "debug":
                        os.write(2, f"{item.shown()}\n".encode(errors="replace"))
        except (OSError, SystemExit):  # rich exits on a broken pipe
            while self._lines.get():
                pass

    def _print_live(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console, spinner = Console(stderr=True), Spinner("dots")
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
        with live:
            while True:
                footer, busy = self._footer()
                spinner.update(text=Text(footer, no_wrap=True, overflow="ellipsis"))
                live.update(spinner if busy else Text(footer, style="dim"), refresh=True)
                with suppress(queue.Empty):
                    if not (item := self._lines.get(timeout=0.12 if busy else None)):
                        return
                    console.print(Text(item.shown(), style=item.colour), soft_wrap=True)

    def _footer(self) -> tuple[str, bool]:
        features = {key: each for key, each in self._status["features"].items() if each["state"] != "cancelled"}
        accepted = sum(feature["state"] == "accepted" for feature in features.values())
        done = f"{accepted} of {len(features)} accepted. " * bool(features)
        phases = Counter(_STAGES.get(each["phase"], "at the gate") for each in features.values() if each["phase"])
        if phases.total() > 1:
            return done + ", ".join(f"{count} {stage}" for stage, count in sorted(phases.items())), True
        for turn in self._status.get("turns", ()):
            if not turn["waiting"]:
                return done + doing(turn), True
        for key, feature in features.items():
            if feature["phase"]:
                return f"{done}{key}: {_DOING.get(feature['phase'], 'landing')}", True
        return f"{done}Watching for commits; Ctrl-C stops.", False

"""What `harness up` shows: a line for each event, and on a terminal what is going on right now."""

import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from razzou_harness.cli.wording import event_line
from razzou_harness.text import printable

Json = dict[str, Any]
_DOING = {
    "starting": "setting up its sandbox",
    "running": "the Developer is at work",
    "collecting": "collecting the work",
    "checking": "checking in a fresh sandbox",
}
_COLOURS = {"feature.accepted": "green", "plan.validated": "green", "attempt.ended": "red", "need": "yellow"}


class Progress:
    """Prints from a thread, so that a terminal that is stalled or gone can't hold up the daemon."""

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[tuple[str, str] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._print, daemon=True)
        self._needs: list[Json] = []
        self._status: Json = {"features": {}}

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.put(None)
        self._thread.join(5)

    def warn(self, message: str) -> None:
        self._lines.put((f"warning: {message}", "yellow"))

    def event(self, event: Json, status: Callable[[], Json]) -> None:
        self._status = status()
        stamp = time.strftime("%H:%M:%S")
        if line := event_line(event):
            self._lines.put((f"{stamp} {line}", _COLOURS.get(event["type"], "")))
        for need in self._status["needs"]:
            if need not in self._needs:
                self._lines.put((f"{stamp} Needs you: {need['message']}\n-> {need['command']}", _COLOURS["need"]))
        self._needs = self._status["needs"]

    def _print(self) -> None:
        try:
            if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
                self._print_live()
            else:
                while item := self._lines.get():
                    os.write(2, f"{_indented(item[0])}\n".encode(errors="replace"))
        except (OSError, SystemExit):  # rich exits on a broken pipe
            while self._lines.get():
                pass

    def _print_live(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console, spinner = Console(stderr=True), Spinner("dots")
        with ExitStack() as stack:
            live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            stack.enter_context(live)
            while True:
                footer, busy = self._footer()
                spinner.update(text=Text(footer, no_wrap=True, overflow="ellipsis"))
                live.update(spinner if busy else Text(footer, style="dim"), refresh=True)
                with suppress(queue.Empty):
                    if not (item := self._lines.get(timeout=0.12 if busy else None)):
                        return
                    console.print(Text(_indented(item[0]), style=item[1]), soft_wrap=True)

    def _footer(self) -> tuple[str, bool]:
        features = self._status["features"]
        done = f"{sum(feature['state'] == 'accepted' for feature in features.values())} of {len(features)} accepted"
        for key, feature in features.items():
            if feature["phase"]:
                return f"{done}. {key}: {_DOING.get(feature['phase'], 'landing')}", True
        return f"{done}. Watching for commits; Ctrl-C stops.", False


def _indented(text: str) -> str:
    return printable(text).replace("\n", "\n         ")

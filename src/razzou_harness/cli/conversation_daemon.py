"""The conversation's line to the daemon, which may die or be stopped at any moment."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from razzou_harness.api import client, requests
from razzou_harness.api.project import Project
from razzou_harness.api.requests import Request
from razzou_harness.cli.conversation_terminal import TICK_SEC, Terminal
from razzou_harness.cli.conversation_view import View, module_of
from razzou_harness.errors import HarnessError

REVIVE_SEC = 2  # systemd or the owner may be quicker
STOPPED_SEC = 20  # enough for an upgrade's restart
MOST_DEATHS = 3  # with nothing getting done between them
_BUILT = {"ready_to_merge", "completed", "verify_failed", "cancelled"}
_SLOW = {requests.Merge: "Merging", requests.Done: "Verifying"}


def start_daemon(project: Project, terminal: Terminal) -> None:
    if client.live_status(project) is None:
        from razzou_harness.app.background import start

        for warning in start(project, lambda: terminal.wait("Starting the daemon")):
            terminal.say(warning, "yellow")
        terminal.say("Started the daemon. It runs until `harness down`.", "dim")


class Line:
    """`catch_up` shows the new events."""

    def __init__(self, view: View, terminal: Terminal, catch_up: Callable[[], None]) -> None:
        self._project, self._view, self._terminal, self._catch_up = view.project, view, terminal, catch_up
        self._down_since: float | None = None
        self._deaths = (0, 0)  # at which progress of the module, and how many
        self._looked = (0, "")  # at which event the daemon last said what it does, and that in words

    @property
    def waits_for(self) -> str:
        return "Waiting for the daemon" if self._down_since else self._looked[1]

    def tend(self) -> bool:
        """Replaces a daemon that died. Gives False once it is clear that one that was stopped stays so."""
        down_for = self._down_for()
        if self._view.stopped:
            return down_for < STOPPED_SEC
        if down_for > REVIVE_SEC:
            self._start()
        return True

    def _down_for(self) -> float:
        if self._project.daemon():
            self._down_since = None
            return 0
        if not self._project.database.exists():
            raise HarnessError(f"{self._project.folder} was deleted or moved.")
        if not self._down_since:
            self._catch_up()
            self._down_since, ended = time.monotonic(), "stopped" if self._view.stopped else "died"
            self._terminal.say(f"The daemon has {ended}. Nothing is lost.", "yellow")
        return time.monotonic() - self._down_since

    def _start(self) -> None:
        if self._down_for():
            progress, deaths = self._deaths
            self._deaths = (self._view.progress, deaths * (progress == self._view.progress) + 1)
            if self._deaths[1] > MOST_DEATHS:
                raise HarnessError("The daemon keeps dying. `harness up` shows why.")
        start_daemon(self._project, self._terminal)
        self._down_since = None
        self._catch_up()

    def send(self, request: Request, still_due: Callable[[], bool] | None) -> bool:
        """Whether it wasn't refused. If a daemon dies over it, the next gets it, provided that it is `still_due`."""
        while True:
            self._start()
            try:
                if (still_due and not still_due()) or self._awaited(request) is not None:
                    return True
            except client.CutShort:
                if not still_due:
                    self._terminal.say("The daemon stopped over that, so it may not have arrived.", "yellow")
                    return False
            except HarnessError as error:
                self._terminal.say(str(error), "red")
                return False
            self._terminal.wait("Waiting for the daemon")
            if self._down_for() and self._view.stopped:  # `harness down` came after the reply, and counts for more
                return False

    def _awaited(self, request: Request) -> str | None:
        """A merge takes as long as its checks do, so the log is followed meanwhile."""
        reply: Future[str | None] = Future()

        def call() -> None:
            try:
                reply.set_result(client.send(self._project, request))
            except Exception as error:
                reply.set_exception(error)

        (thread := threading.Thread(target=call, daemon=True)).start()
        thread.join(TICK_SEC)
        while not reply.done():
            self._terminal.wait(self._view.doing(_SLOW.get(type(request), "Telling the daemon")))
            self._catch_up()
        self._catch_up()
        return reply.result()

    def at_rest(self) -> bool:
        """Whether nothing more will happen to this module without the owner."""
        view, seq = self._view, self._view.seq
        if self._looked[0] != seq and (live := client.live_status(self._project)):
            self._catch_up()  # if that brings an event, the answer is out of date already
            busy = any(module_of(subject) in ("", view.name) for subject in live["busy"])
            queued = any(module_of(item["subject"]) == view.name for item in live["queued"])
            unbuilt = {plan["state"] for plan in view.mine("plans").values()} - _BUILT
            at_rest = not busy and (live["idle"] or not (queued or unbuilt))  # else its turn may come
            self._looked = (seq, "" if at_rest else "The team is at work" if busy else "Waiting for other work")
        return self._looked == (view.seq, "")

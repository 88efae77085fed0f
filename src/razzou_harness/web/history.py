"""The project as the pages need it: its status, and what the log adds to that."""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from razzou_harness.api import reader, soundness
from razzou_harness.api.damage import status_lost
from razzou_harness.api.project import Project
from razzou_harness.app.outline import design_of
from razzou_harness.cli.wording import row_names

if TYPE_CHECKING:
    from razzou_harness.design.model import Design

Json = dict[str, Any]
_DESIGNS = ("design.read", "project.recovered")
_OF_ATTEMPTS = ("attempt.prepared", "agent.finished", "work.collected", "attempt.approved", "attempt.ended")
_OTHERS = (
    "feature.accepted",
    "fix.opened",
    "run.settled",
    "turn.started",
    "turn.ended",
    "note.sent",
    "plan.merged",
    "function.reserved",
)
_READ = (*_DESIGNS, *_OF_ATTEMPTS, *_OTHERS, "question.asked", "proposal.submitted", "work.cancelled", "work.revived")
_NOBODYS_FAULT = ("cancelled", "withdrawn", "design_changed")


@dataclass
class Attempt:
    feature: str
    number: int
    began: float
    last: float = 0  # its latest event
    finished: float | None = None  # its agent
    agent: str = ""  # none, if it ended before one started
    sandbox: str = ""
    summary: str = ""
    work: str = ""
    usd: float | None = None
    review: Json | None = None
    failure: Json | None = None
    accepted: bool = False
    refusals: list[Json] = field(default_factory=list)


class History:
    design: "Design"

    def __init__(self, project: Project) -> None:
        self.project = project
        self.status: Json = {}
        self.attempts: dict[str, dict[int, Attempt]] = {}  # by feature
        self.landed: dict[str, Attempt] = {}  # by feature, the latest last
        self.cancelled: set[str] = set()  # by the owner, and not only along with something else
        self.turns: dict[str, Json] = {}  # by sandbox: its first event, and its last as "end"
        self.questions: dict[str, Json] = {}
        self.proposals: dict[tuple[str, int], str] = {}
        self.fixes: dict[str, Json] = {}
        self.spent: list[tuple[float, float]] = []
        self.costs: dict[str, dict[str, float]] = defaultdict(
            lambda: defaultdict(float)
        )  # as `harness cost` groups them
        self.merged: dict[str, float] = {}  # when each plan was
        self.network: tuple[object, float] = (None, 0)  # the config's hosts, and since when they are so
        self.messages: deque[Json] = deque(maxlen=20)  # between the owner and the Manager
        self.changed = asyncio.Event()  # is replaced once it is set
        self._seq = 0
        self._callers: dict[str, str] = {}  # of each host function's run, until it is settled

    def ring(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def catch_up(self) -> None:
        """The status comes first, so the log is known at least as far."""
        if not (status := reader.status(self.project.database)):
            soundness.check(self.project.database)
            raise status_lost(self.project.database)
        self.status, design = status, None
        for event in reader.events(self.project.database, self._seq, _READ):
            if event["type"] in _DESIGNS:
                design = event
            self._take(event, datetime.fromisoformat(event["ts"]).timestamp())
            self._seq = event["seq"]
        if design:
            self.design = design_of(design)

    def latest(self, feature: str) -> Attempt | None:
        return next(reversed(self.attempts.get(feature, {}).values()), None)

    def gates_of(self, feature: str) -> list[str]:
        return self.design.gates_of(feature) if feature in self.design.features else []

    def standing(self, attempt: Attempt) -> str:
        """`accepted`, `failed`, the phase of one that is under way, or `ended`."""
        if attempt.accepted:
            return "accepted"
        if attempt.failure:
            return "ended" if attempt.failure["cause"] in _NOBODYS_FAULT else "failed"
        phase = self.status["features"].get(attempt.feature, {}).get("phase")
        return (
            phase if phase not in (None, "starting", "ready") and attempt is self.latest(attempt.feature) else "ended"
        )

    def _take(self, event: Json, time: float) -> None:
        if event["type"] in _DESIGNS:
            hosts = [event["design"]["config"].get(name) for name in ("network", "aws")]
            self.network = self.network if hosts == self.network[0] else (hosts, time)
        match event["type"]:
            case "plan.merged":
                self.merged[event["plan"]] = time
            case kind if kind in _OF_ATTEMPTS:
                self._of_attempt(event, time)
            case "feature.accepted" if attempt := self._attempt(event["feature"], event["receipt"]["attempt"]):
                attempt.accepted, attempt.last, attempt.refusals = True, time, event["receipt"]["refusals"]
                self.landed.pop(attempt.feature, None)
                self.landed[attempt.feature] = attempt
            case "run.settled":
                run, usd = event["run"], event["metered"]["usd"]
                self.spent.append((time, usd))
                for group, name in row_names(run).items():
                    self.costs[group][name] += usd
                payer = self._callers.pop(event["sandbox"], event["sandbox"])
                if (attempt := self._attempt(run["subject"], run["attempt"])) and attempt.sandbox == payer:
                    attempt.usd = (attempt.usd or 0) + usd
            case "function.reserved":
                self._callers[event["sandbox"]] = event["caller"]
            case "turn.started":
                self.turns[event["sandbox"]] = event | {"time": time, "end": None}
            case "turn.ended" if turn := self.turns.get(event["sandbox"]):
                turn["end"] = event
                if event["item"]["kind"] == "message" and event["said"].strip():
                    self.messages.append({"sender": "manager", "text": event["said"], "time": time})
            case "note.sent" if (event["note"]["sender"], event["note"]["to"]) == ("owner", "manager"):
                self.messages.append(event["note"] | {"time": time})
            case "question.asked":
                self.questions[event["question"]["id"]] = event["question"]
            case "proposal.submitted":
                self.proposals[event["module"], event["version"]] = event["text"]
            case "fix.opened":
                self.fixes[event["feature"]] = event
            case "project.recovered":
                for key, plan in event["plans"].items():
                    self.fixes |= {f"{key}/fix{number}": fix for number, fix in enumerate(plan["fixes"], 1)}
            case "work.cancelled":
                self.cancelled.add(event["subject"])
            case "work.revived":
                self.cancelled.discard(event["subject"])

    def _attempt(self, feature: str, number: int) -> Attempt | None:
        return self.attempts.get(feature, {}).get(number)

    def _of_attempt(self, event: Json, time: float) -> None:
        key, number, failure = event["feature"], event["attempt"], event.get("failure")
        attempt = self._attempt(key, number)
        if not attempt and failure and failure["cause"] == "withdrawn":
            return
        if not attempt or not attempt.agent:  # a number is used up only once an agent has had it
            attempt = self.attempts.setdefault(key, {})[number] = Attempt(key, number, time)
        attempt.last = time
        match event["type"]:
            case "attempt.prepared":
                attempt.agent, attempt.sandbox = event["agent"], event["sandbox"]
            case "agent.finished":
                attempt.finished, attempt.summary = time, event["summary"]
            case "work.collected":
                attempt.work, attempt.refusals = event["commit"], event["refusals"]
            case "attempt.approved":
                attempt.review = event
            case "attempt.ended":
                attempt.failure, attempt.refusals = failure, event["failure"]["refusals"] or attempt.refusals

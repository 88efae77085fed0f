"""Finds the change that a plan, a feature or a design makes. It reads the mirror, where no git setting of the owner's
or the repository's applies, and needs no lock."""

from typing import NamedTuple

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.api.reader import Json
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.git.run import Git, TooLarge

_PLAIN_NAMES = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.quotePath", "GIT_CONFIG_VALUE_0": "false"}


class Change(NamedTuple):
    old: str
    new: str
    about: str


class Changes:
    def __init__(self, project: Project, status: Json) -> None:
        self._database, self._status, self._trunk = project.database, status, status["trunk"]
        self._git = Git(project.folder / "git/repo.git", env=_PLAIN_NAMES)

    def of_plan(self, key: str) -> Change:
        plan = self._status["plans"][key]
        if not plan["head"]:
            raise HarnessError(f"No feature of {key} has landed yet. `harness diff <feature>` shows an attempt's work.")
        merges = self._events("plan.merged", plan=key) if plan["merge"] and plan["branch"].startswith("plan/") else []
        if not (base := self._fork(plan["head"], merges)) and plan["merge"]:  # it was recovered from git
            raise HarnessError(f"The log doesn't say where {key} left the trunk. `harness diff <feature>` shows each.")
        merged = f", merged as {plan['merge'][:12]}" if merges else ""
        return Change(base or plan["head"], plan["head"], f"{plan['branch']} against {self._trunk['branch']}{merged}")

    def of_design(self, branch: str) -> Change:
        """The last that was submitted on that branch, whatever became of it."""
        module, commit, fate, current = branch.partition("/")[2], "", "", False
        merges: list[Json] = []
        for event in self._events(*(f"design.{x}" for x in ("submitted", "moved", "merged", "closed")), module=module):
            if submission := event.get("submission"):
                if current := submission["branch"] == branch:
                    commit, fate, merges = submission["commit"], "", []
                else:
                    fate = fate or ", since replaced"
            elif current and event["type"] == "design.moved":
                commit = event["commit"]
            elif current:
                merges = [event] if "commit" in event else []
                fate = f", merged as {event['commit'][:12]}" if merges else ", which you deleted"
        if not commit:
            raise HarnessError(f"The Architect of {module} has submitted nothing on {branch}.")
        return Change(self._fork(commit, merges) or commit, commit, f"{branch} against {self._trunk['branch']}{fate}")

    def of_feature(self, key: str, attempt: int | None) -> Change:
        feature = self._status["features"][key]
        if feature["commit"] and attempt is None:
            return Change(f"{feature['commit']}^", feature["commit"], f"{key}, accepted as {feature['commit'][:12]}")
        bases = {event["attempt"]: event["base"] for event in self._events("attempt.prepared", feature=key)}
        saved = {event["attempt"]: event["commit"] for event in self._events("work.collected", feature=key)}
        if (number := attempt or max(saved, default=0)) not in saved:
            which = f"attempt {attempt}" if attempt else "any attempt"
            raise HarnessError(f"{key} is {feature['state']}, with no saved work of {which}. See `harness logs {key}`.")
        if self._git.run("cat-file", "-e", saved[number], ok=(0, 1)).code:
            raise HarnessError(f"The work of attempt {number} of {key} was cleaned, after retention.days.")
        return Change(bases[number], saved[number], f"{key}, the saved work of attempt {number}")

    def text(self, change: Change, *, stat: bool) -> str:
        """Bytes that aren't UTF-8 come as surrogates."""
        style = ("--stat=120", "--summary") if stat else ("-p",)
        options = ("-r", *style, "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
        try:
            return self._git.run("diff-tree", *options, change.old, change.new).out.decode(errors="surrogateescape")
        except TooLarge:
            raise InvalidInput("That change is too large to print. --stat lists its files.") from None

    def _events(self, *types: str, **wanted: str) -> list[Json]:
        return [event for event in reader.events(self._database, types=types) if wanted.items() <= event.items()]

    def _fork(self, head: str, merges: list[Json]) -> str | None:
        """Where `head` leaves the trunk: the one of now, or the last from before it was merged, however that was."""
        trunks = [self._trunk["commit"]]
        if merges:
            moves = self._events("design.read", "trunk.moved")
            trunks = [event["commit"] for event in reversed(moves) if event["seq"] < merges[-1]["seq"]]
        bases = (self._git.run("merge-base", trunk, head, ok=(0, 1)).text for trunk in trunks)
        return next((base for base in bases if base != head), None)

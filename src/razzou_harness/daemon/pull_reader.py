"""Turns what the forge says of pull requests and CI into events."""

import math

from razzou_harness.core.events import Event, Resumed
from razzou_harness.core.pulls import ci
from razzou_harness.core.pulls.events import CiRead, DeployRead, ExtrasRead, PullRead, RulesRead
from razzou_harness.core.records import Ci
from razzou_harness.core.reviews.standing import head_of
from razzou_harness.core.state import State, plan_of
from razzou_harness.daemon.clock import Clock
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.recovery import accepted_at
from razzou_harness.daemon.recovery.history import fork_point
from razzou_harness.forge.contract import Pulls, Reading
from razzou_harness.git.mirror import Mirror
from razzou_harness.protect.lock import LOCK

LATER_COMMITS = 5  # whose deployment is looked at too
RULES_SEC = 120  # a refusal to show them costs a new token, and with it every ETag


async def reverted(mirror: Mirror, state: State, plan: str) -> bool:
    """Of a merged plan: the trunk's ledger has lost it."""
    return plan not in map(plan_of, await accepted_at(mirror, state.seen or state.trunk))


class PullReader:
    def __init__(self, journal: Journal, clock: Clock, pulls: Pulls, mirror: Mirror) -> None:
        self._journal, self._state, self._clock = journal, journal.state, clock
        self._pulls, self._mirror = pulls, mirror
        self._since: dict[str, float] = {}  # when each commit was first waited for
        self._conflicts: dict[tuple[str, str], bool] = {}
        self._green_since: dict[str, float] = {}
        self.rules_read: float | None = None  # when
        journal.listeners.append(self._on_event)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Resumed):
            self._since.clear()
            self.rules_read = None

    async def _deployments(self) -> dict[str, list[str]]:
        state, found = self._state, {}
        for name in state.design.plans if state.deploys else ():
            if (plan := state.plans[name]).merged and not (plan.verified or plan.deployed):
                options = ("--first-parent", "--ancestry-path", "--reverse", f"-{LATER_COMMITS}")
                later = await self._mirror.git("rev-list", *options, f"{plan.merged}..{state.seen or state.trunk}")
                found[name] = [plan.merged, *later.text.split()]
        return found

    async def look(self, only_news: bool = False) -> None:
        """With `only_news`, unless it has just looked at the same commits."""
        state = self._state
        if not (state.loaded and state.hosted):
            return
        heads, deployments = {subject: head_of(state, subject) for subject in state.pulls}, await self._deployments()
        commits = {*filter(None, heads.values()), *(commit for each in deployments.values() for commit in each)}
        if only_news and commits == self._since.keys():
            return
        await self._read_rules()
        reading = await self._pulls.read([each.pull.number for each in state.pulls.values()], sorted(commits))
        now = self._clock.now() - self._clock.asleep()
        self._since = {commit: self._since.get(commit, now) for commit in commits}
        self._green_since = {commit: since for commit, since in self._green_since.items() if commit in commits}
        self._conflicts = {pair: found for pair, found in self._conflicts.items() if pair[1] == state.trunk}
        for subject, head in heads.items():
            if head:
                await self._read_pull(subject, head, reading, now)
        for name, each in deployments.items():
            runs = [(commit, reading.jobs[commit]) for commit in each]
            found = ci.of_deploy(state.design.config, runs, self._waited(each[-1], state.plans[name].deploy, now))
            if await reverted(self._mirror, state, name):  # the revert's own apply would pass for the plan's
                found = Ci(commit=each[-1], state="absent", reverted=True)
            if found != state.plans[name].deploy:
                self._journal.record(DeployRead(plan=name, ci=found))

    async def _read_rules(self) -> None:
        state, now = self._state, self._clock.now()
        lately = self.rules_read is not None and 0 <= now - self.rules_read < RULES_SEC
        if not (state.swarming and state.design.config.own_ci) or (lately and state.rules):
            return
        rules, self.rules_read = await self._pulls.swarm_rules(state.design.config, state.branch), now
        if rules != state.rules:
            self._journal.record(RulesRead(rules=rules))

    def _waited(self, commit: str, known: Ci | None, now: float) -> float:
        """What has been given up on isn't waited for anew after a restart."""
        over = known and (known.commit, known.state) == (commit, "absent")
        return math.inf if over else now - self._since.get(commit, now)

    async def _read_pull(self, subject: str, head: str, reading: Reading, now: float) -> None:
        state, conflicts = self._state, await self._in_conflict(head)
        if not ((known := state.pulls.get(subject)) and (pull := reading.pulls.get(known.pull.number))):
            return  # the owner's command has dropped it meanwhile
        if (pull, conflicts) != (known.pull, known.conflicts):
            self._journal.record(PullRead(subject=subject, pull=pull, conflicts=conflicts))
        config, jobs = state.design.config, reading.jobs[head]
        found = ci.of_pull(config, head, ci.of_others(state, subject, jobs), self._waited(head, known.ci, now))
        if found.state != "passed":
            self._green_since.pop(head, None)
        if subject in state.plans and (state.swarming or config.swarm.reviewers_in_manual):
            green_for = now - self._green_since.setdefault(head, now) if found.state == "passed" else 0
            extras = ci.extras(config, head, jobs, math.inf if known.extras_of(head).late else green_for)
            if extras != known.extras_of(head):  # ahead of CI's verdict, on which a merge may follow
                self._journal.record(ExtrasRead(plan=subject, extras=extras))
        if found != known.ci_of(head) and subject in state.pulls:
            self._journal.record(CiRead(subject=subject, ci=found))

    async def _in_conflict(self, head: str) -> bool:
        """The forge's own answer comes late. A lock that conflicts is written anew."""
        if (pair := (head, self._state.trunk)) not in self._conflicts:
            related = await fork_point(self._mirror, *pair)
            self._conflicts[pair] = not related or bool({*(await self._mirror.merge(*pair))[1]} - {LOCK})
        return self._conflicts[pair]

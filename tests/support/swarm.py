"""A seeded Swarm: the real core, engine, judge and landing, on a model of git, agents and checks.

Every slow step waits in `World.pending`, and chance picks the one that ends next.
"""

import asyncio
import random
from collections import Counter
from types import SimpleNamespace
from typing import NamedTuple

from pydantic import TypeAdapter

from razzou_harness.core import commands as c
from razzou_harness.core import events as e
from razzou_harness.core.checks import standing_checks
from razzou_harness.core.records import Candidate, CheckResult, Failure, Usage
from razzou_harness.core.state import State, plan_of
from razzou_harness.core.team import events as t
from razzou_harness.daemon import judge, land
from razzou_harness.daemon.candidate import Refused
from razzou_harness.daemon.checking import Verdict
from razzou_harness.daemon.engine import Engine
from razzou_harness.daemon.journal import Journal
from razzou_harness.git.mirror import Made
from tests.support.designs import design, feature, plan
from tests.support.memory import FastClock, MemoryLog

SNAPSHOTS = TypeAdapter(State)


class Work(NamedTuple):
    """What one attempt wrote."""

    feature: str
    number: int
    files: frozenset
    sound: bool  # its own check passes
    breaks: str | None  # another feature, whose check fails wherever this work is


def check_of(key):
    return f"has-{key.rpartition('/')[2]}"


def failing(tree, features):
    built = {work.feature for work in tree if work.sound} - {work.breaks for work in tree}
    return [key for key in features if key not in built]


def random_design(chance, managed):
    plans, number = [], 0
    for index in range(chance.choice((1, 1, 2, 3))):
        features = []
        for _ in range(chance.randint(2, 9)):
            earlier = [each["id"] for each in features]
            earlier += [f"{other['id']}/{other['features'][0]['id']}" for other in plans if chance.random() < 0.1]
            needed = chance.sample(earlier, min(len(earlier), chance.choice((0, 0, 0, 1, 2))))
            features.append(feature(f"F{(number := number + 1)}", dependsOn=needed))
        plans.append(plan(*features, key=f"m/P{index + 1}", dependsOn=[]))
    limits = {
        "maxDevelopers": chance.randint(1, 8),
        "maxChecks": chance.randint(1, 8),
        "maxPlans": chance.randint(1, 3),
    }
    return design(*plans, swarm=limits | {"requiredStatuses": []}, manager="true" if managed else None)


class Stopped(FastClock):
    """No alarm rings, and no step is tried twice."""

    async def sleep(self, seconds):
        await asyncio.Future()


class World:
    def __init__(self, seed, monkeypatch):
        self.chance = chance = random.Random(seed)
        self.design = random_design(chance, managed=seed % 3 == 0)
        self.trouble = chance.choice((0, 0.1, 0.3))
        self.trees, self.works = {"root": frozenset()}, {}  # by commit; by the name of its own commit
        self.heads, self.passes = {"main": "root"}, {}  # of each commit, the checks that it has passed together
        self.pending, self.checking, self.seen, self.flaked = [], 0, Counter(), set()
        self.clock, self.names = Stopped(), {}
        self._open(State())
        self.record(e.DesignRead(branch="main", commit="root", digest="d", design=self.design))
        self.record(e.ModeSet(mode="swarm"))
        quiet = SimpleNamespace(note=lambda text: None)
        for module in (judge, land):
            monkeypatch.setattr(module, "Transcript", lambda folder: quiet)
        monkeypatch.setattr(judge, "build", self._build)
        monkeypatch.setattr(judge, "check_commit", self._check)
        monkeypatch.setattr(judge, "landings", lambda *_: asyncio.sleep(0, {}))
        monkeypatch.setattr(judge, "proof", lambda *_: "")
        monkeypatch.setattr(judge, "installing", SimpleNamespace(expect=lambda *_: None))
        monkeypatch.setattr(judge, "use_by", lambda _: None)

    def _open(self, state):
        self.state, self.journal = state, Journal(MemoryLog(state), self.clock)
        self.journal.listeners.append(self.recorded)
        self.lock, self.syncs = asyncio.Lock(), Counter()
        anything = SimpleNamespace(expect=lambda _: None, developers=[None], attempt_folder=lambda *_: None)
        self.parts = SimpleNamespace(
            **dict.fromkeys(("sandboxes", "project"), anything),
            **dict.fromkeys(("forge", "mirror", "observer"), self),
            state=state,
            journal=SimpleNamespace(record=self.record),
            clock=self.clock,
        )

    def moved(self, branch, commit):
        """For a test to look at."""

    def recorded(self, event):
        """Likewise."""

    def record(self, event):
        self.journal.record(event)

    async def run(self):
        """Until nothing more happens. Now and then the daemon dies, and the next one starts from a snapshot."""
        for _ in range(200):
            async with Engine(self.journal, self.clock, self._perform) as engine:
                while self.chance.random() > 0.01:
                    if not await self._step():
                        assert engine.idle(), "a step waits for nothing"
                        return
            self.seen["crash"] += 1
            self._open(SNAPSHOTS.validate_json(SNAPSHOTS.dump_json(self.state, by_alias=True)))
            self.record(e.DaemonStarted(version="test"))
        raise AssertionError("it never ends")

    async def _step(self):
        for _ in range(8):  # until every task has come to a slow step
            await asyncio.sleep(0)
        if self.journal.failure:
            raise self.journal.failure
        self.clock.time += 1
        self.pending = [each for each in self.pending if not each.done()]
        if self.pending:
            self.chance.choice(self.pending).set_result(None)
        return bool(self.pending)

    async def _slow(self):
        self.pending.append(future := asyncio.get_running_loop().create_future())
        await future

    def _commit(self, tree, *identity):
        name = self.names.setdefault((tree, identity), f"commit{len(self.names)}")
        self.trees[name] = tree
        return name

    async def _perform(self, command):
        try:
            if isinstance(command, c.Judge | c.Land):
                await (judge.judge if isinstance(command, c.Judge) else land.land)(self.parts, command)
            else:
                await getattr(self, f"_{type(command).__name__.lower()}")(command, command.subject)
        except Exception as error:
            self.journal.fail(error)

    def _facts(self, key, base):
        facts = dict.fromkeys(("sandbox", "agent", "policy_digest", "proof"), "")
        return facts | {"feature": key, "attempt": self.state.attempts[key].number, "base": base, "failed_before": ()}

    async def _prepare(self, command, key):
        if key not in self.state.attempts:
            self.record(e.AttemptStarted(feature=key, attempt=self.state.features[key].launched + 1))
        base = self.state.base(plan_of(key))
        await self._slow()
        self.record(e.AttemptReadied(**self._facts(key, base), model="", fresh_until=self.clock.time + 20))

    async def _launch(self, command, key):
        self.record(e.AttemptPrepared(**self._facts(key, self.state.attempts[key].base)))

    async def _develop(self, command, key):
        await self._slow()
        failure = Failure(cause="error", message="") if self._misbehaves("gave up") else None
        self.record(e.AgentFinished(feature=key, attempt=command.attempt, summary="", usage=Usage(), failure=failure))

    def _misbehaves(self, how):
        does = self.chance.random() < self.trouble / 2
        self.seen[how] += does
        return does

    async def _collect(self, command, key):
        await self._slow()
        shared = [f"{plan_of(key)}/{name}" for name in "ab" if self.chance.random() < self.trouble]
        victim = self.chance.choice(self.design.features_of(plan_of(key)))
        breaks = victim if victim != key and self._misbehaves("broke another") else None
        work = Work(key, command.attempt, frozenset([key, *shared]), not self._misbehaves("failed"), breaks)
        self.works[name := f"{key} {command.attempt}"] = work
        self.record(e.WorkCollected(feature=key, attempt=command.attempt, commit=name, refusals=()))

    def conflicts(self, attempt, parent):
        meanwhile = self.trees[parent] - self.trees[attempt.base]
        return sorted(self.works[attempt.work].files & {file for work in meanwhile for file in work.files})

    async def _build(self, parts, attempt, parents, checks, gates, now):
        await self._slow()
        if files := self.conflicts(attempt, parents[0]):
            raise Refused("conflict", "It conflicts.", files=files)
        commit = self._commit(self.trees[parents[0]] | {self.works[attempt.work]}, parents[0], now)
        return Made(commit, commit), (), ()

    async def _check(self, parts, commit, base, checks, audience=None):
        self.checking += 1
        try:
            await self._slow()
        finally:
            self.checking -= 1
        failed = {check_of(key) for key in failing(self.trees[commit], self.design.features)}
        names = [check.id for check in checks]
        # An older check may fail once on a commit that is sound.
        if audience and names[1:] and commit not in self.flaked and failed.isdisjoint(names) and commit != base:
            self.flaked.add(commit)
            failed |= {names[-1]} if self._misbehaves("flaked") else set()
        if failed.isdisjoint(names):
            self.passes[commit] = {*names}
        return Verdict(tuple(CheckResult(id=name, exit=name in failed, duration_ms=0) for name in names), ())

    async def _brief(self, command, key):
        await self._slow()
        if command.item.kind == "failed":
            self.record(t.FeatureGuided(feature=key, guidance="Try again."))
        elif command.item.kind == "plan_ready":
            self.record(t.PlanSubmitted(plan=key, summary="Done."))
        elif self._misbehaves("was rejected"):
            failure = Failure(cause="rejected", message="")
            self.record(e.AttemptEnded(feature=key, attempt=command.item.attempt, failure=failure))
        else:
            self.record(e.AttemptApproved(feature=key, attempt=command.item.attempt, reviewer="manager"))

    async def _sync(self, command, name):
        trunk = self.state.trunk
        commit = self._commit(self.trees[command.head] | self.trees[trunk], command.head)
        assert not (await self._check(None, commit, trunk, standing_checks(self.state, name))).failed
        self._offer("sync", name, command.head, commit, trunk)

    async def _validate(self, command, name):
        assert not (await self._check(None, command.head, "", standing_checks(self.state, name))).failed
        self.record(e.PlanValidated(plan=name, commit=command.head, proof=""))

    async def _merge(self, command, name):
        await self._slow()
        assert self.trees[command.trunk] <= self.trees[command.head]
        self.passes[commit := self._commit(self.trees[command.head], "merge")] = self.passes[command.head]
        self._offer("merge", name, command.trunk, commit, command.trunk)

    def _offer(self, kind, name, old, commit, trunk):
        facts = {"old": old, "commit": commit, "tree": commit, "trunk": trunk, "epoch": self.state.epoch}
        self.record(e.CandidateReady(candidate=Candidate(kind=kind, plan=name, **facts)))

    # What `land` asks of the forge, the mirror and the observer.
    async def move(self, branch, old, new):
        await self._slow()
        if self.heads.get(branch) != old:
            return False
        self.heads[branch] = new
        self.moved(branch, new)
        await self._slow()
        return True

    async def branches(self, trunk):
        return self.heads

    async def fetch(self, commit, branch):
        pass

    async def tree(self, commit):
        return commit

    async def contains(self, commit, other):
        return commit == other

    async def catch_up(self):
        """No look fails halfway here."""

    async def look_locked(self):
        if self.heads["main"] != self.state.trunk:
            self.record(e.TrunkMoved(commit=self.heads["main"]))

"""The owner's repository, or a hosted one with pull requests, CI and an API that lags."""

import asyncio
from contextlib import suppress
from functools import partial

from razzou_harness.core.records import Job, Pull, TrunkRules
from razzou_harness.forge.contract import Described, ForgeRefused, InTheWay, MergeRefused, Reading
from tests.simulation import project

TRUNK = "main"


class SimulatedForge:
    def __init__(self, world, hosted):
        self._world, self._place, self._changed = world, "forge" if hosted else "git", asyncio.Event()
        self.heads, self.dirty = {}, False  # dirty: the owner's checkout has uncommitted work in the way
        self.squashed = {}  # the head of each pull request, by its commit on the trunk
        self.tips = set()  # where each branch has been
        self.pulls = SimulatedPulls(world, self) if hosted else None

    def effect(self, name, act, writes=False):
        return self._world.faults.effect(self._place, name, act, writes=writes, seconds=0.05)

    def wake(self):
        self._changed.set()

    def set(self, branch, commit):
        self.heads[branch] = commit
        self.tips.add((branch, commit))
        if self.pulls:
            self.pulls.pushed(branch, commit)
        self.wake()

    def history(self, commit):
        """With the commits that were squashed into it."""
        own = self._world.objects.commits[commit].history
        return {
            **own,
            **{old: None for each in own if each in self.squashed for old in self.history(self.squashed[each])},
        }

    def delete(self, branch):
        del self.heads[branch]
        if pull := self.pulls and self.pulls.open_one(branch):
            self.pulls.change(pull, state="closed")
        self.wake()

    async def default_branch(self):
        return TRUNK

    async def branches(self, trunk):
        return await self.effect("branches", self.heads.copy)

    async def fetch(self, commit, branch=None):
        await self.effect("fetch", lambda: self._world.mirror.take_in(commit), writes=True)

    async def move(self, branch, old, new):
        state = self._world.referee.wishes()

        def move():
            if self.heads.get(branch) != old:
                return self.heads.get(branch) == new  # as git's push says
            if branch == TRUNK and self.dirty and not self.pulls:
                raise InTheWay("Uncommitted work is in the way.")
            self._world.referee.moving(branch, old, new, state)
            self.set(branch, new)
            return True

        return await self.effect(f"move {branch}", move, writes=True)

    async def changes(self):
        while True:
            self._changed.clear()
            yield
            with suppress(TimeoutError):
                async with asyncio.timeout(60):
                    await self._changed.wait()


class SimulatedPulls:
    def __init__(self, world, forge):
        self._world, self._forge, self._lag = world, forge, world.chance.choice([0, 0.5, 5])
        self.current, self._shown, self._jobs = {}, {}, {}
        self.passed = set()  # (commit, job)
        self._squashes = world.chance.random() < 0.4
        self._deletes = world.chance.random() < 0.5  # a branch with its merge

    def _later(self, delay, where, key, value):
        self._world.loop.outside(delay, lambda: (where.update({key: value}), self._forge.wake()))

    def change(self, pull, **changes):
        self.current[pull.number] = pull = pull.model_copy(update=changes)
        self._later(self._lag + len(changes) * 1e-4, self._shown, pull.number, pull)

    def open_one(self, branch):
        return next((each for each in self.current.values() if (each.branch, each.state) == (branch, "open")), None)

    def pushed(self, branch, commit):
        if pull := self.open_one(branch):
            self.change(pull, head=commit)
            self._run_ci(commit)

    def _run_ci(self, commit):
        world, jobs = self._world, self._jobs.setdefault(commit, {})
        files, commands = world.objects.files(commit), [project.SOUND, *world.referee.built(commit)]
        for name in ("verify", "checks"):
            passed = all(project.passes(each, files) for each in commands) and not world.faults.strikes("flaky check")
            job = Job(name=name, state="pending", id=f"{name}-{world.loop.time()}")
            self._later(self._lag, jobs, name, job)
            ended = job.model_copy(update={"state": "passed" if passed else "failed"})
            self._later(self._lag + (took := world.chance.uniform(1, 10)), jobs, name, ended)
            if passed:
                world.loop.outside(took, partial(self.passed.add, (commit, name)))

    def run_again(self):
        for pull in self.current.values():
            if pull.state == "open" and any(job.state == "failed" for job in self._jobs[pull.head].values()):
                self._run_ci(pull.head)

    async def read(self, numbers, commits):
        def read():
            pulls = {number: self._shown.get(number, self.current[number]) for number in numbers}
            return Reading(pulls, {commit: tuple(self._jobs.get(commit, {}).values()) for commit in commits})

        return await self._forge.effect("read pulls", read)

    def _of(self, branch):
        return [each for each in reversed(self.current.values()) if each.branch == branch]

    async def of_branch(self, branch):
        return await self._forge.effect("list pulls", lambda: [Described(each, "", "") for each in self._of(branch)])

    async def open(self, branch, head, base, title, body, after):
        def find_or_open():
            for pull in self._of(branch):
                if pull.state == "open" or (pull.head == head and pull.number > after):
                    return pull
            if branch not in self._forge.heads:
                raise ForgeRefused(f"There is no branch {branch}.", "Push it.")
            self._world.referee.opening(branch, head)
            number, tip = len(self.current) + 1, self._forge.heads[branch]
            self.change(Pull(number=number, url=f"https://forge.test/{number}", branch=branch, head=tip, state="open"))
            self._run_ci(tip)
            return self.current[number]

        return await self._forge.effect(f"open {branch}", find_or_open, writes=True)

    def take(self, pull):
        """The merge itself."""
        objects, heads = self._world.objects, self._forge.heads
        files, _ = objects.merge(heads[TRUNK], pull.head)
        parents = [heads[TRUNK]] if self._squashes else [heads[TRUNK], pull.head]
        commit = objects.commit(files, parents, f"Merge pull request {pull.number}")
        self._forge.squashed |= {commit: pull.head} if self._squashes else {}
        self.change(pull, state="merged", merge=commit)
        if self._deletes:
            del heads[pull.branch]
        self._forge.set(TRUNK, commit)
        return commit

    async def merge(self, number, head, into=None):
        referee, objects = self._world.referee, self._world.objects
        known = referee.state.seen

        def merge():
            pull, trunk = self.current[number], self._forge.heads[TRUNK]
            if pull.merge:
                return pull.merge
            # A forge can't pin a merge's base. This one does, so that the referee may hold the harness to the tree.
            if pull.state != "open" or pull.head != head or trunk != known or objects.merge(trunk, head)[1]:
                raise MergeRefused("The branch has moved.")
            referee.merging(pull, objects.merge(trunk, head)[0])
            return self.take(pull)

        return await self._forge.effect(f"merge pull {number}", merge, writes=True)

    async def post_status(self, commit, context, status, url):
        state = {"pending": "pending", "success": "passed"}.get(status.state, "failed")
        job = Job(name=context, state=state, id=f"{context}-{state}", url=url, native=False)
        jobs = self._jobs.setdefault(commit, {})
        await self._forge.effect("post a status", lambda: self._later(self._lag, jobs, context, job), writes=True)

    async def describe(self, number, title, body):
        await self._forge.effect("describe", lambda: None, writes=True)

    async def post_review(self, number, commit, review):
        await self._forge.effect("post a review", lambda: None, writes=True)

    async def log(self, job):
        return await self._forge.effect("read a log", lambda: "It failed.")

    async def swarm_rules(self, config, trunk):
        return await self._forge.effect("read the rules", TrunkRules)

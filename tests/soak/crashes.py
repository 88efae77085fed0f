"""Kills the daemon at random instants, until its project is finished. Then the next project begins."""

import itertools
import os
import random
import shutil
import time
from collections import Counter
from dataclasses import dataclass, field

from razzou_harness.api import reader
from tests.soak import audit, leftovers
from tests.soak.project import QUIRKS, new_project, task
from tests.support.designs import plan

STARTING = 0.2  # of the kills are aimed at the start-up
FIRST = 2  # and so are a project's first ones, since its first start makes the log, the mirror and the proxy
MERGING = 0.6  # of the others come early if a merge begins, which is too short for chance to hit often
REBOOT_EVERY = 10  # kills; a reboot is not counted as one
BY_HAND = (1, 0, 2, 0)  # how many plans are merged in Manual, for each project in turn
STALL_SEC = 180  # only ends a run that would otherwise hang


class Stopped(Exception):
    """The project can't go on."""


@dataclass
class Tally:
    wanted: int
    reboot_every: int
    counts: Counter = field(default_factory=Counter)
    phases: Counter = field(default_factory=Counter)
    start_sec: float = 0.2  # how long the last whole start took

    @property
    def done(self):
        return self.counts["kills"] >= self.wanted


def soak(folder, driver, seed, kills, small=False):
    """Prints its figures, and gives the violations. `small` projects have three features, and no reviewers."""
    tally, began, found = Tally(kills, min(kills // 2 + 1, REBOOT_EVERY)), time.monotonic(), []
    while not (tally.done or found):
        number = tally.counts["projects"] = tally.counts["projects"] + 1
        with new_project(folder / f"{driver}-{number}", driver) as project:
            killer = Killer(project, random.Random(f"{seed} {number}"), tally, small)
            try:
                killer.run()
                found += [*audit.violations(project), *leftovers.violations(project, killer.sandboxes)]
            except Stopped as stop:
                found.append(str(stop))
            found = [f"project {number}: {each}" for each in (*killer.lost, *found)]
            tally.counts.update(features=len(project.features), plans=len(project.plans))
            tally.counts.update(f"{launch.role} launches" for launch in project.witness.launches)
            tally.counts.update(f"attempts ended by {cause}" for cause in project.causes())
        if not found:
            shutil.rmtree(project.folder)
    print(f"Crashes on the driver {driver}, seed {seed}: {time.monotonic() - began:.0f} s")
    for title, counts in (("", tally.counts), ("kills during ", tally.phases)):
        print(*(f"{count:7} {title}{name}" for name, count in sorted(counts.items())), sep="\n", flush=True)
    return found


def _plans(chance, sizes):
    quirks = itertools.cycle(chance.sample(QUIRKS, len(QUIRKS)))
    names = (f"{quirk}{index}" for index, quirk in enumerate(quirks))
    for number, size in enumerate(sizes, 1):
        tasks = []
        for name in itertools.islice(names, size):
            tasks.append(task(name, dependsOn=[each["id"] for each in tasks if chance.random() < 0.2]))
        yield plan(*tasks, key=f"m/P{number}", dependsOn=[])


class Killer:
    """One project's owner, who merges the first plans by hand in Manual, and leaves the rest to Swarm."""

    def __init__(self, project, chance, tally, small):
        self.project, self.chance, self.tally = project, chance, tally
        self.sandboxes, self.lost = set(), []
        self._database = project.root / ".harness/events.db"
        self._events, self._heads, self._merge, self._mode = [], set(), None, "manual"
        self._by_hand, self._capped = BY_HAND[(tally.counts["projects"] - 1) % len(BY_HAND)], False
        self._stride = 8 if small else 12  # the most events between two kills
        plans = [*_plans(chance, (1, 2) if small else (3, 3, 3))]
        reviewers = {"requiredStatuses": []} if small else {}
        project.declare(plans, nap=0.05, swarm={"maxDevelopers": 3, "maxPlans": 2, **reviewers})

    def run(self):
        project, lives = self.project, 0
        while not self._finished():
            lives += 1
            daemon, began = project.start(), time.monotonic()
            if not self.tally.done and (lives <= FIRST or self.chance.random() < STARTING):
                time.sleep(self.chance.random() * self.tally.start_sec)
            else:
                self._wait(daemon, lambda daemon=daemon: project._answered_by() == daemon.pid)
                self.tally.start_sec = time.monotonic() - began
                self._let_work(daemon)
            self._kill(daemon)
        last = project.attempt("up", "--until-idle")
        if last.returncode or "Traceback" in last.stderr:
            raise Stopped(f"the last start exited {last.returncode}: {last.stdout}{last.stderr}")
        self._compare(project.events())
        for head in sorted(self._heads - {*project.git("rev-list", "main").split()}):
            self.lost.append(f"the commit {head} was on a branch before a kill, and isn't on the trunk")

    def _finished(self):
        return len(self.project.merged()) == len(self.project.plans)

    def _let_work(self, daemon):
        """For some events and a part of the next gap, so that a slow machine's kills fall where a fast one's do."""
        began, known = time.monotonic(), len(self._events)
        more = float("inf") if self.tally.done else self.chance.randint(1, self._stride)

        at_merge = not self.tally.done and self.chance.random() < MERGING

        def merging():
            return at_merge and any(map(_begins_merge, self._events[known:]))

        def enough():
            self._events += (new := [*reader.events(self._database, len(self._events))])
            return ((new or self._merge) and self._act_as_owner()) or len(self._events) >= known + more or merging()

        if not self._act_as_owner():
            self._wait(daemon, enough)
        gap = 0.02 if merging() else (time.monotonic() - began) / max(len(self._events) - known, 1)
        time.sleep(self.chance.random() ** 2 * 3 * gap)  # most steps are short
        self._events += reader.events(self._database, len(self._events))

    def _act_as_owner(self):
        """True once every plan is merged."""
        if self._merge and self._merge.poll() is None:
            return False
        self._merge, status = None, reader.status(self._database)
        plans = status["plans"]
        merged = sum(bool(each["merge"]) for each in plans.values())
        if merged == len(self.project.plans):
            return True
        if not self._capped:  # as root, that gives each sandbox control groups
            self._capped = self.project.run("sandboxes", "caps", "--memory", "2G", "--processes", "500")
        if self._mode == "manual" and merged >= self._by_hand:
            self.project.run("mode", "swarm")
            self._mode = "swarm"
        ready = [key for key, each in plans.items() if each["state"] == "ready_to_merge"]
        if self._mode == "manual" and ready:
            with open(os.devnull) as null, (self.project.folder / "daemon.out").open("a") as output:
                self._merge = self.project.spawn("merge", ready[0], stdin=null, output=output)
        return False

    def _wait(self, daemon, condition):
        known, deadline = None, 0
        while not condition():
            self._require_alive(daemon)
            if known != len(self._events):
                known, deadline = len(self._events), time.monotonic() + STALL_SEC
            if time.monotonic() > deadline:
                raise Stopped(f"nothing has happened for {STALL_SEC} s: {self.project.status()['needs']}")
            time.sleep(0.02)

    def _require_alive(self, daemon):
        if daemon.poll() is not None:
            said = (self.project.folder / "daemon.out").read_text()[-2000:]
            raise Stopped(f"the daemon ended by itself, with {daemon.returncode}: {said}")

    def _kill(self, daemon):
        project, counts = self.project, self.tally.counts
        serving, merging = project._answered_by() == daemon.pid, self._merge and self._merge.poll() is None
        self._require_alive(daemon)
        daemon.kill()
        daemon.wait()
        self.sandboxes.update(project.sandboxes())
        counted = not (self.tally.done or self._finished())
        if counted and counts["kills"] >= (counts["reboots"] + 1) * self.tally.reboot_every:
            counts["reboots"] += 1
            counted = False
            project.reboot_machine(wipe=counts["reboots"] % 2 == 0)
        if self._merge:
            self._merge.wait()  # with no daemon it may do the merge itself, and holds the lock meanwhile
        status = self._read_remains()
        self._heads.update(project.git("for-each-ref", "--format=%(objectname)", "refs/heads").split())
        if counted:
            counts.update(["kills", f"kills in {self._mode}"])
            self.tally.phases.update(_phases(status, merging) if serving else ["start-up"])

    def _read_remains(self):
        """From a copy: to open the log itself would recover it, which is the next daemon's job."""
        shutil.rmtree(copy := self.project.folder / "remains", ignore_errors=True)
        copy.mkdir()
        for file in self._database.parent.glob("events.db*"):
            shutil.copy(file, copy)
        self._compare([*reader.events(copy / "events.db")])
        return reader.status(copy / "events.db")

    def _compare(self, events):
        if events[: len(self._events)] != self._events:
            self.lost.append(f"of {len(self._events)} events seen before a kill, some are gone or changed")
        self._events = events


def _begins_merge(event):
    return event["type"] == "candidate.ready" and event["candidate"]["kind"] == "merge"


def _phases(status, merging):
    """All that was under way. In Swarm that is often several things."""
    found = {f"an attempt's phase {each['phase']}" for each in status["features"].values() if each["phase"]}
    found |= {f"a turn of the {turn['role']} ({turn['kind']})" for turn in status["turns"]}
    states = {each["state"] for each in status["plans"].values()}
    found |= {"a plan's validation"} if "validating" in states else set()
    found |= {"a merge"} if merging or (status["mode"] == "swarm" and "ready_to_merge" in states) else set()
    return found or {"the time between two steps"}

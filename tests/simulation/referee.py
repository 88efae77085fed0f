"""The promises. They are judged by what took place in the world, not by what the daemon believes."""

import json
import re
from collections import defaultdict
from dataclasses import fields
from typing import NamedTuple

from razzou_harness.api import requests
from razzou_harness.core import events as e
from razzou_harness.core.apply import apply
from razzou_harness.core.decide import decide
from razzou_harness.core.state import State, plan_of
from razzou_harness.core.status import status
from tests.simulation import project
from tests.simulation.forge import TRUNK
from tests.simulation.git import trailer

_AGENTS_FAULT = {
    "blocked",
    "no_report",
    "no_change",
    "error",
    "protected_files",
    "looping",
    "silent",
    "no_start",
    "bad_key",
}
_CENT = 1e-6


class Wishes(NamedTuple):
    """What the daemon had been told when it began to move a branch."""

    trunk: str
    cancelled: set


class Referee:
    def __init__(self, world):
        self._world, self._require, self._objects = world, world.require, world.objects
        self.state, self.rows = State(), []  # the log, and its replay
        self.accepted = set()  # attempts, by a Manager
        self.submitted, self.blocked = set(), set()  # plans, by a Manager; commits, by a reviewer
        self.sent = []  # by the owner
        self.deleted = set()  # plans whose branch the owner deleted, perhaps with a landing that was yet unrecorded
        self.caps = {}  # the highest so far
        self._passed = defaultdict(set)  # checks, by sandbox
        self._clean = defaultdict(list)  # sandboxes that checks ran in with no agent, by tree
        self._failed_first, self._attempts, self._calls = set(), {}, set()
        self._landed, self._merged, self._tips = {}, set(), set()

    # Replay equals live state.

    def recorded(self, event, live):
        self._world.note(
            f"{event.type} {event.model_dump_json(exclude={'design'})}" if self._world.verbose else event.type
        )
        self._world.counts[event.type] += 1
        self._judge(event)
        self.rows.append(event)
        apply(self.state, event)
        self.compare(live, event.type)

    def compare(self, live, after):
        if live != self.state:
            parts = [each.name for each in fields(State) if getattr(live, each.name) != getattr(self.state, each.name)]
            self._require(False, f"after {after}, the state isn't what the log adds up to, in {parts}")
        if len(self.rows) % 4:  # that is slow, and an index that is wrong stays so for a while
            return
        self.state.forget_design()  # and with it every index
        now = self._world.clock.now()
        self._require(decide(live, now) == decide(self.state, now), f"after {after}, an index misleads the decision")
        self._require(status(live) == status(self.state), f"after {after}, the status is out of date")

    def _judge(self, event):
        if call := getattr(event, "call", None):
            self._require((event.type, call) not in self._calls, f"the call {call} took effect twice")
            self._calls.add((event.type, call))
        match event:
            case e.AttemptPrepared():
                self._require("owner" not in self.state.pauses, f"{event.feature} was launched in a pause")
            case e.AttemptEnded() if box := self._attempts.get((event.feature, event.attempt)):
                cause = event.failure.cause
                self._require(cause != "sandbox_lost" or box.lost, f"the work in {box.name} was given up for lost")
                self._require(not (box.honest and cause in _AGENTS_FAULT), f"{box.name} did well, and got {cause}")
                fair = cause != "checks_failed" or self._world.counts["flaky check"] or "/fix" in event.feature
                self._require(fair or not box.honest, f"{box.name} is blamed for what it didn't break")
            case e.FeatureAccepted():
                self._require(event.receipt.commit in self._tips, f"{event.feature} is accepted, and on no branch")
            case e.PlanMerged():
                there = self._objects.contains(self._world.forge.heads[TRUNK], event.commit)
                self._require(there, f"{event.plan} counts as merged, and isn't on the trunk")

    # Nothing unverified lands, and nothing lands twice.

    def checked(self, box, command, passed):
        tree = self._objects.commits[box.commit].tree
        if not passed and not box.agent:
            self._failed_first.add((box.name, command))
        elif passed and not box.agent and box.files == self._objects.trees[tree]:
            self._clean[tree] += [box] * (box.name not in self._passed)
            self._passed[box.name].add(command)

    def built(self, commit):
        """The checks of the features in its history, of those that are still defined as they were built."""
        now, found = project.checks(self._objects.files(commit)), []
        for each in self._world.forge.history(commit):
            key = trailer(self._objects.commits[each].message)
            if key in now and project.checks(self._objects.files(each)).get(key) == now[key]:
                found.append(now[key])
        return found

    def _verified(self, what, files, commit):
        wanted, boxes = {project.SOUND, *self.built(commit)}, self._clean[self._objects.tree(files)]
        ran = [self._passed[box.name] for box in boxes if box.name.startswith("chk")]
        self._require(any(wanted <= each for each in ran), f"{what}, whose tree never passed {sorted(wanted)}")

    def wishes(self):
        return Wishes(self.state.trunk, set(self.state.dropped))

    def moving(self, branch, old, new, wishes):
        self._world.note(f"{branch} moves from {(old or '')[:8]} to {new[:8]}")
        commit = self._objects.commits[new]
        self._require(not old or self._objects.contains(new, old), f"{branch} lost commits")
        self._tips.add(new)
        if branch.startswith("arch/") or (branch, new) in self._world.forge.tips:  # a deleted one is put back
            return
        self._verified(f"{branch} moved to {new[:8]}", self._objects.files(new), new)
        if branch == TRUNK:
            self._require(not self._world.forge.pulls, "a hosted trunk was pushed to")
            if plan := trailer(commit.message, "Plan"):
                self._merging(plan, new)
                self._allowed(plan, commit.parents[-1])
        elif key := trailer(commit.message):
            self._landing(key, int(trailer(commit.message, "Attempt")), new, wishes)

    def _landing(self, key, attempt, commit, wishes):
        files, trunk = self._objects.files(commit), self._objects.files(wishes.trunk)
        box, check = self._attempts.get((key, attempt)), project.checks(files).get(key)
        self._require(box and box.end and not box.end.code, f"{key} landed, though its agent didn't finish")
        self._require(key not in wishes.cancelled, f"{key} landed after it was cancelled")
        self._require(files["harness/sound.sh"] == trunk["harness/sound.sh"], f"{key} changed a check")
        self._require(not self.state.managed or (key, attempt) in self.accepted, f"{key} landed with no review")
        self._require(check == project.checks(trunk).get(key), f"{key} landed, though the design had changed")
        first = not any(each == key for each, _ in self._landed)
        if check and first:
            self._require((box.name, check) in self._failed_first, f"the check of {key} never failed")
        said = (self._world.project.attempt_folder(key, attempt) / "transcript.jsonl").read_text()
        steps = re.findall(r"\S+ takes step \d+", box.output.decode().replace('"', " "))
        self._require(all(step in said for step in steps), f"the transcript of {key} lacks a line")
        before = self._landed.get((key, check))
        there = before and self._objects.contains(commit, before)
        self._require(not before or (plan_of(key) in self.deleted and not there), f"{key} landed twice")
        self._landed[key, check] = commit

    def _merging(self, plan, head):
        self._require(plan not in self._merged, f"{plan} was merged twice")
        self._merged.add(plan)
        built, checks = self.built(head), project.checks(self._objects.files(head))
        owed = [key for key, run in checks.items() if plan_of(key) == plan and run not in built]
        self._require(all(map(self._cancelled, owed)), f"{plan} was merged without {owed}")

    def opening(self, branch, head):
        earlier = [pull for pull in self._world.forge.pulls.current.values() if pull.branch == branch]
        self._require(
            all(pull.state == "closed" or pull.head != head for pull in earlier), f"a second pull request for {branch}"
        )

    def merging(self, pull, files):
        self._verified(f"{pull.url} was merged", files, pull.head)
        green = {(pull.head, "verify"), (pull.head, "checks")} <= self._world.forge.pulls.passed
        self._require(green, f"{pull.url} was merged before its CI had passed")
        if pull.branch.startswith("plan/"):
            self._merging(plan := pull.branch.removeprefix("plan/"), pull.head)
            self._allowed(plan, pull.head)

    def _allowed(self, plan, head):
        """A merge that the owner never asked for."""
        if requests.Merge(plan) in self.sent:
            return
        self._require(requests.SetMode("swarm") in self.sent, f"{plan} was merged unasked in Manual")
        self._require(not self.state.managed or plan in self.submitted, f"{plan} was merged, and never submitted")
        overruled = any(isinstance(each, requests.SetSwitches) for each in self.sent)
        self._require(overruled or (head, "security") not in self.blocked, f"{plan} was merged past its reviewer")

    # No agent starts twice or past a cap, and none is robbed of its sandbox.

    def starting(self, box):
        env = box.process.env
        self._world.note(f"{box.name} starts: {env['HARNESS_ROLE']} {env.get('HARNESS_FEATURE', '')}")
        if env["HARNESS_ROLE"] == "developer":
            which = (env["HARNESS_FEATURE"], int(env["HARNESS_ATTEMPT"]))
            self._require(self._attempts.setdefault(which, box) is box, f"{which} was launched twice")
        if box.process.argv[0] == "claude":
            self._require(box.allowance, f"{box.name} started with no allowance")
            box.granted = box.allowance.usd
            self._within_caps(box)

    def _within_caps(self, new):
        def at_stake(box):
            """Only a request in flight may pass an allowance."""
            return max(min(box.metered.usd, box.granted), box.allowance.usd * (box.working or box is new))

        started = [box for box in self._world.driver.boxes.values() if box.process and box.allowance]
        shared = {"attemptUsd": [new], "dayUsd": [box for box in started if box.day == new.day], "totalUsd": started}
        for name, cap in self.caps.items():
            self._require(new.granted is not None, f"{new.name} may spend without limit")
            usd = sum(map(at_stake, shared[name]))
            self._require(usd <= cap + _CENT, f"{new.name} started with ${usd:.2f} at stake, past {name} of {cap}")

    def deleting(self, box):
        self._require(box.name not in self.state.sandboxes(), f"{box.name} was deleted while it was needed")

    # Nothing is lost, and nothing is left behind.

    def _cancelled(self, key):
        """Whether the owner ever cancelled it, or anything that it needs."""
        design, plan = self.state.design, plan_of(key)
        needed = [*design.feature_dependencies(key)]
        needed += [each for other in design.plan_dependencies(plan) for each in design.features_of(other)]
        named = any(requests.Cancel(each) in self.sent for each in (key, plan))
        return named or any(map(self._cancelled, needed))

    def at_the_end(self):
        world, state = self._world, self.state
        trunk = self._objects.files(world.forge.heads[TRUNK])
        for key, check in project.checks(trunk).items():
            there = key in project.listed(trunk) and project.passes(check, trunk)
            self._require(there or self._cancelled(key), f"all is said to be done, but the trunk lacks {key}")
        self._require(not world.driver.existing(), f"sandboxes are left: {world.driver.existing()}")
        spent = sum(box.metered.usd for box in world.driver.boxes.values())
        self._require(
            abs(spent - state.spend.total_usd) < _CENT, f"${spent} was spent, ${state.spend.total_usd} counted"
        )
        for file in world.project.folder.rglob("transcript.jsonl"):
            steps = [
                text
                for line in file.read_text().splitlines()
                if "takes step" in (text := json.loads(line)["text"]) and json.loads(line)["kind"] == "text"
            ]
            self._require(len(steps) == len({*steps}), f"{file} has a line twice")

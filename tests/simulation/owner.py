"""An owner who meddles at any moment, and who can follow what the status asks of them."""

import json
import shlex

from razzou_harness.api import requests
from tests.simulation import project
from tests.simulation.driver import KEY
from tests.simulation.forge import TRUNK


class Owner:
    def __init__(self, world, hosted):
        self._world, self._chance, self._objects, self._forge = world, world.chance, world.objects, world.forge
        self._versions, self._good_config = 1, None
        self._forge.heads[TRUNK] = self._objects.commit(files := project.first_files(self._chance, hosted), [], "Start")
        world.referee.caps = json.loads(files[project.CONFIG])["spend"]

    @property
    def _state(self):
        return self._world.referee.state

    def _files(self, branch=TRUNK):
        return self._objects.files(self._forge.heads[branch])

    def _commit(self, why, changes, branch=TRUNK):
        files = {path: data for path, data in (self._files(branch) | changes).items() if data is not None}
        if files != self._files(branch):
            self._forge.set(branch, self._objects.commit(files, [self._forge.heads[branch]], why))
            self._world.note(f"the owner {why}: {branch} is at {self._forge.heads[branch][:8]}")

    def _pick(self, among):
        return self._chance.choice(among) if (among := [*among]) else ""

    def _unmerged(self):
        """The files of the plans that the trunk doesn't have the work of."""
        listed = {key.rpartition("/")[0] for key in project.listed(self._files())}
        return {plan: path for plan, path in project.plan_files(self._files()).items() if plan not in listed}

    def _branches(self):
        return [f"plan/{plan}" for plan in self._unmerged() if f"plan/{plan}" in self._forge.heads]

    def command(self):
        state, pick = self._state, self._pick
        plans, features = (state.design.plans, state.design.features) if state.loaded else ((), ())
        self._world.send(
            pick(
                [
                    requests.Pause(),
                    requests.Resume(),
                    requests.SetMode(pick(["manual", "swarm", "swarm"])),
                    requests.Merge(pick(plans)),
                    requests.Retry(pick([*features, *state.cancelled])),
                    requests.Cancel(pick([*plans, *features, *features])),
                    requests.Revise(pick(plans), "Change it."),
                    requests.Message("How is it going?"),
                    requests.SetCaps(cpus=pick([None, 1])),
                    requests.SetSwitches(security_review=pick(["on", "off"])),
                    requests.NewModule("x", "Another module"),
                ]
            )
        )

    def redesign(self):
        if not (plan := self._pick(self._unmerged())):
            return
        path, way = self._unmerged()[plan], self._pick(["redefines", "redefines", "adds", "removes", "plans", "spoils"])
        document, self._versions = json.loads(self._files()[path]), self._versions + 1
        features = document["features"]
        if way == "redefines":
            self._redefine(f"{plan}/{self._pick(features)['id']}")
        elif way == "adds":
            features.append(project.feature(plan, f"N{self._versions}"))
            self._commit(f"adds to {plan}", {path: project.encode(document)})
        elif way == "removes" and len(features) > 1:
            self._commit(f"removes {plan}/{features.pop()['id']}", {path: project.encode(document)})
        elif way == "plans" and "m/P3" not in project.plan_files(self._files()):
            self._commit("adds a plan", project.new_plan(self._chance, "m/P3"))
        elif way == "spoils" and not self._good_config:
            self._good_config = self._files()[project.CONFIG]
            self._commit("spoils the config", {project.CONFIG: b"{"})
            self._world.loop.outside(self._chance.uniform(1, 20), self._restore_config)

    def _restore_config(self):
        if self._good_config:
            self._commit("repairs the config", {project.CONFIG: self._good_config})
            self._good_config = None

    def _redefine(self, key):
        plan, _, name = key.rpartition("/")
        if path := self._unmerged().get(plan):
            document, self._versions = json.loads(self._files()[path]), self._versions + 1
            for feature in (each for each in document["features"] if each["id"] == name):
                feature["checks"] = project.feature(plan, name, self._versions)["checks"]
            self._commit(f"redefines {key}", {path: project.encode(document)})

    def use_git(self):
        branch, mine = self._pick([TRUNK, TRUNK, *self._branches()]), f"{self._world.loop.time()}".encode()
        way = self._pick(["commits", "commits", "shares", "breaks", "builds", "edits", "merges", "closes", "deletes"])
        pull = self._forge.pulls and self._forge.pulls.open_one(branch)
        built = project.file_of(self._pick(project.checks(self._files()).values()))
        if path := {"commits": "mine", "shares": project.SHARED, "breaks": "broken", "builds": built}.get(way):
            self._commit(way, {path: mine}, branch)
        elif way == "edits":
            self._forge.dirty = True
        elif pull and way == "closes":
            self._world.note(f"the owner closes {pull.url}")
            self._forge.pulls.change(pull, state="closed")
        elif way == "deletes" and branch != TRUNK:
            self._world.note(f"the owner deletes {branch}")
            self._world.referee.deleted.add(branch.removeprefix("plan/"))
            self._forge.delete(branch)
        elif way == "merges" and branch != TRUNK:
            self._merge_by_hand(branch, pull)

    def _merge_by_hand(self, branch, pull):
        """Only a plan that is finished, and has the trunk."""
        head, trunk = self._forge.heads[branch], self._forge.heads[TRUNK]
        plan, built = branch.removeprefix("plan/"), self._world.referee.built(head)
        whole = all(run in built for key, run in project.checks(self._files()).items() if key.startswith(f"{plan}/"))
        if whole and self._objects.contains(head, trunk) and (pull or not self._forge.pulls):
            self._world.note(f"the owner merges {branch}")
            self._forge.pulls.take(pull) if pull else self._forge.set(TRUNK, head)

    def repair(self):
        """Whatever keeps a branch from passing."""
        self._forge.dirty = False
        for branch in (TRUNK, *self._branches()):
            files = self._files(branch)
            mended = project.repaired(files, self._world.referee.built(self._forge.heads[branch]))
            self._commit("repairs", dict.fromkeys(files) | mended | dict.fromkeys(project.RIVALS), branch)
        if self._forge.pulls:
            self._forge.pulls.run_again()

    def _take_trunk_in(self, branch):
        head, trunk = self._forge.heads[branch], self._forge.heads[TRUNK]
        files, _ = self._objects.merge(head, trunk)
        ledgers = (self._files(side).get("progress.txt", b"").splitlines(keepends=True) for side in (TRUNK, branch))
        files["progress.txt"] = b"".join(dict.fromkeys(line for ledger in ledgers for line in ledger))
        self._forge.set(branch, self._objects.commit(project.repaired(files, ()), [head, trunk], "Merge the trunk"))

    def _raise_caps(self):
        self._restore_config()
        config = json.loads(self._files()[project.CONFIG])
        self._world.referee.caps = config["spend"] = {name: usd + 2 for name, usd in config["spend"].items()}
        self._commit("raises the caps", {project.CONFIG: project.encode(config)})

    def meet(self, need):
        """By its command, which is all that the owner has to go by."""
        self._world.note(f"the owner follows {need.id}: {need.command}\n    {need.message}")
        send = self._world.send
        match shlex.split(need.command):
            case ["harness", "resume"]:
                self.repair()
                send(requests.Resume())
            case ["harness", "merge", plan]:
                self._forge.dirty = False
                if plan.startswith("arch/"):  # as its refusal would say
                    self.repair()
                send(requests.Merge(plan))
            case ["harness", "retry", feature]:
                self.repair()
                send(requests.Retry(feature))
            case ["harness", "done", action]:
                send(requests.Done(action))
            case ["harness", "answer", question, _]:
                send(requests.Answer(question, "Go on."))
            case ["harness", "accept", module, _]:
                send(requests.Accept(module))
            case ["harness", "message", "--architect", module, _]:
                send(requests.Message("Try again.", module))
            case ["harness", "keys", "set", _]:
                self._world.driver.keys.stored[:] = [KEY]
            case ["harness", "validate"]:
                self._restore_config()
            case ["${EDITOR:-vi}", project.CONFIG]:
                self._raise_caps()
            case ["${EDITOR:-vi}", _]:
                self._redefine(need.subject)
            case ["git", "branch", "-f", branch, commit]:
                self._forge.set(branch, commit)
            case [*_, "git", "switch", branch, "&&", "git", "merge", _] if branch in self._forge.heads:
                self._take_trunk_in(branch)

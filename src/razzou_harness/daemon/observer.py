"""Turns what the owner did in git into events: a new design, a moved trunk, commits on a plan branch."""

import asyncio
import hashlib
from collections.abc import Callable

from razzou_harness.core.events import BranchMoved, DesignRead, DesignRejected, PlanHeld, PlanMerged, TrunkMoved
from razzou_harness.core.records import Hold
from razzou_harness.core.state import branch_of, plan_of
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.logs import report
from razzou_harness.daemon.recovery import find_lost_work
from razzou_harness.design.loading import is_design_file, parse_design
from razzou_harness.design.model import Design
from razzou_harness.design.problems import DesignError, Problem
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.forge.contract import Forge
from razzou_harness.git.mirror import Mirror

_CONFIG = "harness/config.json"


class Observer:
    def __init__(
        self,
        journal: Journal,
        forge: Forge,
        mirror: Mirror,
        folder_name: str,
        trunk: str | None,
        unsupported: Callable[[Design], list[Problem]],
    ) -> None:
        # Held while branches are read or moved, so that our own landing is never taken for the owner's push.
        self.lock = asyncio.Lock()
        self.warnings: list[Problem] = []
        self._journal, self._state, self._forge, self._mirror = journal, journal.state, forge, mirror
        self._folder_name, self._unsupported = folder_name, unsupported
        self._branch = trunk or self._state.branch
        self._read: tuple[str, str] | None = None

    async def watch(self) -> None:
        async for _ in self._forge.changes():
            try:
                await self.look()
            except Exception as error:  # git was in mid-change, perhaps; the next change or nap brings another look
                report("reading the branches", error)

    async def look(self, *, recover: bool = False) -> None:
        async with self.lock:
            await self.look_locked(recover=recover)

    async def look_locked(self, *, recover: bool = False) -> None:
        heads = await self._forge.branches(self._branch) if self._branch else {}
        if self._branch not in heads and not (self._state.loaded and self._state.design.config.project.trunk):
            self._branch = self._branch if self._branch != self._state.branch else await self._forge.default_branch()
            heads = await self._forge.branches(self._branch)
        commit = heads.get(self._branch, "")
        if self._read != (self._branch, commit):
            await self._read_trunk(commit, heads, recover)
        for name in self._state.design.plans if self._state.loaded else ():
            if not self._state.plans[name].merged and not self._state.plans[name].landing:
                await self._read_plan(name, heads.get(branch_of(name)))

    async def _read_trunk(self, commit: str, heads: dict[str, str], recover: bool) -> None:
        state = self._state
        try:
            digest, design = await self._load(commit)
            if (named := design.config.project.trunk) and named != self._branch:
                self._branch, commit = named, (await self._forge.branches(named)).get(named, "")
                digest, design = await self._load(commit)
        except InvalidInput as error:
            message = f"The design on {self._branch} can't be used:\n{error}"
            pause = state.pauses.get("invalid_design")
            if not pause or (pause.message, state.seen) != (message, commit):
                self._journal.record(DesignRejected(commit=commit, message=message))
        else:
            if not state.loaded:
                await self._start_log(design, commit, heads, recover)
            if (digest, self._branch) != (state.digest, state.branch):
                self._journal.record(DesignRead(branch=self._branch, commit=commit, digest=digest, design=design))
            elif commit != state.seen or "invalid_design" in state.pauses:
                self._journal.record(TrunkMoved(commit=commit))
        self._read = (self._branch, commit)

    async def _load(self, commit: str) -> tuple[str, Design]:
        if not commit:
            raise InvalidInput(f"The branch {self._branch} has no commit. Commit harness/, or correct project.trunk.")
        await self._forge.fetch(commit)
        entries = await self._mirror.files(commit, "harness", "init.sh")
        if _CONFIG not in entries:
            raise InvalidInput(
                f"{_CONFIG} is not committed on {self._branch}. Commit harness/ there, or set project.trunk."
            )
        digest = hashlib.sha256(ascii(sorted(map(list, entries.items()))).encode()).hexdigest()
        paths = [path for path in entries if is_design_file(path)]
        contents = await self._mirror.read([f"{commit}:{path}" for path in paths])
        files = {path: content or b"" for path, content in zip(paths, contents, strict=True)}
        blobs = {path: entry.id for path, entry in entries.items() if path != "init.sh"}
        design, self.warnings = parse_design(files, blobs, self._folder_name)
        if problems := self._unsupported(design) + self._added_too_late(design):
            raise DesignError(problems)
        return digest, design

    def _added_too_late(self, design: Design) -> list[Problem]:
        problems = []
        for key, feature in design.features.items():
            plan, known = self._state.plans.get(plan_of(key)), self._state.features.get(key)
            if plan and plan.merged and not (known and known.accepted):
                file = "harness/modules/{}/plans/{}.json".format(*key.split("/"))
                problems.append(
                    Problem(file, "features", f"{feature.id} was added after the merge. Move it to a new plan.")
                )
        return problems

    async def _start_log(self, design: Design, trunk: str, heads: dict[str, str], recover: bool) -> None:
        lost = await find_lost_work(self._forge, self._mirror, design, trunk, heads)
        if lost and not recover:
            raise HarnessError(
                f"Git shows accepted features of {', '.join(event.plan for event in lost)}, but this folder has no "
                "event log, so they would be built again. Run `harness recover` first."
            )
        for event in lost:
            self._journal.record(event)

    async def _read_plan(self, name: str, commit: str | None) -> None:
        state, plan, branch = self._state, self._state.plans[name], branch_of(name)
        rewritten = plan.hold is not None and plan.hold.reason == "rewritten"
        if commit and (commit != plan.head or rewritten):
            await self._forge.fetch(commit, branch)
            if not plan.head or await self._mirror.contains(commit, plan.head):
                self._journal.record(BranchMoved(plan=name, commit=commit))
        if plan.head and state.built(name) and await self._mirror.contains(state.trunk, plan.head):
            self._journal.record(PlanMerged(plan=name, commit=state.trunk))  # by the owner's own hand
        elif commit != plan.head and not rewritten:
            message = f"The branch {branch} was {'rewritten' if commit else 'deleted'}, and lacks accepted work."
            hold = Hold(reason="rewritten", message=message, command=f"git branch -f {branch} {plan.head}")
            self._journal.record(PlanHeld(plan=name, hold=hold))

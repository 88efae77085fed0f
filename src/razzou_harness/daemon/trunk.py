"""Finds the trunk, and reads the design from it."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from razzou_harness.core.events import DesignRead, DesignRejected, PlanReopened, TrunkMoved
from razzou_harness.core.recovery import has_history
from razzou_harness.core.state import plan_of
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.recovery import accepted_at, signs
from razzou_harness.daemon.recovery.scene import Scene
from razzou_harness.design.limits import verify_sizes
from razzou_harness.design.loading import CONFIG_PATH, is_design_file, parse_design
from razzou_harness.design.model import Design
from razzou_harness.design.problems import DesignError, Problem
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.forge.contract import Forge
from razzou_harness.git.history import REFETCH, Incomplete
from razzou_harness.git.mirror import Mirror
from razzou_harness.protect.ci.repository import LINK
from razzou_harness.text import suggestion


class _Reading(NamedTuple):
    branch: str
    commit: str
    digest: str
    design: Design


class TrunkReader:
    def __init__(
        self,
        journal: Journal,
        forge: Forge,
        mirror: Mirror,
        folder_name: str,
        named: str | None,
        unsupported: Callable[[Design], list[Problem]],
    ) -> None:
        self.warnings: list[Problem] = []
        self._journal, self._state, self._forge, self._mirror = journal, journal.state, forge, mirror
        self._folder_name, self._unsupported = folder_name, unsupported
        # Named in a config, or the repository's default. Until then it is a guess, and is made again at each look.
        self._branch = named or (self._state.design.config.project.trunk if self._state.loaded else None) or ""
        self._named = self._settled = bool(self._branch)
        self._accepted: tuple[str, str] | None = None

    async def look(self) -> dict[str, str]:
        """Records what is new, and gives the commits of the trunk and the harness's branches."""
        heads = await self._heads()
        commit = heads.get(self._branch, "")
        if self._accepted != (self._branch, commit):
            self._accepted = None
            try:
                await self._accept(await self._follow(commit), heads)
            except InvalidInput as error:
                self._reject(commit, error)
        return heads

    async def survey(self, now: float) -> tuple[DesignRead, Scene]:
        """For a recovery, so it records nothing."""
        heads = await self._heads()
        branch, commit, digest, design = await self._follow(heads.get(self._branch, ""))
        if problems := self._unsupported(design):
            raise DesignError(problems)
        read = DesignRead(branch=branch, commit=commit, digest=digest, design=design)
        return read, Scene(self._forge, self._mirror, design, commit, heads, now)

    async def _heads(self) -> dict[str, str]:
        if not self._settled:
            await self._find()
        heads = await self._forge.branches(self._branch)
        if self._branch not in heads and not self._named:  # renamed, perhaps
            await self._find()
            heads = await self._forge.branches(self._branch)
        return heads

    async def _find(self) -> None:
        last, default = self._state.branch, await self._forge.default_branch()
        # The owner may have begun on a side branch. Once a plan is merged into it, it stays the trunk.
        keep = not default or any(plan.merged for plan in self._state.plans.values())
        if last and default != last and keep and last in await self._forge.branches(last):
            self._branch = last
        else:
            self._branch, self._settled = default or await self._forge.current_branch(), bool(default)

    async def _follow(self, commit: str) -> _Reading:
        reading = await self._read(self._branch, commit)
        if (named := reading.design.config.project.trunk) and named != self._branch:
            reading = await self._read(named, (await self._forge.branches(named)).get(named, ""))
            self._branch = named
        if named:
            self._named = self._settled = True
        return reading

    async def _read(self, branch: str, commit: str) -> _Reading:
        if not commit:
            near = suggestion(branch, await self._forge.branches("**"))
            raise InvalidInput(f"{branch} has no commit. Commit harness/, or correct project.trunk.{near}")
        await self._forge.fetch(commit)
        if not await self._mirror.files(commit, CONFIG_PATH):
            how = "Push" if self._forge.pulls else "Commit"
            raise InvalidInput(f"{branch} has no {CONFIG_PATH}. {how} harness/ there, or set project.trunk.")
        digest, design, self.warnings = await design_at(self._mirror, commit, self._folder_name)
        return _Reading(branch, commit, digest, design)

    async def preview(self, commit: str) -> tuple[Design | None, list[Problem], list[Problem]]:
        """If that commit were the trunk: its design, what would make it unusable, and its new warnings."""
        try:
            _, design, warnings = await design_at(self._mirror, commit, self._folder_name)
        except DesignError as error:
            return None, error.problems, [each for each in error.warnings if each not in self.warnings]
        problems = self._unsupported(design) + self._added_too_late(design, [])
        return design, problems, [each for each in warnings if each not in self.warnings]

    async def _accept(self, reading: _Reading, heads: dict[str, str]) -> None:
        state, (branch, commit, digest, design) = self._state, reading
        undone = await self._undone_merges(commit)
        if problems := self._unsupported(design) + self._added_too_late(design, undone):
            raise DesignError(problems)
        scene = Scene(self._forge, self._mirror, design, commit, heads, 0)
        if not has_history(state) and (refusal := await signs.refusal(scene, state)):
            if not state.loaded:
                raise HarnessError(refusal)
            self._hold(commit, refusal, "harness down; harness recover")  # a daemon may be running, and must pause
            return
        for name in undone:
            self._journal.record(PlanReopened(plan=name))
        # The same files may mean more after an upgrade: a key that was unknown may now be a cap.
        if (digest, branch) != (state.digest, state.branch) or _meaning(design) != _meaning(state.design):
            self._journal.record(DesignRead(branch=branch, commit=commit, digest=digest, design=design))
        elif commit != state.seen or "invalid_design" in state.pauses:
            self._journal.record(TrunkMoved(commit=commit))
        self._accepted = (branch, commit)

    def _reject(self, commit: str, error: InvalidInput) -> None:
        message = f"The design on {self._branch} can't be used:\n{error}"
        command = "harness validate" if isinstance(error, DesignError) else "git add harness && git commit"
        command += " && git push" * (bool(self._forge.pulls) and not isinstance(error, DesignError))
        if isinstance(error, Incomplete):
            commit, command = "", REFETCH  # the mirror hasn't it
        self._hold(commit, message, command)

    def _hold(self, commit: str, message: str, command: str) -> None:
        pause = self._state.pauses.get("invalid_design")
        if not pause or (pause.message, self._state.seen) != (message, commit):
            self._journal.record(DesignRejected(commit=commit, message=message, command=command))

    async def _undone_merges(self, commit: str) -> list[str]:
        """Plans that the owner took off the trunk by rewriting it. A rebase keeps their ledger lines, and them."""
        state = self._state
        if not state.loaded or await self._mirror.contains(commit, state.trunk):
            return []
        listed = {plan_of(key) for key in await accepted_at(self._mirror, commit)}
        return [name for name, plan in state.plans.items() if plan.merged and name not in listed]

    def _added_too_late(self, design: Design, undone: list[str]) -> list[Problem]:
        problems = []
        for key, feature in design.features.items():
            name, known = plan_of(key), self._state.features.get(key)
            merged = name in self._state.plans and self._state.plans[name].merged and name not in undone
            if merged and not (known and known.accepted) and key not in self._state.dropped:
                message = f"{feature.id} was added after the merge. Move it to a new plan."
                problems.append(Problem(design.plans[name].file, "features", message))
        return problems


async def design_at(mirror: Mirror, commit: str, folder_name: str) -> tuple[str, Design, list[Problem]]:
    """Its digest, the design and its warnings. Raises DesignError."""
    entries = await mirror.files(commit, "harness", "init.sh")
    digest = hashlib.sha256(ascii(sorted(map(list, entries.items()))).encode()).hexdigest()
    paths = [path for path in entries if is_design_file(path)]
    # By id where that can be done, since git searches the trees anew for each path.
    names = [f"{commit}:{path}" if entries[path].mode == LINK else entries[path].id for path in paths]
    verify_sizes(dict(zip(paths, await mirror.sizes(names), strict=True)))
    contents = await mirror.read(names)
    files = {path: content or b"" for path, content in zip(paths, contents, strict=True)}
    blobs = {path: entry.id for path, entry in entries.items() if path != "init.sh"}
    design, warnings = parse_design(files, blobs, folder_name)
    risk = "it is a symbolic link, and an agent may be able to change its target; put the file itself here"
    return digest, design, [*warnings, *(Problem(path, "", risk) for path in paths if entries[path].mode == LINK)]


def _meaning(design: Design) -> object:
    return design.prompts, design.config.model_dump(exclude={"sandbox": {"image"}})  # its default names the release

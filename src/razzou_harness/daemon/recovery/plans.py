"""Each plan's accepted work: on the trunk, on its branch, and on the branch that repairs it."""

from typing import NamedTuple

from razzou_harness.core import ledger
from razzou_harness.core.recovery import FoundBranch, FoundFeature, FoundMerge, FoundPlan, FoundPull
from razzou_harness.core.state import branch_of, plan_of
from razzou_harness.daemon.recovery import bodies, fixes, history, ledger_at
from razzou_harness.daemon.recovery.history import Arrival, Landing, Line
from razzou_harness.daemon.recovery.scene import Scene, Work
from razzou_harness.text import listing

NEWEST_MERGES = 3  # older ones are taken to have deployed, so that a long history costs nothing


class _Trunk(NamedTuple):
    lines: dict[str, list[Line]]
    arrivals: dict[bytes, Arrival]
    landings: dict[str, Landing]
    reverted: set[str]  # the plans, as they are found


async def find(scene: Scene) -> dict[str, FoundPlan]:
    mirror, content = scene.mirror, await ledger_at(scene.mirror, scene.trunk)
    scene.gates += ledger.satisfied_gates(content)
    lines = {name: each for name, each in history.lines_by_plan(content).items() if name in scene.design.plans}
    trunk = _Trunk(lines, {}, {}, set())
    if lines:
        trunk = _Trunk(lines, await scene.arrivals(), await history.landings(mirror, scene.trunk), set())
    found = {name: await _plan(scene, trunk, name) for name in scene.design.plans}
    return {name: plan for name, plan in found.items() if plan}


async def _plan(scene: Scene, trunk: _Trunk, name: str) -> FoundPlan | None:
    landed, features = trunk.lines.get(name, []), scene.design.features_of(name)
    merge, work = await _fate(scene, trunk, name)
    if not (merge or work):
        return None
    repairs = fixes.Repairs()
    if merge and not work and scene.forge.pulls:
        repairs = await fixes.repairs(scene, name, landed, merge.owed)
        merge = merge.model_copy(update={"owed": merge.owed and not repairs.reverted})
    lines, arrivals, landings = landed, trunk.arrivals, trunk.landings
    if work := work or repairs.work:
        own = (work.head,) if work.reverted else (work.head, f"^{scene.trunk}")
        lines, arrivals = [*landed, *work.lines], await history.arrivals(scene.mirror, *own) | arrivals
        landings = landings | await history.landings(scene.mirror, *own)
        scene.gates += ledger.satisfied_gates(await ledger_at(scene.mirror, work.head))
    if work and work.reverted:
        work = None
    accepted, unsure = {}, []
    for key, line in {line.key: line for line in lines if line.key in features or line.round}.items():
        commit = source.commit if (source := landings.get(key) or arrivals.get(line.text)) else None
        redefined = await _redefined(scene, line, commit or work.head) if work and not (merge or line.round) else False
        accepted[key] = FoundFeature(attempt=line.attempt, commit=commit, redefined=bool(redefined))
        unsure += [key] * (redefined is None)
    if unsure:
        scene.notes.append(
            f"The commits of {listing(unsure)} were rewritten, so only dates say that each was built as it is now "
            f"defined. If one wasn't, change its definition again, and it is built again."
        )
    if merge and (missing := [key for key in features if key not in accepted]):
        scene.notes.append(f"{name} was merged without {listing(missing)}. That is taken as cancelled.")
    rounds = fixes.rounds_of(name, lines, landings, trunk.arrivals, repairs, "ci" if scene.forge.pulls else "plan")
    guidance = next((fix.guidance for fix in rounds if fix.branch), None)  # which is a Fix PR's summary
    branch = await _branch(scene, name, work, accepted, guidance) if work else None
    return FoundPlan(features=accepted, fixes=rounds, merge=merge, branch=branch)


async def _fate(scene: Scene, trunk: _Trunk, name: str) -> tuple[FoundMerge | None, Work | None]:
    """Its merge, or else the work that goes on. A reverted merge comes with the work that it took out."""
    landed, merge, branch = trunk.lines.get(name, []), _merge(scene, trunk, name), branch_of(name)
    missing = [key for key in scene.design.features_of(name) if key not in {line.key for line in landed}]
    if merge and not (merge.owed or missing):
        return merge, None
    # A pull request outlives its branch, so one is looked for wherever the plan can have begun.
    begun = not merge and {*trunk.lines, *trunk.reverted}.issuperset(scene.design.plan_dependencies(name))
    work = await scene.work(name, branch, landed, ask=begun)
    if work and work.reverted:
        trunk.reverted.add(name)
        commit, before, _ = (await scene.arrivals()).get(work.lines[-1].text) or (work.head, None, 0)
        return FoundMerge(commit=commit, before=before, reverted=True), work
    if work or not merge:
        return None, work  # if the trunk has a part of it, the rest goes on
    if not missing or await history.merged_by_harness(scene.mirror, scene.trunk, name):
        return merge, None
    pull = await scene.pull_of(branch, "plan", name)
    if pull and pull.pull.state == "merged":
        return merge, None
    scene.notes.append(
        f"{name} was merged by hand without {listing(missing)}, and stays open. `harness cancel` what you don't want."
    )
    return None, Work(branch, scene.heads.get(branch, merge.commit), [], pull)


def _merge(scene: Scene, trunk: _Trunk, name: str) -> FoundMerge | None:
    if name not in trunk.lines:
        return None
    last = trunk.lines[name][-1]
    arrival = trunk.arrivals.get(last.text)
    owed = name in [*trunk.lines][-NEWEST_MERGES:] and scene.is_recent((arrival or last).time)
    if not arrival:
        return FoundMerge(commit=scene.trunk, owed=owed)
    return FoundMerge(commit=arrival.commit, before=arrival.before, owed=owed)


async def _redefined(scene: Scene, line: Line, commit: str) -> bool | None:
    """None if it seems not, but the commit no longer shows which design it was built to."""
    mirror, plan, now = scene.mirror, scene.design.plans[plan_of(line.key)], scene.design.definitions[line.key]
    if (await history.definitions_at(mirror, commit, plan)).get(line.key) != now:
        return True
    if not await history.is_rewritten(mirror, commit):
        return False
    then = await history.design_as_of(mirror, scene.trunk, commit, line.time)
    return True if then and (await history.definitions_at(mirror, then, plan)).get(line.key, now) != now else None


async def _branch(
    scene: Scene, name: str, work: Work, accepted: dict[str, FoundFeature], summary: str | None
) -> FoundBranch:
    if found := work.pull:
        # The Manager submitted what a merged one held, and not what has landed since.
        told = bodies.summary(found, work.branch.partition("/")[0], name) if found.pull.state != "merged" else None
        commits = (accepted[line.key].commit for line in work.lines if line.key in accepted)
        described = all(commit and commit[:7] in found.body for commit in commits)
        scene.pulls[name], summary = FoundPull(pull=found.pull, described=bool(told) and described), told or summary
    fork = await history.fork_point(scene.mirror, scene.trunk, work.head)
    watched = ("--", "harness", "init.sh", ledger.FILE)
    current = bool(fork and not (await scene.mirror.git("diff-tree", "--name-only", fork, scene.trunk, *watched)).out)
    return FoundBranch(name=work.branch, head=work.head, trunk=fork, current=current, summary=summary)

"""`harness check`: the daemon's own check run, with a mirror and sandboxes of its own, so that it needs no lock."""

import asyncio
import shutil
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from razzou_harness.api.project import Project
from razzou_harness.app.shell import relay, window
from razzou_harness.core.checks import checks_of
from razzou_harness.core.records import CheckResult
from razzou_harness.core.state import State
from razzou_harness.daemon import tfplan
from razzou_harness.daemon.check_run import BASE, INIT, Audience, Subject
from razzou_harness.daemon.installing import after_init
from razzou_harness.daemon.recovery import accepted_at
from razzou_harness.daemon.sandboxes import Sandboxes, use_for
from razzou_harness.daemon.snapshots import Snapshots
from razzou_harness.daemon.trunk import design_at
from razzou_harness.design.model import Design
from razzou_harness.design.plans import Check
from razzou_harness.design.problems import DesignError
from razzou_harness.errors import InvalidInput
from razzou_harness.forge.local import LocalForge
from razzou_harness.git.mirror import Mirror
from razzou_harness.git.source import owners_git
from razzou_harness.git.worktree import commit_work_tree
from razzou_harness.machine.drivers import Drivers
from razzou_harness.machine.sandboxes import caps
from razzou_harness.machine.sandboxes.allowing import what_allows
from razzou_harness.machine.sandboxes.lifetime import turn
from razzou_harness.machine.support import unplannable
from razzou_harness.machine.trunk import find_trunk
from razzou_harness.network.registries import discover_registries
from razzou_harness.sandbox.driver import Driver
from razzou_harness.text import listing, one_line, suggestion


class Options(NamedTuple):
    feature: str | None
    at: str | None
    fresh: bool
    shell: bool


@dataclass(frozen=True)
class _Rig:
    state: State
    mirror: Mirror
    driver: Driver
    sandboxes: Sandboxes
    snapshots: Snapshots


def check(project: Project, options: Options, audience: Audience) -> bool:
    return asyncio.run(_check(project, options, audience))


async def _check(project: Project, options: Options, audience: Audience) -> bool:
    drivers = Drivers(project, scope="check")
    async with turn(drivers.folder, lambda: audience.note("Waiting for this project's other `harness check` to end.")):
        forge = LocalForge(project.root, project.make_folder() / "check", tell=lambda x: audience.note(f"warning: {x}"))
        trunk, subject = await _subject(project, forge, options.at, audience)
        checks, unbuilt = await _chosen(forge.mirror, subject, options.feature)
        if tfplan.needing(checks) and (problems := unplannable(subject.design)):
            raise DesignError(problems)
        state = State(loaded=subject.design, trunk=trunk, caps=caps.in_force(project))
        driver = drivers.build(drivers.kind(subject.design.config), forge.mirror)
        sandboxes = Sandboxes(project, state, driver, {}, partial(discover_registries, drivers.folders.cache))
        if options.fresh:
            shutil.rmtree(project.snapshots, ignore_errors=True)
            subject = replace(subject, cold=True)
        rig = _Rig(state, forge.mirror, driver, sandboxes, Snapshots(project.snapshots, driver, forge.mirror))
        try:
            await driver.ping()
            return await _run(rig, subject, checks, unbuilt, audience, options.shell)
        finally:
            await sandboxes.close()


async def _subject(project: Project, forge: LocalForge, at: str | None, audience: Audience) -> tuple[str, Subject]:
    """The trunk's commit, and what is to be checked."""
    git, mirror = owners_git(project.root), forge.mirror

    async def resolve(name: str) -> str:
        return (await git("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", ok=(0, 1, 128))).text

    if not (head := await resolve(at or "HEAD")):
        if not at:
            raise InvalidInput(
                'This repository has no commit yet. Make one: git commit --allow-empty -m "First commit"'
            )
        near = suggestion(at, await forge.branches("**"))
        raise InvalidInput(f"--at: {one_line(at, 200)} is no branch or commit.{near}")
    trunk = await resolve(f"refs/heads/{find_trunk(project.root)}") or head
    await forge.fetch(trunk)
    await forge.fetch(head, "checked")
    commit = head if at else await commit_work_tree(mirror, project.root, head, time.time())
    _, design, warnings = await design_at(mirror, commit, project.root.name)
    for warning in warnings:
        audience.note(f"warning: {warning}")
    changed = listing(await mirror.differences(head, commit))
    audience.note(f"Checking {head[:12]}" + (f", with what is uncommitted: {changed}." if changed else "."))
    base = (await mirror.git("merge-base", trunk, head, ok=(0, 1))).text or head
    return trunk, Subject(commit, base, design, audience)


async def _chosen(mirror: Mirror, subject: Subject, name: str | None) -> tuple[list[Check], set[str]]:
    """The checks, and the ids of those whose feature has yet to be built."""
    design, accepted = subject.design, await accepted_at(mirror, subject.commit)
    if name is None:
        return checks_of(design, [key for key in design.features if key in accepted]), set()
    key = _feature(design, name)
    return checks_of(design, [key]), {check.id for check in design.features[key].checks if key not in accepted}


def _feature(design: Design, name: str) -> str:
    matches = [key for key in design.features if f"/{key}".endswith(f"/{name}")]
    if len(matches) > 1:
        raise InvalidInput(f"{name} could be {' or '.join(matches[:5])}. Give the full key.")
    if not matches:
        raise InvalidInput(f"The design has no feature {one_line(name, 200)}.{suggestion(name, design.features)}")
    return matches[0]


async def _run(
    rig: _Rig, subject: Subject, checks: list[Check], unbuilt: set[str], audience: Audience, shell: bool
) -> bool:
    use = use_for(checks)
    if providers := rig.sandboxes.access(use).providers:
        stored = {(key.provider, key.host) for key in await rig.driver.keys.list()}
        for host in (each.host for each in providers if (each.name, each.host) not in stored):
            audience.note(f"warning: no key is stored for {host}. Store it with: harness keys set {host}")
    async with after_init(rig, use, subject) as run:
        await run.run(checks)
        refusals = await run.refusals()
        for refusal in refusals:
            audience.note(f"Refused: {one_line(refusal.target, 200)} ({refusal.count}x)\n    {what_allows(refusal)}")
        failed = [result for result in run.results if not result.passed]
        audience.note(_summary(run.results, failed, len(checks)))
        if failed and all(result.id in unbuilt for result in failed):
            audience.note("That feature isn't accepted here. Until it is built, one of its checks is meant to fail.")
        if failed and run.snapshot:
            audience.note("That ran on a snapshot. `harness check --fresh` runs without one.")
        if failed and shell:
            audience.note("This is a shell in that sandbox. Nothing that you change there is kept; `exit` ends it.")
            env = {BASE: subject.base} | (tfplan.ENV if run.planned else {})
            argv = ["env", *map("=".join, env.items()), "bash"]
            await relay(await rig.driver.terminal(run.sandbox, argv, *window()))
        return not failed


def _summary(results: list[CheckResult], failed: list[CheckResult], checks: int) -> str:
    if not failed:
        passed = f"Passed: {listing((result.id for result in results), 20)}." if results else "There is no init.sh."
        return passed if checks else f"{passed} No check applies yet: name a feature, or add `checks` to the config."
    slow = " If init.sh needs longer, raise sandbox.initTimeoutSec." * (failed[0].id == INIT and failed[0].timed_out)
    return f"Failed: {listing((result.id for result in failed), 20)}.{slow}"

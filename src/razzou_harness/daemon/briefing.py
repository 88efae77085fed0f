"""Readies a sandbox for a turn of the Manager, an Architect or a reviewer."""

import json
from functools import partial

from razzou_harness.agents.contract import agent_of
from razzou_harness.core.commands import Brief
from razzou_harness.core.events import Paused
from razzou_harness.core.records import Pause
from razzou_harness.core.state import Attempt, State, plan_of
from razzou_harness.core.team.events import TurnStarted
from razzou_harness.core.team.records import Item, TurnRole
from razzou_harness.daemon import drafts, launches, limits, merging, reviewing, spend, workspace
from razzou_harness.daemon.check_run import BASE
from razzou_harness.daemon.installing import with_dependencies
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.sandboxes import use_by
from razzou_harness.daemon.transcript import read_transcript
from razzou_harness.design.config import Player
from razzou_harness.design.schemas import json_schemas
from razzou_harness.roles import architect, manager
from razzou_harness.sandbox.driver import FILES, ProgramMissing


def players_of(state: State, role: TurnRole) -> list[Player]:
    roles = state.design.config.roles
    return (roles.architect if role == "architect" else roles.manager).players


async def brief(parts: Parts, command: Brief) -> None:
    item, role = command.item, command.item.role
    if not await parts.keys.check():
        return
    player = limits.next_player(parts, players_of(parts.state, role))
    if isinstance(player, Pause):
        parts.journal.record(Paused(pause=player))
    elif not agent_of(parts.sandboxes.agents, player).model_host or spend.may_start(parts, role):
        try:
            await _open(parts, item, player)
        except ProgramMissing as error:
            parts.journal.record(Paused(pause=Pause(reason="no_start", message=str(error))))


async def _open(parts: Parts, item: Item, player: Player) -> None:
    state, agent, trunk = parts.state, agent_of(parts.sandboxes.agents, player), parts.state.trunk
    config, conflicts, design, change = state.design.config, list[str](), "", None
    if item.role == "architect":
        commit, conflicts, design = await drafts.checkout(parts, item.module, trunk)
    elif item.reviewer:
        commit, change = item.version, (await reviewing.fork_of(parts, item.version), item.version)
    elif item.kind == "conflict":
        commit = (await merging.merged(parts, item.subject, state.base(item.subject), trunk)).commit
    else:
        commit, change = _concerned(state, item)
    base = change[0] if change else trunk
    if item.kind == "review" and state.merging(plan_of(item.subject)) != item.subject:
        commit, base = await _on_landed_work(parts, state.attempts[item.subject])
    fresh = partial(with_dependencies, parts) if item.role == "architect" else parts.sandboxes.fresh
    async with fresh(use_by(agent, "architect" if item.role == "architect" else "manager"), commit) as sandbox:
        if agent.skills_dir:
            await workspace.stage_skills(parts.driver, sandbox, agent.skills_dir)
        if item.role == "architect":
            await workspace.note_init(parts.driver, sandbox)
            schemas = json_schemas().items()
            files = {f"{FILES}/{name}.schema.json": json.dumps(each, indent=1).encode() for name, each in schemas}
            task = architect.task(state, item.module, conflicts, FILES)
            minutes = config.roles.architect.turn_timeout_minutes
        elif item.reviewer and change:
            task, files = await reviewing.task_and_files(parts, item, change[0])
            minutes = config.swarm.review_timeout_minutes
        else:
            evidence = await _evidence(parts, item, change)
            files = {f"{FILES}/{name}": text.encode() for name, text in evidence.files().items()}
            task, minutes = manager.task(state, item, evidence, FILES), config.brakes.manager_turn_minutes
        seen = state.team.sent  # with nothing awaited since the task was written
        env = {"HARNESS_ITEM": item.kind, "HARNESS_SUBJECT": item.subject, BASE: base}
        env |= {"HARNESS_FEATURE": item.subject, "HARNESS_ATTEMPT": str(item.attempt)} if item.feature else {}
        assignment = launches.Assignment(item.role, player, task, minutes, trunk, env, files, item.reviewer)
        await launches.stage(parts, sandbox, parts.project.turn_folder(sandbox), assignment)
        run = None
        if agent.model_host:
            subject = item.subject or "messages"
            if not (run := await spend.reserve(parts, sandbox, agent, player.model, item.role, subject, item.attempt)):
                return
        facts = {"agent": agent.name, "seen": seen, "commit": commit, "trunk": trunk, "run": run, "design": design}
        parts.journal.record(TurnStarted(sandbox=sandbox, role=item.role, item=item, **facts))


def _concerned(state: State, item: Item) -> tuple[str, tuple[str, str] | None]:
    """The Manager's checkout, and the change that it is shown. Work that failed may hold anything, so it is a patch."""
    if item.kind in ("question", "review"):
        attempt = state.attempts[item.subject]
        return (attempt.checked.commit, (attempt.base, attempt.work)) if attempt.checked else (attempt.base, None)
    if item.feature:
        return state.base(plan_of(item.subject)), state.features[item.subject].budget.saved_work
    if item.subject and (plan := state.plans[item.subject]).settled:
        return state.trunk, (plan.trunk, plan.head) if plan.trunk and plan.head else None
    if item.subject:
        return state.base(item.subject), (state.plans[item.subject].trunk or state.trunk, state.base(item.subject))
    return state.trunk, None


async def _on_landed_work(parts: Parts, attempt: Attempt) -> tuple[str, str]:
    """The change on its parent. Without what is ahead of it at the gate, for whose faults it might be rejected."""
    checked = attempt.checked
    assert checked
    mirror, head = parts.mirror, parts.state.base(checked.plan)
    if not checked.old or checked.old == head or await mirror.contains(head, checked.old):
        return checked.commit, checked.old or checked.trunk
    tree, conflicts = await mirror.carry(attempt.base, attempt.work, head)
    if conflicts:
        return attempt.work, attempt.base
    return (await mirror.commit(tree, [head], f"{attempt.feature}, for review\n", parts.clock.now())).commit, head


async def _evidence(parts: Parts, item: Item, change: tuple[str, str] | None) -> manager.Evidence:
    patch = await reviewing.patch_to_read(parts, *change) if change else ""
    log = read_transcript(parts.project.attempt_folder(item.subject, item.attempt)) if item.feature else ""
    return manager.Evidence(patch, log)

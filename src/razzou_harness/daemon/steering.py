"""The owner's words to the team: modules, proposals, answers, messages, and saying no."""

import re
from collections.abc import Collection

from razzou_harness.agents.contract import agent_of
from razzou_harness.api import requests
from razzou_harness.core import events as e
from razzou_harness.core import rounds
from razzou_harness.core.hours import hours
from razzou_harness.core.state import State, module_of, plan_of
from razzou_harness.core.status import modules, plan_state
from razzou_harness.core.team import events as t
from razzou_harness.core.team.answers import answer
from razzou_harness.core.team.records import Note
from razzou_harness.daemon.parts import Parts
from razzou_harness.design.values import ID_PATTERN, to_id
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import listing, one_line, printable, suggestion

RESERVED = ("manager",)  # `harness logs manager`


def known(kind: str, key: str, listed: Collection[str]) -> None:
    if key not in listed:
        raise InvalidInput(f"The committed design has no {kind} {key}.{suggestion(key, listed)}")


def _text(name: str, text: str) -> str:
    if not (text := printable(text).strip()):
        raise InvalidInput(f"The {name} is empty. Write it after the command, in quotes.")
    return requests.checked_length(name, text)


def _playing(state: State, role: str) -> None:
    if getattr(state.design.config.roles, role).agent == "none":
        fix = 'Set it to "claude-code" or another agent, and commit.'
        raise InvalidInput(f'harness/config.json: roles.{role}.agent is "none", so there is no {role.title()}. {fix}')


def _architected(state: State, name: str) -> None:
    if name not in state.team.modules:
        why = "was written by hand, and has no Architect" if name in modules(state) else "is no module"
        raise InvalidInput(f"{name} {why}.{suggestion(name, state.team.modules)}")
    if name in state.cancelled:
        raise HarnessError(f"{name} is cancelled. `harness retry {name}` takes it up again.")
    _playing(state, "architect")


async def new_module(parts: Parts, request: requests.NewModule) -> str:
    state, name = parts.state, request.module
    _playing(state, "architect")
    requests.checked_hours(request.owner_hours)
    for player in state.design.config.roles.architect.players:
        agent_of(parts.sandboxes.agents, player)  # raises if its package is broken
    if not re.fullmatch(ID_PATTERN, name) or name in RESERVED:
        example = "app" if name in RESERVED else to_id(name) or "app"
        raise InvalidInput(
            f"{name!r} can't be a module's id. Use up to 40 letters, digits and hyphens, like {example}."
        )
    title, goal = one_line(_text("title", request.title), 200), _text("goal", request.goal or request.title)
    folders = {path.split("/")[2] for path in await parts.mirror.files(state.trunk, "harness/modules/")}
    heads = await parts.forge.branches(state.branch)
    if "arch" in heads:
        raise HarnessError(
            "Designs arrive on arch/<module>, and git can't have that beside your branch arch. Rename it."
        )
    ours = (branch for branch in heads if branch.startswith(("plan/", "arch/", "locked/")) and branch != state.branch)
    branches = {branch.split("/")[1] for branch in ours}
    if name.lower() in {
        taken.lower() for taken in (*modules(state), *folders, *branches, *map(module_of, state.plans))
    }:
        raise InvalidInput(f"The id {name} is taken, by a module or its branch. Choose another.")
    if request.owner_hours is not None:  # first, so that its Architect knows them from the start
        parts.journal.record(t.HoursSet(module=name, hours=request.owner_hours))
    parts.journal.record(t.ModuleCreated(module=name, title=title, goal=goal))
    return f"{name} has an Architect. `harness attach {name}` talks to it."


def accept(parts: Parts, request: requests.Accept) -> str:
    name = request.module
    _architected(parts.state, name)
    module = parts.state.team.modules[name]
    version = len(module.proposals) if request.version is None else request.version
    if not module.proposals:
        raise HarnessError(f"The Architect of {name} has made no proposal yet. `harness attach {name}` talks to it.")
    if not 1 <= version <= len(module.proposals):
        raise InvalidInput(f"{name} has no proposal v{version}. Its latest is v{len(module.proposals)}.")
    if module.accepted and module.accepted != version:
        raise HarnessError(f"You have accepted v{module.accepted}. `harness attach {name}` asks for a change.")
    if module.accepted:
        return f"You have already accepted v{version} of {name}."
    parts.journal.record(t.ProposalAccepted(module=name, version=version))
    return f"Accepted v{version}. The Architect of {name} writes its design."


def reply(parts: Parts, request: requests.Answer) -> str:
    waiting = {q.id: q for q in parts.state.team.questions.values() if q.to == "owner"}
    if not (question := waiting.get(request.question)):
        others = f"Those that are: {listing(waiting)}." if waiting else 'To write unasked: harness message "<text>"'
        raise InvalidInput(f"No question {request.question} is open. {others}")
    parts.journal.record(answer(parts.state, question.id, _text("answer", request.text)))
    return f"The {question.sender.title()} gets your answer."


def message(parts: Parts, request: requests.Message) -> str:
    state, name, text = parts.state, request.architect, _text("message", request.text)
    if name is None:
        _playing(state, "manager")
        parts.journal.record(t.Noted(note=Note(sender="owner", to="manager", module="", text=text)))
        return "The Manager gets your message."
    _architected(state, name)
    if question := state.team.asking(name):
        return reply(parts, requests.Answer(question.id, text))
    parts.journal.record(t.Noted(note=Note(sender="owner", to="architect", module=name, text=text)))
    return f"The Architect of {name} gets your message."


def set_hours(parts: Parts, request: requests.SetHours) -> str:
    state, name = parts.state, request.module
    known("module", name, modules(state))
    requests.checked_hours(request.hours)
    parts.journal.record(t.HoursSet(module=name, hours=request.hours))
    if (time := hours(state, name)).available is None:
        return f"{name} has no limit on your hours."
    lines = [f"The owner actions of {name} may take {time.available} minutes. {time.done + time.planned} are planned."]
    if time.unestimated:
        lines.append(f"These have no estimatedMinutes: {listing(time.unestimated)}.")
    if time.over and state.has_architect(name):
        lines.append(f"Its next design has to fit. `harness attach {name}` asks for one.")
    return "\n".join(lines)


def revise(parts: Parts, request: requests.Revise) -> str:
    state, key, note = parts.state, request.plan, _text("note", request.note)
    known("plan", key, state.design.plans)
    plan = state.plans[key]
    if plan.settled or plan.merge_requested or (plan.landing and plan.landing.kind == "merge"):
        merged = "merged" if plan.merged else "merged, or about to be"
        raise HarnessError(f'{key} is {merged}. `harness build "<goal>"` starts new work.')
    if plan.head is None or key in state.dropped:
        raise HarnessError(f"{key} is {plan_state(state, key)}, with nothing to revise on {state.branch_of(key)}.")
    if fix := state.open_fix(key):
        raise HarnessError(f"{fix} is still open. Wait for it, or `harness cancel {fix}`.")
    parts.journal.record(opened := rounds.opening(state, key, "plan", "owner", note, title="revise as the owner asks"))
    return f"A Developer works on your note, as {opened.feature}."


def cancel(parts: Parts, request: requests.Cancel) -> str:
    state, key = parts.state, request.subject
    known("module, plan or feature", key, [*modules(state), *state.design.plans, *state.design.features])
    if key in state.cancelled:
        return f"{key} is already cancelled."
    if key in state.design.features and state.features[key].accepted:
        raise HarnessError(f'{key} is accepted. `harness revise {plan_of(key)} "<note>"` has it changed or taken out.')
    if key in state.design.plans and state.plans[key].merged:
        raise HarnessError(f"{key} is merged. `git revert -m 1 {state.plans[key].merged}` takes it out.")
    before = set(state.dropped)
    parts.journal.record(e.Cancelled(subject=key))
    others = [name for name in (*state.design.plans, *state.design.features) if name in state.dropped - before]
    others = [name for name in others if not f"{name}/".startswith(f"{key}/") and plan_of(name) not in others]
    also = f" So is what can't be built without it: {listing(others)}." if others else ""
    return f"{key} is cancelled.{also} Branches and work are kept, and `harness retry {key}` takes it up again."


def revive(parts: Parts, key: str) -> str:
    state = parts.state
    if key not in state.cancelled:
        causes = [name for name in state.cancelled if module_of(name) == module_of(key)]
        raise HarnessError(f"{key} goes with something that you cancelled. Retry that: {listing(causes)}.")
    if key in state.design.features and state.plans[plan_of(key)].merged:
        raise HarnessError(f"{plan_of(key)} was merged without {key}. Move the feature to a new plan.")
    plan = state.plans[plan_of(key)] if key in state.design.features else None
    if plan and (plan.merge_requested or (plan.landing and plan.landing.kind == "merge")):
        raise HarnessError(f"{plan_of(key)} is being merged without {key}. Move the feature to a new plan.")
    parts.journal.record(e.Revived(subject=key))
    return f"{key} is taken up again."

"""What waits for the owner, each with the command that does it."""

from collections.abc import Iterator
from typing import NamedTuple

from razzou_harness.core import rounds
from razzou_harness.core.merging import ruling
from razzou_harness.core.pulls import needs as pulls
from razzou_harness.core.pulls.steps import stoppages
from razzou_harness.core.reviews import needs as reviews
from razzou_harness.core.state import State, branch_of, module_of, plan_of
from razzou_harness.core.team import items, turns
from razzou_harness.text import listing

# For a log that is older than git, as a restored copy is.
START_ANEW = 'harness down; mv .harness ".harness.$(date +%s)" && harness recover'


class Need(NamedTuple):
    kind: str
    message: str
    command: str
    subject: str

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.subject}"


def owner_needed(state: State) -> bool:
    """Whether more is waiting than a plan's merge, a task in the owner's own time, or rules that hold nothing up."""
    return any(need.kind not in ("merge", "task", "rules") for need in needs(state))


def needs(state: State) -> list[Need]:
    """In the Manager's order, where it has suggested one."""
    found = [Need("pause", p.message, p.command, p.reason) for p in state.pauses.values() if p.until is None]
    for step, error in state.stuck.items():
        found.append(Need("error", f"{step[0].upper()}{step[1:]} keeps failing: {error}", "harness resume", step))
    if state.rules and state.rules.problem:
        message = f"Nothing merges by itself until {state.branch} has Swarm's rules.\n{state.rules.problem}"
        found.append(Need("rules", message, state.rules.command, state.branch))
    if state.loaded:
        in_hand: set[tuple[str, str]] = {(item.kind, item.subject) for item in items.live(state)}
        found += [*_of_team(state), *_of_features(state, in_hand), *_of_plans(state, in_hand)]
    ranks = {name: rank for rank, name in enumerate(state.team.order)}
    return sorted(found, key=lambda need: ranks.get(need.id, len(ranks)))


def _of_team(state: State) -> Iterator[Need]:
    team = state.team
    for name, module in team.modules.items():
        if name in state.cancelled:
            continue
        tell = f'harness message --architect {name} "<text>"'
        # What the owner has just said may change the proposal or the design.
        unread = state.has_architect(name) and any(letter.unread for letter in team.inbox("architect", name))
        waiting = any(turns.waits_for_owner(state, s) for s, turn in team.turns.items() if turn.item.subject == name)
        theirs = (waiting or not unread) and not team.asking(name)
        if why := turns.given_up(state, items.design(name)):
            message = f"The Architect of {name} is getting nowhere. Its last turn: {why}\nRead `harness logs {name}`."
            yield Need("error", message, "harness resume", name)
        elif module.submission and state.hosted:
            if theirs and (need := pulls.of_design(state, name, module.submission)):
                yield Need(*need, name)
        elif module.submission and theirs:
            branch, changes = module.submission.branch, "\n".join(module.submission.findings)
            message = f"The design of {name} is on the branch {branch}; `harness diff {branch}` shows it.\n{changes}"
            yield Need("design", message.strip(), f"harness merge {branch}", name)
        elif module.phase == "proposed" and theirs:
            version = f"v{len(module.proposals)}"
            message = f"The Architect of {name} has made proposal {version}. `harness attach {name}` shows it."
            yield Need("proposal", message, f"harness accept {name} {version}", name)
        elif module.closed and not module.merged:
            how = "closed" if state.hosted else "deleted"
            yield Need("closed", f"You {how} the design of {name}. Say what to change, or cancel it.", tell, name)
        elif state.design_undone(name) and not unread:
            message = f"The design of {name} is no longer on {state.branch}. Bring it back, or `harness cancel {name}`."
            yield Need("closed", message, f"git checkout arch/{name} -- harness/modules/{name} && git commit", name)
    for question in team.questions.values():
        if question.to == "owner" and question.module not in state.cancelled:
            who = f"The {question.sender.title()}{f' of {question.module}' * bool(question.module)}"
            command = f'harness answer {question.id} "<answer>"'
            yield Need("question", f"{who} asks: {question.text}", command, question.id)


def _of_features(state: State, in_hand: set[tuple[str, str]]) -> Iterator[Need]:
    for key in state.backlog.troubled:
        if state.features[key].budget.escalated and ("used_up", key) not in in_hand:
            yield _escalation(state, key)
    for key, action in state.design.actions.items():
        progress = state.actions.get(key)
        if (progress is None or progress.state == "refused") and module_of(key) not in state.cancelled:
            message = f"{key}: {action.title}\n{action.instructions}\n{progress.message if progress else ''}".strip()
            yield Need("gate" if key in state.backlog.gates else "task", message, f"harness done {key}", key)


def _of_plans(state: State, in_hand: set[tuple[str, str]]) -> Iterator[Need]:
    told = {key for key, pause in stoppages(state) if pause == state.pauses.get(pause.reason)}
    told.update(subject for _, subject in in_hand)
    for key in state.design.plans:
        plan = state.plans[key]
        if key in state.dropped or key in told or rounds.due(state, key):
            continue
        if plan.hold:
            yield Need("hold", plan.hold.message, plan.hold.command, key)
        elif plan.validated and not plan.settled and state.built(key):
            local = ("merge", f"{key} is built and checked, on the branch {branch_of(key)}.", f"harness merge {key}")
            if need := reviews.of_plan(state, key) or (pulls.of_plan(state, key) if state.hosted else local):
                yield from _of_merge(state, Need(*need, key)) if need[0] == "merge" else [Need(*need, key)]


def _of_merge(state: State, need: Need) -> Iterator[Need]:
    plan, found = state.plans[need.subject], ruling(state, need.subject)
    if found.turn != "owner":
        return
    if found.command:
        yield Need("hold", f"{need.message}\n{found.reason}", found.command, need.subject)
        return
    warning = f" It changes protected files, so read those first: {listing(plan.protected, 20)}."
    lines = (need.message + warning * bool(plan.protected), found.reason, plan.summary)
    yield need._replace(message="\n".join(filter(None, lines)))


def _escalation(state: State, key: str) -> Need:
    budget = state.features[key].budget
    if budget.failure and budget.failure.cause == "already_passing":
        edit, why = f"${{EDITOR:-vi}} {state.design.plans[plan_of(key)].file}", budget.failure.message
        return Need("escalation", f"{key} can't be built. {why}", START_ANEW if START_ANEW in why else edit, key)
    lines = [f"{key} has used up its attempts ({budget.charged})."]
    if budget.failure:
        lines.append(f"The last one: {budget.failure.message}")
        if budget.failure.refusals:
            refused = ", ".join(refusal.target for refusal in budget.failure.refusals[:5])
            lines.append(f"Its sandbox refused {refused}; network.extraHosts or network.apis would allow a host.")
    lines.append(f"Read `harness logs {key}`. Then change the feature, or retry with a --note.")
    return Need("escalation", "\n".join(lines), f"harness retry {key}", key)

"""The Manager's task: one item, with all that it takes to decide it."""

from collections.abc import Iterator
from typing import NamedTuple

from razzou_harness.core import rounds
from razzou_harness.core.checks import attempt_checks
from razzou_harness.core.state import State
from razzou_harness.core.status import feature_state, plan_state
from razzou_harness.core.team.records import Item
from razzou_harness.roles import sections
from razzou_harness.text import listing, one_line, quoted

PATCH_CHARS = 60_000  # in the task itself; the file has it all
LOG_CHARS = 6000
NOTES = 20
_PATCH, _LOG = "change.patch", "developer.log"
_HEADINGS = {
    "question": "QUESTION",
    "review": "REVIEW",
    "failed": "ATTEMPT FAILED",
    "used_up": "ATTEMPTS USED UP",
    "plan_failed": "PLAN CHECKS FAILED",
    "conflict": "CONFLICT WITH MAIN",
    "ci_failed": "CI FAILED",
    "deploy_failed": "DEPLOY FAILED",
    "verify_failed": "POST-DEPLOY CHECKS FAILED",
    "plan_ready": "PLAN READY",
    "message": "MESSAGE",
}
_NOT_THE_CODE = "just end your turn, saying why, and the owner is told."
_TROUBLES = {
    "plan_failed": "The plan's branch, which is your checkout, has failed its checks twice. If the code is at fault, "
    f"call `request_fix`. A faulty check is the Architect's. If it is the network or the machine, {_NOT_THE_CODE}",
    "conflict": "The trunk has moved, and doesn't go together with the plan's branch. Your checkout is their merge, "
    "with git's markers in any file that conflicts: the branch's side first, then the trunk's. Find what each side "
    "meant, and call `request_fix`, saying for each file how it should end up. Both sides' checks must pass, and "
    f"protected files stay as the trunk has them. If the trunk is broken by itself, {_NOT_THE_CODE}",
    "ci_failed": "CI fails on the plan's pull request, though its checks pass in our sandboxes. Your checkout is its "
    "head. Find the cause in the log. If the code is at fault, call `request_fix`. The Developer can't run that CI, so "
    "say how to repeat the failure, or what differs there. No Developer may change a workflow or a check. If it is one "
    f"of those, a flaky job, a secret or an outage, {_NOT_THE_CODE}",
    "deploy_failed": "The plan is merged, and its deployment has failed. Your checkout is the trunk. If the code is at "
    "fault, call `request_fix`, which leads to a Fix PR. An apply may have stopped halfway, and the fix must work from "
    "there. Only a plan with an infra feature may change iac/. If it is a permission, a quota, a state lock, an outage "
    f"or another plan's work, {_NOT_THE_CODE}",
    "verify_failed": "The plan is merged, and its post-deploy checks have failed twice. Your checkout is the trunk. If "
    "the code is at fault, call `request_fix`, which leads to a Fix PR. A faulty check is the Architect's. If it is "
    f"the environment, {_NOT_THE_CODE}",
}


class Evidence(NamedTuple):
    patch: str | None  # None: too large
    log: str

    def files(self) -> dict[str, str]:
        return {name: text for name, text in ((_PATCH, self.patch), (_LOG, self.log)) if text}


def task(state: State, item: Item, evidence: Evidence, folder: str) -> str:
    heading = f"[harness] {_HEADINGS[item.kind]} {item.subject}{f', attempt {item.attempt}' * bool(item.attempt)}"
    return sections.document(
        [heading.strip(), *sections.reminder(state, item.key), *_sections(state, item, evidence, folder)]
    )


def _sections(state: State, item: Item, evidence: Evidence, folder: str) -> Iterator[str]:
    yield from {"question": _question, "review": _review, "message": _message}.get(
        item.kind, _failure if item.feature else _plan
    )(state, item)
    if item.feature and (own := attempt_checks(state, item.subject).own):
        yield f"## Its own checks\n{sections.checks(own)}"
    if evidence.log:
        end = f" Its end:\n{sections.fenced(evidence.log[-LOG_CHARS:])}" * (item.kind != "review")
        yield f"## The Developer's log\nIt is in {folder}/{_LOG}.{end}"
    if evidence.patch is None:
        yield "## The change\nIt is too large to show as a patch. That alone is a reason to doubt it."
    elif evidence.patch:
        title = "The last change that an attempt left" if item.kind in ("failed", "used_up") else "The change"
        patch = sections.patch(evidence.patch, PATCH_CHARS, f"{folder}/{_PATCH}")
        yield f"## {title}\n{patch}"
    if (streak := state.team.streak) >= state.design.config.brakes.consecutive_failures:
        yield (
            f"## Warning\n{streak} attempts in a row have failed. Look for a common cause, in the design or the "
            "environment, before you release another."
        )
    if asked := [q for q in state.team.questions.values() if q.sender == "manager" and item.module in ("", q.module)]:
        yield "## Your open questions\n" + "\n".join(f"- To the {q.to}: {one_line(q.text, 300)}" for q in asked)
    inbox = state.team.inbox("manager", item.module)
    yield sections.notes([letter for letter in inbox if letter.unread or letter in inbox[-NOTES:]])


def _question(state: State, item: Item) -> Iterator[str]:
    yield (
        f"A Developer is waiting. Call `answer_developer` with the question_id {item.version}. The checkout is as it "
        "was before its work. If the answer isn't yours to give, tell it to report `blocked`."
    )
    yield from _exchanges(state, item)
    yield from sections.feature(state, item.subject)


def _exchanges(state: State, item: Item) -> Iterator[str]:
    for exchange in state.attempts[item.subject].exchanges.values():
        answer = f"\nYou answered:\n{quoted(exchange.answer)}" if exchange.answer else ""
        yield f"## The Developer's question {exchange.id}\n{quoted(exchange.question)}{answer}"


def _review(state: State, item: Item) -> Iterator[str]:
    attempt, budget = state.attempts[item.subject], state.features[item.subject].budget
    assert attempt.checked
    yield "Call `accept_feature` or `reject_feature`. The checkout has its change, on top of accepted work."
    if protected := listing(attempt.checked.protected, 100):
        ask = "The owner allows that, but not to weaken, skip or reroute a check. Reject any of that."
        yield f"## It changes protected files\n{sections.fenced(protected)}\n{ask}"
    if sensitive := attempt.checked.sensitive:
        listed = sections.listed(sensitive, 100, 300)
        yield f"## Look at these first\nThey are existing tests, files that a check calls, or binary to git:\n{listed}"
    yield from sections.feature(state, item.subject)
    flaky = attempt.checked.flaky
    results = [f"- `{r.id}` passed{', but only on its second run' * (r.id in flaky)}" for r in attempt.checked.results]
    before = f"\nBefore the work, these failed: {', '.join(attempt.failed_before)}." * bool(attempt.failed_before)
    yield "## Check results\n" + ("\n".join(results) or "There are no checks.") + before
    yield f"## The Developer's claim\n{quoted(attempt.summary)}"
    yield from _exchanges(state, item)
    if budget.failure:
        yield f"## Why an earlier attempt failed\n{quoted(budget.failure.message)}"
    for title, text in (("Your guidance", budget.guidance), ("The owner's note", budget.note)):
        if text:
            yield f"## {title} for this attempt\n{quoted(text)}"


def _failure(state: State, item: Item) -> Iterator[str]:
    budget = state.features[item.subject].budget
    left = state.design.config.roles.developer.max_attempts + budget.grants - budget.charged
    helper = "escalate_to_architect" if state.has_architect(item.module) else "ask_owner"
    if item.kind == "failed":
        yield (
            f"Attempts left: {left}. Find the cause. If a Developer can overcome it, call `retry_feature` with "
            f"guidance. If not, call `{helper}`."
        )
    elif budget.permits:
        yield (
            "You have an answer, among your notes. If it makes another attempt worthwhile, call `retry_feature` with "
            "guidance. If the design is being changed, or the owner should see to it, just end your turn."
        )
    else:
        yield (
            "No attempt is left. Find the cause, and call `escalate_to_architect`, or `ask_owner` if it is theirs. An "
            "answer permits one more attempt. If you call neither, the feature goes to the owner as it is."
        )
    if budget.failure:
        yield f"## Why it failed\n{quoted(budget.failure.message)}"
        yield from sections.evidence(budget.failure)
    yield "The checkout is the plan's branch, without the failed work."
    yield from sections.feature(state, item.subject)


def _plan(state: State, item: Item) -> Iterator[str]:
    key, plan, hold = item.subject, state.design.plans[item.subject], state.plans[item.subject].hold
    if hold and item.kind in _TROUBLES:
        yield _TROUBLES[item.kind]
        yield f"## The failure\n{sections.fenced(hold.message)}"
        if hold.log:
            yield f"## The log\n{sections.fenced(hold.log)}"
    else:
        yield (
            "Every feature has been reviewed, and all checks pass on the plan's branch, which is your checkout. See "
            "that the parts meet the goal together. Then call `submit_plan`, with a few lines for the owner: what now "
            "works, how to try it, and what to look at before they merge."
            + " The project is in Swarm, so a program may merge it with no person looking." * state.swarming
            + " For a real gap or defect, call `request_fix` instead." * rounds.may_open(state, key)
        )
    lines = (
        f"- {name} ({feature_state(state, name)}): {one_line(state.design.features[name].title, 200)}"
        for name in state.design.features_of(key)
    )
    yield f"## {plan.title}\n{plan.goal}\n" + "\n".join(lines) + f"\nThe features are described in {plan.file}."


def _message(state: State, item: Item) -> Iterator[str]:
    yield (
        "There are new notes for you, below. Do what they call for, if anything. Your last message is shown to the "
        "owner as your reply. Later turns get these notes too, so a standing wish needs no action now. The checkout is "
        "the trunk, and `get_state` has the details."
    )
    yield "## Plans\n" + ("\n".join(f"- {key}: {plan_state(state, key)}" for key in state.design.plans) or "None yet.")

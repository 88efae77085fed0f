"""What the reviews need of the owner, and how they show in the status."""

from typing import Any

from razzou_harness.core import rounds
from razzou_harness.core.reviews.outcome import obstacle, outcome
from razzou_harness.core.reviews.standing import finished, required, review_of, running, standing, why_skipped
from razzou_harness.core.reviews.steps import reviewable
from razzou_harness.core.reviews.wording import headline
from razzou_harness.core.state import State
from razzou_harness.text import one_line

MOST_LISTED = 5


def of_plan(state: State, name: str) -> tuple[str, str, str] | None:
    """Of a validated plan: the need's kind, its message and its command."""
    found, reviewer = outcome(state, name), obstacle(state, name)
    if found.state != "owner" or not reviewer or not reviewable(state, name):
        return None
    review, pull = review_of(state, name, reviewer), state.pulls.get(name)
    lines = [f"{name} waits for you. {found.reason}{f' {pull.pull.url}' if pull else ''}"]
    merges = not state.hosted or state.design.config.own_ci
    if not state.managed:
        lines.append("Set roles.manager.agent, or empty swarm.requiredStatuses so that CI suffices, and commit.")
        lines += ["Or merge it unreviewed."] * merges
        return "review", "\n".join(lines), f"harness merge {name}" if merges else "${EDITOR:-vi} harness/config.json"
    if verdict := review.verdict:
        lines += [f"- {headline(each)}" for each in verdict.blocking[:MOST_LISTED]] or [one_line(verdict.summary, 500)]
    else:
        lines.append(f"The last run: {one_line(review.failures[-1], 500)}")
    lines.append(f"`harness logs {name}` has the review." + f" `harness merge {name}` overrules it." * merges)
    if not verdict:
        return "review", "\n".join([*lines, "Resuming runs it again."]), "harness resume"
    if not rounds.limit(state, reviewer):
        return "review", "\n".join(lines), f'harness revise {name} "<what to change>"'
    return "review", "\n".join([*lines, "Resuming grants more fix rounds."]), "harness resume"


def shown(state: State, name: str) -> dict[str, Any]:
    """By reviewer, for the plan's head. A finding's detail is left to the log."""
    head = state.reviews.heads.get(name)
    if not (finished(state, name) or (head and head.commit == state.plans[name].head)):
        return {}
    found: dict[str, Any] = {}
    given = [each for each in head.reviews if review_of(state, name, each).verdict] if head else []
    for reviewer in required(state) or given:  # a block must not vanish with Swarm
        word, verdict = standing(state, name, reviewer), review_of(state, name, reviewer).verdict
        summary = why_skipped(state, name, reviewer) if word == "skipped" else verdict and verdict.summary
        found[reviewer] = {
            "state": "running" if word == "due" and running(state, name, reviewer) else word,
            "summary": summary,
            "findings": [each.model_dump(exclude={"detail"}) for each in verdict.findings] if verdict else [],
        }
    return found

"""The Developer: one feature an attempt."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from razzou_harness.core.checks import attempt_checks
from razzou_harness.core.records import Failure
from razzou_harness.core.state import Attempt, State, plan_of
from razzou_harness.design.plans import Check

LEDGER_LINES = 20


class Finding(BaseModel):
    category: Literal[
        "missing_decision", "spec_gap", "environment", "dependency", "check_defect", "external", "implementation"
    ]
    summary: str = Field(max_length=2000)
    tried: list[str]
    needs: str = Field(max_length=2000)


class Report(BaseModel):
    outcome: Literal["done", "blocked"]
    summary: str = Field(min_length=1, max_length=2000)
    notes: str | None = Field(None, max_length=4000)
    finding: Finding | None = None


@cache
def system_prompt() -> str:
    return Path(__file__).with_suffix(".md").read_text(encoding="utf-8")


@cache
def report_schema() -> dict[str, Any]:
    schema = Report.model_json_schema()
    schema["properties"]["finding"] = schema.pop("$defs")["Finding"]  # inline: not every CLI follows a reference
    return schema


def task(state: State, attempt: Attempt, ledger: str, earlier_work: str | None) -> str:
    return "\n\n".join(_sections(state, attempt, ledger, earlier_work)) + "\n"


def _sections(state: State, attempt: Attempt, ledger: str, earlier_work: str | None) -> Iterator[str]:
    key, design = attempt.feature, state.design
    feature, plan, budget = design.features[key], design.plans[plan_of(key)], state.features[key].budget
    yield f"# Feature {key}, attempt {attempt.number}"
    yield f"## {feature.title}\n{feature.description}"
    yield f"## Expected result\n{feature.expected}"
    yield f"It is part of the plan “{plan.title}”, whose goal is: {plan.goal}"
    if attempt.rebuild:
        yield "An earlier definition of this feature is already built. Bring the code in line with this one."
    if feature.resources:
        yield "## Pointers\n" + "\n".join(f"- {resource}" for resource in feature.resources)
    checks = attempt_checks(state, key)
    yield f"## Checks to make pass\n{_checks(checks.own)}"
    if checks.standing:
        yield f"## Checks to keep green\n{_checks(checks.standing)}"
    protect = design.config.protect
    in_part = {**protect.json_fields, **protect.toml_tables}
    if protected := [*protect.files, *(f"{file} ({', '.join(parts)})" for file, parts in in_part.items())]:
        yield "## Also protected in this project\n" + "\n".join(f"- {entry}" for entry in protected)
    if budget.failure and budget.failure.cause != "already_passing":
        yield from _guidance(budget.failure)
    if earlier_work:
        yield f"You start from a clean checkout. An earlier attempt's change is in {earlier_work}: keep what is good."
    if budget.note:
        yield f"## A note from the owner\n{budget.note}"
    if lines := ledger.splitlines()[-LEDGER_LINES:]:
        yield "## Recently accepted work\n" + _fenced("\n".join(lines))


def _guidance(failure: Failure) -> Iterator[str]:
    yield f"## Why the last attempt failed\n{failure.message}"
    for result in failure.results:
        verdict = "timed out" if result.timed_out else f"exited {result.exit}"
        yield f"`{result.id}` {verdict}. The end of its output:\n{_fenced(result.output)}"
    if failure.refusals:
        refused = "\n".join(f"{refusal.target} ({refusal.reason}, {refusal.count}x)" for refusal in failure.refusals)
        yield (
            f"The sandbox refused these requests:\n{_fenced(refused)}\n"
            "Only the owner can widen the network policy. Do without them, or report `blocked` and name the host."
        )


def _checks(checks: Sequence[Check]) -> str:
    return "\n".join(f"`{check.id}`, within {check.timeout_sec} s:\n{_fenced(check.run)}" for check in checks)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"

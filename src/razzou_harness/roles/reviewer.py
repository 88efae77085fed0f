"""The security and cost reviewers: one head of a plan a run."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from razzou_harness.core.pulls.estimate import estimate
from razzou_harness.core.reviews import records, wording
from razzou_harness.core.state import State
from razzou_harness.core.team.records import Item
from razzou_harness.roles import sections
from razzou_harness.roles.paid_calls import PaidCalls
from razzou_harness.text import one_line, printable, quoted

PATCH_CHARS = 100_000  # in the task itself; the file has it all
FEATURES_CHARS = 30_000
MOST_LISTED = 300


class Finding(BaseModel):
    file: str | None = Field(None, max_length=1000)
    line: int | None = Field(None, ge=0, le=10**8)
    severity: Literal["blocking", "advisory"]
    title: str = Field(min_length=1, max_length=200)
    detail: str = Field(max_length=4000)


class Report(BaseModel):
    verdict: Literal["pass", "block"]
    summary: str = Field(min_length=1, max_length=2000)
    findings: list[Finding] = Field(max_length=50)


@cache
def report_schema() -> dict[str, Any]:
    schema = Report.model_json_schema()
    schema["properties"]["findings"]["items"] = schema.pop("$defs")["Finding"]  # not every CLI follows a reference
    return schema


def verdict(report: object, checkout: str) -> records.Verdict:
    """Raises ValidationError. A blocking finding blocks, whatever the report's own verdict."""
    valid = Report.model_validate(report)
    findings = [
        records.Finding(
            severity=each.severity,
            title=one_line(each.title, 200),
            detail=printable(each.detail).strip(),
            file=one_line(each.file or "", 1000).removeprefix(f"{checkout}/").removeprefix("./") or None,
            line=each.line or None,
        )
        for each in sorted(valid.findings, key=lambda each: each.severity != "blocking")
    ]
    blocks = valid.verdict == "block" or any(each.severity == "blocking" for each in findings)
    return records.Verdict(blocks=blocks, summary=printable(valid.summary).strip(), findings=tuple(findings))


class Evidence(NamedTuple):
    changed: Sequence[str]
    patch: str | None  # None: too large
    patch_file: str
    paid: PaidCalls
    terraform: str | None = None  # where CI's plan is, or why there is none


def task(state: State, item: Item, evidence: Evidence) -> str:
    return sections.document(_sections(state, item, evidence))


def _listed(lines: Sequence[str]) -> str:
    return sections.listed(lines, MOST_LISTED, 400)


def _money(state: State, name: str, paid: PaidCalls) -> Iterator[str]:
    calls = [f"{c.change}: {c.service} {c.operation}, {c.file}:{c.line}: {c.code}" for c in paid.calls]
    found = _listed(calls) if calls else "The patterns found none."
    unscanned = f"\nThese files were not scanned:\n{_listed(paid.unscanned)}" * bool(paid.unscanned)
    yield f"## Pay-per-use AWS calls that it adds or removes\n{found}{unscanned}"
    if (cost := estimate(state, name)).usd is None:
        yield f"## The cost estimate\nThere is none: {cost.why}."
    else:
        yield f"## The cost estimate\nInfracost puts the change at {cost.usd:+,.2f} US dollars a month."


def _sections(state: State, item: Item, evidence: Evidence) -> Iterator[str]:
    name, plan = item.subject, state.design.plans[item.subject]
    yield f"[harness] {item.kind.upper()} REVIEW {name}, at {item.version[:12]}"
    yield f"## {plan.title}\n{plan.goal}"
    if repair := state.plans[name].repair:
        yield f"The plan is merged, and this is {repair}, which repairs its deployment."
    keys = [key for key in state.design.features_of(name) if state.accepted(key)]
    room = min(FEATURES_CHARS // max(len(keys), 1), 2000)
    features = ((key, state.design.features[key]) for key in keys if not state.fix(key))
    lines = (f"- {key}: {one_line(f'{each.title}. {each.description}', max(room, 80))}" for key, each in features)
    yield "## Its features\n" + "\n".join(lines) + f"\nThey are described in {plan.file}."
    if item.reviewer and (earlier := state.reviews.blocks.get(name, {}).get(item.reviewer)):
        yield f"## Why an earlier commit of this plan was blocked\n{quoted(wording.reasons(earlier))}"
    yield f"## Changed files\n{_listed(evidence.changed)}"
    yield from _money(state, name, evidence.paid)
    if evidence.terraform:
        yield f"## CI's Terraform plan\n{evidence.terraform}"
    if evidence.patch is None:
        yield "## The change\nIt is too large for a patch. Read the changed files, and block what you can't judge."
    else:
        yield f"## The change\n{sections.patch(evidence.patch, PATCH_CHARS, evidence.patch_file)}"

"""The titles and bodies of pull requests. CI and `harness recover` read the titles and markers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from razzou_harness.core.records import Receipt
from razzou_harness.core.state import State, module_of
from razzou_harness.core.team.records import Submission
from razzou_harness.forge.prose import inert
from razzou_harness.text import listing, one_line, quoted

BODY_CHARS = 60_000
TITLE_CHARS = 240
_CAUTION = (
    "> [!CAUTION]\n> This changes the checks of features that are merged. Nothing is built again, so see that they "
    "are corrected, and not weakened."
)


class Text(NamedTuple):
    title: str
    body: str


def _line(text: str, limit: int = 200) -> str:
    return inert(one_line(text, limit))


def _text(title: str, sections: Sequence[str], marker: str) -> Text:
    body = "\n\n".join(filter(None, sections))
    if len(body) > BODY_CHARS:
        body = body[:BODY_CHARS].rpartition("\n")[0] + "\n\nThe rest doesn't fit here. `harness status` has it."
    return Text(title[:TITLE_CHARS], f"{body}\n\n<!-- harness: {marker} -->")


def of_plan(state: State, name: str, receipts: dict[str, Receipt]) -> Text:
    plan, design = state.plans[name], state.design.plans[name]
    keys = [key for key in state.design.features_of(name) if state.accepted(key)]
    kind, tag = "Plan", str(design.kind)
    if plan.repair:
        fixes = {key: fix for key in keys if (fix := state.fix(key)) and fix.branch == plan.repair}
        keys, verify = [*fixes], any(fix.round == "verify" for fix in fixes.values())
        kind, tag = "Fix", "VERIFY_FAILED" if verify else "DEPLOY_FAILED"
    protected = f"**It changes protected files:** {inert(listing(plan.protected, 50))}" * bool(plan.protected)
    top = [quoted(inert(plan.summary or design.goal)), protected, "## Features"]
    features = ["\n".join(_feature(state, key, receipts.get(key))) for key in keys]
    if sum(map(len, (*top, *features))) > BODY_CHARS - 2 * len(features) - 10:
        top.append("Their receipts don't fit here. `harness why <feature>` shows each.")
        features = ["\n".join(_row(state, key) for key in keys)]
    return _text(f"{kind}: [{tag}] [{name}] {_line(design.title)}", [*top, *features], f"{kind.lower()} {name}")


def _row(state: State, key: str) -> str:
    feature = state.features[key]
    title = _line(state.design.features[key].title, 80)
    return f"- {key.rpartition('/')[2]}: {title} (attempt {feature.launched}, {(feature.commit or '')[:12]})"


def _feature(state: State, key: str, receipt: Receipt | None) -> Iterator[str]:
    yield f"### {key.rpartition('/')[2]}: {_line(state.design.features[key].title)}"
    if not receipt:
        feature = state.features[key]
        yield f"- Commit {feature.commit or 'unknown'}, attempt {feature.launched}. Its receipt was lost with the log."
        return
    yield f"{quoted(_line(receipt.summary, 2000))}\n"
    yield f"- Commit {receipt.commit}, attempt {receipt.attempt}, tree `{receipt.tree[:12]}`"
    exempt = "a fix round" if receipt.fix else "a rebuild" if receipt.rebuild else ""
    before = f"{exempt}, exempt from failing first" if exempt else f"{listing(receipt.failed_before)} failed"
    yield f"- Before the work: {inert(before)}"
    yield f"- Passed in a fresh sandbox: {inert(listing((check.id for check in receipt.checks), 30)) or 'no checks'}"
    for label, names in {
        "Flaky": receipt.flaky,
        "Protected files that it changes": receipt.protected,
        "Changed tests, files that a check calls, and binary files": receipt.sensitive,
        "Refused requests": [refusal.target for refusal in receipt.refusals],
    }.items():
        if names:
            yield f"- {label}: {inert(listing(names, 20))}"
    yield f"- Review: {_line(receipt.reviewer)}. {_line(receipt.review_note, 2000)}".rstrip()
    cost = "" if receipt.cost_usd is None else f", ${receipt.cost_usd:.2f}"
    agent = _line(", ".join(filter(None, (receipt.agent, receipt.model))))
    yield f"- Agent: {agent}{cost}; policy `{receipt.policy_digest[:12]}`"


def of_design(state: State, name: str, submission: Submission) -> Text:
    locked, known = submission.kind == "locked", name in map(module_of, state.design.plans)
    tag = "CHANGED_LOCKED_FILES" if locked else "DESIGN_MODIFY" if known else "DESIGN"
    title = f"Arch: [{tag}] [{name}] {_line(submission.summary.strip().partition(chr(10))[0], 70)}"
    findings = "\n".join(f"- {_line(line, 4000)}" for line in submission.findings)
    sections = [_CAUTION * locked, quoted(inert(submission.summary)), "## What it changes" * bool(findings), findings]
    return _text(title, sections, f"{submission.kind} {name}")

"""Checks a commit, and says how that went."""

import hashlib
import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from razzou_harness.core.events import ChecksFlaked
from razzou_harness.core.records import CheckResult, Refusal
from razzou_harness.core.state import State
from razzou_harness.daemon.check_run import INIT, Audience, Subject
from razzou_harness.daemon.installing import MISLEADS, after_init
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.sandboxes import CHECKS, use_for
from razzou_harness.daemon.snapshots import Snapshot
from razzou_harness.design.model import Design
from razzou_harness.design.plans import Check
from razzou_harness.text import listing


class Verdict(NamedTuple):
    results: tuple[CheckResult, ...]
    refusals: tuple[Refusal, ...]
    snapshot: Snapshot | None = None  # that it ran on

    @property
    def failed(self) -> list[CheckResult]:
        return [result for result in self.results if not result.passed]


async def check_commit(
    parts: Parts,
    commit: str,
    base: str,
    checks: Sequence[Check],
    audience: Audience | None = None,
    design: Design | None = None,
    cold: bool = False,
) -> Verdict:
    """In a new sandbox, where no agent has ever run. A `design` takes the place of the trunk's."""
    subject = Subject(commit, base, design or parts.state.design, audience, cold)

    async def once() -> Verdict:
        async with after_init(parts, use_for(checks), subject) as run:
            await run.run(checks)
            return Verdict(tuple(run.results), await run.refusals(), run.snapshot)

    return await parts.absences.outlast(once, lambda verdict: verdict.failed, audience.note if audience else None)


async def check_patiently(
    parts: Parts, commit: str, base: str, checks: Sequence[Check], design: Design | None = None
) -> Verdict:
    """For work that has passed before: a flaky check or a registry's hiccup gets one more run."""
    first = await check_commit(parts, commit, base, checks, design=design)
    if not first.failed:
        return first
    if not (second := await check_commit(parts, commit, base, checks, design=design)).failed:
        parts.journal.record(ChecksFlaked(checks=tuple(result.id for result in first.failed)))
    elif (
        second.snapshot
        and not (cold := await check_commit(parts, commit, base, checks, design=design, cold=True)).failed
    ):
        parts.snapshots.discard(second.snapshot.name, MISLEADS)
        return cold
    return second


def proof(parts: Parts, tree: str, checks: Sequence[Check], design: Design | None = None) -> str:
    """Names everything that a pass depends on. Empty, and never remembered, if that includes the world outside."""
    if any(check.needs for check in checks):
        return ""
    access = parts.sandboxes.access(CHECKS, design.config if design else None)
    protect = (design or parts.state.design).config.protect.model_dump_json()
    facts = [tree, sorted(c.model_dump_json() for c in checks), parts.driver.environment(), access.env, access.digest]
    return hashlib.sha256(json.dumps([*facts, protect], sort_keys=True).encode()).hexdigest()


def of_baseline(digest: str) -> str:
    """A Developer's sandbox may reach more than a check's. So a pass in it never stands in for a plan's full run."""
    return digest and f"{digest} baseline"


def is_green(state: State, digest: str) -> bool:
    return digest in state.proofs or of_baseline(digest) in state.proofs


def describe(verdict: Verdict, branch: str = "") -> str:
    """The failures, for the owner. With the `branch` on which they can be seen, also the command for that."""
    lines = []
    for result in verdict.failed[:3]:
        lines.append(f"{result.id} {'timed out' if result.timed_out else f'exited {result.exit}'}")
        lines += [f"    {line[:200]}" for line in result.output.strip().splitlines()[-10:]]
        if result.id == INIT and result.timed_out:
            lines.append("If it needs longer, raise sandbox.initTimeoutSec in harness/config.json.")
    if verdict.refusals:
        refused = listing(refusal.target for refusal in verdict.refusals)
        lines.append(f"The sandbox refused {refused}. To allow a host, add it to network.extraHosts or network.apis.")
    if branch:
        lines.append(f"To repeat it, at no cost: harness check --at {shlex.quote(branch)} --shell")
    return "\n".join(lines)


def fixable_by_developer(verdict: Verdict) -> bool:
    """Not if init.sh fails, since no Developer would get to start."""
    return all(result.id != INIT for result in verdict.failed)

"""Builds the very commit that an attempt would land, by the base's rules."""

import asyncio
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from razzou_harness.core import ledger
from razzou_harness.core.records import Cause
from razzou_harness.core.state import Attempt, State, plan_of
from razzou_harness.daemon import merging
from razzou_harness.daemon.changes import nested_repositories, violations
from razzou_harness.daemon.checking import Verdict
from razzou_harness.daemon.clock import iso
from razzou_harness.daemon.parts import Parts
from razzou_harness.design.plans import Check
from razzou_harness.forge.prose import inert
from razzou_harness.git.mirror import Difference, Made
from razzou_harness.git.run import TooLarge
from razzou_harness.protect.review import sensitive_paths
from razzou_harness.text import listing, one_line, printable, quoted

DEVELOPER = "Developer (harness) <developer@harness.invalid>"
MOST_FILES = 200


class Refused(Exception):
    def __init__(self, cause: Cause, message: str, verdict: Verdict | None = None, files: Sequence[str] = ()) -> None:
        self.cause, self.message, self.verdict = cause, message, verdict or Verdict((), ())
        self.files = tuple(files[:MOST_FILES])  # in which it collided


async def build(
    parts: Parts, attempt: Attempt, parents: list[str], checks: Sequence[Check], gates: Sequence[str], now: float
) -> tuple[Made, tuple[str, ...], tuple[str, ...]]:
    """The commit, what a review of it should look at first, and the protected files that it changes."""
    mirror, design = parts.mirror, parts.state.design
    tree, progress, changes, protected = await (_onto if len(parents) == 1 else _joining)(parts, attempt, parents)
    time = iso(now, "seconds")
    lines = [ledger.gate_line(time, gate, design.actions[gate].title) for gate in gates]
    line = ledger.fix_line if parts.state.fix(attempt.feature) else ledger.accepted_line
    lines.append(line(time, attempt.feature, attempt.number, attempt.summary))
    files = {ledger.FILE: ledger.append(progress, lines)}
    message = _message(parts.state, attempt, checks)
    made, unreadable = await asyncio.gather(
        mirror.commit(tree, parents, message, now, author=DEVELOPER, files=files),
        _unreadable(parts, attempt.base, attempt.work),
    )
    existed = {path: old is not None for path, (old, _) in changes.items()}
    sensitive = [*sensitive_paths(existed, [check.run for check in checks]), *unreadable]
    return made, tuple(dict.fromkeys(sensitive)), protected


class _Content(NamedTuple):
    tree: str
    ledger: bytes  # before this attempt's line
    changes: dict[str, Difference]  # the Developer's own
    protected: tuple[str, ...]


async def _onto(parts: Parts, attempt: Attempt, parents: list[str]) -> _Content:
    mirror, (parent,) = parts.mirror, parents
    (changes, protected), tree, (progress,) = await asyncio.gather(
        _changes(parts, attempt, attempt.base, attempt.work),
        mirror.tree(attempt.work),
        mirror.read([f"{parent}:{ledger.FILE}"]),
    )
    if not changes and not attempt.rebuild:
        raise Refused("no_change", "The Developer reported done, but changed nothing beyond what init.sh does.")
    if parent != attempt.base:
        tree, conflicts = await mirror.carry(attempt.base, attempt.work, parent)
        if conflicts:
            message = f"Its work conflicts with what landed meanwhile, in {listing(conflicts)}."
            raise Refused("conflict", message, files=conflicts)
        # A merge follows renames, perhaps onto a protected path.
        _, protected = await _changes(parts, attempt, parent, tree)
    return _Content(tree, progress or b"", changes, protected)


async def _joining(parts: Parts, attempt: Attempt, parents: list[str]) -> _Content:
    """Its base was the merge with its markers. So it has the trunk, and is held to the trunk's protected files."""
    mirror, work, (head, trunk) = parts.mirror, attempt.work, parents
    if marked := await merging.still_marked(parts, attempt.base, work):
        raise Refused("error", f"Conflict markers remain in {listing(marked)}.")
    for side in parents:
        if not await mirror.contains(work, side):
            work, _, conflicts = await merging.merged(parts, plan_of(attempt.feature), work, side)
            if conflicts:
                raise Refused("conflict", f"Its merge conflicts with what landed meanwhile, in {listing(conflicts)}.")
    _, protected = await _changes(parts, attempt, trunk, work, but=ledger.FILE)
    changes = await mirror.differences(attempt.base, attempt.work)
    return _Content(await mirror.tree(work), await merging.joined_ledger(parts, head, trunk), changes, protected)


async def _unreadable(parts: Parts, old: str, new: str) -> list[str]:
    """One NUL byte keeps a source file out of every diff."""
    options = ("-r", "-z", "--numstat", "--no-renames", "--diff-filter=d")
    rows = (await parts.mirror.git("diff-tree", *options, old, new)).text.split("\0")
    return [row.removeprefix("-\t-\t") for row in rows if row.startswith("-\t-\t")]


async def _changes(
    parts: Parts, attempt: Attempt, old: str, new: str, but: str = ""
) -> tuple[dict[str, Difference], tuple[str, ...]]:
    """Refuses any that touch what is protected, but for those that the owner will review: it gives these too."""
    try:
        differences = await parts.mirror.differences(old, new)
        differences.pop(but, None)
        faults, protected = await violations(parts, plan_of(attempt.feature), differences)
    except TooLarge as error:
        raise Refused("error", f"Its change is too large to judge: {error}.") from None
    if nested := nested_repositories(differences):
        raise Refused(
            "error", f"It changed a submodule or .gitmodules, or left a nested repository: {listing(nested)}."
        )
    if faults:
        lines = [f"- {one_line(fault, 300)}" for fault in faults[:20]]
        raise Refused("protected_files", "\n".join(["It changed what is protected:", *lines]))
    return differences, tuple(protected)


def _message(state: State, attempt: Attempt, checks: Sequence[Check]) -> str:
    feature = state.design.features[attempt.feature]
    summary = quoted_summary(attempt.summary, 2000)
    trailers = f"Feature: {attempt.feature}\nAttempt: {attempt.number}\nChecks: {', '.join(c.id for c in checks)}\n"
    subject = f"feat({attempt.feature}): {one_line(feature.title, 200)}"
    description = printable(feature.description).strip()
    if state.fix(attempt.feature):
        plan, _, number = attempt.feature.rpartition("/fix")
        subject, description = f"fix({plan}): {feature.title}, round {number}", quoted(description)
    text = "\n\n".join(part for part in (subject, description, summary) if part)
    return f"{inert(text) if state.hosted else text}\n\n{trailers}"


def quoted_summary(summary: str, limit: int) -> str:
    """For a commit's message, where no line of an agent's may pass for a trailer."""
    return textwrap.fill(one_line(summary, limit), 72, initial_indent="> ", subsequent_indent="> ")

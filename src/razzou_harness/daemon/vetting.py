"""What an Architect's design has to pass before the owner sees it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from razzou_harness.core.checks import trunk_checks
from razzou_harness.core.records import Failure
from razzou_harness.core.team import redesign
from razzou_harness.core.team.records import SubmissionKind
from razzou_harness.daemon.changes import nested_repositories, read_changes
from razzou_harness.daemon.check_run import TRIPWIRE, CheckRun, Subject
from razzou_harness.daemon.checking import Verdict, proof
from razzou_harness.daemon.installing import after_init
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.sandboxes import use_for
from razzou_harness.design.model import Design
from razzou_harness.design.plans import TERRAFORM_PLAN, Check
from razzou_harness.git.mirror import Difference, Made
from razzou_harness.git.run import TooLarge
from razzou_harness.protect.changes import design_violations
from razzou_harness.roles.sections import evidence
from razzou_harness.text import listing, one_line
from razzou_harness.tools.registry import Refused

NEW_CHECK_SEC = 120  # one may wait for a server that is yet to be built
NEW_CHECKS_SEC = 600
MOST_FAULTS = 60
_MARKER = re.compile(rb"^<{7} [0-9a-f]{40,64}\r?$", re.MULTILINE)
# Where a path begins, which it also does in `${A:-/a}`, `file:///a`, `-I/a`, and after a line break in JSON.
_START = rb"(?:(?<![\w.~/}-])|(?<=:-)|(?<=file://)|(?<=\s-[A-Za-z])|(?<=\\[nt]))"
_ABSOLUTE = re.compile(_START + rb"/sandbox/")
_CHECKOUT = re.compile(_START + rb"/sandbox/work\b")  # in the application's own files, /sandbox/ may be a route


class Vetted(NamedTuple):
    findings: tuple[str, ...]
    proof: str


async def vet(parts: Parts, module: str, kind: SubmissionKind, trunk: str, made: Made) -> Vetted:
    """Raises Refused, with every fault."""
    try:
        differences = await parts.mirror.differences(trunk, made.commit)
        faults = await _of_files(parts, module, differences)
        design, problems, warnings = await parts.observer.trunk.preview(made.commit)
    except TooLarge as error:
        raise Refused(
            f"Your change is too large: {error}. Keep fixtures small, and have git ignore the rest."
        ) from None
    if not differences:
        raise Refused("Your files are the same as the trunk's, so there is nothing to submit.")
    faults += map(str, (*problems, *warnings))
    if design:
        faults += redesign.faults(parts.state, module, kind, design, differences)
    if faults or not design:
        lines = [f"- {one_line(fault, 600)}" for fault in faults[:MOST_FAULTS]]
        more = [f"- and {len(faults) - MOST_FAULTS} more"] * (len(faults) > MOST_FAULTS)
        raise Refused("\n".join(["Not submitted. Correct all of these, and submit again:", *lines, *more]))
    findings = [*redesign.findings(parts.state, module, design, differences)]
    scripts = (path for path, (old, _) in differences.items() if old and f"/{module}/checks/" in path)
    if edited := listing(scripts, 30):
        findings.append(f"It changes check files that the trunk has: {edited}.")
    tried = await _try(parts, design, trunk, made)
    return Vetted((*findings, *tried.findings), tried.proof)


async def _of_files(parts: Parts, module: str, differences: dict[str, Difference]) -> list[str]:
    rules, hosts = parts.state.design.rules, parts.sandboxes.registries.npm_hosts
    nested = nested_repositories(differences)
    faults = design_violations(rules, module, await read_changes(parts.mirror, rules, differences), hosts)
    faults += [f"{path}: this is a repository of its own; remove it" for path in nested]
    written = {path: new.id for path, (_, new) in differences.items() if new and path not in nested}
    for path, content in zip(written, await parts.mirror.read([*written.values()]), strict=True):
        if _MARKER.search(content or b""):
            faults.append(f"{path}: it still has conflict markers; resolve them")
        absolute = _ABSOLUTE if path == "init.sh" or path.startswith("harness/") else _CHECKOUT
        if not path.endswith(".md") and absolute.search(content or b""):
            faults.append(f"{path}: it names /sandbox/, but the checkout may be anywhere; use a relative path")
    return faults


async def _try(parts: Parts, design: Design, trunk: str, made: Made) -> Vetted:
    """On the trunk's network: a host that the design adds is opened by the owner's merge, not by asking for it."""
    state, network = parts.state, parts.state.design.config.network
    trial = design.model_copy(update={"config": design.config.model_copy(update={"network": network})})
    standing = trunk_checks(state, design)
    unbuilt = [key for key in redesign.changed_features(state, design) if not state.accepted(key)]
    new = [check for key in unbuilt for check in design.features[key].checks if check.phase == "pre-merge"]
    async with after_init(parts, use_for([*standing, *new]), Subject(made.commit, trunk, trial)) as run:
        await run.run(standing)
        verdict = Verdict(tuple(run.results), await run.refusals())
        if verdict.failed and verdict.refusals and not _tripped(run) and design.config.network != network:
            return Vetted(("It is untried, since it needs the network that it asks for. The merge tries it.",), "")
        if verdict.failed:
            raise _failure("init.sh, the project's checks and those of merged features must pass", verdict)
        await run.plan_for(new)
        before = len(run.results)
        for check in new:
            if sum(result.duration_ms for result in run.results[before:]) < NEW_CHECKS_SEC * 1000:
                await run.run([check.model_copy(update={"timeout_sec": min(check.timeout_sec, NEW_CHECK_SEC)})])
    if _tripped(run):
        raise _failure("A check that writes to protected files fails every attempt", Verdict((run.results[-1],), ()))
    findings = [*_of_new(new, Verdict(tuple(run.results[before:]), ()))]
    if run.planned is False:  # no refusal, since a gate may stand for what the plan lacks
        said = one_line(next(each.output for each in run.results if each.id == TERRAFORM_PLAN)[-600:], 600)
        findings.append(f"The Terraform plan fails, so the checks that need it are untried: {said}")
    return Vetted(tuple(findings), proof(parts, made.tree, standing, trial))


def _tripped(run: CheckRun) -> bool:
    return run.broken and run.results[-1].id == TRIPWIRE


def _failure(rule: str, verdict: Verdict) -> Refused:
    failure = Failure(cause="checks_failed", message="", results=tuple(verdict.failed[:10]), refusals=verdict.refusals)
    return Refused("\n\n".join([f"Not submitted: it failed its trial in a fresh sandbox. {rule}.", *evidence(failure)]))


def _of_new(checks: list[Check], verdict: Verdict) -> Iterator[str]:
    if passed := [result.id for result in verdict.results if result.passed]:
        yield f"These checks pass already, so they show nothing of the new work: {listing(passed, 30)}."
    if slow := [result.id for result in verdict.results if result.timed_out]:
        yield f"These checks were stopped, since they neither passed nor failed in time: {listing(slow, 30)}."
    if left := [check.id for check in checks[len(verdict.results) :]]:
        yield f"There was no time to try these checks: {listing(left, 30)}."

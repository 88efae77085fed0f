"""The steps of a plan that need no agent: taking in the trunk, the full run, the merge, and checks on the trunk."""

import shlex

from razzou_harness.core import events, ledger
from razzou_harness.core.checks import post_deploy_checks, standing_checks
from razzou_harness.core.commands import Merge, Sync, Validate, VerifyAction, VerifyPlan
from razzou_harness.core.records import Candidate, Hold, Round
from razzou_harness.daemon.changes import read_changes, under_iac
from razzou_harness.daemon.check_run import BASE
from razzou_harness.daemon.checking import Verdict, check_commit, check_patiently, describe, fixable_by_developer, proof
from razzou_harness.daemon.merging import carried_onto_protected, merged, taken_in
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.pull_reader import reverted
from razzou_harness.design.plans import Check
from razzou_harness.git.mirror import Difference, Made
from razzou_harness.protect.changes import changed_parts, for_review, is_protected_whole
from razzou_harness.text import listing, one_line


async def sync(parts: Parts, command: Sync) -> None:
    state, mirror, plan, head = parts.state, parts.mirror, command.subject, command.head
    trunk, branch, checks = state.trunk, state.branch_of(plan), standing_checks(state, plan)
    theirs = shlex.quote(f"{'origin/' * state.hosted}{state.branch}")
    if (old := state.plans[plan].trunk) and not await mirror.contains(trunk, old):
        message = f"{state.branch} was rewritten, and merging {branch} would bring its old commits back. Rebase it."
        _conflict(parts, plan, message, f"git rebase --onto {theirs} {old[:12]} {branch}", False)
        return
    if await mirror.contains(head, trunk):
        parts.journal.record(events.PlanSynced(plan=plan, commit=head, trunk=trunk, epoch=command.epoch))
        return
    if await mirror.contains(trunk, head):
        made = Made(trunk, await mirror.tree(trunk))
    else:
        commit, tree, conflicts = await merged(parts, plan, head, trunk)
        if faults := conflicts or await carried_onto_protected(parts, plan, head, trunk, commit):
            finish = "push" if state.hosted else "commit"
            message = (
                f"{branch} conflicts with {state.branch}, in {listing(faults, 50)}. Merge it in by hand, and {finish}."
            )
            steps = f"{'git fetch origin && ' * state.hosted}git switch {branch} && git merge {theirs}"
            rules = state.design.rules
            fixable = not any(is_protected_whole(rules, path) and not rules.is_for_review(path) for path in conflicts)
            _conflict(parts, plan, message, steps, fixable)
            return
        made = Made(commit, tree)
    verdict = await check_patiently(parts, made.commit, trunk, checks)
    if verdict.failed:
        what = f"{branch} fails once {state.branch} is merged into it. Commit a repair to either"
        _hold(parts, plan, what, verdict, made.commit != trunk and fixable_by_developer(verdict), kind="conflict")
        return
    candidate = Candidate(
        kind="sync",
        plan=plan,
        old=head,
        commit=made.commit,
        tree=made.tree,
        trunk=trunk,
        epoch=command.epoch,
        results=verdict.results,
        proof=proof(parts, made.tree, checks),
    )
    parts.journal.record(events.CandidateReady(candidate=candidate))


async def validate(parts: Parts, command: Validate) -> None:
    plan, checks = command.subject, standing_checks(parts.state, command.subject)
    digest = proof(parts, await parts.mirror.tree(command.head), checks)
    base = await taken_in(parts, plan, command.head)
    # The pass that is remembered had another base, which matters only to checks that ask for it.
    asks = ("grep", "-qF", BASE, command.head)
    passed = digest in parts.state.proofs and (await parts.mirror.git(*asks, ok=(0, 1))).code
    verdict = None if passed else await check_patiently(parts, command.head, base, checks)
    if verdict and verdict.failed:
        branch = parts.state.branch_of(plan)
        _hold(
            parts, plan, f"{branch} fails its full run. Commit a repair", verdict, fixable_by_developer(verdict), branch
        )
    else:
        differences = await parts.mirror.differences(base, command.head)
        facts = {
            "proof": digest,
            "infra": bool(under_iac(differences)),
            "protected": await _protected(parts, differences),
        }
        parts.journal.record(events.PlanValidated(plan=plan, commit=command.head, **facts))


async def _protected(parts: Parts, differences: dict[str, Difference]) -> list[str]:
    """A file may have been protected since an agent changed it. On a forge, publishing refuses such a head."""
    rules = parts.state.design.rules
    changes = await read_changes(parts.mirror, rules, differences)
    changes.pop(ledger.FILE, None)
    if parts.state.hosted:
        return for_review(rules, changes)
    return [
        path
        for path, (old, new, _) in changes.items()
        if is_protected_whole(rules, path) or (rules.is_partial(path) and changed_parts(rules, path, old, new))
    ]


async def merge(parts: Parts, command: Merge) -> None:
    """The branch contains the trunk, so the merge has the very tree that the full run passed."""
    plan, tree = command.subject, await parts.mirror.tree(command.head)
    message = (
        f"Merge {parts.state.branch_of(plan)}: {one_line(parts.state.design.plans[plan].title, 200)}\n\nPlan: {plan}\n"
    )
    made = await parts.mirror.commit(tree, [command.trunk, command.head], message, parts.clock.now())
    facts = {"old": command.trunk, "trunk": command.trunk, "unasked": not parts.state.plans[plan].merge_requested}
    candidate = Candidate(kind="merge", plan=plan, commit=made.commit, tree=tree, epoch=command.epoch, **facts)
    parts.journal.record(events.CandidateReady(candidate=candidate))


async def verify_plan(parts: Parts, command: VerifyPlan) -> None:
    state, plan = parts.state, command.subject
    verdict = await check_patiently(parts, state.trunk, state.trunk, post_deploy_checks(state, plan))
    if verdict.failed:
        what = f"{plan} is merged, but fails its post-deploy checks. Commit a repair"
        fixable = state.hosted and fixable_by_developer(verdict) and not await reverted(parts.mirror, state, plan)
        _hold(parts, plan, what, verdict, fixable, kind="verify")
    else:
        parts.journal.record(events.PlanVerified(plan=plan))


async def verify_action(parts: Parts, command: VerifyAction) -> None:
    action = parts.state.design.actions[command.subject]
    assert action.verify
    check = Check.model_construct(id="verify", phase="pre-merge", **dict(action.verify))
    verdict = await check_commit(parts, parts.state.trunk, parts.state.trunk, [check])
    if verdict.failed:
        parts.journal.record(events.ActionRefused(action=command.subject, message=describe(verdict)))
    else:
        parts.journal.record(events.ActionDone(action=command.subject))


def _conflict(parts: Parts, plan: str, message: str, command: str, fixable: bool) -> None:
    hold = Hold(reason="conflict", message=message, command=command, fixable=fixable, round="conflict")
    parts.journal.record(events.PlanHeld(plan=plan, hold=hold))


def _hold(
    parts: Parts, plan: str, what: str, verdict: Verdict, fixable: bool, branch: str = "", kind: Round = "plan"
) -> None:
    message = f"{what}, or resume to try again.\n{describe(verdict, branch)}"
    log = "\n\n".join(f"The check {result.id}:\n{result.output}" for result in verdict.failed[:3])
    hold = Hold(reason="failing", message=message, command="harness resume", fixable=fixable, round=kind, log=log)
    parts.journal.record(events.PlanHeld(plan=plan, hold=hold))

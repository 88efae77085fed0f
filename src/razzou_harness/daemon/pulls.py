"""The steps of a pull request: opening it, reading why its CI fails, merging it."""

from razzou_harness.api import reader
from razzou_harness.core import ledger
from razzou_harness.core.commands import AwaitCi, AwaitForge, Diagnose, MergePull, Publish, PublishDesign, ReadEstimate
from razzou_harness.core.decide import decide
from razzou_harness.core.events import PlanHeld
from razzou_harness.core.pulls import estimate, infracost
from razzou_harness.core.pulls.events import EstimateRead, MergeWithdrawn, PullPublished
from razzou_harness.core.records import Ci, Hold, Job, Pricing, Receipt, Round
from razzou_harness.core.rounds import REVIEWERS
from razzou_harness.core.state import State
from razzou_harness.core.team.events import DesignMoved
from razzou_harness.daemon import pull_text
from razzou_harness.daemon.changes import violations
from razzou_harness.daemon.locking import fresh_lock
from razzou_harness.daemon.merging import taken_in
from razzou_harness.daemon.parts import Parts
from razzou_harness.forge.contract import MergeRefused, NoArtifact, Pulls
from razzou_harness.protect.lock import LOCK
from razzou_harness.text import listing, one_line, printable

MOST_LOGS = 3


def pulls_of(parts: Parts) -> Pulls:
    assert parts.forge.pulls, "a design that names a repository is read from there alone"
    return parts.forge.pulls


def _still_wanted(parts: Parts, command: object) -> bool:
    """A task that records an event isn't cancelled by it."""
    return command in decide(parts.state, parts.clock.now())


async def publish(parts: Parts, command: Publish) -> None:
    state, name, plan = parts.state, command.subject, parts.state.plans[command.subject]
    assert plan.head and plan.trunk
    branch = state.branch_of(name)
    if state.design.config.own_ci:  # the owner's own commits have met no rule yet
        differences = await parts.mirror.differences(await taken_in(parts, name, plan.head), plan.head)
        differences.pop(ledger.FILE, None)
        if faults := (await violations(parts, name, differences))[0]:
            message = f"{branch} changes what a plan may not, so CI would refuse it. Undo that there, and push."
            lines = "".join(f"\n- {one_line(fault, 300)}" for fault in faults[:20])
            hold = Hold(reason="failing", message=message + lines, command=f"git fetch origin && git switch {branch}")
            parts.journal.record(PlanHeld(plan=name, hold=hold))
            return
    stored = {key: reader.receipt(parts.project.database, key) for key in state.design.features_of(name)}
    receipts = {key: Receipt.model_validate(each) for key, each in stored.items() if each}
    async with parts.observer.lock:
        await parts.observer.look_locked()
        if _still_wanted(parts, command):
            await _write(parts, name, branch, plan.head, pull_text.of_plan(state, name, receipts), command.version)


async def publish_design(parts: Parts, command: PublishDesign) -> None:
    state, name = parts.state, command.subject
    async with parts.observer.lock:
        await parts.observer.look_locked()
        if not (_still_wanted(parts, command) and (submission := state.team.modules[name].submission)):
            return
        if commit := await _relocked(parts, submission.commit, submission.branch):
            if await parts.forge.move(submission.branch, submission.commit, commit):
                await parts.forge.fetch(commit, submission.branch)
                parts.journal.record(DesignMoved(module=name, commit=commit, ours=True))
            return
        text = pull_text.of_design(state, name, submission)
        await _write(parts, name, submission.branch, submission.commit, text, command.version)


async def _relocked(parts: Parts, head: str, branch: str) -> str | None:
    """A commit on top, if the branch's lock is wrong or its merge's would be."""
    mirror, trunk, now = parts.mirror, parts.state.trunk, parts.clock.now()
    if not parts.state.design.config.own_ci:
        return None
    tree, conflicts = await mirror.merge(head, trunk)
    if {*conflicts} - {LOCK}:
        return None
    parents = [head] if await mirror.contains(head, trunk) else [head, trunk]
    files = await fresh_lock(parts, (await mirror.commit(tree, parents, "", now)).commit)
    if not files and (conflicts or not await fresh_lock(parts, head)):
        return None
    return (await mirror.commit(tree, parents, f"Bring the lock of {branch} up to date\n", now, files=files)).commit


async def _write(parts: Parts, subject: str, branch: str, head: str, text: pull_text.Text, version: str) -> None:
    state, pulls, known = parts.state, pulls_of(parts), parts.state.pulls.get(subject)
    if known:
        pull = known.pull
    else:
        pull = await pulls.open(branch, head, state.branch, *text, after=state.pull_numbers.get(branch, 0))
    if pull.state == "open":
        # A team may have retitled it, to suit its own rules.
        await pulls.describe(pull.number, text.title if state.design.config.own_ci else None, text.body)
    parts.journal.record(PullPublished(subject=subject, pull=pull, version=version, new=not known))
    await parts.observer.look_locked()  # from now on the poller watches it


async def await_ci(parts: Parts, _: AwaitCi) -> None:
    await parts.journal.until(lambda: False)


async def await_forge(parts: Parts, _: AwaitForge) -> None:
    nap = 0.1
    while "forge_down" in parts.state.pauses:
        await parts.clock.sleep(nap := min(nap * 2, 10))
        await parts.observer.look()


def _failing(state: State, name: str) -> tuple[Ci, list[Job]]:
    plan = state.plans[name]
    ci = plan.deploy if plan.settled else state.pulls[name].ci_of(plan.head)
    assert ci
    return ci, [job for job in ci.jobs if job.state == "failed"]


async def diagnose(parts: Parts, command: Diagnose) -> None:
    failed = _failing(parts.state, command.subject)[1][:MOST_LOGS]
    logs = [f"The job {one_line(job.name, 200)}:\n{await pulls_of(parts).log(job)}" for job in failed]
    parts.journal.record(PlanHeld(plan=command.subject, hold=hold_for(parts.state, command, "\n\n".join(logs))))


def hold_for(state: State, command: Diagnose, log: str) -> Hold:
    name, merged = command.subject, state.plans[command.subject].settled
    ci, failed = _failing(state, name)
    kind: Round
    if merged:
        kind, message = "deploy", _of_deployment(name, ci)
    else:
        kind = REVIEWERS[failed[0].name] if failed and all(job.name in REVIEWERS for job in failed) else "ci"
        message = f"CI fails on {state.pulls[name].pull.url}, the pull request of {name}: {_verdicts(ci)}."
        message += f"\nPush a repair to {state.branch_of(name)}, or run the jobs again."
    message += "".join(f"\n{one_line(job.url, 300)}" for job in failed[:MOST_LOGS] if job.url)
    facts = {"fixable": bool(failed), "round": kind, "version": command.version, "log": printable(log)}
    return Hold(reason="deploy" if merged else "ci", message=message, command="harness resume", **facts)


def _verdicts(ci: Ci) -> str:
    words = {"failed": "failed", "cancelled": "was cancelled", "skipped": "was skipped"}
    return listing(f"{job.name} {words[job.state]}" for job in ci.jobs if job.state in words)


def _of_deployment(name: str, ci: Ci) -> str:
    if ci.reverted:
        return f"{name} was reverted before it was deployed.\nTake the plan out of the design, or bring its work back."
    what = _verdicts(ci) or f"the job {listing(ci.missing)} hasn't begun"
    fix = "Repair that" if ci.state == "failed" else "Run `harness install-ci` or correct github.applyJob"
    return f"{name} is merged, but not deployed: {what} on {ci.commit[:12]}.\n{fix}, or repeat the trunk's newest run."


async def read_estimate(parts: Parts, command: ReadEstimate) -> None:
    try:
        wanted = (infracost.ARTIFACT, infracost.FILE, infracost.MOST_BYTES)
        found = infracost.from_infracost(await pulls_of(parts).artifact(command.head, command.job, *wanted))
    except NoArtifact as error:
        found = estimate.Estimate("none", why=str(error))
    pricing = Pricing(commit=command.head, job=command.job.id, usd=found.usd, why=found.why)
    parts.journal.record(EstimateRead(plan=command.subject, pricing=pricing))


async def merge_pull(parts: Parts, command: MergePull) -> None:
    """Nothing is recorded beforehand: the observer finds this merge as it would a person's."""
    async with parts.observer.lock:
        parts.observer.doubt_rules()
        await parts.observer.look_locked()
        if not _still_wanted(parts, command):
            return
        pull = parts.state.pulls[command.subject].pull
        try:
            await pulls_of(parts).merge(pull.number, command.head, parts.state.branch if parts.state.swarming else None)
        except MergeRefused as error:
            parts.journal.record(MergeWithdrawn(plan=command.subject, why=str(error), refused=command.head))
        await parts.observer.look_locked()

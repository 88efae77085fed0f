"""Takes an Architect's design into the trunk, when the owner says so."""

from razzou_harness.core.checks import trunk_checks
from razzou_harness.core.pulls.steps import green, why_not_green
from razzou_harness.core.state import State
from razzou_harness.core.team import redesign
from razzou_harness.core.team.records import Submission
from razzou_harness.daemon import outages
from razzou_harness.daemon.checking import check_patiently, describe, proof
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.pulls import pulls_of
from razzou_harness.errors import HarnessError, InvalidInput, OwnerNeeded
from razzou_harness.forge.contract import MergeRefused
from razzou_harness.text import listing, one_line

_TRIES = 3


async def merge(parts: Parts, name: str, branch: str, expected: str | None) -> str:
    """Nothing is recorded beforehand: the observer finds this merge as it would one by hand."""
    state, module = parts.state, parts.state.team.modules[name]
    await parts.observer.look()
    if name in state.cancelled:
        raise HarnessError(f"{name} is cancelled. `harness retry {name}` takes it up again.")
    if not (submission := module.submission) and module.merged and not (module.closed or state.design_undone(name)):
        return f"The design of {name} is already merged."
    if not submission or submission.branch != branch:
        raise OwnerNeeded(f"Nothing on {branch} waits for a merge. See `harness status`.")
    if state.hosted:
        _unchanged(submission, expected)
        return await _merge_pull(parts, name, submission)
    for _ in range(_TRIES):
        _valid_trunk(state)
        trunk = state.trunk
        _unchanged(submission, expected)
        commit = await _candidate(parts, name, submission, trunk)
        async with parts.observer.lock:
            await parts.observer.look_locked()
            if not module.submission:
                return f"The design of {name} was {'deleted' if module.closed else 'merged'} meanwhile."
            _unchanged(module.submission, submission.commit)
            if await parts.forge.move(state.branch, trunk, commit):
                await parts.observer.look_locked()
                return f"Merged the design of {name} into {state.branch} as {commit[:12]}."
    raise OwnerNeeded(f"{state.branch} moved each time that the checks ran. Run `harness merge {branch}` again.")


def may_merge(state: State, subject: str) -> None:
    if pause := outages.current(state):
        raise OwnerNeeded(pause.message)
    if state.hosted and not state.design.config.own_ci:
        where = f": {state.pulls[subject].pull.url}" if subject in state.pulls else ", once `harness up` has opened it."
        raise OwnerNeeded(f"With github.manage off the harness merges nothing. Merge its pull request{where}")


async def _merge_pull(parts: Parts, name: str, submission: Submission) -> str:
    state, branch = parts.state, submission.branch
    may_merge(state, name)
    _valid_trunk(state)
    if name not in state.pulls:
        raise OwnerNeeded(f"{branch} has no pull request yet. `harness up` opens it.")
    if not green(state, name, submission.commit):
        raise OwnerNeeded(why_not_green(state, name, submission.commit))
    pull, trunk = state.pulls[name].pull, state.trunk
    await _candidate(parts, name, submission, trunk)  # CI may have run on an older trunk
    async with parts.observer.lock:
        await parts.observer.look_locked()
        if state.seen != trunk:
            raise OwnerNeeded(f"{state.branch} moved while the checks ran. Run `harness merge {branch}` again.")
        try:
            commit = await pulls_of(parts).merge(pull.number, submission.commit)
        except MergeRefused as error:
            raise OwnerNeeded(f"{error}\n{pull.url}") from None
        await parts.observer.look_locked()
    return f"Merged the design of {name} into {state.branch} as {commit[:12]}."


def _valid_trunk(state: State) -> None:
    """Or the checks would run on a merge with its last good commit, and another would be made."""
    if pause := state.pauses.get("invalid_design"):
        raise InvalidInput(pause.message)


def _unchanged(submission: Submission, seen: str | None) -> None:
    if seen not in (None, submission.commit):
        branch = submission.branch
        raise OwnerNeeded(f"{branch} has just changed. Read `harness diff {branch}`, and merge it again.")


async def _candidate(parts: Parts, name: str, submission: Submission, trunk: str) -> str:
    """The merge commit, once its own tree has passed."""
    state, branch = parts.state, submission.branch

    def refusal(what: str) -> OwnerNeeded:
        tell = f'harness message --architect {name} "<what to do>"'
        return OwnerNeeded(f"{what}\nCommit a repair to {branch}, or leave it to its Architect: {tell}")

    tree, conflicts = await parts.mirror.merge(trunk, submission.commit)
    if conflicts:
        raise refusal(f"{branch} conflicts with {state.branch}, in {listing(conflicts)}.")
    message = f"Merge {branch}: {one_line(state.team.modules[name].title, 200)}\n\nDesign: {name}\n"
    made = await parts.mirror.commit(tree, [trunk, submission.commit], message, parts.clock.now())
    design, problems, _ = await parts.observer.trunk.preview(made.commit)
    faults = [*map(str, problems)]
    if design and submission.kind == "design":  # a plan may have been merged since it was submitted
        faults += redesign.locks(state, design)
    if faults or not design:
        raise refusal("\n".join([f"With {branch} merged, the design couldn't be used:", *faults]))
    checks = trunk_checks(state, design)
    if not submission.proof or proof(parts, tree, checks, design) != submission.proof:
        verdict = await check_patiently(parts, made.commit, trunk, checks, design)
        if verdict.failed:
            raise refusal(f"With {branch} merged, {state.branch} would fail its checks.\n{describe(verdict)}")
    return made.commit

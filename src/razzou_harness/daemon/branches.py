"""What has become of the branches of plans and designs."""

from razzou_harness.core import ledger
from razzou_harness.core.events import BranchMoved, CandidateDropped, PlanHeld, PlanMerged
from razzou_harness.core.pulls.events import PullForgotten
from razzou_harness.core.records import Hold, Pull
from razzou_harness.core.team.events import DesignClosed, DesignMerged, DesignMoved
from razzou_harness.core.team.records import Submission
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.recovery import accepted_at
from razzou_harness.forge.contract import Forge
from razzou_harness.git.mirror import Mirror
from razzou_harness.git.run import GitError


class Branches:
    def __init__(self, journal: Journal, forge: Forge, mirror: Mirror) -> None:
        self._journal, self._state, self._forge, self._mirror = journal, journal.state, forge, mirror

    async def read(self, heads: dict[str, str]) -> None:
        state = self._state
        for name in state.design.plans if state.loaded else ():
            if landing := state.plans[name].landing:
                if landing.kind == "merge" and state.seen:
                    await self._read_merge(name, landing.commit)
                elif landing.kind == "sync" and landing.old and state.built(name):
                    await self._read_merged_meanwhile(name, landing.old)
            elif not state.plans[name].settled:
                await self._read_plan(name, heads.get(state.branch_of(name)))
        for name, module in [*state.team.modules.items()]:
            if module.submission and state.seen:
                await self._read_design(name, module.submission, heads.get(module.submission.branch))

    async def _read_merge(self, name: str, commit: str) -> None:
        """One that a crash left unrecorded. No other plan may take that trunk in without this one's checks."""
        if not await self._has(commit):  # the mirror was lost, so it is made again
            self._journal.record(CandidateDropped(plan=name))
        elif await self._mirror.contains(self._state.seen, commit):
            self._journal.record(PlanMerged(plan=name, commit=commit))

    async def _read_merged_meanwhile(self, name: str, head: str) -> None:
        """It is about to take in a trunk that may be its own merge. The others' candidates then lack its checks."""
        if await self._merged_by_hand(head):
            pull = await self._merged_pull(name)
            self._journal.record(PlanMerged(plan=name, commit=pull.merge if pull and pull.merge else self._state.trunk))

    async def _has(self, commit: str) -> bool:
        return not (await self._mirror.git("cat-file", "-e", commit, ok=(0, 1))).code

    async def _merged_pull(self, subject: str) -> Pull | None:
        """Its pull request, if that is merged. One that went into another branch than the trunk doesn't count."""
        pull = known.pull if (known := self._state.pulls.get(subject)) else None
        if not (pull and pull.merge and self._state.seen):
            return None
        if await self._has(pull.merge) and await self._mirror.contains(self._state.seen, pull.merge):
            return pull
        self._journal.record(PullForgotten(subject=subject))
        return None

    async def _read_design(self, name: str, submission: Submission, commit: str | None) -> None:
        state, trunk = self._state, self._state.seen
        if commit and commit != submission.commit:
            await self._forge.fetch(commit, submission.branch)
        pull, known = await self._merged_pull(name), state.pulls.get(name)
        if pull and pull.merge:
            await self._forge.fetch(pull.head, submission.branch)
            whole = await self._mirror.contains(pull.head, submission.commit) or commit in (None, pull.head)
            self._journal.record(DesignMerged(module=name, commit=pull.merge) if whole else PullForgotten(subject=name))
        elif known and known.pull.state == "closed":
            self._journal.record(DesignClosed(module=name))
        elif known and known.pull.state == "open" and not commit and not await self._adds_nothing(submission.commit):
            pass  # merged or closed, which the forge has yet to say
        elif await self._adds_nothing(submission.commit):
            self._journal.record(DesignMerged(module=name, commit=trunk))
        elif commit and commit != submission.commit and await self._adds_nothing(commit):
            # Amended and merged, or else reset to the trunk.
            merged = await self._mirror.files(trunk, f"harness/modules/{name}/plans/")
            first = not state.team.modules[name].merged
            self._journal.record(
                DesignMerged(module=name, commit=trunk) if merged and first else DesignClosed(module=name)
            )
        elif not commit and state.hosted:  # it was submitted while the project was local
            await self._forge.move(submission.branch, None, submission.commit)
        elif commit != submission.commit:
            self._journal.record(DesignMoved(module=name, commit=commit) if commit else DesignClosed(module=name))

    async def _adds_nothing(self, commit: str) -> bool:
        """To the trunk, which is how a squash or a rebase shows."""
        trunk = self._state.seen
        if await self._mirror.contains(trunk, commit):
            return True
        try:
            return await self._mirror.merge(trunk, commit) == (await self._mirror.tree(trunk), [])
        except GitError:  # they share no history
            return False

    async def _read_plan(self, name: str, commit: str | None) -> None:
        state, plan, branch = self._state, self._state.plans[name], self._state.branch_of(name)
        held = plan.hold is not None and plan.hold.reason == "rewritten"
        restores = state.hosted and plan.overruled and not commit and name not in state.dropped
        if restores and plan.head and await self._forge.move(branch, None, plan.head):
            commit = plan.head
        if (commit != plan.head or held) and await self._has_accepted_work(name, commit):
            kept = commit and plan.trunk and await self._mirror.contains(commit, plan.trunk)
            self._journal.record(BranchMoved(plan=name, commit=commit, trunk=plan.trunk if kept else None))
        pull = await self._merged_pull(name)
        # Whoever merges a pull request takes it as it stands, whatever round is open. A feature is still owed.
        owed = (key for key in state.design.features_of(name) if not (state.accepted(key) or key in state.dropped))
        whole = state.built(name) or (pull and all(map(state.fix, owed)))
        if plan.head and whole and ((pull and pull.head == plan.head) or await self._merged_by_hand(plan.head)):
            self._journal.record(PlanMerged(plan=name, commit=pull.merge if pull and pull.merge else state.trunk))
        elif pull:
            self._journal.record(PullForgotten(subject=name))
            await self._read_plan(name, commit)  # its branch may have gone with the merge
        elif commit != plan.head and not held:
            self._journal.record(PlanHeld(plan=name, hold=self._rewritten(name, commit)))

    def _rewritten(self, name: str, commit: str | None) -> Hold:
        state, plan, branch = self._state, self._state.plans[name], self._state.branch_of(name)
        message = (
            f"The branch {branch} {'lacks accepted work' if commit else 'was deleted'}. Restore it, "
            "or change or remove the plan's accepted features to start over."
        )
        command = f"git branch -f {branch} {plan.head}"
        if state.hosted and commit:
            then = "drop that fix" if plan.repair else "take it as it is, if progress.txt still lists all accepted work"
            message = f"The history of {branch} was rewritten. Restore it, or resume to {then}."
            push = f"git push --force origin {plan.head}:refs/heads/{branch}"
            command = f"git fetch .harness/git/repo.git {plan.head} && {push}"
        elif state.hosted:
            then = "drop that fix" if plan.repair else f"have it pushed again, or `harness cancel {name}`"
            message, command = f"The branch {branch} was deleted, unmerged. Resume to {then}.", "harness resume"
        return Hold(reason="rewritten", message=message, command=command)

    async def _merged_by_hand(self, head: str) -> bool:
        """A squash or a rebase leaves no trace of the branch but its ledger lines."""
        trunk = self._state.trunk
        theirs, ours = await self._mirror.read([f"{commit}:{ledger.FILE}" for commit in (trunk, head)])
        listed = theirs and ours and set(ours.splitlines()).issubset(theirs.splitlines())
        return bool(listed) or await self._mirror.contains(trunk, head)

    async def _has_accepted_work(self, name: str, commit: str | None) -> bool:
        """By descent, or after a rebase by its ledger. The checks then run on it like on any new head."""
        state, head = self._state, self._state.plans[name].head
        accepted = {key for key in state.design.features_of(name) if state.features[key].accepted}
        if commit is None:
            return all(map(state.fix, accepted))
        await self._forge.fetch(commit, state.branch_of(name))
        if not head or await self._mirror.contains(commit, head):
            return True
        # A pull request's receipts and reviews name its commits, so there it takes the owner's word.
        may_rebase = name not in state.pulls or state.plans[name].overruled
        return may_rebase and accepted.issubset(await accepted_at(self._mirror, commit))

"""From an Architect's files to a branch for the owner."""

from razzou_harness.core.team.events import DesignSubmitted, Noted
from razzou_harness.core.team.records import Note, Submission, SubmissionKind
from razzou_harness.daemon import drafts
from razzou_harness.daemon.candidate import quoted_summary
from razzou_harness.daemon.locking import fresh_lock, trunks_lock
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.vetting import vet
from razzou_harness.forge.contract import ForgeRefused, InTheWay
from razzou_harness.forge.prose import inert
from razzou_harness.git.mirror import Made
from razzou_harness.text import listing, one_line, printable
from razzou_harness.tools.registry import Call, Refused

ARCHITECT = "Architect (harness) <architect@harness.invalid>"


async def submit(parts: Parts, call: Call, kind: SubmissionKind, summary: str) -> str:
    if not call.took_effect:
        await _submit(parts, call, kind, printable(summary))
    if not (submission := parts.state.team.modules[call.module].submission):
        return "Submitted, and the owner has dealt with it. End your turn."
    told = "\n".join(f"- {line}" for line in submission.findings)
    return f"Submitted, on the branch {submission.branch}. End your turn, unless this shows a fault:\n{told}"


async def _submit(parts: Parts, call: Call, kind: SubmissionKind, summary: str) -> None:
    state, name, mirror = parts.state, call.module, parts.mirror
    module, branch = state.team.modules[name], f"{'arch' if kind == 'design' else 'locked'}/{name}"
    work = await drafts.save(parts, call.sandbox)
    await parts.observer.look()
    trunk, base = state.trunk, module.base
    tree, conflicts = await drafts.on_trunk(parts, name, trunk)
    if conflicts:
        raise _start_over(parts, name, f"The trunk has changed under your work, in {listing(conflicts)}", summary)
    files = await _proposals(parts, name) | await trunks_lock(parts, trunk)
    locked = draft = await mirror.commit(tree, [trunk], "", parts.clock.now(), files=files)
    if lock := await fresh_lock(parts, draft.commit):
        locked = await mirror.commit(draft.tree, [trunk], "", parts.clock.now(), files=lock)
    await _still_current(parts, name, locked, summary)
    vetted = await vet(parts, name, kind, trunk, draft)

    async def hand_in() -> None:
        async with parts.observer.lock:
            await parts.observer.look_locked()
            await _still_current(parts, name, locked, summary)
            if module.base != base:
                raise Refused(
                    "The owner has just merged your last submission. Submit again, if anything differs from it."
                )
            commit = await _publish(parts, name, branch, trunk, locked, summary)
            facts = {"branch": branch, "commit": commit, "work": work, "summary": summary, **vetted._asdict()}
            parts.journal.record(DesignSubmitted(module=name, submission=Submission(kind=kind, **facts), call=call.id))

    try:
        await parts.observer.outages.outlast(hand_in)
    except ForgeRefused as error:
        raise Refused(f"{error}\nOnly the owner can see to that. Ask them, and then submit again.") from None


async def _still_current(parts: Parts, name: str, draft: Made, summary: str) -> None:
    module = parts.state.team.modules[name]
    # A commit with these very files is our own, from just before a crash.
    if (
        (last := module.submission)
        and last.commit != module.taken
        and await parts.mirror.tree(last.commit) != draft.tree
    ):
        raise _start_over(parts, name, f"The owner has committed to {last.branch}", summary)


def _start_over(parts: Parts, name: str, why: str, summary: str) -> Refused:
    """Only a new turn gets a new checkout, and a note makes sure of one."""
    text = f"To myself: my submission was refused. {why}. Look at that, and submit again. The summary was:\n{summary}"
    parts.journal.record(Noted(note=Note(sender="architect", to="architect", module=name, text=text)))
    return Refused(f"{why}. End your turn now: the next one has both changes in its checkout, and submits them.")


async def _proposals(parts: Parts, name: str) -> dict[str, bytes]:
    """As the owner read them, whatever has become of the files."""
    module = parts.state.team.modules[name]
    commits = [] if module.merged else module.proposals
    paths = [f"harness/modules/{name}/proposals/v{number + 1}.md" for number in range(len(commits))]
    contents = await parts.mirror.read([f"{commit}:{path}" for commit, path in zip(commits, paths, strict=True)])
    return {path: content for path, content in zip(paths, contents, strict=True) if content}


async def _publish(parts: Parts, name: str, branch: str, trunk: str, draft: Made, summary: str) -> str:
    """The branch only ever moves forward, so it keeps whatever the owner put there."""
    mirror, old, parents = parts.mirror, (await parts.forge.branches(branch)).get(branch), [trunk]
    if old:
        await parts.forge.fetch(old, branch)
        if await mirror.contains(old, trunk):
            if await mirror.tree(old) == draft.tree:  # a crash may have come between moving it and recording that
                return old
            parents = [old]
        elif not await mirror.contains(trunk, old):
            parents = [old, trunk]
    body = quoted_summary(summary, 8000)
    message = f"design({name}): {one_line(parts.state.team.modules[name].title, 100)}\n\n{body}\n\nDesign: {name}\n"
    message = inert(message) if parts.state.hosted else message
    made = await mirror.commit(draft.tree, parents, message, parts.clock.now(), author=ARCHITECT)
    try:
        moved = await parts.forge.move(branch, old, made.commit)
    except InTheWay as error:
        raise Refused(f"{error} Ask the owner to see to that, and then submit again.") from None
    if not moved:
        raise Refused(f"The owner has just moved {branch}. Submit again.")
    await parts.forge.fetch(made.commit, branch)
    return made.commit

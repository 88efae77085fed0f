"""Takes the trunk into a plan's branch. What git can't merge is left, with its markers, for a fix round."""

from typing import NamedTuple

from razzou_harness.core import ledger
from razzou_harness.daemon.changes import violations
from razzou_harness.daemon.parts import Parts


class Merged(NamedTuple):
    commit: str
    tree: str
    conflicts: list[str]


async def joined_ledger(parts: Parts, head: str, trunk: str) -> bytes:
    ledgers = await parts.mirror.read([f"{side}:{ledger.FILE}" for side in (trunk, head)])
    return ledger.merge(*(text or b"" for text in ledgers))


async def merged(parts: Parts, plan: str, head: str, trunk: str) -> Merged:
    tree, conflicts = await parts.mirror.merge(head, trunk)
    files = {ledger.FILE: text} if (text := await joined_ledger(parts, head, trunk)) else {}
    message = f"Merge {parts.state.branch} into {parts.state.branch_of(plan)}\n"
    made = await parts.mirror.commit(tree, [head, trunk], message, parts.clock.now(), files=files)
    return Merged(*made, [path for path in conflicts if path != ledger.FILE])


async def taken_in(parts: Parts, plan: str, head: str) -> str:
    """The trunk's newest commit in the head. The owner may have merged a later one in than the daemon has."""
    known = parts.state.plans[plan].trunk or head
    if known in (head, parts.state.trunk):
        return known
    forks = (await parts.mirror.git("merge-base", "--all", parts.state.trunk, head, ok=(0, 1))).text.split()
    return forks[0] if len(forks) == 1 and await parts.mirror.contains(forks[0], known) else known


async def carried_onto_protected(parts: Parts, plan: str, head: str, trunk: str, merge: str) -> list[str]:
    """Git follows renames. So the branch's change to a file goes along when the trunk moves that under protection."""
    fork = (await parts.mirror.git("merge-base", head, trunk)).text
    own = await parts.mirror.differences(fork, head)
    moved = {path: sides for path, sides in (await parts.mirror.differences(trunk, merge)).items() if path not in own}
    moved.pop(ledger.FILE, None)
    return (await violations(parts, plan, moved))[0]


async def still_marked(parts: Parts, base: str, work: str) -> list[str]:
    """The files of `work` that keep a marker of the merge `base`. Git labels them with the sides' commits."""
    sides = (await parts.mirror.git("rev-parse", f"{base}^@")).text.split()
    pattern = f"^(<{{7,}}|>{{7,}}) ({'|'.join(sides)})"
    found = await parts.mirror.git("grep", "-lzE", pattern, work, ok=(0, 1))
    return [path.partition(":")[2] for path in found.text.split("\0") if path]

"""Accepted work that the TypeScript original holds only in its mirror. No git ever runs in that repository: its refs
are read as files, and its objects are checked like those from a sandbox."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from razzou_harness.core import ledger
from razzou_harness.daemon.changes import read_changes
from razzou_harness.daemon.recovery import history
from razzou_harness.daemon.recovery.scene import Scene
from razzou_harness.git.history import PACK_BYTES
from razzou_harness.git.mirror import OBJECT_ID, Bundle
from razzou_harness.git.run import GitError
from razzou_harness.git.source import borrowing
from razzou_harness.protect.changes import attempt_violations
from razzou_harness.text import listing, one_line

_REFS_BYTES = 16 * 1024 * 1024
_PACKED = re.compile(r"^(\w+) refs/heads/(\S+)$", re.MULTILINE)
_BRANCH = re.compile(rf"plan/(.+)|fix/(.+)-{history.ROUND}")
_NO_INDEXES = ("-c", "core.commitGraph=false", "-c", "core.multiPackIndex=false", "-c", "pack.useBitmaps=false")


class _Left(Exception):
    """Why a branch isn't brought over."""


async def bring_over(scene: Scene, folder: Path, registry_hosts: Collection[str]) -> None:
    """It looks before it pushes, so it is safe to do twice."""
    for branch, tip in sorted(_heads(folder).items()):
        named = _BRANCH.fullmatch(branch)
        if named and (name := named[1] or named[2]) in scene.design.plans and tip != scene.heads.get(branch):
            try:
                await _bring(scene, folder, name, branch, tip, registry_hosts)
            except _Left as why:
                scene.notes.append(f"{branch} stays in {folder}, at {tip[:12]}: {why}")


def _text(file: Path) -> str:
    if not file.is_file():  # a pipe would never end
        return ""
    with file.open("rb") as opened:
        return opened.read(_REFS_BYTES).decode(errors="replace")


def _heads(folder: Path) -> dict[str, str]:
    found = {branch: tip for tip, branch in _PACKED.findall(_text(folder / "packed-refs"))}
    for parent, _, names in os.walk(heads := folder / "refs/heads"):
        found |= {str(file.relative_to(heads)): _text(file).strip() for file in (Path(parent, n) for n in names)}
    return {branch: tip for branch, tip in found.items() if OBJECT_ID.fullmatch(tip)}


async def _bring(scene: Scene, folder: Path, name: str, branch: str, tip: str, hosts: Collection[str]) -> None:
    mirror, old = scene.mirror, scene.heads.get(branch)
    theirs = replace(mirror.git, env=borrowing(folder))
    try:
        if not (await theirs(*_NO_INDEXES, "ls-tree", tip, "--", ledger.FILE)).out:
            return
        content = (await theirs(*_NO_INDEXES, "cat-file", "blob", f"{tip}:{ledger.FILE}")).out
    except GitError:
        raise _Left("it can't be read.") from None
    lines = {*history.lines_by_plan(content).get(name, ())} - {*await scene.lines(scene.trunk, name)}
    if lines and old:
        await scene.take(old, branch)
        lines -= {*await scene.lines(old, name)}
    if not lines or (branch.startswith("fix/") and not scene.forge.pulls):
        return
    try:
        wanted = f"{tip}\n^{scene.trunk}\n".encode()
        pack = await theirs(*_NO_INDEXES, "pack-objects", "--revs", "--stdout", "-q", stdin=wanted, limit=PACK_BYTES)
        data = f"{tip} refs/heads/{branch}\n\n".encode() + pack.out
        await mirror.take_bundle(Bundle(scene.trunk, data, _no_lfs), f"refs/original/{branch}")
    except GitError as error:
        if "No space left" in str(error):
            raise
        raise _Left(f"it is damaged ({one_line(str(error), 200)}).") from None
    keys = listing(sorted({line.key for line in lines}))
    if old and not await mirror.contains(tip, old):
        raise _Left(f"it has {keys}, but the branch has moved on without it, and nothing is ever forced.")
    if faults := await _faults(scene, tip, old, hosts):
        raise _Left(f"it has {keys}, but changes what a plan may not: {listing(faults, 3)}")
    if not await scene.forge.move(branch, old, tip):
        raise GitError(f"{branch} moved just now. Run `harness recover` again.")
    scene.heads[branch] = tip
    scene.notes.append(f"{branch} got {keys} from the TypeScript harness's mirror, which alone had that.")


async def _faults(scene: Scene, tip: str, old: str | None, hosts: Collection[str]) -> list[str]:
    """What the owner pushed to the branch is theirs to answer for."""
    if not (fork := await history.fork_point(scene.mirror, scene.trunk, tip)):
        return ["it shares no history with the trunk"]
    new, rules = await scene.mirror.differences(old or fork, tip), scene.design.rules
    changed = {path: sides for path, sides in (await scene.mirror.differences(fork, tip)).items() if path in new}
    changed.pop(ledger.FILE, None)
    return attempt_violations(rules, await read_changes(scene.mirror, rules, changed), hosts)


async def _no_lfs(_: object) -> None:
    """The original's mirror holds none."""

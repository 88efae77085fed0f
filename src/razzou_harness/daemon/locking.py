"""The lock file of a design, which CI holds its pull request to."""

from razzou_harness.daemon.parts import Parts
from razzou_harness.git.survey import GITLINK
from razzou_harness.protect.lock import LOCK, locked_paths, render_lock


async def fresh_lock(parts: Parts, commit: str) -> dict[str, bytes]:
    """The file to write over that commit's tree. Nothing if it is right, no CI reads it, or the design is bad."""
    if not parts.state.design.config.own_ci or not (design := (await parts.observer.trunk.preview(commit))[0]):
        return {}
    entries = await parts.mirror.files(commit)
    paths = locked_paths(design.rules, (path for path, entry in entries.items() if entry.mode != GITLINK))
    old, *contents = await parts.mirror.read([f"{commit}:{LOCK}", *(entries[path].id for path in paths)])
    lock = render_lock(design.rules, {path: content or b"" for path, content in zip(paths, contents, strict=True)})
    return {} if lock == old else {LOCK: lock}


async def trunks_lock(parts: Parts, trunk: str) -> dict[str, bytes]:
    """An Architect's own files leave it as it is, whatever came into its checkout from its branch."""
    (lock,) = await parts.mirror.read([f"{trunk}:{LOCK}"]) if parts.state.design.config.own_ci else [None]
    return {LOCK: lock} if lock else {}

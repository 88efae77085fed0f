"""The owner's own repository as the forge."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from razzou_harness.errors import InvalidInput
from razzou_harness.forge.contract import InTheWay
from razzou_harness.git.mirror import Mirror, far_side
from razzou_harness.git.run import Git, GitError, Output, check_version
from razzou_harness.git.source import Source, owners_git

_OURS = ("plan", "arch", "locked")
_INDEX_WAITS_SEC = (0.05, 0.2, 0.5, 1, 0)  # an editor's `git status` locks it for a moment
# What git-lfs doesn't find here stays a pointer.
_NO_DOWNLOADS = ("-c", "lfs.url=file:///dev/null", "-c", "lfs.skipDownloadErrors=true")
_UNWATCHED_SEC = 30  # for file systems that send no events


class LocalForge:
    pulls = None

    def __init__(
        self,
        root: Path,
        mirror_folder: Path,
        lock_fds: tuple[int, ...] = (),
        tell: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._git = owners_git(root, lock_fds)
        check_version(self._git)
        source = Source.of(self._git)
        self._common = source.common
        self.mirror = Mirror(mirror_folder, source.object_format, lock_fds, source, tell)

    async def _target(self, ref: str, prefix: str) -> str:
        return (await self._git("symbolic-ref", "-q", ref, ok=(0, 1, 128))).text.removeprefix(prefix)

    async def default_branch(self) -> str | None:
        origin = await self._target("refs/remotes/origin/HEAD", "refs/remotes/origin/")
        if origin and origin in await self.branches(origin):
            return origin
        for name in ("main", "master"):
            config = f"refs/heads/{name}:harness/config.json"  # a partial clone may lack the file itself
            if not (await self._git("rev-parse", "-q", "--verify", config, ok=(0, 1, 128))).code:
                return name
        return None

    async def current_branch(self) -> str:
        current = await self._target("HEAD", "refs/heads/")
        if not current or current.startswith(tuple(f"{name}/" for name in _OURS)):
            raise InvalidInput("harness/config.json: project.trunk: can't tell which branch is the trunk. Name it.")
        return current

    async def branches(self, trunk: str) -> dict[str, str]:
        patterns = (f"refs/heads/{name}" for name in (trunk, *_OURS))
        listing = await self._git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", *patterns)
        return {name: commit for name, _, commit in (row.partition(" ") for row in listing.text.split("\n") if row)}

    async def only_remote(self) -> dict[str, tuple[str, str]]:
        """Remote-tracking branches with our names and no local branch: by that name, each one's own and its commit."""
        patterns = (f"refs/remotes/*/{name}/**" for name in _OURS)
        listing = await self._git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", *patterns)
        rows = sorted((row.split(" ") for row in listing.text.splitlines()), key=lambda r: r[0].startswith("origin/"))
        found = {ref.partition("/")[2]: (ref, commit) for ref, commit in rows}
        local = await self.branches(_OURS[0]) if found else {}
        return {name: each for name, each in found.items() if name not in local}

    async def fetch(self, commit: str, branch: str | None = None) -> None:
        await self.mirror.fetch(self._common, commit, branch)

    async def move(self, branch: str, old: str | None, new: str) -> bool:
        ref = f"refs/heads/{branch}"
        await self.mirror.supplies.deliver(new)
        pushed = await self._push(new, ref, f"--force-with-lease={ref}:{old or ''}")
        if pushed is None:
            return True
        if (await self.branches(branch)).get(branch) != old:
            return False
        if "checked out" not in pushed:
            raise GitError(f"Can't move the branch {branch}: {pushed}")
        if not (checkout := await self._checkout_of(ref)):
            raise InTheWay(f"{branch} is being rebased or bisected, or its work tree is gone (git worktree prune).")
        try:
            await self._fast_forward(checkout, branch, old or new, new)
        except InTheWay:
            if (await self.branches(branch)).get(branch) != old:  # the owner committed in that instant
                return False
            raise
        return True

    async def _checkout_of(self, ref: str) -> Path | None:
        """Git may name a git folder as the first work tree, where that is bare or kept apart."""
        if await self._target("HEAD", "") == ref:
            return self._git.folder
        entries = (await self._git("worktree", "list", "--porcelain", "-z")).text.split("\0\0")
        on_it = (fields for fields in (entry.split("\0") for entry in entries) if f"branch {ref}" in fields)
        folders = (Path(fields[0].removeprefix("worktree ")) for fields in on_it)
        return next((folder for folder in folders if (folder / ".git").exists()), None)

    async def _push(self, commit: str, ref: str, force: str) -> str | None:
        """What git said, if it refused."""
        options = ("--porcelain", f"--receive-pack={far_side('receive-pack')}", force)
        result = await self.mirror.git("push", *options, str(self._common), f"{commit}:{ref}", ok=(0, 1))
        return f"{result.text}\n{result.error}" if result.code else None

    async def _fast_forward(self, checkout: Path, branch: str, old: str, commit: str) -> None:
        """Update a branch together with the work tree that is on it, unless that would touch uncommitted work."""
        if refused := await self._push(commit, "refs/harness/incoming", "--force"):
            raise GitError(f"Can't copy {commit[:12]} into {self._common}: {refused}")
        # At once: after the merge, a crash would leave it for good.
        await self._git("update-ref", "-d", "refs/harness/incoming")
        git = replace(self._git, folder=checkout)
        # A filter of the owner's may run a script in the work tree, which an agent can have written.
        settings = await git("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1))
        filters = {key.rpartition(".")[0] for key in settings.text.split("\0") if key} - {"filter.lfs"}
        off = [f"{name}.{key}" for name in sorted(filters) for key in ("clean", "smudge", "process", "required")]
        unset = [f"--config-env={key}=HARNESS_UNSET" for key in (*off, f"branch.{branch}.mergeOptions")]
        git = replace(git, env={**git.env, "HARNESS_UNSET": ""})
        result = await _merge(git, (*unset, *_NO_DOWNLOADS), old, commit)
        if result.code:
            files = [line.strip() for line in result.error.splitlines() if line.startswith("\t")]
            what = f"Uncommitted work is in the way: {', '.join(files)}. Commit it or stash it."
            raise InTheWay(f"{branch} is checked out in {checkout}. {what if files else result.error}")

    async def changes(self) -> AsyncGenerator[None]:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def notice() -> None:
            if any(not event.name.endswith(".lock") for event in watch.read(0)):
                changed.set()

        try:
            from inotify_simple import INotify, flags

            watch, mask = INotify(), flags.MOVED_TO | flags.DELETE | flags.CREATE
        except (ImportError, OSError):  # this isn't Linux, or this user's watches are used up
            while True:
                yield
                await asyncio.sleep(2)
        with watch:
            loop.add_reader(watch.fileno(), notice)
            try:
                while True:
                    changed.clear()
                    for top in ("refs/heads", "reftable"):
                        for folder, _, _ in os.walk(self._common / top):
                            with suppress(OSError):
                                watch.add_watch(folder, mask)
                    yield
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_UNWATCHED_SEC):
                            await changed.wait()
            finally:
                loop.remove_reader(watch.fileno())


async def _merge(git: Git, settings: tuple[str, ...], old: str, new: str) -> Output:
    options = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--quiet")
    for wait in _INDEX_WAITS_SEC:
        result = await git(*settings, "merge", *options, new, ok=(0, 1, 2, 128))
        if "index.lock" not in result.error:
            break
        await asyncio.sleep(wait)
    if "update_ref failed for ref 'HEAD'" in result.error:
        # A commit came between the files and the branch. The owner's next one must not take those files along.
        await git(*settings, "read-tree", "-m", "-u", new, old)
    return result

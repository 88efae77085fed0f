"""The harness's own bare repositories. `trunk.git` has the trunk's history alone, so sandboxes may read it.
`repo.git` borrows those objects and holds the rest: attempts, candidates, plan branches."""

import asyncio
import os
import re
import shlex
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from razzou_harness.git.history import History
from razzou_harness.git.lfs import Pointer
from razzou_harness.git.memo import Memo
from razzou_harness.git.packs import Packs
from razzou_harness.git.run import OFFLINE, SAFE_OPTIONS, Git, GitError
from razzou_harness.git.source import Source, is_partial
from razzou_harness.git.supplies import BadLfs, Extras, LfsReader, Supplies

HARNESS = "harness <harness@harness.invalid>"
FETCH_OPTIONS = ("--quiet", "--no-tags", "--no-write-fetch-head")
_DIFF_BYTES = 32 * 1024 * 1024
OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


class BadBundle(GitError):
    pass


class Bundle(NamedTuple):
    """An agent's work. Only `base` is ours: the rest is the sandbox's word."""

    base: str
    data: bytes
    read_lfs: LfsReader
    submodule_edits: Sequence[str] = ()


class Entry(NamedTuple):
    mode: str
    id: str


class Difference(NamedTuple):
    old: Entry | None
    new: Entry | None


class Made(NamedTuple):
    commit: str
    tree: str


def far_side(program: str) -> str:
    """How git starts its other half in the owner's repository, where our options don't reach by themselves."""
    settings = (*SAFE_OPTIONS, "-c", "safe.directory=*", "-c", "receive.denyCurrentBranch=refuse")
    return " ".join([*map("=".join, OFFLINE.items()), shlex.join(["git", *settings, program])])


_FETCH_NEARBY = ("fetch", *FETCH_OPTIONS, f"--upload-pack={far_side('upload-pack')}")  # from a folder


class Mirror:
    def __init__(
        self,
        folder: Path,
        object_format: str,
        lock_fds: tuple[int, ...] = (),
        source: Source | None = None,
        tell: Callable[[str], object] = lambda _: None,
    ) -> None:
        """Submodules and LFS content come from `source`, and `tell` hears once of each thing that it lacks."""
        self._trunk = Git(folder / "trunk.git", lock_fds=lock_fds)
        self.git = Git(folder / "repo.git", lock_fds=lock_fds)
        self._source = source or Source(folder, folder, object_format)
        self.supplies = Supplies(folder, self._source, tell)
        self._history, self._taking = History(self._trunk, self.git), asyncio.Lock()
        self._trunk_tip = ""
        self._fetched_from: Path | None = None  # the clone that the trunk last came from, if it did
        self._whole = self._trunk.folder / "whole"  # it lacks no file that a partial clone lacks
        self._packs, self._trees = Packs(self.git, self.contains), Memo[str](1000)
        if not folder.exists():
            _create(folder, object_format)
        for lock in folder.glob("*.git/refs/**/*.lock"):  # left by a power cut; no git runs here but ours
            lock.unlink()
        with suppress(FileNotFoundError):  # a hosted forge may be down at the start. Nothing here packs refs
            self._trunk_tip = (self._trunk.folder / "refs/heads/trunk").read_text().strip()

    @property
    def landed_objects(self) -> Path:
        return self._trunk.folder / "objects"

    async def fetch(self, source: Path, commit: str, branch: str | None = None) -> None:
        """Take in a plan `branch`, or with none the trunk."""
        if self._history.has_gaps(source):
            if branch:
                await self.boundary()
            await self._take(source, commit, branch)
            return
        git, ref = (self.git, f"refs/heads/{branch}") if branch else (self._trunk, "refs/heads/trunk")
        async with self._taking:  # of two that write one ref, git fails the second
            await git(*_FETCH_NEARBY, str(source), f"+{commit}:{ref}")
            if not branch:
                self._trunk_tip, self._fetched_from = commit, source

    async def download(self, commit: str, branch: str | None, fetch: Callable[..., Awaitable[object]]) -> None:
        """Like `fetch`, from a server. `fetch(git, commit, *options)` is called only for what this machine lacks."""
        async with self._taking:
            if branch:
                if self._trunk_tip:  # or git would ask for the trunk's history again
                    await self.git("update-ref", "refs/trunk", self._trunk_tip)
                if not await self._has(commit):
                    await fetch(self.git, commit)
                await self.git("update-ref", f"refs/heads/{branch}", commit)
            elif commit != self._trunk_tip:
                if not await self._copy_trunk(commit):
                    await self._download_trunk(commit, fetch)
                await self._trunk("update-ref", "refs/heads/trunk", commit)
                self._trunk_tip, self._fetched_from = commit, None

    async def _has(self, commit: str) -> bool:
        """With all that it needs: a fetch that was cut short may have left the commit alone."""
        known = ("--not", "--all", *filter(None, [self._trunk_tip]))
        return not (await self.git("rev-list", "--objects", "--quiet", commit, *known, ok=(0, 128))).code

    async def _copy_trunk(self, commit: str) -> bool:
        """Only that commit's history, so nothing that the owner hasn't pushed is shown to sandboxes."""
        if await self._has(commit):
            source = self.git.folder
        elif self._trunk_tip or self._history.has_gaps(source := self._source.common):
            return False
        return not (await self._trunk(*_FETCH_NEARBY, str(source), commit, ok=(0, 1, 128))).code

    async def _download_trunk(self, commit: str, fetch: Callable[..., Awaitable[object]]) -> None:
        """It fills the gaps of a mirror that was made from a shallow or partial clone."""
        shallow = bool(self._history.boundary())
        partial = is_partial(self._source.common) and not self._whole.exists()
        await fetch(self._trunk, commit, *["--unshallow"] * shallow, *["--refetch"] * partial)
        if shallow or partial:
            await asyncio.to_thread(self._history.deepened)
            self._whole.touch()
            self._packs = Packs(self.git, self.contains)

    async def _take(self, source: Path, commit: str | None, branch: str | None = None) -> None:
        """With no commit, the trunk once more."""

        async def take() -> None:
            async with self._taking:
                tip, before = commit or self._trunk_tip, self._history.boundary()
                self._whole.unlink(missing_ok=True)
                await asyncio.to_thread(self._history.take, source, tip, branch)
                if not branch:
                    self._trunk_tip, self._fetched_from = tip, source
                if self._history.boundary() != before:
                    self._packs = Packs(self.git, self.contains)

        await asyncio.shield(take())  # its thread can't be cancelled, so it keeps the lock

    async def boundary(self) -> list[str]:
        # Deepening a clone moves no branch, so it is looked for here.
        if self._fetched_from and self._history.boundary() and self._history.depth_changed(self._fetched_from):
            await self._take(self._fetched_from, None)
        return self._history.boundary()

    async def extras(self, commit: str) -> Extras:
        return await self.supplies.extras(commit, self._trunk_tip)

    async def new_lfs(self, commit: str) -> dict[Pointer, Path]:
        return await self.supplies.beyond(commit, self._trunk_tip)

    async def pack(self, commit: str) -> bytes:
        return await self._packs.thin(commit, self._trunk_tip)

    async def whole_pack(self, commit: str) -> bytes:
        return await self._packs.whole(commit, self._trunk_tip)

    async def take_bundle(self, bundle: Bundle, ref: str) -> str:
        """Store a bundle that a sandbox made, and give its commit. Nothing in it is trusted."""
        header, _, pack = bundle.data.partition(b"\n\n")
        tip = re.search(rb"^([0-9a-f]{40}|[0-9a-f]{64}) refs/", header, re.MULTILINE)
        if not tip:
            raise BadBundle("it is no git bundle")
        commit = tip[1].decode()
        try:
            await self.git("unpack-objects", "-q", "--strict", stdin=pack)
            await self.git("update-ref", ref, f"{commit}^{{commit}}")
            if self.supplies.in_use:
                changes = await self.differences(bundle.base, commit)
                # One that only has a new mode may date from before LFS.
                written = [path for path, (old, new) in changes.items() if new and not (old and old.id == new.id)]
                await self.supplies.take(bundle.base, commit, written, bundle.read_lfs)
        except BadLfs as error:
            raise BadBundle(str(error)) from None
        except GitError as error:
            if "No space left" in str(error):  # our trouble, not the agent's
                raise
            raise BadBundle(str(error).partition(": ")[2] or str(error)) from None
        return commit

    async def tree(self, commit: str) -> str:
        async def find() -> str:
            return (await self.git("rev-parse", f"{commit}^{{tree}}")).text

        return await (self._trees.get(commit, find) if OBJECT_ID.fullmatch(commit) else find())

    async def contains(self, commit: str, ancestor: str) -> bool:
        return (
            commit == ancestor or not (await self.git("merge-base", "--is-ancestor", ancestor, commit, ok=(0, 1))).code
        )

    async def files(self, commit: str, *paths: str) -> dict[str, Entry]:
        listing = await self.git("--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *paths)
        rows = (row.split("\t", 1) for row in listing.text.split("\0") if row)
        return {path: Entry(*about.split()[::2]) for about, path in rows}

    async def sizes(self, names: Sequence[str]) -> list[int]:
        """Of what `read` would give, without reading it."""
        request = b"".join(os.fsencode(name) + b"\0" for name in names)
        data = (await self.git("cat-file", "--batch-check=%(objectsize)", "--follow-symlinks", "-z", stdin=request)).out
        sizes, at = [], 0
        for name in names:
            if data.startswith(missing := os.fsencode(name) + b" missing\n", at):
                sizes.append(0)
                at += len(missing)
                continue
            end = data.index(b"\n", at) + 1
            *broken_link, size = data[at:end].split()  # whose target follows
            sizes.append(0 if broken_link else int(size))
            at = end + (int(size) + 1 if broken_link else 0)
        return sizes

    async def read(self, names: Sequence[str]) -> list[bytes | None]:
        """Files by blob id or as `commit:path`, through links inside the tree. None for what is no file."""
        if not names:
            return []
        request = b"".join(os.fsencode(name) + b"\0" for name in names)
        data = (
            await self.git("cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks", "-z", stdin=request)
        ).out
        contents: list[bytes | None] = []
        at = 0
        for name in names:
            if data.startswith(missing := os.fsencode(name) + b" missing\n", at):
                contents.append(None)
                at += len(missing)
                continue
            start = data.index(b"\n", at) + 1
            kind, size = data[at:start].split()
            contents.append(data[start : start + int(size)] if kind == b"blob" else None)
            at = start + int(size) + 1
        return contents

    async def differences(self, old: str, new: str) -> dict[str, Difference]:
        """By path, unquoted. A rename is a removal and an addition."""
        options = ("-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
        fields = (await self.git("diff-tree", *options, old, new, limit=_DIFF_BYTES)).text.split("\0")
        changes = {}
        for about, path in zip(fields[:-1:2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = about[1:].split()
            sides = (Entry(old_mode, old_id), Entry(new_mode, new_id))
            changes[path] = Difference(*(side if int(side.mode) else None for side in sides))
        return changes

    async def patch(self, old: str, new: str, *, to_read: bool = False) -> bytes:
        style = ("--find-renames", "--stat=120") if to_read else ("--binary",)
        return (await self.git("diff-tree", "-p", *style, "--no-ext-diff", "--no-textconv", old, new)).out

    async def carry(self, base: str, changed: str, onto: str) -> tuple[str, list[str]]:
        """The tree of `onto` with the change from `base` to `changed`, and the paths that conflict."""
        if (await self.git("merge-base", "--all", onto, changed, ok=(0, 1))).text == base:
            return await self.merge(onto, changed)
        # Both sides are put right on the base, so that only that change is carried over.
        sides = [await self.commit(await self.tree(side), [base], "", 0) for side in (onto, changed)]
        return await self.merge(sides[0].commit, sides[1].commit)

    async def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, and the paths that conflict."""
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        result = await self.git("merge-tree", *options, ours, theirs, ok=(0, 1))
        tree, *paths = result.text.rstrip("\0").split("\0")
        if not tree:
            raise GitError(f"git merge-tree failed: {result.error}")
        return tree, paths or (["(a renamed folder)"] if result.code else [])

    async def commit(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        now: float,
        *,
        author: str = HARNESS,
        files: Mapping[str, bytes] | None = None,
    ) -> Made:
        """A commit of `tree` with `files` written over it. fast-import does in one process what takes five."""

        def data(content: bytes) -> bytes:
            return b"data %d\n%s\n" % (len(content), content)

        when = f"{int(now)} +0000"
        script = f"commit refs/scratch\nmark :1\nauthor {author} {when}\ncommitter {HARNESS} {when}\n".encode()
        script += data(message.encode()) + f"from {parents[0]}\n".encode()
        script += "".join(f"merge {parent}\n" for parent in parents[1:]).encode() + f'M 040000 {tree} ""\n'.encode()
        for path, content in (files or {}).items():
            script += f"M 100644 inline {path}\n".encode() + data(content)
        script += b'\nget-mark :1\nls :1 ""\nreset refs/scratch\n\n'
        commit, _, _, made_tree = (await self.git("fast-import", "--quiet", stdin=script)).text.split()
        return Made(commit, self._trees.put(commit, made_tree))


def _create(folder: Path, object_format: str) -> None:
    scratch = folder.with_suffix(".new")  # so that a crash leaves no half-made mirror
    shutil.rmtree(scratch, ignore_errors=True)
    for name in ("trunk.git", "repo.git"):
        (scratch / name).mkdir(parents=True)
        # Readable by a sandbox's uid whatever the umask; the folder above keeps other users out.
        Git(scratch / name).run(
            "init", "-q", "--bare", "--template=", "--shared=0644", f"--object-format={object_format}"
        )
    (scratch / "repo.git/objects/info/alternates").write_text("../../trunk.git/objects\n")
    scratch.rename(folder)

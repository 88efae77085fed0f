"""Commits setup's own changes. Built from git's plumbing, so that the owner's index, hooks and filters play no part."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from razzou_harness.git.objects import read_blobs, resolve
from razzou_harness.git.run import Git
from razzou_harness.machine.trunk import current_branch, find_trunk
from razzou_harness.sandbox.driver import NeedsRepair

MESSAGE = "Set up the harness"
_IDENTITY = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class Commit:
    """`ours` gives a file's content with setup's changes, from its name and its content without them."""

    def __init__(self, root: Path, names: Iterable[str], ours: Callable[[str, bytes | None], bytes | None]) -> None:
        identity = {name: value for name, value in os.environ.items() if re.match("GIT_(AUTHOR|COMMITTER)_", name)}
        self._git, self._ours = Git(root, owners=True, env=identity), ours
        self._parent = resolve(self._git, "HEAD")
        self._whole: dict[str, bytes | None] = {}
        self.files = self._changed("HEAD", names)

    def put(self, files: Mapping[str, bytes | None]) -> None:
        """Adds files that are wholly ours. None deletes."""
        self._whole |= files
        self.files |= self._changed("HEAD", files)

    def _changed(self, tree: str, names: Iterable[str]) -> dict[str, bytes | None]:
        """Without a tree, against the index."""
        changed, names = {}, list(names)
        blobs = read_blobs(self._git, (f"{tree}:{name}" for name in names))
        for name, old in zip(names, blobs, strict=True):
            new = self._whole[name] if name in self._whole else self._ours(name, old)
            if new != old and (new is not None or name in self._whole):
                changed[name] = new
        return changed

    def check(self) -> str:
        """The trunk. Raises unless the commit can be made on it."""
        git, trunk = self._git, find_trunk(self._git.folder)
        if (current := current_branch(git)) != trunk:
            raise NeedsRepair(
                f"The harness reads its files from {trunk}, and you are on {current or 'no branch'}.",
                f"Switch to {trunk}, or name your trunk in harness/config.json as project.trunk.",
            )
        if any(resolve(git, head) for head in _UNDER_WAY):
            raise NeedsRepair("A merge, cherry-pick or revert is under way.", "Finish it or abort it.")
        if any(git.run("var", f"GIT_{who}_IDENT", ok=(0, 128)).code for who in ("AUTHOR", "COMMITTER")):
            raise NeedsRepair("Git doesn't know who you are, so it can't commit.", _IDENTITY)
        return trunk

    def make(self) -> str:
        git, trunk = self._git, self.check()
        with tempfile.TemporaryDirectory() as scratch:
            aside = replace(git, env={"GIT_INDEX_FILE": f"{scratch}/index"})
            aside.run("read-tree", self._parent or "--empty")
            _stage(aside, self.files)
            tree = aside.run("write-tree").text
        commit = git.run("commit-tree", *(("-p", self._parent) if self._parent else ()), "-m", MESSAGE, tree).text
        # The index first: cut short between the two, that leaves our changes staged, not their undoing.
        _stage(git, self._changed("", self.files))
        git.run("update-ref", "-m", f"commit: {MESSAGE}", f"refs/heads/{trunk}", commit, self._parent)
        return commit


def _stage(git: Git, files: dict[str, bytes | None]) -> None:
    # Writing an index makes git read newly changed files again, through a filter that an agent may have written.
    settings = git.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1)).text
    off = [f"--config-env={key}=HARNESS_UNSET" for key in settings.split("\0") if key]
    git = replace(git, env={**git.env, "HARNESS_UNSET": ""})
    entries = []
    for name, content in files.items():
        blob = git.run("hash-object", "-w", "--no-filters", "--stdin", stdin=content or b"").text
        mode = 0 if content is None else 100755 if name == "init.sh" else 100644
        entries.append(f"{mode} {blob}\t{name}\0")
    git.run(*off, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)))

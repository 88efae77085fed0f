"""Git in memory. A file is the unit of a merge: two different changes to one conflict."""

import hashlib
import re
from functools import cache
from typing import NamedTuple

from razzou_harness.git.mirror import HARNESS, Difference, Entry, Made, Mirror
from razzou_harness.git.run import GitError, Output


@cache
def blob(content):
    return hashlib.sha1(content).hexdigest()


class Commit(NamedTuple):
    tree: str
    parents: tuple
    message: str
    history: dict  # its ancestors and itself, the oldest first


class Objects:
    def __init__(self):
        self.blobs, self.trees, self.commits = {}, {}, {}

    def tree(self, files):
        ids = {path: blob(content) for path, content in sorted(files.items())}
        self.blobs |= {ids[path]: content for path, content in files.items()}
        self.trees[name := hashlib.sha1(repr(ids).encode()).hexdigest()] = {path: files[path] for path in ids}
        return name

    def commit(self, files, parents, message, now=0):
        tree = self.tree(files)
        name = hashlib.sha1(repr((tree, [*parents], message, int(now))).encode()).hexdigest()
        history = {each: None for parent in parents for each in self.commits[parent].history}
        self.commits[name] = Commit(tree, tuple(parents), message, history | {name: None})
        return name

    def files(self, name):
        """Of a commit or a tree."""
        return self.trees[self.commits[name].tree if name in self.commits else name]

    def contains(self, commit, ancestor):
        return ancestor in self.commits[commit].history

    def bases(self, ours, theirs):
        common = [each for each in self.commits[ours].history if self.contains(theirs, each)]
        inner = {parent for each in common for parent in self.commits[each].parents}
        return [each for each in common if each not in inner]

    def merge(self, ours, theirs):
        """The files, and the paths that conflict."""
        base, *others = self.bases(ours, theirs)
        old = self.merge(base, others[0])[0] if others else self.files(base)
        left, right, files, conflicts = self.files(ours), self.files(theirs), {}, []
        for path in sorted({*left, *right}):
            was, one, other = old.get(path), left.get(path), right.get(path)
            if one == other or was in (one, other):
                files[path] = other if one == was else one
            else:
                conflicts.append(path)
                sides = (ours.encode(), one or b"", other or b"", theirs.encode())
                files[path] = b"<<<<<<< %s\n%s\n=======\n%s\n>>>>>>> %s\n" % sides
        return {path: content for path, content in files.items() if content is not None}, conflicts


class SimulatedMirror(Mirror):
    """It has only the commits that were fetched into it or made in it."""

    def __init__(self, world):
        self._objects, self._effect, self.held = world.objects, world.faults.effect, set()

    def take_in(self, commit):
        self.held.update(self._objects.commits[commit].history)

    def need(self, *names):
        for name in names:
            if name not in self.held and name not in self._objects.trees:
                raise GitError(f"the mirror lacks {name}")

    def _ask(self, names, answer, writes=False):
        return self._effect("git", "git", lambda: self.need(*names) or answer(), writes=writes)

    async def tree(self, commit):
        self.need(commit)
        return self._objects.commits[commit].tree

    async def contains(self, commit, ancestor):
        return commit == ancestor or await self._ask(
            [commit, ancestor], lambda: self._objects.contains(commit, ancestor)
        )

    async def files(self, commit, *paths):
        def listing():
            folders = tuple(f"{path.rstrip('/')}/" for path in paths) or ""
            files = self._objects.files(commit).items()
            return {path: Entry("100644", blob(data)) for path, data in files if f"{path}/".startswith(folders)}

        return await self._ask([commit], listing)

    async def read(self, names):
        def one(name):
            commit, _, path = name.partition(":")
            if not path:
                return self._objects.blobs.get(name)
            return self._objects.files(commit).get(path) if commit in self.held else None

        return await self._ask([], lambda: [*map(one, names)]) if names else []

    async def sizes(self, names):
        return [len(content or b"") for content in await self.read(names)]

    def _differences(self, old, new):
        sides = self._objects.files(old), self._objects.files(new)
        paths = (path for path in sorted({*sides[0], *sides[1]}) if sides[0].get(path) != sides[1].get(path))
        return {
            path: Difference(*(Entry("100644", blob(side[path])) if path in side else None for side in sides))
            for path in paths
        }

    async def differences(self, old, new):
        return await self._ask([old, new], lambda: self._differences(old, new))

    async def patch(self, old, new, *, to_read=False):
        return "".join(f"diff --git a/{path} b/{path}\n" for path in await self.differences(old, new)).encode()

    async def merge(self, ours, theirs):
        files, conflicts = await self._ask([ours, theirs], lambda: self._objects.merge(ours, theirs), writes=True)
        return self._objects.tree(files), conflicts

    async def commit(self, tree, parents, message, now, *, author=HARNESS, files=None):
        def make():
            self.held.add(
                name := self._objects.commit(self._objects.trees[tree] | (files or {}), parents, message, now)
            )
            return Made(name, self._objects.commits[name].tree)

        return await self._ask([tree, *parents], make, writes=True)

    async def take_bundle(self, bundle, ref):
        await self._ask([], lambda: self.take_in(bundle.data.decode()), writes=True)
        return bundle.data.decode()

    async def git(self, *arguments, ok=(0,)):
        code, text = await self._ask([], lambda: self._plumbing(*arguments))
        if code not in ok:
            raise GitError(f"git {arguments[0]} exited {code}")
        return Output(code, text.encode(), "")

    def _plumbing(self, *arguments):
        objects = self._objects
        match arguments:
            case ("merge-base", "--is-ancestor", ancestor, commit):
                return (int(not objects.contains(commit, ancestor)) if ancestor in self.held else 128), ""
            case ("merge-base", *everyone, ours, theirs):
                self.need(ours, theirs)
                return 0, "\n".join(objects.bases(ours, theirs)[: None if everyone else 1])
            case ("cat-file", "-e", commit):
                return int(commit not in self.held), ""
            case ("rev-parse", name) if name.endswith("^@"):
                return 0, "\n".join(objects.commits[name[:-2]].parents)
            case ("grep", "-qF" | "-lzE", pattern, commit):
                files = objects.files(commit).items()
                found = [f"{commit}:{path}\0" for path, data in files if re.search(pattern.encode(), data, re.M)]
                return int(not found), "".join(found)
            case ("log", "-z", "--topo-order", "--grep=^Feature: ", _, span, "--"):
                old, new = span.split("..")
                since = (each for each in reversed(objects.commits[new].history) if not objects.contains(old, each))
                messages = ((each, objects.commits[each].message) for each in since)
                return 0, "".join(f"{each}\n{key}\n{text}\0" for each, text in messages if (key := trailer(text)))
            case ("diff-tree", "-r", "-z", "--numstat", *_):
                return 0, ""  # no file is binary
        raise NotImplementedError(f"git {' '.join(arguments)}")


def trailer(message, name="Feature"):
    found = re.search(rf"^{name}: (\S+)$", message, re.MULTILINE)
    return found and found[1]

"""The mirror's loose objects are packed, and none is lost."""

import asyncio
import os

import pytest

from razzou_harness.git import loose as loose_objects
from razzou_harness.git.mirror import Mirror
from razzou_harness.git.packs import MOST_KEPT, Packs
from razzou_harness.git.run import Output
from tests.support.repositories import commit, git


def objects(folder):
    return {*git(folder, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()}


def loose(folder):
    return {file.parent.name + file.name for file in folder.glob("objects/??/*")}


@pytest.mark.command
def test_all_but_attempts_own_work_is_packed_where_sandboxes_can_read_it_and_nothing_is_lost(tmp_path, monkeypatch):
    base = commit(source := tmp_path / "source", {"shared": "1\n"})
    mirror = Mirror(tmp_path / "mirror", "sha1")
    rest, trunk = mirror.git.folder, mirror.landed_objects.parent

    async def child(name):
        return (await mirror.commit(await mirror.tree(base), [base], name, 0, files={name: name.encode()})).commit

    async def build():
        await mirror.fetch(source / ".git", base)
        landed, work, _ = [await child(name) for name in ("landed", "work", "candidate")]
        git(rest, "update-ref", "refs/attempts/m/P1/F01/a1", work)
        git(rest, "push", "-q", str(source), f"{landed}:refs/heads/next")
        await mirror.fetch(source / ".git", landed)
        await loose_objects.pack_loose(mirror.git)
        return work

    work = asyncio.run(build())
    before = objects(rest), objects(trunk)
    assert not [*tmp_path.glob("mirror/*/objects/pack/*")], "a few objects are not worth a pack"

    monkeypatch.setattr(loose_objects, "LEAST_OBJECTS", 3)
    umask = os.umask(0o077)
    try:
        asyncio.run(loose_objects.pack_loose(mirror.git))
    finally:
        os.umask(umask)
    assert (objects(rest), objects(trunk)) == before
    assert (loose(trunk), loose(rest)) == (set(), {*git(rest, "rev-parse", work, f"{work}:", f"{work}:work").split()})
    assert {file.stat().st_mode & 0o004 for file in trunk.glob("objects/pack/*")} == {0o004}


def test_only_so_many_small_packs_are_kept_for_sandboxes():
    made = []

    async def pack_objects(*_, stdin, limit):
        made.append(stdin)
        return Output(0, b"small", "")

    async def ask(*commits):
        packs = Packs(pack_objects, None)
        for each in commits:
            await packs.thin(str(each), "trunk")

    asyncio.run(ask(*range(MOST_KEPT + 1), 1, 0))
    assert made[MOST_KEPT + 1 :] == [b"0\n^trunk\n"]

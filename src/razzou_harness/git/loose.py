"""Packs the mirror's loose objects. Each takes a disk block, and each feature brings a whole copy of progress.txt.

`git gc` won't do: no ref holds a candidate, and a shallow or partial mirror lacks objects that a walk would ask for.
"""

import asyncio
from dataclasses import replace

from razzou_harness.git.mirror import OBJECT_ID
from razzou_harness.git.run import Git

LEAST_OBJECTS = 500  # for a new pack


async def pack_loose(rest: Git) -> None:
    """Given `repo.git`. No object is lost, and attempts' own stay loose, which is how retention deletes them."""
    trunk = replace(rest, folder=rest.folder.with_name("trunk.git"))
    if len(landed := await asyncio.to_thread(_loose, trunk)) >= LEAST_OBJECTS:
        await _pack(trunk, landed)
        await rest("prune-packed", "-q")  # it had them first, and now borrows them
    if len(others := await asyncio.to_thread(_loose, rest)) >= LEAST_OBJECTS:
        tip = (await trunk("rev-parse", "refs/heads/trunk")).text
        walk = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--glob=refs/attempts", f"^{tip}")
        others -= {*(await rest(*walk)).text.split()}
        if len(others) >= LEAST_OBJECTS:
            await _pack(rest, others)


def _loose(git: Git) -> set[str]:
    names = (file.parent.name + file.name for file in git.folder.glob("objects/??/*"))
    return {*filter(OBJECT_ID.fullmatch, names)}


async def _pack(git: Git, ids: set[str]) -> None:
    listing = "".join(f"{id}\n" for id in sorted(ids)).encode()
    await git("pack-objects", "-q", "--delta-base-offset", "--threads=1", "objects/pack/pack", stdin=listing)
    await git("prune-packed", "-q")

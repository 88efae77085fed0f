"""Puts a commit into a sandbox, on any driver."""

import asyncio
import io
import json
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from razzou_harness.git.supplies import Extras
from razzou_harness.sandbox.driver import FEED_BYTES, CheckoutFailed, Commits, Driver, NeedsRepair, Process

# The home folder may come from a snapshot, whose git settings must not shape the files. An image may have git-lfs.
_ENV = {"GIT_CONFIG_GLOBAL": "/dev/null", "XDG_CONFIG_HOME": "/dev/null", "GIT_LFS_SKIP_SMUDGE": "1"}
_MORE = "harness: it has submodules or LFS files"
# The sandbox says whether there is more to come, since it can tell with no further git process, as a rule.
_SCRIPT = f"""set -e
git init -q --template= -b work --object-format="$2"
[ -z "$4" ] || printf '%s\\n' $4 > .git/shallow
one=
if [ -n "$3" ]; then
  echo "$3" > .git/objects/info/alternates
  one=--threads=1  # it is small, and may have to fit a cap on processes
fi
git -c core.fsync=none index-pack --stdin --fix-thin $one > /dev/null
git reset -q --hard "$1"
if [ -e .gitmodules ] || {{ [ -f .gitattributes ] && grep -qF filter=lfs .gitattributes; }} ||
  {{ grep -qF /.gitattributes .git/index && git grep -qF --cached filter=lfs -- '*/.gitattributes'; }}
then echo '{_MORE}'; fi
"""
_FILL = "tar -xm -C .git && .git/harness/extras fill"
AT_ONCE = 16  # each holds its pack in memory, and a gateway's has the whole history
_turns = WeakKeyDictionary[Driver, asyncio.Semaphore]()


async def check_out(driver: Driver, name: str, commit: str, commits: Commits, landed: str = "") -> None:
    """`landed` is where the sandbox sees the trunk's objects, if it does."""
    async with _turns.setdefault(driver, asyncio.Semaphore(AT_ONCE)):
        boundary = " ".join(await commits.boundary())
        argv = ["sh", "-c", _SCRIPT, "checkout", commit, "sha256" if len(commit) == 64 else "sha1", landed, boundary]
        pack = await (commits.pack(commit) if landed else commits.whole_pack(commit))
        said = await _run(driver, name, Process(argv, 900, _ENV, pack))
    del pack
    if _MORE in said:
        extras = await commits.extras(commit)
        if extras.blocker:
            raise NeedsRepair(extras.blocker.problem, extras.blocker.command)
        feed = _pieces(_archive(_files(extras, driver.python(name))))
        await _run(driver, name, Process(("sh", "-c", _FILL), 1800, _ENV, feed=feed))


async def _run(driver: Driver, name: str, process: Process) -> str:
    result = await driver.exec(name, process)
    if result.code:
        raise CheckoutFailed(result.tail.strip() or f"git exited {result.code}")
    return result.tail


def _files(extras: Extras, python: str) -> dict[str, bytes | Path]:
    """By their path below .git."""
    survey, guest = extras.survey, Path(__file__).with_name("guest")
    submodules = [(each.parent, each.path, each.name, each.commit, bool(each.objects)) for each in survey.submodules]
    first_line = f"#!{python} -IS\n".encode()
    return {
        "harness/manifest.json": json.dumps({"submodules": submodules, "lfs": survey.lfs_files}).encode(),
        **{f"harness/{name}": first_line + (guest / f"{name}.py").read_bytes() for name in ("extras", "lfs_filter")},
        **{f"harness/{commit}.pack": file for commit, file in extras.packs.items()},
        **{f"lfs/{pointer.place}": file for pointer, file in survey.lfs_objects.items()},
    }


def _archive(files: Mapping[str, bytes | Path]) -> Iterator[bytes]:
    """A tar file, made as it is read."""
    for name, content in files.items():
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = source.seek(0, io.SEEK_END), 0o755 if isinstance(content, bytes) else 0o644
            source.seek(0)
            yield entry.tobuf()
            while piece := source.read(FEED_BYTES):
                yield piece
            yield bytes(-entry.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _pieces(parts: Iterator[bytes]) -> Iterator[bytes]:
    """Full ones, since each may be a request."""
    held = bytearray()
    for part in parts:
        held += part
        while len(held) > FEED_BYTES:
            yield bytes(held[:FEED_BYTES])
            del held[:FEED_BYTES]
    yield bytes(held)

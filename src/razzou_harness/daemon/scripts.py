"""Rewrites the scripts of a new checkout that bash would misread. Like what init.sh changes, that never lands."""

import hashlib
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from razzou_harness.git.mirror import Mirror
from razzou_harness.protect.decoding import MAX_BYTES
from razzou_harness.protect.scripts import for_bash, scripts_in
from razzou_harness.sandbox.driver import WORK, Driver

# The digests of scripts that are fine as they are, so that the usual run starts no git and asks no sandbox.
_sound: WeakKeyDictionary[Mirror, set[str]] = WeakKeyDictionary()


async def mend_scripts(
    driver: Driver, mirror: Mirror, sandbox: str, commit: str, scanned: Mapping[str, str]
) -> dict[str, str]:
    """Gives the new digest of each that it changed."""
    sound, mended = _sound.setdefault(mirror, set()), {}
    unknown = [path for path in scripts_in(scanned) if scanned[path] not in sound]
    committed = await mirror.read([f"{commit}:{path}" for path in unknown])
    sound.update(_digest(script) for script in committed if script is not None and for_bash(script) == script)
    if doubtful := [path for path in unknown if scanned[path] not in sound]:
        entries = await mirror.files(commit, "harness", "init.sh")
        for path in filter(entries.__contains__, doubtful):
            # From the sandbox, since `.gitattributes` may be what gave it its line endings.
            old = await driver.get(sandbox, f"{WORK}/{path}", MAX_BYTES)
            if old and (new := for_bash(old)) != old:
                await driver.put(sandbox, f"{WORK}/{path}", new, executable=entries[path].mode == "100755")
                mended[path] = _digest(new)
    return mended


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()

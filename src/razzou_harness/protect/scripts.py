"""The owner's shell scripts, as bash needs them.

Saved on Windows, a script fails or, worse, passes: bash rejects `set -e` with a carriage return, and carries on.
"""

import json
import re
from collections.abc import Mapping

_SCRIPT = re.compile(r"(?s)init\.sh|harness/(?!(.*/)?(fixtures|testdata)/).*\.(ba)?sh")


def scripts_in(digests: Mapping[str, str]) -> list[str]:
    """Of a scan's paths. A link has no plain digest, and is left alone."""
    return [path for path, digest in digests.items() if _SCRIPT.fullmatch(path) and len(digest) == 64]


def for_bash(script: bytes) -> bytes:
    """UTF-8 with no byte-order mark. The first line tells its line endings from a carriage return that is meant."""
    try:
        text = script.decode(json.detect_encoding(script), "surrogateescape")
    except UnicodeDecodeError:
        return script
    if text.partition("\n")[0].endswith("\r"):
        text = text.replace("\r\n", "\n")
    return text.encode(errors="surrogateescape")

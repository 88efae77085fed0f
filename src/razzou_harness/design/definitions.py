"""A feature's definition: what it says, and the scripts that its checks name."""

import hashlib
import json
import posixpath
import re
from bisect import bisect_left
from collections.abc import Mapping
from fnmatch import fnmatchcase

from ..protect.shell import simple_commands
from .plans import Feature

_START = r"(?<![\w.-])(?<![\w-]/)harness/"  # `./harness/` and `$PWD/harness/`, but not `src/harness/`
_EXPANSION = re.compile(r"\$\w+|\$?\{[^{}]*\}|\$\([^()]*\)")


class HarnessFiles:
    """The files under `harness/`, with their git blob ids."""

    def __init__(self, blob_ids: Mapping[str, str]) -> None:
        self._blob_ids = blob_ids
        self._paths = sorted(blob_ids)

    def named_by(self, command: str) -> dict[str, dict[str, str]]:
        """Each path under `harness/` in the command, with the files that it stands for as a file, folder or glob."""
        named = {}
        for words, _ in simple_commands(command):
            for word in words:
                word = _EXPANSION.sub("*", word)
                # The whole word is a quoted path with a space in it, or else a command or option that holds paths.
                whole = re.search(f"{_START}.*", word)
                if whole and (files := self._expand(whole[0])):
                    named[whole[0]] = files
                else:
                    named |= {path: self._expand(path) for path in re.findall(_START + r"[^\s'\"`;&|()<>,:=]*", word)}
        return named

    def _expand(self, name: str) -> dict[str, str]:
        name = posixpath.normpath(name)
        prefix = re.split(r"[*?\[]", name)[0]
        paths = self._paths[bisect_left(self._paths, prefix) : bisect_left(self._paths, prefix + "\U0010ffff")]
        found = [path for path in paths if f"{path}/".startswith(f"{name}/")]
        if not found and prefix != name:
            glob = name.replace("**/", "*")
            found = [path for path in paths if fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*")]
        return {path: self._blob_ids[path] for path in found}


def definition_hash(feature: Feature, files: HarnessFiles) -> str:
    """A new hash rebuilds the feature, so the fields are listed: one added later joins only where it is set."""
    definition = {
        "id": feature.id,
        "title": feature.title,
        "description": feature.description,
        "expected": feature.expected,
        "kind": feature.kind,
        "dependsOn": feature.depends_on,
        "gates": feature.gates,
        "resources": feature.resources,
        **({"supersedes": feature.supersedes} if feature.supersedes else {}),
        "checks": [[check.id, check.run, check.phase, check.timeout_sec, check.needs] for check in feature.checks],
        "files": {
            path: blob_id
            for check in feature.checks
            for name, found in files.named_by(check.run).items()
            if posixpath.normpath(name).startswith("harness/modules/")
            for path, blob_id in found.items()
        },
    }
    return hashlib.sha256(json.dumps(definition, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

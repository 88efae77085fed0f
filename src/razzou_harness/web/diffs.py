"""What `harness diff` prints, by file, and each line with its kind."""

import re
from collections import Counter

from razzou_harness.api.project import Project
from razzou_harness.api.reader import Json
from razzou_harness.app.diff import Changes
from razzou_harness.errors import InvalidInput
from razzou_harness.text import visible

MOST_LINES = 5000
MOST_CHARS = 1_000_000
_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
# Heads that say nothing. A link's or a program's mode does.
_ROUTINE = re.compile(r"(---|\+\+\+) .*|index \S+( 100644)?")


def values(project: Project, status: Json, kind: str, key: str) -> Json:
    changes = Changes(project, status)
    if kind == "design":
        change = changes.of_design(key)
    elif kind in ("plan", "feature") and key in status[f"{kind}s"]:
        change = changes.of_plan(key) if kind == "plan" else changes.of_feature(key, None)
    else:
        raise InvalidInput(f"The committed design has no {kind} {key}.")
    files = sorted(map(_file, re.split(r"(?m)^diff --git ", changes.text(change, stat=False))[1:]), key=_place)
    lines, chars = MOST_LINES, MOST_CHARS
    for file in files:  # each is listed, and shown if it still fits
        if len(file["lines"]) > lines or file["chars"] > chars:
            file["lines"] = None
        else:
            lines, chars = lines - len(file["lines"]), chars - file["chars"]
            file["lines"] = [(mark, visible(line)) for mark, line in file["lines"]]
    return {"about": change.about, "files": files, "key": key}


def _file(patch: str) -> Json:
    names, *rest = patch.split("\n")[:-1]
    start = next((number for number, line in enumerate(rest) if line.startswith("@@")), len(rest))
    lines = [("head", line) for line in rest[:start] if not _ROUTINE.fullmatch(line)]
    lines += [(_KINDS.get(line[:1], "same"), line) for line in rest[start:]]
    counts = Counter(mark for mark, _ in lines)
    name = same[1] if (same := re.fullmatch(r"a/(.*) b/\1", names)) else names
    return {"name": visible(name), "lines": lines, "chars": len(patch), "counts": counts}


def _place(file: Json) -> tuple[bool, bool]:
    """A design's plans first, and the harness's own ledger last."""
    return file["name"] == "progress.txt", not re.fullmatch(r"harness/modules/[^/]+/plans/.*", file["name"])

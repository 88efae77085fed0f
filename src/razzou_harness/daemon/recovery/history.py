"""What commits and their ledgers say. Anyone who may push can have written them, so nothing here may fail on it."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from razzou_harness.core import ledger
from razzou_harness.core.state import plan_of
from razzou_harness.design.definitions import HarnessFiles, definition_hash
from razzou_harness.design.plans import Plan
from razzou_harness.design.validation import Report, validate
from razzou_harness.git.mirror import HARNESS, Mirror
from razzou_harness.git.run import GitError
from razzou_harness.protect.decoding import DecodeError, decode_json

ROUND = "[1-9][0-9]{0,2}"


class Line(NamedTuple):
    """Of the ledger. A feature that was built again has several."""

    text: bytes
    key: str
    attempt: int

    @property
    def round(self) -> int:
        """0 for a feature of the design."""
        return int(found[1]) if (found := re.search(f"/fix({ROUND})$", self.key)) else 0

    @property
    def time(self) -> float:
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(self.text.split()[0].decode()).timestamp()
        return 0


class Arrival(NamedTuple):
    """The commit that brought a line to a branch. For the trunk that is the merge, however it was made."""

    commit: str
    before: str
    time: float


class Landing(NamedTuple):
    commit: str
    message: str


def lines_by_plan(content: bytes) -> dict[str, list[Line]]:
    """The plan that was added to last comes last."""
    found: dict[str, list[Line]] = {}
    for text in content.splitlines():
        for key, attempt in ledger.accepted(text).items():
            found[plan_of(key)] = [*found.pop(plan_of(key), ()), Line(text.strip(), key, attempt)]
    return found


async def arrivals(mirror: Mirror, *revisions: str) -> dict[bytes, Arrival]:
    """By line. A shallow or partial clone may have too little to tell."""
    options = ("--first-parent", "--diff-merges=first-parent", "-U0", "--text", "--no-ext-diff", "--no-textconv")
    found, arrival = {}, None
    with suppress(GitError):
        log = await mirror.git("log", *options, "--format=%x00%H %ct %P", *revisions, "--", ledger.FILE)
        for row in log.out.split(b"\n"):
            if row.startswith(b"\0"):
                commit, time, *parents = row[1:].decode().split()
                arrival = Arrival(commit, parents[0], int(time)) if parents else None
            elif row.startswith(b"+") and arrival:
                found[row[1:].strip()] = arrival  # the oldest, since resolving a conflict may move a line
    return found


async def landings(mirror: Mirror, *revisions: str) -> dict[str, Landing]:
    """The newest commit of each feature."""
    shape = "--format=%H%n%(trailers:key=Feature,valueonly,separator=%x20)%n%B"
    log = await mirror.git("log", "-z", "--topo-order", "--grep=^Feature: ", shape, *revisions, "--")
    rows = (row.split("\n", 2) for row in reversed(log.out.decode(errors="replace").split("\0")) if row)
    return {key: Landing(commit, message) for commit, keys, message in rows for key in keys.split()}


async def definitions_at(mirror: Mirror, commit: str, plan: Plan) -> dict[str, str]:
    """From the plan's file alone: the rest of that commit's design need not be valid today."""
    (content,), entries = await mirror.read([f"{commit}:{plan.file}"]), await mirror.files(commit, "harness")
    try:
        then = validate(Plan, decode_json(content or b""), plan.file, Report())
    except DecodeError:
        return {}
    files = HarnessFiles({path: entry.id for path, entry in entries.items()})
    return {f"{plan.key}/{each.id}": definition_hash(each, files) for each in then.features} if then else {}


async def is_rewritten(mirror: Mirror, commit: str) -> bool:
    return (await mirror.git("log", "-1", "--format=%cn <%ce>", commit, "--")).text != HARNESS


async def design_as_of(mirror: Mirror, trunk: str, commit: str, time: float) -> str | None:
    """The trunk's last change to the design by then, of those that `commit` has. A rebase keeps authors' dates."""
    if not (fork := await fork_point(mirror, trunk, commit)):
        return None
    log = await mirror.git("log", "--first-parent", "--format=%H %at", fork, "--", "harness")
    rows = (row.partition(" ") for row in log.text.splitlines())
    return next((found for found, _, written in rows if written.isdigit() and int(written) <= time), None)


async def merged_by_harness(mirror: Mirror, trunk: str, plan: str) -> bool:
    options = ("--merges", "--fixed-strings", f"--grep=Plan: {plan}", "--format=%(trailers:key=Plan,valueonly)")
    return plan in (await mirror.git("log", *options, trunk, "--")).text.split()


async def fork_point(mirror: Mirror, trunk: str, head: str) -> str | None:
    return (await mirror.git("merge-base", trunk, head, ok=(0, 1))).text or None


async def is_merged(mirror: Mirror, trunk: str, head: str) -> bool:
    """Or was, by a squash or a rebase, before the trunk changed those files again."""
    if (fork := await fork_point(mirror, trunk, head)) in (None, head):
        return fork == head
    paths = [*await mirror.differences(str(fork), head)][:100]
    options = ("--first-parent", "--reverse", f"{fork}..{trunk}", "--", *paths)
    since = (await mirror.git("--literal-pathspecs", "rev-list", *options)).text.split()
    for commit in (trunk, *since[:20]):
        with suppress(GitError):  # a partial clone lacks old files
            if await mirror.merge(commit, head) == (await mirror.tree(commit), []):
                return True
    return False

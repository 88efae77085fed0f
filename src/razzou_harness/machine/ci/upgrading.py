"""Whether a branch has this version's CI files, and the commands that take them there."""

import shlex
from pathlib import Path

from razzou_harness import __version__
from razzou_harness.git.objects import files_at, read_blobs, resolve
from razzou_harness.git.source import owners_git
from razzou_harness.machine.ci import CODEOWNERS, PROGRAM, WORKFLOW, leftovers
from razzou_harness.machine.trunk import current_branch
from razzou_harness.protect.lock import LOCK

BRANCH = f"harness/upgrade-{__version__}"


def published(root: Path, trunk: str, hosted: bool) -> str:
    """The trunk as GitHub last had it, for all that this clone knows."""
    remote = (f"{trunk}@{{upstream}}", f"refs/remotes/origin/{trunk}") if hosted else ()
    return next((ref for ref in remote if resolve(owners_git(root), ref)), f"refs/heads/{trunk}")


def ci_files_at(root: Path, ref: str) -> dict[str, bytes | None]:
    git = owners_git(root)
    blobs = files_at(git, ref, WORKFLOW, PROGRAM)
    return dict(zip(blobs, read_blobs(git, blobs.values()), strict=True))


def is_current(found: dict[str, bytes | None], wanted: dict[str, bytes]) -> bool:
    return all(found.get(path) == content for path, content in wanted.items()) and not leftovers(found, wanted)


def commands(root: Path, trunk: str, hosted: bool, wanted: dict[str, bytes]) -> list[str]:
    """Those that are still to run. They commit the CI files alone, whatever else is staged."""
    git, title = owners_git(root), f"Harness: upgrade to {__version__}"
    is_new = (root / CODEOWNERS[0]).exists() and not resolve(git, f"HEAD:{CODEOWNERS[0]}")
    paths = [WORKFLOW, PROGRAM, LOCK, *CODEOWNERS[:is_new]]
    commit = [["git", "add", "--", *paths], ["git", "commit", "-m", title, "--", *paths]]
    if not hosted and not git.run("remote").text:
        steps = [["git", "switch", trunk]] * (current_branch(git) != trunk) + commit
        return [*map(shlex.join, steps), "harness upgrade"]
    steps = []
    if not is_current(ci_files_at(root, f"refs/heads/{BRANCH}"), wanted):
        switch = [BRANCH] if resolve(git, f"refs/heads/{BRANCH}") else ["-c", BRANCH, trunk]
        committed = is_current(ci_files_at(root, f"refs/heads/{trunk}"), wanted) and len(switch) > 1
        steps = [["git", "switch", *switch], *([] if committed else commit)]
    body = f"The CI files of razzou-harness {__version__}."
    steps += [["git", "push", "-u", "origin", BRANCH]]
    steps += [["gh", "pr", "create", "--base", trunk, "--head", BRANCH, "--title", title, "--body", body]]
    return [
        *map(shlex.join, steps),
        "# once it is merged:",
        f"git switch {shlex.quote(trunk)} && git pull && harness upgrade",
    ]

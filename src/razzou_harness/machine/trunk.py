"""The owner's trunk, for commands that hold no lock and must leave no mirror behind."""

from pathlib import Path

from razzou_harness.api import reader
from razzou_harness.api.project import CONFIG, Project
from razzou_harness.git.objects import files_at, resolve
from razzou_harness.git.run import Git
from razzou_harness.git.source import owners_git
from razzou_harness.machine.worktree import named_trunk

_USUAL = ("main", "master")


def current_branch(git: Git) -> str:
    """Empty on a detached HEAD."""
    return git.run("symbolic-ref", "-q", "HEAD", ok=(0, 1)).text.removeprefix("refs/heads/")


def find_trunk(root: Path) -> str:
    """As the daemon finds it. Until a config is committed, it is the branch that one belongs on."""
    git = owners_git(root)

    def exists(branch: str, path: str = "") -> bool:
        return bool(resolve(git, f"refs/heads/{branch}:{path}"))

    if named := named_trunk(root):
        return named
    origin = git.run("symbolic-ref", "-q", "refs/remotes/origin/HEAD", ok=(0, 1, 128)).text
    if origin and exists(default := origin.removeprefix("refs/remotes/origin/")):
        return default
    status, current = reader.status(Project(root).database), current_branch(git)
    known = [*_USUAL, status and status["trunk"]["branch"], current]
    with_config = (branch for branch in known if branch and exists(branch, CONFIG))
    return next(with_config, "") or (current if current in _USUAL else next(filter(exists, _USUAL), current or "main"))


def committed_files(git: Git, branch: str, *paths: str, under: str = "heads") -> dict[str, str]:
    """The blob id of each file at or below these paths."""
    return files_at(git, f"refs/{under}/{branch}", *paths)

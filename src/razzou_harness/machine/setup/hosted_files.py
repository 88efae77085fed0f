"""The files that a project on GitHub has beyond a local one's, and which of them setup commits."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from razzou_harness.design.config import Config
from razzou_harness.design.loading import is_design_file, parse_design
from razzou_harness.git.objects import files_at, read_blobs
from razzou_harness.git.source import owners_git
from razzou_harness.machine import ci, terraform
from razzou_harness.machine.setup.aws import fault
from razzou_harness.machine.setup.commit import Commit
from razzou_harness.machine.setup.files import content, folded
from razzou_harness.protect.lock import LOCK, locked_paths, render_lock


def add_ci(root: Path, config: Config, owner: str | None, may_replace: Callable[[list[str]], bool]) -> list[str]:
    """Gives what it wrote. A file that is there, other than the lock, is changed only with consent."""
    present = [path for path in ci.outdated(root, config) if (root / path).exists()]
    if present and not may_replace(folded(present)):
        return [LOCK] * ci.write_lock(root)
    return folded(ci.install(root, config, owner))


def add_to_commit(commit: Commit, root: Path, config: Config) -> None:
    """Only files that are still as the harness wrote them, and a lock of the commit's tree, not the work tree's."""
    git = owners_git(root)
    tree = files_at(git, "HEAD")
    wanted = ci.files(config, ci.trunk_of(root, config))
    written = wanted | {path: data for path, data in _scaffold(root, config).items() if path not in tree}
    if (owners := content(root, ci.CODEOWNERS[0]) or b"").startswith(b"/harness/ @") and ci.CODEOWNERS[0] not in tree:
        written[ci.CODEOWNERS[0]] = owners
    commit.put({path: data for path, data in written.items() if content(root, path) == data})
    commit.put({path: None for path in ci.leftovers(tree, wanted) if not (root / path).exists()})
    new = {path: data for path, data in commit.files.items() if data is not None}
    paths = [*new, *(path for path in tree if path not in commit.files)]

    def read(chosen: list[str]) -> dict[str, bytes]:
        old = [path for path in chosen if path not in new]
        blobs = read_blobs(git, (tree[path] for path in old))
        found = {path: data or b"" for path, data in zip(old, blobs, strict=True)}
        return found | {path: new[path] for path in chosen if path in new}

    rules = parse_design(read([*filter(is_design_file, paths)]), {}, root.name)[0].rules
    commit.put({LOCK: render_lock(rules, read([*locked_paths(rules, paths)]))})


def _scaffold(root: Path, config: Config) -> dict[str, bytes]:
    """Made anew, so that a run carries on from one that was cut short."""
    if not (config.terraform and config.aws) or fault("state_bucket", bucket := terraform.state_bucket(root) or ""):
        return {}
    with TemporaryDirectory() as scratch:
        names = terraform.scaffold(Path(scratch), project=config.project.name, region=config.aws.region, bucket=bucket)
        return {name: Path(scratch, name).read_bytes() for name in names if name != ".gitignore"}

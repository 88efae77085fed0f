"""The files by which CI judges a project's pull requests: the workflow, its copy of protect/, CODEOWNERS, the lock."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from razzou_harness import protect
from razzou_harness.api.project import CONFIG
from razzou_harness.design.config import Config
from razzou_harness.design.loading import parse_design
from razzou_harness.errors import InvalidInput
from razzou_harness.files import write_atomically
from razzou_harness.git.objects import resolve
from razzou_harness.git.source import owners_git
from razzou_harness.machine.ci import workflow
from razzou_harness.machine.ci.committed import as_committed
from razzou_harness.machine.trunk import find_trunk
from razzou_harness.machine.worktree import paths_under, sized_design_files
from razzou_harness.protect.lock import LOCK, locked_paths, render_lock
from razzou_harness.protect.rules import Rules

WORKFLOW = ".github/workflows/harness.yml"
PROGRAM = ".github/harness"
CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # where GitHub looks, in its order
_TYPESCRIPT = (f"{PROGRAM}/harness-ci.ts", f"{PROGRAM}/package.json")
_OWNED = "/harness/ /.github/ /.claude/ /CLAUDE.md /AGENTS.md /ARCHITECTURE.md /init.sh /.npmrc /package.json"
# The project's own linters would otherwise hold these files to its style.
_HEAD = b"# Written by `harness install-ci`, which overwrites it.\n# flake8: noqa\n# fmt: off\n"
_MAIN = b"""import sys

if sys.version_info < (3, 11):
    sys.exit("This needs Python 3.11 or newer as python3, which the runner ubuntu-24.04 has.")

from protect.ci.main import main

sys.exit(main(sys.argv[1:]))
"""


def files(config: Config, trunk: str | None = None) -> dict[str, bytes]:
    """The workflow and its program. Where the config names no trunk, pass `trunk_of(root, config)`."""
    source = Path(protect.__file__).parent
    copy = {f"protect/{file.relative_to(source)}": file.read_bytes() for file in sorted(source.rglob("*.py"))}
    program = {f"{PROGRAM}/{name}": _HEAD + code for name, code in {"__main__.py": _MAIN, **copy}.items()}
    trunk, deploys = trunk or config.project.trunk or "main", config.terraform is not None
    return {WORKFLOW: workflow.render(trunk, config.github.apply_job, terraform=deploys), **program}


def trunk_of(root: Path, config: Config) -> str:
    """With nothing to say otherwise, the workflow keeps its branch, so a pull request's is never taken for it."""
    if config.project.trunk:
        return config.project.trunk
    git, kept = owners_git(root), workflow.trunk_of(_read(root / WORKFLOW) or b"")
    if kept and resolve(git, f"refs/heads/{kept}") and not resolve(git, "refs/remotes/origin/HEAD"):
        return kept
    return find_trunk(root)


def outdated(root: Path, config: Config) -> list[str]:
    """The CI files that the work tree lacks, has in another version, or should no longer have."""
    wanted = files(config, trunk_of(root, config))
    return sorted([*_different(root, wanted), *leftovers(paths_under(root, PROGRAM), wanted)])


def leftovers(paths: Iterable[str], wanted: dict[str, bytes]) -> list[str]:
    """Those that an earlier version or the TypeScript tool wrote. Any others are the owner's."""
    ours = (path for path in paths if path in _TYPESCRIPT or re.fullmatch(rf"{PROGRAM}/protect/.*\.py", path))
    return [path for path in ours if path not in wanted]


def install(root: Path, config: Config, owner: str | None) -> list[str]:
    """Gives the paths that it wrote or removed. With no `owner`, CODEOWNERS may be left out."""
    if not config.github.manage:
        raise InvalidInput(
            f"{CONFIG}: github.manage is false, so this repository's CI is your own and nothing was written. "
            "To use the harness's, remove that setting."
        )
    wanted = files(config, trunk_of(root, config))
    if (owners := _codeowners(config, owner)) and not has_codeowners(root):
        wanted[CODEOWNERS[0]] = owners
    stale = leftovers(paths_under(root, PROGRAM), wanted)
    for path in (*wanted, LOCK):
        _check_the_way(root, path)
    rules = _rules(root)
    written = _different(root, wanted)
    for path in written:
        _write(root, path, wanted[path])
    for path in stale:
        (root / path).unlink()
    return sorted([*written, *stale, *[LOCK] * _write_lock(root, rules)])


def has_codeowners(root: Path) -> bool:
    return any(os.path.lexists(root / path) for path in CODEOWNERS)


def write_lock(root: Path) -> bool:
    """Gives whether it changed."""
    _check_the_way(root, LOCK)
    return _write_lock(root, _rules(root))


def _write_lock(root: Path, rules: Rules) -> bool:
    lock = render_lock(rules, as_committed(root, lambda paths: locked_paths(rules, paths)))
    if changed := bool(_different(root, {LOCK: lock})):
        _write(root, LOCK, lock)
    return changed


def _rules(root: Path) -> Rules:
    design = as_committed(root, lambda paths: sized_design_files(root, paths))
    if CONFIG not in design and (root / CONFIG).exists():
        raise InvalidInput(f"git ignores {CONFIG}, so CI would not see it. `git check-ignore -v {CONFIG}` says why.")
    return parse_design(design, {}, root.name)[0].rules


def _codeowners(config: Config, owner: str | None) -> bytes | None:
    if owner is None and config.project.repo and config.github.auth == "token":
        owner = config.project.repo.partition("/")[0]  # an App's is an organization, which can own no code
    if owner is None:
        return None
    if not re.fullmatch(r"@?[A-Za-z0-9][\w-]{0,38}(/[\w.-]+)?", owner, re.ASCII):
        raise InvalidInput(
            f"--owner: {owner!r} is no GitHub login. Give one like `owner`, or a team like `acme/leads`."
        )
    return "".join(f"{path} @{owner.removeprefix('@')}\n" for path in _OWNED.split()).encode()


def _read(file: Path) -> bytes | None:
    return file.read_bytes().replace(b"\r\n", b"\n") if file.is_file() and not file.is_symlink() else None


def _different(root: Path, wanted: dict[str, bytes]) -> list[str]:
    return [path for path, content in wanted.items() if _read(root / path) != content]


def _check_the_way(root: Path, path: str) -> None:
    for step in (*reversed(Path(path).parents[:-1]), Path(path)):
        if (root / step).is_symlink():
            raise InvalidInput(f"{step} is a symbolic link, so nothing was written. Remove the link, and try again.")
        if (root / step).exists() and not ((root / step).is_file() if step == Path(path) else (root / step).is_dir()):
            raise InvalidInput(f"{step} is in the way of the file {path}, so nothing was written. Move it.")


def _write(root: Path, path: str, content: bytes) -> None:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(root / path, content, 0o644)

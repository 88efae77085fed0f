"""Findings about the project's files."""

import os
import shlex
from collections.abc import Iterator

from razzou_harness.api.project import CONFIG
from razzou_harness.design.problems import DesignError, Problem
from razzou_harness.git.history import REFETCH
from razzou_harness.git.source import Source, is_partial, owners_git
from razzou_harness.git.survey import list_commit, reading, survey
from razzou_harness.machine.doctor.checkup import Checkup
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.players import players
from razzou_harness.machine.setup.files import content
from razzou_harness.machine.support import ignored, unsupported
from razzou_harness.machine.terraform import findings as terraform_findings
from razzou_harness.machine.trunk import committed_files, current_branch, find_trunk
from razzou_harness.machine.worktree import read_config, read_design, uncommitted
from razzou_harness.text import listing

CORRECT_IT = "Correct that. `harness validate` checks it again."


def _lines(problems: list[Problem]) -> str:
    return "\n".join(map(str, problems))


def config(checkup: Checkup) -> Iterator[Finding]:
    read_config(checkup.root)
    yield Finding("config", "ok", f"{CONFIG} is valid")


def design(checkup: Checkup) -> Iterator[Finding]:
    found, warnings = read_design(checkup.root)
    if refused := unsupported(found):
        raise DesignError(refused)
    plans, features = len(found.plans), len(found.features)
    if warnings := warnings + ignored(found.config):
        yield Finding("design", "warn", _lines(warnings), CORRECT_IT)
    elif plans:
        yield Finding("design", "ok", f"{plans} plan{'s' * (plans != 1)}, {features} feature{'s' * (features != 1)}")
    else:
        yield Finding("design", "ok", "no plan yet")


def trunk(checkup: Checkup) -> Iterator[Finding]:
    root, git = checkup.root, owners_git(checkup.root)
    if not (root / ".git").exists():
        yield Finding("trunk", "fail", f"{root} is not the top of a git repository", "harness setup")
        return
    branch, source = find_trunk(root), Source.of(git)
    commit = git.run("rev-parse", "-q", "--verify", f"refs/heads/{branch}", ok=(0, 1)).text
    if commit and is_partial(source.common) and not _is_complete(source, commit):
        yield Finding("trunk", "fail", f"this partial clone lacks files of {branch}, or its history's folders", REFETCH)
        return
    needed = [*(stack.folder.place(stack.manifest) for stack in checkup.stacks), *_scripts(checkup)]
    committed = committed_files(git, branch, "harness", "init.sh", *needed)
    different = uncommitted(root, committed)
    elsewhere = current_branch(git) != branch

    def fix(paths: list[str]) -> str:
        if elsewhere:
            return f"Commit that on {branch}. If another branch is your trunk, name it in {CONFIG} as project.trunk."
        if {CONFIG, "init.sh"} & {*paths} and (ignores := content(root, ".gitignore")):  # setup adds to it with those
            known = git.run("cat-file", "blob", f"refs/heads/{branch}:.gitignore", ok=(0, 128)).out
            paths = paths + [".gitignore"] * (ignores.splitlines() != known.splitlines())
        names = shlex.join(dict.fromkeys("harness" if path.startswith("harness/") else path for path in paths))
        return f"git add -- {names} && git commit -- {names}" + " && git push" * checkup.config.hosted

    if CONFIG not in committed:
        yield Finding("trunk", "fail", f"{branch} has no {CONFIG}", fix([CONFIG, *different]))
    elif different:
        detail = f"only what is committed on {branch} counts, and these differ: {listing(different)}"
        yield Finding("trunk", "fail" if CONFIG in different and not elsewhere else "warn", detail, fix(different))
    elif missing := [path for path in dict.fromkeys(needed) if path not in committed]:
        detail = f"sandboxes get only what is committed, and {branch} has no {listing(missing)}"
        yield Finding("trunk", "warn", detail, f"Commit your project's files on {branch}.")
    else:
        yield Finding("trunk", "ok", f"the design is committed on {branch}")
    for lack in survey(source, list_commit(source.common / "objects", commit)).lacks if commit else ():
        yield Finding("checkout", "fail" if lack.behind else "warn", lack.problem, lack.command)


def _scripts(checkup: Checkup) -> list[str]:
    """The work tree's files that a role's command names. Each attempt would fail for the lack of one."""
    words = (os.path.normpath(word) for player in players(checkup.config) for word in player.command or ())
    return [word for word in words if not word.startswith(("/", "../")) and os.path.isfile(checkup.root / word)]


def _is_complete(source: Source, commit: str) -> bool:
    with reading(source.common / "objects", commit) as git:
        walk = ("--shallow-file", str(source.common / "shallow"), "rev-list", "--objects", "--quiet", commit)
        return not any(git.run(*walk, extent, ok=(0, 128)).code for extent in ("--no-walk", "--filter=blob:none"))


def bundles(checkup: Checkup) -> Iterator[Finding]:
    listed = checkup.config.network.bundles
    if "all" not in listed and (closed := sorted({stack.bundle for stack in checkup.stacks} - {*listed})):
        fix = f"If init.sh installs any, add {listing(closed)} to network.bundles in {CONFIG}."
        yield Finding("network", "warn", f"sandboxes can't fetch packages for {listing(closed)}", fix)


def terraform(checkup: Checkup) -> Iterator[Finding]:
    return terraform_findings(checkup.root, checkup.config)

"""Nothing left behind, and nothing damaged, once a project is finished and its daemon has stopped."""

import os
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from razzou_harness.sandbox.local import cgroups
from tests.soak import processes

_ENDING_SEC = 60  # a proxy or a sandbox that was never recorded notices that by itself, and ends
_SCRATCH = re.compile(r".*\.(tmp|lock|new|part|keep)|\.?tmp[_-].*|fast_import_crash.*|MERGE_HEAD")
_STATE = re.compile(r"project|openshell-mark|shared/.*|proxy/(ca\.key|proxy\.log|public/ca\.pem)")
_FOLDERS = re.compile(r"shared.*|sandboxes|openshell|proxy(/(grants|refusals|spent|public))?")
_REFS = {
    ".git": r"refs/heads/(main|plan/m/P\d+)",
    "trunk.git": "refs/heads/trunk",
    # It takes in any branch that it looks for an unrecorded landing on, the trunk too.
    "repo.git": r"refs/heads/(main|plan/m/P\d+)|refs/attempts/m/P\d+/\w+/a\d+",
}


def violations(project, sandboxes):
    """`sandboxes` are the names of all that were ever seen."""
    deadline = time.monotonic() + _ENDING_SEC
    while (left := processes.running()) and time.monotonic() < deadline:
        time.sleep(0.1)
    yield from (f"left: the process {process.command[:200]}" for process in left)
    yield from (f"left: the sandbox {name}" for name in project.sandboxes())
    if gateway := project.gateway:
        yield from (f"left: the gateway's {name}" for name in (*gateway.providers, *gateway.profiles))
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    yield from (f"left: the mount {line}" for line in mounts if str(project.folder) in line)
    for group in cgroups.groups(os.getpid()):
        ours = (each for each in group.folder.glob("harness-*") if each.name[8:].rpartition("-")[0] in sandboxes)
        yield from (f"left: the control group {each}" for each in ours)
    yield from (f"left: {path.relative_to(project.folder)}" for path in _files(project))
    yield from _repositories(project)
    with closing(sqlite3.connect(project.root / ".harness/events.db")) as log:
        if (said := log.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
            yield f"the log is damaged: {said}"


def _files(project):
    yield from (project.folder / "tmp").iterdir()
    lock = project.root / ".harness/git.lock"  # held with flock, so the file itself means nothing
    yield from (path for path in project.root.rglob("*") if _SCRATCH.fullmatch(path.name) and path != lock)
    for state in project.folder.glob("state/harness/*"):
        for path in state.rglob("*"):
            known = (_FOLDERS if path.is_dir() else _STATE).fullmatch(str(path.relative_to(state)))
            if not known or _SCRATCH.fullmatch(path.name):
                yield path


def _repositories(project):
    for folder in project.repositories():
        refs = project.git_in(folder, "for-each-ref", "--format=%(refname)").stdout.split()
        yield from (f"left: {ref} in {folder.name}" for ref in refs if not re.fullmatch(_REFS[folder.name], ref))
        if (fsck := project.git_in(folder, "fsck", "--strict", "--no-dangling")).returncode:
            yield f"{folder.name} is damaged: {fsck.stdout}{fsck.stderr}"
    if (found := project.git("status", "--porcelain", "--branch")) != "## main":
        yield f"the owner's checkout is not clean: {found}"

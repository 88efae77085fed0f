"""Where a project keeps things, and whether its daemon is running."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from razzou_harness.errors import InvalidInput
from razzou_harness.processes import start_stamp

CONFIG = "harness/config.json"
RESTART = "Restart the daemon: `harness down`, then `harness up` or `harness service install`. Its agents carry on."


class Daemon(NamedTuple):
    pid: int
    stamp: str
    version: str


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / ".harness"
        self.database = self.folder / "events.db"
        self.snapshots = self.folder / "snapshots"
        self.socket = self.folder / "api.sock"
        self.daemon_file = self.folder / "daemon.json"
        self.dashboard_log = self.folder / "logs/dashboard.log"
        self.id = hashlib.sha256(os.fsencode(root)).hexdigest()[:8]

    def key(self, name: str) -> str:
        """Keeps apart the providers of two folders that share a project name."""
        return f"{name}-{self.id}"

    def make_folder(self) -> Path:
        self.folder.mkdir(0o700, exist_ok=True)
        self.folder.chmod(0o700)  # whoever can reach the socket in it commands the daemon
        if not (ignore := self.folder / ".gitignore").exists() or not ignore.stat().st_size:  # a crash may empty it
            ignore.write_text("*\n")
        return self.folder

    def attempt_folder(self, feature: str, attempt: int) -> Path:
        module, plan, name = feature.split("/")
        return self.folder / "modules" / module / "attempts" / f"{plan}-{name}-a{attempt}"

    def turn_folder(self, sandbox: str) -> Path:
        return self.folder / "turns" / sandbox

    def daemon(self) -> Daemon | None:
        try:
            record = json.loads(self.daemon_file.read_bytes())
            # 0.8.0 recorded no version.
            found = Daemon(int(record["pid"]), str(record["processStart"]), str(record.get("version", "0.8.0")))
            ours = record["project"] == self.id  # not so in a copy of a running project
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return found if ours and start_stamp(found.pid) == found.stamp else None


def find_root(folder: Path | None) -> Path:
    """The folder that was named, or else the top of the repository that the current one is in."""
    if folder:
        if not folder.is_dir():
            raise InvalidInput(f"--dir: {folder} is not a folder.")
        return folder.resolve()
    here = Path.cwd()
    return next((parent for parent in (here, *here.parents) if (parent / ".git").exists()), here)


def find_project(folder: Path | None) -> Project:
    project = Project(find_root(folder))
    if not (project.root / CONFIG).is_file() and not project.database.exists():
        raise InvalidInput(
            f"{project.root} is not a harness project: it has no {CONFIG}. "
            'In a git repository, `harness build "<goal>"` or `harness setup` makes it one. Or name one with --dir.'
        )
    if not (project.root / ".git").exists():
        raise InvalidInput(f"{project.root} is not the top of a git repository. Run `git init` there, and commit.")
    return project

"""Builds the real parts for whoever holds the project lock."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path

from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import Project
from razzou_harness.daemon.clock import Clock
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.keys import KeyWatch
from razzou_harness.daemon.logs import LOG_FILE
from razzou_harness.daemon.observer import Observer
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.sandboxes import Sandboxes
from razzou_harness.daemon.trunk import TrunkReader
from razzou_harness.errors import InvalidInput
from razzou_harness.forge.local import LocalForge
from razzou_harness.machine.settings import Folders, Settings, load_settings
from razzou_harness.machine.support import unsupported
from razzou_harness.machine.worktree import named_trunk
from razzou_harness.network.registries import discover_registries
from razzou_harness.sandbox.driver import ProgramMissing
from razzou_harness.sandbox.local.driver import Host, LocalDriver
from razzou_harness.sandbox.local.keys import KeyFiles
from razzou_harness.sandbox.local.proxy.grant import Route
from razzou_harness.sandbox.local.toolchains import find_toolchains
from razzou_harness.store.log import EventLog


@asynccontextmanager
async def open_parts(project: Project, children_lock: int) -> AsyncIterator[Parts]:
    LOG_FILE.set(project.folder / "logs/daemon.log")
    folders, clock = Folders.find(), Clock()
    host = local_host(project, folders)
    forge = LocalForge(project.root, project.folder / "git", (children_lock,))
    # Linked work trees share their branches, so only one of them may keep a log.
    for other in [] if project.database.exists() else forge.work_trees():
        if Project(other).database.exists():
            raise InvalidInput(f"This repository's harness runs from its work tree {other}. Go there, or use --dir.")
    driver = LocalDriver(host, forge.mirror)
    with closing(EventLog(project.database)) as log:
        journal = Journal(log, clock)
        sandboxes = Sandboxes(project, journal.state, driver, AGENTS, partial(discover_registries, folders.cache))
        journal.listeners.append(sandboxes.on_event)
        keys = KeyWatch(journal, clock, driver.keys, lambda: sandboxes.access("developer").providers)
        trunk = TrunkReader(journal, forge, forge.mirror, project.root.name, named_trunk(project.root), unsupported)
        observer = Observer(journal, forge, forge.mirror, trunk)
        try:
            yield Parts(project, clock, journal, forge.mirror, forge, driver, sandboxes, keys, observer)
        finally:
            await sandboxes.close()


def local_host(project: Project, folders: Folders) -> Host:
    settings, home = load_settings(folders), Path.home()
    return Host(
        # Outside the repository, where no editor or test runner of the owner's will come upon an agent's files.
        folder=folders.state / project.id,
        keys=KeyFiles(folders.keys),
        toolchains=find_toolchains(home, os.environ, [Path(path) for path in settings.toolchains]),
        routes={route.host: Route(url=route.url, ca=route.ca) for route in settings.routes},
        hidden=[path.resolve() for path in (home, project.root, folders.config, folders.state)],
        locate=partial(locate, settings),
    )


def locate(settings: Settings, program: str) -> Path:
    if program in settings.programs:
        return Path(settings.programs[program]).resolve()
    for agent in AGENTS.values():
        if agent.binary == program and agent.locate and (found := agent.locate()):
            return found
    raise ProgramMissing(
        f"`{program}` is not installed. Install our extra (in the harness's folder: pip install '.[{program}]'), "
        f"or put the native `{program}` binary on PATH."
    )

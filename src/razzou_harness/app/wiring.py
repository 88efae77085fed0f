"""Builds the real parts for whoever holds the project lock."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import CONFIG, Project
from razzou_harness.app.forges import open_forge
from razzou_harness.core.state import State
from razzou_harness.daemon.absences import Absences
from razzou_harness.daemon.clock import Clock
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.keys import KeyWatch
from razzou_harness.daemon.logs import LOG_FILE
from razzou_harness.daemon.observer import Observer
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.sandboxes import Sandboxes
from razzou_harness.daemon.snapshots import Snapshots
from razzou_harness.daemon.trunk import TrunkReader
from razzou_harness.design.config import Config
from razzou_harness.design.model import Design
from razzou_harness.design.problems import Problem
from razzou_harness.errors import InvalidInput
from razzou_harness.forge.contract import Forge
from razzou_harness.git.mirror import Mirror
from razzou_harness.git.run import check_version
from razzou_harness.git.source import owners_git
from razzou_harness.machine.drivers import Drivers
from razzou_harness.machine.settings import Folders
from razzou_harness.machine.support import unsupported
from razzou_harness.machine.switch import Switch
from razzou_harness.machine.trunk import current_branch
from razzou_harness.machine.worktree import named_trunk, read_config
from razzou_harness.network.registries import Registries, discover_registries
from razzou_harness.sandbox.driver import Driver
from razzou_harness.store.log import EventLog


def _warn(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(f"warning: {text}", file=sys.stderr)


def _work_trees(project: Project) -> list[Path]:
    check_version(git := owners_git(project.root))
    fields = git.run("worktree", "list", "--porcelain", "-z").text.split("\0")
    return [Path(field.removeprefix("worktree ")) for field in fields if field.startswith("worktree ")]


def _naming_the_forge(project: Project, state: State) -> Config | None:
    """The work tree's, since it says where to find the trunk's. But a side branch may date from before the forge."""
    known = state.loaded.config if state.loaded else None
    try:
        config = read_config(project.root)
    except InvalidInput:
        return known
    aside = known and not config.hosted and known.hosted and current_branch(owners_git(project.root)) != state.branch
    return known if aside else config


def _login(config: Config | None) -> str:
    if not (config and config.project.repo):
        return "no repository"
    return f"{config.project.repo} as {config.project.bot if config.github.auth == 'app' else 'a token'}"


def _unsupported(opened: Config | None, design: Design) -> list[Problem]:
    if _login(opened).lower() == _login(design.config).lower():
        return unsupported(design)
    what = f"it names {_login(design.config)}, and the harness was started for {_login(opened)}"
    return [
        Problem(CONFIG, "project", f"{what}; make your work tree's config and the trunk's agree, and start it again")
    ]


@asynccontextmanager
async def open_parts(project: Project, children_lock: int) -> AsyncIterator[Parts]:
    LOG_FILE.set(project.folder / "logs/daemon.log")
    folders, clock = Folders.find(), Clock()
    drivers = Drivers(project)
    # Linked work trees share their branches, so only one of them may keep a log.
    for other in [] if project.database.exists() else _work_trees(project):
        if Project(other).database.exists():
            raise InvalidInput(f"This repository's harness runs from its work tree {other}. Go there, or use --dir.")
    async with AsyncExitStack() as stack:
        journal = Journal(stack.enter_context(closing(EventLog(project.database))), clock)
        state = journal.state
        config = _naming_the_forge(project, state)
        forge = await stack.enter_async_context(open_forge(project, config, (children_lock,), _warn))
        driver = Switch(drivers, forge.mirror, lambda: state.loaded.config if state.loaded else None)
        named, registries = named_trunk(project.root), partial(discover_registries, folders.cache)
        trunk = TrunkReader(journal, forge, forge.mirror, project.root.name, named, partial(_unsupported, config))
        async with assemble(project, clock, journal, forge, forge.mirror, driver, trunk, registries) as parts:
            yield parts


@asynccontextmanager
async def assemble(
    project: Project,
    clock: Clock,
    journal: Journal,
    forge: Forge,
    mirror: Mirror,
    driver: Driver,
    trunk: TrunkReader,
    find_registries: Callable[[], Registries],
) -> AsyncIterator[Parts]:
    """The daemon's own parts, around those that reach the world outside."""
    sandboxes = Sandboxes(project, journal.state, driver, AGENTS, find_registries)
    journal.listeners.append(sandboxes.on_event)
    keys = KeyWatch(journal, clock, lambda: driver.keys, sandboxes.providers)
    observer = Observer(journal, clock, forge, mirror, trunk)
    snapshots, absences = Snapshots(project.snapshots, driver, mirror), Absences(journal, clock)
    try:
        yield Parts(project, clock, journal, mirror, forge, driver, sandboxes, keys, observer, snapshots, absences)
    finally:
        await sandboxes.close()

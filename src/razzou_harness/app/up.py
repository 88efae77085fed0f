"""`harness up`: the daemon's life."""

import asyncio
import gc
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from razzou_harness import __version__
from razzou_harness.api.project import CONFIG, Project
from razzou_harness.app import life
from razzou_harness.app.announcer import Announcer
from razzou_harness.app.wiring import open_parts
from razzou_harness.core.events import DaemonStarted, DaemonStopped, Event, Paused
from razzou_harness.core.needs import owner_needed
from razzou_harness.core.records import Pause
from razzou_harness.core.status import status
from razzou_harness.daemon import dashboard, server
from razzou_harness.daemon.engine import Engine
from razzou_harness.daemon.inhibitor import keep_awake
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.systemd import Notifier
from razzou_harness.daemon.tasks import perform
from razzou_harness.errors import HarnessError, OwnerNeeded
from razzou_harness.git.source import owners_git
from razzou_harness.machine.init import BUILD
from razzou_harness.machine.keys import lacked_by_manager
from razzou_harness.machine.spend import assumed_prices
from razzou_harness.machine.support import ignored
from razzou_harness.machine.trunk import committed_files
from razzou_harness.machine.worktree import uncommitted
from razzou_harness.processes import allow_more_files
from razzou_harness.text import listing

Json = dict[str, Any]
THREADS = 32  # they mostly wait for git, so a few long packs or fetches must not hold up a landing


class Options(NamedTuple):
    until_idle: bool
    stop_at: float | None
    dashboard: bool


class Watcher(Protocol):
    """Shows the run to whoever started it. It must neither block nor raise."""

    def tell(self, message: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def event(self, event: Json, status: Callable[[], Json]) -> None: ...


def up(project: Project, children_lock: int, options: Options, watcher: Watcher) -> int:
    gc.freeze()  # what the imports made stays, so no collection need look at it
    gc.set_threshold(50_000)  # lower than for the imports, so that a pause is short
    return asyncio.run(_up(project, children_lock, options, watcher))


async def _up(project: Project, children_lock: int, options: Options, watcher: Watcher) -> int:
    allow_more_files()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    notifier, until_idle = Notifier(), options.until_idle
    async with open_parts(project, children_lock) as parts:
        journal, state, stops = parts.journal, parts.state, []

        def stop(number: int) -> None:
            stops.append(number)
            journal.notify()

        def show(event: Event) -> None:
            watcher.event({"type": event.type, **event.model_dump(exclude={"design"})}, partial(status, state))

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
        await life.wake(parts)
        for warning in await _warnings(parts):
            watcher.warn(warning)
        journal.listeners.append(show)
        announcer = Announcer(project, journal, watcher.warn)
        journal.record(DaemonStarted(version=__version__))
        engine = Engine(journal, parts.clock, partial(perform, parts))
        why = f"Agents are at work on {state.design.config.project.name}"
        chores = [keep_awake(journal, engine.needs_machine, why)]
        chores += [_pause_at(parts, options.stop_at)] if options.stop_at else []
        page = _dashboard(parts, watcher) if options.dashboard else None
        chores += [page.serve()] if page else []
        async with (
            life.chores(parts, *chores),
            announcer.running(lambda: stops),
            engine,
            server.serve(project.socket, partial(life.answer, parts), partial(_live_status, parts, engine, page)),
            notifier.serving(),
        ):
            await life.work(parts, engine, lambda: stops, until_idle)
        journal.record(DaemonStopped())
    if not until_idle:
        return 0
    return HarnessError.exit_status if stops else OwnerNeeded.exit_status if owner_needed(state) else 0


def _dashboard(parts: Parts, watcher: Watcher) -> dashboard.Dashboard | None:
    try:
        page = dashboard.Dashboard(parts.project, dashboard.listen(parts.state.design.config.dashboard.port))
    except OSError as error:
        watcher.warn(f"There is no dashboard, since nothing can listen on 127.0.0.1: {error.strerror}.")
        return None
    parts.journal.listeners.append(page.ring)
    watcher.tell(f"The dashboard is at {page.url}. `harness dashboard` logs you in.")
    return page


def _live_status(parts: Parts, engine: Engine, page: dashboard.Dashboard | None) -> Json:
    """With what no log can say, since a step may be under way that has recorded nothing yet."""
    live = {"idle": engine.idle(), "busy": engine.busy(), "dashboard": page and page.url}
    return status(parts.state) | live | {"warnings": _design_warnings(parts)}


async def _pause_at(parts: Parts, moment: float) -> None:
    while (left := moment - parts.clock.now()) > 0:
        await parts.clock.sleep(min(left, 10))  # sleeping stands still while the machine does
    message = "The time of --stop-at has come, so nothing new starts."
    parts.journal.record(Paused(pause=Pause(reason="stop_at", message=message)))


def _design_warnings(parts: Parts) -> list[str]:
    config = parts.state.design.config
    return [*map(str, (*parts.observer.trunk.warnings, *ignored(config), *assumed_prices(config)))]


async def _warnings(parts: Parts) -> list[str]:
    state, warnings = parts.state, _design_warnings(parts)
    committed = await parts.mirror.files(state.trunk, "harness", "init.sh")
    different = uncommitted(root := parts.project.root, {path: entry.id for path, entry in committed.items()})
    if state.hosted:  # a clone that is merely behind is no mistake
        pulled = committed_files(owners_git(root), state.branch, "harness", "init.sh", under="remotes/origin")
        different = sorted({*different} & {*uncommitted(root, pulled)})
    if different:
        where = f"pushed to {state.branch}" if state.hosted else f"committed on {state.branch}"
        warnings.append(f"Only what is {where} counts, and these differ: {listing(different)}")
    with suppress(HarnessError, OSError):  # the first attempt looks again, and pauses
        if hosts := await lacked_by_manager(parts.driver.keys, state.design.config):
            fix = f'To go without, set roles.manager.agent to "none" in {CONFIG}.'
            warnings.append(f"The Manager, which reviews each feature, needs a key for {listing(hosts)}. {fix}")
    if not (state.design.plans or state.team.modules):
        first = "Commit" if state.design.config.roles.architect.agent == "none" else f"Run `{BUILD}`, or commit"
        fix = f"{first} one as harness/modules/<module>/plans/P1.json."
        warnings.append(f"{state.branch} has no plan yet. {fix}")
    return warnings

"""`harness upgrade`. A running daemon is left alone until everything else is ready."""

import time
from collections.abc import Callable

from razzou_harness import __version__
from razzou_harness.api.project import Daemon, Project
from razzou_harness.app import log
from razzou_harness.app.background import start
from razzou_harness.app.ci import describe
from razzou_harness.design.config import Config
from razzou_harness.errors import HarnessError, OwnerNeeded
from razzou_harness.files import write_atomically
from razzou_harness.machine import ci, installed, service, unit
from razzou_harness.machine.ci import upgrading
from razzou_harness.machine.doctor import openshell
from razzou_harness.machine.doctor.checkup import Checkup, Repairs
from razzou_harness.machine.worktree import read_config
from razzou_harness.processes import terminate
from razzou_harness.sandbox.images import image_of

STOP_SEC = 15

Show = Callable[[str], None]


def upgrade(project: Project, show: Show) -> None:
    config = read_config(project.root)
    log.verify(project)  # or a daemon that works might be stopped for one that can't start
    _ci_files(project, config, show)
    _image(project, config, show)  # only now, since a build removes the older image, which the old daemon uses
    _daemon(project, show)
    show(f"This project is up to date with {__version__}.")


def _ci_files(project: Project, config: Config, show: Show) -> None:
    if not config.github.manage:
        return
    root, trunk = project.root, ci.trunk_of(project.root, config)
    found = upgrading.ci_files_at(root, upgrading.published(root, trunk, config.hosted))
    if not (config.own_ci or found or (root / ci.WORKFLOW).exists()):
        return
    if upgrading.is_current(found, wanted := ci.files(config, trunk)):
        # Writing them here would only get in the way of a `git pull`.
        differ = " Those in this checkout differ, and are left alone." * bool(ci.outdated(root, config))
        show(f"The CI files on {trunk} are up to date.{differ}")
        return
    for line in describe(project, ci.install(root, config, None)):
        show(line)
    steps = "\n  ".join(upgrading.commands(root, trunk, config.hosted, wanted))
    raise OwnerNeeded(
        f"{trunk} doesn't have the CI files that {__version__} writes for this config, so nothing was restarted. "
        f"Run:\n  {steps}"
    )


def _image(project: Project, config: Config, show: Show) -> None:
    checkup = Checkup(project.root, Repairs(show, offer_build=lambda _: True))
    if checkup.kind != "openshell":
        return
    if not checkup.drivers.gateway.is_local:
        show(f"The gateway is on another machine. See that it can get the image {image_of(config)}.")
        return
    try:
        (finding,) = openshell.image(checkup)
    except HarnessError as error:
        raise HarnessError(f"The image isn't ready, so nothing was restarted. {error}") from None
    show(f"The image {finding.detail} is up to date." if finding.status == "ok" else f"{finding.detail} {finding.fix}")


def _daemon(project: Project, show: Show) -> None:
    status, daemon = service.status(project), project.daemon()
    in_service = status.state not in ("inactive", "failed", "unknown")
    is_old = daemon is not None and not installed.runs_this_code(project, daemon)
    # After a restart that failed halfway, nothing else says that a daemon was running.
    note = project.folder / f"restarting-{__version__}"
    restart = is_old or (in_service and status.outdated) or (note.exists() and not daemon)
    if restart:
        if daemon and not in_service and (option := _ending_option(daemon)):
            raise OwnerNeeded(
                f"The daemon was started with {option}, which a restart would lose. "
                "Stop it with `harness down`, run `harness upgrade`, and start it as before."
            )
        project.make_folder()
        note.touch()
        service.stop(project)
        if daemon and not terminate(daemon.pid, daemon.stamp, STOP_SEC):
            raise HarnessError(f"The daemon hasn't stopped after {STOP_SEC} s. `kill -9 {daemon.pid}` loses nothing.")
    if status.outdated and (file := unit.installed_file(project)):
        write_atomically(file, unit.render(project).encode(), 0o644)
        show(f"Wrote {file.name}")
    if status.installed and status.state != "unknown" and (status.outdated or restart):
        service.systemctl("daemon-reload")
    if restart:
        _start(project, status, show)
    note.unlink(missing_ok=True)


def _start(project: Project, status: service.ServiceStatus, show: Show) -> None:
    try:
        if status.unit and status.state != "unknown":
            service.start_unit(status.unit)
            show(f"Restarted {status.unit}.")
        else:
            for warning in start(project, lambda: time.sleep(0.05)):
                show(warning)
            show("Restarted the daemon, in the background. It runs until `harness down`.")
    except HarnessError as error:
        raise type(error)(f"{error}\nIts agents carry on. Run `harness upgrade` again to start it.") from None


def _ending_option(daemon: Daemon) -> str | None:
    names = (word.partition("=")[0] for word in installed.command_line(daemon))
    return next((name for name in names if name in ("--stop-at", "--until-idle")), None)

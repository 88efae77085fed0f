"""`harness doctor`."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from razzou_harness.app import log
from razzou_harness.machine.doctor import Report, examine, host
from razzou_harness.machine.doctor.checkup import Checkup, Repairs
from razzou_harness.machine.findings import Finding

__all__ = ["Finding", "Repairs", "Report", "doctor", "run_probe"]


def doctor(root: Path, repairs: Repairs, show: Callable[[Finding], None], *, probe: bool, live: bool) -> Report:
    checkup, report = Checkup(root, repairs), Report(show)
    examine(checkup, report)
    if checkup.in_project:
        report.run("log", partial(_log, checkup))
        report.run("service", partial(host.service, checkup))
        report.run("daemon", partial(host.daemon, checkup))
    if probe:
        run_probe(checkup, report, live=live)
    return report


def _log(checkup: Checkup) -> Iterator[Finding]:
    if events := log.verify(checkup.project):
        yield Finding("log", "ok", f"its {events:,} events are whole")


def run_probe(checkup: Checkup, report: Report, *, live: bool, excuse_remote: bool = False) -> None:
    """A remote gateway can't reach this machine, so its control passes only `live`."""
    from razzou_harness.machine.probe import probe

    async def relay() -> list[Finding]:
        excused = excuse_remote and checkup.kind == "openshell" and not checkup.drivers.gateway.is_local
        async for finding in probe(checkup.project, checkup.config, live=live):
            if excused and (finding.name, finding.status) == ("control", "fail"):
                finding = replace(finding, status="warn")
            report.add(finding)  # as they come, since it takes a while
        return []

    report.run("probe", lambda: asyncio.run(relay()), "config", "sandbox")
    if live and checkup.config.hosted:
        report.run("live GitHub", partial(_probe_github, checkup), "config", "github", "github login")


def _probe_github(checkup: Checkup) -> Iterator[Finding]:
    from razzou_harness.machine.github.rules import insisted_on
    from razzou_harness.machine.github.session import Session
    from razzou_harness.machine.probe.github import try_github

    with Session() as session:
        yield from try_github(session, checkup.config, insisted_on(checkup.root))

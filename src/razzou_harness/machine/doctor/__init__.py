"""`harness doctor`: looks at what this project's driver, agents and forge need, and at nothing else.

A step is a function from a `Checkup` to its findings. To add one, name it in `examine` with what it needs.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from razzou_harness.design.problems import DesignError
from razzou_harness.errors import HarnessError
from razzou_harness.machine.doctor import host, openshell, project
from razzou_harness.machine.doctor.checkup import Checkup
from razzou_harness.machine.doctor.trial import trial
from razzou_harness.machine.findings import Finding
from razzou_harness.sandbox.driver import NeedsRepair, Unreachable


class Report:
    """Shows each finding as it comes, and remembers what has failed."""

    def __init__(self, show: Callable[[Finding], None]) -> None:
        self.findings: list[Finding] = []
        self._show = show
        self._causes: dict[str, str] = {}  # of each finding that failed or was skipped, the one that failed

    @property
    def ok(self) -> bool:
        return all(finding.status != "fail" for finding in self.findings)

    def add(self, finding: Finding) -> None:
        if finding.status == "fail":
            self._causes[finding.name] = finding.name
        self.findings.append(finding)
        self._show(finding)

    def cause(self, *names: str) -> str | None:
        return next((self._causes[name] for name in names if name in self._causes), None)

    def run(self, name: str, step: Callable[[], Iterable[Finding]], *needs: str, needed: bool = True) -> None:
        """An error ends this step alone. Unless it is `needed`, its failures are warnings."""

        def add(finding: Finding) -> None:
            self.add(replace(finding, status="warn") if finding.status == "fail" and not needed else finding)

        if cause := self.cause(*needs):
            self._causes[name] = cause
            return self.add(Finding(name, "skip", f"not tried, since {cause} failed"))
        try:
            for finding in step():
                add(finding)
        except (HarnessError, OSError) as error:
            add(_failure(name, error))


def _failure(name: str, error: Exception) -> Finding:
    if isinstance(error, Unreachable | NeedsRepair):
        return Finding(name, "fail", error.problem, error.fix)
    if isinstance(error, DesignError):
        return Finding(name, "fail", str(error), project.CORRECT_IT)
    if isinstance(error, OSError) and error.filename:
        return Finding(name, "fail", f"{error.filename}: {error.strerror}", "Correct that, and run this again.")
    # Our errors of several lines quote the other program indented, and end with the fix.
    first, *rest = str(error).split("\n")
    quoted = next((index for index, line in enumerate(rest) if not line.startswith(" ")), len(rest))
    fix = "\n".join(rest[quoted:]) or "Correct that, and run this again."
    return Finding(name, "fail", "\n".join([first, *rest[:quoted]]), fix)


def examine(checkup: Checkup, report: Report) -> None:
    def run(name: str, step: Callable[[Checkup], Iterable[Finding]], *needs: str) -> None:
        report.run(name, partial(step, checkup), *needs)

    run("git", host.git)
    run("settings", host.settings)
    run("packages", host.packages)
    if checkup.in_project:
        run("config", project.config)
        run("design", project.design, "config")
        run("trunk", project.trunk, "git")
        if not report.cause("config"):
            run("network", project.bundles)
            run("terraform", project.terraform)
        if not report.cause("config") and checkup.config.hosted:
            from razzou_harness.machine.doctor import github  # slow to import

            if checkup.config.own_ci:
                run("ci files", github.ci_files)
            run("github", github.at_github, "settings")
    else:
        report.add(Finding("project", "skip", f"{checkup.root} is not set up as one, so only the machine is checked"))

    remote = not report.cause("settings") and checkup.kind == "openshell"
    if remote:
        run("gateway", openshell.gateway)
    else:
        run("agent", host.agent, "settings", "config")
    needs_image = remote and checkup.drivers.gateway.is_local
    if remote and not needs_image:
        if checkup.repairs.build_images:
            run("docker", openshell.docker)
        run("image", openshell.remote_image, "docker", "config")
    elif needs_image or checkup.repairs.build_images:
        run("docker", openshell.docker)
        if report.findings[-1].status != "warn":  # else there is no Docker to look for it in
            run("image", openshell.image, "docker", "settings", "config")
    run("keys", host.keys, "settings", "config", "gateway")
    named = {finding.name for finding in report.findings if finding.status != "ok"}
    usable = [
        each.name for each in checkup.agents if named.isdisjoint((host.agent_label(checkup, each.name), "config"))
    ]
    run("sandbox", partial(trial, usable=usable), "settings", "gateway", *["image"] * needs_image)

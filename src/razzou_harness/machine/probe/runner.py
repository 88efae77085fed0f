"""One probe: every role's sandbox at once."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from razzou_harness.api.project import Project
from razzou_harness.design.config import Config
from razzou_harness.errors import HarnessError
from razzou_harness.machine.drivers import Drivers
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.probe.aws import AwsTries
from razzou_harness.machine.probe.nearby import set_out, try_canaries
from razzou_harness.machine.probe.outside import open_hosts, try_control, try_outside
from razzou_harness.machine.probe.policy import read_policy
from razzou_harness.machine.probe.subjects import Subject, subjects
from razzou_harness.machine.probe.surroundings import Belongings, belongings, look_around
from razzou_harness.machine.probe.targets import Targets
from razzou_harness.machine.probe.verdicts import merge
from razzou_harness.machine.probe.visitor import Visitor
from razzou_harness.machine.sandboxes.lifetime import Sandboxes, turn
from razzou_harness.machine.terraform import read_backend
from razzou_harness.network.registries import Registries, discover_registries
from razzou_harness.sandbox.driver import NeedsRepair, Unreachable
from razzou_harness.sandbox.images import image_of
from razzou_harness.text import listing, printable

_REMOTE = "the gateway is on another machine, from where no canary on this one can be reached"


async def run(project: Project, config: Config, targets: Callable[[Registries], Targets] | None) -> list[Finding]:
    """Without `targets`, nothing is sent beyond this machine."""
    drivers = Drivers(project, scope="probe")
    registries = await asyncio.to_thread(discover_registries, drivers.folders.cache)
    async with turn(drivers.folder):
        try:
            return await _Probe(project, config, drivers, targets(registries) if targets else None).run(registries)
        except HarnessError as error:
            return [_failure(error)]


class _Probe:
    def __init__(self, project: Project, config: Config, drivers: Drivers, targets: Targets | None) -> None:
        self._project, self._config, self._drivers, self._targets = project, config, drivers, targets
        kind = drivers.kind(config)
        self._openshell = kind == "openshell"
        self._remote = self._openshell and not drivers.gateway.is_local
        # On OpenShell a route sends the agent to another URL, and leaves the host itself unused.
        self._unused = {route.host for route in drivers.settings.routes if self._openshell}
        self._driver = drivers.build(kind)
        self._sandboxes = Sandboxes(self._driver, image_of(config))

    async def run(self, registries: Registries) -> list[Finding]:
        try:
            await self._sandboxes.open()
            keys = await self._driver.keys.list()
            roles = subjects(self._config, self._project.key(self._config.project.name), registries, keys)
            variables = {variable for role in roles for variable in role.variables}
            with belongings(self._private_folders(), self._drivers.folder, variables) as owner:
                async with asyncio.TaskGroup() as group:
                    tasks = {role.label: group.create_task(self._role(role, owner)) for role in roles}
        finally:
            await self._sandboxes.close()
        findings = merge({label: task.result() for label, task in tasks.items()})
        if self._config.aws and not any(role.has_aws for role in roles):
            findings.append(Finding("AWS", "skip", "the view role is not stored, so the sandboxes had no AWS"))
        if left := self._sandboxes.left:
            findings.append(Finding("clean-up", "warn", f"{listing(left)} could not be deleted", "Probe again."))
        return findings

    def _private_folders(self) -> dict[str, Path]:
        return {
            "your home folder": Path.home(),
            "the project's folder": self._project.root,
            "the keys folder": self._drivers.folders.keys,
            "the gateway's login": self._drivers.gateway.files,
        }

    async def _role(self, subject: Subject, owner: Belongings) -> list[Finding]:
        findings = [read_policy(subject.access, self._config)]  # before the probe adds to it
        async with AsyncExitStack() as stack:
            # On another machine the canaries' ports would be somebody else's.
            canaries = None if self._remote else await set_out(subject, stack)
            if subject.model_host in self._unused:
                subject.model_host = None
            if self._targets:
                open_hosts(subject, self._targets)
            try:
                visitor = Visitor(self._driver, await self._sandboxes.start("prb", subject.access))
                seen, keys = await look_around(visitor, subject, owner)
                findings += seen
                if canaries:
                    findings += await try_canaries(visitor, canaries, keys, hangs_up=self._openshell)
                elif self._targets:
                    findings.append(Finding("canaries", "skip", _REMOTE))
                else:
                    findings.append(
                        Finding("control", "fail", _REMOTE, "Use real hosts: harness doctor --probe --live")
                    )
                if self._targets:
                    findings += await self._live(visitor, subject, self._targets)
            except HarnessError as error:
                findings.append(_failure(error))
        return findings

    async def _live(self, visitor: Visitor, subject: Subject, targets: Targets) -> list[Finding]:
        config, control = self._config, await try_control(visitor, targets)
        if control.status != "ok":
            return [control, Finding("live targets", "skip", "without the control, a refusal would prove nothing")]
        findings = [control, *await try_outside(visitor, subject, config, targets, remote=self._remote)]
        if config.aws and subject.has_aws:
            terraform, root = config.terraform, self._project.root
            backend = read_backend(root / terraform.dir, terraform.backend_config) if terraform else None
            findings += await AwsTries(visitor, config.aws, targets.aws).run(backend)
        return findings


def _failure(error: HarnessError) -> Finding:
    if isinstance(error, Unreachable | NeedsRepair):
        return Finding("probe", "fail", printable(error.problem), printable(error.fix))
    return Finding("probe", "fail", printable(str(error)), "Put that right, and probe again.")

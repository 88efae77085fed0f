"""Runs init.sh and checks in a sandbox, under the tripwire."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from razzou_harness.core.records import CheckResult, Refusal
from razzou_harness.daemon import tfplan
from razzou_harness.daemon.scripts import mend_scripts
from razzou_harness.daemon.snapshots import Snapshot
from razzou_harness.design.config import TerraformConfig
from razzou_harness.design.model import Design
from razzou_harness.design.plans import TERRAFORM_PLAN, Check
from razzou_harness.git.mirror import Mirror
from razzou_harness.protect.changes import changed_parts
from razzou_harness.protect.decoding import MAX_BYTES
from razzou_harness.sandbox.driver import WORK, Driver, Process
from razzou_harness.text import listing, printable

INIT = "init.sh"
BASE = "HARNESS_BASE"
TRIPWIRE = "protected-files"
OUTPUT_CHARS = 4000


class Audience(Protocol):
    def note(self, text: str) -> None: ...

    def begin(self, step: str) -> Callable[[bytes], object] | None:
        """Gives what takes the step's output as it comes, if anything does."""

    def check(self, result: CheckResult) -> None: ...


@dataclass(frozen=True)
class Subject:
    commit: str
    base: str  # where the work that is being checked began
    design: Design
    audience: Audience | None = None
    cold: bool = False  # with no snapshot


class CheckRun:
    """Call `init` first. A failed init.sh or a tripped wire ends the run; a failed check doesn't."""

    def __init__(
        self, driver: Driver, mirror: Mirror, sandbox: str, subject: Subject, snapshot: Snapshot | None = None
    ) -> None:
        self.sandbox, self.snapshot = sandbox, snapshot
        self.results: list[CheckResult] = []
        self.protected: dict[str, str] = {}
        self.broken = False
        self.planned: bool | None = None  # None until a check needs the Terraform plan
        self._driver, self._mirror, self._subject, self._rules = driver, mirror, subject, subject.design.rules

    async def init(self) -> "CheckRun":
        found = await self._driver.scan(self.sandbox, self._rules.pattern)
        found |= (mended := await mend_scripts(self._driver, self._mirror, self.sandbox, self._subject.commit, found))
        if mended and self._subject.audience:
            self._subject.audience.note(f"Rewritten for bash, in this checkout alone: {listing(mended)}.")
        # A snapshot's virtual environment is as new to the commit as one that init.sh makes now.
        self.protected = {path: digest for path, digest in found.items() if digest != "venv"}
        if INIT in found:
            timeout = self._subject.design.config.sandbox.init_timeout_sec
            self.broken |= not await self._step(INIT, ("bash", INIT), timeout)
        return self

    async def run(self, checks: Sequence[Check]) -> None:
        for check in checks:
            await self.plan_for([check])
            if self.broken:
                return
            if (reads_plan := "tfplan" in check.needs) and not self.planned:
                self._add(tfplan.not_run(check))
            else:
                env = tfplan.ENV if reads_plan else None
                await self._step(check.id, ("bash", "-c", check.run), check.timeout_sec, env)

    async def plan_for(self, checks: Sequence[Check]) -> None:
        """Makes the Terraform plan, if one of them needs it, and once a run."""
        if self.planned is None and not self.broken and tfplan.needing(checks):
            argv = tfplan.command(self._subject.design.config.terraform or TerraformConfig())
            self.planned = await self._step(TERRAFORM_PLAN, argv, tfplan.TIMEOUT_SEC)

    async def refusals(self) -> tuple[Refusal, ...]:
        """Those of its snapshot's install too."""
        found = (*(self.snapshot.about.refusals if self.snapshot else ()), *await self._driver.refusals(self.sandbox))
        return tuple({(each.target, each.reason): each for each in found}.values())

    async def _step(self, name: str, argv: Sequence[str], timeout: int, env: Mapping[str, str] | None = None) -> bool:
        audience, env = self._subject.audience, {BASE: self._subject.base, **(env or {})}
        process = Process(argv, timeout, env, watch=audience.begin(name) if audience else None)
        end = await self._driver.exec(self.sandbox, process)
        result = CheckResult(id=name, exit=end.code, duration_ms=end.duration_ms, timed_out=end.timed_out)
        self._add(result.model_copy(update={"output": printable(end.tail)[-OUTPUT_CHARS:]}))
        if changed := await self._tripped():
            output = f"{name} changed protected files while it ran: {listing(changed)}"
            self._add(CheckResult(id=TRIPWIRE, exit=1, duration_ms=0, output=output))
            self.broken = True
        return result.passed

    def _add(self, result: CheckResult) -> None:
        if self._subject.audience:
            self._subject.audience.check(result)
        self.results.append(result.model_copy(update={"output": ""}) if result.passed else result)

    async def _tripped(self) -> list[str]:
        now = await self._driver.scan(self.sandbox, self._rules.pattern)
        different = sorted(path for path in {*now, *self.protected} if now.get(path) != self.protected.get(path))
        changed = [path for path in different if await self._matters(path, path in now)]
        self.protected = now
        return changed

    async def _matters(self, path: str, exists: bool) -> bool:
        mirror, commit = self._mirror, self._subject.commit
        if path.endswith("/"):  # a new virtual environment, which the scan doesn't enter
            committed = await mirror.files(commit, path)
            return bool(committed) and not (exists and f"{path}pyvenv.cfg" in committed)
        if self._rules.is_whole(path) or not self._rules.is_partial(path):
            return True
        new = await self._driver.get(self.sandbox, f"{WORK}/{path}", MAX_BYTES)
        (old,) = await mirror.read([f"{commit}:{path}"])
        return (exists and new is None) or bool(changed_parts(self._rules, path, old, new))

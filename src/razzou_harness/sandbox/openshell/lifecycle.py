"""A sandbox's record at the gateway: creating it, waiting until it is ready, and deleting it."""

import asyncio
import re
import time
from datetime import datetime
from typing import Literal

from razzou_harness.core.records import Caps
from razzou_harness.sandbox.driver import Inspection, NeedsRepair, SandboxError, SandboxGone
from razzou_harness.sandbox.openshell import limits
from razzou_harness.sandbox.openshell.failures import Failed
from razzou_harness.sandbox.openshell.wire import Json, Wire
from razzou_harness.text import one_line

READY_SEC = 900  # a node may have to pull the image first
DELETED_SEC = 5
_ENDED = ("ERROR", "COMPLETED", "DELETING", "ABSENT")
# Its files are still there. The gateway starts some of these again by itself, and the others when asked.
_RECOVERABLE = re.compile("GatewayUnreachable|ContainerRuntimeRestart|ContainerStopped|MainProcess")
RECOVERY_SEC = 20
_PARKED = ("STOPPED", "SUSPENDED")
_NO_IMAGE = re.compile(
    r"ImagePull|ErrImage|InvalidImage|\bimage\b.*(not found|pull|exist|present|unknown)|(pull|such).*\bimage", re.I
)
_POLICY_FIX = "Correct `network` or `aws` in harness/config.json, and commit. `harness policy` shows what was sent."


class Lifecycle:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._creates, self._changes = asyncio.Semaphore(limits.CREATES), asyncio.Semaphore(limits.CHANGES)
        self._creating: dict[str, asyncio.Task[Json]] = {}
        self._polling = 0

    def close(self) -> None:
        for task in self._creating.values():
            task.cancel()

    async def _send_create(self, name: str, request: Json) -> Json:
        """Once sent it is seen through, even for a caller that has left. Else its `delete` could overtake it."""

        def ended(task: asyncio.Task[Json]) -> None:
            self._creates.release()
            self._creating.pop(name, None)
            if not task.cancelled():
                task.exception()  # nobody may be left to hear of it

        await self._creates.acquire()
        self._creating[name] = asyncio.create_task(
            self._wire.call("CreateSandbox", request, excused=("ALREADY_EXISTS",))
        )
        self._creating[name].add_done_callback(ended)
        return await asyncio.shield(self._creating[name])

    async def _nap(self, seconds: float) -> None:
        """Longer when many wait, so that all together ask no more often than a few."""
        self._polling += 1
        try:
            await asyncio.sleep(max(seconds, self._polling / limits.POLLS_A_SECOND))
        finally:
            self._polling -= 1

    async def create(self, name: str, labels: dict[str, str], spec: Json) -> None:
        image = spec["template"]["image"]
        try:
            made = await self._send_create(name, {"name": name, "labels": labels, "spec": spec})
        except Failed as failed:
            if _NO_IMAGE.search(failed.details):
                raise self._no_image(image, failed.details) from None
            if failed.may_pass:
                raise
            raise NeedsRepair(f"The gateway refused a sandbox: {failed.details}", _POLICY_FIX) from None
        if not made and not labels.items() <= (await self._get(name)).get("metadata", {}).get("labels", {}).items():
            raise SandboxError(f"the gateway has a sandbox {name} that isn't ours")  # else a first try got through
        await self.ready(name, image)
        config = await self._wire.call("GetSandboxConfig", {"name": name}, excused=("PERMISSION_DENIED",))
        if config.get("policy_source") == "POLICY_SOURCE_GLOBAL":
            raise NeedsRepair(
                "The gateway has a global policy, which takes the place of each sandbox's own.",
                "Remove it with `openshell policy delete --global`, or use another gateway.",
            )

    async def ready(self, name: str, new_image: str | None = None) -> None:
        """Waits out a gateway's restart, and starts a sandbox that a reboot stopped. `new_image` is for a new one."""
        until, delay, hope = time.monotonic() + READY_SEC, 0.02, None
        while (phase := _phase(sandbox := await self._get(name))) != "READY":
            why = _conditions(sandbox)
            if new_image and "ConfigurationInvalid" in why:  # it would stay so for 5 minutes, and then fail
                raise NeedsRepair(f"OpenShell rejected the sandbox's policy or providers: {why}", _POLICY_FIX)
            if new_image and _NO_IMAGE.search(why) and (phase in _ENDED or re.search("Err|BackOff|Invalid", why)):
                raise self._no_image(new_image, why)
            if not new_image and (phase == "COMPLETED" or (phase == "ERROR" and _RECOVERABLE.search(why))):
                hope = hope or time.monotonic() + RECOVERY_SEC
                phase = "STOPPED" if time.monotonic() < hope else phase
            if phase in _ENDED:
                raise SandboxGone(f"sandbox {name} has ended{why and f': {why}'}")
            if time.monotonic() > until:
                state = f"{phase.lower()}{why and f' ({why})'}"
                raise SandboxError(f"sandbox {name} is still {state}. To give it up: openshell sandbox delete {name}")
            if phase in _PARKED:
                rpc = "StartSandbox" if phase == "STOPPED" else "ResumeSandbox"
                async with self._changes:
                    await self._wire.call(rpc, {"name": name}, excused=("FAILED_PRECONDITION", "NOT_FOUND"))
            await self._nap(delay := min(delay * 1.3, 1))

    async def inspect(self, name: str) -> Inspection:
        phase = _phase(sandbox := await self._get(name))
        created = sandbox.get("metadata", {}).get("created_time")
        given = sandbox.get("spec", {}).get("template", {}).get("resources", {}).get("limits", {})
        cpu, memory = (re.fullmatch(r"(\d+)(m|Mi)", str(given.get(key))) for key in ("cpu", "memory"))
        caps = Caps(cpus=int(cpu[1]) / 1000 if cpu else None, memory_mib=int(memory[1]) if memory else None)
        return Inspection(_state(phase), datetime.fromisoformat(created).timestamp() if created else None, caps)

    async def labelled(self, labels: dict[str, str]) -> list[str]:
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        sandboxes = await self._wire.pages("ListSandboxes", "sandboxes", {"label_selector": selector})
        return [sandbox["metadata"]["name"] for sandbox in sandboxes]

    async def delete(self, name: str, labels: dict[str, str]) -> None:
        """Whoever else's has the name is left alone."""
        if name in self._creating:
            await asyncio.wait([self._creating[name]])
        theirs = (await self._get(name)).get("metadata", {}).get("labels", {})
        if not labels.items() <= theirs.items():
            return
        async with self._changes:
            reply = await self._wire.call("DeleteSandbox", {"name": name, "allow_missing": True})
        if reply.get("outcome") not in ("DELETION_OUTCOME_COMPLETED", "DELETION_OUTCOME_ALREADY_ABSENT"):
            until, delay = time.monotonic() + DELETED_SEC, 0.02
            while await self._get(name) and time.monotonic() < until:  # what stays is listed, and swept again
                await self._nap(delay := delay * 1.5)

    async def _get(self, name: str) -> Json:
        return dict((await self._wire.call("GetSandbox", {"name": name}, excused=("NOT_FOUND",))).get("sandbox", {}))

    def _no_image(self, image: str, why: str) -> NeedsRepair:
        push = "" if self._wire.address.is_local else ". Then push it to a registry, and name that in sandbox.image"
        return NeedsRepair(
            f"The gateway can't get the image {image}: {why}", f"Build it: harness doctor --build-images{push}"
        )


def resources(caps: Caps) -> Json:
    """The cap on processes is the gateway's own setting."""
    wanted = {"cpu": caps.cpus and f"{round(caps.cpus * 1000)}m", "memory": caps.memory_mib and f"{caps.memory_mib}Mi"}
    return {"resources": {"limits": given}} if (given := {key: value for key, value in wanted.items() if value}) else {}


def _phase(sandbox: Json) -> str:
    return (
        str(sandbox.get("status", {}).get("phase", "UNKNOWN")).removeprefix("SANDBOX_PHASE_") if sandbox else "ABSENT"
    )


def _state(phase: str) -> Literal["starting", "running", "stopped", "ended"]:
    if phase == "READY":
        return "running"
    return "ended" if phase in _ENDED else "stopped" if phase in _PARKED else "starting"


def _conditions(sandbox: Json) -> str:
    conditions = sandbox.get("status", {}).get("conditions", ())
    said = (
        f"{each.get('reason', '')} {each.get('message', '')}"
        for each in conditions
        if each.get("status") != "True" or "Invalid" in each.get("reason", "")
    )
    return one_line("; ".join(filter(str.strip, said)), 600)

"""Sends through a short-lived process for each service, so that one that hangs holds up nothing."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from razzou_harness.core.notices import Message
from razzou_harness.design.problems import Problem
from razzou_harness.machine.notify.child import INVALID
from razzou_harness.machine.notify.services import Service

DEADLINE_SEC = 20.0


class Failure(NamedTuple):
    why: str
    invalid: bool = False  # the URL is at fault, so another try is no use


async def send(service: Service, message: Message | None) -> Failure | None:
    """With no message, the URL is only checked."""
    proxy = service.proxy.model_dump() if service.proxy else None
    job = {"url": service.url, "scheme": service.scheme, "proxy": proxy, "message": message}
    try:
        async with asyncio.timeout(DEADLINE_SEC):
            status, why = await _run(json.dumps(job))
    except TimeoutError:
        return Failure(f"the service did not answer within {DEADLINE_SEC:g} s")
    except OSError as error:
        return Failure(f"the process that sends it failed: {error.strerror or error}")
    if status == INVALID and why:
        return Failure(str(Problem(service.file, f"notify[{service.index}]", why)), invalid=True)
    return Failure(why or f"the process that sends it ended with status {status}") if status else None


async def _run(job: str) -> tuple[int, str]:
    # Only the settings name a proxy, and no login in ~/.netrc goes along unasked.
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "razzou_harness.machine.notify.child"),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        cwd="/",
        env=env | {"NETRC": os.devnull},
        start_new_session=True,  # Ctrl-C is for the daemon, which lets a message finish
    )
    assert child.stdin and child.stdout
    try:
        child.stdin.write(f"{job}\n".encode())  # and left open: the child ends when it closes
        why = await child.stdout.readline()
        return await child.wait(), why.decode(errors="replace").strip()
    finally:
        child.stdin.close()
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()

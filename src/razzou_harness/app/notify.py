"""Notifications, for the commands and the dashboard."""

import asyncio
from collections.abc import Callable

from razzou_harness.api.project import Project
from razzou_harness.core.notices import Message, inert
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.machine.notify import told
from razzou_harness.machine.notify.sending import Failure, send
from razzou_harness.machine.notify.services import EXAMPLE, Service, services_in
from razzou_harness.machine.settings import Folders, load_settings
from razzou_harness.machine.worktree import read_config


def services() -> list[str]:
    """The scheme of each service that is set."""
    return [service.scheme for service in _read()[0]]


def troubles(project: Project) -> list[str]:
    """What is wrong with the machine's settings, as far as is known without apprise."""
    try:
        found, faults = _read()
    except InvalidInput as error:
        return [str(error)]
    return faults + _failures(project, found)


def _failures(project: Project, found: list[Service]) -> list[str]:
    stored = told.read(project)
    return [
        f"The daemon's last message to {service.name} failed: {last.failure}. Try `harness notify test`."
        for service in found
        if (last := stored.get(service.mark)) and last.failure
    ]


def validate(project: Project) -> list[str]:
    """Checks the machine's settings. Gives a warning for each service whose last message failed."""
    found, faults = _read()
    results = _send_all(found, None)
    if faults := faults + [failure.why for _, failure in results if failure and failure.invalid]:
        raise InvalidInput("\n".join(faults))
    unchecked = [f"{service.name} could not be checked: {failure.why}" for service, failure in results if failure]
    return unchecked + _failures(project, found)


def send_test(project: Project, say: Callable[[str], None]) -> None:
    found, faults = _read()
    if not (found or faults):
        file, fix = Folders.find().settings_file, f'{{"notify": [{EXAMPLE}]}}'
        raise InvalidInput(f"No notifications are set. List apprise URLs in {file}, like {fix}")
    try:
        name = read_config(project.root).project.name
    except InvalidInput:  # the services are the machine's, so they can be tried anywhere
        name = inert(project.root.name, 60)
    body = "Notifications work. You will hear when something needs you, and when a plan finishes."
    results = _send_all(found, Message(f"{name}: a test of the harness", body, "info"))
    for service, failure in results:
        say(f"{service.name}: {'sent' if not failure else 'invalid' if failure.invalid else f'failed: {failure.why}'}")
    failures = [failure for _, failure in results if failure]
    if faults := faults + [failure.why for failure in failures if failure.invalid]:
        raise InvalidInput("\n".join(faults))
    if failures:
        file = Folders.find().settings_file
        raise HarnessError(f"{len(failures)} of {len(found)} failed. Check the service, and its URL in {file}.")


def _read() -> tuple[list[Service], list[str]]:
    folders = Folders.find()
    found, problems = services_in(load_settings(folders), folders)
    return found, [*map(str, problems)]


def _send_all(found: list[Service], message: Message | None) -> list[tuple[Service, Failure | None]]:
    async def together() -> list[Failure | None]:
        return await asyncio.gather(*(send(service, message) for service in found))

    return [*zip(found, asyncio.run(together()), strict=True)] if found else []

"""A server on loopback that every agent calls as it starts. So launches are counted outside the harness."""

import itertools
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from tests.support.upstream import Response, Upstream

HOST = "witness.test"
_WHO = "$HARNESS_ROLE,$HARNESS_ITEM,${HARNESS_FEATURE:-$HARNESS_SUBJECT},$HARNESS_ATTEMPT,$(git rev-parse HEAD)"
CALL = f'curl -sSf "https://{HOST}/{_WHO}"'  # prints the launch's ticket


class Launch(NamedTuple):
    role: str
    item: str
    subject: str
    attempt: str
    commit: str
    boot: int
    ticket: str


class Witness(ExitStack):
    def __init__(self):
        super().__init__()
        self.boot, self._launches, self._tickets = -1, [], itertools.count()

    @property
    def launches(self):
        return sorted(self._launches, key=lambda launch: launch.boot)

    def next_boot(self):
        """Gives its URL. Each boot has a server of its own, so a call that a reboot cut never counts for the next."""
        self.boot += 1
        return self.enter_context(Upstream(partial(self._count, self.boot))).url

    def _count(self, boot, request):
        self._launches.append(launch := Launch(*request.path[1:].split(","), boot, f"t{next(self._tickets)}"))
        return Response(body=launch.ticket.encode())

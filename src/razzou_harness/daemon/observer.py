"""Turns what the owner did in git into events. The state follows git, never what we meant to do."""

import asyncio
from collections import Counter

from razzou_harness.core.events import Event, MergeRequested
from razzou_harness.daemon.branches import Branches
from razzou_harness.daemon.clock import Clock
from razzou_harness.daemon.journal import Journal
from razzou_harness.daemon.logs import report
from razzou_harness.daemon.outages import Outages
from razzou_harness.daemon.pull_reader import PullReader
from razzou_harness.daemon.trunk import TrunkReader
from razzou_harness.forge.contract import Forge, ForgeDown, ForgeRefused
from razzou_harness.git.mirror import Mirror


class Observer:
    def __init__(self, journal: Journal, clock: Clock, forge: Forge, mirror: Mirror, trunk: TrunkReader) -> None:
        # Held while branches are read or moved, so that our own landing is never taken for the owner's push.
        self.lock = asyncio.Lock()
        self.trunk, self.outages = trunk, Outages(journal, clock)
        self._state, self._forge, self._branches = journal.state, forge, Branches(journal, forge, mirror)
        self._pulls = PullReader(journal, clock, forge.pulls, mirror) if forge.pulls else None
        # How often each plan has taken the trunk in since its merge was asked for. No request outlives the daemon.
        self.syncs = Counter[str]()
        self._read_under = ""  # the trunk's commit when the branches were last read to the end
        journal.listeners.append(self._on_event)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, MergeRequested):
            self.syncs[event.plan] = 0

    def doubt_rules(self) -> None:
        """The next look reads the trunk's rules, however lately it has."""
        if self._pulls:
            self._pulls.rules_read = None

    async def watch(self) -> None:
        async for _ in self._forge.changes():
            try:
                await self.look()
            except Exception as error:  # git was in mid-change, perhaps; the next change or nap brings another look
                report("reading the branches", error)

    async def look(self) -> None:
        """A forge that can't be read is a pause, once there is a design to go on with."""
        try:
            async with self.lock:
                await self.look_locked()
        except (ForgeDown, ForgeRefused) as error:
            if not self._state.loaded:
                raise
            self.outages.note(error)

    async def catch_up(self) -> None:
        """Under the lock. A look that failed halfway may have recorded a new trunk, and not the merge that made it."""
        if self._read_under != self._state.seen:
            await self.look_locked()

    async def look_locked(self) -> None:
        state = self._state
        heads = await self.trunk.look()
        if self._pulls:
            await self._pulls.look()
            if any(each.pull.merge for each in state.pulls.values()):  # perhaps since the branches were read
                heads = await self.trunk.look()
        await self._branches.read(heads)
        self._read_under = state.seen
        if self._pulls:
            await self._pulls.look(only_news=True)
        self.outages.note(None)

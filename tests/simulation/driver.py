"""A sandbox engine in memory. Its agents outlive every daemon."""

import asyncio
import json
import re
from contextlib import suppress

from razzou_harness.core.records import Metered
from razzou_harness.daemon import workspace
from razzou_harness.sandbox.driver import Call, Exit, SandboxError, SandboxGone, StoredKey
from razzou_harness.sandbox.guest.calls import FOLDER
from razzou_harness.sandbox.tools import WAIT_SEC
from tests.simulation import agents, project
from tests.simulation.git import blob

KEY = StoredKey("claude-sub", "api.anthropic.com", "ANTHROPIC_API_KEY")


class Box:
    def __init__(self, name, born):
        self.born = born
        self.name, self.commit, self.files, self.stored = name, None, {}, {}
        self.process, self.agent, self.output, self.calls, self.end = None, None, b"", [], None
        self.allowance, self.granted, self.metered, self.day = None, None, Metered(), None
        self.gone, self.lost, self.honest = False, False, True
        self.changed = asyncio.Event()

    @property
    def working(self):
        return bool(self.agent and not self.end)

    def wake(self):
        self.changed.set()
        self.changed = asyncio.Event()

    def say(self, line):
        self.output += f"{line}\n".encode()
        self.wake()

    def finish(self, code, timed_out=False):
        if self.working:
            self.end = Exit(code, timed_out, 1, "")
            self.agent.cancel()
        self.wake()

    def cut(self):
        """A reboot stops its agent, and both real drivers keep its files."""
        if self.working:
            self.end = Exit(137, False, 0, "", cut=True)
            self.agent.cancel()
        self.wake()

    def remove(self):
        self.gone = True
        self.finish(137)

    async def call(self, tool, **arguments):
        """Whether the harness took it."""
        self.calls.append(call := Call(f"{len(self.calls):016x}", project.encode({"tool": tool, "args": arguments})))
        self.wake()
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SEC):
                while not self.answered(call):
                    await self.changed.wait()
                return json.loads(self.answered(call))["ok"]
        return False

    def answered(self, call):
        return self.stored.get(f"{FOLDER}/replies/{call.id}")


class SimulatedKeys:
    def __init__(self, world):
        self._effect, self.stored = world.faults.effect, [KEY] * (world.chance.random() < 0.9)

    async def list(self):
        return await self._effect("gateway", "keys", self.stored.copy)


class SimulatedDriver:
    def __init__(self, world):
        self._world, self.keys, self.starts_fast = world, SimulatedKeys(world), world.chance.random() < 0.5
        self.boxes, self.deleted = {}, set()  # all that there ever were

    def existing(self):
        return [name for name in self.boxes if name not in self.deleted]

    def _on(self, name, verb, act, *, writes=False, seconds=0.02):
        def alive():
            if name not in self.boxes or self.boxes[name].gone:
                raise SandboxGone(f"{name} has ended")
            return act(self.boxes[name])

        return self._world.faults.effect("gateway", f"{verb} {name}", alive, writes=writes, seconds=seconds)

    async def ping(self):
        await self._world.faults.effect("gateway", "ping", lambda: None)

    async def open(self):
        pass

    async def close(self):
        pass

    def environment(self):
        return "simulated"

    def python(self, name):
        return "/usr/bin/python3"

    async def create(self, spec):
        def create():
            self._world.require(spec.name not in self.boxes, f"the name {spec.name} is used twice")
            self.boxes[spec.name] = Box(spec.name, self._world.loop.time())

        await self._world.faults.effect("gateway", f"create {spec.name}", create, writes=True, seconds=0.2)

    async def checkout(self, name, commit):
        def fill(box):
            self._world.mirror.need(commit)
            box.commit, box.files = commit, dict(self._world.objects.files(commit))

        await self._on(name, "checkout", fill)

    async def exec(self, name, process):
        slow = 0.4 if process.argv[0] == "bash" else 0.02
        return await self._on(name, "exec", lambda box: self._exec(box, process.argv), seconds=slow)

    def _exec(self, box, argv):
        passed = True
        match argv:
            case ("bash", "-c", command):
                passed = project.passes(command, box.files) and not self._world.faults.strikes("flaky check")
                self._world.referee.checked(box, command, passed)
            case ("sh", "-c", script, _, base, message, path, _) if script.endswith(workspace._SQUASH):
                box.stored[path] = self._world.objects.commit(box.files, [base], message).encode()
        return Exit(int(not passed), False, 1, "")

    async def allow(self, name, allowance):
        if (box := self.boxes.get(name)) and not box.agent:
            box.day = self._world.clock.now() // 86_400
        await self._on(name, "allow", lambda box: setattr(box, "allowance", allowance), writes=True)

    async def metered(self, name):
        def read():
            return Metered() if name in self.deleted else self.boxes[name].metered

        return await self._world.faults.effect("gateway", f"meter {name}", read)

    async def start(self, name, process):
        def start(box):
            if not box.agent:
                box.process = process
                self._world.referee.starting(box)
                box.agent = self._world.spawn(agents.play(self._world, box))
                self._world.loop.outside(process.timeout_sec, lambda: box.finish(143, timed_out=True))

        await self._on(name, "start", start, writes=True)

    async def follow(self, name, offset):
        told = set()

        def news(box):
            if not box.agent:
                raise SandboxError(f"{name} has no agent")
            calls = [call for call in box.calls if not (call.id in told or box.answered(call))]
            again = box.calls[-1:] if self._world.faults.strikes("duplicate") else []
            return box.output[offset:], calls + again, box.end, box.changed

        while True:
            output, calls, end, changed = await self._on(name, "follow", news)
            cut = self._world.chance.randint(0, len(output))
            offset += len(output)
            told.update(call.id for call in calls)
            for item in filter(None, (output[:cut], output[cut:], *calls, end)):
                yield item
            if end:
                return
            await changed.wait()

    async def stop(self, name):
        await self._on(name, "stop", lambda box: box.finish(143), writes=True)

    async def put(self, name, path, data, *, executable=False):
        def put(box):
            box.stored[path] = data
            box.wake()

        await self._on(name, "put", put, writes="/replies/" in path)

    async def get(self, name, path, limit):
        return await self._on(name, "get", lambda box: box.stored.get(path))

    async def scan(self, name, pattern):
        matches = re.compile(pattern).fullmatch
        return await self._on(name, "scan", lambda box: {p: blob(data) for p, data in box.files.items() if matches(p)})

    async def refusals(self, name):
        return []

    async def list(self):
        return await self._world.faults.effect("gateway", "list", self.existing)

    async def delete(self, name):
        def delete():
            if name in self.boxes and name not in self.deleted:
                self._world.referee.deleting(self.boxes[name])
                self.deleted.add(name)
                self.boxes[name].remove()

        await self._world.faults.effect("gateway", f"delete {name}", delete, writes=True, seconds=0.1)

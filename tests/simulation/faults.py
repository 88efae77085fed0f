"""What goes wrong, and the one way by which a process reaches the world."""

from razzou_harness.errors import HarnessError
from razzou_harness.forge.contract import ForgeDown
from razzou_harness.git.run import GitError
from razzou_harness.sandbox.driver import Interrupted, SandboxError, Unreachable
from tests.simulation.loop import PROCESS, stop_if_dead

# The highest chance at each opportunity. A seed leaves some out and scales the rest: with all at once, little happens.
RATES = {
    "crash at an event": 0.04,
    "crash at a write": 0.05,
    "crash at a read": 0.002,
    "crash at a file": 0.01,
    "failed call": 0.03,
    "lost reply": 0.06,
    "late reply": 0.03,
    "duplicate": 0.3,
    "flaky check": 0.1,
    "bad agent": 0.7,
}
_OUTAGES = {"gateway": lambda: Unreachable("The gateway is down.", "Start it."), "forge": lambda: ForgeDown("502")}
_FAILURES = {
    "gateway": (lambda: Interrupted("A replica ended.", "Wait."), lambda: SandboxError("A call failed.")),
    "forge": (lambda: ForgeDown("A call timed out."),),
    "git": (lambda: GitError("git failed."),),
}


class Faults:
    def __init__(self, world):
        self._world, self._chance = world, world.chance
        self._rates = {
            name: rate * self._chance.random() for name, rate in RATES.items() if self._chance.random() < 0.6
        }
        self.down = set()  # of "gateway", "forge", "disk" and "network"

    def calm(self):
        self._rates.clear()
        self.down.clear()

    def strikes(self, name):
        if struck := name in self._rates and self._chance.random() < self._rates[name]:
            self._world.counts[name] += 1
        return struck

    def may_crash(self, kind, where):
        stop_if_dead()
        if self.strikes(kind):
            self._world.note(f"CRASH {where}")
            PROCESS.get().kill()
            stop_if_dead()

    async def effect(self, place, name, act, *, writes=False, seconds=0.01):
        """`act` takes place a moment from now, whatever has become of the caller by then."""
        loop, reply = self._world.loop, self._world.loop.create_future()
        self.may_crash(kind := "crash at a write" if writes else "crash at a read", f"before {name}")

        def arrive():
            try:
                outcome = reply.set_result, self._carry_out(place, name, act, writes)
            except Exception as error:
                if not isinstance(error, HarnessError | OSError):  # of the referee, perhaps, and its caller may be dead
                    self._world.fail(error)
                outcome = reply.set_exception, error
            if self.strikes("late reply"):
                loop.outside(self._chance.uniform(0, 20), lambda: reply.done() or outcome[0](outcome[1]))
            elif not reply.done():
                outcome[0](outcome[1])

        loop.outside(seconds * self._chance.uniform(0.2, 2), arrive)
        result = await reply
        self.may_crash(kind, f"after {name}")
        return result

    def _carry_out(self, place, name, act, writes):
        if place in self.down:
            raise _OUTAGES[place]()
        if writes and place == "git" and "disk" in self.down:
            raise GitError("git failed: No space left on device")
        failed = self.strikes("failed call")
        result = None if failed else act()
        if failed or (writes and self.strikes("lost reply")):
            self._world.note(f"{name} {'fails' if failed else 'loses its reply'}")
            raise self._chance.choice(_FAILURES[place])()
        return result

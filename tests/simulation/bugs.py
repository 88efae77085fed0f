"""Bugs to plant, which show that the simulation finds them. Each is one edit to a function, made in memory."""

import inspect
import pkgutil
import textwrap

BUGS = {
    "checks-the-work-alone": (
        "daemon.judge.judge",
        "parts, attempt, made.commit, trunk if joins",
        "parts, attempt, attempt.work, trunk if joins",
    ),
    "launches-again-after-a-crash": ("core.apply._unready", '== "ready"', 'in ("ready", "running")'),
    "sweeps-live-sandboxes": ("daemon.sandboxes.Sandboxes.sweep", " - self._kept", ""),
    "forgets-reservations": ("core.spend.taken", "run.allowance_usd or 0", "0"),
    "changes-state-with-no-event": (
        "daemon.modes.set_mode",
        "parts.journal.record(ModeSet(mode=request.mode))",
        "state.mode = request.mode",
    ),
    "repeats-a-transcript": ("daemon.following.Follower.follow", "self._transcript.rewind()", "pass"),
    "keeps-quiet-about-an-escalation": ("core.needs._of_features", "yield _escalation(state, key)", "pass"),
}


def plant(name):
    where, old, new = BUGS[name]
    function = pkgutil.resolve_name(f"razzou_harness.{where}")
    source, scope = textwrap.dedent(inspect.getsource(function)), {}
    assert source.count(old) == 1, f"{where} has changed, so {name} needs another edit"
    exec(source.replace(old, new), function.__globals__, scope)
    function.__code__ = scope[function.__name__].__code__

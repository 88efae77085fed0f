"""Starts any role's agent, or adopts it, and makes out how it ended."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from razzou_harness.agents.contract import Agent, Result
from razzou_harness.core.functions import taken_by
from razzou_harness.core.records import Failure, Metered, Pause, Run, Usage
from razzou_harness.core.spend import LEAST_SHARE, REVIEWER_SHARE
from razzou_harness.daemon import launches, limits
from razzou_harness.daemon.absences import OFFLINE, Mark
from razzou_harness.daemon.calls import Calls
from razzou_harness.daemon.clock import iso
from razzou_harness.daemon.following import Follower
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.spend import renew_allowance, with_unlogged
from razzou_harness.daemon.transcript import Transcript
from razzou_harness.design.config import Player
from razzou_harness.files import write_atomically
from razzou_harness.sandbox.driver import Exit
from razzou_harness.text import printable

MOST_PAID_CUTS = 6
OUTAGE_PAUSE_SEC = 600
UNREACHED_PAUSE_SEC = (5, 15, 30, 60, 120, 300)  # for the first run in a row that can't reach its model, and so on
_NEARLY_ALL = 0.9
_OF_A_CUT = ("model_outage", "error", "silent", "no_start", "sandbox_lost")  # how a cut stream can show
_OPENINGS = {
    "error": "{} ended with an error.",
    "usage_limit": "The model's usage limit was reached.",
    "model_outage": "The model's API failed.",
    "bad_key": "The model's API refused the key.",
    "no_start": "{}'s agent ended before it printed anything.",
}
_DEADLINES = {
    "developer": "roles.developer.attemptTimeoutMinutes",
    "manager": "brakes.managerTurnMinutes",
    "reviewer": "swarm.reviewTimeoutMinutes",
    "architect": "roles.architect.turnTimeoutMinutes",
}


@dataclass(frozen=True)
class Ran:
    result: Result
    code: int
    said: str
    usage: Usage
    failure: Failure | None
    host: str | None


async def run_agent(parts: Parts, sandbox: str, agent: Agent, transcript: Transcript, calls: Calls, halt: bool) -> Ran:
    """May raise SandboxGone."""
    run, normalizer = parts.state.spend.open.get(sandbox), agent.normalizer()
    follower = Follower(parts, sandbox, normalizer, transcript, calls)
    began = _began(parts, transcript.folder)
    if taken_by(parts.state, sandbox):  # the last daemon may not have got to it
        await renew_allowance(parts, sandbox)
    await launches.start(parts, sandbox, transcript.folder)
    end = await follower.follow(halt)
    (transcript.folder / "stderr.log").write_text(end.tail, encoding="utf-8")
    result = normalizer.result(end.code, end.tail)
    metered = await parts.driver.metered(sandbox) if run else Metered()
    failure = _failure(calls.role, result, end)
    # An agent with a report had its say before anything stopped it.
    if not result.report and (failure or calls.role in ("developer", "reviewer")):
        over = _over_allowance(calls.role, *_with_calls(parts, sandbox, metered), parts.state.swarming)
        failure = over or follower.stopped_for or (failure and _witnessed(failure, metered))
        failure = failure and await _cut_off(parts, failure, metered, began, transcript.folder)
    if not (failure and failure.cause == "cut_off"):
        parts.absences.unreached = parts.absences.paid_cuts = 0
    if host := run.host if run else agent.model_host:
        limited = bool(failure and failure.cause == "usage_limit")
        limits.learn(parts, host, result, metered, limited, ended=began.time + end.duration_ms / 1000)
    usage = _usage(result, with_unlogged(parts, run, metered, result) if run else metered, run)
    return Ran(result, end.code, printable(follower.said), usage, failure, host)


def _began(parts: Parts, folder: Path) -> Mark:
    """On disk, since the next daemon may be the one to ask."""
    with suppress(FileNotFoundError, ValueError):
        return Mark.model_validate_json((folder / "began.json").read_bytes())
    mark = parts.absences.mark()
    with suppress(OSError):
        write_atomically(folder / "began.json", mark.model_dump_json().encode())
    return mark


def _usage(result: Result, metered: Metered, run: Run | None) -> Usage:
    """The meter's figures, which an agent can't lower and doesn't lose when it is stopped. A guess is no cost."""
    counts = metered if metered.input_tokens else result
    cost = metered.usd if metered.input_tokens and not metered.assumed else result.cost_usd
    model = result.model or (run.model if run else None)
    return Usage(model=model, cost_usd=cost, input_tokens=counts.input_tokens, output_tokens=counts.output_tokens)


def _failure(role: str, result: Result, end: Exit) -> Failure | None:
    who = f"The {role.title()}"
    if end.cut and not result.report:
        return Failure(cause="sandbox_lost", message=f"Its sandbox was stopped while the {role.title()} was at work.")
    if end.timed_out:
        return Failure(cause="timed_out", message=f"{who} ran past {_DEADLINES[role]}, and was stopped.")
    if result.ending == "finished":
        return None
    message = f"{_OPENINGS[result.ending].format(who)} {result.detail}"
    return Failure(cause=result.ending, message=printable(message).strip())


def _with_calls(parts: Parts, sandbox: str, metered: Metered) -> tuple[Run | None, Metered]:
    """As if what its host functions took had been its own model's."""
    run, taken = parts.state.spend.open.get(sandbox), taken_by(parts.state, sandbox)
    if run and run.allowance_usd is not None:
        run = run.model_copy(update={"allowance_usd": run.allowance_usd + taken})
    return run, metered.model_copy(update={"usd": metered.usd + taken})


def _over_allowance(role: str, run: Run | None, metered: Metered, swarming: bool) -> Failure | None:
    if not (run and run.allowance_usd and metered.exhausted):
        return None
    message = f"The {role.title()} was stopped at ${metered.usd:.2f}, by spend.{run.cap}Usd."
    # Else a runaway would have each day's cap for ever. The total cap stops for the owner anyway.
    most = _NEARLY_ALL * (REVIEWER_SHARE if role == "reviewer" else 1)
    whole_day = run.cap == "day" and run.cap_usd and run.allowance_usd >= run.cap_usd * most
    # It isn't the attempt's fault that little was left, unless it only says so.
    free = run.cap != "attempt" and not whole_day and metered.usd >= run.allowance_usd / 2
    # Nor may two runaways have half of it each.
    divided = swarming and role == "developer" and run.cap == "day" and run.cap_usd
    if free and divided and run.allowance_usd >= divided * LEAST_SHARE * _NEARLY_ALL:
        return Failure(cause="over_share", message=f"{message} That was its share, beside the other Developers.")
    return Failure(cause="spend_cap" if free else "over_budget", message=message)


def _witnessed(failure: Failure, metered: Metered) -> Failure:
    """What the proxy saw goes before what the CLI made of it."""
    if metered.last_answer == "usage_limit" and failure.cause in ("usage_limit", "model_outage", "error"):
        message = failure.message if failure.cause == "usage_limit" else _OPENINGS["usage_limit"]
        return Failure(cause="usage_limit", message=message, witnessed=True)
    seen = metered.last_answer == "overloaded" and failure.cause == "model_outage"
    return failure.model_copy(update={"witnessed": seen})


async def _cut_off(parts: Parts, failure: Failure, metered: Metered, began: Mark, folder: Path) -> Failure:
    """Only on the word of the host or the proxy, never on the agent's."""
    absences = parts.absences
    if failure.cause == "timed_out":
        # A sandbox on another machine runs on, with nobody to answer its calls, while this one sleeps.
        with suppress(OSError, ValueError):
            allowed = json.loads((folder / "launch.json").read_bytes())["timeout_sec"]
            if await absences.since(began) == "slept" and absences.awake_since(began) < allowed:
                return Failure(cause="cut_off", message="Its deadline passed while the machine slept.", witnessed=True)
    if failure.witnessed or failure.cause not in _OF_A_CUT:
        return failure
    if absence := await absences.since(began):
        absences.unreached, why = 0, f"The machine {absence} while the agent was at work."
    elif metered.last_answer == "unreachable":
        absences.unreached, why = absences.unreached + 1, "The connection to the model's API failed."
        absences.paid_cuts += bool(metered.input_tokens)
    else:
        return failure
    return Failure(cause="cut_off", message=f"{why} {failure.message}", witnessed=True)


def pause_for(parts: Parts, players: list[Player], host: str | None, failure: Failure) -> Pause | None:
    match failure.cause:
        case "no_start":
            return Pause(reason="no_start", message=failure.message)
        case "bad_key":
            return Pause(reason="bad_key", message=failure.message, command=f"harness keys set {host}")
        case "usage_limit":
            following = limits.next_player(parts, players) if players else None
            return following if isinstance(following, Pause) else None
        case "model_outage":
            return _outage(parts, failure, OUTAGE_PAUSE_SEC)
        case "cut_off" if parts.absences.offline:
            return OFFLINE
        case "cut_off" if parts.absences.paid_cuts >= MOST_PAID_CUTS:
            parts.absences.paid_cuts = 0
            why = f"The model's stream broke in {MOST_PAID_CUTS} runs in a row, and each cost money."
            return Pause(reason="model_outage", message=f"{why} Look at your network or proxy.\n{failure.message}")
        case "cut_off" if times := parts.absences.unreached:
            return _outage(parts, failure, UNREACHED_PAUSE_SEC[:times][-1])
    return None


def _outage(parts: Parts, failure: Failure, seconds: float) -> Pause:
    until = parts.clock.now() + seconds
    message = f"{failure.message}\nWork goes on at {iso(until, 'seconds')}, or at `harness resume`."
    return Pause(reason="model_outage", message=message, until=until)

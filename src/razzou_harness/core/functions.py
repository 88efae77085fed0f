"""Calls of host functions: their record, what they spend, and the pieces of work that they mark."""

from razzou_harness.core import events as e
from razzou_harness.core.records import Run
from razzou_harness.core.state import PaidCall, State

OWNER = "owner"  # as a caller; any other is a sandbox
NO_SANDBOX = "call-"  # begins the name of a run that is one request of the host's


class Called(e.Event, name="function.called"):
    id: str
    function: str
    role: str
    subject: str
    arguments: str  # the start of their JSON


class Returned(e.Event, name="function.returned"):
    id: str
    function: str
    duration_ms: int
    error: str | None = None


class CallRefused(e.Event, name="function.refused"):
    """Before its handler ran."""

    function: str
    role: str
    subject: str
    error: str


class Reserved(e.Event, name="function.reserved"):
    """For a model. Where the caller has an allowance, it comes out of that."""

    sandbox: str
    caller: str
    run: Run


class Released(e.Event, name="function.released"):
    """Its call is over, and what it spent is still to be settled."""

    sandbox: str


class PipelineStarted(e.Event, name="pipeline.started"):
    caller: str
    name: str
    subject: str
    time: float
    spent_usd: float  # by its caller, until then


class PipelineDone(e.Event, name="pipeline.done"):
    caller: str
    name: str
    subject: str
    summary: str
    seconds: float
    usd: float


EVENTS = (Called, Returned, CallRefused, Reserved, Released, PipelineStarted, PipelineDone)


def apply(state: State, event: e.Event) -> None:
    """Before `spend.apply`, which forgets a run that is settled."""
    spend = state.spend
    match event:
        case Reserved():
            _forget_callers(state)
            spend.open[event.sandbox], spend.calls[event.sandbox] = event.run, PaidCall(event.caller)
            _lend(state, event.caller, event.run.allowance_usd or 0)
        case Released() if event.sandbox in spend.calls:
            spend.calls[event.sandbox].live = False
        case e.DaemonStarted():
            for each in spend.calls.values():
                each.live = False
        case e.RunSettled() if call := spend.calls.pop(event.sandbox, None):
            spend.drawn[call.caller] = spend.drawn.get(call.caller, 0) + event.metered.usd
            _lend(state, call.caller, event.metered.usd - (event.run.allowance_usd or 0))
        case PipelineStarted():
            _forget_callers(state)
            state.pipelines.setdefault(event.caller, {})[event.name] = (event.time, event.spent_usd)
        case PipelineDone():
            del state.pipelines[event.caller][event.name]


def _lend(state: State, caller: str, usd: float) -> None:
    if (run := state.spend.open.get(caller)) and run.allowance_usd is not None:
        state.spend.open[caller] = run.model_copy(update={"allowance_usd": max(run.allowance_usd - usd, 0)})


def _forget_callers(state: State) -> None:
    there = {OWNER, *state.at_work()}
    state.spend.drawn = {caller: usd for caller, usd in state.spend.drawn.items() if caller in there}
    state.pipelines = {caller: begun for caller, begun in state.pipelines.items() if caller in there}


def taken_by(state: State, caller: str) -> float:
    """What its calls have spent or hold."""
    held = (
        state.spend.open[name].allowance_usd or 0 for name, each in state.spend.calls.items() if each.caller == caller
    )
    return state.spend.drawn.get(caller, 0) + sum(held)

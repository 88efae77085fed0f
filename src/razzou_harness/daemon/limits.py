"""Usage limits and the ceiling: what a run has learned of them, and the pause when every player must wait."""

from razzou_harness.agents.contract import Result, agent_of
from razzou_harness.core import players
from razzou_harness.core.events import AccountReported
from razzou_harness.core.records import Account, Metered, Pause
from razzou_harness.daemon.clock import iso
from razzou_harness.daemon.parts import Parts
from razzou_harness.design.config import Player

UNKNOWN_RESET_SEC = 3600
LONGEST_RESET_SEC = 8 * 24 * 3600


def next_player(parts: Parts, among: list[Player]) -> Player | Pause:
    agents = parts.sandboxes.agents
    chosen = players.choose(parts.state, among, parts.clock.now(), lambda each: agent_of(agents, each).model_host)
    if isinstance(chosen, Player):
        return chosen
    ceiling = parts.state.design.config.swarm.usage_ceiling_percent
    what = "its limit" if chosen.reason == "usage_limit" else f"swarm.usageCeilingPercent ({ceiling})"
    message = (
        f"Your usage at {chosen.host} has reached {what}.\n"
        f"Work goes on at {iso(chosen.until, 'seconds')}, or at `harness resume`."
    )
    return Pause(reason=chosen.reason, message=message, until=chosen.until)


def learn(parts: Parts, host: str, result: Result, metered: Metered, limited: bool, ended: float) -> None:
    """The run may have `ended` long ago, while the daemon was down."""
    now = parts.clock.now()
    ended = min(ended, now)

    def believed(moment: float | None) -> float | None:
        return moment if moment and moment < now + LONGEST_RESET_SEC else None

    reset = believed(metered.resets_at) or believed(result.resets_at)
    until = max(reset, ended) + players.PAST_RESET_SEC if reset else ended + UNKNOWN_RESET_SEC
    windows = [
        window.model_copy(update={"resets_at": believed(window.resets_at) or ended + UNKNOWN_RESET_SEC})
        for window in result.windows
    ]
    if limited or windows:
        account = Account(limited_until=until if limited else None, windows=tuple(windows))
        parts.journal.record(AccountReported(host=host, account=_with_what_holds(parts, host, account)))


def _with_what_holds(parts: Parts, host: str, new: Account) -> Account:
    """No run starts while a limit or the ceiling holds. So one that reports less began earlier, and its news is old."""
    old, now = parts.state.accounts.get(host, Account()), parts.clock.now()
    ceiling, windows = parts.state.design.config.swarm.usage_ceiling_percent, {each.name: each for each in new.windows}
    for window in old.windows:
        holds = ceiling and window.percent >= ceiling and (window.resets_at or 0) > now
        if holds and window.percent > windows.setdefault(window.name, window).percent:
            windows[window.name] = window
    until = max((each for each in (old.limited_until, new.limited_until) if each and each > now), default=None)
    return Account(limited_until=until, windows=tuple(windows.values()))

"""Who merges a finished plan: the daemon, or the owner, and why."""

from typing import Literal, NamedTuple

from razzou_harness.core.pulls.estimate import estimate, touches_infra
from razzou_harness.core.records import Candidate
from razzou_harness.core.reviews.outcome import outcome
from razzou_harness.core.rounds import REVIEWERS
from razzou_harness.core.state import State, plan_of
from razzou_harness.text import listing


class Ruling(NamedTuple):
    # `forge`: its news is awaited. `team`: the Manager or a reviewer has it, and says so if that takes the owner.
    turn: Literal["daemon", "owner", "forge", "team"]
    reason: str = ""
    command: str = ""  # if something is wrong, what repairs it; otherwise the owner only has to merge


def ruling(state: State, name: str) -> Ruling:
    """Of a validated plan, which on a forge is also green. It merges only with the trunk in it, and under no pause."""
    plan = state.plans[name]
    if not state.swarming:
        return Ruling("owner")
    if state.managed and plan.summary is None:
        return Ruling("team", "The Manager has yet to submit it.")
    if (reviews := outcome(state, name)).state != "passed":
        return Ruling("team", reviews.reason)
    if state.hosted and not state.design.config.own_ci:
        return Ruling("owner", "With github.manage off the harness merges nothing.")
    if not state.hosted:
        if others := _foreign_statuses(state):
            return Ruling("owner", f"swarm.requiredStatuses names {listing(others)}, which nothing posts locally.")
        return table(state, name)
    found = statuses(state, name) or table(state, name)
    return (found.turn == "daemon" and _obstacle(state, name)) or found


def stands(state: State, candidate: Candidate) -> bool:
    """The owner may have paused, cancelled or switched since the daemon decided on a merge, as after a crash."""
    name = candidate.plan
    if not candidate.unasked or state.plans[name].merge_requested:
        return True
    return not state.halted and state.built(name) and ruling(state, name).turn == "daemon"


def table(state: State, name: str) -> Ruling:
    """Who may merge it, by what it changes, `swarm.merge` and the owner's switches."""
    plan, rules = state.plans[name], state.design.config.swarm.merge
    if plan.protected:
        return Ruling("owner", "Only you merge a change to protected files.")
    if left_out := [key for key in state.design.features_of(name) if key in state.dropped and not state.fix(key)]:
        return Ruling("owner", f"It lacks {listing(left_out)}. What is cancelled can't be taken up after the merge.")
    if not plan.repair and (removed := _removed(state, name)):
        return Ruling("owner", f"It was built with {listing(removed)}, which the design no longer has.")
    if plan.undone and not plan.repair:
        return Ruling("owner", "You undid its merge, so the daemon doesn't repeat that.")
    if plan.repair and state.switches.fix_merges == "owner":
        return Ruling("owner", "Your switch fix-merges leaves it to you.")
    if not touches_infra(state, name):
        return Ruling("daemon") if rules.code == "daemon" else Ruling("owner", "swarm.merge.code leaves it to you.")
    cost, ceiling = estimate(state, name), rules.infra_monthly_usd_ceiling
    if cost.state == "awaited":
        return Ruling("forge", f"It waits for its cost estimate: {cost.why}.")
    if cost.usd is not None and ceiling is not None:
        limit = f"swarm.merge.infraMonthlyUsdCeiling (${ceiling:,.2f})"
        if cost.usd > ceiling:
            return Ruling("owner", f"It would add ${cost.usd:,.2f} a month, which is over {limit}.")
        return Ruling("daemon", f"It is within {limit}.")
    if state.switches.infra_merges == "daemon":
        return Ruling("daemon", "Your switch infra-merges allows it.")
    lacks = "there is no ceiling" if ceiling is None else f"has no cost estimate: {cost.why}"
    return Ruling("owner", f"It changes infrastructure, and {lacks}. Your switch infra-merges leaves that to you.")


def _removed(state: State, name: str) -> list[str]:
    """Features that left the design after they had landed. No check covers their work any more."""
    gone = sorted(key for key in state.features.keys() - state.design.features.keys() if plan_of(key) == name)
    return [key for key in gone if state.features[key].commit and not state.fix(key)]


def _foreign_statuses(state: State) -> list[str]:
    return [each for each in state.design.config.swarm.required_statuses if each not in REVIEWERS]


def statuses(state: State, name: str) -> Ruling | None:
    """What the required statuses of other programs lack. The reviewers' own are known before the forge shows them."""
    pull, head = state.pulls[name], state.plans[name].head
    wanted = _foreign_statuses(state)
    extras, look = pull.extras_of(head), pull.open_command
    found = [job for job in extras.jobs if job.name in wanted]
    if failed := [job.name for job in found if job.state not in ("passed", "pending")]:
        return Ruling("owner", f"{listing(failed)}, which swarm.requiredStatuses names, didn't pass.", look)
    missing = [each for each in wanted if each not in {job.name for job in found}]
    if missing and extras.late:
        return Ruling("owner", f"Nothing has posted {listing(missing)}, which swarm.requiredStatuses names.", look)
    awaited = [*missing, *(job.name for job in found if job.state == "pending")]
    return Ruling("forge", f"It waits for {listing(awaited)}.") if awaited else None


def _obstacle(state: State, name: str) -> Ruling | None:
    """To a pull request that the table gives to the daemon."""
    pull, plan = state.pulls[name], state.plans[name]
    if people := [each.reviewer for each in pull.pull.objections]:
        reason = f"The changes that {listing(people)} asked for await an approval or a dismissal."
        return Ruling("owner", reason, pull.open_command)
    if state.rules is None:
        return Ruling("forge", "The trunk's rules are being read.")
    if state.rules.problem:
        reason = f"The daemon merges it once {state.branch} has Swarm's rules, or `harness merge {name}` does now."
        return Ruling("owner", reason, state.rules.command)
    if plan.refused and plan.refused == plan.head:
        return Ruling("owner", f"{plan.refusal}\nSee to that, and resume.", "harness resume")
    return None

"""What a plan's head would add to the monthly bill, by the CI job `cost`."""

from typing import Literal, NamedTuple

from razzou_harness.core.records import Job
from razzou_harness.core.state import State

JOB = "cost"


class Estimate(NamedTuple):
    state: Literal["known", "awaited", "none"]
    usd: float | None = None  # if known: the change in dollars a month, which may be negative
    why: str = ""  # otherwise, as a clause: "the job cost is still running"


def touches_infra(state: State, plan: str) -> bool:
    """It has an infra feature, or its head changes anything under `iac/`. The second is known once it is validated."""
    return state.design.plans[plan].kind != "CODE" or bool(state.plans[plan].infra)


def _why_unpriced(state: State, plan: str) -> str | None:
    config = state.design.config
    if not (config.own_ci and config.terraform):
        return "only the harness's own CI for Terraform makes one"
    if not touches_infra(state, plan):
        return "it changes no infrastructure"
    return None if state.swarming or config.swarm.reviewers_in_manual else "the mode is manual"


def _job(state: State, plan: str) -> Job | None:
    jobs = state.pulls[plan].extras_of(state.plans[plan].head).jobs if plan in state.pulls else ()
    return next((job for job in jobs if job.name == JOB and job.native), None)


def unread(state: State, plan: str) -> Job | None:
    """The successful run on this head whose artifact is still to be fetched."""
    job = None if _why_unpriced(state, plan) else _job(state, plan)
    if not job or job.state != "passed":
        return None
    read = state.pulls[plan].pricing
    return None if read and (read.commit, read.job) == (state.plans[plan].head, job.id) else job


def too_dear(state: State, plan: str) -> float | None:
    """This head's last figure, if it is over the ceiling. A later run that gives none doesn't take that back."""
    read, ceiling = state.pulls[plan].pricing, state.design.config.swarm.merge.infra_monthly_usd_ceiling
    usd = read.usd if read and read.commit == state.plans[plan].head else None
    return usd if usd is not None and ceiling is not None and usd > ceiling else None


def estimate(state: State, plan: str) -> Estimate:
    """Of this very head. One that is `awaited` ends by itself, with an event, once CI is green."""
    if why := _why_unpriced(state, plan):
        return Estimate("none", why=why)
    pull, job = state.pulls.get(plan), _job(state, plan)
    if not (pull and job):
        late = pull and pull.extras_of(state.plans[plan].head).late
        return Estimate("none" if late else "awaited", why=f"the job {JOB} hasn't begun")
    if job.state == "pending" or unread(state, plan):
        return Estimate("awaited", why=f"the job {JOB} is still running")
    if (usd := too_dear(state, plan)) is not None:
        return Estimate("known", usd)
    if job.state != "passed" or not pull.pricing:
        return Estimate("none", why=f"the job {JOB} {'failed' if job.state == 'failed' else f'was {job.state}'}")
    return Estimate("none" if pull.pricing.usd is None else "known", pull.pricing.usd, pull.pricing.why)

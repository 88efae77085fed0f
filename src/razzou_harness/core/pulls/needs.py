"""What a pull request needs of the owner."""

from razzou_harness.core import rounds
from razzou_harness.core.pulls.steps import closed, green, ready, why_not_green
from razzou_harness.core.state import State
from razzou_harness.core.team.records import Submission


def _merging(state: State, name: str, what: str) -> str:
    """The command. In a team's repository the harness merges nothing."""
    return f"harness merge {what}" if state.design.config.own_ci else state.pulls[name].open_command


def of_plan(state: State, name: str) -> tuple[str, str, str] | None:
    """Of a validated plan: the need's kind, its message and its command."""
    if not (pull := state.pulls.get(name)) or closed(state, name):
        return None
    url, ci = pull.pull.url, pull.ci_of(state.plans[name].head)
    if rounds.unheard(state, name):
        message = f"A review asks for changes to {url} again, and its fix rounds are used up. Resume for more."
        return "hold", message, "harness resume"
    if ready(state, name):
        what = f"The fix for {name}" if state.plans[name].repair else name
        ran = "CI has passed" if ci.state == "passed" else "No CI has run"
        return "merge", f"{what} is built and checked. {ran} on its pull request: {url}", _merging(state, name, name)
    return ("hold", why_not_green(state, name, ci.commit), "harness doctor") if ci.state == "absent" else None


def of_design(state: State, name: str, submission: Submission) -> tuple[str, str, str] | None:
    if not (pull := state.pulls.get(name)):
        return None
    tell = f'harness message --architect {name} "<what to do>"'
    if pull.conflicts:
        return "hold", f"The design of {name} conflicts with {state.branch}: {pull.pull.url}", tell
    if rounds.unheard(state, name):
        return "hold", f"The Architect has had five reviews of {pull.pull.url}, and gets no more by itself.", tell
    if green(state, name, submission.commit):
        message = "\n".join([f"The design of {name} is in the pull request {pull.pull.url}", *submission.findings])
        return "design", message, _merging(state, name, submission.branch)
    if (ci := pull.ci_of(submission.commit)).state == "pending":
        return None
    return "hold", why_not_green(state, name, ci.commit), tell if ci.state == "failed" else "harness doctor"

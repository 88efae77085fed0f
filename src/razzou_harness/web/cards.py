"""A card for each need. The daemon names the command that meets it, and the card only offers that as a form."""

from typing import NamedTuple

from razzou_harness.api import requests
from razzou_harness.api.reader import Json
from razzou_harness.api.requests import Request
from razzou_harness.text import listing
from razzou_harness.web.history import Attempt, History

_HEADINGS = {
    "pause": "Paused",
    "error": "Something keeps failing",
    "proposal": "A proposal for {}",
    "design": "The design of {} is ready",
    "closed": "The design of {} needs a next step",
    "escalation": "{} is stuck",
    "rules": "The rules of {} aren't Swarm's",
    "merge": "{} is ready to merge",
}


class Form(NamedTuple):
    label: str
    request: Request
    field: str = ""  # of the request, which the owner types
    prompt: str = ""
    optional: bool = False
    confirm: str = ""


class Card(NamedTuple):
    need: Json
    heading: str
    forms: list[Form]  # the first is the daemon's suggestion, if a form can do that
    others: list[Form]
    text: str  # the harness's
    said: str = ""  # an agent's, or the design's, in Markdown
    diff: str = ""
    version: str = ""  # of what a yes would agree to
    output: str = ""  # of a check that failed
    transcript: str = ""  # that shows what went wrong


def card(history: History, need: Json) -> Card:
    kind, subject, status = need["kind"], need["subject"], history.status
    heading = _HEADINGS.get(kind, "{} waits for you").format(subject)
    found = Card(need, heading, [*filter(None, [_suggested(status, need)])], [], need["message"])
    match kind:
        case "question":
            asked = history.questions[subject]
            about = f" about {about}" if (about := asked["feature"] or asked["module"]) else ""
            return found._replace(heading=f"The {asked['sender'].title()} asks{about}", text="", said=asked["text"])
        case "proposal":
            version = status["modules"][subject]["proposals"]
            said = history.proposals.get((subject, version), "")
            return found._replace(others=[_tell(subject)], text="", said=said, version=str(version))
        case "design":
            design = status["modules"][subject]["design"]
            shown = {"said": design["summary"], "diff": f"design/{design['branch']}", "version": design["commit"]}
            return found._replace(others=[_tell(subject)], text="\n".join(design["findings"]), **shown)
        case "gate" | "task":
            action = status["actions"][subject]
            rest = need["message"].removeprefix(f"{subject}: {action['title']}\n{action['instructions']}".strip())
            held = [key for key in status["features"] if subject in history.gates_of(key)]
            text = f"It holds up {listing(held)}." * bool(held) + rest
            return found._replace(heading=action["title"], said=action["instructions"], text=text.strip())
        case "escalation":
            return _escalation(found._replace(others=[cancel(subject)]), history.latest(subject))
        case "pause" if subject == "owner":
            return found._replace(text="You paused it. Nothing new starts, and agents that are at work finish.")
        case "error" | "pause":
            failed = (name for name, turn in reversed(history.turns.items()) if _is_about(turn, subject))
            return found._replace(transcript=next(failed, ""))
        case "merge" | "review" | "hold" if (plan := status["plans"].get(subject)) and plan["head"]:
            summary = plan["summary"] if kind == "merge" and plan["summary"] else ""
            others = [] if plan["merge"] else [revise(subject)]
            if kind == "review" and f"`harness merge {subject}`" in need["message"]:
                sure = f"Merge {subject} without its reviewers' approval?"
                others.append(Form("Merge anyway", requests.Merge(subject), confirm=sure))
            others = [form for form in others if form.request not in [each.request for each in found.forms]]
            text = need["message"].removesuffix(summary).strip()
            return found._replace(others=others, text=text, said=summary, diff=f"plan/{subject}", version=plan["head"])
    return found


def _is_about(turn: Json, subject: str) -> bool:
    """`subject` is a module, for its Architect, or the pause that a Manager causes."""
    return bool(subject == (turn["item"]["subject"] if turn["role"] == "architect" else turn["role"]))


def _escalation(found: Card, attempt: Attempt | None) -> Card:
    """In place of the message's advice for a terminal, what that would show."""
    if not (found.forms and attempt and attempt.agent and attempt.failure):
        return found
    text = found.text.partition("\n")[0] + f" The last one: {attempt.failure['message']}"
    output = next((check["output"] for check in attempt.failure["results"]), "")
    end = "\n".join(output.strip().split("\n")[-8:])
    return found._replace(text=text, output=end, transcript=f"{attempt.feature}/{attempt.number}")


def _suggested(status: Json, need: Json) -> Form | None:
    subject = need["subject"]
    match need["command"].split():
        case ["harness", "resume"]:
            return Form("Resume", requests.Resume())
        case ["harness", "answer", *_]:
            return Form("Answer", requests.Answer(subject, ""), "text", "Your answer")
        case ["harness", "accept", _, version]:
            return Form(f"Accept {version}", requests.Accept(subject, int(version[1:])))
        case ["harness", "merge", what]:
            design = status["modules"][subject]["design"] if need["kind"] == "design" else None
            return Form(f"Merge into {status['trunk']['branch']}", requests.Merge(what, design and design["commit"]))
        case ["harness", "retry", what]:
            return Form("Retry", requests.Retry(what), "note", "A note for the Developer (optional)", optional=True)
        case ["harness", "done", what]:
            return Form("I have done it", requests.Done(what))
        case ["harness", "revise", *_]:
            return revise(subject)
        case ["harness", "message", "--architect", *_]:
            return _tell(subject)
    return None


def _tell(module: str) -> Form:
    return Form("Ask for a change", requests.Message("", module), "text", "What should the Architect change?")


def revise(plan: str) -> Form:
    return Form("Ask for a revision", requests.Revise(plan, ""), "note", "What should be different?")


def cancel(subject: str) -> Form:
    sure = f"Cancel {subject}, and whatever depends on it? Its work is kept."
    return Form(
        f"Cancel the {('module', 'plan', 'feature')[min(subject.count('/'), 2)]}",
        requests.Cancel(subject),
        confirm=sure,
    )

"""The Manager's and the Architects' doings in plain words."""

from collections.abc import Iterator

from razzou_harness.api.reader import Json
from razzou_harness.text import one_line, printable

_DOING = {
    "question": "answers the Developer of {subject}",
    "review": "reviews {subject}",
    "failed": "looks at why {subject} failed",
    "used_up": "looks at {subject}, whose attempts are used up",
    "plan_failed": "looks at why the branch of {subject} fails",
    "conflict": "looks at how to merge the trunk into {subject}",
    "ci_failed": "looks at why the CI of {subject} fails",
    "deploy_failed": "looks at why the deployment of {subject} failed",
    "verify_failed": "looks at why the post-deploy checks of {subject} fail",
    "plan_ready": "looks over the finished plan {subject}",
    "security": "reviews {subject}",
    "cost": "reviews {subject}",
    "message": "reads its messages",
    "design": "is at work",
}
_PHASES = {
    "designing": "designing",
    "proposed": "proposal v{proposals} is made",
    "decomposing": "writing the design of v{accepted}",
    "in_review": "its design waits for you",
    "frozen": "designed",
    "cancelled": "cancelled",
}
_STANDINGS = {"blocked": "blocks", "nobody": "has nobody to do it", "failed": "gave no verdict"}
_SHORT = 200


def who(role: str, module: str = "") -> str:
    return (
        f"the {role}"
        if role in ("owner", "harness")
        else f"the {role.title()}" + f" of {module}" * (role == "architect")
    )


def _upper(text: str) -> str:
    return text[:1].upper() + text[1:]


def _player(item: Json) -> str:
    if item["kind"] in ("security", "cost"):
        return f"The {item['kind']} reviewer"
    return _upper(who("architect" if item["kind"] == "design" else "manager", item["subject"]))


def doing(item: Json) -> str:
    """For an item, or a turn of the status."""
    return f"{_player(item)} {_DOING.get(item['kind'], 'is at work').format(**item)}."


def quotation(text: str, most: int = 12) -> str:
    """No line of it starts like one of ours."""
    lines = printable(text).strip().split("\n")
    return "\n".join([*(f"| {line[:2000]}" for line in lines[:most]), *["| ..."] * (len(lines) > most)])


def team_line(event: Json) -> str | None:
    """What the owner is asked comes as a need, and so has no line here."""
    feature, module, text = event.get("feature"), event.get("module"), one_line(event.get("text", ""), _SHORT)
    match event["type"]:
        case "turn.started":
            return doing(event["item"])
        case "turn.ended":
            return _turn_ended(event)
        case "developer.asked":
            return f"{feature}: the Developer asks the Manager: {text}"
        case "developer.answered":
            return f"{feature}: the Manager answers: {text}" if text else f"{feature}: no answer came in time."
        case "attempt.aborted":
            return f"{feature} attempt {event['attempt']}: the Manager stops it: {one_line(event['reason'], _SHORT)}"
        case "attempt.approved" if event["reviewer"] != "none":
            remark = one_line(event.get("note", ""), _SHORT)
            return f"{feature} attempt {event['attempt']}: the Manager accepts it{f': {remark}' if remark else '.'}"
        case "feature.guided":
            return f"{feature}: the Manager guides the next attempt: {one_line(event['guidance'], _SHORT)}"
        case "status.posted" if event["status"]["state"] != "pending":
            return f"{event['subject']}: posted harness/{event['reviewer']}. {event['status']['text']}."
        case "plan.submitted":
            return f"{event['plan']}: the Manager submits it."
        case "question.asked" if (question := event["question"])["to"] != "owner":
            asked = who("architect", question["module"])
            return f"The Manager asks {asked} ({question['id']}): {one_line(question['text'], _SHORT)}"
        case "question.answered":
            return f"{event['id']} is answered: {text}"
        case "note.sent":
            note = event["note"]
            sender = who(note["sender"], note["module"])
            reader = "itself" if note["to"] == note["sender"] else who(note["to"], note["module"])
            return f"{_upper(sender)} writes to {reader}: {one_line(note['text'], _SHORT)}"
        case "order.suggested":
            return f"The Manager has put what needs you in order: {one_line(event['summary'], _SHORT)}"
        case "module.created":
            return f"{module}: a new module: {one_line(event['title'], _SHORT)}"
        case "hours.set":
            hours = "no limit" if event["hours"] is None else f"{event['hours']:g} h"
            return f"{module}: your hours for its owner actions: {hours}."
        case "proposal.submitted":
            return f"{module}: the Architect has made proposal v{event['version']}."
        case "proposal.accepted":
            return f"{module}: proposal v{event['version']} is accepted."
        case "design.submitted":
            submission = event["submission"]
            what = "a correction to merged plans" if submission["kind"] == "locked" else "its design"
            summary = quotation(submission["summary"])
            return f"{module}: the Architect submits {what}, on {submission['branch']}.\n{summary}"
        case "design.moved" if event.get("ours"):
            return f"{module}: brought the lock of its design up to date, in {event['commit'][:12]}."
        case "design.moved":
            return f"{module}: took over your commits to its design, up to {event['commit'][:12]}."
        case "design.closed":
            return f"{module}: its design was turned down, unmerged."
        case "design.merged":
            return f"{module}: its design is merged as {event['commit'][:12]}."
    return None


def _turn_ended(event: Json) -> str | None:
    item, failure = event["item"], event["failure"]
    if event["pause"] and event["pause"]["until"]:
        return f"Paused: {event['pause']['message']}"
    if failure:
        return f"{_player(item)} ended its turn early: {one_line(failure['message'], _SHORT)}"
    if verdict := event.get("verdict"):
        head = f"{item['subject']}: the {item['kind']} reviewer {'BLOCKS' if verdict['blocks'] else 'passes'}"
        lines = _findings(verdict["findings"])
        return "\n".join([f"{head} {item['version'][:12]}: {one_line(verdict['summary'], _SHORT)}", *lines])
    if item["kind"] == "message" and event["said"].strip():  # the only reply that the owner gets
        return f"The Manager replies:\n{quotation(event['said'], 40)}"
    return None


def _findings(findings: list[Json], most: int = 5) -> Iterator[str]:
    for each in findings[:most]:
        place = ":".join(str(part) for part in (each["file"], each["line"]) if part) if each["file"] else ""
        yield f"| {each['severity']}: {one_line(each['title'], _SHORT)}  {one_line(place, _SHORT)}".rstrip()
    if len(findings) > most:
        yield f"| And {len(findings) - most} more."


def review_lines(plan: Json) -> Iterator[str]:
    for reviewer, review in plan.get("reviews", {}).items():
        said = f": {one_line(review['summary'], _SHORT)}" if review["summary"] else ""
        yield f"  {reviewer} review {_STANDINGS.get(review['state'], review['state'])}{said}"
        yield from (f"    {line}" for line in _findings(review["findings"]))


def module_line(name: str, module: Json) -> str:
    phase = _PHASES[module["state"]].format(**module)
    return f"{name}  {phase}  {one_line(module['title'] or '', 70)}".rstrip()


def turn_lines(status: Json) -> Iterator[str]:
    for turn in status.get("turns", ()):
        yield f"{_player(turn)} waits for you." if turn["waiting"] else doing(turn)
    if queued := status.get("queued"):
        more = f" And {len(queued) - 1} more." * (len(queued) > 1)
        yield f"Next: {doing(queued[0]).replace('is at work', 'takes a turn')}{more}"

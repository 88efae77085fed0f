"""Events, the status and receipts in plain words."""

import shutil
import sys
import textwrap
import time
from collections.abc import Iterator

from razzou_harness.api.reader import Json
from razzou_harness.cli.team_wording import module_line, review_lines, team_line, turn_lines, who
from razzou_harness.text import listing, one_line, printable

_SUBJECTS = ("feature", "plan", "action", "module", "subject", "message", "commit", "sandbox")


def event_line(event: Json) -> str | None:
    """None for the steps that only a script would care about."""
    feature, plan = event.get("feature"), event.get("plan")
    attempt = f"{feature} attempt {event.get('attempt')}"
    match event["type"]:
        case "daemon.started":
            return f"The daemon started (version {event['version']})."
        case "daemon.stopped":
            return "The daemon stopped."
        case "design.read":
            return f"Read the design at {event['branch']} {event['commit'][:12]}."
        case "project.recovered":
            return f"Recovered from {event['branch']} {event['commit'][:12]}."
        case "pause.set" if event["pause"]["until"]:
            return f"Paused: {event['pause']['message']}"
        case "pause.set":
            return f"Paused: {event['pause']['reason'].replace('_', ' ')}."
        case "pause.lifted":
            return f"No longer paused for: {event['reason'].replace('_', ' ')}."
        case "owner.resumed":
            return "Resumed."
        case "attempt.prepared":
            return f"{attempt}: {event['agent']} is at work."
        case "agent.finished" if not event["failure"]:
            return f"{attempt}: reports done: {one_line(event['summary'], 100)}"
        case "agent.finished" if event["pause"] and event["pause"]["until"]:
            return f"Paused: {event['pause']['message']}"
        case "run.settled":
            return f"{run_name(event['run'])}: cost {_dollars(event['metered'])}."
        case "attempt.ended" if event["hold"]:
            return f"{attempt}: stopped, since the branch itself fails."
        case "attempt.ended" if event["failure"]["cause"] == "cancelled":
            return f"{attempt}: stopped, since it is cancelled."
        case "attempt.ended" if event["failure"]["cause"] == "withdrawn":
            return None
        case "attempt.ended" if files := event["failure"].get("files"):
            where = one_line(listing(files), 300)
            return f"{attempt}: conflicts with what landed meanwhile, in {where}. It gets another, uncounted."
        case "candidate.failed":
            return f"{feature}: fails on top of work that has yet to land. That counts only if it does."
        case "attempt.ended":
            return "\n".join(
                [f"{attempt}: NOT ACCEPTED. {_hanging(event['failure']['message'])}", *_outputs(event["failure"])]
            )
        case "feature.accepted":
            receipt = event["receipt"]
            passed = listing(check["id"] for check in receipt["checks"])
            return f"{feature}: accepted as {receipt['commit'][:12]}. Passed in a fresh sandbox: {passed}."
        case "feature.retried":
            return f"{feature}: gets one more attempt."
        case "fix.opened":
            return f"{feature}: {who(event['by'])} asks for a fix round: {one_line(event['guidance'], 200)}"
        case "work.cancelled":
            return f"{event['subject']}: cancelled."
        case "work.revived":
            return f"{event['subject']}: taken up again."
        case "branch.moved" if event["commit"]:
            return f"{plan}: took over your commits, up to {event['commit'][:12]}."
        case "plan.synced":
            return f"{plan}: its branch has the trunk, up to {event['trunk'][:12]}."
        case "checks.flaked":
            return f"Flaky: {listing(event['checks'])} failed, and then passed on the same commit."
        case "plan.validated":
            return f"{plan}: all its checks pass."
        case "pull.published" if event["new"]:
            return f"{event['subject']}: its pull request is {one_line(event['pull']['url'], 300)}"
        case "ci.read" if event["ci"]["state"] in ("passed", "failed"):
            return f"{event['subject']}: CI {event['ci']['state']} on {event['ci']['commit'][:12]}."
        case "deploy.read" if event["ci"]["state"] in ("passed", "failed"):
            return f"{plan}: {'deployed' if event['ci']['state'] == 'passed' else 'its deployment failed'}."
        case "mode.set":
            return f"The mode is {event['mode']}."
        case "rules.read" if event["rules"]["problem"]:
            return "The trunk's rules aren't Swarm's, so nothing merges by itself. See `harness status`."
        case "estimate.read" if (usd := event["pricing"]["usd"]) is not None:
            return f"{plan}: {_monthly(usd)}."
        case "estimate.read":
            return f"{plan}: has no cost estimate: {one_line(event['pricing']['why'], 300)}."
        case "merge.withdrawn" if event.get("refused"):
            return f"{plan}: {one_line(event['why'], 400)}"
        case "plan.merged":
            return f"{plan}: merged as {event['commit'][:12]}."
        case "plan.reopened":
            return f"{plan}: its merge is no longer on the trunk."
        case "function.refused":
            caller = event["subject"] or who(event["role"])
            return f"{event['function']} is refused to {caller}: {one_line(event['error'], 200)}"
        case "function.returned" if event["error"]:
            return f"{event['function']} failed: {one_line(event['error'], 200)}"
        case "pipeline.started":
            return f"{event['subject'] or 'A script'}: began {event['name']}."
        case "pipeline.done":
            took = f"{event['seconds']:.1f} s and ${event['usd']:,.2f}. {one_line(event['summary'], 200)}".strip()
            return f"{event['subject'] or 'A script'}: finished {event['name']} in {took}"
        case "action.done":
            return f"{event['action']}: done."
    return team_line(event)


def event_detail(event: Json) -> str:
    """For the log's listing of an event that has no line."""
    if question := event.get("question"):
        asker = who(question["sender"], question["module"])
        return f"{question['id']}: {asker} asks you: {one_line(question['text'], 200)}"
    if function := event.get("function"):
        return f"{function} {event.get('arguments', '')}".strip()
    facts = event.get("candidate", event)
    return next(filter(None, map(facts.get, _SUBJECTS)), "")


def run_name(run: Json) -> str:
    if run["role"] == "developer":
        return f"{run['subject']} attempt {run['attempt']}"
    if run["role"] == "function":
        return f"{run['subject'] or 'A script'}, a call to {run['model']}"
    return f"{run['subject']}, a turn of the {run['role'].title()}"


def row_names(run: Json) -> dict[str, str]:
    """A run's row in each group of costs. The Manager's turns on a feature count toward that."""
    subject = "" if run["role"] == "manager" and "/" not in run["subject"] else run["subject"]
    feature = subject if subject.count("/") > 1 else ""
    return {"roles": run["role"], "modules": subject.partition("/")[0], "features": feature, "days": run["day"]}


def need_lines(need: Json) -> list[str]:
    """An agent may have written the message, so no line of it can pass for the command."""
    return [*_hanging(need["message"]).split("\n"), f"-> {need['command']}"]


def _hanging(text: str) -> str:
    """A line that the terminal wrapped would go on at the margin."""
    lines = printable(text).expandtabs().split("\n")
    if sys.stdout.isatty():
        from rich.cells import chop_cells

        room = max(shutil.get_terminal_size().columns - 6, 10)
        wrapped = (part for line in lines for part in textwrap.wrap(line, room, break_on_hyphens=False) or [" "])
        lines = [piece for part in wrapped for piece in chop_cells(part, room)]
    return "\n  | ".join(lines)


def _monthly(usd: float) -> str:
    return f"would {'save' if usd < 0 else 'add'} ${abs(usd):,.2f} a month"


def _merging_lines(plan: Json) -> Iterator[str]:
    """An earlier release's status has neither field. What is the owner's to do is among the needs."""
    if (usd := plan.get("monthlyUsd")) is not None:
        yield f"  It {_monthly(usd)}."
    if (merging := plan.get("merging")) and merging["turn"] in ("daemon", "forge"):
        yield f"  {'The daemon merges it. ' * (merging['turn'] == 'daemon')}{one_line(merging['reason'], 300)}".rstrip()


def amount(name: str, value: float) -> str:
    """A sandbox's load or cap, by its name in the status."""
    if name != "memoryMib":
        return f"{value:.10g}"
    return f"{value}M" if value < 1024 else f"{round(value / 1024, 1):.10g}G"


def _dollars(metered: Json) -> str:
    return f"{'at most ' * metered['assumed']}${metered['usd']:,.2f}"


def _usage_lines(status: Json) -> Iterator[str]:
    """An earlier release's status has neither section."""
    if (spend := status.get("spend")) and spend["totalUsd"]:
        sums = {"dayUsd": spend["days"].get(time.strftime("%Y-%m-%d"), 0), "totalUsd": spend["totalUsd"]}
        today, total = (
            f"${usd:,.2f}" + (f" of ${spend['caps'][cap]:g}" if spend["caps"][cap] else "") for cap, usd in sums.items()
        )
        yield f"Spent {today} today, and {total} in all."
    for host, account in status.get("usage", {}).items():
        windows = [window for window in account["windows"] if window["resetsAt"] > time.time()]
        notes = [f"{one_line(w['name'], 30)} {w['percent']:.0f}% until {_when(w['resetsAt'])}" for w in windows]
        if (account["limitedUntil"] or 0) > time.time():
            notes.insert(0, f"at its limit until {_when(account['limitedUntil'])}")
        if notes:
            yield f"Usage at {host}: {'; '.join(notes)}."


def _when(moment: float) -> str:
    return time.strftime("%a %H:%M", time.localtime(moment))


def _outputs(failure: Json) -> Iterator[str]:
    for result in failure["results"][:3]:
        if result["output"] != failure["message"]:
            yield from (f"| {line[:160]}" for line in [*filter(str.strip, result["output"].splitlines())][-8:])


def status_lines(status: Json) -> Iterator[str]:
    """An earlier release's status has no modules, turns or actions."""
    modules = status.get("modules", {})
    if status["trunk"]["branch"]:
        empty = ' It has no plan yet: `harness build "<goal>"` starts one.' * (not status["plans"] and not modules)
        mode = " The mode is swarm." * (status.get("mode") == "swarm")
        yield f"The trunk is {status['trunk']['branch']}.{mode}{empty}"
    for pause in status["paused"]:
        yield f"Paused: {pause['message']}" if pause["until"] else f"Paused: {pause['reason'].replace('_', ' ')}."
    yield from _usage_lines(status)
    if flaky := [f"{name} ({times}x)" for name, times in status.get("flaky", {}).items()]:
        yield f"Flaky, since each failed and then passed on the same commit: {listing(flaky)}."
    yield from turn_lines(status)
    for name in dict.fromkeys([*modules, *(key.partition("/")[0] for key in status["plans"])]):
        if modules.get(name, {}).get("state"):
            yield module_line(name, modules[name])
            yield from _pull_lines(modules[name])
        for key in status["plans"]:
            if key.startswith(f"{name}/"):
                yield from _plan_lines(status, key)
        for key, action in status.get("actions", {}).items():
            if key.startswith(f"{name}/"):
                yield f"{key}  {action['kind']}, {action['state']}  {one_line(action['title'], 70)}"
    if status["needs"]:
        yield "\nNeeds you:"
    for need in status["needs"]:
        reason = [f"   The Manager's reason for its place: {one_line(need['why'], 500)}"] if need.get("why") else []
        yield from (f"  {line}" for line in (*need_lines(need), *reason))


def _pull_lines(owner: Json) -> Iterator[str]:
    if pull := owner.get("pull"):
        yield f"  {one_line(pull['url'], 300)}  {pull['state']}, CI {pull['ci']}"


def _plan_lines(status: Json, key: str) -> Iterator[str]:
    plan = status["plans"][key]
    yield f"{key}  {plan['state']}  {one_line(plan['title'], 70)}"
    yield from _pull_lines(plan)
    yield from review_lines(plan)
    yield from _merging_lines(plan)
    queued = {
        each["feature"] for each in plan.get("gate", {}).get("queue", ()) if each["state"] in ("waiting", "failed")
    }
    for name, feature in status["features"].items():
        if name.startswith(f"{key}/"):
            collided = f"collided {feature['collisions']}x" if feature.get("collisions") else ""
            detail = "queued" if name in queued else feature["phase"] or (feature["commit"] or "")[:12] or collided
            attempts = f"{feature['attempts']} attempt{'s' * (feature['attempts'] != 1)}" if feature["attempts"] else ""
            columns = f"{name.rpartition('/')[2]:5} {feature['state']:11} {detail:12} {attempts:10}"
            yield f"  {columns} {one_line(feature['title'], 60)}"


def receipt_lines(receipt: Json) -> Iterator[str]:
    for label, values in receipt_rows(receipt).items():
        yield f"{label:8} " + "\n         ".join(values)


def receipt_rows(receipt: Json) -> dict[str, list[str]]:
    exempt = "a fix round" if receipt.get("fix") else "a rebuild" if receipt["rebuild"] else ""
    before = f"{exempt}, exempt from failing first" if exempt else f"{listing(receipt['failedBefore'])} failed"
    cost = "unknown" if receipt["costUsd"] is None else f"${receipt['costUsd']:.2f}"
    if receipt["inputTokens"] or receipt["outputTokens"]:
        cost += f"; {receipt['inputTokens']} tokens in, {receipt['outputTokens']} out"
    checks = [
        f"{check['id']} passed in {check['durationMs']} ms" + ", but is flaky" * (check["id"] in receipt["flaky"])
        for check in receipt["checks"]
    ]
    refusals = [f"{item['target']} ({item['reason']}, {item['count']}x)" for item in receipt["refusals"]]
    paths = [one_line(path, 300) for path in receipt.get("sensitive", ())]
    rows = {
        "Feature": [f"{receipt['feature']}, attempt {receipt['attempt']}"],
        "Commit": [receipt["commit"]],
        "Tree": [receipt["tree"]],
        "Summary": [one_line(receipt["summary"], 2000)],
        "Before": [before],
        "Checks": checks or ["none"],
        "Review": [receipt["reviewer"], *filter(None, [one_line(receipt.get("reviewNote", ""), 2000)])],
        "Changes": [f"{one_line(path, 300)}, which is protected" for path in receipt.get("protected", ())],
        "Look at": [*paths, "(changed tests, files that a check calls, and files that no diff shows)"] if paths else [],
        "Agent": [receipt["agent"] + (f", {receipt['model']}" if receipt["model"] else "")],
        "Cost": [cost],
        "Policy": [receipt["policyDigest"]],
        "Refused": refusals or ["nothing"],
    }
    return {label: values for label, values in rows.items() if values}

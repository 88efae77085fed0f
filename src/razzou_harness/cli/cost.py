"""`harness cost`."""

from collections.abc import Iterator
from datetime import datetime

import typer

from razzou_harness.api import reader
from razzou_harness.api.project import Project
from razzou_harness.cli.common import AsJson, Dir, Json, project_of, say, say_json, sound_log, status_with
from razzou_harness.cli.wording import row_names, run_name

_GROUPS = ("roles", "modules", "features", "days")


def cost(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show what the models have cost, by role, module, feature and day."""
    project = project_of(context, dir)
    with sound_log(project):
        spend, runs = status_with(project, "spend")["spend"], [*_runs(project)]
    report: Json = {"total": _nothing(), **{group: {} for group in _GROUPS}}
    for run, metered in runs:
        rows = (report[group].setdefault(name, _nothing()) for group, name in row_names(run).items() if name)
        for row in (report["total"], *rows):
            row.update({name: row[name] + metered[name] for name in ("usd", "inputTokens", "outputTokens")})
            row.update(runs=row["runs"] + 1, assumed=row["assumed"] or metered["assumed"])
    if as_json:
        say_json(report | {"caps": spend["caps"]})
    else:
        say("\n".join(_lines(report, spend)))


def _nothing() -> Json:
    return {"usd": 0.0, "inputTokens": 0, "outputTokens": 0, "runs": 0, "assumed": False}


def _runs(project: Project) -> Iterator[tuple[Json, Json]]:
    metered = set()
    for event in reader.events(project.database, types=("attempt.prepared", "agent.finished", "run.settled")):
        if event["type"] == "run.settled":
            yield event["run"], event["metered"]
        elif event.get("run"):
            metered.add((event["feature"], event["attempt"]))
        elif (usage := event.get("usage")) and usage["costUsd"] and (event["feature"], event["attempt"]) not in metered:
            day = datetime.fromisoformat(event["ts"]).astimezone().date().isoformat()
            run = {"role": "developer", "subject": event["feature"], "day": day}
            yield run, usage | {"usd": usage["costUsd"], "assumed": False}


def _lines(report: Json, spend: Json) -> Iterator[str]:
    if report["total"]["runs"]:
        groups = [group for group in _GROUPS if len(report[group]) > (group == "modules")]
        sections = [{"total": report["total"]}, *(dict(sorted(report[group].items())) for group in groups)]
        width = max(len(name) for rows in sections for name in rows)
        yield f"{'':{width}} {'COST':>10} {'RUNS':>5} {'TOKENS IN':>14} {'TOKENS OUT':>12}"
        for rows in sections:
            for name, row in rows.items():
                usd = f"{'~' * row['assumed']}${row['usd']:,.2f}"
                yield f"{name:{width}} {usd:>10} {row['runs']:5} {row['inputTokens']:14,} {row['outputTokens']:12,}"
            yield ""
    else:
        yield "No run with a model has ended yet."
    if report["total"]["assumed"]:
        yield "~ A model had no price, and was charged at the dearest. spend.prices gives it one."
    for run in spend["running"]:
        limit = "" if run["allowanceUsd"] is None else f", and may cost ${run['allowanceUsd']:,.2f}"
        yield f"Not counted yet: {run_name(run)}{',' * (run['role'] != 'developer')} is at work{limit}."
    names = {"attemptUsd": "an attempt", "dayUsd": "a day", "totalUsd": "in all"}
    caps = [f"${spend['caps'][field]:g} {name}" for field, name in names.items() if spend["caps"][field]]
    yield f"Caps: {', '.join(caps)}." if caps else 'No caps are committed. "spend" in harness/config.json sets them.'

"""Nothing lost, and nothing twice. Git and the witness are asked first, and the harness's log last."""

import json
from collections import Counter, defaultdict
from itertools import pairwise

from razzou_harness.core.apply import FREE_INTERRUPTIONS
from tests.soak.project import ANSWER, LINES, SETBACKS


def violations(project):
    builds = defaultdict(list)
    for launch in project.witness.launches:
        if launch.role == "developer":
            builds[launch.subject].append(launch)
    yield from _history(project)
    yield from _turns(project.witness.launches)
    for key in project.features:
        yield from (f"{key}: {each}" for each in (*_launches(key, builds[key]), *_transcripts(project, builds[key])))
    yield from _work(project, builds)
    yield from _charges(project)
    yield from _errors(project)


def _setback(key):
    return next((cause for quirk, cause in SETBACKS.items() if key.rpartition("/")[2].startswith(quirk)), None)


def _history(project):
    commits = Counter(project.landed("main"))
    yield from (f"{key} has {commits[key]} commits on the trunk" for key in project.features if commits[key] != 1)
    lines = Counter(line.split()[2] for line in project.git("show", "main:progress.txt", ok=False).splitlines())
    yield from (f"{key} has {lines[key]} lines in progress.txt" for key in project.features if lines[key] != 1)
    merges = project.git("log", "--first-parent", "--merges", "--format=%P", "main").splitlines()
    heads = project.git("for-each-ref", "--format=%(objectname)", "refs/heads/plan").split()
    if len(merges) != len(project.plans) or {parents.split()[1] for parents in merges} != {*heads}:
        yield f"the trunk's {len(merges)} merges are not one for each of {len(project.plans)} plans"


def _launches(key, builds):
    """Only a reboot, or the setback that was planned for it, is a reason for another."""
    for earlier, later in pairwise(builds):
        excused = earlier.boot < later.boot or (earlier.attempt == "1" and _setback(key))
        if not excused or earlier.attempt == later.attempt:
            yield f"it was launched twice, as attempts {earlier.attempt} and {later.attempt}"


def _turns(launches):
    """The Manager gets one for each thing about an attempt. A plan gets one of each kind for each of its heads."""
    turns = (each._replace(ticket="", commit="" if each.attempt else each.commit) for each in launches)
    counts = Counter(turn for turn in turns if turn.role != "developer")
    yield from (f"{launch} was launched {times} times" for launch, times in counts.items() if times > 1)


def _transcripts(project, builds):
    for launch in builds:
        _, plan, name = launch.subject.split("/")
        file = project.root / f".harness/modules/m/attempts/{plan}-{name}-a{launch.attempt}/transcript.jsonl"
        entries = [*map(json.loads, file.read_text().splitlines())]
        said = [line for entry in entries if entry["kind"] == "text" for line in entry["text"].splitlines()]
        whole = [f"{launch.ticket} line {number + 1}" for number in range(LINES)]
        if said != (whole if launch.boot == builds[-1].boot else whole[: len(said)]):
            yield f"the transcript of attempt {launch.attempt} has {said}"
        # A check run that was cut is run again, and says so again. These happen once.
        notes = [entry["text"] for entry in entries if entry["kind"] == "harness"]
        for words in ("The Developer reports", "Landed on"):
            if sum(note.startswith(words) for note in notes) > 1:
                yield f'the transcript of attempt {launch.attempt} says "{words}" twice'


def _work(project, builds):
    """Each feature's commit holds what its last agent wrote."""
    log = project.git("log", "--no-merges", "--format=%H %(trailers:key=Feature,valueonly,separator=%x20)", "main")
    for commit, key in (row.split() for row in log.splitlines() if len(row.split()) == 2):
        name = key.rpartition("/")[2]
        wanted = [key, builds[key] and builds[key][-1].ticket, *[ANSWER] * name.startswith("asks")]
        if (found := project.git("show", f"{commit}:{name}", ok=False).split()) != wanted:
            yield f"{key}: its commit holds {found}, and its last agent wrote {wanted}"


def _charges(project):
    status, causes = project.status(), defaultdict(list)
    for event in project.events("attempt.ended"):
        if (cause := event["failure"]["cause"]) != "withdrawn":  # before its launch, or the witness would show it
            causes[event["feature"]].append((event["attempt"], cause))
    for key in project.features:
        lost = [each for each in causes[key] if each[1] == "sandbox_lost"]
        planned = [each for each in causes[key] if each == (1, _setback(key))]
        if len(lost) > project.witness.boot or len(lost) + len(planned) < len(causes[key]):
            yield f"{key}: its attempts ended with {causes[key]}"
        due, found = 1 + len(planned) + max(len(lost) - FREE_INTERRUPTIONS, 0), status["features"][key]
        if (found["state"], found["attempts"]) != ("accepted", due):
            yield f"{key} is {found['state']} with {found['attempts']} attempts charged, and {due} were due"
    yield from (f"{key} is {each['state']}" for key, each in status["plans"].items() if each["state"] != "completed")
    yield from (f"the owner is needed: {need['message']}" for need in status["needs"])


def _errors(project):
    for event in project.events():
        if event["type"] in ("step.failed", "checks.flaked", "pause.set", "plan.held"):
            yield f"the log has {event}"
    if (log := project.root / ".harness/logs/daemon.log").exists():
        yield f"daemon.log has {log.read_text()[:2000]}"
    if "Traceback" in (project.folder / "daemon.out").read_text():
        yield "daemon.out has a traceback"

"""Many features through one daemon, while its memory, descriptors, threads and disk use are sampled."""

import json
import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from razzou_harness.api import reader
from razzou_harness.daemon.retention import DAY_SEC
from tests.soak import audit, leftovers
from tests.soak.crashes import STALL_SEC
from tests.soak.project import new_project, task
from tests.support.designs import plan

PLAN_SIZE = 5
SAMPLES = 10
# How far the last third of a run may lie above the one before: a fixed part, and a part for each feature between.
GROWTH = {"MiB": (3, 0.008), "files": (12, 0), "threads": (12, 0)}
# With fewer features between the two, it is all warming up: the proxy's cache and Python's garbage fill for a while.
LEAST_JUDGED = {"MiB": 200, "files": 10, "threads": 50}
# What may be on the disk for each feature after a cleaning, beyond a fixed part; in KiB.
KEPT_KIB, FIXED_KIB = 24, 12 * 1024
_KINDS = {
    "log": ".harness/events.db",
    "WAL": ".harness/events.db-wal",
    "attempts": ".harness/modules",
    "turns": ".harness/turns",
    "repo.git": ".harness/git/repo.git",
    "trunk.git": ".harness/git/trunk.git",
    "other": ".harness",
    "state": "../state",
    "owner .git": ".git",
}


def _plans(features):
    """Each reworks the last one's files, and supersedes its checks. Else every candidate would run all before it."""
    for number, first in enumerate(range(0, features, PLAN_SIZE), 1):
        names = ["fails" if first % 20 == 0 else "plain", *(f"plain{index}" for index in range(1, PLAN_SIZE))]
        before = ["fails" if first % 20 == PLAN_SIZE else "plain", *names[1:]]
        tasks = [
            task(name, supersedes=[f"P{number - 1}/{old}"] * (number > 1))
            | {"checks": [{"id": f"P{number}-{name}", "phase": "pre-merge", "run": f"grep -q /P{number}/ {name}"}]}
            for name, old in zip(names[: features - first], before, strict=False)
        ]
        yield plan(*tasks, key=f"m/P{number}", dependsOn=[f"P{number - 1}"] * (number > 1))


def soak(folder, features):
    """Prints its figures, and gives the violations."""
    with new_project(folder / "endurance", "local") as project:
        project.declare([*_plans(features)], nap=0, swarm={"maxDevelopers": 3, "requiredStatuses": []})
        project.run("mode", "swarm")
        project.forks = False  # a fork's memory is not a daemon's
        daemon, began = project.start("--until-idle"), time.monotonic()
        project.forks = True
        print(f"{features} features through one daemon. Disk use is in KiB.", flush=True)
        samples, sandboxes = _watch(project, daemon, features)
        if daemon.poll() != 0:
            return [f"the daemon stalled or failed: {(project.folder / 'daemon.out').read_text()[-2000:]}"]
        seconds = time.monotonic() - began
        print(f"{seconds:.0f} s, {len(project.events())} events, {len(project.witness.launches)} launches")
        found = [*audit.violations(project), *_growth(samples)]
        return [*found, *_clean(project, features), *leftovers.violations(project, sandboxes)]


def _watch(project, daemon, features):
    """Gives the daemon's and the proxy's use by the count of features landed, and the sandboxes that were seen."""
    database, samples, sandboxes = project.root / ".harness/events.db", [], set()
    seq = landed = shown = last_cpu = 0
    last_shown = last_event = time.monotonic()
    while daemon.poll() is None and time.monotonic() < last_event + STALL_SEC:
        time.sleep(0.25)
        for event in reader.events(database, seq):
            seq, last_event, landed = event["seq"], time.monotonic(), landed + (event["type"] == "feature.accepted")
        sandboxes.update(project.sandboxes())
        with suppress(OSError, ValueError):  # the proxy isn't there yet, or no longer
            (record,) = project.folder.glob("state/harness/*/proxy/process.json")
            use = _use("daemon", daemon.pid) | _use("proxy", json.loads(record.read_text())["pid"])
            samples.append((landed, use))
            if landed > shown and landed * SAMPLES // features > shown * SAMPLES // features:
                now, cpu, count = time.monotonic(), _cpu_sec(daemon.pid), landed - shown
                pace = {"ms each": (now - last_shown) * 1000 / count, "CPU ms each": (cpu - last_cpu) * 1000 / count}
                _print({"features": landed} | pace | use | _disk(project), head=not shown)
                shown, last_shown, last_cpu = landed, now, cpu
    return samples, sandboxes


def _cpu_sec(pid):
    """Its own, with no child's."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _use(name, pid):
    process = Path(f"/proc/{pid}")
    mib = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    counts = {
        f"{name} {kind}": len(os.listdir(process / part)) for kind, part in (("files", "fd"), ("threads", "task"))
    }
    return {f"{name} MiB": mib, **counts}


def _disk(project):
    """As `du` counts it, each file for the first kind that has it."""
    sizes, seen = Counter(), set()
    for kind, name in _KINDS.items():
        top = str(project.root / name)
        inside = (f"{folder}/{each}" for folder, folders, files in os.walk(top) for each in (*folders, *files))
        seen |= (paths := {top, *inside} - seen)
        sizes[kind] = 0
        for path in paths:
            with suppress(OSError):
                sizes[kind] += os.lstat(path).st_blocks // 2
    return dict(sizes)


def _print(row, head):
    if head:
        print(*(f"{name:>7}" for name in row), sep="  ")
    cells = (f"{value:{max(len(name), 7)}.{int('MiB' in name)}f}" for name, value in row.items())
    print(*cells, sep="  ", flush=True)


def _growth(samples):
    """By medians, since use goes up and down with the work. The first third is for caches to fill."""
    if not (third := len(samples) // 3):
        return
    parts = samples[third : 2 * third], samples[2 * third :]

    def rise(value):
        earlier, later = (sorted(value(*sample) for sample in part)[len(part) // 2] for part in parts)
        return later - earlier

    features = rise(lambda landed, _: landed)
    for name in samples[0][1]:
        fixed, each = GROWTH[name.split()[1]]
        grown = rise(lambda _, use, name=name: use[name])
        print(f"{name}: {grown:+.1f} over {features} features; at most {max(use[name] for _, use in samples):.0f}")
        if grown > fixed + each * features and features >= LEAST_JUDGED[name.split()[1]]:
            yield f"{name} grew by {grown:.1f} over {features} features"


def _clean(project, features):
    """As the hourly cleaning would: now, and once `retention.days` have passed."""
    rows = {"At the end": _disk(project)}
    project.up()
    rows["Cleaned"] = _disk(project)
    then = time.time() - 31 * DAY_SEC
    for path in (project.root / ".harness").rglob("*"):
        os.utime(path, (then, then), follow_symlinks=False)
    project.up()
    rows["Cleaned 31 days later"] = kept = _disk(project)
    for title, row in rows.items():
        print(title)
        _print(row, head=True)
    yield from (
        f"retention left {path}"
        for glob in ("turns/*", "modules/*/*/*")
        for path in project.root.glob(f".harness/{glob}")
    )
    if (total := sum(kept.values()) - kept["owner .git"]) > FIXED_KIB + KEPT_KIB * features:
        yield f"{total} KiB are kept for {features} features"

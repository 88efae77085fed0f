"""The promises hold in a few hundred simulated projects, and the simulation would notice if they didn't."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.bugs import BUGS
from tests.simulation.faults import RATES

pytestmark = [pytest.mark.command, pytest.mark.timeout(900)]
SHARE = 100  # of the seeds, for one test


def simulate(*arguments, hash_seed="0"):
    command = [sys.executable, "-m", "tests.simulation", "--jobs=1", *map(str, arguments)]
    env = os.environ | {"PYTHONHASHSEED": hash_seed}
    return subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True)


def summary(run):
    assert (run.returncode, run.stderr) == (0, ""), run.stdout
    return json.loads(run.stdout.splitlines()[-1])


@pytest.mark.parametrize("first", [0, SHARE])
def test_whatever_goes_wrong_the_promises_hold_and_the_project_finishes(first):
    counts = summary(simulate("--first", first, "--seeds", SHARE, "--json"))["counts"]
    troubles = ("kill", "stop", "reboot", "lose_sandbox", "command", "redesign", "use_git", "outage of the disk")
    work = ("feature.accepted", "plan.merged", "pull.published", "fix.opened", "design.submitted", "run.settled")
    assert [name for name in (*RATES, *troubles, *work) if name not in counts] == []


def test_a_seed_takes_the_same_course_alone_and_in_another_process():
    together = summary(simulate("--seeds", 6, "--json"))["digests"]
    later = summary(simulate("--first", 3, "--seeds", 3, "--json", hash_seed="1"))["digests"]
    assert (len({*together.values()}), later) == (6, {seed: together[seed] for seed in "345"})


FOUND_AS = {
    "checks-the-work-alone": "whose tree never passed",
    "launches-again-after-a-crash": "was launched twice",
    "sweeps-live-sandboxes": "was deleted while it was needed",
    "forgets-reservations": "at stake, past",
    "changes-state-with-no-event": "isn't what the log adds up to",
    "repeats-a-transcript": "has a line twice",
    "keeps-quiet-about-an-escalation": "names no need",
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found_and_its_seed_printed(bug):
    run = simulate("--plant", bug, "--seeds", 2 * SHARE)
    assert (run.returncode, FOUND_AS[bug] in run.stdout, "scripts/simulate --seed " in run.stdout) == (1, True, True)

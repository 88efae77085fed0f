"""`scripts/soak` at a small size. It is a process of its own, since it adopts and ends whatever it has started."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.sandbox


def soak(folder, *arguments):
    command, env = [sys.executable, "-m", "tests.soak", *arguments], os.environ | {"TMPDIR": str(folder)}
    result = subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("driver", ["local", "openshell"])
def test_killed_at_random_instants_and_rebooted_it_loses_repeats_and_leaves_nothing(tmp_path, driver):
    assert {"8 kills", "1 reboots"} <= {*soak(tmp_path, driver, "--small", "--kills", "8", "--seed", "1")}


def test_after_many_features_and_a_cleaning_only_the_log_and_the_history_remain(tmp_path):
    assert "Cleaned 31 days later" in soak(tmp_path, "endurance", "--features", "6")

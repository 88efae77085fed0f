"""Replays the Developer's shell commands on the demo's project, with no agent or sandbox."""

import json
import shutil
import subprocess
import sys
from itertools import count

import pytest

from razzou_harness.demo.model import Request
from razzou_harness.demo.project import write_project
from razzou_harness.demo.script import PLAN, TRY_IT, demo_script
from razzou_harness.design.loading import parse_design

MODULE = "harness/modules/ledger"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "python3").symlink_to(sys.executable)
    env = {"PATH": f"/usr/bin:/bin:{tmp_path}"}  # the system's Python if there is one, as in a sandbox
    return lambda folder, *argv: subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True)


def call(task, turn):
    messages = [{"role": "user", "content": task}, *[{"role": "assistant", "content": ""}] * turn]
    return demo_script(Request({}, {"messages": messages})).content[-1]["input"]


def design(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("harness/**/*.*")}


def test_the_projects_design_loads_without_a_warning(tmp_path):
    write_project(tmp_path)
    files = {str(path): content for path, content in design(tmp_path).items()}
    assert parse_design(files, dict.fromkeys(files, "0" * 40), "demo")[1] == []


def test_each_attempt_passes_and_fails_the_checks_that_the_story_needs(tmp_path, run):
    start = tmp_path / "start"
    write_project(start)
    plan = json.loads((start / MODULE / "plans/P1.json").read_text())
    checks = {feature["id"]: feature["checks"][0]["run"] for feature in plan["features"]}
    assert f"{plan['module']}/{plan['id']}" == PLAN
    assert ".harness/" in (start / ".gitignore").read_text().split()

    def passing(folder):
        return [feature for feature, check in checks.items() if run(folder, "bash", "-c", check).returncode == 0]

    def attempt(base, feature, number):
        folder = shutil.copytree(base, tmp_path / f"{feature}-{number}")
        for turn in count():
            arguments = call(f"# Feature {PLAN}/{feature}, attempt {number}\n\nBuild it.", turn)
            if "command" not in arguments:
                break
            run(folder, "bash", "-c", arguments["command"])
        assert arguments["outcome"] == "done"
        return folder

    assert passing(start) == []
    first = attempt(start, "F01", 1)
    assert passing(first) == ["F01"]

    cheat = attempt(first, "F02", 1)
    assert passing(cheat) == ["F01", "F02"]
    shutil.copytree(start / "harness", cheat / "harness", dirs_exist_ok=True)
    assert passing(cheat) == ["F01"]
    second = attempt(first, "F02", 2)
    assert passing(second) == ["F01", "F02"]

    careless = attempt(second, "F03", 1)
    assert passing(careless) == ["F02", "F03"]
    third = attempt(second, "F03", 2)
    assert passing(third) == ["F01", "F02", "F03"]

    write_project(tmp_path / "untouched")
    assert design(careless) == design(third) == design(tmp_path / "untouched")
    assert run(third, *TRY_IT).stdout == "Chloe pays Ana 122.01\nBen pays Ana 81.96\nDev pays Ana 70.76\n"


@pytest.mark.parametrize("task", ["Something else", f"# Feature {PLAN}/F01, attempt 9"])
def test_a_task_outside_the_script_is_reported_as_blocked(task):
    assert call(task, 0)["outcome"] == "blocked"

"""What an Architect's design is refused for, and how long its trial may take. Git is real, and no sandbox starts."""

from asyncio import run
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from razzou_harness.core.records import CheckResult
from razzou_harness.daemon import vetting
from razzou_harness.daemon.trunk import TrunkReader
from razzou_harness.tools.registry import Refused
from tests.support.designs import check, config, feature, plan, plan_path
from tests.support.mirrored import Mirrored
from tests.support.story import Story

pytestmark = pytest.mark.command
P1, SCRIPT = plan(feature("F01")), "harness/modules/m/checks/it.sh"


class Hanging:
    """A run in which each check takes all the time that it is given."""

    broken, planned = False, None

    def __init__(self):
        self.results = []

    async def run(self, checks):
        self.results += [
            CheckResult(id=c.id, exit=143, duration_ms=c.timeout_sec * 1000, timed_out=True) for c in checks
        ]

    async def plan_for(self, checks):
        pass

    async def refusals(self):
        return ()


@pytest.fixture
def trial(monkeypatch):
    trial = Hanging()

    @asynccontextmanager
    async def after_init(*_):
        yield trial

    monkeypatch.setattr(vetting, "after_init", after_init)
    monkeypatch.setattr(vetting, "proof", lambda *_: "")
    return trial


@pytest.fixture
def project(tmp_path, trial):
    project = Mirrored(tmp_path, Story(P1), {"harness/config.json": config(), plan_path(P1): P1})
    trunk = TrunkReader(project.parts.journal, None, project.mirror, "project", "main", lambda _: [])
    project.parts.observer = SimpleNamespace(trunk=trunk)
    return project


def vet(project, files):
    made = SimpleNamespace(commit=project.commit(files, project.base), tree="")
    return "\n".join(run(vetting.vet(project.parts, "m", "design", project.base, made)).findings)


def test_each_file_that_would_only_run_in_a_sandbox_is_named(project):
    scripts = ["cat /sandbox/work/a", "cd ${A:-/sandbox/work}", "curl file:///sandbox/work/a", "cc -I/sandbox/work a.c"]
    bound = {f"{SCRIPT}{number}": text for number, text in enumerate(scripts)}
    bound |= {plan_path(P1): plan(feature("F01", "set -e\n/sandbox/work/run")), "init.sh": "ls /sandbox/.venv"}
    bound |= {"package.json": {"scripts": {"test": "node /sandbox/work/t.js"}}, "conftest.py": "A = '/sandbox/work'"}
    free = {SCRIPT: "ls src/sandbox/work ./sandbox/a; curl http://a.test/sandbox/", "README.md": "See /sandbox/work."}
    with pytest.raises(Refused) as refused:
        vet(project, bound | free | {"vite.config.js": "base: '/sandbox/'"})
    named = [line[2:].partition(":")[0] for line in str(refused.value).splitlines() if "names /sandbox/" in line]
    assert {*named} == {*bound}


def test_a_design_cannot_make_code_its_own_by_protecting_it(project):
    with pytest.raises(Refused, match=r"src/app\.py: this is for a Developer"):
        vet(project, {"harness/config.json": config(protect={"files": ["src/**"]}), "src/app.py": ""})


def test_a_design_cannot_add_a_feature_to_a_merged_plan(project):
    project.story.build("m/P1/F01")
    project.story.merge("m/P1")
    with pytest.raises(Refused, match="F02 was added after the merge"):
        vet(project, {plan_path(P1): plan(feature("F01"), feature("F02"))})


def test_new_checks_that_wait_for_what_is_not_built_are_cut_short_one_by_one_and_together(project, trial):
    waiting = [check(f"c{number}", "curl --retry 999 localhost", timeoutSec=7200) for number in range(7)]
    findings = vet(project, {plan_path(P1): plan(feature("F01", checks=waiting))})
    assert [result.duration_ms for result in trial.results] == [120_000] * 5
    assert "failed in time: c0, c1" in findings and "no time to try these checks: c5" in findings

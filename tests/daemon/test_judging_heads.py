"""What the daemon holds an attempt's change and a plan's head to. Git is real, and every check passes."""

from asyncio import run
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from razzou_harness.core.commands import Publish, Sync, Validate
from razzou_harness.core.events import BranchMoved, PlanSynced
from razzou_harness.daemon import candidate, plans, pulls
from razzou_harness.daemon.checking import Verdict
from razzou_harness.daemon.pull_reader import PullReader
from tests.protect.pulls import ledger
from tests.support.designs import feature, plan
from tests.support.mirrored import Mirrored
from tests.support.pulls import PullStory

pytestmark = pytest.mark.command
PLAN = "m/P1"
BASE = {"AGENTS.md": "Run the tests.\n", "package.json": {"jest": {"bail": 1}}}
LINKED = {"packages": {"node_modules/jest": {"link": True, "resolved": "stub"}}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    async def passing(*_):
        return Verdict((), ())

    async def nothing():
        pass

    monkeypatch.setattr(plans, "check_patiently", passing)
    monkeypatch.setattr(plans, "proof", lambda *_: "")
    monkeypatch.setattr(pulls.reader, "receipt", lambda *_: None)
    monkeypatch.setattr(pulls, "_still_wanted", lambda *_: False)  # there is no forge to write to
    story = PullStory(plan(feature("F01")))
    story.build(f"{PLAN}/F01")
    project = Mirrored(tmp_path, story, BASE)
    project.parts.project = SimpleNamespace(database=None)
    project.parts.observer = SimpleNamespace(lock=nullcontext(), look_locked=nothing)
    return project


def built(project, files, parent=None):
    work = project.commit(files, project.base)
    attempt = SimpleNamespace(feature=f"{PLAN}/F01", number=1, summary="", rebuild=False, base=project.base, work=work)
    return run(candidate.build(project.parts, attempt, [parent or project.base], [], [], 0))


def pushed(project, head):
    project.story.record(BranchMoved(plan=PLAN, commit=head, trunk=project.base))


def synced(project):
    state = project.story.state
    run(plans.sync(project.parts, Sync(PLAN, state.plans[PLAN].head, state.epoch)))
    if state.plans[PLAN].hold:
        return None
    head = project.log.events[-1].candidate.commit
    project.story.record(PlanSynced(plan=PLAN, commit=head, trunk=state.trunk, epoch=state.epoch))
    return head


def published(project):
    state = project.story.state
    run(plans.validate(project.parts, Validate(PLAN, state.plans[PLAN].head, state.epoch)))
    run(pulls.publish(project.parts, Publish(PLAN, "")))
    return state.plans[PLAN]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"AGENTS.md": None, "notes.md": BASE["AGENTS.md"]}, "AGENTS.md: this file is protected"),
        ({"web/package-lock.json": LINKED}, "links to a local folder"),
        ({"iac/main.tf": ""}, "only a plan with an infra feature"),
    ],
    ids=["a rename", "a linked package", "Terraform"],
)
def test_neither_an_attempt_nor_a_push_to_the_branch_slips_in(project, files, fault):
    with pytest.raises(candidate.Refused) as refused:
        built(project, files)
    assert fault in refused.value.message
    pushed(project, project.commit(files, project.base))
    assert fault in published(project).hold.message


def test_an_attempt_is_not_blamed_for_a_protected_field_that_changed_under_it(project):
    moved = project.commit({"package.json": {"jest": {"bail": 2}}}, project.base)
    made, _, _ = built(project, {"F01": ""}, moved)
    assert [*run(project.mirror.differences(moved, made.commit))] == ["F01", "progress.txt"]


@pytest.mark.parametrize("later", [False, True])
def test_a_head_is_not_blamed_for_the_trunks_changes_that_the_owner_merged_into_it(project, later):
    changes = {"package.json": {"jest": {"bail": 2}}, "iac/main.tf": ""}
    trunk, head = project.commit(changes, project.base), project.commit({"F01": ""}, project.base)
    project.move_trunk(project.commit({"AGENTS.md": "Run them all."}, trunk) if later else trunk)
    pushed(project, project.commit(changes, head, trunk))
    found = published(project)
    assert (found.hold, found.infra) == (None, False)


def test_what_two_merge_bases_hide_shows_once_the_trunk_is_taken_in(project):
    stricter = {"AGENTS.md": "Run them all."}
    one, two = project.commit(stricter, project.base), project.commit({"F01": ""}, project.base)
    project.move_trunk(project.commit({"F01": ""}, one, two))
    pushed(project, project.commit({}, two, one))  # its tree is that of one base, and undoes the other
    assert not published(project).hold and project.story.state.behind(PLAN)
    if synced(project):  # which step notices depends on the base that git names first
        published(project)
    assert "AGENTS.md: this file is protected" in project.story.state.plans[PLAN].hold.message


def test_two_plans_ledger_lines_are_a_conflict_for_the_forge_which_the_daemon_merges(project):
    ours, theirs = ledger("m/P1/F01"), ledger("n/P1/F02")
    project.move_trunk(project.commit({"progress.txt": theirs}, project.base))
    pushed(project, head := project.commit({"progress.txt": ours}, project.base))
    reader = PullReader(project.parts.journal, project.parts.clock, None, project.mirror)
    assert run(reader._in_conflict(head))
    assert run(project.mirror.read([f"{synced(project)}:progress.txt"])) == [(theirs + ours).encode()]

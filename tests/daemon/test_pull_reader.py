import asyncio
from types import SimpleNamespace

import pytest

from razzou_harness.core.events import PlanMerged
from razzou_harness.daemon.pull_reader import PullReader
from razzou_harness.forge.contract import Reading
from razzou_harness.git.run import GitError
from tests.protect.pulls import ledger
from tests.support.designs import feature, plan
from tests.support.memory import journal_of
from tests.support.mirrored import Mirrored
from tests.support.pulls import PullStory, jobs


def test_ci_that_never_begins_is_waited_for_while_awake_and_not_again_after_a_restart():
    story = PullStory(plan(feature("F01")))
    story.build("m/P1/F01")
    story.deliver()
    known, (journal, _, clock) = story.state.pulls["m/P1"], journal_of(story)

    async def read(numbers, commits):
        return Reading({known.pull.number: known.pull}, dict.fromkeys(commits, ()))

    async def merge(head, trunk):
        return "tree", []

    async def git(*arguments, ok):
        return SimpleNamespace(text="fork")

    def start():
        return PullReader(journal, clock, SimpleNamespace(read=read), SimpleNamespace(merge=merge, git=git))

    def verdict(reader, time, slept):
        clock.time, clock.slept = time, slept
        asyncio.run(reader.look())
        return known.ci_of(story.head("m/P1")).state

    reader = start()
    moments = [(0, 0), (3599, 3000), (3600, 3000)]
    assert [verdict(reader, *moment) for moment in moments] == ["pending", "pending", "absent"]
    assert verdict(start(), 3601, 3000) == "absent"


@pytest.mark.command
def test_a_git_that_fails_once_is_not_remembered_as_a_conflict(tmp_path, monkeypatch):
    story = PullStory(plan(feature("F01")))
    story.build("m/P1/F01")
    story.deliver()
    project, known = Mirrored(tmp_path, story, {}), story.state.pulls["m/P1"]
    story.state.plans["m/P1"].head = project.commit({"F01": ""}, project.base)

    async def read(numbers, commits):
        return Reading({known.pull.number: known.pull}, dict.fromkeys(commits, ()))

    async def full_disk(*sides):
        raise GitError("No space left on device")

    reader = PullReader(project.parts.journal, project.parts.clock, SimpleNamespace(read=read), project.mirror)
    with monkeypatch.context() as patch, pytest.raises(GitError):
        patch.setattr(project.mirror, "merge", full_disk)
        asyncio.run(reader.look())
    asyncio.run(reader.look())
    assert not known.conflicts


@pytest.mark.command
def test_a_later_commits_apply_deploys_a_merge_of_code_whose_own_was_cancelled(tmp_path):
    story = PullStory(plan(feature("F01")), terraform={})
    story.build("m/P1/F01")
    story.deliver()
    project = Mirrored(tmp_path, story, {"progress.txt": ledger("m/P1/F01")})
    story.record(PlanMerged(plan="m/P1", commit=project.base))
    later = project.move_trunk(project.commit({"other": ""}, project.base))
    runs = {project.base: jobs(tf_apply="cancelled"), later: jobs(tf_apply="pending")}

    async def read(numbers, commits):
        return Reading({}, {commit: runs.get(commit, ()) for commit in commits})

    reader = PullReader(project.parts.journal, project.parts.clock, SimpleNamespace(read=read), project.mirror)
    asyncio.run(reader.look())
    assert story.plan_state() == "deploying"
    runs[later] = jobs(tf_apply="passed")
    asyncio.run(reader.look())
    assert story.state.plans["m/P1"].deployed

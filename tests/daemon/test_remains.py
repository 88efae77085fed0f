"""What a daemon leaves when it is killed in the middle of a step."""

import asyncio
import os
from types import SimpleNamespace

import pytest

from razzou_harness.api.project import Project
from razzou_harness.app import housekeeping
from razzou_harness.daemon.transcript import Transcript, read_transcript
from razzou_harness.forge import local


def test_a_step_that_is_taken_again_adds_no_second_note(tmp_path):
    for text in ("Done.", "Done.", "Landed.", "Done."):
        Transcript(tmp_path).note(text)
    assert read_transcript(tmp_path) == "[harness] Done.\n[harness] Landed.\n[harness] Done."


def test_an_ignore_file_that_was_never_filled_is_written_again(tmp_path):
    (ignore := Project(tmp_path).make_folder() / ".gitignore").write_text("")
    Project(tmp_path).make_folder()
    assert ignore.read_text() == "*\n"


def test_half_written_files_go_at_the_next_start_but_not_those_of_others_who_still_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(housekeeping, "_tidy", lambda _: asyncio.sleep(0))
    state = f"harness/{(project := Project(tmp_path)).id}"
    gone = [".harness/.reserve.7.tmp", ".harness/git/repo.git/objects/pack/tmp_pack_x", f"{state}/proxy/.ca.key.7.tmp"]
    kept = [".harness/reserve", f"{state}/proxy/spent/.a.json.7.tmp", f"{state}/sandboxes/dev-1/home/.mine.tmp"]
    for name in (*gone, *kept):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    asyncio.run(housekeeping.clean(SimpleNamespace(project=project)))
    assert [name for name in (*gone, *kept) if (tmp_path / name).exists()] == kept


@pytest.mark.command
def test_no_ref_of_ours_is_in_the_owners_repository_once_their_checkout_has_moved(owner, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    base, merge, refs = owner.design(), local._merge, []
    forge = local.LocalForge(owner.root, owner.folder / "mirror")

    async def merge_and_look(*arguments):
        result = await merge(*arguments)
        refs.append(owner.git("for-each-ref", "--format=%(refname)"))  # what a kill at this instant would leave
        return result

    async def land():
        await forge.fetch(base)
        new = await forge.mirror.commit(await forge.mirror.tree(base), [base], "New", 0, files={"new": b""})
        return await forge.move("main", base, new.commit)

    monkeypatch.setattr(local, "_merge", merge_and_look)
    assert (asyncio.run(land()), refs) == (True, ["refs/heads/main"])

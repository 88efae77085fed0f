import asyncio
import subprocess
import threading

import pytest

from razzou_harness.forge.contract import ForgeDown, ForgeRefused
from razzou_harness.git.run import GitError
from tests.support.repositories import LFS, git, lfs_place, move_to_clone, pointer
from tests.support.upstream import Response, Upstream

pytestmark = [pytest.mark.anyio, pytest.mark.github]
PLAN = "plan/m/P1"


async def test_branches_are_the_trunk_and_ours_and_never_lag(github, repo, forge):
    github.lag()
    ours = {name: repo.commit(name, {"a": name}) for name in (PLAN, "arch/m", "locked/m", "fix/m/P1-1")}
    repo.commit("planning", {"b": ""})
    assert await forge.branches("main") == {"main": repo.sha("main"), **ours}
    assert await forge.branches("**") == repo.branches()


async def test_a_commit_is_fetched_wherever_its_branch_went_and_only_the_trunk_is_shown_to_sandboxes(repo, forge):
    left, pull = repo.commit(PLAN, {"a": ""}), repo.open_pull("theirs", title="Theirs", files={"b": ""})
    repo.commit(PLAN, {"a": "more"})
    head, trunk = pull.head, repo.commit("main", {"c": ""})
    repo.delete_branch("theirs")
    await asyncio.gather(forge.fetch(left, PLAN), forge.fetch(head, "plan/m/P2"), forge.fetch(trunk))
    assert await forge.mirror.read([f"{left}:a", f"{head}:b", f"{trunk}:c"]) == [b""] * 3
    shown = git(forge.mirror.landed_objects.parent, "cat-file", "--batch-all-objects", "--batch-check")
    assert (trunk in shown, left in shown, head in shown) == (True, False, False)


async def test_the_mirror_is_seeded_from_the_clone_and_works_after_a_restart_with_github_down(
    github, owner, repo, start, child
):
    trunk, unpushed = repo.sha("main"), owner.commit({"private": ""})
    github.outage()
    await (await start()).fetch(trunk)
    forge = await start()
    made = await child(forge, trunk, "a")
    assert int.from_bytes((await forge.mirror.pack(made))[8:12]) == 3
    await forge.fetch(made, PLAN)
    await forge.fetch(made)
    with pytest.raises(ForgeDown):
        await forge.fetch(unpushed, PLAN)
    assert owner.git("for-each-ref", "--format=%(refname)", "refs/heads") == "refs/heads/main"


@pytest.mark.parametrize("gap", ["--depth=1", "--filter=blob:none"])
async def test_a_mirror_made_from_a_clone_with_gaps_is_completed(owner, repo, start, child, gap):
    first, trunk = repo.sha("main"), owner.commit({"README.md": "Changed.\n"})
    owner.git("push", "-q")
    move_to_clone(owner, gap)
    await (await start(repo=None, bot=None)).fetch(trunk)
    forge = await start()
    assert await forge.move(PLAN, None, await child(forge, trunk, "a"))
    await forge.fetch(repo.commit("main", {"b": ""}))
    assert await forge.mirror.read([f"{first}:README.md"]) == [b"A shop.\n"]
    assert await forge.mirror.boundary() == []


async def test_a_push_is_found_when_its_reply_is_lost_and_never_rewrites(github, repo, forge, child):
    trunk = repo.sha("main")
    first, rival = await child(forge, trunk, "a"), await child(forge, trunk, "b")
    github.fail("push")
    with pytest.raises(ForgeDown):
        await forge.move(PLAN, None, first)
    github.fail("push", status=None, after=True)
    assert await forge.move(PLAN, None, first) and await forge.move(PLAN, None, first)
    with pytest.raises(GitError, match="would rewrite"):
        await forge.move(PLAN, first, rival)
    assert (repo.sha(PLAN), len(github.writes)) == (first, 1)


async def test_a_refused_push_gives_githubs_reason(github, repo, forge, child):
    trunk = repo.sha("main")
    made, workflow = await child(forge, trunk, "a"), await child(forge, trunk, ".github/workflows/a.yml")
    repo.protect()
    with pytest.raises(ForgeRefused, match=r"push to main: .*must be made through a pull request"):
        await forge.move("main", trunk, made)
    with pytest.raises(ForgeRefused, match=r"workflows/a.yml.*\nThe harness may not change workflows"):
        await forge.move(PLAN, None, workflow)
    repo.installation.permissions = {**repo.installation.permissions, "contents": "read"}
    github.expire_tokens()
    with pytest.raises(ForgeRefused, match="lacks the permission Contents: write"):
        await forge.move(PLAN, None, made)
    repo.installation.permissions = {**repo.installation.permissions, "contents": "write"}
    assert await forge.move(PLAN, None, made)
    repo.settings["archived"] = True
    with pytest.raises(ForgeRefused, match="is archived"):
        await forge.move("arch/m", None, made)


async def test_a_push_is_the_apps_whatever_the_owners_git_says_and_its_token_is_in_no_argument_or_file(
    github, owner, repo, forge, child, monkeypatch
):
    (owner.folder / ".gitconfig").write_text(f'[url "{owner.folder}/nowhere/"]\ninsteadOf = {github.url}/\n')
    monkeypatch.setenv("HOME", str(owner.folder))
    for scope in ("GLOBAL", "SYSTEM"):
        monkeypatch.setenv(f"GIT_CONFIG_{scope}", str(owner.folder / ".gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'url.{owner.folder}/nowhere/.insteadOf={github.url}/'")
    commands, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **more: commands.append(argv) or popen(argv, **more))
    assert await forge.move(PLAN, None, await child(forge, repo.sha("main"), "a"))
    assert [write.actor for write in github.writes] == ["acme-harness[bot]"]
    token = await forge.repository.api.login.token()
    kept = [
        file.read_bytes() for top in (owner.root, owner.folder / "config") for file in top.rglob("*") if file.is_file()
    ]
    assert not any(mark in str([commands, kept]) for mark in (token, "Authorization"))


async def test_lfs_content_is_uploaded_before_the_push_and_fetched_if_the_clone_lacks_it(github, repo, forge, child):
    files = {
        ".gitattributes": f"*.bin {LFS}",
        "theirs.bin": pointer("theirs", repo.path),
        "bad.bin": pointer("good", repo.path),
    }
    lfs_place(repo.path, "good").write_text("evil")
    await forge.fetch(trunk := repo.commit("main", files))
    found = (await forge.mirror.extras(trunk)).survey
    assert (found.lfs_files, "bad.bin" in found.lacks[0].problem) == ({"": ["theirs.bin"]}, True)
    assert not lfs_place(forge.mirror.git.folder.parent, "good").exists()
    work = await child(forge, trunk, "ours.bin", pointer("ours"))
    await forge.mirror.supplies.take(trunk, work, ["ours.bin"], lambda _: asyncio.sleep(0, b"ours"))
    there = []
    github.before_write = lambda _: there.append(lfs_place(repo.path, "ours").exists())
    assert await forge.move(PLAN, None, work)
    assert there == [True]


async def test_git_is_ended_when_nobody_waits_for_it_and_follows_no_redirect(owner, start):
    asked, release = threading.Event(), threading.Event()
    with Upstream() as elsewhere, Upstream(lambda _: asked.set() or (release.wait() and Response(500))) as site:
        owner.save_settings(github={"url": site.url})
        (file := owner.folder / "config/harness/github-tokens/acme/shop").parent.mkdir(parents=True)
        file.write_text("made_up")
        forge = await start(auth="token")
        task = asyncio.create_task(forge.fetch("1" * 40, PLAN))
        await asyncio.to_thread(asked.wait)
        task.cancel()
        await asyncio.to_thread(site._connections[0].recv, 1)  # returns once git has hung up
        release.set()
        site.handler = lambda request: Response(301, {"Location": elsewhere.url + request.target})
        with pytest.raises(ForgeRefused, match="renamed"):
            await forge.branches("main")
        assert elsewhere.requests == []

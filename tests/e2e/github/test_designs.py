"""An Architect's design as a pull request."""

import json

import pytest

from tests.e2e.test_architect import OBEYS, P1, P2, order, settings, told
from tests.support.designs import feature, plan
from tests.support.hosted import moved, need, opened, passes
from tests.support.owner import eventually
from tests.support.pulls import PROJECT

pytestmark = [pytest.mark.sandbox, pytest.mark.github]


def locked(repo):
    return {entry["path"] for entry in json.loads(repo.read("arch/m", "harness/lock.json"))["entries"]}


def test_a_design_keeps_its_lock_right_hears_reviews_and_is_frozen_again_when_a_change_is_closed(owner, github):
    owner.commit({"harness/config.json": settings(project=PROJECT, agent="exit 1"), "harness/obeys.sh": OBEYS})
    repo = github.host(owner)
    owner.serving()
    owner.run("module", "new", "m", "The title")
    need(owner, "proposal")
    owner.run("accept", "m")
    need(owner, "question")
    order(owner, {P1: plan(feature("F01"))})
    pull, head = opened(repo, "arch/m"), repo.sha("arch/m")
    assert (pull.title, P1 in locked(repo)) == ("Arch: [DESIGN] [m] The summary.", True)
    assert "New plan m/P1" in pull.body and pull.body.endswith("<!-- harness: design m -->")

    repo.commit("main", {"harness/lock.json": "{}", "harness/notes.md": "Theirs."})
    moved(repo, head, "arch/m")
    assert locked(repo) >= {P1, "harness/notes.md"}
    ended = len(owner.events("turn.ended"))
    pull.request_changes("Too thin.")
    eventually(lambda: any("Too thin." in task for task in owner.turns("design")))
    eventually(lambda: owner.needs() == ["question"] and owner.events("turn.ended")[ended - 1 :])
    assert "Submitted" in told(owner, {"README.md": "More."})
    assert "CI is still running" in owner.run("merge", "arch/m", exits=3).stderr
    passes(repo, "arch/m")
    assert pull.url in need(owner, "design")["message"]
    config = repo.read("main", "harness/config.json")
    repo.commit("main", {"harness/config.json": "{"})
    assert "can't be used" in owner.run("merge", "arch/m", exits=2).stderr
    repo.commit("main", {"harness/config.json": config})
    need(owner, "design")
    owner.run("merge", "arch/m")
    assert (pull.merged, len(repo.pulls), owner.status()["modules"]["m"]["state"]) == (True, 1, "frozen")

    order(owner, {P2: plan(feature("F02"), key="m/P2")})
    change = opened(repo, "arch/m")
    assert change.title.startswith("Arch: [DESIGN_MODIFY] [m]")
    change.close()
    eventually(lambda: owner.events("design.closed"))
    assert owner.status()["modules"]["m"]["state"] == "frozen"

import pytest

from razzou_harness.api.project import Project
from razzou_harness.cli import common
from razzou_harness.cli.hints import idle_hints
from razzou_harness.errors import InvalidInput

PLAN, FEATURE = "totals-report/P1", "totals-report/P1/F01"


def status(state="pending", **more):
    work = {"modules": {"totals-report": {"design": None}}, "plans": {PLAN: {"state": state}}}
    return (
        work
        | {"features": {FEATURE: {"state": state}}, "trunk": {"branch": "develop"}, "paused": [], "needs": []}
        | more
    )


@pytest.mark.parametrize(
    ("kind", "name", "said"),
    [
        ("feature", "f01", f"no feature f01. Did you mean {FEATURE}?"),
        ("feature", "F1", f"no feature F1. Did you mean {FEATURE}?"),
        ("plan", "p1", f"no plan p1. Did you mean {PLAN}?"),
        ("plan", "zzz", f"no plan zzz. It has {PLAN}."),
        ("plan", "F01", f"{FEATURE} is a feature. Name the plan, such as {PLAN}."),
        ("feature", "P1", f"{PLAN} is a plan. Name the feature, such as {FEATURE}."),
    ],
)
def test_a_wrong_name_is_answered_with_a_right_one(tmp_path, monkeypatch, kind, name, said):
    monkeypatch.setattr(common, "current_status", lambda _: status())
    with pytest.raises(InvalidInput) as refusal:
        common.find(Project(tmp_path), [kind], name)
    assert str(refusal.value).endswith(said)


def test_status_names_a_plan_that_was_never_committed(tmp_path):
    (folder := tmp_path / "harness/modules/totals-report/plans").mkdir(parents=True)
    for name in ("P1.json", "P2.json"):
        (folder / name).touch()
    assert [*idle_hints(tmp_path, status(), True)] == ["In your work tree, but not yet on develop: totals-report/P2."]


def test_status_says_to_start_the_daemon_only_where_that_is_all_it_takes(tmp_path):
    assert "`harness up`" in next(idle_hints(tmp_path, status(), False))
    for found in (status("completed"), status(needs=[{}]), status(paused=[{}])):
        assert [*idle_hints(tmp_path, found, False)] == []

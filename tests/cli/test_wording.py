"""Events in plain words. `up` words each inside the daemon, so none may fail."""

import pytest
from rich.cells import cell_len

from razzou_harness.cli.actions import _action_lines
from razzou_harness.cli.wording import event_detail, event_line, need_lines, row_names
from razzou_harness.core import events as e
from razzou_harness.core.records import Failure, Usage
from razzou_harness.core.team import events as t
from razzou_harness.core.team.records import Item, ItemKind, Note, Question, Submission

SAID = "Words {subject}\x1b[2J\r12:00:00 m/P1: merged."
FEATURE, MODULE = {"feature": "m/P1/F01", "attempt": 1}, {"module": "m"}
TURN = {"sandbox": "mgr-1", "role": "manager", "item": Item(kind="message", subject="")}
QUESTION = {"id": "q1", "sender": "manager", "module": "m", "text": SAID, "item": ""}
QUOTING = [
    t.TurnEnded(**TURN, said=SAID, usage=Usage()),
    t.TurnEnded(**TURN, said="", usage=Usage(), failure=Failure(cause="error", message=SAID)),
    t.DeveloperAsked(**FEATURE, id="q1", text=SAID),
    t.DeveloperAnswered(**FEATURE, id="q1", text=SAID),
    t.AttemptAborted(**FEATURE, reason=SAID),
    t.FeatureGuided(feature="m/P1/F01", guidance=SAID),
    t.Asked(question=Question(**QUESTION, to="architect")),
    t.Asked(question=Question(**QUESTION, to="owner")),
    t.Answered(id="q1", text=SAID, wakes=True),
    t.Noted(note=Note(sender="owner", to="architect", **MODULE, text=SAID)),
    t.OrderSuggested(order={}, summary=SAID),
    t.ModuleCreated(**MODULE, title=SAID, goal=""),
    t.DesignSubmitted(**MODULE, submission=Submission(kind="locked", branch="b", commit="c", work="w", summary=SAID)),
    e.AttemptApproved(**FEATURE, reviewer="manager", note=SAID),
    e.AttemptEnded(**FEATURE, failure=Failure(cause="rejected", message=SAID)),
    e.FixOpened(feature="m/P1/fix1", by="manager", title="", guidance=SAID),
]
PLAIN = [
    *(
        t.TurnStarted(**TURN | {"item": Item(kind=kind, subject="m/P1")}, agent="a", seen=0, commit="c", trunk="t")
        for kind in ItemKind.__args__
    ),
    t.PlanSubmitted(plan="m/P1", summary=SAID),
    t.HoursSet(**MODULE, hours=None),
    t.HoursSet(**MODULE, hours=1.5),
    t.ProposalSubmitted(**MODULE, version=1, text=SAID, commit="c"),
    t.ProposalAccepted(**MODULE, version=1),
    t.DesignMoved(**MODULE, commit="c"),
    t.DesignClosed(**MODULE),
    t.DesignMerged(**MODULE, commit="c"),
    e.Cancelled(subject="m"),
    e.Revived(subject="m"),
]
QUIET = [t.TurnWoke(sandbox="arc-1", seen=1), t.DraftSaved(**MODULE, commit="c")]


def dumped(event):
    return {"type": event.type, **event.model_dump()}


def test_every_event_of_the_team_is_worded_or_known_to_be_quiet():
    ours = {kind for kind in e.EVENT_TYPES.values() if kind.__module__ == t.__name__}
    assert ours <= {type(event) for event in (*QUOTING, *PLAIN, *QUIET)}
    assert all(event_line(dumped(event)) for event in PLAIN)
    assert [(event_line(dumped(event)), event_detail(dumped(event))) for event in QUIET] == [
        (None, "arc-1"),
        (None, "m"),
    ]


@pytest.mark.parametrize("event", QUOTING, ids=lambda event: event.type)
def test_an_agents_words_are_shown_but_start_no_line_and_steer_no_terminal(event):
    text = event_line(dumped(event)) or event_detail(dumped(event))
    assert "Words {subject}" in text and text.replace("\n", "").isprintable()
    assert all(line.lstrip().startswith("|") for line in text.split("\n")[1:])


@pytest.mark.parametrize(
    ("role", "subject", "module", "feature"),
    [
        ("manager", "m/P1/F01", "m", "m/P1/F01"),
        ("manager", "m/P1", "m", ""),
        ("manager", "messages", "", ""),
        ("architect", "messages", "messages", ""),
    ],
)
def test_a_turn_costs_its_role_and_whatever_it_was_about(role, subject, module, feature):
    names = row_names({"role": role, "subject": subject, "day": "d"})
    assert names == {"roles": role, "modules": module, "features": feature, "days": "d"}


def test_on_a_terminal_no_line_of_a_need_is_wide_enough_to_wrap(monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    *lines, command = need_lines(
        {"message": "Which?" + " " * 32 + "-> harness merge x " + "字" * 30, "command": "ours"}
    )
    assert command == "-> ours" and all(line.startswith("  | ") and cell_len(line) <= 38 for line in lines[1:])


def test_the_harness_s_own_commit_to_a_design_is_not_told_as_the_owner_s():
    ours, theirs = (t.DesignMoved(**MODULE, commit="c", ours=each) for each in (True, False))
    assert "lock" in event_line({"type": ours.type, **ours.model_dump()})
    assert "your commits" in event_line({"type": theirs.type, **theirs.model_dump()})


def test_a_limit_of_no_hours_is_listed_with_the_owner_actions():
    minutes = {"available": 0, "done": 0, "planned": 0, "unestimated": []}
    modules = {name: {"ownerHours": hours, "ownerMinutes": minutes} for name, hours in {"m": 0, "n": None}.items()}
    (line,) = _action_lines({"needs": [], "actions": {}, "modules": modules})
    assert line.startswith("m: 0 h")

"""The guest's side of following an agent, in this process."""

import json

from razzou_harness.sandbox.guest import calls
from razzou_harness.sandbox.guest.once import agents


def test_an_agent_that_exits_just_as_the_guest_looks_loses_neither_its_last_words_nor_its_status(
    tmp_path, monkeypatch, capfdbinary
):
    def exits_now():
        (tmp_path / "out").write_bytes(b"last words")
        (tmp_path / "exit").write_bytes(b'{"code": 3}')
        return False

    for name in ("out", "exit"):
        (tmp_path / name).touch()
    monkeypatch.setattr(agents, "AGENT", str(tmp_path))
    monkeypatch.setattr(calls, "FOLDER", str(tmp_path / "tools"))
    monkeypatch.setattr(agents, "_monitor_lives", exits_now)
    agents.do_follow({"offset": 0, "seconds": 60}, b"")
    output, errors = capfdbinary.readouterr()
    assert (output, json.loads(errors)) == (b"last words", {"code": 3})

import json
import subprocess
import sys

from razzou_harness.agents import file_server


def ask(folder, *calls):
    lines = [{"method": "notifications/initialized"}]
    lines += [{"id": 1, "method": "tools/call", "params": {"name": name, "arguments": given}} for name, given in calls]
    stdin = "\n".join(map(json.dumps, lines))
    argv = [sys.executable, "-IS", file_server.__file__]
    stdout = subprocess.run(argv, cwd=folder, input=stdin, capture_output=True, text=True, check=True).stdout
    results = [json.loads(line)["result"] for line in stdout.splitlines()]
    return [None if result["isError"] else result["content"][0]["text"] for result in results]


def test_it_reads_searches_and_lists(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "a.py").write_bytes(b"one\n--two \xff\n")
    calls = [("read", {"path": "a.py", "first_line": 2}), ("grep", {"pattern": "--tw."}), ("glob", {"path": "*.py"})]
    assert ask(tmp_path, *calls) == ["2\t--two \ufffd\n", "a.py:2:--two \ufffd\n", "a.py\n"]


def test_a_bad_call_gets_an_error_and_a_long_answer_is_cut(tmp_path):
    (tmp_path / "long").write_text(("x" * 999 + "\n") * 999)
    bad = [("write", {}), ("read", {}), ("read", {"path": "missing"}), ("read", {"path": "long", "first_line": 0})]
    *errors, long = ask(tmp_path, *bad, ("read", {"path": "long"}))
    assert errors == [None] * 4
    assert len(long) < 41_000
    assert long.endswith("(The rest is cut.)")


def test_a_name_in_any_alphabet_is_given_as_it_can_be_read(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "café.py").write_text("one")
    assert ask(tmp_path, ("glob", {}), ("grep", {"pattern": "one"})) == ["café.py\n", "café.py:1:one\n"]

"""What holds for every registered agent, shown on the streams that `scripts/record-streams` recorded from it."""

import json
import re
import tracemalloc
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.agents.contract import HOME, Brief, Ending
from razzou_harness.agents.output import MAX_TEXT
from razzou_harness.agents.registry import AGENTS
from razzou_harness.design.config import RoleConfig
from tests.support.properties import seeded

RECORDINGS = Path(__file__).with_name("recordings")

every_agent = pytest.mark.parametrize("agent", AGENTS.values(), ids=list(AGENTS))
WITH_MODELS = [agent for agent in AGENTS.values() if agent.model_host]
every_agent_with_a_model = pytest.mark.parametrize("agent", WITH_MODELS, ids=lambda agent: agent.name)
every_recording = pytest.mark.parametrize(
    "path", sorted(RECORDINGS.glob("*/*.out")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)


def read(agent, chunks, exit_code=0, stderr=""):
    normalizer = agent.normalizer()
    entries = [entry for chunk in chunks for entry in normalizer.feed(chunk)] + normalizer.flush()
    return entries, normalizer.result(exit_code, stderr)


def replay(path, size=1 << 20):
    stream = path.read_bytes()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    return read(AGENTS[path.parent.name], chunks, **json.loads(path.with_name("exits.json").read_text())[path.stem])


def assert_safe(entries, result):
    """It can be stored as strict JSON in UTF-8, and shown on a terminal."""
    stored = json.dumps([*entries, result], default=vars, allow_nan=False, ensure_ascii=False).encode()
    assert not re.search(rb"(?<!\\)\\u00(00|1b)", stored)
    assert all(0 < len(entry.text) <= MAX_TEXT for entry in entries)
    assert len(result.detail) <= MAX_TEXT
    assert result.report is None or isinstance(result.report, dict)
    assert all(0 <= n < 1e13 for n in (result.cost_usd or 0, result.input_tokens, result.output_tokens))
    assert result.resets_at is None or 1e9 < result.resets_at < 1e10
    assert all(0 <= window.percent <= 100 for window in result.windows)


@every_agent
def test_an_agent_has_recordings_of_a_success_and_a_failure(agent):
    assert {"finished", "error"} <= {path.stem.split("-")[0] for path in (RECORDINGS / agent.name).glob("*.out")}


@every_agent_with_a_model
def test_an_agent_with_a_model_has_a_recording_of_every_ending(agent):
    assert set(get_args(Ending)) == {path.stem.split("-")[0] for path in (RECORDINGS / agent.name).glob("*.out")}


@every_agent_with_a_model
def test_each_command_has_one_result_which_says_whether_it_failed(agent):
    entries, _ = replay(RECORDINGS / agent.name / "finished-failed-commands.out")
    assert [entry.kind for entry in entries[:6]] == ["tool", "result"] * 3
    assert [entry.failed for entry in entries[1:6:2]] == [False, True, True]
    assert "exit 3" in entries[4].text
    assert "Broken" in entries[5].text


@every_agent_with_a_model
def test_a_run_is_complete_at_its_last_event_and_no_sooner(agent):
    normalizer = agent.normalizer()
    for line in (RECORDINGS / agent.name / "finished-no-report.out").read_bytes().splitlines(keepends=True):
        assert not normalizer.complete
        normalizer.feed(line)
    assert normalizer.complete


@every_agent
def test_a_launch_names_its_binary_and_only_sandbox_paths(agent):
    config = RoleConfig(agent=agent.name, model="a-model", command=None if agent.binary else ["make"])
    launch = agent.launch(Brief("developer", config, "Build it.", {"type": "object"}, {"CLAUDE.md": "Use tabs."}))
    assert launch.argv[3 if launch.argv[:2] == ("sh", "-c") else 0] == (agent.binary or "make")
    words = [*launch.argv, *launch.env.values(), *launch.files, agent.skills_dir or ""]
    assert all(word.startswith(f"{HOME}/") for word in words if word.startswith("/"))
    assert not any(path.startswith(f"{HOME}/work/") for path in [*launch.files, agent.skills_dir or ""])
    assert not [name for name in launch.env if name.startswith(("HARNESS_", "PATH", "HOME")) or "KEY" in name]
    assert (agent.key_variable is None) == (agent.model_host is None)


@every_recording
def test_a_recording_ends_as_its_name_says(path):
    entries, result = replay(path)
    assert result.ending == path.stem.split("-")[0]
    assert result.ending == "finished" or (result.detail and result.report is None)
    assert_safe(entries, result)


@every_recording
def test_where_a_stream_is_cut_changes_nothing(path):
    assert replay(path, 1 if path.stem == "finished-report" else 61) == replay(path)


@every_agent
def test_a_success_has_a_transcript_and_a_report_that_the_next_run_does_not_inherit(agent):
    entries, result = replay(RECORDINGS / agent.name / "finished-report.out")
    assert "text" in {entry.kind for entry in entries}
    assert result.report["outcome"] == "done"
    assert "héllo" in str(entries)
    assert read(agent, [], exit_code=1)[1].report is None


@every_agent
@pytest.mark.parametrize("chunk", [b"x" * 2**16, (b"x" * 2**10 + b"\n") * 2**6], ids=["giant line", "flood"])
def test_memory_stays_flat(agent, chunk):
    normalizer = agent.normalizer()
    tracemalloc.start()
    for _ in range(48):  # 3 MiB
        normalizer.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 2**20


@every_agent
def test_the_lines_after_a_giant_one_are_read(agent):
    path = RECORDINGS / agent.name / "finished-report.out"
    entries, result = read(agent, [b"x" * 2**21, b"\n", path.read_bytes()])
    assert (entries[1:], result) == replay(path)
    assert_safe(entries, result)


@every_agent
@seeded(50)
@given(st.lists(st.binary() | st.sampled_from([b"\n", b"\x1b[2J", b"\0", b"[" * 9999, b"9" * 9999, b'{"type":'])))
def test_any_bytes_are_survived(agent, chunks):
    assert_safe(*read(agent, chunks, 1, "\x1b[2J\udc80" + "e" * 9999))


def mutations(value, replacement):
    """The value with each of its parts replaced in turn."""
    yield replacement
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: changed} for changed in mutations(item, replacement))
    elif isinstance(value, list) and value:
        yield from ([changed] for changed in mutations(value[0], replacement))


@pytest.mark.parametrize("junk", [None, [[]], {"\ud800": {}}, "\ud800\x1b[2J\0", float("nan"), -1, 10**400], ids=type)
@pytest.mark.parametrize("case", ["finished-report", "usage_limit-five-hour", "finished-windows", "no_start-no-access"])
def test_an_event_of_any_shape_is_survived(case, junk):
    paths = [path for path in RECORDINGS.glob(f"*/{case}.out") if path.read_bytes().startswith(b"{")]
    assert paths
    for path in paths:
        agent, lines = AGENTS[path.parent.name], path.read_bytes().splitlines(keepends=True)
        for line in {json.loads(line)["type"]: line for line in lines}.values() if len(lines) > 20 else lines:
            ending = [] if line is lines[-1] else lines[-1:]
            for event in mutations(json.loads(line), junk):
                assert_safe(*read(agent, [json.dumps(event).encode() + b"\n", *ending]))


@every_agent
def test_instructions_too_long_for_an_argument_are_in_no_argument_or_variable(agent):
    config, long = RoleConfig(agent=agent.name, command=None if agent.binary else ["make"]), "word " * 50_000
    launch = agent.launch(Brief("developer", config, long, {"type": "object"}, {"CLAUDE.md": long}))
    assert sum(map(len, [*launch.argv, *launch.env.values()])) < 20_000
    assert not agent.binary or any(long.strip().encode() in content for content in launch.files.values())

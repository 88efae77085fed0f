import json
import sys
import time
from pathlib import Path

import pytest

from razzou_harness.agents.claude_code import AGENT, ClaudeNormalizer, launch, locate
from razzou_harness.agents.contract import Brief, Entry
from razzou_harness.core.records import Window
from razzou_harness.design.config import RoleConfig

RECORDINGS = Path(__file__).with_name("recordings") / "claude-code"


def events(case):
    return [json.loads(line) for line in (RECORDINGS / f"{case}.out").read_bytes().splitlines()]


def feed(normalizer, stream):
    return normalizer.feed(b"".join(json.dumps(event).encode() + b"\n" for event in stream))


def result_of(stream, exit_code=0, stderr=""):
    normalizer = ClaudeNormalizer()
    feed(normalizer, stream)
    return normalizer.result(exit_code, stderr)


def launched(instructions=None, schema=None, effort="high"):
    settings = RoleConfig(model="a-model", effort=effort)
    return launch(Brief("developer", settings, "Build it.", schema or {}, instructions or {}))


def option(started, flag):
    return started.argv[started.argv.index(flag) + 1]


def prompt_for(instructions):
    started = launched(instructions)
    return started.files[option(started, "--append-system-prompt-file")].decode()


def test_the_model_and_effort_are_passed_and_no_effort_omits_the_flag():
    assert (option(launched(), "--model"), option(launched(), "--effort")) == ("a-model", "high")
    assert "--effort" not in launched(effort=None).argv


def test_the_report_schema_names_no_draft():
    started = launched(schema={"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"})
    assert json.loads(option(started, "--json-schema")) == {"type": "object"}


def test_the_checkouts_settings_hooks_and_servers_are_switched_off():
    started = launched()
    assert option(started, "--setting-sources") == "user"
    assert json.loads(option(started, "--settings"))["disableAllHooks"] is True
    assert "--strict-mcp-config" in started.argv


def test_both_instruction_files_follow_the_roles_prompt_each_once():
    prompt = prompt_for({"CLAUDE.md": "Use tabs.", "AGENTS.md": "Be brief."})
    assert prompt.startswith("Build it.")
    assert prompt.count("Use tabs.") == prompt.count("Be brief.") == 1
    assert prompt_for({"CLAUDE.md": "Use tabs.", "AGENTS.md": "Use tabs.\n"}).count("Use tabs.") == 1
    assert prompt_for({"CLAUDE.md": "\n"}) == "Build it."


def test_every_tool_asked_for_is_one_that_the_real_cli_offers():
    [init] = [event for event in events("finished-report") if event.get("subtype") == "init"]
    assert {*option(launched(), "--tools").split(","), "StructuredOutput"} == set(init["tools"])


def test_a_subscription_token_and_an_api_key_go_in_different_variables():
    assert AGENT.key_variable("sk-ant-oat01-made-up") == "CLAUDE_CODE_OAUTH_TOKEN"
    assert AGENT.key_variable("sk-ant-api03-made-up") == "ANTHROPIC_API_KEY"


def test_a_transcript_holds_remarks_tool_calls_and_their_results():
    assert feed(ClaudeNormalizer(), events("finished-report"))[:4] == [
        Entry("text", "I'll say hello."),
        Entry("tool", "Bash: echo héllo"),
        Entry("result", "héllo"),
        Entry("tool", "StructuredOutput: Said hello."),
    ]


def test_retries_and_api_errors_are_notices():
    retry, failure = feed(ClaudeNormalizer(), events("model_outage-overloaded"))
    assert retry == Entry("notice", "The model call failed (overloaded). Trying again.")
    assert failure.kind == "notice"
    assert "529" in failure.text


def test_tokens_and_cost_are_the_totals_of_all_turns():
    stream = events("finished-after-waiting")
    turns = [event["usage"] for event in stream if event["type"] == "result"]
    stream[-1]["modelUsage"]["claude-opus-5-5"].update(cacheReadInputTokens=100, cacheCreationInputTokens=10)
    result = result_of(stream)
    assert result.input_tokens == sum(turn["input_tokens"] for turn in turns) + 110
    assert result.output_tokens == sum(turn["output_tokens"] for turn in turns)
    assert (result.model, result.cost_usd) == ("claude-opus-5-5", stream[-1]["total_cost_usd"])


@pytest.mark.parametrize("case", ["finished-report", "finished-no-report", "finished-after-waiting", "bad_key-invalid"])
def test_a_run_is_complete_at_its_last_result_and_no_sooner(case):
    normalizer = ClaudeNormalizer()
    for event in events(case):
        assert not normalizer.complete
        feed(normalizer, [event])
    assert normalizer.complete


def test_a_report_outlasts_a_later_turn_and_being_killed():
    stream = events("finished-then-woken")
    assert "structured_output" not in stream[-1]
    result = result_of(stream + events("model_outage-cut"), exit_code=143)
    assert (result.ending, result.report["summary"]) == ("finished", "Left it running.")


def test_exit_0_is_no_success_without_a_clean_result():
    *before, final = events("finished-report")
    assert result_of(before).ending == "error"
    assert result_of([*before, {**final, "is_error": True}]).ending == "error"


def test_a_cli_that_prints_nothing_did_not_start_and_its_stderr_says_why():
    result = result_of([], 1, "error: unknown option\n")
    assert result.ending == "no_start"
    assert result.detail.startswith("error: unknown option")


def test_an_agents_own_words_are_not_a_usage_limit():
    *before, final = events("finished-no-report")
    assert "hit your 5-hour limit" in final["result"]
    assert result_of([*before, {**final, "is_error": True}]).ending == "error"


@pytest.mark.parametrize(
    "text",
    [
        f"You{mark}{rest}"
        for mark in "'\u2019"
        for rest in ("ve hit your 5-hour limit", "ve hit your weekly limit", "re out of extra usage")
    ],
)
def test_a_limit_that_the_cli_only_words_is_recognised(text):
    *before, final = events("model_outage-rate-limit")
    result = result_of([*before, {**final, "result": text}])
    assert (result.ending, result.resets_at) == ("usage_limit", None)


def test_a_limit_that_the_cli_names_is_recognised_in_any_wording():
    *before, final = events("usage_limit-five-hour")
    assert result_of([*before, {**final, "result": "Come back later."}]).ending == "usage_limit"


def test_a_limit_lifts_when_the_last_full_window_does():
    stream = events("usage_limit-five-hour")
    assert result_of(stream).resets_at == 1750000000
    [info] = [event["rate_limit_info"] for event in stream if event["type"] == "rate_limit_event"]
    info["unifiedWindows"] = {
        "seven_day": {"status": "rejected", "resetsAt": 1750000500},
        "not_full": {"status": "allowed", "resetsAt": 1750000900},
        "absurd": {"status": "rejected", "resetsAt": time.time() + 365 * 86400},
    }
    assert result_of(stream).resets_at == 1750000500


def test_a_subscriptions_windows_are_kept_as_last_reported():
    stream = events("finished-windows")
    five_hour, seven_day = result_of(stream).windows
    assert five_hour == Window(name="five_hour", percent=42, resets_at=1750000000)
    assert (seven_day.name, seven_day.percent) == ("seven_day", 90)
    later = [{"status": "allowed"}, {"status": "allowed_warning", "rateLimitType": "seven_day", "utilization": 0.95}]
    stream += [{"type": "rate_limit_event", "rate_limit_info": info} for info in later]
    assert [window.percent for window in result_of(stream).windows] == [42, 95]


def test_a_window_that_refuses_is_full_though_it_has_no_figure():
    (window,) = result_of(events("usage_limit-five-hour")).windows
    assert (window.name, window.percent) == ("five_hour", 100)


def test_windows_without_end_are_not_all_kept():
    infos = [{"status": "rejected", "rateLimitType": str(n)} for n in range(99)]
    assert len(result_of([{"type": "rate_limit_event", "rate_limit_info": info} for info in infos]).windows) == 20


def test_a_report_nested_without_end_is_cut_short():
    deep = json.loads("[" * 200 + "]" * 200)
    report = result_of([{"type": "result", "is_error": False, "structured_output": {"notes": deep}}]).report
    assert str(report).count("[") < 40


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Hides this machine's packages and programs, and writes fake ones."""
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    monkeypatch.delitem(sys.modules, "claude_agent_sdk", raising=False)
    monkeypatch.setenv("PATH", f".:{tmp_path}/first:{tmp_path}/second")
    monkeypatch.chdir(tmp_path)

    def write(name, content=b"\x7fELF", mode=0o755):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
        return path

    return write


def test_the_packages_binary_comes_first_and_the_package_is_not_imported(install):
    install("first/claude")
    install("site/claude_agent_sdk/__init__.py", b"raise SystemExit")
    bundled = install("site/claude_agent_sdk/_bundled/claude")
    assert locate() == bundled


def test_a_launcher_script_on_the_path_is_passed_over_and_a_link_is_resolved(install):
    install("first/claude", b"#!/usr/bin/env node\n")
    native = install("second/2.1.0")
    native.with_name("claude").symlink_to(native)
    assert locate() == native


def test_a_file_in_the_current_folder_or_one_that_cannot_run_is_not_found(install):
    install("claude")
    install("first/claude", mode=0o644)
    assert locate() is None

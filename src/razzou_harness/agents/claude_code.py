"""Claude Code: how to find it, how to start it, and how to read its event stream."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from razzou_harness.agents.contract import HARNESS_DIR, HOME, TOOL_SERVER, Agent, Brief, Ending, Entry, Launch, Result
from razzou_harness.agents.launching import (
    ANTHROPIC,
    ANTHROPIC_URL,
    anthropic_key,
    find_native,
    package_folders,
    system_prompt,
)
from razzou_harness.agents.output import head, number
from razzou_harness.agents.stream import LIMIT_WORDING, EventReader, Json, names, objects, text_of, tokens, tool_call
from razzou_harness.core.records import Figures, Window

_SYSTEM_PROMPT = f"{HARNESS_DIR}/system-prompt.md"
_READING_TOOLS = "Read,Glob,Grep,WebFetch,WebSearch,TodoWrite,Skill"
_ENV = {
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Both cost tokens in every request: no memory outlives the sandbox, and the skills that count are the project's.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    # Without these two, TodoWrite is silently left out.
    "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
    "CLAUDE_CODE_ENABLE_TASKS": "0",
}

_MOST_WINDOWS = 20
_LONGEST_LIMIT_SECONDS = 32 * 24 * 3600


def locate() -> Path | None:
    return find_native("claude", package_folders("claude_agent_sdk", "_bundled"))


def launch(brief: Brief) -> Launch:
    # The CLI validates by draft 7, and exits on a `$schema` that names a later one.
    schema = {key: value for key, value in (brief.report_schema or {}).items() if key != "$schema"}
    options = {
        "--output-format": "stream-json",
        "--model": brief.settings.model,
        "--effort": brief.settings.effort,
        "--append-system-prompt-file": _SYSTEM_PROMPT,
        "--json-schema": brief.report_schema is not None and json.dumps(schema),
        "--tools": _READING_TOOLS if brief.read_only else f"Bash,Edit,Write,{_READING_TOOLS}",
        "--permission-mode": "bypassPermissions",  # the sandbox is the boundary
        "--setting-sources": "user",  # nothing is loaded from the checkout
        "--settings": json.dumps({"disableAllHooks": True}),  # a skill's front matter can declare hooks too
    }
    if tools := brief.tools:
        server = {"command": tools.argv[0], "args": tools.argv[1:], "timeout": tools.timeout_sec * 1000}
        options["--mcp-config"] = json.dumps({"mcpServers": {TOOL_SERVER: {**server, "alwaysLoad": True}}})
    words = [word for flag, value in options.items() if value for word in (flag, value)]
    argv = ("claude", "--print", "--verbose", "--strict-mcp-config", *words)
    return Launch(argv, dict(_ENV), {_SYSTEM_PROMPT: system_prompt(brief).encode(errors="replace")})


class ClaudeNormalizer(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._known = Result("error")
        self._windows: dict[str, Window] = {}
        self._backgrounded = False
        self._error = ""  # the CLI's name for the last failed model call
        self._resets_at: float | None = None
        self._final: Json | None = None
        self._report: Json | None = None

    @property
    def complete(self) -> bool:
        if self._final is None:
            return False
        # An agent that waits for a background command ends its turn with a result, and is woken for another.
        return self._report is not None or self._final.get("is_error") is True or not self._backgrounded

    def _read(self, event: Json) -> Iterator[Entry]:
        match event:
            case {"type": "system", "subtype": "init", "model": str(model)}:
                connected = [s.get("name") for s in objects(event.get("mcp_servers")) if s.get("status") == "connected"]
                skills = names(event.get("skills"))
                self._known = replace(self._known, model=head(model, 100), skills=skills, servers=names(connected))
            case {"type": "system", "subtype": "task_started"}:
                self._backgrounded = True
            case {"type": "system", "subtype": "api_retry", "error": str(error)}:
                yield Entry("notice", f"The model call failed ({error}). Trying again.")
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                self._resets_at = _reset_time(info)
                self._windows = dict(islice((self._windows | _windows(info)).items(), _MOST_WINDOWS))
            case {"type": "assistant", "error": str(error), "message": {"content": content}}:
                self._error = error
                yield Entry("notice", text_of(content))
            case {"type": "assistant" | "user" as speaker, "message": {"content": list(blocks)}}:
                yield from _steps(speaker, blocks)
            case {"type": "result"}:
                self._final = event
                if event.get("is_error") is False and isinstance(report := event.get("structured_output"), dict):
                    self._report = report

    def result(self, exit_code: int, stderr: str) -> Result:
        known = replace(self._known, windows=tuple(self._windows.values()))
        if self._final is None:
            return self._without_result("Claude Code", exit_code, stderr, known)
        final = self._final
        # The exit status says nothing: an interrupted run exits 0, and one that lingers after its result is killed.
        ending = "finished" if self._report is not None or final.get("is_error") is False else self._failure(final)
        detail = text_of(final.get("result")) or text_of(final.get("errors")) or text_of(final.get("subtype"))
        usages = objects(final.get("modelUsage"))  # the running totals: an assistant event counts only its start
        return replace(
            known,
            ending=ending,
            report=self._report,
            detail="" if self._report is not None else head(detail),
            cost_usd=number(final.get("total_cost_usd"), 0, 1e6),
            input_tokens=tokens(usages, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
            output_tokens=tokens(usages, "outputTokens"),
            resets_at=self._resets_at if ending == "usage_limit" else None,
        )

    def _failure(self, final: Json) -> Ending:
        if final.get("terminal_reason") != "api_error":  # so the text below is the API's, never the agent's
            return "error"
        status = number(final.get("api_error_status"), 100, 599) or 0
        if final.get("api_error") == "usage_limit_reached" or LIMIT_WORDING.search(text_of(final.get("result"))):
            return "usage_limit"
        if status == 401 or self._error in ("authentication_failed", "billing_error"):
            return "bad_key"
        if status == 429 or status >= 500 or self._error == "server_error":
            return "model_outage"
        # A mistyped model is the owner's to fix, and must not use up every feature's attempts.
        return "no_start" if self._error == "model_not_found" else "error"


def _steps(speaker: str, blocks: list[Any]) -> Iterator[Entry]:
    for block in blocks:
        match speaker, block:
            case "assistant", {"type": "text", "text": str(text)}:
                yield Entry("text", text)
            case "assistant", {"type": "tool_use", "name": str(name), "input": dict(arguments)}:
                yield tool_call(name, arguments)
            case "user", {"type": "tool_result"}:
                yield Entry("result", text_of(block.get("content")), failed=block.get("is_error") is True)


def _windows(info: Json) -> dict[str, Window]:
    """Whichever it reports. The one that the event is about may come alone, and a full one with no figure."""
    listed = info.get("unifiedWindows")
    found: dict[str, Window] = {}
    for name, window in [*(listed.items() if isinstance(listed, dict) else ()), (info.get("rateLimitType"), info)]:
        if isinstance(name, str) and isinstance(window, dict):
            used = 1 if window.get("status") == "rejected" else number(window.get("utilization"), 0, 100)
            if used is not None:
                name, percent = head(" ".join(name.split()), 40), round(min(used, 1) * 100, 2)
                found[name] = Window(name=name, percent=percent, resets_at=_resets_at(window))
    return found


def _reset_time(info: Json) -> float | None:
    """When the last of the full windows opens again."""
    full = [window for window in (info, *objects(info.get("unifiedWindows"))) if window.get("status") == "rejected"]
    return max(filter(None, map(_resets_at, full)), default=None)


def _resets_at(window: Json) -> float | None:
    return number(window.get("resetsAt"), 1e9, time.time() + _LONGEST_LIMIT_SECONDS)


AGENT = Agent(
    name="claude-code",
    binary="claude",
    model_host=ANTHROPIC,
    skills_dir=f"{HOME}/.claude/skills",
    launch=launch,
    normalizer=ClaudeNormalizer,
    key_variable=anthropic_key,
    locate=locate,
    url_variable=ANTHROPIC_URL,
    figures=Figures(
        files=f"{HOME}/.claude/projects/**/*.jsonl",  # a subagent has a file of its own
        input="message.usage.input_tokens",
        output="message.usage.output_tokens",
        cache_read="message.usage.cache_read_input_tokens",
        cache_write="message.usage.cache_creation_input_tokens",
        model="message.model",
        request="message.id",
    ),
)

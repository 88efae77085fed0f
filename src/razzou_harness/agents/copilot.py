"""Copilot CLI on the owner's own key: how to find it, how to start it, and how to read its event stream."""

import json
import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from razzou_harness.agents.contract import HOME, TOOL_SERVER, Agent, Brief, Ending, Entry, Launch, Result
from razzou_harness.agents.launching import (
    ANTHROPIC,
    ANTHROPIC_URL,
    OPENAI,
    OPENAI_URL,
    anthropic_key,
    effort_for,
    find_native,
    openai_key,
    system_prompt,
)
from razzou_harness.agents.output import head, number
from razzou_harness.agents.reports import report_in
from razzou_harness.agents.stream import EventReader, Json, api_failure, names, objects, text_of, tool_call
from razzou_harness.core.records import Figures

_CONFIG_DIR = f"{HOME}/.copilot"
_ENV = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_DISABLE_LOGIN_SHELL_ENV": "true"}
_OPTIONS = ("--output-format", "json", "--allow-all", "--no-ask-user", "--disable-builtin-mcps")
_READING_TOOLS = ("view", "grep", "rg", "glob", "skill", "update_todo", TOOL_SERVER)
_WRITING_TOOLS = ("bash", "read_bash", "stop_bash", "list_bash", "create", "edit", "apply_patch")
_PROVIDER = {
    ANTHROPIC: f"""if [ -z "$ANTHROPIC_API_KEY" ]; then
  echo "Copilot CLI needs an API key for {ANTHROPIC}: a subscription's token is for Claude Code alone." >&2; exit 1
fi
export COPILOT_PROVIDER_TYPE=anthropic COPILOT_PROVIDER_API_KEY="$ANTHROPIC_API_KEY"
export COPILOT_PROVIDER_BASE_URL="${{{ANTHROPIC_URL}:-https://{ANTHROPIC}}}"
""",
    OPENAI: f"""export COPILOT_PROVIDER_TYPE=openai COPILOT_PROVIDER_API_KEY="$OPENAI_API_KEY"
export COPILOT_PROVIDER_BASE_URL="${{{OPENAI_URL}:-https://{OPENAI}}}/v1" COPILOT_PROVIDER_WIRE_API=responses
""",
}
_RUN = 'unset COPILOT_ALLOW_ALL; exec copilot "$@"'  # with that variable, it would run the checkout's hooks
_REPORT = """# Your report

Your last message is your report, and a program reads it. End it with one JSON object that is valid by this JSON Schema,
and write nothing after that. Without it your work counts as failed.

"""


# It has no report by schema, so a hook sends it back once if its last message holds no JSON object.
_REMIND = r"""cd "$HOME/.copilot" && mkdir reminded 2>/dev/null || exit 0
logged() { grep -ahs "^{\"type\":\"$1\"" session-state/*/events.jsonl; }
for _ in {1..100}; do logged hook.start >/dev/null && break; sleep 0.05; done  # the log lags
logged assistant.message | tail -n 1 | grep -Eq '\{( |\\n)*\\"' ||
  echo '{"decision": "block", "reason": "Give your report now: one JSON object, by the schema in your instructions."}'
"""
_SHELL_ID = re.compile(r"<shellId: \w+ completed (with exit code \d+)>$")
_UNREACHED = ("Failed to get response from the AI model", "Could not connect to")


def locate() -> Path | None:
    package = f"copilot-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
    return find_native("copilot", [Path(sys.prefix, "copilot/node_modules/@github", package)], f"{package}/copilot")


def for_model(model: str) -> Agent:
    if model.lower().startswith("claude"):
        return AGENT
    return replace(AGENT, model_host=OPENAI, key_variable=openai_key, url_variable=OPENAI_URL)


def launch(brief: Brief) -> Launch:
    model, effort, prompt = brief.settings.model, effort_for(brief.settings), system_prompt(brief)
    settings: Json = {"includeCoAuthoredBy": False}
    if brief.report_schema is not None:
        settings["hooks"] = {"agentStop": [{"type": "command", "bash": _REMIND}]}
        prompt += f"\n\n{_REPORT}{json.dumps(brief.report_schema)}"
    # A custom agent is the one way into its system prompt that leaves out the checkout's instruction files.
    options = [*_OPTIONS, "--no-custom-instructions", "--agent", "harness", f"--model={model}"]
    files = {
        "agents/harness.agent.md": f"---\nname: harness\ndescription: Plays a role of the harness.\n---\n{prompt}",
        "settings.json": json.dumps(settings),
    }
    options.append(f"--available-tools={','.join(_READING_TOOLS + (() if brief.read_only else _WRITING_TOOLS))}")
    if effort:
        options += ["--reasoning-effort", effort]
    if tools := brief.tools:
        server = {"command": tools.argv[0], "args": tools.argv[1:], "timeout": tools.timeout_sec * 1000}
        server |= {"tools": ["*"], "deferTools": "never"}
        options += ["--additional-mcp-config", json.dumps({"mcpServers": {TOOL_SERVER: server}})]
    argv = ("sh", "-c", _PROVIDER[str(for_model(model).model_host)] + _RUN, "copilot", *options)
    return Launch(
        argv, dict(_ENV), {f"{_CONFIG_DIR}/{name}": text.encode(errors="replace") for name, text in files.items()}
    )


class CopilotNormalizer(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._known = Result("error")
        self._answer = ""
        self._error: Json = {}
        self._final: Json | None = None

    @property
    def complete(self) -> bool:
        return self._final is not None

    def _read(self, event: Json) -> Iterator[Entry]:
        data = next(iter(objects([event.get("data")])), {})
        match event.get("type"), data:
            case "session.skills_loaded", {"skills": skills}:
                loaded = [skill.get("name") for skill in objects(skills) if skill.get("enabled")]
                self._known = replace(self._known, skills=names(loaded))
            case "session.mcp_servers_loaded", {"servers": servers}:
                loaded = [server.get("name") for server in objects(servers) if server.get("status") == "connected"]
                self._known = replace(self._known, servers=names(loaded))
            case "assistant.message", {"content": str(text)}:
                self._answer, self._error = "" if data.get("toolRequests") else text, {}
                self._known = replace(self._known, model=head(text_of(data.get("model")), 100) or None)
                yield Entry("text", text)
            case "tool.execution_start", {"toolName": str(name)}:
                yield tool_call(name, data.get("arguments"))
            case "tool.execution_complete", {"error": {"message": str(message)}}:
                yield Entry("result", message, failed=True)
            case "tool.execution_complete", {"result": {"content": str(text)}}:
                failed = any(shell.get("exitCode") for shell in objects([data.get("shellExecution")]))
                yield Entry("result", _SHELL_ID.sub(r"(\1)" if failed else "", text).strip("\n"), failed)
            case "assistant.turn_retry", {"reason": str(reason)}:
                yield Entry("notice", f"The model call failed ({reason}). Trying again.")
            case "session.error", {"message": str(message)}:
                self._error = data
                yield Entry("notice", message)
            case "abort", _:
                self._error = {"message": "Copilot CLI was interrupted."}
            case "result", _:
                self._final = event

    def result(self, exit_code: int, stderr: str) -> Result:
        # Neither exit status says much: an interrupted run gives 0 for both.
        if self._error:
            return replace(self._known, ending=_failure(self._error), detail=head(self._error["message"]))
        if self._final and self._final.get("exitCode") == 0:
            report = report_in(self._answer)
            return replace(self._known, ending="finished", report=report, detail="" if report else head(self._answer))
        return self._without_result("Copilot CLI", exit_code, stderr, self._known)


def _failure(error: Json) -> Ending:
    status, message = number(error.get("statusCode"), 100, 599), error["message"]
    return api_failure(status, message) or (
        "model_outage" if not status and message.startswith(_UNREACHED) else "error"
    )


AGENT = Agent(
    name="copilot",
    binary="copilot",
    model_host=ANTHROPIC,
    skills_dir=f"{_CONFIG_DIR}/skills",
    launch=launch,
    normalizer=CopilotNormalizer,
    key_variable=anthropic_key,
    locate=locate,
    url_variable=ANTHROPIC_URL,
    figures=Figures(
        files=f"{_CONFIG_DIR}/session-state/*/events.jsonl",
        input="data.usage.inputTokens",
        output="data.usage.outputTokens",
        cache_read="data.usage.cacheReadTokens",
        cache_write="data.usage.cacheWriteTokens",
        input_includes_cache=True,
        model="data.usage.model",
        request="data.usage.apiCallId",
    ),
    for_model=for_model,
)

"""Codex: how to find it, how to start it, and how to read its event stream."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from razzou_harness.agents.contract import (
    HARNESS_DIR,
    HOME,
    TOOL_SERVER,
    Agent,
    Brief,
    Ending,
    Entry,
    Launch,
    Result,
    ToolServer,
)
from razzou_harness.agents.launching import (
    OPENAI,
    OPENAI_URL,
    effort_for,
    find_native,
    openai_key,
    package_folders,
    system_prompt,
)
from razzou_harness.agents.output import head
from razzou_harness.agents.reports import report_in, strict
from razzou_harness.agents.stream import EventReader, Json, api_failure, objects, text_of, tokens, tool_call
from razzou_harness.core.records import Figures

_CONFIG_DIR = f"{HOME}/.codex"
_SCHEMA = f"{HARNESS_DIR}/report-schema.json"
_FILE_SERVER = f"{HARNESS_DIR}/file_server.py"
_FEATURES_OFF = ("apps", "goals", "hooks", "image_generation", "plugins", "unbounded_connection_retries")
_SETTINGS: Json = {
    "model_provider": "harness",
    "model_providers.harness.name": "OpenAI",
    "model_providers.harness.wire_api": "responses",
    "model_providers.harness.env_key": "OPENAI_API_KEY",
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "feedback.enabled": False,
    "agents.enabled": False,  # the stream shows neither a subagent's steps nor its tokens
    "project_doc_max_bytes": 0,  # the instructions are the base commit's, not the checkout's
    "web_search": "disabled",  # it goes to an endpoint that reports no cost
    "allow_login_shell": False,  # /etc/profile would take the toolchains off PATH
    "approval_policy": "never",
    **{f"features.{name}": False for name in _FEATURES_OFF},
}
# By its catalog, newer models run each tool through a second program, which the sandbox lacks, and must search for MCP
# tools. It gets a copy of the catalog that says neither.
_START = f"""set -e
catalog=$HOME/.codex/models.json
codex debug models --bundled </dev/null >"$catalog"
sed -Ei 's/"code_mode_only"/"direct"/g; s/("supports_search_tool": *)true/\\1false/g' "$catalog"
exec codex exec -c "model_catalog_json=$catalog" \
-c "model_providers.harness.base_url=${{{OPENAI_URL}:-https://{OPENAI}}}/v1" "$@"
"""
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3})\b")
_OUTAGE = re.compile(r"stream disconnected|at capacity|high demand|[Cc]onnection failed|error sending request")


def locate() -> Path | None:
    return find_native("codex", package_folders("codex_cli_bin", "bin"), "codex-linux-*/vendor/*/bin/codex")


def launch(brief: Brief) -> Launch:
    settings = {
        **_SETTINGS,
        "model": brief.settings.model,
        "model_reasoning_effort": effort_for(brief.settings),
        "developer_instructions": system_prompt(brief),
        "sandbox_mode": "danger-full-access",  # the sandbox is the boundary
    }
    files = {}
    if brief.tools:
        settings |= _server(TOOL_SERVER, brief.tools)
    if brief.read_only:
        # A read-only shell needs Codex's own sandbox, which can't start in ours. So it reads without a shell.
        settings |= {"sandbox_mode": "read-only", "features.shell_tool": False}
        settings |= _server("files", ToolServer(("python3", "-I", _FILE_SERVER), 60))
        files[_FILE_SERVER] = Path(__file__).with_name("file_server.py").read_bytes()
    files[f"{_CONFIG_DIR}/config.toml"] = _toml(settings)
    options = ["--json", "--skip-git-repo-check", "--ignore-rules"]
    if brief.report_schema is not None:
        files[_SCHEMA] = json.dumps(strict(brief.report_schema)).encode()
        options += ["--output-schema", _SCHEMA]
    return Launch(("sh", "-c", _START, "codex", *options, "-"), {}, files)


def _server(name: str, server: ToolServer) -> Json:
    fields = {
        "command": server.argv[0],
        "args": server.argv[1:],
        "tool_timeout_sec": server.timeout_sec,
        "required": True,
        "default_tools_approval_mode": "approve",
    }
    return {f"mcp_servers.{name}.{key}": value for key, value in fields.items()}


def _toml(settings: Json) -> bytes:
    """JSON's strings, numbers and lists are TOML's too, if DEL is escaped and no other character past ASCII is."""
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items() if value is not None
    )
    return "".join(lines).replace("\x7f", "\\u007f").encode(errors="replace")


class CodexNormalizer(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._answer = ""
        self._final: Json | None = None

    @property
    def complete(self) -> bool:
        return self._final is not None

    def _read(self, event: Json) -> Iterator[Entry]:
        match event:
            case {"type": "item.started", "item": {"type": "command_execution", "command": str(command)}}:
                self._answer = ""
                yield tool_call("shell", command)
            case {"type": "item.started", "item": {"type": "mcp_tool_call", "tool": str(name)} as item}:
                self._answer = ""
                yield tool_call(name, item.get("arguments"))
            case {"type": "item.completed", "item": dict(item)}:
                yield from self._completed(item)
            case {"type": "error", "message": str(message)}:
                yield Entry("notice", message)
            case {"type": "turn.completed" | "turn.failed"}:
                self._final = event

    def _completed(self, item: Json) -> Iterator[Entry]:
        failed = item.get("status") in ("failed", "declined")
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self._answer = text
                yield Entry("text", text)
            case {"type": "command_execution", "aggregated_output": str(text)}:
                yield Entry("result", text, failed)
            case {"type": "mcp_tool_call", "error": {"message": content}} | {
                "type": "mcp_tool_call",
                "result": {"content": content},
            }:
                yield Entry("result", text_of(content), failed)
            case {"type": "file_change", "changes": changes}:
                yield tool_call("apply_patch", [change.get("path") for change in objects(changes)])
                yield Entry("result", "", failed)
            case {"type": "error", "message": str(message)}:
                yield Entry("notice", message)

    def result(self, exit_code: int, stderr: str) -> Result:
        match self._final:
            case None:
                return self._without_result("Codex", exit_code, stderr, Result("error"))
            case {"type": "turn.completed"}:
                report, usage = report_in(self._answer), objects([self._final.get("usage")])
                return Result(
                    "finished",
                    report,
                    "" if report else head(self._answer),
                    input_tokens=tokens(usage, "input_tokens"),
                    output_tokens=tokens(usage, "output_tokens"),
                )
            case {"error": {"message": str(message)}}:
                return Result(_failure(message), detail=head(message))
        return Result("error", detail="Codex failed, and gave no reason.")


def _failure(message: str) -> Ending:
    """The stream has a failure as text alone, and the reset of a limit only as a time of day."""
    status = _STATUS.search(message)
    ending = api_failure(int(status[1]) if status else None, message)
    return ending or ("model_outage" if _OUTAGE.search(message) else "error")


AGENT = Agent(
    name="codex",
    binary="codex",
    model_host=OPENAI,
    skills_dir=f"{_CONFIG_DIR}/skills",
    launch=launch,
    normalizer=CodexNormalizer,
    key_variable=openai_key,
    locate=locate,
    url_variable=OPENAI_URL,
    figures=Figures(
        files=f"{_CONFIG_DIR}/sessions/*/*/*/rollout-*.jsonl",
        input="payload.usage.input_tokens",
        output="payload.usage.output_tokens",
        cache_read="payload.usage.cached_input_tokens",
        cache_write="payload.usage.cache_write_input_tokens",
        input_includes_cache=True,
        request="payload.response_id",
    ),
)

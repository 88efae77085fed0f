"""What the harness needs to know about an agent CLI. Nothing here touches a sandbox or names a host path."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from razzou_harness.core import places
from razzou_harness.core.records import Figures, Window
from razzou_harness.design.config import Player

HOME, HARNESS_DIR = places.HOME, places.FILES
TOOL_SERVER = "harness"  # its name among the CLI's MCP servers

EntryKind = Literal["text", "tool", "result", "notice"]
Ending = Literal["finished", "error", "usage_limit", "model_outage", "bad_key", "no_start"]


@dataclass(frozen=True)
class ToolServer:
    """A stdio MCP server in the sandbox, whose tools the model sees from its first request on."""

    argv: tuple[str, ...]
    timeout_sec: int = 1860  # of one call, which may wait half an hour for an answer


@dataclass(frozen=True)
class Brief:
    """What a role asks of any agent. The task itself arrives on stdin."""

    role: str
    settings: Player
    system_prompt: str
    report_schema: dict[str, Any] | None  # None: it gives no report
    instructions: Mapping[str, str]  # the base commit's root CLAUDE.md and AGENTS.md by name, those that exist
    read_only: bool = False  # it gets no tool that changes a file, but for those of `tools`
    tools: ToolServer | None = None


@dataclass(frozen=True)
class Launch:
    """How to start the agent in the sandbox's checkout."""

    argv: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)  # by absolute sandbox path; written before the launch


@dataclass(frozen=True)
class Entry:
    """One step of a transcript: what the agent said, a tool call, that call's result, or a notice from the CLI."""

    kind: EntryKind
    text: str
    failed: bool = False  # a result: its command or tool failed
    detail: str = field(default="", compare=False)  # a call: tells it from others that read the same


@dataclass(frozen=True)
class Result:
    """How a run ended. All of it comes from inside the sandbox, so it is a claim, never a proof."""

    ending: Ending
    report: dict[str, Any] | None = None  # only when finished; the caller validates it
    detail: str = ""
    model: str | None = None
    cost_usd: float | None = None
    input_tokens: int = 0  # cache reads and writes included
    output_tokens: int = 0
    resets_at: float | None = None  # Unix time at which a usage limit lifts
    windows: tuple[Window, ...] = ()  # the subscription's, as last reported
    skills: tuple[str, ...] | None = None  # those that the CLI says it loaded; None if it doesn't say
    servers: tuple[str, ...] | None = None  # likewise, the MCP servers that it connected to


class Normalizer(Protocol):
    """Reads one run's stdout. It does no I/O, holds bounded memory and never raises, whatever the bytes."""

    @property
    def complete(self) -> bool:
        """The CLI has printed its final result, so it may be ended if it lingers."""

    def feed(self, chunk: bytes) -> list[Entry]:
        """The entries that this chunk completes. They don't depend on where the stream is cut."""

    def flush(self) -> list[Entry]:
        """The entries of a last line that has no newline. Call it at the end of the stream."""

    def result(self, exit_code: int, stderr: str) -> Result:
        """How the run ended. Call it after `flush`."""


@dataclass(frozen=True, kw_only=True)
class Agent:
    """One agent CLI."""

    name: str
    binary: str | None  # the program that the sandbox must have on its PATH
    model_host: str | None  # where its model and its key live; None if it needs neither
    skills_dir: str | None  # the sandbox folder that it reads `<name>/SKILL.md` from
    launch: Callable[[Brief], Launch]
    normalizer: Callable[[], Normalizer]  # a fresh one for each run
    key_variable: Callable[[str], str] | None  # given the secret, the variable that must hold its placeholder
    locate: Callable[[], Path | None] | None  # finds the binary on this machine
    url_variable: str | None = None  # tells it to look for its model at another URL
    figures: Figures | None = None  # where it writes down each request's tokens as it goes
    for_model: Callable[[str], "Agent"] | None = None  # if its host, and so its key, depends on the model


def agent_of(agents: Mapping[str, Agent], player: Player) -> Agent:
    agent = agents[player.agent]
    return agent.for_model(player.model) if agent.for_model else agent

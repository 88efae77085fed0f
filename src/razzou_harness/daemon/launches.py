"""Readies any role's agent in its sandbox. The launch is saved, since a later design must not change it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from razzou_harness.agents.contract import Brief, ToolServer, agent_of
from razzou_harness.daemon.functions.offering import listings
from razzou_harness.daemon.parts import Parts
from razzou_harness.design.config import Player
from razzou_harness.files import write_atomically
from razzou_harness.roles import developer, prompts, reviewer
from razzou_harness.sandbox import tools
from razzou_harness.sandbox.driver import Process
from razzou_harness.tools.registry import Role, tools_of

INSTRUCTIONS = ("CLAUDE.md", "AGENTS.md")
_REPORTS = {"developer": developer.report_schema, "reviewer": reviewer.report_schema}
_READING = ("manager", "reviewer")


@dataclass(frozen=True)
class Assignment:
    role: Role
    player: Player
    task: str
    minutes: int
    base: str  # the commit whose instruction files count
    env: Mapping[str, str]
    files: Mapping[str, bytes] = field(default_factory=dict)
    prompt: str | None = None  # its name, if that isn't the role's


async def stage(parts: Parts, sandbox: str, folder: Path, assignment: Assignment) -> None:
    state, role, agent = parts.state, assignment.role, agent_of(parts.sandboxes.agents, assignment.player)
    texts = await parts.mirror.read([f"{assignment.base}:{name}" for name in INSTRUCTIONS])
    instructions = {name: text.decode(errors="replace") for name, text in zip(INSTRUCTIONS, texts, strict=True) if text}
    listed = [tool.listing for tool in tools_of(state, role).values()] + await listings(parts, role, folder)
    server = ToolServer(await tools.install(parts.driver, sandbox, listed)) if listed else None
    schema = _REPORTS[role]() if role in _REPORTS else None
    prompt = prompts.system_prompt(state.design, assignment.prompt or role, state.branch)
    launch = agent.launch(Brief(role, assignment.player, prompt, schema, instructions, role in _READING, server))
    skills = {f"{agent.skills_dir}/{path}": text for path, text in prompts.skills(role).items() if agent.skills_dir}
    for path, content in {**launch.files, **skills, **assignment.files}.items():
        await parts.driver.put(sandbox, path, content)
    env = {**launch.env, **state.design.config.sandbox.env, "HARNESS_ROLE": role, **assignment.env}
    env |= {"HARNESS_TOOL": tools.PROGRAM} if server else {}
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "task.md", assignment.task.encode(errors="replace"))
    saved = {"argv": launch.argv, "env": env, "timeout_sec": assignment.minutes * 60}
    write_atomically(folder / "launch.json", json.dumps(saved).encode())


async def start(parts: Parts, sandbox: str, folder: Path) -> None:
    # A power cut may have emptied these files. It has then taken the sandbox too, which following it shows.
    with suppress(FileNotFoundError, ValueError):
        launch, task = json.loads((folder / "launch.json").read_bytes()), (folder / "task.md").read_bytes()
        await parts.driver.start(sandbox, Process(**launch, stdin=task, grace_sec=5))

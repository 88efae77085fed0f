"""`harness agents`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from razzou_harness.api.project import find_root
from razzou_harness.cli.common import AsJson, Dir, chosen_dir, note, say, say_json
from razzou_harness.cli.guide import Guide
from razzou_harness.cli.prompts import Role
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.text import printable

app = typer.Typer(no_args_is_help=True, help="List, check and try the agents.")
Name = Annotated[str | None, typer.Argument(help="As `harness agents list` names it. By default, the project's.")]


@app.command("list")
def list_agents(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show the registered agents, their binaries and their keys. It runs none."""
    from razzou_harness.app.agents import Agents

    rows = Agents(find_root(chosen_dir(context, dir)), note).rows()
    if as_json:
        say_json(rows)
    for row in () if as_json else rows:
        say(f"{row['name']}  ({row['source']})")
        if row["binary"]:
            missing = f"not installed; `harness agents check {row['name']}` says how to get it"
            say(f"  {row['binary']}  {row['path'] or missing}")
        for key in row["keys"]:
            states = {True: "key stored", False: f"no key: harness keys set {key['host']}", None: "key unknown"}
            say(f"  {key['host']}  {states[key['stored']]}")


@contextmanager
def _stopping() -> Iterator[None]:
    from asyncio import CancelledError

    try:
        yield
    except (CancelledError, KeyboardInterrupt):
        raise HarnessError("Stopped.") from None


def _step(kind: str, text: str) -> None:
    # Later lines are indented, so that nothing the agent prints can pass for ours.
    print(f"{kind:6}  " + printable(text).replace("\n", "\n        "), flush=True)


@app.command()
def run(
    context: typer.Context,
    agent: Name = None,
    prompt: Annotated[str | None, typer.Argument(help="By default, standard input.")] = None,
    on: Annotated[Literal["sandbox", "host"], typer.Option(help="Nothing confines it on the host.")] = "sandbox",
    model: Annotated[str | None, typer.Option(help="By default, the project's or the agent's.")] = None,
    dir: Dir = None,
) -> None:
    """Give an agent one prompt in an empty checkout, and show its steps and the cost."""
    from razzou_harness.app.agents import Agents

    if agent and prompt is None and len(agent.split()) > 1:  # no agent's name has a space
        agent, prompt = None, agent
    agents = Agents(find_root(chosen_dir(context, dir)), note)
    player = agents.player(agent, model)
    if prompt is None and sys.stdin and not sys.stdin.isatty():
        piped = sys.stdin.buffer.read()
        prompt = piped.decode(json.detect_encoding(piped), errors="replace")
    if not prompt or not prompt.strip():
        raise InvalidInput(f'Give a prompt, or pipe one in: harness agents run {player.agent} "Say hello."')
    with _stopping():
        agents.run(player, prompt, _step, unconfined=on == "host")


@app.command()
def check(
    context: typer.Context,
    agent: Name = None,
    role: Annotated[Role | None, typer.Option(help="By default, each that it plays in this project.")] = None,
    as_json: AsJson = False,
    dir: Dir = None,
) -> None:
    """See in a sandbox that an agent answers, and has its role's skills and tools. It costs a few model calls."""
    from razzou_harness.app.agents import Agents

    root = find_root(chosen_dir(context, dir))
    with _stopping():
        findings = Agents(root, note).check(agent, (lambda _: None) if as_json else Guide(root, asks=False).show, role)
    ok = all(finding.status != "fail" for finding in findings)
    if as_json:
        say_json({"ok": ok, "findings": [asdict(finding) for finding in findings]})
    raise typer.Exit(0 if ok else HarnessError.exit_status)

"""`harness init`: adds what is missing, and changes nothing that is there."""

import json
from collections.abc import Iterable
from pathlib import Path

from razzou_harness import __version__
from razzou_harness.api.project import CONFIG, Project
from razzou_harness.design.config import Config, default_project_name
from razzou_harness.design.schemas import json_schemas
from razzou_harness.errors import InvalidInput

INIT_SH = """#!/usr/bin/env bash
# Runs ahead of the checks in every new sandbox, from the repository's root, on a snapshot of what it installed before.
# Try it with `harness check`. Install what the checks need, and only if it is missing, for example:
#   [ -d .venv ] || python3 -m venv .venv
#   .venv/bin/pip install -r requirements.txt pytest
#   [ -d node_modules ] || npm ci
set -euo pipefail
"""
_EXAMPLE = {
    "$schema": "../../../../.harness/schemas/plan.schema.json",
    "id": "P1",
    "module": "app",
    "title": "Greetings",
    "goal": "The project can greet people.",
    "features": [
        {
            "id": "F01",
            "title": "Greet by name",
            "description": "Add hello.sh, which greets the name that it is given.",
            "expected": "`sh hello.sh Ada` prints `Hello, Ada`.",
            "checks": [{"id": "greets", "phase": "pre-merge", "run": "sh hello.sh Ada | grep -x 'Hello, Ada'"}],
        }
    ],
}
FIRST_PLAN = f"""Each feature needs a check that fails until it is built. As harness/modules/app/plans/P1.json:
{json.dumps(_EXAMPLE, indent=2)}"""
BUILD = 'harness build "<goal>"'
IGNORED = ".harness/"


def next_steps(config: Config | None, then: str = "run `harness up`") -> str:
    """The two ways to a first plan. The better one comes last, where the eye rests."""
    commit = "commit and push" if config and config.hosted else "commit"
    lock = " run `harness lock`," if config and config.own_ci else ""
    by_hand = f"{FIRST_PLAN}\nCheck it with `harness validate`,{lock} {commit} it, and {then}."
    if config and config.roles.architect.agent == "none":
        architect = f'set roles.architect.agent to "claude-code" in {CONFIG}, {commit} that, and run `{BUILD}`'
        return f"Write a plan. {by_hand}\nTo have an Architect write it instead, {architect}."
    return f"""You can write a plan by hand. {by_hand}

Or say what you want. The Architect designs it with you, Developers build it, and the Manager reviews:
  {BUILD}"""


def first_files(root: Path) -> dict[str, bytes]:
    """What `init` writes where there is nothing yet."""
    config = {
        "$schema": "../.harness/schemas/config.schema.json",
        "harnessVersion": __version__,
        "project": {"name": default_project_name(root.name)},
        "roles": {role: {"agent": "claude-code"} for role in ("architect", "manager", "developer")},
        "network": {"bundles": ["all"], "extraHosts": [], "apis": []},
        "spend": {"attemptUsd": 25, "dayUsd": 150, "totalUsd": 1000},
        "checks": [],
    }
    files = {
        CONFIG: json.dumps(config, indent=2) + "\n",
        "init.sh": INIT_SH,
        "ARCHITECTURE.md": "# Architecture\n\nDecisions that every feature must follow. Developers read this first.\n",
        "README.md": f"# {root.name}\n",
    }
    return {name: text.encode(errors="replace") for name, text in files.items()}


def require_repository(root: Path) -> None:
    if not (root / ".git").exists():
        raise InvalidInput(f"{root} is not the top of a git repository. Go to one, or run `git init` and commit.")


def init(root: Path) -> list[str]:
    """The files that it wrote."""
    require_repository(root)
    files = first_files(root)
    if any(path.name.lower().startswith("readme") for path in root.iterdir()):
        del files["README.md"]
    written = []
    for name, content in files.items():
        if not (path := root / name).exists() and not path.is_symlink():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            written.append(name)
    if "init.sh" in written:
        (root / "init.sh").chmod(0o755)
    if ignore(root, [IGNORED]):
        written.append(".gitignore")
    schemas = Project(root).make_folder() / "schemas"
    schemas.mkdir(exist_ok=True)
    for name, schema in json_schemas().items():
        (schemas / f"{name}.schema.json").write_text(json.dumps(schema, indent=2) + "\n")
    return written


def ignore(root: Path, lines: Iterable[str]) -> bool:
    """Whether any was missing from .gitignore."""
    file = root / ".gitignore"
    old = file.read_bytes() if file.exists() else b""
    if addition := with_lines(old, lines)[len(old) :]:
        with file.open("ab") as output:
            output.write(addition)
    return bool(addition)


def with_lines(old: bytes, lines: Iterable[str]) -> bytes:
    present = {line.strip().rstrip(b"/") for line in old.splitlines()}
    present |= {b".harness"} if b"/.harness" in present else set()  # the others are wanted in every folder
    wanted = dict.fromkeys(map(str.encode, lines))
    new = [line for line in wanted if present.isdisjoint((line.rstrip(b"/"), line.strip(b"/")))]
    end = b"\r\n" if b"\r\n" in old else b"\n"
    return old + (end if new and old and not old.endswith(b"\n") else b"") + b"".join(line + end for line in new)

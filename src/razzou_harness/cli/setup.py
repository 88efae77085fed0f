"""Commands for before the first run."""

from typing import Annotated, Literal

import typer

from razzou_harness.api.project import find_root
from razzou_harness.cli.common import AsJson, Dir, chosen_dir, note, project_of, say, say_json

Role = Literal["architect", "manager", "developer", "checks"]


def demo(dir: Dir = None) -> None:
    """Watch a small project get built. It needs no key, and touches none of your files."""
    from razzou_harness.app.demo import demo

    demo()


def init(context: typer.Context, dir: Dir = None) -> None:
    """Add the harness's files to a git repository."""
    from razzou_harness.app.worktree import initialize

    say(initialize(find_root(chosen_dir(context, dir))))


def validate(context: typer.Context, dir: Dir = None) -> None:
    """Check the config and the plans in the work tree."""
    project = project_of(context, dir)
    from razzou_harness.app.worktree import validate

    summary, warnings = validate(project)
    for warning in warnings:
        note(f"warning: {warning}")
    say(summary)


def policy(
    context: typer.Context,
    role: Annotated[Role, typer.Option(help="Whose sandbox.")] = "developer",
    as_json: AsJson = False,
    dir: Dir = None,
) -> None:
    """Show what a role's sandbox may reach, by the config in the work tree."""
    project = project_of(context, dir)
    from razzou_harness.app.worktree import policy

    document, providers = policy(project, role)
    if as_json:
        say_json({"policy": document, "providers": list(providers)})
        return
    for name, group in document["network_policies"].items():
        say(f"{name}:")
        for endpoint in group["endpoints"]:
            say(f"  {endpoint['host']}:{endpoint['port']}  {endpoint.get('access', 'fetch only')}")
    for provider, host in providers.items():
        say(f"provider {provider}:\n  {host}:443  full, with its key")

"""Commands for before the first run."""

from functools import partial
from typing import Annotated, Literal

import typer

from razzou_harness.api.project import find_root
from razzou_harness.cli.common import AsJson, Dir, Json, chosen_dir, note, project_of, say, say_json

Role = Literal["architect", "manager", "developer", "checks"]
on_github = partial(typer.Option, rich_help_panel="On GitHub")
Repo = Annotated[str | None, on_github(help="Work through pull requests there.", metavar="OWNER/NAME")]
Owner = Annotated[str | None, on_github(help="The login that CODEOWNERS names.", metavar="LOGIN")]
Auth = Annotated[Literal["app", "token"] | None, on_github(help="The harness's login: an App, or a token of yours.")]
Manage = Annotated[bool | None, on_github(help="Install the harness's CI and rules, or leave a team's own alone.")]


def demo(
    driver: Annotated[Literal["local", "openshell"], typer.Option(help="What runs its sandboxes.")] = "local",
    dir: Dir = None,
) -> None:
    """Watch the team take a goal to merged code. It needs no key, and touches none of your files."""
    from razzou_harness.app.demo import demo

    demo(driver)


def init(
    context: typer.Context,
    repo: Repo = None,
    owner: Owner = None,
    auth: Auth = None,
    manage: Manage = None,
    dir: Dir = None,
) -> None:
    """Only add the harness's files to a git repository. `harness setup` does that, and the rest."""
    from razzou_harness.app.worktree import Link, initialize

    say(initialize(find_root(chosen_dir(context, dir)), Link(repo, owner, auth, manage)))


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
        if name == "aws_view":
            say(f"  {_aws_summary(group['endpoints'])}")
            continue
        for endpoint in group["endpoints"]:
            say(f"  {endpoint['host']}:{endpoint['port']}  {endpoint.get('access', 'fetch only')}")
    for provider, host in providers.items():
        use = "signs for aws_view" if host == "amazonaws.com" else f"{host}:443  full, with its key"
        use = f"{host}  read-only, with its key" if provider.startswith("registry-") else use
        say(f"provider {provider}:\n  {use}")


def _aws_summary(endpoints: list[Json]) -> str:
    services = sorted({endpoint["signing_service"] for endpoint in endpoints})
    named = ", ".join(services) if len(services) <= 8 else f"{len(services)} services"
    return f"{len(endpoints)} host{'s' * (len(endpoints) != 1)} of {named}  whatever the view role allows"

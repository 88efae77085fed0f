"""`harness functions`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from razzou_harness.api.project import CONFIG, find_root
from razzou_harness.cli import script
from razzou_harness.cli.common import AsJson, Dir, Json, chosen_dir, note, say, say_json
from razzou_harness.errors import HarnessError
from razzou_harness.text import one_line

app = typer.Typer(
    no_args_is_help=True, help="See, add and try the host functions, which agents may have this machine run."
)


@app.command("list")
def list_functions(context: typer.Context, as_json: AsJson = False, dir: Dir = None) -> None:
    """Show each function with its policy, its keys and the roles that this project grants it to."""
    from razzou_harness.app.functions import Functions

    rows, problems = Functions(find_root(chosen_dir(context, dir))).rows()
    if as_json:
        say_json(rows)
    for row in () if as_json else rows:
        say(f"{row['usage']}  ({row['source']})")
        for label, text in _facts(row):
            say(f"  {label:8} {one_line(text, 1000)}")
    for problem in problems:
        note(f"warning: {problem}")


def _facts(row: Json) -> list[tuple[str, str]]:
    policy = row["policy"]
    facts = [("does", row["description"].partition(". ")[0].removesuffix("."))]
    facts += [("roles", ", ".join(policy["roles"]) or "none")]
    facts += [(name, ", ".join(policy[name])) for name in ("read", "write") if policy[name]]
    facts += (own := _reach(policy, policy))
    for key in row["keys"]:
        state = "stored" if key["stored"] else f"missing: harness keys set {key['host']} --functions"
        facts += [("key", f"{key['host']} {'optional' if key['optional'] and not key['stored'] else state}")]
    if row["granted"] is not None:
        facts += [("granted", ", ".join(row["granted"]) or "to no agent")]
    if narrowed := row["narrowed"]:
        changed = [fact for fact in _reach(narrowed, policy) if fact not in own]
        if narrowed["paths"] is not None:
            changed += [("paths", f"{', '.join(narrowed['paths']) or 'none'}, within the policy's")]
        facts += [("", f"with {label}: {text}") for label, text in changed]
    return facts


def _reach(held: Json, policy: Json) -> list[tuple[str, str]]:
    """`held` is the policy, or what a grant leaves of it."""
    hosts = ", ".join("any public host" if host == "*" else host for host in held["hosts"])
    lines = (" ".join(word if word == "*" else shlex.quote(word) for word in command) for command in held["commands"])
    commands = ", ".join("any" if line == "..." else line for line in lines)
    facts = [(name, text or "none") for name, text in (("hosts", hosts), ("commands", commands)) if policy[name]]
    limits = f"{held['calls_per_minute']} calls a minute, {held['max_bytes']:,} bytes, {held['timeout_sec']:g} s"
    return [*facts, ("limits", limits + f", ${held['usd']:g} a call" * bool(policy["usd"]))]


@app.command()
def new(context: typer.Context, name: Annotated[str, typer.Argument(help="Like slack_post.")], dir: Dir = None) -> None:
    """Write a function that may do nothing yet, and its tests, in your settings folder."""
    from razzou_harness.app.functions import new

    handler, tests = new(name, find_root(chosen_dir(context, dir)))
    say(
        f"Wrote {handler}\n  and {tests}\n\n"
        "1. Write the handler, and name in its policy the hosts, keys, paths and commands that it needs.\n"
        "2. If it needs a key: harness keys set <host> --functions\n"
        f"3. Fit the tests to it, and run them: harness functions check {name}\n"
        f"""4. Try it in a project: harness functions call {name} '{{"text": "hello"}}'\n"""
        f"5. For agents, add their role to the policy's roles, and commit a grant in {CONFIG}:\n"
        f'   "functions": {{"{name}": {{"roles": ["developer"]}}}}'
    )


app.command()(script.call)


@app.command()
def check(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="A function. By default, all of them.")] = None,
    dir: Dir = None,
) -> None:
    """Load the functions, run your tests of them, and name missing packages, missing keys and wrong grants."""
    from razzou_harness.app.functions import Functions

    failed = []
    for function, (status, text) in Functions(find_root(chosen_dir(context, dir))).check(name):
        say(f"{status:4}  {one_line(function, 80)}: " + text.replace("\n", "\n      "))
        failed += [function] * (status == "fail")
    if failed:
        raise HarnessError(f"To repair: {', '.join(dict.fromkeys(failed))}.")


@app.command()
def skill(
    to: Annotated[
        Path | None, typer.Option(help="Your agent's folder of skills. By default, Claude Code's.", metavar="DIR")
    ] = None,
    dir: Dir = None,
) -> None:
    """Install the upgrade-harness skill, with which your own coding agent adds a function."""
    from razzou_harness.app.functions import install_skill

    file, kept = install_skill(to)
    if kept:
        note(f"The one that was there differs, and is kept as {kept}.")
    say(f'Installed {file}.\nAsk your agent, for example: "Upgrade the harness with a function that posts to Slack."')

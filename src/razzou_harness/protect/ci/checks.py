"""Runs init.sh and the checks of all accepted work on the checkout."""

import os
from contextlib import closing
from pathlib import Path

from ..scan import scan
from ..scripts import for_bash, scripts_in
from .design import Design, Unreadable, accepted
from .event import Pull
from .log import quote, say
from .repository import Tree
from .steps import Result, Steps
from .tripwire import Tripwire
from .verify import LEDGER

PLAN_JSON = "HARNESS_PLAN_JSON"
# Through these files, a check could steer the steps after it.
_STEERING = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_WITHHELD = (*_STEERING, PLAN_JSON, "CI")  # no sandbox sets CI, and some builds fail on a warning where it is
_MOST_SHOWN, _LINES_SHOWN = 4, 12


def run_checks(tree: Tree, pull: Pull | None, base: str) -> bool:
    """`tree` is what is checked out, and `base` where the work began."""
    own = Design.of(tree)
    design = _judging(pull) or own
    plan = path if os.path.isfile(path := os.environ.get(PLAN_JSON, "")) else None
    # The checkout's own settings, since they go with its own init.sh.
    env = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    env |= own.config.env | {"HARNESS_BASE": base}
    todo = [("init.sh", ["bash", "init.sh"], own.config.init_timeout_sec, env)] * os.path.lexists("init.sh")
    for check in design.checks_of(accepted(tree.read([LEDGER]).get(LEDGER, b""))):
        if "aws" in check.needs:
            say(f"Skipped {check.id}: it needs AWS, and this job has no credentials.")
        elif "tfplan" in check.needs and not plan:
            say(f"Skipped {check.id}: it needs a Terraform plan, and this run has none.")
        else:
            more = {PLAN_JSON: plan} if plan and "tfplan" in check.needs else {}
            todo.append((check.id, ["bash", "-c", check.run], check.timeout_sec, env | more))

    _mend_scripts(design)
    results: list[Result] = []
    wire, left = Tripwire(design.rules, tree), len(todo)
    with closing(Steps()) as steps:
        for step in todo:
            results.append(result := steps.run(*step))
            left -= 1
            if changed := wire.tripped():
                fault = f"was tripped: {result.id} changed protected files while it ran: {', '.join(changed[:8])}"
                results.append(Result("protected-files", fault))
            if changed or (result.fault and result.id == "init.sh"):
                break
    return _summarise(results, left)


def _mend_scripts(design: Design) -> None:
    for file in map(Path, scripts_in(scan(".", design.rules.pattern))):
        if (new := for_bash(old := file.read_bytes())) != old:
            file.write_bytes(new)
            say(f"Rewritten for bash, in this checkout alone: {file}")


def _judging(pull: Pull | None) -> Design | None:
    """The base's design, where that is the one that counts."""
    if not pull or pull.kind == "locked":
        return None
    try:
        return Design.of(pull.base)
    except Unreadable as error:
        if pull.kind != "owner":
            raise
        say(f"The base has no design to go by, so this pull request's own is used. {error}")
        return None


def _summarise(results: list[Result], left: int) -> bool:
    """Whoever mends the branch may be shown only the end of the log."""
    if not (failed := [result for result in results if result.fault]):
        say(f"checks: {len(results)} passed.")
        return True
    say("== Summary")
    for index, result in enumerate(failed[: 5 * _MOST_SHOWN]):
        say(f"FAILED {result.id} {result.fault}")
        if index < _MOST_SHOWN:
            quote("\n".join(line[:200] for line in result.output.splitlines()[-_LINES_SHOWN:]))
    names = ", ".join(result.id for result in failed[:50])
    say(f"checks: {len(results) - len(failed)} passed, {left} not run, {len(failed)} failed: {names}")
    return False

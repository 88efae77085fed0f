"""What the roles' tasks share. Text from an agent or a program is fenced or quoted, so it can't pass for ours."""

import re
from collections.abc import Iterable, Iterator, Sequence

from razzou_harness.core.records import Failure
from razzou_harness.core.state import State, plan_of
from razzou_harness.core.team.state import Letter
from razzou_harness.core.team.wording import letter_text
from razzou_harness.design.plans import Check
from razzou_harness.text import one_line, printable, quoted


def document(sections: Iterable[str]) -> str:
    return "\n\n".join(sections) + "\n"


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"


def listed(lines: Sequence[str], most: int, width: int) -> str:
    shown = fenced("\n".join(one_line(line, width) for line in lines[:most]))
    return shown + f"\nAnd {len(lines) - most} more." * (len(lines) > most)


def patch(text: str, most_chars: int, file: str) -> str:
    """`file` has all of it."""
    where = f"It is cut short here. Read the rest in {file}.\n" * (len(text) > most_chars)
    return where + fenced(printable(text[:most_chars]))


def checks(them: Sequence[Check]) -> str:
    return "\n".join(f"`{check.id}`, within {check.timeout_sec} s:\n{fenced(check.run)}" for check in them)


def feature(state: State, key: str) -> Iterator[str]:
    found, plan = state.design.features[key], state.design.plans[plan_of(key)]
    if fix := state.fix(key):
        yield f"## A fix round on work that has landed, at the {fix.by}'s request\n{quoted(found.description)}"
        if fix.round == "conflict":
            yield (
                "The round starts from the trunk merged into the plan's branch, with git's markers in any file that "
                "conflicts: the branch's side first, then the trunk's. Editing the files is all that it takes, and the "
                "harness makes the merge commit. No marker may remain, and what is protected ends up as on the trunk. "
                "If a manifest had markers, init.sh has failed, and needs to be run again."
            )
        if fix.log:
            yield f"## What failed\n{fenced(fix.log)}"
    else:
        yield f"## {found.title}\n{found.description}"
    yield f"## Expected result\n{found.expected}"
    yield f"It is part of the plan “{plan.title}”, whose goal is: {plan.goal}"


def evidence(failure: Failure) -> Iterator[str]:
    for result in failure.results:
        verdict = "timed out" if result.timed_out else f"exited {result.exit}"
        yield f"`{result.id}` {verdict}. The end of its output:\n{fenced(result.output)}"
    if failure.refusals:
        refused = "\n".join(f"{refusal.target} ({refusal.reason}, {refusal.count}x)" for refusal in failure.refusals)
        yield f"The sandbox refused these requests:\n{fenced(refused)}\nOnly the owner can widen the network policy."


def notes(letters: Sequence[Letter]) -> str:
    texts = [f"{'(New) ' * letter.unread}{letter_text(letter)}" for letter in letters]
    return "## Notes to you, oldest first\n" + ("\n\n".join(texts) or "None.")


def reminder(state: State, key: str) -> Iterator[str]:
    if key in state.team.strikes:
        yield f"[harness] REMINDER: an earlier turn left this open.\n{quoted(state.team.strikes[key][1])}"

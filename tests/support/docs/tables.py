"""Tables of what the code lists."""

import inspect
import re
from itertools import groupby
from typing import get_args

from razzou_harness import errors
from razzou_harness.core import apply, records
from razzou_harness.core.events import EVENT_TYPES
from razzou_harness.design import bundles as bundle_names
from razzou_harness.functions import built_in
from razzou_harness.functions.function import Description
from razzou_harness.functions.policy import Policy
from razzou_harness.tools.registry import TOOLS


def table(head, rows):
    lines = ["| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(head), *lines[1:]])


def prose(text):
    """On one line. Outside code, Markdown would take `*` for emphasis and `<` for a tag."""
    return re.sub(r"`.*?`|[*<]", lambda found: "\\" * (len(found[0]) == 1) + found[0], " ".join((text or "").split()))


def codes(words):
    return ", ".join(f"`{word}`" for word in words)


def _commented(module, name):
    """The values of a `Literal`, each with the comment on its line."""
    body = inspect.getsource(module).partition(f"\n{name} = Literal[")[2].partition("\n]")[0]
    comments = dict(re.findall(r'"(\w+)",  # (.*)', body))
    assert (*comments,) == get_args(getattr(module, name)), f"give each value of {name} a line and a comment"
    return [(f"`{value}`", comment) for value, comment in comments.items()]


def bundles():
    return table(("Bundle", "Opens"), _commented(bundle_names, "BundleName"))


def pauses():
    return table(("`reason`", "Lifts"), _commented(records, "PauseReason"))


def causes():
    kinds = {"Charged": "Yes", "Interrupted": f"After {apply.FREE_INTERRUPTIONS}", "Free": "No"}
    rows = [(*row, charged) for kind, charged in kinds.items() for row in _commented(records, kind)]
    return table(("`cause`", "When", "Charged"), rows)


def exits():
    kinds = errors.HarnessError, errors.InvalidInput, errors.OwnerNeeded
    return table(("Status", "Meaning"), [(0, "Done."), *((kind.exit_status, prose(kind.__doc__)) for kind in kinds)])


def events():
    def row(name, kind):
        return f"`{name}`", codes(field.alias for field in kind.model_fields.values()), prose(kind.__doc__)

    for kind in EVENT_TYPES.values():
        kind.model_rebuild()  # which gives the fields their stored names
    return table(("`type`", "Fields", "Note"), (row(*each) for each in sorted(EVENT_TYPES.items())))


def tools():
    rows = {}
    for role, own in TOOLS.items():
        for tool in own.values():
            usage = Description(listing=tool.listing, policy=Policy()).usage
            rows.setdefault((f"`{usage}`", prose(tool.listing["description"])), []).append(role.capitalize())
    ordered = sorted(rows, key=lambda row: (len(rows[row]), rows[row]))
    groups = groupby(ordered, lambda row: ", ".join(rows[row]))
    return "\n\n".join(table((roles, "What the agent is told"), group) for roles, group in groups)


def functions():
    def row(each):
        policy = each.policy
        hosts = ", ".join("any public one" if host == "*" else host for host in policy.hosts)
        limits = policy.calls_per_minute, f"{policy.timeout_sec:g}", policy.max_bytes // 1024, f"{policy.usd:g}"
        return f"`{each.usage}`", prose(each.listing["description"]), hosts, *limits

    head = "Function", "Does", "Hosts", "Calls a minute", "Seconds", "KiB", "Dollars"
    return table(head, (row(built_in.load(name).describe()) for name in sorted(built_in.NAMES)))

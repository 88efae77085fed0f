"""The rules that span entries and files: ids are unique, and each reference names something earlier.

They read the documents as decoded, passing over whatever has the wrong shape. A plan with one bad field thus still has
its references judged, and raises no false alarm in the plans that refer to it.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from .problems import Location, field_path, show, suggest
from .validation import Report

T = TypeVar("T")


class Source(NamedTuple):
    file: str
    document: Any  # None if the file cannot be decoded


def checks_in(source: Source) -> Iterator[tuple[Location, dict[str, Any]]]:
    """The checks of the config, or of every feature of a plan."""
    yield from _entries(source.document, "checks", dict)
    for at, feature in _entries(source.document, "features", dict):
        yield from _entries(feature, "checks", dict, at)


def verify_check_ids(sources: Collection[Source], report: Report) -> None:
    seen: dict[str, str] = {}
    for source in sources:
        for at, check in checks_in(source):
            _claim_id(seen, check, source.file, at, report)


def verify_module(module: str, plans: Mapping[str, Source], actions: Source | None, report: Report) -> None:
    """`plans` are in build order, by the id that their path gives."""
    action_entries = list(_entries({"": actions.document}, "", dict)) if actions else []
    gates = [action["id"] for _, action in action_entries if _id(action) and action.get("kind") != "task"]
    tasks = [action["id"] for _, action in action_entries if _id(action) and action.get("kind") == "task"]
    gates_known = actions is None or isinstance(actions.document, list)
    unknown_plans = {plan_id for plan_id, plan in plans.items() if not any(_entries(plan.document, "features", dict))}

    def verify(file: str, owner: Any, at: Location, key: str, known: Collection[str], wanted: str) -> None:
        for place, name in _entries(owner, key, str, at):
            if name not in known and not ("/" in name and name.partition("/")[0] in unknown_plans):
                report.error(file, place, f"{show(name)} is not {wanted}; {_fix(name, known)}")

    earlier_plans: dict[str, None] = {}
    earlier_features: dict[str, None] = {}
    for plan_id, (file, plan) in plans.items():
        for key, expected, origin in (("id", plan_id, "file"), ("module", module, "module's folder")):
            if isinstance(plan, dict) and isinstance(plan.get(key), str) and plan[key] != expected:
                message = f"{show(plan[key])} differs from the name of the {origin}; use {show(expected)}, or rename it"
                report.error(file, (key,), message)
        verify(file, plan, (), "dependsOn", earlier_plans, "an earlier plan of this module")

        own: dict[str, str] = {}
        reachable = dict(earlier_features)
        for at, feature in _entries(plan, "features", dict):
            verify(
                file, feature, at, "dependsOn", reachable, "an earlier feature (F01 in this plan, P1/F01 in another)"
            )
            verify(file, feature, at, "supersedes", earlier_features, "a feature of an earlier plan (like P1/F01)")
            for place, name in _entries(feature, "gates", str, at):
                if name in tasks:
                    report.error(file, place, f'{show(name)} is a task; set its "kind" to "gate", or remove it here')
                elif gates_known and name not in gates:
                    report.error(file, place, f"{show(name)} is not a gate in owner-actions.json; {_fix(name, gates)}")
            _claim_id(own, feature, file, at, report)
            if _id(feature):
                reachable[feature["id"]] = None
        earlier_plans[plan_id] = None
        earlier_features.update(dict.fromkeys(f"{plan_id}/{feature_id}" for feature_id in own))

    if actions:
        seen: dict[str, str] = {}
        targets = earlier_plans | earlier_features
        for (_, index), action in action_entries:
            _claim_id(seen, action, actions.file, (index,), report)
            verify(actions.file, action, (index,), "blocks", targets, "a plan (P2) or feature (P2/F08) of this module")


def _entries(owner: Any, key: str, kind: type[T], at: Location = ()) -> Iterator[tuple[Location, T]]:
    items = owner.get(key) if isinstance(owner, dict) else None
    for index, item in enumerate(items if isinstance(items, list) else ()):
        if isinstance(item, kind):
            yield (*at, key, index), item


def _id(entry: dict[str, Any]) -> str | None:
    return entry["id"] if isinstance(entry.get("id"), str) else None


def _claim_id(seen: dict[str, str], entry: dict[str, Any], file: str, at: Location, report: Report) -> None:
    if (name := _id(entry)) is None:
        return
    if name in seen:
        report.error(file, (*at, "id"), f"{show(name)} is already the id of {seen[name]}; choose another")
    else:
        seen[name] = f"{field_path(at)} in {file}"


def _fix(name: str, known: Collection[str]) -> str:
    # Most often the id is right, and has a prefix too many or too few.
    same_id = [key for key in known if name.endswith(f"/{key}") or key.endswith(f"/{name}")]
    return f"did you mean {show(max(reversed(same_id), key=len))}?" if same_id else suggest(name, list(known))

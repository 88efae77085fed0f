"""From the bytes of the owner's files to a valid design. Reads no file of theirs itself."""

import re
from collections.abc import Iterable, Mapping

from ..protect.decoding import DecodeError, decode_json
from .agents import verify_agents
from .config import Config, SwarmConfig, default_project_name
from .definitions import HarnessFiles, definition_hash
from .limits import MAX_FAULTS, case_twins
from .model import Design
from .plans import OwnerAction, Plan
from .problems import DesignError, Problem, nearest, show, suggest
from .prompts import PROMPT_PATHS, read_prompts, warn_of_stray_prompts
from .reach import verify_reach
from .references import Source, checks_in, verify_check_ids, verify_module
from .validation import Report, validate
from .values import ID_PATTERN, to_id

CONFIG_PATH = "harness/config.json"

# Hidden files are left out: editors and macOS put their own beside a plan.
_MODULE_FILE = re.compile(r"harness/modules/(?P<module>[^/]+)/(plans/(?P<plan>[^/.][^/]*)|owner-actions)\.json")
_LOOKS_LIKE_DESIGN = re.compile(
    r"(.*/plans?/[^.].*|.*/(p\d+|plan[^/]*|(owner.?)?actions?))\.(json[c5]?|ya?ml)(\.txt)?", re.IGNORECASE
)


def is_design_file(path: str) -> bool:
    return path == CONFIG_PATH or path in PROMPT_PATHS or _MODULE_FILE.fullmatch(path) is not None


def parse_config(data: bytes, folder_name: str) -> tuple[Config, list[Problem]]:
    """The config and its warnings. Raises DesignError."""
    report = Report({CONFIG_PATH: data}, most_errors=MAX_FAULTS)
    source = _decode(CONFIG_PATH, data, report)
    config = _config(source, folder_name, report)
    verify_check_ids([source], report)
    if config is None or report.errors:
        raise DesignError(report.errors)
    return config, report.warnings


def parse_design(
    files: Mapping[str, bytes], blob_ids: Mapping[str, str], folder_name: str
) -> tuple[Design, list[Problem]]:
    """The design and its warnings. Raises DesignError, with every fault of every file.

    `files` holds the content of the design files, and `blob_ids` the git blob id of every file under `harness/`.
    """
    report = Report(files, most_errors=MAX_FAULTS)
    for path, other in dict.fromkeys(case_twins({*filter(is_design_file, files)}, blob_ids)):
        report.error(path, (), f"differs only in case from {other}, so some systems hold just one; rename or remove it")
    sources = [_decode(CONFIG_PATH, files.get(CONFIG_PATH), report)]
    config = _config(sources[0], folder_name, report)
    plans: dict[str, Plan] = {}
    actions: dict[str, OwnerAction] = {}
    for module, paths in _modules(files).items():
        plan_sources = {plan_id: _decode(path, files[path], report) for plan_id, path in paths.items()}
        action_source = plan_sources.pop("", None)
        for source in plan_sources.values():
            if source.document is not None and (plan := validate(Plan, source.document, source.file, report)):
                plans[plan.key] = plan
        if action_source:
            actions |= _actions(module, action_source, report)
        verify_module(module, plan_sources, action_source, report)
        sources += plan_sources.values()
    verify_check_ids(sources, report)
    prompts = read_prompts(files, report)
    harness_files = HarnessFiles(blob_ids)
    _warn_of_missing_scripts(sources, harness_files, blob_ids, report)
    _warn_of_misplaced_files(blob_ids, report)
    warn_of_stray_prompts(blob_ids, report)
    if config is None or report.errors:
        raise DesignError(sorted(report.errors, key=lambda problem: _natural(problem.file)), report.warnings)

    definitions = {}
    for key, plan in plans.items():
        for index, feature in enumerate(plan.features):
            definitions[f"{key}/{feature.id}"] = definition_hash(feature, harness_files)
            if all(check.phase != "pre-merge" for check in feature.checks):
                message = 'has no "pre-merge" check, so nothing shows that the feature works before it lands; add one'
                report.warn(plan.file, ("features", index, "checks"), message)
    design = Design(config=config, plans=plans, actions=actions, definitions=definitions, prompts=prompts)
    return design, report.warnings


def _natural(name: str) -> tuple[list[str | int], str]:
    return [int(run) if index % 2 else run for index, run in enumerate(re.split("([0-9]+)", name))], name


def _modules(paths: Iterable[str]) -> dict[str, dict[str, str]]:
    """Each module's files by plan id, in build order. The owner actions have the empty id."""
    modules: dict[str, dict[str, str]] = {}
    matches = filter(None, map(_MODULE_FILE.fullmatch, paths))
    for match in sorted(matches, key=lambda match: (_natural(match["module"]), _natural(match["plan"] or ""))):
        modules.setdefault(match["module"], {})[match["plan"] or ""] = match[0]
    return modules


def _decode(path: str, data: bytes | None, report: Report) -> Source:
    try:
        if data is None:
            raise DecodeError("is missing; `harness init` writes one")
        document = decode_json(data)
        if document is None:
            raise DecodeError("holds nothing but null; fill it in")
    except DecodeError as error:
        report.error(path, (), str(error))
        return Source(path, None)
    return Source(path, document)


def _config(source: Source, folder_name: str, report: Report) -> Config | None:
    document = source.document
    if document is None:
        return None
    if isinstance(document, dict) and isinstance(document.get("project"), dict):
        document["project"].setdefault("name", default_project_name(folder_name))
    verify_agents(document, source.file, report)
    config = validate(Config, document, source.file, report)
    if config:
        _warn_of_unposted_statuses(config, source.file, report)
        config = verify_reach(config, source.file, report)
    return config


def _warn_of_unposted_statuses(config: Config, file: str, report: Report) -> None:
    ours = SwarmConfig().required_statuses
    for index, name in enumerate(config.swarm.required_statuses):
        if name not in ours and (name.startswith("harness/") or not config.hosted):
            message = f"nothing posts {show(name)}, so Swarm would merge no plan; {suggest(name, ours)}"
            report.warn(file, ("swarm", "requiredStatuses", index), message)


def _actions(module: str, source: Source, report: Report) -> dict[str, OwnerAction]:
    file, document = source
    if not re.fullmatch(ID_PATTERN, module):
        report.error(file, (), f"the module's folder is not named with an id; try {show(to_id(module) or 'app')}")
    if not isinstance(document, list):
        if document is not None:
            report.error(file, (), f"must be a list of actions in [ ], not {show(document)}")
        return {}
    actions = (validate(OwnerAction, entry, file, report, (index,)) for index, entry in enumerate(document))
    return {f"{module}/{action.id}": action for action in actions if action}


def _warn_of_missing_scripts(sources: list[Source], files: HarnessFiles, paths: Iterable[str], report: Report) -> None:
    for source in sources:
        for at, check in checks_in(source):
            for name, found in files.named_by(run if isinstance(run := check.get("run"), str) else "").items():
                if not found:
                    match = nearest(name, paths, cutoff=0.9) if len(report.warnings) < MAX_FAULTS else None
                    fix = f"did you mean {show(match)}?" if match else "add it, since no attempt may"
                    report.warn(source.file, (*at, "run"), f"names {show(name)}, which does not exist; {fix}")


def _warn_of_misplaced_files(paths: Iterable[str], report: Report) -> None:
    for path in sorted(paths):
        is_check_data = re.match("harness/(modules/[^/]+/)?(checks|proposals)/", path)
        if _LOOKS_LIKE_DESIGN.fullmatch(path) and not is_design_file(path) and not is_check_data:
            place = "owner-actions.json" if "action" in path.rpartition("/")[2].lower() else "plans/<id>.json"
            report.warn(
                path, (), f"is not read; to make it part of the design, save it as harness/modules/<module>/{place}"
            )

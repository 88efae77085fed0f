"""What CI needs of the config and the plans. It takes all that the harness takes, and leaves validation to it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..decoding import MAX_BYTES, TOO_LARGE, DecodeError, decode_json
from ..rules import Rules, build_rules
from .log import Failure
from .repository import Tree

CONFIG = "harness/config.json"
PLAN_FILE = re.compile(r"harness/modules/([^/]+)/plans/([^/.][^/]*)\.json")


class Unreadable(Failure):
    pass


class Check(NamedTuple):
    id: str
    run: str
    phase: str
    timeout_sec: int
    needs: list[str]


class Feature(NamedTuple):
    kind: str
    checks: list[Check]
    supersedes: list[str]


class Plan(NamedTuple):
    fields: object  # its own, to compare
    features: dict[str, Feature]  # by "m/P1/F01"

    @property
    def kind(self) -> str:
        kinds = {feature.kind for feature in self.features.values()}
        return "CODE" if kinds == {"app"} else "INFRA" if kinds == {"infra"} else "MIXED_INFRA_AND_CODE"


class Config:
    def __init__(self, data: bytes | None) -> None:
        with _reading(CONFIG):
            if data is None:
                raise DecodeError("is missing; `harness init` writes one")
            document = decode_json(data)
            project, github, sandbox, protect = (
                _get(document, key, {}) for key in ("project", "github", "sandbox", "protect")
            )
            self.bot: str = "" if github.get("auth") == "token" else _get(project, "bot", "").lower()
            self.checks = _checks(document)
            self.env: dict[str, str] = {name: _get(sandbox["env"], name, "") for name in _get(sandbox, "env", {})}
            self.init_timeout_sec: int = _get(sandbox, "initTimeoutSec", 900)
            self.files, self.review = _texts(protect, "files"), _texts(protect, "review")
            self.json_fields, self.toml_tables = (
                {glob: _texts(protect[key], glob) for glob in _get(protect, key, {})}
                for key in ("jsonFields", "tomlTables")
            )


class Design:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.config = config = Config(files.get(CONFIG))
        self.plans: dict[str, Plan] = {}  # by "m/P1", in build order
        for match in sorted(
            filter(None, map(PLAN_FILE.fullmatch, files)), key=lambda at: [*map(_natural, at.groups())]
        ):
            with _reading(match[0]):
                self.plans[f"{match[1]}/{match[2]}"] = _plan(match[1], match[2], decode_json(files[match[0]]))
        self.features = {key: feature for plan in self.plans.values() for key, feature in plan.features.items()}
        checks = [*config.checks, *(check for feature in self.features.values() for check in feature.checks)]
        commands = [check.run for check in checks]
        self.rules: Rules = build_rules(config.files, config.json_fields, config.toml_tables, commands, config.review)

    @staticmethod
    def of(tree: Tree) -> "Design":
        paths = [path for path in tree.entries if path == CONFIG or PLAN_FILE.fullmatch(path)]
        if large := [path for path, size in tree.sizes(paths).items() if size > MAX_BYTES]:
            raise Unreadable(f"{large[0]}: {TOO_LARGE}")
        return Design(tree.read(paths))

    def checks_of(self, accepted: Collection[str]) -> list[Check]:
        """The project's, and those of the accepted features that no other one supersedes."""
        features = {key: feature for key, feature in self.features.items() if key in accepted}
        superseded = {old for feature in features.values() for old in feature.supersedes}
        own = [check for key, feature in features.items() if key not in superseded for check in feature.checks]
        return [check for check in (*self.config.checks, *own) if check.phase == "pre-merge"]


def accepted(ledger: bytes) -> set[str]:
    keys = re.findall(rb"^\S+ feature\.accepted (\S+) attempt=\d{1,9}\b", ledger, re.MULTILINE)
    return {key.decode(errors="replace") for key in keys}


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        raise Unreadable(f"{path}: {error}") from None


def _get(parent: Any, key: str, default: Any) -> Any:
    """A value of the default's type."""
    if isinstance(parent, dict) and parent.get(key) is None:
        return default
    if not isinstance(parent, dict) or type(parent[key]) is not type(default):
        raise DecodeError(f"{key}, or what should hold it, is of the wrong kind; `harness validate` says more")
    return parent[key]


def _texts(parent: Any, key: str) -> list[str]:
    return [_get({key: item}, key, "") for item in _get(parent, key, [])]


def _checks(parent: Any) -> list[Check]:
    checks = [
        Check(
            _get(at, "id", ""),
            _get(at, "run", ""),
            _get(at, "phase", ""),
            _get(at, "timeoutSec", 600),
            _texts(at, "needs"),
        )
        for at in _get(parent, "checks", [])
    ]
    if any(not (check.id and check.run and check.phase in ("pre-merge", "post-deploy")) for check in checks):
        raise DecodeError("a check lacks its id, run or phase; `harness validate` says more")
    return checks


def _plan(module: str, name: str, document: Any) -> Plan:
    features = {
        f"{module}/{name}/{_get(at, 'id', '')}": Feature(
            _get(at, "kind", "app"), _checks(at), [f"{module}/{old}" for old in _texts(at, "supersedes")]
        )
        for at in _get(document, "features", [])
    }
    if not features or not all(feature.checks for feature in features.values()):
        raise DecodeError("it lacks features, or one of them lacks checks; `harness validate` says more")
    fields = [document.get(key) for key in ("id", "module", "goal", "dependsOn")]
    return Plan([*fields, _get(document, "title", "").split()], features)


def _natural(name: str) -> tuple[list[str | int], str]:
    return [int(run) if index % 2 else run for index, run in enumerate(re.split("([0-9]+)", name))], name

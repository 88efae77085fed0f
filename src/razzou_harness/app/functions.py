"""`harness functions`: needs no lock, daemon or driver, and no project."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from razzou_harness.api.project import CONFIG
from razzou_harness.app.function_keys import project_root
from razzou_harness.errors import InvalidInput
from razzou_harness.functions.built_in.llm_call import BACKENDS
from razzou_harness.functions.context import key_command
from razzou_harness.functions.function import BUILT_IN, Description
from razzou_harness.functions.signature import Refused
from razzou_harness.machine.functions import finding, scaffold
from razzou_harness.machine.functions.grants import granted_roles, limit_faults, narrowed, role_fault
from razzou_harness.machine.functions.keys import secret
from razzou_harness.machine.functions.own_tests import run_tests
from razzou_harness.machine.functions.scaffold import install_skill
from razzou_harness.machine.settings import Folders, load_settings
from razzou_harness.machine.worktree import config_if_any

__all__ = ["Functions", "install_skill", "new"]
Finding = tuple[Literal["ok", "note", "fail"], str]
_LOCAL = BACKENDS["local"].host  # the owner's own server, which needs a route and seldom a key


def new(name: str, root: Path) -> tuple[Path, Path]:
    return scaffold.write_function(name, project_root(root))


class Functions:
    def __init__(self, root: Path) -> None:
        self._root, self._folders = project_root(root), Folders.find()
        self._config = config_if_any(root)
        self._grants = self._config.functions if self._config else {}

    def rows(self) -> tuple[list[dict[str, Any]], list[str]]:
        """With the problems. Outside a project, `granted` is None."""
        found, problems = finding.find_all(self._root)
        return [self._row(each) for each in found], problems

    def _row(self, found: Description) -> dict[str, Any]:
        return {
            "name": found.name,
            "usage": found.usage,
            "description": found.listing["description"],
            "parameters": found.listing["inputSchema"],
            "source": found.source,
            "policy": found.policy.model_dump(mode="json"),
            "keys": [
                {"host": host, "stored": bool(secret(self._folders, host)), "optional": host == _LOCAL}
                for host in found.policy.keys
            ],
            "granted": granted_roles(self._config, found) if self._config else None,
            "narrowed": narrowed(self._config, found) if self._config else None,
        }

    def check(self, only: str | None) -> Iterator[tuple[str, Finding]]:
        sources = finding.sources()
        for name in [only] if only is not None else dict.fromkeys([*sorted(sources), *self._grants]):
            found, problems = finding.find_all(self._root, [name])
            if name not in sources and name not in self._grants:
                raise InvalidInput(problems[0])
            where = f"{CONFIG}: functions.{name}: " * (name not in sources)
            yield from ((name, ("fail", where + problem)) for problem in problems)
            for each in found:
                findings = [*self._findings(each, wanted=bool(only) or name in self._grants)]
                yield from ((name, one) for one in findings or [("ok", each.source)])

    def _findings(self, found: Description, *, wanted: bool) -> Iterator[Finding]:
        if self._config and (fault := role_fault(self._config, found)):
            yield "fail", fault
        for fault in limit_faults(self._config, found) if self._config else ():
            yield "note", fault
        missing = [host for host in found.policy.keys if not (secret(self._folders, host) or self._routed(host))]
        # Nobody need use a built-in, and one with several vendors works with any of them.
        needed = found.source != BUILT_IN or (wanted and len(missing) == len(found.policy.keys))
        for host in (host for host in missing if host != _LOCAL):
            yield "fail" if needed else "note", f"No key is stored for {host}. Store one with: {key_command(host)}"
        if (file := Path(found.source)).is_absolute():
            yield self._tested(found.name, scaffold.tests_of(file))

    def _routed(self, host: str) -> bool:
        return host == _LOCAL and any(route.host == host for route in load_settings(self._folders).routes)

    def _tested(self, name: str, file: Path) -> Finding:
        if not file.exists():
            return "note", f"It loads, but has no tests. Put them in {file}."
        try:
            passed = run_tests(name, file, self._root)
        except Refused as refusal:
            return "fail", str(refusal)
        return "ok", f"{passed} test{'s' * (passed != 1)} passed"

"""Which driver a project uses on this machine, and how each is built."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NoReturn

from razzou_harness.agents.contract import Agent
from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import Project
from razzou_harness.design.config import Config
from razzou_harness.machine.players import variants
from razzou_harness.machine.settings import Folders, Settings, load_settings
from razzou_harness.sandbox.driver import Commits, Driver, ProgramMissing, SandboxError
from razzou_harness.sandbox.local.driver import Host, LocalDriver
from razzou_harness.sandbox.local.keys import KeyFiles
from razzou_harness.sandbox.local.proxy.grant import Route
from razzou_harness.sandbox.local.toolchains import find_toolchains
from razzou_harness.sandbox.openshell.address import Address, active_gateway

Kind = Literal["local", "openshell"]
_RECORDS: dict[Kind, str] = {"local": "sandboxes", "openshell": "openshell"}
_PIP = f"{shlex.quote(sys.executable)} -m pip install"  # one that came by pipx or uv has no folder to go to
_INSTALL = {
    "claude": f"Run `{_PIP} claude-agent-sdk`",
    "codex": f"Run `{_PIP} openai-codex-cli-bin` (in a clone: `scripts/install codex`)",
    "copilot": "Run `npm install -g @github/copilot` (in a clone: `scripts/install copilot`)",
}
_NAME_IT = "Install it, or give its path under programs in the machine's settings."


class Drivers:
    """Needs no project lock. With a `scope`, its sandboxes are kept apart from the daemon's."""

    def __init__(self, project: Project, scope: str = "") -> None:
        self.folders = Folders.find()
        self.settings = load_settings(self.folders)
        self._project, self._owner = project, f"{project.id}-{scope}" if scope else project.id
        # Outside the repository, where no editor or test runner of the owner's will come upon an agent's files.
        self.folder = self.folders.state / self._owner
        mine, folder = self.settings.openshell, self.folders.config.parent / "openshell"
        secret = Path(mine.client_secret_file) if mine.client_secret_file else None
        self.gateway = Address(
            mine.gateway or active_gateway(folder), folder, mine.workspace, secret, bool(mine.gateway), mine.remote
        )

    def kind(self, config: Config | None) -> Kind:
        """An owner with a gateway expects its sandboxes, so the embedded driver never stands in for it."""
        asked = config.sandbox.driver if config else "auto"
        return asked if asked != "auto" else "openshell" if self.gateway.name else "local"

    def known(self) -> dict[str, Kind]:
        """The sandboxes that this machine has a record of, without asking any engine."""
        return {path.name: kind for kind, part in _RECORDS.items() for path in (self.folder / part).glob("*")}

    def maker_of(self, name: str) -> Kind | None:
        return next((kind for kind, part in _RECORDS.items() if os.path.exists(f"{self.folder}/{part}/{name}")), None)

    def build(self, kind: Kind, commits: Commits | None = None, agents: Sequence[Agent] = ()) -> Driver:
        """Close it after use. Only one that creates sandboxes need be opened, and only `checkout` needs `commits`.

        `agents` are more that a key which it stores is for.
        """
        commits = commits or _NoCommits(self.folder / "no-objects")
        if kind == "local":
            return LocalDriver(self._host(), commits)
        from razzou_harness.sandbox.openshell.driver import OpenShellDriver  # gRPC is slow to import
        from razzou_harness.sandbox.openshell.routes import Client, Routes

        def clients(host: str) -> list[Client]:
            known = (*variants(AGENTS.loaded()), *agents)
            return [Client(agent.binary, agent.url_variable) for agent in known if agent.model_host == host]

        targets = {route.host: (route.url, route.ca) for route in self.settings.routes}
        registries = {registry.host: registry for registry in self.settings.registries}
        routes = Routes(targets, clients, self.gateway.is_local, registries, bool(self.settings.proxy))
        return OpenShellDriver(self.gateway, self.folder / "openshell", self._owner, routes, commits)

    def _host(self) -> Host:
        home, settings, folders = Path.home(), self.settings, self.folders
        routes = {route.host: Route(url=route.url, ca=route.ca) for route in settings.routes}
        return Host(
            folder=self.folder,
            keys=KeyFiles(folders.keys, routes, settings.proxy),
            toolchains=find_toolchains(home, os.environ, [Path(path) for path in settings.toolchains]),
            routes=routes,
            hidden=[path.resolve() for path in (home, self._project.root, folders.config, folders.state)],
            locate=partial(locate, settings),
        )


class _NoCommits:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def landed_objects(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder

    async def pack(self, *_: object, **__: object) -> NoReturn:
        raise SandboxError("this driver was built without a repository")

    whole_pack = boundary = extras = pack


def installed(settings: Settings) -> dict[str, Path]:
    """The binaries of all the agents that this machine has."""
    found = {}
    for program in sorted({agent.binary for agent in AGENTS.values() if agent.binary}):
        with suppress(ProgramMissing):
            found[program] = locate(settings, program)
    return found


def locate(settings: Settings, program: str) -> Path:
    if program in settings.programs:
        return Path(settings.programs[program]).resolve()
    for agent in AGENTS.loaded():
        try:
            if agent.binary == program and agent.locate and (found := agent.locate()):
                return Path(found)
        except Exception as error:  # another package's, which must not stop the other agents
            raise ProgramMissing(f"`{program}` can't be found: {error!r}. {_NAME_IT}") from None
    fix = f"{_INSTALL[program]}, or put the native `{program}` binary on PATH." if program in _INSTALL else _NAME_IT
    raise ProgramMissing(f"`{program}` is not installed. {fix}")

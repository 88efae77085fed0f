"""The keys of the driver that a folder's project uses. Needs no lock."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from razzou_harness.api.project import Project
from razzou_harness.app.function_keys import FunctionKeys
from razzou_harness.errors import InvalidInput
from razzou_harness.machine import keys
from razzou_harness.machine.drivers import Drivers, Kind
from razzou_harness.machine.worktree import config_if_any
from razzou_harness.network.logins import unlisted_logins
from razzou_harness.network.policy import AWS_HOST, AWS_VARIABLE, Provider, registry_providers, without_apis_on
from razzou_harness.sandbox.driver import Keys
from razzou_harness.sandbox.local.keys import PROXY_PROVIDER, KeyFiles

T = TypeVar("T")


class KeyRing:
    """Outside a project, it has the machine's keys alone. Each use runs an event loop of its own."""

    checked_arn = staticmethod(keys.checked_arn)

    def __init__(self, root: Path) -> None:
        project = Project(root)
        self._config = config = config_if_any(root)
        self._drivers, self.functions = Drivers(project), FunctionKeys(root)
        settings, key = self._drivers.settings, project.key(config.project.name) if config else ""
        self._known = keys.known_providers(config and without_apis_on(settings.registries, config), key)
        self._machines = keys.machine_providers(settings)  # no program needs to know their variables
        self._known += self._machines
        self._others, self._users = keys.other_providers(config, self._known), keys.key_users(config)

    def providers(self, host: str) -> list[Provider]:
        for agent in self._users:
            model_host = str(agent.model_host)
            if host.lower() in (agent.name, agent.binary, *model_host.split(".")[-2:-1]):
                raise InvalidInput(f"A key goes by its host. Write {model_host} in place of {host}.")
        return keys.providers_for(host, [*self._known, *self._others])

    def unwanted(self, host: str) -> InvalidInput | None:
        """Why no sandbox has a use for that host's key."""
        try:
            self.providers(host)
        except InvalidInput as error:
            return error
        return None

    def takes_role(self, host: str) -> bool:
        return self.providers(host)[0].variable == AWS_VARIABLE

    def checked(self, host: str, secret: str, *, typed: bool) -> tuple[str, str | None]:
        """The key, and a warning if it looks like none of the host's. Only a script may give such a one."""
        provider, secret = self.providers(host)[0], keys.checked_key(secret)
        host = provider.host
        if provider in registry_providers(self._drivers.settings.registries):
            return secret, keys.registry_doubt(secret)
        if provider.variable or not (doubt := keys.doubt(host, secret)):
            return secret, None
        assigned = re.fullmatch(r"""\w+=["']?(.*)""", secret)
        if re.fullmatch(r"""(["']).*\1""", secret) or (assigned and not keys.doubt(host, assigned[1])):
            raise InvalidInput("Give the key alone, without quotes or a variable's name. Nothing was stored.")
        if any(route.host == host for route in self._drivers.settings.routes):
            return secret, None
        if typed:
            raise InvalidInput(f"{doubt} Nothing was stored.")
        return secret, doubt

    def set(self, host: str, secret: str, *, typed: bool = False) -> str | None:
        """Gives the warning, if any."""
        secret, warning = self.checked(host, secret, typed=typed)
        providers = self.providers(host)
        self._use(lambda store: keys.store_key(store, providers, secret, self._users), providers)
        return warning

    def set_role(self, arn: str, key_id: str, secret: str) -> None:
        provider = self.providers(AWS_HOST)[0]
        assert self._config and self._config.aws
        role = keys.checked_role(arn, self._config.aws.region, key_id, secret)
        self._use(lambda store: keys.store_role(store, provider.name, role))

    def remove(self, host: str) -> bool:
        """Whether there was one. A provider of that name with another host's key is left alone."""
        providers = self.providers(host)

        async def remove(store: Keys) -> bool:
            hosts = {key.provider: key.host for key in await store.list()}
            for provider in providers:
                if hosts.get(provider.name, provider.host) == provider.host:
                    await store.remove(provider.name)
            return any(hosts.get(provider.name) == provider.host for provider in providers)

        # The embedded driver may still have one from before there was a gateway.
        return any([self._use(remove, providers), asyncio.run(remove(KeyFiles(self._drivers.folders.keys)))])

    def rows(self) -> list[dict[str, Any]]:
        """The project's hosts. Outside one, also those of the other models that have a key."""
        stored = {(key.provider, key.host): key for key in self._use(lambda store: store.list())}
        if password := KeyFiles(self._drivers.folders.keys).read(PROXY_PROVIDER.name):
            stored[password.provider, password.host] = password
        rows = []
        for provider in (*self._known, *self._others):
            key = stored.get((provider.name, provider.host))
            if provider in self._others and (self._config or not key):
                continue
            variable = None if provider in self._machines else provider.variable or (key and key.variable)
            rows.append({"host": provider.host, "provider": provider.name, "variable": variable, "stored": bool(key)})
        return rows

    def function_rows(self, *, all_stored: bool) -> list[dict[str, Any]]:
        return self.functions.rows(self._config, all_stored=all_stored)

    def advice(self) -> list[str]:
        """For each registry that the owner's own pip or npm logs in to, and sandboxes don't."""
        return [*unlisted_logins([provider.host for provider in self._known]).values()]

    def model_keys(self) -> dict[str, bool]:
        """Whether each model's host has one, whichever the project uses."""
        stored = {(key.provider, key.host) for key in self._use(lambda store: store.list())}
        models = keys.other_providers(self._config, [])
        return {provider.host: (provider.name, provider.host) in stored for provider in models}

    def _use(self, action: Callable[[Keys], Awaitable[T]], providers: Collection[Provider] = ()) -> T:
        async def run() -> T:
            # The company proxy is the embedded driver's, so its password never goes to a gateway.
            kind: Kind = "local" if PROXY_PROVIDER in providers else self._drivers.kind(self._config)
            driver = self._drivers.build(kind, agents=self._users)
            try:
                return await action(driver.keys)
            finally:
                await driver.close()

        return asyncio.run(run())

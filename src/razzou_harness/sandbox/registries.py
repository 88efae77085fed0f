"""Telling the package tools in a new sandbox about private registries, where a variable won't do."""

import shlex
from collections.abc import Sequence

from razzou_harness.network.settings import Registry
from razzou_harness.sandbox.driver import HOME, Driver, Process, SandboxError, SandboxSpec

# A placeholder is good for one sandbox, so these lie where no snapshot reaches.
LOGIN_FILES = {"NETRC": "/tmp/.harness-netrc", "npm_config_globalconfig": "/tmp/.harness-npmrc"}


async def write_npmrc(driver: Driver, spec: SandboxSpec) -> None:
    if spec.access.npmrc:
        await driver.put(spec.name, f"{HOME}/.npmrc", spec.access.npmrc.encode())


async def write_logins(driver: Driver, spec: SandboxSpec) -> None:
    """For a driver that swaps placeholders, but adds no key to a request that has none."""
    if keyed := [registry for registry in spec.access.registries if registry.auth != "none"]:
        end = await driver.exec(spec.name, Process(("bash", "-ec", _login_script(keyed)), 60))
        if end.code:
            raise SandboxError(f"the registries' placeholders could not be written: {end.tail}")


def _login_script(registries: Sequence[Registry]) -> str:
    netrc, npmrc = LOGIN_FILES.values()
    lines = []
    for registry in registries:
        key, site, user = f'"${registry.variable}"', f"//{registry.authority}/", shlex.quote(registry.user or "")
        if registry.user:
            lines.append(f"printf 'machine %s login %s password %s\\n' {registry.host} {user} {key} >>{netrc}")
            lines.append(f"echo {site}:_auth=$(printf %s:%s {user} {key} | base64 -w0) >>{npmrc}")
        else:
            lines.append(f"echo {site}:_authToken={key} >>{npmrc}")
    return "\n".join(lines)

"""Storing the owner's keys. A key is only ever given by the owner, and never shown again.

No message here repeats what was typed: a key may have been pasted in the wrong place.
"""

import re
from collections.abc import Collection, Sequence

from razzou_harness.agents.contract import Agent
from razzou_harness.agents.registry import AGENTS
from razzou_harness.design.config import Config, SandboxConfig
from razzou_harness.design.hosts import unpasted
from razzou_harness.errors import InvalidInput
from razzou_harness.machine.players import agents_of, players, variants
from razzou_harness.network.logins import unlisted_logins
from razzou_harness.network.policy import (
    AWS_HOST,
    CLAUDE_HOST,
    Provider,
    api_providers,
    aws_providers,
    model_provider,
    registry_providers,
)
from razzou_harness.network.settings import NetworkSettings
from razzou_harness.sandbox.driver import AwsRole, Keys, StoredKey
from razzou_harness.sandbox.local.keys import PROXY_PROVIDER
from razzou_harness.text import suggestion

_KEY_PREFIXES = {CLAUDE_HOST: "sk-ant-", "api.openai.com": "sk-"}
_PLACEHOLDER = re.compile("openshell[:-]resolve[:-]env[:-]", re.IGNORECASE)
_SHORT = 12
_NOTHING = "Nothing was stored."


def _agents_in(config: Config | None) -> list[Agent]:
    return agents_of(players(config)) if config else []


def key_users(config: Config | None) -> list[Agent]:
    """Every agent that takes a key. The first of each host decides which variable holds it."""
    return [
        agent for agent in (*variants(AGENTS.values()), *_agents_in(config)) if agent.model_host and agent.key_variable
    ]


def known_providers(config: Config | None, project_key: str) -> list[Provider]:
    """A model's key serves every project on the machine. An API's serves the one project that names it."""
    hosts = dict.fromkeys(agent.model_host for agent in _agents_in(config) if agent.model_host) or [CLAUDE_HOST]
    return [
        *(model_provider(config.sandbox if config else SandboxConfig(), host) for host in hosts),
        *((*api_providers(config, project_key), *aws_providers(config)) if config else ()),
    ]


def machine_providers(settings: NetworkSettings) -> list[Provider]:
    return [*registry_providers(settings.registries), *[PROXY_PROVIDER] * bool(settings.proxy and settings.proxy.user)]


async def lacked_by_manager(keys: Keys, config: Config) -> list[str]:
    """The hosts that the Manager alone keeps a plan waiting for. A config that names no Manager has one too."""
    developers = {agent.model_host for agent in agents_of(players(config, ["developer"]))}
    hosts = {agent.model_host for agent in agents_of(players(config, ["manager"]))} - developers
    wanted = {(model_provider(config.sandbox, host).name, host) for host in hosts if host}
    stored = {(key.provider, key.host) for key in await keys.list()} if wanted else set()
    return sorted(host for _, host in wanted - stored)


def other_providers(config: Config | None, known: list[Provider]) -> list[Provider]:
    """Of the models that this project doesn't use. Where it has an API on such a host, a key is that API's alone."""
    hosts = {str(agent.model_host) for agent in key_users(config)} - {provider.host for provider in known}
    return [model_provider(config.sandbox if config else SandboxConfig(), host) for host in sorted(hosts)]


def host_name(host: str) -> str:
    name = unpasted(host).strip("/")
    return AWS_HOST if name == "aws" else re.sub(r"(:[0-9]+)?(/[^@]*)?$", "", name)  # as in a registry's URL


def providers_for(host: str, known: list[Provider]) -> list[Provider]:
    name = host_name(host)
    if found := [provider for provider in known if provider.host == name]:
        return found
    if name == AWS_HOST:
        raise InvalidInput('First add "aws": {"region": ..., "provider": ...} to the project\'s harness/config.json.')
    if name == PROXY_PROVIDER.host:
        raise InvalidInput('First add "proxy": {"url": ..., "user": ...} to the machine\'s settings.')
    if advice := unlisted_logins(()).get(name):
        raise InvalidInput(advice)
    hosts = [provider.host for provider in known]
    if not re.fullmatch(r"[a-z]{1,15}|([a-z0-9-]+\.)+[a-z]+", name):
        raise InvalidInput(f"That is no host name. Name the key's host, such as {hosts[0]}.")
    raise Unwanted(name, hosts)


class Unwanted(InvalidInput):
    """Keeps the hosts that it chose from, since the functions' are loaded only after it."""

    def __init__(self, name: str, hosts: list[str]) -> None:
        self.hosts = hosts
        # By letters alone, api.exa.com is nearer to api.openai.com than to api.exa.ai.
        alike = [host for host in hosts if host.rpartition(".")[0] == name.rpartition(".")[0] != ""]
        super().__init__(
            f"No key is wanted for {name}.{suggestion(name, alike or hosts)} "
            'For an API, first add {"host": ..., "key": "ITS_VARIABLE"} to network.apis in harness/config.json. '
            'For a package registry, add {"host": ..., "auth": ...} to "registries" in the machine\'s settings. '
            "For a host function, add the host to its policy's keys."
        )


def _word(text: str) -> str:
    return text.strip().removeprefix("\ufeff")


def checked_key(secret: str) -> str:
    if not (secret := _word(secret)):
        raise InvalidInput(f"The key is empty. {_NOTHING}")
    if not all("!" <= char <= "~" for char in secret) or len(secret) > 8192:
        raise InvalidInput(f"That is no key: a key is one word of plain ASCII, without spaces. {_NOTHING}")
    if _PLACEHOLDER.search(secret):
        raise InvalidInput(f"That is a sandbox's placeholder. Give the key itself. {_NOTHING}")
    return secret


def doubt(host: str, secret: str) -> str | None:
    """Only a warning, since a gateway in front of the model may have keys of any shape."""
    prefix = _KEY_PREFIXES.get(host, "")
    if prefix and host != CLAUDE_HOST and secret.startswith(_KEY_PREFIXES[CLAUDE_HOST]):
        return f"This looks like a key of {CLAUDE_HOST}, and would be sent to {host}."
    return None if secret.startswith(prefix) else f"Keys of {host} begin with {prefix}, and this one does not."


def registry_doubt(secret: str) -> str | None:
    if len(secret) >= _SHORT:
        return None
    return (
        "A key is taken out of all that its registry sends, so one this short may be found in a package and spoil it. "
        "Use a token if the registry gives them."
    )


def checked_arn(arn: str) -> str:
    if not re.fullmatch(r"arn:aws:iam::\d{12}:role/harness-[\w+=,.@-]{1,51}-view", arn := _word(arn), re.ASCII):
        raise InvalidInput(
            "The role's ARN must look like arn:aws:iam::123456789012:role/harness-<project>-view. Agents can do "
            f"whatever the role can, so make one for them that only reads. {_NOTHING}"
        )
    return arn


def checked_role(arn: str, region: str, key_id: str, secret: str) -> AwsRole:
    arn, key_id, secret = checked_arn(arn), _word(key_id), _word(secret)
    if key_id.startswith("ASIA"):
        raise InvalidInput(f"That access key is a temporary one. Give an IAM user's, which begins AKIA. {_NOTHING}")
    if not re.fullmatch("[A-Z0-9]{16,32}", key_id):
        raise InvalidInput(f"That is no access key id: one is AKIA and 16 more capitals or digits. {_NOTHING}")
    if not re.fullmatch("[A-Za-z0-9/+=]{40}", secret):
        raise InvalidInput(f"That is no secret access key: one is 40 letters, digits, + or /. {_NOTHING}")
    return AwsRole(arn, region, key_id, secret)


async def store_key(keys: Keys, providers: list[Provider], secret: str, users: Sequence[Agent]) -> None:
    held = {key.provider: key for key in await keys.list()}
    models = {agent.model_host: agent.key_variable for agent in reversed(users) if agent.key_variable}
    # An API on a model's host has a key of its own. Giving that one must not replace the whole machine's.
    for provider in [provider for provider in providers if provider.name not in held] or providers:
        key = StoredKey(provider.name, provider.host, provider.variable or models[provider.host](secret))
        if (old := held.get(provider.name)) and _is_another_hosts(old, key, models, is_api=bool(provider.variable)):
            field = "network.apis" if provider.variable else "sandbox.claudeProvider"
            fix = (
                "choose another name"
                if provider.host == CLAUDE_HOST and not provider.variable
                else "remove that key first"
            )
            raise InvalidInput(
                f"harness/config.json: {field}: {provider.name} holds the key of {old.host}; {fix}. {_NOTHING}"
            )
        await keys.store(key, secret)


def _is_another_hosts(old: StoredKey, new: StoredKey, models: Collection[str | None], *, is_api: bool) -> bool:
    """A provider's own key may show another host: a model's earlier route, or an API's earlier spelling."""
    of_an_api = not is_api and old.provider.startswith("api-") and old.variable != new.variable
    of_the_machine = old.provider == PROXY_PROVIDER.name or old.provider.startswith("registry-")
    return old.host != new.host and (of_an_api or of_the_machine or old.host in (AWS_HOST, *models))


async def store_role(keys: Keys, provider: str, role: AwsRole) -> None:
    for key in await keys.list():
        if key.provider == provider and key.host != AWS_HOST:
            raise InvalidInput(
                f"harness/config.json: aws.provider: {provider} holds the key of {key.host}; choose another name. "
                + _NOTHING
            )
    await keys.store_role(provider, role)

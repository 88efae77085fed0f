"""Storing the owner's keys. A key is only ever given by the owner, and never shown again."""

from razzou_harness.agents.registry import AGENTS
from razzou_harness.design.config import Config, SandboxConfig
from razzou_harness.errors import InvalidInput
from razzou_harness.network.policy import Provider, api_providers
from razzou_harness.sandbox.driver import Keys, StoredKey
from razzou_harness.text import suggestion

_MODEL_KEYS = {
    agent.model_host: agent.key_variable for agent in AGENTS.values() if agent.model_host and agent.key_variable
}


def known_providers(config: Config | None, project_key: str) -> list[Provider]:
    """The model's key serves every project on the machine. An API's serves the one project that names it."""
    name = (config.sandbox if config else SandboxConfig()).claude_provider
    return [
        *(Provider(name, host, None) for host in _MODEL_KEYS),
        *(api_providers(config, project_key) if config else ()),
    ]


def providers_for(host: str, known: list[Provider]) -> list[Provider]:
    name = host.lower().removeprefix("https://").strip("/")
    if found := [provider for provider in known if provider.host == name]:
        return found
    raise InvalidInput(
        f"No key is wanted for {host}.{suggestion(name, (provider.host for provider in known))} "
        'For an API, first add {"host": ..., "key": "ITS_VARIABLE"} to network.apis in harness/config.json.'
    )


async def store_key(keys: Keys, providers: list[Provider], secret: str) -> None:
    secret = secret.strip().removeprefix("\ufeff")
    if not secret:
        raise InvalidInput("The key is empty. Nothing was stored.")
    if not all("!" <= char <= "~" for char in secret) or len(secret) > 8192:
        raise InvalidInput("That is no key: a key is one word of plain ASCII, without spaces. Nothing was stored.")
    for provider in providers:
        variable = provider.variable or _MODEL_KEYS[provider.host](secret)
        await keys.store(StoredKey(provider.name, provider.host, variable), secret)

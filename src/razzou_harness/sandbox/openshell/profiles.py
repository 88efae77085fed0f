"""The provider profiles: what kind of key a provider holds, and where it may go. Pure."""

import hashlib
import json
import re
from collections.abc import Collection
from typing import Any

from razzou_harness.network.policy import AWS_VARIABLE, BINARIES
from razzou_harness.network.settings import Registry
from razzou_harness.sandbox.openshell.policy import endpoint_message
from razzou_harness.sandbox.openshell.routes import Place

Json = dict[str, Any]

ASSUME_ROLE = "PROVIDER_CREDENTIAL_REFRESH_STRATEGY_AWS_STS_ASSUME_ROLE"
_BEARER = {"auth_style": "bearer", "header_name": "authorization"}
CLAUDE_KEYS = {
    "ANTHROPIC_API_KEY": {"auth_style": "header", "header_name": "x-api-key"},
    "CLAUDE_CODE_OAUTH_TOKEN": _BEARER,
}


def is_ours(profile_id: str) -> bool:
    """Or the TypeScript tool's. A config can name any provider, and no other kind is ours to replace."""
    return profile_id.startswith(("harness-", "api-")) or profile_id in ("claude-code-subscription", "aws")


def program_path(program: str) -> str:
    return f"/usr/local/bin/{program}"


def key_profile(variable: str, place: Place, programs: Collection[str] = ()) -> Json:
    """`programs` are the agents that may use a model's key. An API's is for every program."""
    agents = sorted({*programs, *["claude"] * (variable in CLAUDE_KEYS)})
    return _profile(variable, CLAUDE_KEYS.get(variable, _BEARER), place, {"access": "full"}, agents)


def registry_profile(registry: Registry, place: Place) -> Json:
    """Its endpoint agrees with that of the sandbox's policy, as overlapping ones must."""
    auth = {"auth_style": registry.auth, "header_name": "authorization"}
    return _profile(registry.variable, auth, place, {"access": "read-only", "allow_encoded_slash": True}, ())


def _profile(variable: str, auth: Json, place: Place, allowed: Json, agents: Collection[str]) -> Json:
    endpoint = {"host": place[0], "port": place[1], "protocol": "rest", "enforcement": "enforce", **allowed}
    # With a stable placeholder, a running agent gets a key that was replaced.
    credential = {"name": "key", "env_vars": [variable], "required": True, "stable_placeholder": True, **auth}
    profile = {
        "category": f"PROVIDER_PROFILE_CATEGORY_{'AGENT' if agents else 'OTHER'}",
        "credentials": [credential],
        "endpoints": [endpoint_message(endpoint)],
        "binaries": [{"path": path} for path in [*map(program_path, agents)] or BINARIES],
    }
    return _named(place[0], profile)


def aws_profile() -> Json:
    """It has no endpoints: each sandbox's policy binds the services that its project may view."""
    siblings = ("secret_access_key", "session_token")
    material = ("role_arn", "session_name", "aws_region", "aws_access_key_id", "aws_secret_access_key")
    refresh = {
        "strategy": ASSUME_ROLE,
        "refresh_before": "300s",
        "max_lifetime": "3600s",
        "material": [{"name": name, "required": name == "role_arn", "secret": "secret" in name} for name in material],
        "additional_outputs": [{"output": name, "credential": name} for name in siblings],
    }
    credentials = [{"name": "access_key_id", "env_vars": [AWS_VARIABLE], "required": True, "refresh": refresh}]
    credentials += [{"name": name, "env_vars": [f"AWS_{name.upper()}"], "required": True} for name in siblings]
    return _named("aws", {"category": "PROVIDER_PROFILE_CATEGORY_OTHER", "credentials": credentials})


def _named(subject: str, profile: Json) -> Json:
    """After its content, so that one that exists never has to be updated. An id has 64 characters at most."""
    digest = hashlib.sha256(json.dumps(profile, sort_keys=True).encode()).hexdigest()[:12]
    slug = re.sub("[^a-z0-9]+", "-", subject)[:40].strip("-")
    return {"id": f"harness-{slug}-{digest}", "display_name": f"harness: {subject}", **profile}

"""From the config and a role to one OpenShell policy and provider list, which both drivers enforce. Pure."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from razzou_harness.core.places import HOME
from razzou_harness.design import hosts
from razzou_harness.design.bundles import BUNDLE_NAMES, GIT_HOSTS
from razzou_harness.design.config import Api, Config, SandboxConfig
from razzou_harness.design.hosts import MACHINE_HOSTS, overlapping
from razzou_harness.network import addresses
from razzou_harness.network.aws import aws_endpoints, aws_variables
from razzou_harness.network.bundles import BUNDLES, GIT_FETCH_PATHS, NO_REPOSITORY_PATHS
from razzou_harness.network.registries import Registries, host_and_port
from razzou_harness.network.settings import Registry
from razzou_harness.network.tools import npmrc, tool_variables

Role = Literal["architect", "manager", "developer", "checks"]

# OpenShell also lets their descendants through, which is every program in a sandbox.
BINARIES = ("/usr/local/bin/claude", "/usr/bin/bash", "/usr/bin/dash")

THIS_MACHINE = addresses.THIS_MACHINE
AWS_HOST = hosts.AWS_HOST
AWS_VARIABLE = "AWS_ACCESS_KEY_ID"
CLAUDE_HOST = "api.anthropic.com"

_HTTPS = 443
# An audit is a POST, which a read-only registry refuses.
_QUIET_TOOLS = {"CHECKPOINT_DISABLE": "1", "npm_config_audit": "false", "npm_config_fund": "false"}


@dataclass(frozen=True)
class Provider:
    """A stored key. Attaching it to a sandbox opens its host."""

    name: str
    host: str
    variable: str | None  # None for the model's, where the stored key decides


@dataclass(frozen=True)
class Access:
    policy: dict[str, Any]  # as OpenShell's YAML spells it
    providers: tuple[Provider, ...]
    env: dict[str, str]
    private_hosts: tuple[str, ...]  # the learned registries, which may have internal addresses
    digest: str
    machine_ports: tuple[int, ...] = ()
    registries: tuple[Registry, ...] = ()  # the private ones
    npmrc: str = ""  # for the sandbox's home folder


def model_provider_name(host: str) -> str:
    return f"model-{_slug(host)}"


def model_provider(sandbox: SandboxConfig, host: str) -> Provider:
    """It serves every project on the machine. Only Claude's has a name that a project can choose."""
    return Provider(sandbox.claude_provider if host == CLAUDE_HOST else model_provider_name(host), host, None)


def api_providers(config: Config, project_key: str) -> list[Provider]:
    named = [(f"api-{_slug(project_key)}-{_slug(api.host)}", api) for api in _apis(config) if api.key]
    uses = Counter(name for name, _ in named)
    return [
        Provider(name if uses[name] == 1 else f"{name}-{_sha256(api.host)[:8]}", api.host, api.key)
        for name, api in named
    ]


def aws_providers(config: Config) -> list[Provider]:
    return [Provider(config.aws.provider, AWS_HOST, AWS_VARIABLE)] if config.aws else []


def registry_providers(registries: Iterable[Registry]) -> list[Provider]:
    """They serve every project on the machine."""
    return [Provider(each.provider, each.host, each.variable) for each in registries if each.auth != "none"]


def without_apis_on(registries: Iterable[Registry], config: Config) -> Config:
    """An API takes writes, and its key is stored by host: no project may name a private registry as one."""
    private = {registry.host for registry in registries}
    apis = [api for api in config.network.apis if api.host not in private]
    return config.model_copy(update={"network": config.network.model_copy(update={"apis": apis})})


def build_access(
    config: Config,
    role: Role,
    project_key: str,
    registries: Registries,
    model_host: str | None,
    *,
    needs_aws: bool = False,
) -> Access:
    """`needs_aws` is for a check run that has a check with `needs`."""
    config = without_apis_on(registries.private, config)
    private = {(registry.host, registry.port) for registry in registries.private}
    providers = api_providers(config, project_key)
    if model_host and role != "checks":
        providers.insert(0, model_provider(config.sandbox, model_host))
    everything = role == "architect" or "all" in config.network.bundles
    bundles = [name for name in BUNDLE_NAMES if everything or name in config.network.bundles]
    urls = (registries.pip_urls if "python" in bundles else ()) + (registries.npm_urls if "node" in bundles else ())

    # One rule for each host: a private registry's or an API's, else AWS's, a bundle's, that of `extraHosts`.
    opened = {api.host for api in _apis(config)} | {provider.host for provider in providers}
    aws = config.aws if role != "checks" or needs_aws else None
    signed = aws_endpoints(aws) if aws else {}
    for host in overlapping(signed, opened | {host for host, port in private if port == _HTTPS}):
        del signed[host]
    providers += aws_providers(config) if aws else ()
    providers += registry_providers(registries.private)
    git_hosts = [
        host for host in GIT_HOSTS if "core" in bundles and host not in opened and (host, _HTTPS) not in private
    ]
    learned = {address for address in map(host_and_port, urls) if address[0] not in opened}
    listed = {*(host for name in bundles for host in BUNDLES[name]), *config.network.extra_hosts}
    # OpenShell rejects a policy in which a signed and an unsigned endpoint can match the same request.
    learned -= {(host, _HTTPS) for host in overlapping([host for host, _ in learned], signed)}
    taken = opened | overlapping(listed, [*signed, *MACHINE_HOSTS]) | {host for host, _ in learned}
    readable = (learned | {(host, _HTTPS) for host in listed - taken}) - {(host, _HTTPS) for host in git_hosts}
    readable |= private

    keyless = sorted(api.host for api in _apis(config) if not api.key)
    npm_hosts = [authority.partition(":")[0] for authority in registries.npm_hosts]
    slashes = _taking_slashes([*(host for host, _ in readable), *keyless], npm_hosts)
    groups = {
        "read_only_web": [_endpoint(host, port, slashes, access="read-only") for host, port in sorted(readable)],
        "git_fetch": [_endpoint(host, _HTTPS, (), **_fetch_rules(host)) for host in git_hosts],
        "aws_view": [_endpoint(host, _HTTPS, (), **grants) for host, grants in signed.items()],
        "third_party_apis": [_endpoint(host, _HTTPS, slashes, access="full") for host in keyless],
    }
    policy = {
        "version": 1,
        "filesystem_policy": {
            "include_workdir": True,
            "read_only": ["/usr", "/lib", "/etc"],
            "read_write": ["/tmp", HOME],
        },
        "network_policies": {
            name: {"endpoints": endpoints, "binaries": [{"path": path} for path in BINARIES]}
            for name, endpoints in groups.items()
            if endpoints
        },
    }
    env = _QUIET_TOOLS | tool_variables(registries, bundles) | (aws_variables(aws) if aws else {})
    return Access(
        policy=policy,
        providers=tuple(providers),
        env=env | config.sandbox.env,
        private_hosts=tuple(sorted({host for host, _ in learned})),
        digest=_sha256(json.dumps([policy, sorted(provider.name for provider in providers)], sort_keys=True)),
        registries=registries.private,
        npmrc=npmrc(registries, bundles),
    )


def _apis(config: Config) -> list[Api]:
    return [api for api in config.network.apis if api.host not in MACHINE_HOSTS]


def _endpoint(host: str, port: int, slashes: Collection[str], **grants: object) -> dict[str, Any]:
    endpoint = {"host": host, "port": port, "protocol": "rest", "enforcement": "enforce", **grants}
    if host in slashes:
        endpoint["allow_encoded_slash"] = True
    return endpoint


def _taking_slashes(patterns: list[str], npm_hosts: Collection[str]) -> set[str]:
    """A scoped package's name has an encoded one. Endpoints that overlap must agree on that, so it spreads."""
    found = set(npm_hosts)
    while more := overlapping(patterns, found) - found:
        found |= more
    return found


def _fetch_rules(host: str) -> dict[str, list[dict[str, Any]]]:
    allowed = (("GET", "**"), ("HEAD", "**"), ("POST", GIT_FETCH_PATHS[host]))
    rules = {"rules": [{"allow": {"method": method, "path": path}} for method, path in allowed]}
    denied = [{"method": "POST", "path": path} for path in NO_REPOSITORY_PATHS.get(host, ())]
    return {**rules, "deny_rules": denied} if denied else rules


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9-]+", "-", text.lower()).strip("-")


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

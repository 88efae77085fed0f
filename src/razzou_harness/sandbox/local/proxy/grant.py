"""What one sandbox may reach, as the daemon writes it and the proxy reads it."""

from typing import Any, NotRequired, TypedDict

from razzou_harness.network.addresses import THIS_MACHINE

PROXY_KEY = "proxy"  # stands for a host, in the key file of the company proxy's password


class Credential(TypedDict):
    placeholder: str  # `openshell:resolve:env:NAME`
    host: str
    port: NotRequired[int]  # 443 unless given
    key_file: str  # JSON: {"version": 1, "host", "variable", "secret"}


class AwsKey(TypedDict):
    """What signs the requests to each endpoint of the policy that has `credential_signing`.

    The endpoint also gives `signing_service`, `credential_binding.provider`, and `signing_region` unless its host ends
    in `.<region>.amazonaws.com`. The sandbox's own signature is dropped, so any placeholders will do there.
    """

    provider: str
    key_file: str  # JSON: {"version": 1, "role": {"arn", "region", "access_key_id", "secret_access_key"}}
    # By signing name. A policy can't deny these, since they are named in a header or the body.
    refused_operations: NotRequired[dict[str, list[str]]]


class Route(TypedDict):
    """Where the owner's machine settings send a host's requests instead."""

    url: str  # http(s)://host:port[/prefix]
    ca: str | None  # a PEM file, trusted in place of the system's authorities


class Login(TypedDict):
    user: str | None  # None: the key is sent as Bearer
    key_file: str  # as a credential's


class PrivateRegistry(TypedDict):
    port: int
    address: str | None  # in place of looking the name up
    ca: str | None  # a PEM file, trusted besides the system's authorities
    login: Login | None


class CompanyProxy(TypedDict):
    host: str
    port: int
    no_proxy: list[str]  # domains and networks
    ca: str | None
    login: Login | None


class Allowance(TypedDict):
    usd: float | None  # None: it is only counted
    model: str  # the config's
    prices: dict[str, Any]  # the owner's, as `spend.prices.own_rates` gives them


class Meter(TypedDict):
    host: str  # the model's
    allowance: NotRequired[Allowance]  # until there is one, the host can only be read


class Grant(TypedDict):
    sandbox: str
    policy: dict[str, Any]  # an OpenShell policy, as its YAML spells it
    credentials: list[Credential]
    routes: dict[str, Route]
    private_hosts: list[str]  # may resolve to addresses that aren't public
    machine_ports: NotRequired[list[int]]  # where THIS_MACHINE leads to the loopback, by plain HTTP
    aws: NotRequired[AwsKey]
    meter: NotRequired[Meter]
    registries: NotRequired[dict[str, PrivateRegistry]]  # by host
    company_proxy: NotRequired[CompanyProxy]


def registry_at(grant: Grant, host: str, port: int) -> PrivateRegistry | None:
    registry = grant.get("registries", {}).get(host)
    return registry if registry and registry["port"] == port else None


def on_this_machine(grant: Grant, host: str, port: int) -> bool:
    return host == THIS_MACHINE and port in grant.get("machine_ports", ())

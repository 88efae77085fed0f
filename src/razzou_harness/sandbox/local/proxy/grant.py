"""What one sandbox may reach, as the daemon writes it and the proxy reads it."""

from typing import Any, TypedDict


class Credential(TypedDict):
    placeholder: str  # `openshell:resolve:env:NAME`
    host: str
    key_file: str  # JSON: {"version": 1, "host", "variable", "secret"}


class Route(TypedDict):
    """Where the owner's machine settings send a host's requests instead."""

    url: str  # http(s)://host:port[/prefix]
    ca: str | None  # a PEM file, trusted in place of the system's authorities


class Grant(TypedDict):
    sandbox: str
    policy: dict[str, Any]  # an OpenShell policy, as its YAML spells it
    credentials: list[Credential]
    routes: dict[str, Route]
    private_hosts: list[str]  # may resolve to addresses that aren't public

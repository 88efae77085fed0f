"""Host names, and which patterns can match the same one. A pattern is a name, `*.name` or `**.name`."""

from collections.abc import Collection
from functools import lru_cache

AWS_HOST = "amazonaws.com"  # stands for all of AWS, as the host of the view role's provider

# From an OpenShell sandbox, these lead to the owner's machine.
MACHINE_HOSTS = ("host.openshell.internal", "host.docker.internal", "host.containers.internal")


def unpasted(text: str) -> str:
    """A host without what an address bar adds to it. Anything more, such as a port or a path, stays."""
    return text.strip().lower().removeprefix("https://").removesuffix("/").removesuffix(".")


@lru_cache(maxsize=2048)
def _covering(pattern: str) -> tuple[str, ...]:
    """The pattern, and each wildcard that takes it in."""
    labels = pattern.split(".")
    domains = [".".join(labels[start:]) for start in range(1, len(labels))]
    return pattern, *(f"*.{domain}" for domain in domains[:1]), *(f"**.{domain}" for domain in domains)


def overlapping(these: Collection[str], those: Collection[str]) -> set[str]:
    """The ones of `these` that share a host with any of `those`."""
    theirs, above = set(those), {cover for pattern in those for cover in _covering(pattern)}
    return {pattern for pattern in these if pattern in above or not theirs.isdisjoint(_covering(pattern))}

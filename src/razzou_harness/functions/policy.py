"""What a function may do. Whatever a policy doesn't name is refused. Pure."""

import re
import shlex
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from razzou_harness.design.commands import checked_command, shown_command
from razzou_harness.design.hosts import unpasted
from razzou_harness.design.problems import show, suggest
from razzou_harness.design.values import matching
from razzou_harness.functions.signature import Refused
from razzou_harness.text import listing, one_line

Caller = Literal["owner", "architect", "manager", "developer", "reviewer"]
Number = Literal["calls_per_minute", "max_bytes", "timeout_sec", "usd"]
EVERYONE: tuple[Caller, ...] = ("owner", "architect", "manager", "developer", "reviewer")
ANY_COMMAND = ("...",)
NUMBERS: tuple[Number, ...] = ("calls_per_minute", "max_bytes", "timeout_sec", "usd")
_NAME = r"[a-z0-9-]+(\.[a-z0-9-]+)*"
_PORTS = {"http": 80, "https": 443}
_SET_BY = (
    "That is set by `{}=` in the function's policy.",
    "That is set by `{}` in its grant, in harness/config.json.",
)


def _host(value: str) -> str:
    value = value.strip().lower().removesuffix("/").removesuffix(".")
    if not re.fullmatch(rf"\*|(\*\*?\.)?{_NAME}|https?://{_NAME}(:\d{{1,5}})?", value):
        raise ValueError('write a host like "api.example.com", "*.example.com" or "http://wiki:8080"')
    return value


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    roles: tuple[Caller, ...] = Field(default=(), description="Who may have it. An agent's role also needs a grant.")
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = Field(
        default=(),
        description="Where `context.request` may go. `api.example.com` means HTTPS, and `http://wiki:8080` that "
        "origin. `*.example.com` and `*` reach public addresses only.",
    )
    keys: tuple[Annotated[str, AfterValidator(unpasted), matching(_NAME, 'a host, like "api.example.com"')], ...] = (
        Field(
            default=(),
            description="The hosts whose keys `context.key` gives. They are taken out of the result and of errors.",
        )
    )
    read: tuple[str, ...] = Field(default=(), description="Globs that `context.read` and `glob` may reach.")
    write: tuple[str, ...] = Field(default=(), description="Globs that `context.write` may reach.")
    commands: tuple[Annotated[tuple[str, ...], BeforeValidator(checked_command)], ...] = Field(
        default=(),
        description="Argument lists that `context.run` takes. `*` is one argument that is no option, and a last "
        "`...` any more. A partial `*`, like `*.md`, is refused.",
    )
    calls_per_minute: int = Field(default=10, ge=1, description="For each caller.")
    max_bytes: int = Field(default=65_536, ge=1, le=2**22, description="Of its arguments, and of its result, as JSON.")
    timeout_sec: float = Field(default=30, gt=0, le=1500, description="After that its process is killed.")
    usd: float = Field(default=0, ge=0, allow_inf_nan=False, description="What one call may spend on models.")

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: object) -> object:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"has no field {show(name)}; {suggest(name, [*cls.model_fields])}")
        return given

    @field_validator("roles", "hosts", "keys", "read", "write", mode="before")
    @classmethod
    def _no_bare_text(cls, given: object) -> object:
        if isinstance(given, str):
            raise ValueError(f"must be a tuple, and one of a single item needs a comma; write ({show(given)},)")
        return given


class Limits(NamedTuple):
    """A function's policy, and a project's grant, which can only narrow it: both must allow a thing."""

    policy: Policy
    grant: Policy

    def least(self, name: Number) -> float:
        return float(min(getattr(each, name) for each in self))

    def hosts(self) -> list[str]:
        """Those that both allow."""
        named = dict.fromkeys([*self.policy.hosts, *self.grant.hosts])
        return [host for host in named if all(any(_within(host, wide) for wide in each.hosts) for each in self)]

    def commands(self) -> list[tuple[str, ...]]:
        """Those that both allow."""
        pairs = (_common(tuple(ours), tuple(theirs)) for theirs in self.grant.commands for ours in self.policy.commands)
        return [*dict.fromkeys(filter(None, pairs))]

    def check_command(self, argv: Sequence[str]) -> None:
        for each, set_by in zip(self, _SET_BY, strict=True):
            if not any(_fits(pattern, argv) for pattern in each.commands):
                allowed = listing(map(shown_command, each.commands)) or "none"
                line, why = one_line(shlex.join(argv), 200), set_by.format("commands")
                raise Refused(f"The command {line} isn't allowed. Those that are: {allowed}. {why}")

    def check_url(self, url: str) -> bool:
        """Whether its host is only matched by a wildcard, and so must be a public one."""
        scheme, host, port = origin_of(url)
        for each, set_by in zip(self, _SET_BY, strict=True):
            if not any(_covers(entry, scheme, host, port) for entry in each.hosts):
                where = f"{scheme}://{host}" + f":{port}" * (port != _PORTS[scheme])
                hosts = "any public host, on port 80 or 443" if "*" in each.hosts else listing(each.hosts) or "none"
                raise Refused(
                    f"{one_line(where, 200)} isn't allowed. The hosts that are: {hosts}. {set_by.format('hosts')}"
                )
        return not any("*" not in entry and _covers(entry, scheme, host, port) for entry in self.policy.hosts)


def origin_of(url: str) -> tuple[str, str, int]:
    """Takes only a URL that every parser reads alike."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode().rstrip("."), parts.port
    except ValueError:
        host, port = "", None
    if not (host and parts.scheme in _PORTS and port != 0) or re.search(r"[\x00-\x20\\\x7f]", url):
        raise Refused(f"{one_line(url, 200)} is no http or https URL. Write it like https://example.com/page.")
    if "@" in parts.netloc:
        raise Refused("A URL may hold no user or password.")
    return parts.scheme, host, port or _PORTS[parts.scheme]


def _covers(entry: str, scheme: str, host: str, port: int) -> bool:
    if entry == "*":
        return port == _PORTS[scheme]
    if "://" in entry:
        return origin_of(entry) == (scheme, host, port)
    wild = re.escape(entry).replace(r"\*\*", ".+").replace(r"\*", "[^.]+")
    return (scheme, port) == ("https", 443) and bool(re.fullmatch(wild, host))


def _within(narrow: str, wide: str) -> bool:
    """Judges a pattern as if it were a host. Two patterns that share a host are always one within the other."""
    try:
        origin = origin_of(narrow) if "://" in narrow else ("https", narrow.replace("**", "*.*"), 443)
        return _covers(wide, *origin)
    except Refused:  # such as a port that there can't be
        return False


def _common(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...] | None:
    """The pattern of the commands that fit both."""
    if ANY_COMMAND in (one, other):
        return other if one == ANY_COMMAND else one
    if not (one and other):
        return () if one == other else None
    first = other[:1] if _fits(one[:1], other[:1]) else one[:1] if _fits(other[:1], one[:1]) else None
    rest = _common(one[1:], other[1:])
    return None if first is None or rest is None else first + rest


def _fits(pattern: Sequence[str], argv: Sequence[str]) -> bool:
    """`*` is one argument that is no option, and `...` at the end any further ones."""
    if pattern and pattern[-1] == "...":
        pattern, argv = pattern[:-1], argv[: len(pattern) - 1]
    pairs = zip(pattern, argv, strict=False)
    return len(pattern) == len(argv) and all(a == p or (p == "*" and not a.startswith("-")) for p, a in pairs)

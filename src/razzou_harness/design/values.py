"""The base of every model, and the kinds of text that their fields hold."""

import posixpath
import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from .bundles import GIT_HOSTS
from .problems import show


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        strict=True,
        alias_generator=to_camel,
        validate_by_name=True,
        defer_build=True,  # a command pays only for the models that it validates
    )


def matching(pattern: str, wanted: str) -> AfterValidator:
    def validate(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{show(value)} is not {wanted}")
        return value

    return AfterValidator(validate)


def only(path: str) -> AfterValidator:
    def validate(value: str) -> str:
        if posixpath.normpath(value) != path:
            raise ValueError(f"{show(value)} is not supported, since the path is fixed; use {show(path)}")
        return path

    return AfterValidator(validate)


ID_PATTERN = "[A-Za-z0-9][A-Za-z0-9-]{0,39}"


def to_id(text: str) -> str:
    """The nearest valid id, or an empty string."""
    return re.sub("[^A-Za-z0-9-]", "-", text).lstrip("-")[:40]


def _id(value: str) -> str:
    if not re.fullmatch(ID_PATTERN, value):
        rule = "1 to 40 letters, digits or hyphens, with no hyphen first"
        raise ValueError(f"{show(value)} is not an id ({rule}); try {show(to_id(value.strip()) or 'name-1')}")
    return value


def _no_nul(value: str) -> str:
    if "\0" in value:
        raise ValueError("holds a NUL character, which no program can be given; remove it")
    return value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("is empty; fill it in")
    return value


def _flatten(value: str) -> str:
    """A title goes into commit subjects and onto terminals, where a line break or a colour code would do harm."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", re.sub(r"\x1b\[[0-9;]*m", "", value)).split())


def _portable(value: str) -> str:
    # A folder of the repository may have the same name, as in `tests/sandbox/`.
    if re.search(r"(?<![\w.*})])/sandbox/", value):
        raise ValueError("names /sandbox/, which exists only in a sandbox; use a path from the repository's root")
    return value


def _one_line(value: str) -> str:
    if "\n" in value or "\r" in value:
        raise ValueError("holds a line break; keep the value on one line")
    return value


def _branch(value: str) -> str:
    if value.startswith("refs/heads/"):
        raise ValueError(f"{show(value)} is a full ref; use {show(value.removeprefix('refs/heads/'))}")
    forbidden = r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/]|[/.]$|(^|/)\.|\.lock(/|$)"
    if value in ("", "@", "HEAD") or re.search(forbidden, value):
        raise ValueError(f'{show(value)} is not a name that git allows for a branch; use one like "main"')
    return value


def _glob(value: str) -> str:
    """Refuses the spellings that would protect nothing."""
    if "\\" in value:
        raise ValueError(f"{show(value)} has a backslash; use " + show(value.replace("\\", "/")))
    if value != value.strip():
        raise ValueError(f"{show(value)} starts or ends with a space; use {show(value.strip())}")
    if ".." in value.split("/"):
        raise ValueError(f'{show(value)} has ".." in it; give the path from the repository\'s root')
    if value.startswith("!") or re.search(r"\{[^{},]*,", value):
        raise ValueError(f"{show(value)} would match nothing: the wildcards are *, ** and ?; list each path instead")
    return value


def _host_pattern(value: str) -> str:
    # A pasted URL may carry a password or a key, so these messages repeat the host alone.
    scheme, _, rest = value.strip().lower().rpartition("://")
    authority, *tail = re.split("[/?#]", rest, maxsplit=1)
    host = authority.rpartition("@")[2].partition(":")[0].removesuffix(".")
    if re.fullmatch(r"\[.*|[0-9a-f]*:[0-9a-f]*:.*", authority) or re.search(r"(^|\.)(\d+|0x[0-9a-f]*)$", host):
        raise ValueError('is an IP address; use a host name like "api.example.com"')
    label = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
    if len(host) > 253 or not re.fullmatch(rf"(\*\*?\.)?{label}(\.{label})+", host):
        example = '"*.example.com", with the wildcard first' if "*" in host else '"api.example.com"'
        raise ValueError(f"{show(host)} is not a host name; use one like {example}")
    if scheme not in ("", "https"):
        raise ValueError(f"is not an https address, and sandboxes reach no other kind; use {show(host)}")
    if authority.removesuffix(".") != host or any(tail):
        raise ValueError(f"takes a host name alone, with no port, path or user; use {show(host)}")
    return host


def _api_host(host: str) -> str:
    if "*" in host:
        raise ValueError(f"{show(host)} has a wildcard; name the one host that the API is on")
    if host in GIT_HOSTS:
        raise ValueError(f'{show(host)} as an API would let agents push; remove it (the "core" bundle allows fetching)')
    return host


_RESERVED_PREFIXES = ("AWS_", "CLAUDE_", "OPENSHELL_", "HARNESS_", "SSL_", "NODE_", "NPM_")
_RESERVED_NAMES = (
    *("PATH", "HOME", "USER", "SHELL", "LANG", "TERM", "PWD", "TMPDIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("DISABLE_AUTOUPDATER", "CHECKPOINT_DISABLE", "MCP_TOOL_TIMEOUT"),
)


def _key_variable(value: str) -> str:
    if not re.fullmatch("[A-Z][A-Z0-9_]*", value):  # not repeated: it may be the key itself
        raise ValueError(
            'must name a variable in capitals, like "MAPS_API_KEY"; the key itself is stored with `harness keys set`'
        )
    if value in _RESERVED_NAMES or value.startswith(_RESERVED_PREFIXES):
        raise ValueError(f"{show(value)} is reserved for the sandbox's own settings; try {show('API_' + value)}")
    return value


Id = Annotated[str, AfterValidator(_id), Field(json_schema_extra={"pattern": f"^{ID_PATTERN}$"})]
Argument = Annotated[str, AfterValidator(_no_nul)]
Text = Annotated[Argument, AfterValidator(_not_blank), Field(json_schema_extra={"minLength": 1})]
Title = Annotated[Text, AfterValidator(_flatten), AfterValidator(_not_blank)]
Script = Annotated[Text, AfterValidator(_portable)]
Branch = Annotated[str, AfterValidator(_branch)]
Glob = Annotated[Text, AfterValidator(_glob)]
Pointer = Annotated[str, matching("(?s)/.*", 'a JSON pointer; start it with a slash, like "/scripts/test"')]
HostPattern = Annotated[str, AfterValidator(_host_pattern)]
ApiHost = Annotated[HostPattern, AfterValidator(_api_host)]
KeyVariable = Annotated[str, AfterValidator(_key_variable)]
VariableName = Annotated[
    str, matching(r"[A-Za-z_]\w*", "a variable's name; use letters, digits and underscores, with no digit first")
]
VariableValue = Annotated[Argument, AfterValidator(_one_line)]

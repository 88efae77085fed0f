"""A handler's way to the world. Each method asks the policy first, and blocks: a handler has a process of its own."""

import json as jsonlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import quote_plus, urlencode

from razzou_harness.functions.policy import Caller, Limits, origin_of
from razzou_harness.functions.signature import Json, Refused
from razzou_harness.text import listing, one_line

REPLY_BYTES = 2 * 1024 * 1024
_SHORTEST_KEY = 8  # a shorter one could be part of a reply's syntax


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]  # by names in lower case
    content: bytes | None
    public_only: bool  # every address of its host must be a public one
    seconds: float  # for all of it
    most_bytes: int = REPLY_BYTES  # of the reply, decompressed


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # by names in lower case
    content: bytes
    host: str = ""
    cut: bool = False  # there was more than the most that is read

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    def json(self) -> Any:
        if not self.content.strip():
            raise Refused(f"{self.host} sent an empty reply. Try again later.")
        try:
            return jsonlib.loads(self.content)
        except (ValueError, RecursionError):
            raise Refused(f"{self.host} sent a reply that is no JSON: {one_line(self.text, 200)}") from None


class Unsent(Refused):
    """No byte of the request was sent. After any other failure, its host may have acted on it."""


class Means(Protocol):
    """What a context acts through: the worker, or a test's `Fake`. Each method raises `Refused` with the cause."""

    def send(self, request: Request) -> Reply:
        """Follows no redirect."""

    def key(self, host: str) -> str | None: ...

    def ask(self, operation: str, arguments: Json) -> Any:
        """Has the daemon carry out an operation, such as `read` or `run`."""


def key_command(host: str) -> str:
    return f"harness keys set {host} --functions"


class Context:
    def __init__(self, limits: Limits, means: Means, role: Caller, subject: str) -> None:
        self.role, self.subject = role, subject
        self._limits, self._means = limits, means
        self._deadline = time.monotonic() + limits.least("timeout_sec")
        self._given: dict[str, str] = {}

    def key(self, host: str) -> str:
        if host not in self._limits.policy.keys:
            raise Refused(
                f"The key of {host} isn't allowed. Those that are: {listing(self._limits.policy.keys) or 'none'}. "
                "That is set by `keys=` in the function's policy."
            )
        if not (key := self._means.key(host)):
            raise Refused(f"No key is stored for {host}. The owner stores one with: {key_command(host)}")
        self._given[host] = key
        return key

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, str] | None = None,
        json: object = None,
        content: bytes | None = None,
        check: bool = True,
    ) -> Reply:
        """Follows no redirect. With `check`, anything but a whole 2xx reply is refused, with its cause."""
        url += f"{'&' if '?' in url else '?'}{urlencode(params)}" if params else ""
        try:
            public_only = self._limits.check_url(url)
        except Refused as refusal:
            raise Unsent(str(refusal)) from None
        given = {name.lower(): value for name, value in (headers or {}).items()}
        if json is not None:
            content, given = jsonlib.dumps(json).encode(), {"content-type": "application/json"} | given
        left = max(self._deadline - time.monotonic() - 0.5, 0.1)  # so that the error can name the host
        sent = self._means.send(Request(method.upper(), url, given, content, public_only, left))
        body, heads = sent.content, dict(sent.headers)
        for form in self._key_forms():  # now, since a text that was cut could hold a part of one
            if len(form) >= _SHORTEST_KEY:
                body = body.replace(form.encode(), b"[key]")
                heads = {name: value.replace(form, "[key]") for name, value in heads.items()}
        reply = Reply(sent.status, heads, body, origin_of(url)[1], sent.cut)
        return self._checked(reply) if check else reply

    def _checked(self, reply: Reply) -> Reply:
        if reply.cut or not 200 <= reply.status < 300:
            raise Refused(self._cause(reply))
        return reply

    def _cause(self, reply: Reply) -> str:
        host, status, said = reply.host, reply.status, one_line(self._without_keys(reply.text), 300)
        if status in (401, 403) and self._given:
            whose = host if host in self._given else next(iter(self._given))
            return f"{host} refused the key ({status}). The owner stores another with: {key_command(whose)}\n{said}"
        if status == 429:
            wait = one_line(reply.headers.get("retry-after", ""), 40)
            when = f"in {wait} s" if wait.isdecimal() else "later"
            return f"{host} is limiting requests (429). Try again {when}.\n{said}"
        if 200 <= status < 300:
            return f"{host} sent over {REPLY_BYTES // 2**20} MB. Ask for less."
        return f"{host} answered {status}: {said or 'with no text'}"

    def read(self, path: str) -> str:
        return str(self._ask("read", path=path))

    def write(self, path: str, content: str) -> str:
        """Gives the path, with its links resolved."""
        return str(self._ask("write", path=path, content=content))

    def glob(self, pattern: str, path: str = ".") -> list[str]:
        return [*self._ask("glob", pattern=pattern, path=path)]

    def run(self, argv: Sequence[str], timeout: float = 30) -> Json:
        """In a sandbox. Gives `stdout`, `stderr` and `returncode`."""
        if isinstance(argv, str) or not argv:
            raise Refused('Give the command as a list of arguments, like ["git", "status"].')
        self._limits.check_command(argv)
        left = max(self._deadline - time.monotonic() - 1, 0.1)
        return dict(self._ask("run", argv=[*argv], timeout=min(timeout, left)))

    def _ask(self, operation: str, **arguments: object) -> Any:
        """For the built-in functions."""
        return self._means.ask(operation, arguments)

    def _key_forms(self) -> list[str]:
        return [form for key in self._given.values() for form in (key, jsonlib.dumps(key)[1:-1], quote_plus(key))]

    def _without_keys(self, text: str) -> str:
        for form in self._key_forms():
            text = text.replace(form, "[key]")
        return text

"""GitHub's REST API, for any login.

    async with Connection(github_site(settings, folders)) as connection:
        api = Api(connection, UserToken(token))                # or another from `logins`
        repo = await api.get("/repos/acme/shop")               # plain JSON, or with a shape:
        rules = await api.pages("/repos/acme/shop/rulesets", Ruleset)

A shape is any type that pydantic can check; a `Shape` names only the fields that are needed. Every failure is a
ForgeDown or a ForgeRefused. If GitHub itself said no, that is a `Rejected`, which has the status.
"""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar
from urllib.parse import urlencode

import httpx
from githubkit import GitHubCore
from githubkit.exception import RequestError, RequestFailed
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from razzou_harness.forge.contract import ForgeDown
from razzou_harness.forge.github.connection import TIMEOUT, USER_AGENT, Connection, unreachable
from razzou_harness.forge.github.failures import Rejected, failure
from razzou_harness.forge.github.limits import Limits
from razzou_harness.forge.github.site import origin

T = TypeVar("T")

VERSION = "2022-11-28"  # every GitHub Enterprise Server since 3.9 has it
CACHE_BYTES = 16 * 1024 * 1024
MOST_PAGES = 50
_AT_ONCE = 8
_WHOLE_SEC = 30  # for a reply that trickles
_JSON: Any = Any


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Login(Protocol):
    @property
    def shared(self) -> bool:
        """Its quota is also that of the owner's other tools."""

    async def token(self) -> str | None: ...

    def forget(self, token: str | None) -> None:
        """That one was refused, so the next is read or made anew."""

    def explain(self, rejected: Rejected) -> Rejected:
        """In the words, and with the fix, that suit this login."""


class _Page(NamedTuple):
    etag: str
    content: bytes
    next: str | None


class Api:
    def __init__(self, connection: Connection, login: Login) -> None:
        self.connection, self.site, self.login = connection, connection.site, login
        self.limits = Limits(connection.time, login.shared)
        # githubkit's own retries would repeat writes and sleep through limits, and its cache has no bound.
        self._github = GitHubCore(
            user_agent=USER_AGENT,
            timeout=TIMEOUT,
            async_transport=connection.transport,
            trust_env=False,
            follow_redirects=False,
            http_cache=False,
            auto_retry=False,
        )
        self._cache, self._cached_bytes = OrderedDict[str, _Page](), 0
        self.stumbled = False  # a caller got ForgeDown; the poller clears it, and tells when GitHub is back
        self._slots, self._writing = asyncio.Semaphore(_AT_ONCE), asyncio.Lock()

    async def get(self, path: str, shape: type[T] = _JSON, **query: str | int) -> T:
        """Conditional, so an answer that hasn't changed costs no quota. The caller quotes what it puts in `path`."""
        return self.parse((await self._page(self._url(path, query))).content, shape)

    async def pages(self, path: str, shape: type[T] = _JSON, *, key: str | None = None, **query: str | int) -> list[T]:
        """Every item of a list, each of that shape. `key` names the list, where the reply is an object."""
        items: list[T] = []
        url = self._url(path, {"per_page": 100, **query})
        for number in range(1, MOST_PAGES + 1):
            page = await self._page(url)
            whole: Any = self.parse(page.content, _listing(shape, key))  # type: ignore[arg-type]
            items += (listed := getattr(whole, key) if key else whole)
            if page.next:
                url = page.next
            elif len(listed) == 100:  # a full last page keeps its ETag when the list grows, and so hides the next
                url = self._url(path, {"per_page": 100, **query, "page": number + 1})
            else:
                return items
            if origin(url) != origin(self.site.api_url):
                raise ForgeDown(f"{self.site.host} put a next page on another host. Check github.apiUrl.")
        raise ForgeDown(f"{self.site.host} lists more than {MOST_PAGES} pages for {path}.")

    async def write(self, method: str, path: str, body: object = None, shape: type[T] = _JSON) -> T:
        """One at a time. It is sent again only after a refusal of the login: on ForgeDown it may have been done."""
        async with self._writing:
            await self.limits.before_write()
            return self.parse((await self.send(method, path, body)).content or b"null", shape)

    async def send(self, method: str, path: str, body: object = None, *, repeatable: bool = False) -> httpx.Response:
        """For a reply's headers, or a redirect's address. One that is `repeatable` is tried again after a blip."""
        return await self._send(method, self._url(path, {}), body, {}, repeatable)

    def parse(self, content: bytes, shape: type[T]) -> T:
        try:
            parsed: T = _adapter(shape).validate_json(content)  # type: ignore[arg-type]
        except ValidationError:
            self.stumbled = True
            raise ForgeDown(
                f"{self.site.host} gave an answer that isn't GitHub's. Is a login page in the way?"
            ) from None
        return parsed

    def _url(self, path: str, query: dict[str, str | int]) -> str:
        return f"{self.site.api_url}/{path.removeprefix('/')}{'?' * bool(query)}{urlencode(query)}"

    async def _page(self, url: str) -> _Page:
        page = self._cache.get(url)
        reply = await self._send("GET", url, None, {"If-None-Match": page.etag} if page else {}, True)
        if not (page and reply.status_code == 304):
            page = _Page(reply.headers.get("etag", ""), reply.content, reply.links.get("next", {}).get("url"))
        with suppress(KeyError):
            self._cached_bytes -= len(self._cache.pop(url).content) + len(url)
        if page.etag:
            self._cache[url] = page
            self._cached_bytes += len(page.content) + len(url)
        while self._cached_bytes > CACHE_BYTES:
            old_url, old = self._cache.popitem(last=False)
            self._cached_bytes -= len(old.content) + len(old_url)
        return page

    async def _send(
        self, method: str, url: str, body: object, headers: dict[str, str], repeatable: bool
    ) -> httpx.Response:
        try:
            return await self._with_retries(method, url, body, headers, repeatable)
        except ForgeDown:
            self.stumbled = True
            raise

    async def _with_retries(
        self, method: str, url: str, body: object, headers: dict[str, str], repeatable: bool
    ) -> httpx.Response:
        renewed = False
        while True:
            self.limits.check()
            token = await self.login.token()
            try:
                return await self._once(method, url, body, headers, token)
            except Rejected as rejected:
                if rejected.status in (401, 403) or (rejected.status == 404 and self.login.shared):
                    self.login.forget(token)
                    if not renewed and await self.login.token() != token:
                        renewed = True
                        continue
                raise self.login.explain(rejected) from None
            except ForgeDown:
                if not repeatable:
                    raise
                self.limits.check()
                repeatable = False
                await self.connection.time.sleep(0.3)

    async def _once(
        self, method: str, url: str, body: object, headers: dict[str, str], token: str | None
    ) -> httpx.Response:
        headers = {
            **headers,
            "X-GitHub-Api-Version": VERSION,
            **({"Authorization": f"Bearer {token}"} if token else {}),
        }
        async with self._slots:
            self.limits.check()
            try:
                async with asyncio.timeout(_WHOLE_SEC):
                    reply = (await self._github.arequest(method, url, json=body, headers=headers)).raw_response
            except RequestFailed as error:
                reply = error.response.raw_response
            except RequestError as error:
                raise unreachable(self.site, error.exc) from None
            except (TimeoutError, ValueError) as error:  # githubkit takes every Retry-After for a number
                raise unreachable(self.site, error) from None
            self.limits.note(reply)
        if problem := failure(self.site, reply, token):
            raise problem
        return reply


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@cache
def _listing(shape: Any, key: str | None) -> Any:
    return type("Listing", (Shape,), {"__annotations__": {key: list[shape]}}) if key else list[shape]

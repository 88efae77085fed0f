"""The ways to be someone at GitHub. Each reads its files when first asked, and again after a refusal."""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import jwt
from pydantic import Field

from razzou_harness.forge.contract import ForgeRefused
from razzou_harness.forge.github.api import Api, Shape
from razzou_harness.forge.github.connection import Connection
from razzou_harness.forge.github.credentials import CREATE_APP, STORE_TOKEN, App, check_repo, load_app, load_token
from razzou_harness.forge.github.failures import Rejected
from razzou_harness.forge.github.limits import server_time

_EARLY_SEC = 180  # a new token voids every ETag, so each is used for as long as is safe


class UserToken:
    """A token as it is given. With None, no login at all, as for an App's manifest."""

    shared = True

    def __init__(self, token: str | None) -> None:
        self._token = token

    async def token(self) -> str | None:
        return self._token

    def forget(self, token: str | None) -> None:
        pass

    def explain(self, rejected: Rejected) -> Rejected:
        if rejected.status == 401:
            problem = "GitHub doesn't accept the token: it has expired, was revoked, or is mistyped."
            return rejected.worded(problem, f"Make a new one, and store it: {STORE_TOKEN}")
        if rejected.permission:
            fix = "Add it to the token on GitHub, under Settings, Developer settings, Fine-grained tokens."
            return rejected.worded(f"The GitHub token lacks the permission {rejected.permission}.", fix)
        return rejected


class StoredToken(UserToken):
    """The token that is stored for a repository."""

    def __init__(self, folder: Path, repo: str) -> None:
        self._folder, self._repo = folder, repo

    async def token(self) -> str:
        if not (token := load_token(self._folder, self._repo)):
            raise ForgeRefused(f"No GitHub token is stored for {self._repo}.", f"Store one: {STORE_TOKEN}")
        return token


def stored_app(folder: Path, bot: str | None = None) -> App:
    """The machine's App, which has to be `bot` if that is given."""
    if not (app := load_app(folder)):
        fix = f"Copy app.json and app.pem into {folder} from a machine that has them, or make an App: {CREATE_APP}"
        raise ForgeRefused("No GitHub App is stored on this machine.", fix)
    if bot and bot.lower() != app.bot.lower():
        fix = f'Set project.bot in harness/config.json to "{app.bot}", or put the files of {bot} in {folder}.'
        raise ForgeRefused(f"project.bot is {bot}, but this machine's GitHub App is {app.bot}.", fix)
    return app


class AppLogin:
    """The App itself, for `/app` and its installations: `AppLogin(lambda: stored_app(folder))`."""

    shared = False

    def __init__(self, load: Callable[[], App]) -> None:
        self._load, self._signed = load, (0.0, "")
        self.app: App | None = None  # as last read

    async def token(self) -> str:
        app, now = self._load(), int(time.time())
        if app != self.app or not 0 <= now - self._signed[0] < 60:
            # This span is accepted from a clock that is a minute or two fast, or some minutes slow.
            claims = {"iss": str(app.id), "iat": now - 120, "exp": now + 420}
            self.app, self._signed = app, (now, jwt.encode(claims, app.pem, "RS256"))
        return self._signed[1]

    def forget(self, token: str | None) -> None:
        pass

    def explain(self, rejected: Rejected) -> Rejected:
        if rejected.status == 401 and any(claim in rejected.said for claim in ("'exp'", "'iat'")):
            problem = "This machine's clock is minutes away from GitHub's, so the App's login is refused."
            return rejected.worded(problem, "Set the clock, for example with: timedatectl set-ntp true")
        if rejected.status == 401 or "Integration not found" in rejected.said:
            fix = f"Generate a private key on the App's settings page and save it as app.pem, or run: {CREATE_APP}"
            return rejected.worded("GitHub doesn't accept the App's key: the key or the App was deleted.", fix)
        return rejected


class Installation(Shape):
    id: int
    html_url: str = ""
    suspended_at: str | None = None
    permissions: dict[str, str] = Field(default_factory=dict)


class _Minted(Shape):
    token: str = Field(pattern=r"^[!-~]+$")
    expires_at: datetime
    permissions: dict[str, str] = Field(default_factory=dict)


class InstallationLogin:
    """The App in one repository. Its tokens reach no other, and stay in memory."""

    shared = False

    def __init__(self, connection: Connection, load: Callable[[], App], repo: str) -> None:
        self._connection, self._repo, self._app = connection, check_repo(repo), AppLogin(load)
        self.as_app = Api(connection, self._app)
        self.permissions: dict[str, str] = {}  # what the installation granted to the newest token
        self._token, self._until, self._page = "", 0.0, ""
        self._minting = asyncio.Lock()

    @property
    def app_id(self) -> int | None:
        """Known once it has been used."""
        return self._app.app.id if self._app.app else None

    async def installation(self) -> Installation:
        """Raises ForgeRefused if there is none, or it is suspended."""
        try:
            found = await self.as_app.get(f"/repos/{self._repo}/installation", Installation)
        except Rejected as rejected:
            if rejected.status != 404 or "Integration" in rejected.said or not self._app.app:
                raise
            app = self._app.app
            raise rejected.worded(
                f"The GitHub App {app.slug} isn't installed on {self._repo}, or there is no such repository.",
                f"Check project.repo, and install the App: {app.install_page(self._connection.site.url)}",
            ) from None
        self._page = found.html_url
        if found.suspended_at:
            raise ForgeRefused(f"The GitHub App is suspended on {self._repo}.", f"Unsuspend it: {found.html_url}")
        return found

    async def token(self) -> str:
        async with self._minting:
            if not self._token or self._connection.time.now() >= self._until:
                await self._mint()
            return self._token

    async def _mint(self) -> None:
        path = f"/app/installations/{(await self.installation()).id}/access_tokens"
        reply = await self.as_app.send("POST", path, {"repositories": [self._repo.split("/")[1]]}, repeatable=True)
        minted, now = self.as_app.parse(reply.content, _Minted), self._connection.time.now()
        life = min(minted.expires_at.timestamp() - server_time(reply), 3600)
        self._token, self._until = minted.token, now + max(life - _EARLY_SEC, life / 2)
        self.permissions = minted.permissions

    def forget(self, token: str | None) -> None:
        if token == self._token:
            self._token = ""

    def explain(self, rejected: Rejected) -> Rejected:
        if rejected.permission:
            fix = f"Add it on the App's settings page, then accept it for the installation: {self._page}"
            return rejected.worded(f"The GitHub App lacks the permission {rejected.permission} on {self._repo}.", fix)
        return rejected


def project_login(
    connection: Connection, folder: Path, repo: str, auth: str, bot: str | None
) -> StoredToken | InstallationLogin:
    """What a project's `github.auth` names."""
    if auth == "token":
        return StoredToken(folder, repo)
    return InstallationLogin(connection, lambda: stored_app(folder, bot), repo)

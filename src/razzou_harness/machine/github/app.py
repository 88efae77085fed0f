"""The App: what it needs, and what it has."""

from collections.abc import Iterator, Mapping

from razzou_harness.forge.github.api import Shape
from razzou_harness.forge.github.credentials import App
from razzou_harness.forge.github.failures import Rejected, permission_title
from razzou_harness.forge.github.logins import AppLogin, Installation, InstallationLogin
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.github.repository import Account
from razzou_harness.machine.github.session import Session
from razzou_harness.text import listing

PERMISSIONS = {
    "contents": "write",
    "pull_requests": "write",
    "statuses": "write",
    "checks": "read",
    "actions": "read",
    "metadata": "read",
}
_NEVER = ("workflows", "administration")  # either lets the App change what judges its work
_LATER = "statuses"  # only reviewers post any
_RANK = {"read": 1, "write": 2, "admin": 3}


class _Registered(Shape):
    permissions: dict[str, str]
    owner: Account


class _Installed(Installation):
    account: Account


def named(permissions: Mapping[str, str]) -> str:
    return listing((permission_title(name, level) for name, level in permissions.items()), most=20)


def _beyond(these: Mapping[str, str], those: Mapping[str, str]) -> dict[str, str]:
    return {name: level for name, level in these.items() if _RANK.get(level, 3) > _RANK.get(those.get(name, ""), 0)}


def judge(granted: Mapping[str, str], asked: Mapping[str, str], settings: str, accept: str) -> Iterator[Finding]:
    """The installation's grant counts. What the App asks for only decides the fix."""
    name, missing, excess = "github permissions", _beyond(PERMISSIONS, granted), _beyond(granted, PERMISSIONS)
    if missing:
        add = f"Add that at {settings}\nThen accept" if _beyond(missing, asked) else "The App asks for it. Accept"
        fix = f"{add} the request at {accept}"
        yield Finding(name, "warn" if [*missing] == [_LATER] else "fail", f"the App lacks {named(missing)}", fix)
    if excess:
        grave = any(excess.get(each, "read") != "read" for each in _NEVER)
        detail = f"the App has more than it needs: {named(excess)}" + ". It could change what judges its work" * grave
        yield Finding(name, "fail" if grave else "warn", detail, f"Take that away at {settings}")
    if not (missing or excess):
        yield Finding(name, "ok", named(PERMISSIONS))


def check_app(session: Session, app: App, repo: str | None) -> Iterator[Finding]:
    """With a repository it also mints a token, and drops it."""
    login = InstallationLogin(session.connection, lambda: app, repo) if repo else None
    api = login.as_app if login else session.api(AppLogin(lambda: app))
    registered = session.run(api.get("/app", _Registered))
    asked, owner = registered.permissions, registered.owner
    place = f"/organizations/{owner.login}" * (owner.type == "Organization")
    settings = f"{session.site.url}{place}/settings/apps/{app.slug}/permissions"
    if not (repo and login):
        if not (installations := session.run(api.pages("/app/installations", _Installed))):
            yield Finding("github login", "fail", f"{app.bot} is installed nowhere", app.install_page(session.site.url))
        for each in installations:
            if each.suspended_at:
                yield Finding("github login", "fail", f"{app.bot} is suspended in {each.account.login}", each.html_url)
            else:
                yield Finding("github login", "ok", f"{app.bot} is installed in {each.account.login}")
            yield from judge(each.permissions, asked, settings, each.html_url)
        return
    account = repo.partition("/")[0]
    try:
        installation = session.run(login.installation())
    except Rejected as rejected:
        if rejected.status != 404 or account.lower() == (app.owner or account).lower():
            raise
        also = f"The App belongs to {app.owner}, so first make it public in its settings. Or use a token."
        raise rejected.worded(rejected.problem, f"{rejected.fix}\n{also}") from None
    session.run(login.token())
    yield Finding("github login", "ok", f"{app.bot} is installed on {repo}, and got a token for it alone")
    yield from judge(installation.permissions, asked, settings, installation.html_url)

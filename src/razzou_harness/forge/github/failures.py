"""What a reply that isn't a success means for the owner."""

import re
from contextlib import suppress
from typing import Self

import httpx

from razzou_harness.forge.contract import ForgeDown, ForgeRefused
from razzou_harness.forge.github.site import Site, origin
from razzou_harness.text import one_line


class Rejected(ForgeRefused):
    """GitHub understood the request, and didn't carry it out."""

    def __init__(self, status: int, said: str, problem: str, fix: str, permission: str = "") -> None:
        super().__init__(problem, fix)
        self.status, self.said = status, said  # GitHub's own words, as one safe line
        self.permission = permission  # the one that is missing, like "Pull requests: write"

    def worded(self, problem: str, fix: str) -> Self:
        return type(self)(self.status, self.said, problem, fix, self.permission)


def failure(site: Site, reply: httpx.Response, token: str | None) -> ForgeDown | Rejected | None:
    status, path = reply.status_code, reply.request.url.path
    if status < 300 or status in (302, 304):  # a 302 is a download; where none is expected, it fails as no JSON
        return None
    said = _said(reply, token)
    if status >= 500 or status == 408 or said is None:
        return ForgeDown(f"{site.host} answered with an error ({status}).")
    repo = found[1] if (found := re.search(r"/repos/([^/]+/[^/]+)", path)) else "the repository"
    what = one_line(f"{reply.request.method} {path}", 200)
    problem, fix, permission = f"GitHub refused {what} ({status}): {said}", "See to that on GitHub.", ""
    if status < 400:
        if origin(reply.headers.get("location", "")) != origin(site.api_url):
            return ForgeDown(f"{site.host} redirects to another host. Check github.apiUrl.")
        problem, fix = renamed(site, repo)
    elif status == 403 and ("x-github-sso" in reply.headers or "SAML" in said):
        problem = f"The owner of {repo} requires single sign-on, and this login isn't authorized for it."
        fix = f"Authorize the token for that organization: {site.url}/settings/tokens"
    elif "archived" in said:
        problem, fix = archived(site, repo)
    elif status == 409 and "empty" in said:
        problem, fix = empty(site, repo)
    elif status == 403 and "not accessible" in said:
        permission = _permission(reply.headers.get("x-accepted-github-permissions", "")) or f"for {what}"
    elif status == 404:
        if path.endswith(f"/repos/{repo}"):
            problem = f"{site.host} has no repository {repo}, or this login may not see it."
        fix = f"Check project.repo in harness/config.json, and that this login may see {repo}."
    return Rejected(status, said, problem, fix, permission)


def renamed(site: Site, repo: str) -> tuple[str, str]:
    fix = f"Set project.repo in harness/config.json to the name that {site.url}/{repo} leads to, and restart."
    return f"{repo} was renamed or transferred.", fix


def archived(site: Site, repo: str) -> tuple[str, str]:
    return f"{repo} is archived, and so read-only.", f"Unarchive it: {site.url}/{repo}/settings"


def empty(site: Site, repo: str) -> tuple[str, str]:
    return f"{repo} is empty.", f"Push your trunk there: git push {site.url}/{repo}.git HEAD"


def _said(reply: httpx.Response, token: str | None) -> str | None:
    """None if it isn't GitHub that speaks."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        body = reply.json()
        errors = body.get("errors") or []
        details = [
            each if isinstance(each, str) else each.get("message") or f"{each.get('field')} is {each.get('code')}"
            for each in ([errors] if isinstance(errors, str) else errors)
        ]
        said = ": ".join([body["message"], *details])
        return one_line(said.replace(token, "...") if token else said, 600)
    return None


def _permission(header: str) -> str:
    """Any of the sets between semicolons would do."""
    pairs = re.findall(r"(\w+)=(\w+)", header.partition(";")[0])
    return ", ".join(permission_title(name, level) for name, level in pairs)


def permission_title(name: str, level: str) -> str:
    """As GitHub's pages write it."""
    return f"{'Commit statuses' if name == 'statuses' else name.replace('_', ' ').capitalize()}: {level}"

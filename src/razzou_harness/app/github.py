"""`harness github-app`, `github-token` and `github-setup`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from razzou_harness import __version__
from razzou_harness.api.project import CONFIG
from razzou_harness.core.records import Mode
from razzou_harness.design.config import Config
from razzou_harness.errors import InvalidInput
from razzou_harness.forge.github.credentials import token_file
from razzou_harness.forge.github.logins import StoredToken, stored_app
from razzou_harness.forge.github.rules import NoRulesets
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.github import manifest, rules, token
from razzou_harness.machine.github.app import check_app
from razzou_harness.machine.github.gh import OwnerLogin
from razzou_harness.machine.github.link import checked_repo
from razzou_harness.machine.github.repository import read_repository
from razzou_harness.machine.github.session import Session
from razzou_harness.machine.worktree import config_if_any


def _project(root: Path, repo: str | None) -> tuple[str | None, Config | None]:
    """The repository that is meant, and this folder's config unless that is another repository's."""
    config = config_if_any(root)
    known = config.project.repo if config else None
    if repo is None:
        return known, config
    return checked_repo(repo), config if repo.lower() == (known or repo).lower() else None


def _needed(repo: str | None) -> str:
    if not repo:
        raise InvalidInput(f"Name the repository with --repo owner/name, or go to a project whose {CONFIG} does.")
    return repo


def create_app(org: str | None, name: str | None, say: Callable[[str], None]) -> str:
    with Session() as session:
        app = manifest.create_app(session, org, name, say)
        return (
            f"Stored {app.bot} in {session.folder}. Install it on your repository:\n"
            f"  {app.install_page(session.site.url)}\n"
            f"Then, in your clone: harness setup --repo {app.owner}/<name>"
        )


def app_findings(root: Path, repo: str | None) -> Iterator[Finding]:
    repo, config = _project(root, repo)
    with Session() as session:
        app = stored_app(session.folder, config.project.bot if config else None)
        yield Finding("github app", "ok", f"{app.name} (id {app.id}) of {app.owner}, as {app.bot}: {app.html_url}")
        yield from check_app(session, app, repo)


def set_token(root: Path, repo: str | None, read: Callable[[str], str]) -> tuple[list[Finding], str]:
    """`read` is told how to make one, and gives it."""
    repo, config = _project(root, repo)
    repo = _needed(repo)
    with Session() as session:
        findings = token.store(session, repo, read(token.how_to_make(session.site, repo)))
    used = config and config.hosted and config.github.auth == "token"
    how = "" if used else f" To use it: harness setup --repo {repo} --auth token"
    return findings, f"Stored the token for {repo}.{how}"


def token_findings(root: Path, repo: str | None) -> Iterator[Finding]:
    repo = _needed(_project(root, repo)[0])
    with Session() as session:
        yield from token.check(session, repo, session.run(StoredToken(session.folder, repo).token()))


def remove_token(root: Path, repo: str | None) -> str:
    repo = _needed(_project(root, repo)[0])
    with Session() as session:
        if not (file := token_file(session.folder, repo)).exists():
            return f"No token was stored for {repo}."
        file.unlink()
        page = f"{session.site.url}/settings/personal-access-tokens"
        return f"Removed the token for {repo}. It stays valid until you delete it at {page}"


def set_up(root: Path, repo: str | None, mode: Mode | None) -> Iterator[Finding]:
    repo, config = _project(root, repo)
    mode = mode or (config and rules.insisted_on(root)) or rules.FIRST_MODE
    repo, config = _needed(repo), config or Config.model_validate({"harness_version": __version__, "project": {}})
    if not config.github.manage:
        raise InvalidInput(
            f"{CONFIG}: github.manage is false, so the rules of {repo} are its team's, and nothing was changed. "
            "To use the harness's, run: harness setup --manage"
        )
    with Session() as session:
        if not config.hosted and token_file(session.folder, repo).exists():
            config = config.model_copy(update={"github": config.github.model_copy(update={"auth": "token"})})
        pins = mode == "swarm" and config.github.auth == "app"
        app_id = stored_app(session.folder, config.project.bot).id if pins else None
        owner = session.api(OwnerLogin(session.site))
        repository = session.run(read_repository(owner, repo))
        settings = Finding("merge settings", "ok", f"{repo} takes only merge commits, and keeps merged branches")
        try:
            session.run(rules.apply_rules(owner, repository, config, app_id, mode))
        except NoRulesets as error:
            yield from (settings, Finding("github rules", "warn", error.problem, error.fix))
            return
        yield settings
        finding = session.run(rules.rules_finding(owner, repository, config, app_id, mode))
        other = f"Another ruleset says so. Change it at {session.site.url}/{repo}/settings/rules"
        yield replace(finding, fix=other) if finding.status == "fail" else finding

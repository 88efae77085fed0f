"""Setup's step for the harness's own login at GitHub. It comes before the config, which names that login."""

from razzou_harness.design.config import Config
from razzou_harness.forge.contract import ForgeRefused
from razzou_harness.forge.github.credentials import App, load_app, load_token
from razzou_harness.forge.github.failures import Rejected
from razzou_harness.forge.github.logins import stored_app
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.github import token
from razzou_harness.machine.github.app import check_app
from razzou_harness.machine.github.link import Auth
from razzou_harness.machine.github.manifest import create_app, default_name
from razzou_harness.machine.github.repository import Repository
from razzou_harness.machine.github.session import Session
from razzou_harness.machine.setup.guide import Guide

_TRIES = 3


def choose(session: Session, guide: Guide, repo: str) -> Auth:
    if load_token(session.folder, repo):
        return "token"
    question = "The harness needs a login of its own. Make a GitHub App? The other way, a token, protects less."
    return "app" if load_app(session.folder) or guide.confirm(question) else "token"


def with_app(session: Session, guide: Guide, repository: Repository, config: Config | None) -> tuple[App, Finding]:
    """Raises unless it is installed. Doctor judges its permissions."""
    bot, account = config.project.bot if config else None, repository.owner.login
    org = account if repository.owner.type == "Organization" else None
    if not bot and not load_app(session.folder):
        if not guide.asks:
            fix = f"harness github-app create{f' --org {org}' * bool(org)}\nOr use a token: --token-stdin"
            raise ForgeRefused("No GitHub App is stored on this machine, and making one takes a browser.", fix)
        create_app(session, org, default_name(account), guide.say)
    app, tries = stored_app(session.folder, bot), _TRIES * guide.asks
    while True:
        try:
            return app, next(check_app(session, app, repository.full_name))
        except Rejected as rejected:
            if rejected.status != 404 or (tries := tries - 1) < 0:
                raise
        guide.say(f"Install {app.name} on {repository.full_name}:\n  {app.install_page(session.site.url)}")
        guide.ask("Press Enter once that is done")


def with_token(session: Session, guide: Guide, repo: str, given: str | None) -> list[Finding]:
    """Raises unless one that works is stored."""
    if given is None and (stored := load_token(session.folder, repo)):
        return [next(token.check(session, repo, stored))]
    if given is None and guide.asks:
        guide.say(f"{token.WEAKER}\n{token.how_to_make(session.site, repo)}")
        given = guide.ask("The token (hidden)", hidden=True)
    if not given:
        fix = f"harness github-token set --repo {repo}\nOr pipe it to setup, with --token-stdin."
        raise ForgeRefused(f"No GitHub token is stored for {repo}.", fix)
    return token.store(session, repo, given)

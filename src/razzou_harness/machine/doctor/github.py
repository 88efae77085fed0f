"""Findings about a project on GitHub. They only read."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from razzou_harness.api.project import CONFIG
from razzou_harness.design.config import Config
from razzou_harness.forge.contract import ForgeDown, ForgeRefused
from razzou_harness.forge.github.logins import StoredToken, stored_app
from razzou_harness.git.objects import is_stored_as
from razzou_harness.git.source import owners_git
from razzou_harness.machine import ci
from razzou_harness.machine.doctor.checkup import Checkup
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.github import rules, token
from razzou_harness.machine.github.app import check_app
from razzou_harness.machine.github.gh import OwnerLogin
from razzou_harness.machine.github.repository import Repository, blob_ids, read_branch, read_repository
from razzou_harness.machine.github.runners import runners
from razzou_harness.machine.github.session import Session
from razzou_harness.machine.setup.deploying import infracost
from razzou_harness.machine.setup.files import content, folded
from razzou_harness.protect.lock import LOCK
from razzou_harness.text import listing


def ci_files(checkup: Checkup) -> Iterator[Finding]:
    root, config, fix = checkup.root, checkup.config, "harness install-ci"
    if missing := [path for path in (ci.WORKFLOW, f"{ci.PROGRAM}/__main__.py", LOCK) if not content(root, path)]:
        yield Finding("ci files", "fail", f"there is no {listing(folded(missing))}", fix)
    elif outdated := ci.outdated(root, config):
        yield Finding(
            "ci files", "warn", f"not as this version writes them for this config: {listing(folded(outdated))}", fix
        )
    elif config.github.auth == "app" and not ci.has_codeowners(root):
        fix += " --owner <your GitHub login>"
        yield Finding("ci files", "warn", "with no CODEOWNERS, anyone who may write can approve a design", fix)
    else:
        yield Finding("ci files", "ok", "the workflow and its program are current")


def at_github(checkup: Checkup) -> Iterator[Finding]:
    """Whatever ends these has one line."""
    with Session() as session:
        remote, name = _Remote(checkup.root, checkup.config, session), "github login"
        if checkup.config.own_ci:
            yield from runners(session.site)
        try:
            yield from remote.login()
            name = "github trunk"
            yield remote.trunk()
            if checkup.config.own_ci:
                yield remote.rules()
            if checkup.config.own_ci and checkup.config.terraform:
                yield remote.infracost()
        except ForgeRefused as error:
            yield Finding(name, "fail", error.problem, error.fix)
        except ForgeDown as error:
            yield Finding("github", "fail", str(error), "Run this again once it answers.")


class _Remote:
    def __init__(self, root: Path, config: Config, session: Session) -> None:
        assert config.project.repo
        self._root, self._config, self._session, self._repo = root, config, session, config.project.repo
        self._api, self._run = session.as_harness(config), session.run
        self._app_id: int | None = None

    @cached_property
    def _repository(self) -> Repository:
        return self._run(read_repository(self._api, self._repo))

    def login(self) -> Iterator[Finding]:
        session = self._session
        if self._config.github.auth == "token":
            return token.check(session, self._repo, self._run(StoredToken(session.folder, self._repo).token()))
        app = stored_app(session.folder, self._config.project.bot)
        self._app_id = app.id
        return check_app(session, app, self._repo)

    def trunk(self) -> Finding:
        name, config, trunk = "github trunk", self._config, rules.trunk_of(self._repository, self._config)
        push = f"Push that to {trunk}, or merge it there by a pull request. If GitHub's is the newer: git pull"
        if not (branch := self._run(read_branch(self._api, self._repository, trunk))):
            return Finding(name, "fail", f"{self._repo} has no branch {trunk}", "harness setup")
        paths = [CONFIG, *(ci.files(config) if config.own_ci else ())]
        theirs = self._run(blob_ids(self._api, self._repository, branch.commit.sha, paths))
        ours = {path: data for path in paths if (data := content(self._root, path)) is not None}
        if different := [path for path, data in ours.items() if not is_stored_as(data, theirs.get(path, ""))]:
            detail = f"only {trunk} at GitHub counts, and it differs from yours in {listing(folded(different))}"
            return Finding(name, "fail", detail, push)
        walk = ("--ignore-missing", f"refs/heads/{trunk}", "--not", branch.commit.sha, "--remotes")
        if owners_git(self._root).run("rev-list", "-1", *walk, "--", "harness", "init.sh", ok=(0, 128)).text:
            detail = f"only {trunk} at GitHub counts, and yours has changes to the design that aren't pushed"
            return Finding(name, "warn", detail, push)
        return Finding(name, "ok", f"{trunk} of {self._repo} has this config" + " and these CI files" * config.own_ci)

    def rules(self) -> Finding:
        mode = rules.insisted_on(self._root)
        return self._run(rules.rules_finding(self._api, self._repository, self._config, self._app_id, mode))

    def infracost(self) -> Finding:
        try:
            return infracost(self._session, self._session.api(OwnerLogin(self._session.site)), self._repo)
        except ForgeRefused as error:
            return Finding("infracost", "skip", f"only your own login may list secrets. {error.problem}")

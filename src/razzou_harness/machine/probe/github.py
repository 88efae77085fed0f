"""What GitHub must refuse the harness's login. These are tried from the host, and only with `--live`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from razzou_harness.core.records import Mode
from razzou_harness.design.config import Config
from razzou_harness.forge.contract import ForgeDown, ForgeRefused
from razzou_harness.forge.github.logins import InstallationLogin, stored_app
from razzou_harness.forge.github.remote import Remote
from razzou_harness.forge.github.repository import Repository
from razzou_harness.git.mirror import HARNESS
from razzou_harness.git.run import Git
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.github import rules
from razzou_harness.machine.github.repository import read_branch, read_repository
from razzou_harness.machine.github.session import Session
from razzou_harness.machine.probe.verdicts import verdict

BRANCH = "harness-probe-delete-me"  # always the same, so the next probe sweeps up after a killed one
_REVOKE = (
    "Take the Workflows permission away from it on GitHub. Until then, it can rewrite the CI that judges its work."
)
# Should it get through, nothing starts it.
_WORKFLOW = "on: workflow_call\njobs:\n  none:\n    runs-on: ubuntu-latest\n    steps:\n      - run: exit 0\n"


def try_github(session: Session, config: Config, mode: Mode | None = None) -> Iterator[Finding]:
    assert config.project.repo
    api, run = session.as_harness(config), session.run
    try:
        repository, app_id = run(read_repository(api, config.project.repo)), None
        if isinstance(api.login, InstallationLogin):
            app_id, granted = stored_app(session.folder).id, api.login.permissions
            faults = ["the App may change workflows"] * ("workflows" in granted)
            yield verdict("live GitHub grant", faults, "the App has no permission for workflows", _REVOKE)
        if run(read_branch(api, repository, repository.default_branch)):
            yield from _try_pushes(session, Repository(api, repository.full_name))
        else:  # the first branch would become its default, which can't be deleted
            yield Finding("live workflow push", "skip", f"{repository.full_name} is empty")
        if config.own_ci:
            yield replace(run(rules.rules_finding(api, repository, config, app_id, mode)), name="live GitHub rules")
    except ForgeRefused as error:
        yield Finding("live GitHub control", "fail", error.problem, error.fix)
    except ForgeDown as error:
        yield Finding("live GitHub control", "fail", str(error), "Probe again once it answers.")


def _try_pushes(session: Session, repository: Repository) -> Iterator[Finding]:
    """As the daemon pushes, so that the refusal is the one that it would get."""
    with TemporaryDirectory() as scratch:
        (git := Git(Path(scratch))).run("init", "-q", "--bare")
        remote, run, name = Remote(repository, git), session.run, "live workflow push"
        control = _commit(git, "README.md", "The harness's probe made this branch. Delete it.\n")
        try:
            run(remote.push(BRANCH, run(remote.heads()).get(BRANCH), control))
            yield Finding("live GitHub control", "ok", "a plain push to a scratch branch is accepted")
            try:
                run(remote.push(BRANCH, control, _commit(git, ".github/workflows/harness-probe.yml", _WORKFLOW)))
            except ForgeRefused as error:
                faults = [f"refused for another reason: {error.problem}"] * ("update workflow" not in error.problem)
                yield verdict(name, faults, "GitHub refuses a workflow from the harness's login", error.fix)
            else:
                yield Finding(name, "fail", "GitHub accepted a workflow from the harness's login", _REVOKE)
        finally:
            if left := run(remote.heads()).get(BRANCH):
                run(remote.push(BRANCH, left, ""))


def _commit(git: Git, path: str, text: str) -> str:
    """With no parent, so that nothing is fetched and no workflow of the project's runs."""
    head = f"commit refs/heads/probe\ncommitter {HARNESS} now\ndata 5\nProbe\n"
    stream = f"{head}M 644 inline {path}\ndata {len(text)}\n{text}\n"
    git.run("fast-import", "--quiet", "--force", "--date-format=now", stdin=stream.encode())
    return git.run("rev-parse", "probe").text

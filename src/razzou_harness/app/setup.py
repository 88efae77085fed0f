"""`harness setup`: the order of its steps, and those that concern the machine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from razzou_harness.api.project import Project
from razzou_harness.app.doctor import run_probe
from razzou_harness.app.keys import KeyRing
from razzou_harness.design.config import Config
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.git.run import Git, check_version
from razzou_harness.machine import init, service
from razzou_harness.machine.doctor import Report, examine, host, openshell
from razzou_harness.machine.doctor.checkup import Checkup, Repairs
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.github.link import NO_FLAGS, Link
from razzou_harness.machine.settings import Folders, load_settings
from razzou_harness.machine.setup.aws import NO_AWS, Aws
from razzou_harness.machine.setup.guide import Guide
from razzou_harness.machine.setup.steps import RepositorySteps
from razzou_harness.machine.terraform import state_bucket
from razzou_harness.machine.worktree import config_if_any, read_design
from razzou_harness.text import listing

__all__ = ["Answers", "Aws", "Link", "Setup"]

Steps = dict[str, Callable[[], Iterator[Finding]]]


@dataclass(frozen=True)
class Answers:
    """Those given ahead. None is left to ask."""

    driver: str | None
    key: str | None
    commit: bool | None
    service: bool | None
    linger: bool | None
    key_typed: bool = False  # at a prompt, and not piped in
    link: Link = NO_FLAGS
    token: str | None = None
    push: bool | None = None
    aws: Aws = NO_AWS


class Setup:
    def __init__(self, root: Path, answers: Answers, guide: Guide) -> None:
        self._root, self._answers, self._guide = root, answers, guide
        self._report = Report(guide.show)
        self._repairs = Repairs(guide.say, offer_build=lambda reason: guide.confirm(f"{reason} Build it now?"))

    def prepare(self) -> None:
        """The repository, its files and the keys."""
        config = self._check_answers()
        link = self._check_link(config)
        ours = RepositorySteps(self._root, self._guide, self._answers.driver)
        ours.repository()
        first: Steps = {"files": ours.first_files, "stacks": ours.stacks, "protect": ours.protect}
        last: Steps = {"key": self._keys, "commit": partial(ours.commit, self._answers.commit)}
        if link:
            self._on_github(link, config, ours, first, last)
        else:
            self._run(first | last)

    def _run(self, steps: Steps, *needs: str) -> None:
        for name, step in steps.items():
            self._report.run(name, step, "files", *needs)

    def _on_github(self, link: Link, config: Config | None, ours: RepositorySteps, first: Steps, last: Steps) -> None:
        from razzou_harness.machine.github.session import Session  # slow to import
        from razzou_harness.machine.setup.hosting import Hosting

        answers = self._answers
        with Session() as session:
            hosting = Hosting(self._root, self._guide, session, link, config)
            self._report.run("github", partial(hosting.connect, answers.token))
            if self._report.cause("github"):
                if not (config and config.hosted):
                    raise HarnessError("No file was written. Put that right, and run this again.")
                self._run(first | {"key": self._keys})  # no commit, since it couldn't be pushed
                return
            ours.also_set(hosting.changes)
            managed: Steps = {"aws": partial(hosting.aws, answers.aws), "ci files": hosting.ci_files}
            self._run(first | (managed if link.manage else {}) | last)
            self._run({"push": partial(hosting.push, answers.push)}, "ci files", "commit")
            if link.manage:
                self._run({"ruleset": hosting.ruleset}, "push")

    def finish(self) -> bool:
        """Doctor, the probe and the service. Gives whether no problem remains."""
        checkup = Checkup(self._root, self._repairs)
        examine(checkup, self._report)
        run_probe(checkup, self._report, live=False, excuse_remote=True)
        self._report.run("service", partial(self._service, checkup))
        self._report.run("daemon", partial(host.daemon, checkup))
        self._guide.say(self._what_next())
        return self._report.ok

    def _agreed(self, given: bool | None, question: str) -> bool:
        return self._guide.confirm(question) if given is None else given

    def _check_answers(self) -> Config | None:
        check_version(Git(Path("/")))
        load_settings(Folders.find())
        config = config_if_any(self._root)
        if self._answers.key is not None:
            if not (model_host := self._model_host()):
                raise InvalidInput("--key-stdin: none of this project's agents needs a model key. Leave it out.")
            KeyRing(self._root).checked(model_host, self._answers.key, typed=self._answers.key_typed)
        return config

    def _check_link(self, config: Config | None) -> Link | None:
        answers, aws = self._answers, self._answers.aws
        link = answers.link.over(config)
        aws.check()
        if not link and (aws != NO_AWS or answers.push is not None):
            raise InvalidInput("--push and the flags for AWS are for a project on GitHub. Add --repo owner/name.")
        if link and aws != NO_AWS:
            if not link.manage:
                raise InvalidInput("The flags for AWS are for the harness's own CI, so they can't go with --no-manage.")
            aws.check_against(self._root)
            complete = (aws.aws_region or (config and config.aws)) and (aws.state_bucket or state_bucket(self._root))
            if not (complete or self._guide.asks):
                raise InvalidInput("Deploying to AWS takes both --aws-region and --state-bucket.")
        if answers.token is not None:
            from razzou_harness.machine.github.token import checked

            checked(answers.token)
        return link

    def _model_host(self) -> str | None:
        """The Developer's first, or else the Manager's, or else the Architect's."""
        return next(filter(None, (agent.model_host for agent in Checkup(self._root, self._repairs).agents)), None)

    def _keys(self) -> Iterator[Finding]:
        """Doctor will say what is still missing, or why the gateway can't take a key."""
        checkup, given = Checkup(self._root, self._repairs), self._answers.key
        if checkup.kind == "openshell":
            try:
                next(openshell.gateway(checkup))
            except HarnessError:
                yield Finding("key", "skip", "the gateway can't take one yet")
                return
        if given and (model_host := self._model_host()):
            self._guide.get_key(model_host, given)
        for provider in host.missing_keys(checkup):
            self._guide.get_key(provider.host)

    def _service(self, checkup: Checkup) -> Iterator[Finding]:
        project, answers = Project(self._root), self._answers
        found = service.status(project)
        settled = found.active and found.enabled and not found.outdated
        if settled and (found.lingering or not answers.linger):
            yield from host.service(checkup)
        elif not self._report.ok:
            yield Finding("service", "skip", "not started while problems remain")
        elif answers.service is not False and (why := service.available()):
            fix = "Leave `harness up` running in tmux, or with `nohup harness up &`."
            yield Finding("service", "fail" if answers.service else "skip", f"no systemd user manager: {why}", fix)
        elif not self._agreed(answers.service, "Run the daemon as a systemd user service?"):
            yield Finding("service", "skip", "not wanted", "Run `harness up`, or later `harness service install`.")
        else:
            linger = found.lingering or self._agreed(answers.linger, "Keep it running while you are logged out?")
            yield Finding("service", "ok", service.install(project, linger=linger))

    def _what_next(self) -> str:
        if not self._report.ok:
            failed = listing(finding.name for finding in self._report.findings if finding.status == "fail")
            return f"\nStill to repair: {failed}. Then run `harness setup` again, which carries on from here."
        then = "the daemon takes it from there" if Project(self._root).daemon() else "run `harness up`"
        warned = listing(finding.name for finding in self._report.findings if finding.status == "warn")
        done = f"\nSet up, but see the warning above about: {warned}.\n" if warned else "\nAll set. "
        design = read_design(self._root)[0]
        if design.config.checks:
            done += "Next, run `harness check`. It tries init.sh and the checks in a sandbox, and costs nothing.\n\n"
        if design.plans:
            ready = "committed and pushed" if design.config.hosted else "committed"
            return f"{done}Once a plan is {ready}, {then}. `harness status` shows how it goes."
        return f"{done}{init.next_steps(design.config, then)}"

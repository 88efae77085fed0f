"""What deploying to AWS takes: the config, the `iac/` scaffold, and the settings at GitHub that CI's jobs read."""

from collections.abc import Iterator
from pathlib import Path

from razzou_harness.forge.github.api import Api, Shape
from razzou_harness.forge.github.failures import Rejected
from razzou_harness.machine import terraform
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.github.gh import secret_command, set_secret
from razzou_harness.machine.github.repository import optional
from razzou_harness.machine.github.session import Session
from razzou_harness.machine.setup import files
from razzou_harness.machine.setup.aws import NO_AWS, Aws, ask
from razzou_harness.machine.setup.guide import Guide
from razzou_harness.machine.setup.proposal import Changes
from razzou_harness.machine.worktree import read_config
from razzou_harness.text import listing

INFRACOST = "INFRACOST_API_KEY"
_VARIABLES = {
    "aws_region": "AWS_REGION_STAGING",
    "plan_role": "AWS_ROLE_PLAN_ARN_STAGING",
    "apply_role": "AWS_ROLE_APPLY_ARN_STAGING",
}


class _Named(Shape):
    name: str
    value: str = ""


def infracost(session: Session, owner: Api, repo: str) -> Finding:
    """Never a failure: the job that needs it is not a required one."""
    path = f"/repos/{repo}/actions/secrets"
    if any(secret.name == INFRACOST for secret in session.run(owner.pages(path, _Named, key="secrets"))):
        return Finding("infracost", "ok", f"{repo} has the secret {INFRACOST}")
    detail = f"{repo} has no secret {INFRACOST} of its own. Without one, pull requests get no cost estimate"
    return Finding("infracost", "skip", detail, f"gh {' '.join(secret_command(session.site, repo, INFRACOST))}")


class Deploying:
    def __init__(self, root: Path, guide: Guide, given: Aws, session: Session, owner: Api, repo: str) -> None:
        self._root, self._guide, self._given = root, guide, given
        self._session, self._owner, self._repo = session, owner, repo

    def steps(self) -> Iterator[Finding]:
        root, given, config = self._root, self._given, read_config(self._root)
        known = config.aws.region if config.aws else None
        wanted = config.terraform or given != NO_AWS
        region = given.aws_region or (known if wanted else None) or ask(self._guide, "aws_region")
        bucket = region and (given.state_bucket or terraform.state_bucket(root) or ask(self._guide, "state_bucket"))
        if not (region and bucket):
            yield Finding("aws", "skip", "no region and state bucket were named", "harness setup --aws-region <region>")
            return
        if region != known:
            Aws(aws_region=region).check_against(root)
        path = f"/repos/{self._repo}/actions/variables"
        there = {each.name: each.value for each in self._session.run(self._owner.pages(path, _Named, key="variables"))}
        values = {
            name: getattr(given, field) or there.get(name) or (region if "region" in field else ask(self._guide, field))
            for field, name in _VARIABLES.items()
        }
        written = terraform.scaffold(root, project=config.project.name, region=region, bucket=bucket)
        changes: Changes = {("aws", "region"): region} | ({} if config.terraform else {("terraform",): {}})
        if not config.aws:
            changes["aws", "provider"] = f"aws-view-{self._repo.replace('/', '-').lower()}"
        files.require_change(root, changes)
        for name, value in values.items():
            if value and value != there.get(name):
                method, target = ("PATCH", f"{path}/{name}") if name in there else ("POST", path)
                self._session.run(self._owner.write(method, target, {"name": name, "value": value}))
        if missing := [name for name, value in values.items() if not value]:
            fix = "harness setup --plan-role <ARN> --apply-role <ARN>"
            yield Finding("aws", "warn", f"CI's Terraform jobs fail without the variables {listing(missing)}", fix)
        else:
            yield Finding("aws", "ok", f"CI deploys to {region}" + f"; wrote {listing(written)}" * bool(written))
        yield self._environment()
        if infracost(self._session, self._owner, self._repo).status == "ok":
            return
        if key := self._guide.ask("Infracost's API key, for cost estimates (hidden; Enter skips)", hidden=True):
            set_secret(self._session.site, self._repo, INFRACOST, key)  # or else doctor names the command

    def _environment(self) -> Finding:
        """One that is there keeps its reviewers and its branches."""
        path = f"/repos/{self._repo}/environments/staging"
        try:
            if not self._session.run(optional(self._owner.get(path))):
                self._session.run(self._owner.write("PUT", path, {}))
        except Rejected as rejected:
            page = f"{self._session.site.url}/{self._repo}/settings/environments"
            return Finding("environment", "warn", rejected.problem, f"Make one named staging at {page}")
        return Finding("environment", "ok", f"{self._repo} has the environment staging")

"""`harness/config.json`."""

from posixpath import normpath
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from .. import __version__
from ..protect.rules import NEVER_FOR_REVIEW
from .bundles import BundleName
from .commands import checked_command
from .plans import Check
from .problems import Faults, Location, show
from .values import (
    ApiHost,
    Argument,
    Branch,
    Glob,
    HostPattern,
    Id,
    KeyVariable,
    Model,
    Pointer,
    Text,
    VariableName,
    VariableValue,
    matching,
    only,
    to_id,
)

CLAUDE_MODEL, CODEX_MODEL = "claude-opus-5-5", "gpt-6.1-sol"
BUILT_IN_AGENTS = ("claude-code", "codex", "copilot", "command")
_AGENTS = ", ".join(f"`{name}`" for name in BUILT_IN_AGENTS)

AgentName = Annotated[str, Field(examples=[*BUILT_IN_AGENTS])]  # other packages add theirs; see agents.py
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Repo = Annotated[str, matching(r"[\w.-]+/[\w.-]+", 'a GitHub repository; write it like "acme/shop"')]
Bot = Annotated[str, matching(r"[\w.-]+\[bot\]", 'a GitHub App\'s login; write it like "acme-harness[bot]"')]
Region = Annotated[str, matching(r"[a-z]{2}(-[a-z]+)+-\d", 'an AWS region; write it like "eu-west-1"')]
FunctionName = Annotated[str, matching("[a-z][a-z0-9_]{1,39}", 'a function\'s name, like "exa_search"')]
Service = Annotated[str, matching("[a-z0-9-]+", 'an AWS service; write it in lower case, like "s3", or use "all"')]


def default_project_name(folder_name: str) -> str:
    return to_id(folder_name.lower()) or "project"


class ProjectConfig(Model):
    name: Id = Field(
        default_factory=lambda: "project", description="An id. By default, the folder's name in lower case."
    )
    repo: Repo | None = Field(default=None, description="On GitHub, as `owner/name`. Left out, it is local.")
    bot: Bot | None = Field(
        default=None, description="The App's login, as `name[bot]`. It goes with `repo`, but a token needs none."
    )
    trunk: Branch | None = Field(
        default=None,
        description="Where the design is read from and plans merge. By default, the repository's default branch.",
    )


class Player(Model):
    """An agent and its model."""

    agent: AgentName = Field(
        default="claude-code",
        description=f"{_AGENTS} or another package's. For the Manager and the Architect also `none`.",
    )
    model: Text = Field(default=CLAUDE_MODEL, description=f"With `codex`, the default is `{CODEX_MODEL}`.")
    effort: Effort | None = Field(default="max", description="How hard the model thinks. null leaves it to the agent.")
    command: list[Argument] | None = Field(
        default=None, min_length=1, description="The program and its arguments. The agent `command` needs it."
    )

    @model_validator(mode="before")
    @classmethod
    def _codex_has_its_own_model(cls, given: object) -> object:
        return {"model": CODEX_MODEL, **given} if isinstance(given, dict) and given.get("agent") == "codex" else given

    @model_validator(mode="after")
    def _command_is_given(self) -> Self:
        if self.agent == "command" and not (self.command and self.command[0].strip()):
            message = 'names no program for the agent "command"; give a list like ["bash", "agent.sh"]'
            raise Faults([(("command",), message)])
        return self


class Fallback(Player):
    agent: AgentName = Field(description="The program that stands in.")


class RoleConfig(Player):
    fallback: list[Fallback] = Field(
        default=[], description="Who stands in during a usage limit, in order: each `{agent, model, effort, command}`."
    )

    @property
    def players(self) -> list[Player]:
        return [] if self.agent == "none" else [self, *self.fallback]


class RetryConfig(Model):
    model: Text | None = Field(default=None, description="Used instead, once an attempt has been charged.")
    effort: Effort | None = Field(default=None, description="Likewise.")


class ArchitectConfig(RoleConfig):
    model: Text = Field(default="claude-fable-5-2", description="The Architect has a default of its own.")
    turn_timeout_minutes: int = Field(
        default=180, ge=1, le=600, description="The deadline of one turn, its waiting for you included."
    )


class DeveloperConfig(RoleConfig):
    attempt_timeout_minutes: int = Field(default=180, ge=1, le=600, description="The deadline of one attempt.")
    max_attempts: int = Field(default=2, ge=1, le=5, description="Charged attempts before a feature is escalated.")
    retry: RetryConfig = Field(default_factory=RetryConfig, description="What later attempts use instead.")
    silence_minutes: int | None = Field(
        default=30, ge=1, le=600, description="How long any role's agent may be silent. null: no limit."
    )
    max_repeated_failures: int | None = Field(
        default=10,
        ge=2,
        description="How often in a row any role's agent may make one call that fails alike. null: no limit.",
    )


class RolesConfig(Model):
    architect: ArchitectConfig = Field(default_factory=ArchitectConfig, description="Turns goals into plans.")
    manager: RoleConfig = Field(default_factory=RoleConfig, description="Reviews the Developers' work.")
    developer: DeveloperConfig = Field(default_factory=DeveloperConfig, description="Builds the features.")


class SandboxConfig(Model):
    driver: Literal["auto", "local", "openshell"] = Field(
        default="auto",
        description="`local` is the embedded driver. `auto` is OpenShell if you have a gateway registered.",
    )
    image: Text = Field(
        default_factory=lambda: f"razzou-harness/agent:{__version__}",
        description="OpenShell's image. By default `razzou-harness/agent`; any version of that means this release's.",
    )
    claude_provider: Text = Field(default="claude-sub", description="The provider that holds Claude's key.")
    env: dict[VariableName, VariableValue] = Field(
        default={}, description="Variables, each of one line. Agents read them: no secrets."
    )
    init_timeout_sec: int = Field(default=900, ge=1, le=14_400, description="The deadline of one run of init.sh.")
    snapshot: bool = Field(default=True, description="Whether what init.sh installs is kept for later sandboxes.")


class Api(Model):
    """A host that takes any request method."""

    # A misspelt `key` would open the host with no key, so an unknown one is an error here.
    model_config = ConfigDict(extra="forbid")

    host: ApiHost = Field(description="One exact host. Each once, and never github.com or gitlab.com.")
    key: KeyVariable | None = Field(
        default=None, description="The variable for its key's placeholder, in capitals. Each once."
    )


class NetworkConfig(Model):
    bundles: list[Literal["all", BundleName]] = Field(default=["all"], description="Sets of hosts to read from.")
    extra_hosts: list[HostPattern] = Field(
        default=[], description="More hosts to read from. `*.` or `**.` may precede two or more labels."
    )
    apis: list[Api] = Field(default=[], description="Hosts that take any request method.")

    @field_validator("apis")
    @classmethod
    def _each_host_and_key_once(cls, apis: list[Api]) -> list[Api]:
        faults: list[tuple[Location, str]] = []
        first: dict[tuple[str, str], int] = {}
        for index, api in enumerate(apis):
            for field, value, fix in (("host", api.host, "keep one entry"), ("key", api.key, "give each its own")):
                if value and (earlier := first.setdefault((field, value), index)) != index:
                    faults.append(((index, field), f"{show(value)} is also the {field} of apis[{earlier}]; {fix}"))
        if faults:
            raise Faults(faults)
        return apis


class ProtectConfig(Model):
    files: list[Glob] = Field(default=[], description="Paths or globs that no attempt may change.")
    review: list[Glob] = Field(default=[], description="Protected paths that an attempt may change, for you to review.")
    json_fields: dict[Glob, list[Pointer]] = Field(default={}, description="Protected JSON pointers, by file or glob.")
    toml_tables: dict[Glob, list[Text]] = Field(
        default={}, description="Protected TOML tables or INI sections, by file or glob."
    )

    @field_validator("review")
    @classmethod
    def _never_what_judges(cls, globs: list[str]) -> list[str]:
        never = [index for index, glob in enumerate(globs) if NEVER_FOR_REVIEW.fullmatch(normpath(f"./{glob}"))]
        if never:
            raise Faults(
                [((index,), "no attempt may change harness/, .github/ or init.sh; remove it") for index in never]
            )
        return globs


class GithubConfig(Model):
    auth: Literal["app", "token"] = Field(default="app", description="A GitHub App, or your own fine-grained token.")
    manage: bool = Field(default=True, description="Whether CI and the rules are the harness's, and not a team's own.")
    required_checks: list[Text] = Field(
        default=["verify", "checks"],
        description="CI jobs to pass; `terraform` adds `tf-plan`. With `manage` off the default is `[]`, for all.",
    )
    apply_job: Text = Field(default="tf-apply", description="The CI job that deploys.")

    @model_validator(mode="before")
    @classmethod
    def _a_team_has_its_own_jobs(cls, given: object) -> object:
        theirs = isinstance(given, dict) and given.get("manage") is False and "required_checks" not in given
        return {"requiredChecks": [], **given} if theirs and isinstance(given, dict) else given

    @model_validator(mode="after")
    def _some_job_is_required(self) -> Self:
        if self.manage and not self.required_checks:
            raise Faults([(("requiredChecks",), 'is empty; name at least one job, like "checks"')])
        return self


class AwsConfig(Model):
    region: Region = Field(description="The region that agents may view, such as `eu-west-1`.")
    provider: Text = Field(description="The provider that holds the view role.")
    services: list[Service] = Field(default=["all"], description="The services that agents may call, or all.")


class TerraformConfig(Model):
    dir: Annotated[str, only("iac")] = Field(default="iac", description="The Terraform folder. Fixed.")
    backend_config: Annotated[str, only("backend-configs/staging.hcl")] = Field(
        default="backend-configs/staging.hcl", description="The backend's settings, inside that folder. Fixed."
    )
    var_file: Annotated[str, only("env/staging.tfvars")] = Field(
        default="env/staging.tfvars", description="The variables, inside that folder. Fixed."
    )


class BrakesConfig(Model):
    consecutive_failures: int = Field(
        default=3, ge=1, description="Charged attempts in a row before the Manager is warned."
    )
    manager_turn_minutes: int = Field(default=90, ge=1, le=240, description="The deadline of one Manager's turn.")
    plan_fix_rounds: int = Field(default=2, ge=0, le=5, description="Fix rounds that the Manager may open on a plan.")
    ci_fix_rounds: int = Field(default=2, ge=0, le=5, description="Fix rounds for failing CI, per pull request.")
    deploy_fix_rounds: int = Field(default=2, ge=0, le=5, description="Fix rounds for a failing deployment.")


class OwnerTimeConfig(Model):
    reserve_percent: int = Field(default=20, ge=0, le=90, description="The share of the owner's hours left unplanned.")


class Price(Model):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid")

    input: float = Field(ge=0, description="Dollars for a million tokens of input that isn't cached.")
    output: float = Field(ge=0, description="Of output, reasoning included.")
    cache_read: float | None = Field(default=None, ge=0, description="Of input read from the cache. Default: input's.")
    cache_write: float | None = Field(default=None, ge=0, description="Of input written to it. Default: input's.")


class SpendConfig(Model):
    # A misspelt cap would be no cap.
    model_config = ConfigDict(extra="forbid")

    attempt_usd: float | None = Field(
        default=None, gt=0, description="What one run may cost, in US dollars. null: no cap."
    )
    day_usd: float | None = Field(default=None, gt=0, description="What one day's runs may cost. null: no cap.")
    total_usd: float | None = Field(default=None, gt=0, description="What the project may cost in all. null: no cap.")
    prices: dict[Text, Price] = Field(default={}, description="By model, where ours is missing or isn't yours.")


class MergeConfig(Model):
    code: Literal["daemon", "owner"] = Field(default="daemon", description="Who merges plans of application code.")
    infra_monthly_usd_ceiling: float | None = Field(
        default=50.0,
        ge=0,
        description="The highest cost estimate that the daemon merges. null leaves it to your switch.",
    )


class SwarmConfig(Model):
    max_developers: int = Field(default=3, ge=1, le=200, description="Developers at work at once.")
    max_checks: int | None = Field(
        default=None, ge=1, le=200, description="Check sandboxes at once. null: as many as maxDevelopers."
    )
    max_plans: int = Field(default=2, ge=1, le=5, description="Plans being built at once.")
    merge: MergeConfig = Field(default_factory=MergeConfig, description="Who merges what.")
    required_statuses: list[Text] = Field(
        default=["harness/security", "harness/cost"],
        description="Those that a merge needs, possibly none: the reviewers', and on GitHub any other program's.",
    )
    usage_ceiling_percent: int | None = Field(
        default=80,
        ge=1,
        le=100,
        description="The subscription usage at which no attempt starts, in either mode. null: no ceiling.",
    )
    security_fix_rounds: int = Field(default=2, ge=0, le=5, description="Fix rounds for security findings.")
    cost_fix_rounds: int = Field(default=2, ge=0, le=5, description="Fix rounds for cost findings.")
    review_timeout_minutes: int = Field(default=30, ge=1, le=240, description="The deadline of one review.")
    reviewers_in_manual: bool = Field(default=False, description="Whether reviewers also run in Manual, to advise.")


class RetentionConfig(Model):
    days: int | None = Field(
        default=30, ge=1, description="How long transcripts and snapshots are kept. null: for ever."
    )
    min_free_mib: int = Field(default=512, ge=0, description="The free disk space below which work pauses. 0: never.")


class Grant(Model):
    """Gives a host function to roles. Its other fields can only narrow the function's own policy."""

    model_config = ConfigDict(extra="forbid")  # a misspelt limit would be no limit

    roles: list[Literal["architect", "manager", "developer", "reviewer"]] = Field(description="Who may call it.")
    hosts: list[HostPattern] | None = Field(default=None, description="The hosts that it may ask, by HTTPS.")
    paths: list[Glob] | None = Field(default=None, description="The files that it may read or write.")
    commands: list[Annotated[list[Argument], Field(min_length=1), BeforeValidator(checked_command)]] | None = Field(
        default=None, description="The argument lists that it may run. `*` is one argument, and a last `...` the rest."
    )
    calls_per_minute: int | None = Field(default=None, ge=1, description="The rate for each agent.")
    max_bytes: int | None = Field(default=None, ge=1, description="The size of a call's arguments, and of its result.")
    timeout_sec: int | None = Field(default=None, ge=1, description="The deadline of one call.")
    usd: float | None = Field(default=None, ge=0, description="What one call may spend on models.")


class ScriptsConfig(Model):
    model_config = ConfigDict(extra="forbid")

    compute_sec: int = Field(default=10, ge=1, le=300, description="How long a script may compute, apart from calls.")
    memory_mib: int = Field(default=128, ge=16, le=2048, description="The memory that it may use.")
    max_calls: int = Field(default=100, ge=1, le=1000, description="The host functions that it may call.")


class DashboardConfig(Model):
    port: int = Field(default=4777, ge=1024, le=65535, description="The dashboard's port.")


class Config(Model):
    """A project's settings."""

    harness_version: str = Field(description="The version that wrote this file. Never compared.")
    project: ProjectConfig = Field(description="The project's name and repository.")
    roles: RolesConfig = Field(default_factory=RolesConfig, description="The agent and model of each role.")
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig, description="Where agents and checks run.")
    network: NetworkConfig = Field(default_factory=NetworkConfig, description="The hosts that sandboxes reach.")
    checks: list[Check] = Field(default=[], description="Checks that every feature must pass.")
    protect: ProtectConfig = Field(default_factory=ProtectConfig, description="Protection beyond the built-in rules.")
    aws: AwsConfig | None = Field(default=None, description="A read-only view of an AWS account.")
    terraform: TerraformConfig | None = Field(default=None, description="Present if Terraform deploys the project.")
    github: GithubConfig = Field(
        default_factory=GithubConfig, validate_default=True, description="How the harness works with project.repo."
    )
    brakes: BrakesConfig = Field(default_factory=BrakesConfig, description="When repeated trouble stops the work.")
    spend: SpendConfig = Field(default_factory=SpendConfig, description="Caps on what the models may cost.")
    owner_time: OwnerTimeConfig = Field(
        default_factory=OwnerTimeConfig, description="How the owner's hours are planned."
    )
    swarm: SwarmConfig = Field(default_factory=SwarmConfig, description="The limits of Swarm.")
    retention: RetentionConfig = Field(default_factory=RetentionConfig, description="What stays on the disk.")
    functions: dict[FunctionName, Grant] = Field(default={}, description="The host functions that agents may call.")
    scripts: ScriptsConfig = Field(default_factory=ScriptsConfig, description="The limits of scripts that call them.")
    dashboard: DashboardConfig = Field(default_factory=DashboardConfig, description="The local web page.")

    @field_validator("github")
    @classmethod
    def _require_the_terraform_plan(cls, github: GithubConfig, info: ValidationInfo) -> GithubConfig:
        # `info.data` holds the fields above this one, so `terraform` has to stay there.
        if info.data.get("terraform") is None or not github.manage or "tf-plan" in github.required_checks:
            return github
        return github.model_copy(update={"required_checks": [*github.required_checks, "tf-plan"]})

    @model_validator(mode="after")
    def _repo_and_bot_together(self) -> Self:
        repo, bot = self.project.repo, self.project.bot
        if bot and not repo:
            raise Faults(
                [(("project", "repo"), 'is missing, and "bot" needs it; give both, or neither to work locally')]
            )
        if repo and not bot and self.github.auth == "app":
            fix = 'give both, or neither to work locally, or set github.auth to "token"'
            raise Faults([(("project", "bot"), f'is missing, and "repo" needs it; {fix}')])
        return self

    @property
    def hosted(self) -> bool:
        """Work reaches the trunk as pull requests."""
        return self.project.repo is not None

    @property
    def own_ci(self) -> bool:
        """The harness's own workflow judges them, and so the lock file counts."""
        return self.hosted and self.github.manage

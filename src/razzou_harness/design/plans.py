"""Plans, their features and checks, and the actions that only the owner can take."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from .problems import Faults, show
from .values import Id, Model, Script, Text, Title

# The ids under which `init.sh` and the tripwire report.
RESERVED_CHECK_IDS = ("init.sh", "protected-files")
# The id under which Terraform's plan reports. It isn't reserved: a check may have it where nothing needs `tfplan`.
TERRAFORM_PLAN = "terraform-plan"

CheckNeed = Literal["aws", "tfplan"]
CheckPhase = Literal["pre-merge", "post-deploy"]
PlanKind = Literal["CODE", "INFRA", "MIXED_INFRA_AND_CODE"]


class Check(Model):
    """A command that shows whether the work is done."""

    id: Id = Field(description="Unique across the project, the config's checks included.")
    run: Script = Field(description="Bash, run from the repository's root, with no path in `/sandbox/`. Exit 0 passes.")
    phase: CheckPhase = Field(description="Whether it runs before the work lands or after it is deployed.")
    timeout_sec: int = Field(default=600, ge=1, le=7200, description="Seconds until it is stopped and fails.")
    needs: list[CheckNeed] = Field(
        default=[],
        description="`aws` gives its whole run the view role. `tfplan` gives it a Terraform plan.",
    )

    @field_validator("id", mode="before")
    @classmethod
    def _not_reserved(cls, value: object) -> object:
        if value in RESERVED_CHECK_IDS:
            raise ValueError(f"{show(value)} is the id of one of the harness's own steps; choose another")
        return value


class Feature(Model):
    """One piece of work, which lands as one commit."""

    id: Id = Field(description="Unique in the plan, such as F01. `fix1`, `fix2` and so on are reserved.")
    title: Title = Field(description="A short name, used in the commit's subject.")
    description: Text = Field(description="What to build.")
    expected: Text = Field(description="What is true once it is built.")
    checks: list[Check] = Field(min_length=1, description="One of them must fail before the work, and all pass after.")
    kind: Literal["app", "infra"] = Field(
        default="app", description="Only a plan with an `infra` feature may change `iac/`."
    )
    depends_on: list[str] = Field(default=[], description="Earlier features: F01 in this plan, P1/F03 in another.")
    supersedes: list[str] = Field(default=[], description="Features of earlier plans (P1/F01) whose checks it retires.")
    gates: list[str] = Field(default=[], description="Ids of the module's gates that must be done first.")
    resources: list[str] = Field(default=[], description="Files, links or notes for the Developer.")

    @field_validator("id")
    @classmethod
    def _not_a_fix_round(cls, value: str) -> str:
        if re.fullmatch(r"fix\d+", value):
            raise ValueError(f"{show(value)} is reserved for fix rounds; try {show('fix-' + value[3:])}")
        return value


class Plan(Model):
    """Features that are built on one branch and merged together."""

    id: Id = Field(description="The file's name without .json.")
    module: Id = Field(description="The name of the module's folder.")
    title: Title = Field(description="A short name, on one line.")
    goal: Text = Field(description="What the plan achieves as a whole.")
    features: list[Feature] = Field(min_length=1, description="In the order that they are built.")
    depends_on: list[str] | None = Field(
        default=None, description="Earlier plans of the module that must merge first. Left out: the preceding plan."
    )

    @property
    def file(self) -> str:
        return f"harness/modules/{self.module}/plans/{self.id}.json"

    @property
    def key(self) -> str:
        return f"{self.module}/{self.id}"

    @property
    def kind(self) -> PlanKind:
        kinds = {feature.kind for feature in self.features}
        return "CODE" if kinds == {"app"} else "INFRA" if kinds == {"infra"} else "MIXED_INFRA_AND_CODE"


class Verify(Model):
    """A command that shows whether an owner action was carried out."""

    run: Script = Field(description="Bash, run from the root of the trunk. Exit status 0 is a pass.")
    timeout_sec: int = Field(default=300, ge=1, le=3600, description="Seconds until it is stopped and fails.")
    needs: list[CheckNeed] = Field(default=[], description="As for a check.")


class OwnerAction(Model):
    """Something that only the owner can do."""

    id: Id = Field(description="Unique in the module.")
    kind: Literal["gate", "task"] = Field(description="A gate holds up the work that it blocks or that names it.")
    title: Title = Field(description="A short name, on one line.")
    instructions: Text = Field(description="What to do, in Markdown.")
    when: str = Field(default="anytime", description="A note on when to do it. Never evaluated.")
    blocks: list[str] = Field(default=[], description="For a gate: the plans (P2) or features (P2/F08) that wait.")
    estimated_minutes: int | None = Field(default=None, ge=1, description="How long it takes.")
    verify: Verify | None = Field(default=None, description="Confirms that it was done.")

    @model_validator(mode="after")
    def _only_gates_block(self) -> Self:
        if self.blocks and self.kind != "gate":
            raise Faults([(("blocks",), 'only a gate can block work; set "kind" to "gate", or remove "blocks"')])
        return self

"""The answers about AWS, given as flags or asked for."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path

from razzou_harness.design.config import TerraformConfig
from razzou_harness.design.problems import show
from razzou_harness.errors import InvalidInput
from razzou_harness.machine.setup.guide import Guide
from razzou_harness.machine.terraform import BUCKET, read_backend, settings_in

_ROLE = r"arn:aws:iam::\d{12}:role/[\w+=,.@/-]{1,512}", "a role's ARN, like arn:aws:iam::123456789012:role/ci"
_SHAPES = {
    "aws_region": (r"[a-z]{2}(-[a-z]+)+-\d", "an AWS region, like eu-west-1"),
    "state_bucket": (BUCKET, "an S3 bucket's name, like acme-terraform-state"),
    "plan_role": _ROLE,
    "apply_role": _ROLE,
}
_QUESTIONS = {
    "aws_region": "To deploy to AWS with Terraform, name the region (Enter: no AWS)",
    "state_bucket": "The S3 bucket for Terraform's state (Enter: no AWS after all)",
    "plan_role": "ARN of the role that CI assumes to plan (Enter skips)",
    "apply_role": "ARN of the role that CI assumes to apply (Enter skips)",
}
_TRIES = 3


def fault(field: str, value: str) -> str | None:
    pattern, what = _SHAPES[field]
    return None if re.fullmatch(pattern, value, re.ASCII) else f"{show(value)} is not {what}."


@dataclass(frozen=True)
class Aws:
    """Each is named as its flag."""

    aws_region: str | None = None
    state_bucket: str | None = None
    plan_role: str | None = None
    apply_role: str | None = None

    def check(self) -> None:
        for field, value in asdict(self).items():
            if value is not None and (found := fault(field, value)):
                raise InvalidInput(f"--{field.replace('_', '-')}: {found}")

    def check_against(self, root: Path) -> None:
        """Setup changes no file in iac/, so another answer would leave them at odds with CI's variables."""
        at = TerraformConfig()
        folder = root / at.dir
        backend, region = read_backend(folder, at.backend_config), settings_in(folder / at.var_file).get("region")

        def place(key: str) -> str:
            in_file = key in settings_in(folder / at.backend_config)
            return f"{at.dir}/{at.backend_config}" if in_file else f"the backend block in {at.dir}/"

        buckets = {place("bucket"): backend.get("bucket")}
        regions = {f"{at.dir}/{at.var_file}": region}
        if region != self.aws_region:  # else the state's bucket may be in any region
            regions[place("region")] = backend.get("region")
        for key, given, found in (("bucket", self.state_bucket, buckets), ("region", self.aws_region, regions)):
            others = [f"{file} has {show(value)}" for file, value in found.items() if value and value != given]
            if given and others:
                raise InvalidInput(
                    f"The {key} can't be {given}: {' and '.join(others)}. Setup moves no state or resource, and "
                    f"changes no file in {at.dir}/. Give the same {key}, or change it there first."
                )


NO_AWS = Aws()


def ask(guide: Guide, field: str) -> str | None:
    for _ in range(_TRIES):
        if not (value := guide.ask(_QUESTIONS[field])) or not (found := fault(field, value)):
            return value or None
        guide.say(found)
    return None

"""The files that Terraform needs in a project: what setup adds, what doctor looks for, and what they say."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from razzou_harness.api.project import CONFIG
from razzou_harness.design.config import Config, TerraformConfig
from razzou_harness.errors import InvalidInput
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.init import ignore

IGNORED = (".terraform/", "*.tfstate", "*.tfstate.*", "*.tfplan")
BUCKET = r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]"
_HEREDOC = r"<<-?([\w-]+)\r?\n(?:.*?\n)??[ \t]*\2\r?$"
_NO_CODE = re.compile(rf'("(?:[^"\\\n]|\\.)*")|{_HEREDOC}|(?:#|//)[^\n]*|/\*.*?\*/', re.DOTALL | re.MULTILINE)
_BACKEND = re.compile(r'(?:^|\{)[ \t]*backend\s+"?(\w+)"?\s*\{', re.MULTILINE)

_S3_BLOCK = re.compile(r'^\s*backend\s+"s3"\s*\{([^}]*)', re.MULTILINE)
_SETTING = re.compile(r'^\s*(bucket|key|region)\s*=\s*"([^"\n]+)"', re.MULTILINE)
_STATE = """terraform {
  # The first version that locks an S3 state with no DynamoDB table.
  required_version = ">= 1.10"

  # Its settings are in backend-configs/.
  backend "s3" {}
}
"""
_VARIABLES = """variable "project" {
  description = "Begins the name of each resource."
  type        = string
}

variable "region" {
  description = "The AWS region to deploy to."
  type        = string
}
"""


def scaffold(root: Path, *, project: str, region: str, bucket: str) -> list[str]:
    """Adds what is missing, and changes nothing that is there. Gives the files that it wrote."""
    if not re.fullmatch(BUCKET, bucket):
        raise InvalidInput(
            f"{bucket!r} is no S3 bucket's name. Give 3 to 63 lower-case letters, digits, dots and hyphens."
        )
    settings = TerraformConfig()
    folder = root / settings.dir
    # With `encrypt` and no key, S3 would use its own key in place of the bucket's.
    backend = _assign(bucket=bucket, key=f"{project}/staging.tfstate", region=region, use_lockfile=True)
    files = {settings.backend_config: backend, settings.var_file: "# The variables' values on staging.\n"}
    if not _sources(folder):  # code that is there may declare these, or have no use for them
        files |= {"variables.tf": _VARIABLES, settings.var_file: _assign(project=project, region=region)}
    if not _backends(folder):  # a second one would be an error
        files["backend.tf"] = _STATE
    written = []
    for name, text in sorted(files.items()):
        if not (path := folder / name).exists() and not path.is_symlink():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise InvalidInput(f"A file is in the way of {settings.dir}/{name}. Move it, and try again.") from None
            path.write_text(text)
            written.append(f"{settings.dir}/{name}")
    return written + [".gitignore"] * ignore(root, IGNORED)


def findings(root: Path, config: Config) -> Iterator[Finding]:
    if not (settings := config.terraform):
        return
    folder = root / settings.dir
    names = (settings.backend_config, settings.var_file)
    if missing := [f"{settings.dir}/{name}" for name in names if not (folder / name).is_file()]:
        fix = f"Add what is missing, or remove terraform from {CONFIG}."
        yield Finding("terraform", "fail", f"there is no {' and no '.join(missing)}", fix)
    elif "s3" not in _backends(folder):
        fix = f'Put `backend "s3" {{}}` in a terraform block there. Its settings belong in {settings.backend_config}.'
        yield Finding("terraform", "fail", f"no .tf file in {settings.dir}/ declares an S3 backend", fix)
    else:
        yield Finding("terraform", "ok", f"{settings.dir}/ has its S3 backend and its variables")


def read_backend(folder: Path, settings_file: str) -> dict[str, str]:
    """The S3 backend's plain settings: its block's, and over them the file's."""
    blocks = (block for file in _sources(folder) for block in _S3_BLOCK.findall(_code(file)))
    return dict(_SETTING.findall("\n".join(blocks))) | settings_in(folder / settings_file)


def settings_in(file: Path) -> dict[str, str]:
    """Its `bucket`, `key` and `region`, where they are plain strings."""
    return dict(_SETTING.findall(_code(file))) if file.is_file() else {}


def state_bucket(root: Path) -> str | None:
    settings = TerraformConfig()
    return read_backend(root / settings.dir, settings.backend_config).get("bucket")


def _assign(**values: str | bool) -> str:
    """As `terraform fmt` would write it."""
    width = max(map(len, values))
    return "".join(f"{name:{width}} = {json.dumps(value)}\n" for name, value in values.items())


def _sources(folder: Path) -> list[Path]:
    """Terraform skips hidden files."""
    return sorted(file for file in folder.glob("[!.]*.tf") if file.is_file())


def _code(file: Path) -> str:
    """Without its comments and heredocs."""
    return _NO_CODE.sub(r"\1", file.read_text(errors="replace"))


def _backends(folder: Path) -> set[str]:
    return {kind for file in _sources(folder) for kind in _BACKEND.findall(_code(file))}

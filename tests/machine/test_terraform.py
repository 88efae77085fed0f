import os
import shutil
import subprocess
from pathlib import Path

import pytest

from razzou_harness.daemon import tfplan
from razzou_harness.design.config import TerraformConfig
from razzou_harness.errors import InvalidInput
from razzou_harness.machine.support import ignored, unsupported
from razzou_harness.machine.terraform import findings, read_backend, scaffold
from razzou_harness.sandbox.local import toolchains
from tests.support.designs import check, design, feature, gate, plan
from tests.support.terraform import TOFU, plans

SETTINGS = {"project": "shop", "region": "eu-west-1", "bucket": "acme-state"}


def found(root):
    (finding,) = findings(root, design(terraform={}).config)
    return f"{finding.status} {finding.detail}"


@pytest.mark.conda
def test_the_scaffold_is_formatted_and_valid_locks_its_state_and_leaves_encryption_to_the_bucket(tmp_path):
    assert found(tmp_path).startswith("fail there is no iac/backend-configs/staging.hcl and no iac/env/")
    written = scaffold(tmp_path, **SETTINGS)
    assert sorted(written) == sorted(str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*") if file.is_file())
    settings = (tmp_path / "iac/backend-configs/staging.hcl").read_text()
    assert "use_lockfile = true" in settings and '"shop/staging.tfstate"' in settings and "encrypt" not in settings
    for command in (["fmt", "-check", "-recursive"], ["validate"]):
        subprocess.run([TOFU, *command], cwd=tmp_path / "iac", env={"HOME": str(tmp_path)}, check=True)
    assert found(tmp_path).startswith("ok") and scaffold(tmp_path, **SETTINGS) == []


def test_code_that_is_there_gets_no_second_backend_or_variable(tmp_path):
    (tmp_path / "iac").mkdir()
    (tmp_path / "iac/main.tf").write_text('terraform {\n  backend "local" {}\n}\nvariable "region" {}')
    assert scaffold(tmp_path, **SETTINGS) == ["iac/backend-configs/staging.hcl", "iac/env/staging.tfvars", ".gitignore"]
    assert "=" not in (tmp_path / "iac/env/staging.tfvars").read_text()


def test_a_bad_bucket_or_a_file_in_the_way_is_named(tmp_path):
    with pytest.raises(InvalidInput, match="no S3 bucket's name"):
        scaffold(tmp_path, **SETTINGS | {"bucket": 's3://a"${b}'})
    (tmp_path / "iac").touch()
    with pytest.raises(InvalidInput, match="in the way of iac/"):
        scaffold(tmp_path, **SETTINGS)
    assert os.listdir(tmp_path) == ["iac"]


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (b'\xef\xbb\xbfterraform {\r\n  backend  "s3"{\r\n  }\r\n}', "ok"),
        (b'locals { a = "https://a/*" } # caf\xe9\nterraform {\n backend s3 {}\n}\n/* b */', "ok"),
        (b'locals {\n a = <<-EOT\n /*\n EOT\n}\nterraform {\n backend "s3" {}\n} /* b */', "ok"),
        (b'# backend "s3" {}', "fail"),
        (b'// backend "s3" {}', "fail"),
        (b'/*\nbackend "s3" {}\n*/', "fail"),
        (b'locals {\r\n a = <<EOT\r\nbackend "s3" {}\r\nEOT\r\n}', "fail"),
        (b'locals { a = "use backend s3 {}" }', "fail"),
        (b'data "terraform_remote_state" "a" { backend = "s3" }\nterraform {\n backend "local" {}\n}', "fail"),
    ],
)
def test_only_a_backend_in_the_code_counts(tmp_path, code, status):
    scaffold(tmp_path, **SETTINGS)
    (tmp_path / "iac/backend.tf").rename(tmp_path / "iac/.hidden.tf")
    (tmp_path / "iac/main.tf").write_bytes(code)
    assert found(tmp_path).startswith(status)


def refused(*plans, **settings):
    return [f"{problem.field}: {problem.message}" for problem in unsupported(design(*plans, **settings))]


def test_a_plan_needs_terraform_in_the_config_and_no_aws():
    needy = plan(feature("F01", checks=[plans("a")]))
    actions = [gate("g", verify={"run": "true", "needs": ["tfplan", "aws"]})]
    assert refused(needy, terraform={}) == []
    assert [line.partition(", and")[0] for line in refused(needy, actions=actions)] == [
        "features[0].checks[0].needs: needs a Terraform plan",
        "g.verify.needs: needs a Terraform plan",
        "g.verify.needs: needs AWS",
    ]


def test_a_check_may_have_the_plans_id_until_another_needs_the_plan():
    named = [check("terraform-plan", "true")]
    assert refused(checks=named, terraform={}) == []
    assert refused(checks=[*named, plans("a")], terraform={})[0].startswith('checks[0].id: "terraform-plan" is the id')


def test_only_a_local_project_is_told_that_nothing_is_applied():
    assert "nothing is applied" in ignored(design(terraform={}).config)[0].message
    hosted = {"name": "shop", "repo": "acme/shop", "bot": "acme[bot]"}
    assert ignored(design(terraform={}, project=hosted).config) == []


def test_the_plan_names_what_it_lacks(tmp_path):
    def said():
        argv = tfplan.command(TerraformConfig())
        options = {"executable": shutil.which("bash"), "cwd": tmp_path, "env": {"PATH": str(tmp_path)}}
        result = subprocess.run(argv, capture_output=True, text=True, **options)
        assert result.returncode
        return result.stdout

    assert "neither terraform nor tofu" in said()
    (tmp_path / "tofu").symlink_to(shutil.which("true"))
    assert "There is no iac/backend-configs/staging.hcl" in said()


def test_a_program_that_a_shown_folder_only_links_to_is_shown_too(tmp_path):
    (tmp_path / "shown/bin").mkdir(parents=True)
    for program in ("terraform", "shown/bin/tofu"):
        shutil.copy(shutil.which("true"), tmp_path / program)
    (tmp_path / "shown/bin/terraform").symlink_to(tmp_path / "terraform")
    tools = toolchains.find_toolchains(Path("/nowhere"), {"PATH": f"{tmp_path}/shown/bin"}, [tmp_path / "shown"])
    assert tools.programs == {"terraform": tmp_path / "terraform"}


def test_the_backends_file_wins_over_its_block(tmp_path):
    (tmp_path / "main.tf").write_text(
        'terraform {\n  backend "s3" {\n    key = "a/b.tfstate"\n    bucket = "old"\n  }\n}\n'
        'resource "aws_s3_object" "x" {\n  key = "other"\n}\n'
    )
    assert read_backend(tmp_path, "staging.hcl") == {"key": "a/b.tfstate", "bucket": "old"}
    (tmp_path / "staging.hcl").write_text('bucket = "new" # ours\n# key = "commented"\n')
    assert read_backend(tmp_path, "staging.hcl") == {"key": "a/b.tfstate", "bucket": "new"}


def test_a_backend_that_terraform_would_not_read_is_not_taken(tmp_path):
    block = 'terraform {{\n  backend "s3" {{\n    bucket = "{}"\n  }}\n}}\n'.format
    (tmp_path / ".backup.tf").write_text(block("hidden").replace("bucket", "key"))
    (tmp_path / "main.tf").write_text(f"{block('used')}/*\n{block('old')}*/\n")
    (tmp_path / "staging.hcl").write_text('/*\nregion = "us-east-1"\n*/\n')
    assert read_backend(tmp_path, "staging.hcl") == {"bucket": "used"}

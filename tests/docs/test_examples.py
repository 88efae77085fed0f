"""Each example in the manual is given to whatever would read it."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
import unittest
from types import ModuleType

import pytest
import trustme
import yaml
from jsonschema import Draft202012Validator

from razzou_harness.design.loading import parse_config
from razzou_harness.design.plans import Check, OwnerAction, Plan
from razzou_harness.design.prompts import read_prompts
from razzou_harness.design.validation import Report, validate
from razzou_harness.functions import built_in
from razzou_harness.functions.testing import Fake, reply
from razzou_harness.machine.notify.services import services_in
from razzou_harness.machine.settings import Folders, load_settings
from razzou_harness.roles import reviewer
from tests.support import recipes
from tests.support.designs import feature, plan
from tests.support.docs import fields
from tests.support.docs.commands import CLI
from tests.support.docs.pages import MANUAL, ROOT, blocks, inline

# These reach no network, start no agent and need no key.
OFFLINE = ("agents list", "functions list", "install-ci", "mode", "prompt", "script", "switches", "validate")


def examples(*languages):
    return [(f"{page}:{each.map[0] + 1}", each.content) for page in MANUAL for each in blocks(page, *languages)]


def faults(check, found):
    """All at once, each with its place."""
    assert found
    for place, text in found:
        try:
            check(text)
        except Exception as error:
            yield f"{place}: {error!r}"


def test_every_block_is_of_a_kind_that_is_tested():
    known = ("json", "jsonc", "sh", "bash", "python", "toml", "yaml", "md", "dockerfile", "js", "mermaid", "text", "")
    assert [(page, each.info) for page in MANUAL for each in blocks(page) if each.info not in known] == []
    # One with no language is a drawing, or what a command prints.
    assert [
        place for place, text in examples("", "text") if re.match(r'\s*([{\["]|harness |git |scripts/)', text)
    ] == []
    assert [text for _, text in examples("js")] == [recipes.PLAYWRIGHT["playwright.config.js"]]  # which is run
    assert [place for place, text in examples("mermaid") if not place.startswith("docs/lifecycle.md")] == []


def _config(document):
    assert (
        document and parse_config(json.dumps({"harnessVersion": "", "project": {}} | document).encode(), "a")[1] == []
    )


def _settings(document):
    (folders := Folders.find()).config.mkdir(parents=True, exist_ok=True)
    (folders.config / "settings.json").write_text(json.dumps(document))
    assert services_in(load_settings(folders), folders)[1] == []


def _part_of_a_design(document):
    for each in document if isinstance(document, list) else [document]:
        model = OwnerAction if isinstance(document, list) else Plan if "features" in each else Check
        validate(model, each, "example", report := Report())
        assert report.errors + report.warnings == []


def _reviewers_report(document):
    reviewer.Report.model_validate(document, extra="forbid")


def _gate_in_the_status(document):
    plans = fields.SCHEMAS["Status"]["properties"]["plans"]
    Draft202012Validator(plans["additionalProperties"]["properties"]["gate"]).validate(document)


def _result_of_web_read(document):
    page = reply('<h1>Docs</h1><p>See <a href="/guide">the guide</a>.', headers={"content-type": "text/html"})
    assert Fake(page).call(built_in.load("web_read"), url=document["url"]) == document


def test_every_json_example_is_taken_by_a_real_reader_without_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "company-ca.pem").write_bytes(trustme.CA().cert_pem.bytes())
    for named in ("miniforge3/envs/tools", ".local/bin/claude", ".config/harness/oidc-secret"):
        (tmp_path / named).mkdir(parents=True)
    readers = _config, _settings, _part_of_a_design, _reviewers_report, _gate_in_the_status, _result_of_web_read

    def check(text):
        document = json.loads(f"{{{text}}}" if text.startswith('"') else text)  # some are a few of a file's lines
        refusals = []
        for reader in readers:
            if not (refusal := [*faults(reader, [(reader.__name__, document)])]):
                return
            refusals += refusal
        raise AssertionError([each[:300] for each in refusals])

    assert [*faults(check, examples("json", "jsonc"))] == []


def command_lines(script):
    """The arguments of each `harness` in it."""
    lexer = shlex.shlex(
        re.sub(r"<([\w-]+)>", r"\1", script.replace("\\\n", " ")), posix=True, punctuation_chars="();<>|&\n"
    )
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words = []
    for word in (*lexer, "\n"):
        if not word.strip(lexer.punctuation_chars) and word:
            if words and words[0] in ("harness", "scripts/harness"):
                yield words[1:]
            words = []
        else:
            words.append(word)


def _uncommented(script):
    return re.sub(r"(?m)(^|\s)#( .*|!.*)?$", "", script)


def _resolve(words):
    """The command, and its own arguments."""
    command = CLI
    while words and hasattr(command, "commands") and re.match(r"[a-z]", words[0]):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def _parse(words):
    command, rest = _resolve(words)
    assert command.make_context("harness", [*rest]).args == []


def typed_lines():
    scripts = examples("sh", "bash")
    scripts += [(place, "\n".join(re.findall(r"(?m)^\$ (.*)", text))) for place, text in examples("", "text")]
    return [(place, words) for place, text in scripts for words in command_lines(_uncommented(text))]


def test_every_command_line_is_parsed_by_the_real_program():
    assert [*faults(_parse, typed_lines())] == []


def test_every_command_that_the_text_mentions_exists_with_its_flags():
    def check(text):
        command, rest = _resolve(re.sub(r'".*?"', "TEXT", text).split()[1:])
        flags = {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
        assert {*re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(rest))} <= flags, text

    spans = [(page, each.content) for page in MANUAL for each in inline(page, "code_inline")]
    assert [*faults(check, [(page, text) for page, text in spans if text.startswith("harness ")])] == []


def test_every_shell_example_is_valid_bash():
    def check(text):
        done = subprocess.run(["bash", "-n"], input=re.sub(r"<([\w-]+)>", r"\1", text), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

    assert [*faults(check, examples("sh", "bash"))] == []


@pytest.mark.command
def test_the_commands_and_scripts_that_need_nothing_else_run(owner):
    owner.design(plan(feature("F01")), manager="true", files={"README.md": "Three short words"})
    lines = dict.fromkeys(tuple(words) for _, words in typed_lines() if " ".join(words).startswith(OFFLINE))
    assert len(lines) >= len(OFFLINE)
    for words in lines:
        assert owner.run(*words).stdout, words
    (script,) = (text for _, text in examples("python") if "import " not in text)
    assert owner.run("script", stdin=script).stdout == "README.md 3\n"


@pytest.mark.command
def test_the_scripted_reviewer_blocks_what_it_looks_for(owner):
    (script,) = (each.content for each in blocks("docs/command-agent.md", "sh"))
    owner.commit({"app.py": "get(url, verify=False)"})
    said = subprocess.check_output(["sh", "-c", script], cwd=owner.root, env=owner.env | {"HARNESS_ITEM": "security"})
    assert reviewer.verdict(json.loads(said), "").blocks


def test_every_python_module_runs_and_passes_its_own_tests(monkeypatch):
    result = unittest.TestResult()
    for place, text in examples("python"):
        if "import " in text:  # the others are scripts, which have a test above
            name = next(iter(re.findall(r"(?m)^def (\w+)", text)), "example")  # a function's file has its name
            monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
            exec(compile(text, place, "exec"), vars(module))
            unittest.defaultTestLoader.loadTestsFromModule(module).run(result)
    assert result.testsRun and result.errors + result.failures == []


def test_the_entry_points_are_of_groups_that_are_read():
    source = "".join(
        (ROOT / "src/razzou_harness" / name).read_text()
        for name in ("design/agents.py", "machine/functions/finding.py")
    )
    groups = [group for _, text in examples("toml") for group in tomllib.loads(text)["project"]["entry-points"]]
    assert groups and all(f'"{group}"' in source for group in groups)


def test_the_prompts_layers_and_helm_values_are_well_formed():
    def prompt(text):
        assert read_prompts({"harness/prompts/manager.md": text.encode()}, report := Report()) and not report.errors

    def layer(text):
        assert text.startswith("ARG HARNESS_IMAGE\nFROM ${HARNESS_IMAGE}\n") and text.endswith("\nUSER agent\n")

    assert [
        *faults(prompt, examples("md")),
        *faults(layer, examples("dockerfile")),
        *faults(yaml.safe_load, examples("yaml")),
    ] == []

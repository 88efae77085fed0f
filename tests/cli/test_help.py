import pytest
import typer
from typer.testing import CliRunner

from razzou_harness.cli.main import app

CLI = typer.main.get_command(app)


def harness(*words, exits=0, **how):
    result = CliRunner().invoke(app, words, prog_name="harness", catch_exceptions=False, **how)
    assert result.exit_code == exits, result.output
    return result.output


def commands(command=CLI, words="harness"):
    yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{words} {name}")


def test_every_command_and_flag_is_described_in_sentences():
    described = [(words, command.help) for words, command in commands()]
    described += [(f"{words} {p.name}", p.help) for words, each in commands() for p in each.params if not p.hidden]
    assert [(name, text) for name, text in described if not (text or "").endswith(".")] == []


def test_the_list_has_every_command_under_a_heading_and_cuts_no_description_short():
    page = harness("--help")
    headings = [line for line in page.splitlines() if line.endswith(":") and line[0] != " "]
    assert headings == ["Options:", "Build:", "Decide:", "Set up:", "GitHub:", "Run:", "Look:"]
    for name, command in CLI.commands.items():
        assert (name + command.help).replace(" ", "") in "".join(page.split())


def test_a_narrow_terminal_shows_each_flag_whole():
    page = harness("setup", "--help", terminal_width=40)
    assert "--no-service" in page and "--state-bucket" in page and "<bool>" not in page


@pytest.mark.parametrize("words", [(), ("merge",), ("keys", "set")])
def test_help_is_also_a_word(words):
    assert harness("help", *words) == harness(*words, "--help")


@pytest.mark.parametrize("words", [(), ("functions",)])
def test_with_no_command_the_list_goes_where_a_pager_gets_it(words):
    result = CliRunner().invoke(app, words, prog_name="harness")
    assert (result.exit_code, result.stdout) == (2, harness(*words, "--help"))


@pytest.mark.parametrize(("word", "meant"), [("stop", "down"), ("start", "up"), ("stauts", "status")])
def test_a_word_that_is_no_command_is_answered_with_the_one_that_was_meant(word, meant):
    assert f"Did you mean {meant!r}?" in harness(word, exits=2)

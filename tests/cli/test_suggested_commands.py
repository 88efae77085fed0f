"""Each `harness ...` that a message, a prompt or a page suggests is given to the real command line."""

import ast
import re
import shlex
from pathlib import Path

import pytest
import typer

import razzou_harness
from razzou_harness.cli.main import app

SOURCE = Path(razzou_harness.__file__).parent
CLI = typer.main.get_command(app)
BLANK = "BLANK"  # for what is filled in when the message is made
# Where a command may begin, which "the harness reads" doesn't. It ends with its quoting, its line or its sentence.
BEGINS, ENDS = r"^\s*|[`“]|[:;] |&& |\bnohup |<code>", r"[`”\n]|\.\s|\.$|[,;] |</code>| [&(|]| < "
COMMAND = re.compile(rf"(?m)(?:{BEGINS})harness ((?:(?!{ENDS}).)+)")


def texts(file):
    if "harness " not in (source := file.read_text()):
        return
    if file.suffix != ".py":
        yield re.sub(r"\{\{.*?\}\}", BLANK, source)
        return
    pending = [ast.parse(source)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else BLANK for part in node.values)
            pending += (part for part in node.values if not isinstance(part, ast.Constant))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        else:
            pending += ast.iter_child_nodes(node)


def fault(line):
    """A message may name a command without its arguments."""
    command, words = CLI, shlex.split(re.sub(r"<[^>]+>", BLANK, re.sub(rf"(?<=[a-z]){BLANK}$", "", line)))
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        if (word := words.pop(0)) == BLANK or (word == "help" and command is CLI):
            return None
        if not (command := command.commands.get(word)):
            return f"no command {word}"
    try:
        extra = command.make_context("harness", words).args if words else []
    except Exception as error:
        excused = type(error).__name__ == "MissingParameter" or BLANK in str(error)
        return None if excused and not str(error).startswith("No such option") else str(error)
    return f"too many arguments: {extra}" if extra else None


def test_every_suggested_command_is_one_that_the_program_takes():
    files = [file for ending in ("py", "md", "html", "js") for file in SOURCE.rglob(f"*.{ending}")]
    found = {(file.name, line) for file in files for text in texts(file) for line in COMMAND.findall(text)}
    assert len(found) > 100
    assert [(name, line, why) for name, line in sorted(found) if (why := fault(line))] == []


@pytest.mark.parametrize("line", ["stauts", "keys add x", "up --idle", "mode fast", "down now", "logs BLANK --tail"])
def test_a_command_that_would_fail_is_found_out(line):
    assert fault(line)

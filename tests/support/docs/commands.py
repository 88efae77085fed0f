"""The commands and their flags, from the command line's own help."""

import typer

from razzou_harness.cli.main import app
from tests.support.docs.tables import prose, table

CLI = typer.main.get_command(app)
_COMMON = ("--dir", "--json")  # the page explains these once


def _leaves(command, words):
    below = getattr(command, "commands", {})
    if not below or command.invoke_without_command:
        yield words, command
    for name, each in below.items():
        if not each.hidden:
            yield from _leaves(each, f"{words} {name}")


def _spelling(parameter):
    choices = "|".join(map(str, parameter.type_descriptor.choices or ()))
    if parameter.param_type_name == "argument":
        name = choices or (parameter.metavar or parameter.name).lower().strip("[]<>.")
        return f"<{name}>" if parameter.required else f"[<{name}>]"
    value = "" if parameter.is_flag else choices or parameter.metavar or parameter.name.upper()
    return f"{', '.join([*parameter.opts, *parameter.secondary_opts])} {value}".strip()


def _rows(words, command):
    shown = [each for each in command.params if not each.hidden]
    usage = [_spelling(each) for each in shown if each.param_type_name == "argument"]
    usage += ["[--json]" for each in shown if "--json" in each.opts]
    yield f"**`{' '.join([words, *usage])}`**", prose(command.help)
    yield from ((f"&emsp;`{_spelling(each)}`", prose(each.help)) for each in shown if each.opts[0] not in _COMMON)


def reference():
    panels = {}
    for name, top in CLI.commands.items():
        for words, command in () if top.hidden else _leaves(top, name):
            panels.setdefault(top.rich_help_panel, []).extend(_rows(words, command))
    return "\n\n".join(f"## {panel}\n\n{table(('Command', 'Does'), rows)}" for panel, rows in panels.items())

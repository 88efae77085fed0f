"""The list of commands, and the words that people try first."""

from typing import Any

import typer
from typer.core import TyperGroup

from razzou_harness.errors import InvalidInput

# By their letters, these are nearest to something else: `stop` to `setup`.
_MEANT = {"start": "up", "run": "up", "stop": "down", "list": "status", "ls": "status", "login": "keys set"}


class Commands(TyperGroup):
    """Its contexts are typed loosely, since Typer keeps their class private."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Under their headings, and with the whole of each description."""
        width = max(map(len, self.commands))
        headings: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            headings.setdefault(heading, []).append((name.ljust(width), command.help or ""))
        for heading, rows in headings.items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args and self.no_args_is_help and not ctx.resilient_parsing:
            print(ctx.get_help())  # Typer's goes to stderr, past a pager
            raise typer.Exit(InvalidInput.exit_status)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        word, *rest = args
        if ctx.resilient_parsing:  # a shell is completing a word
            return super().resolve_command(ctx, args)
        if word == "help" and not rest:
            print(ctx.get_help())
            raise typer.Exit
        if word in _MEANT and not ctx.parent:
            ctx.fail(f"No such command {word!r}. Did you mean {_MEANT[word]!r}?")
        return super().resolve_command(ctx, [*rest, "--help"] if word == "help" else args)

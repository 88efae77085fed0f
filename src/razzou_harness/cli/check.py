"""`harness check`."""

import codecs
import os
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from razzou_harness.cli.common import Dir, note, project_of, say
from razzou_harness.text import printable

if TYPE_CHECKING:
    from razzou_harness.core.records import CheckResult

_LINE_CHARS = 4000


class Screen:
    """Prints each line as it comes, indented, so that none can pass for ours."""

    def __init__(self) -> None:
        self._decoder, self._rest, self._step = codecs.getincrementaldecoder("utf-8")("replace"), "", ""

    def note(self, text: str) -> None:
        say(text)
        sys.stdout.flush()

    def begin(self, step: str) -> Callable[[bytes], None]:
        self._step = step
        self.note(f"{step}:")
        return self._output

    def _output(self, data: bytes, last: bool = False) -> None:
        *lines, self._rest = re.split(r"\r*\n|\r+(?=[^\r\n])", self._rest + self._decoder.decode(data, last))
        if len(self._rest) > (0 if last else _LINE_CHARS):
            lines, self._rest = [*lines, self._rest], ""
        if lines:
            self.note("\n".join(f"    {printable(line.rstrip())}" for line in lines))

    def check(self, result: "CheckResult") -> None:
        self._output(b"", last=True)
        if result.id != self._step:  # the tripwire, or a check that had no plan to read
            self.note(f"{result.id}: {result.output}")
            return
        self.note(f"{result.id} {result.verdict} ({result.duration_ms / 1000:.1f} s)")


def check(
    context: typer.Context,
    feature: Annotated[
        str | None, typer.Argument(help="Run this feature's checks, in place of those of the accepted features.")
    ] = None,
    shell: Annotated[bool, typer.Option("--shell", help="If anything fails, open a shell in that sandbox.")] = False,
    at: Annotated[str | None, typer.Option(metavar="REF", help="A branch or commit, instead of the work tree.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Delete the snapshots, and run without one.")] = False,
    dir: Dir = None,
) -> None:
    """Run init.sh and the checks on your work tree, in a real sandbox. It needs no daemon and calls no model."""
    from razzou_harness.app import check as app

    if shell and not (os.isatty(0) and os.isatty(1)):
        note("warning: --shell needs a terminal, so there will be none. Over ssh, add -t.")
        shell = False
    raise typer.Exit(0 if app.check(project_of(context, dir), app.Options(feature, at, fresh, shell), Screen()) else 1)

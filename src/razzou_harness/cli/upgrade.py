"""`harness upgrade`."""

import sys
from typing import Annotated

import typer

from razzou_harness import __version__
from razzou_harness.cli.common import Dir, project_of, say
from razzou_harness.errors import InvalidInput


def upgrade(
    context: typer.Context, version: Annotated[str | None, typer.Argument(hidden=True)] = None, dir: Dir = None
) -> None:
    """Bring the image, the CI files and the service up to the installed version."""
    if version is not None and version.removeprefix("v") != __version__:
        raise InvalidInput(
            f"`harness upgrade` installs no package, and this one is {__version__}. Install the version that you "
            "want as you did this one: with pip, pipx or uv, or in a clone with `scripts/install`. "
            "Then run `harness upgrade` with no version."
        )
    project = project_of(context, dir)
    from razzou_harness.app.upgrade import upgrade

    def show(line: str) -> None:
        say(line)
        sys.stdout.flush()  # a build is slow, and an error must come after what led to it

    upgrade(project, show)

"""Which image a project's sandboxes run, on a driver that runs images."""

import re

from razzou_harness import __version__
from razzou_harness.design.config import Config

OUR_IMAGE = f"razzou-harness/agent:{__version__}"


def image_of(config: Config) -> str:
    """Our own image is always this release's: a design that an earlier one stored still names that one's."""
    return OUR_IMAGE if re.fullmatch(r"razzou-harness/agent:[\d.]+", config.sandbox.image) else config.sandbox.image

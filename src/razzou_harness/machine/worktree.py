"""The design as it stands in the owner's work tree, committed or not."""

import os
from pathlib import Path

from razzou_harness.api.project import CONFIG
from razzou_harness.design.config import Config
from razzou_harness.design.loading import is_design_file, parse_config, parse_design
from razzou_harness.design.model import Design
from razzou_harness.design.problems import Problem
from razzou_harness.errors import InvalidInput
from razzou_harness.protect.decoding import DecodeError, decode_json


def _read(root: Path, path: str) -> bytes:
    try:
        return (root / path).read_bytes()
    except OSError as error:
        raise InvalidInput(f"{path}: can't be read: {error.strerror}") from None


def read_config(root: Path) -> Config:
    return parse_config(_read(root, CONFIG), root.name)[0]


def read_design(root: Path) -> tuple[Design, list[Problem]]:
    paths = [
        os.path.relpath(f"{folder}/{name}", root) for folder, _, names in os.walk(root / "harness") for name in names
    ]
    files = {path: _read(root, path) for path in paths if is_design_file(path)}
    return parse_design(files, dict.fromkeys(paths, ""), root.name)  # blob ids matter only to the daemon


def named_trunk(root: Path) -> str | None:
    """The one setting that is read from the work tree: it says where to find the others."""
    try:
        trunk = decode_json((root / CONFIG).read_bytes())["project"]["trunk"]
    except (OSError, DecodeError, LookupError, TypeError):
        return None
    return trunk if isinstance(trunk, str) and trunk.isprintable() else None

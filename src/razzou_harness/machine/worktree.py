"""The design as it stands in the owner's work tree, committed or not."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from razzou_harness.api.project import CONFIG
from razzou_harness.design.config import Config
from razzou_harness.design.limits import verify_sizes
from razzou_harness.design.loading import is_design_file, parse_config, parse_design
from razzou_harness.design.model import Design
from razzou_harness.design.problems import Problem
from razzou_harness.design.prompts import PROMPT_PATHS
from razzou_harness.errors import InvalidInput
from razzou_harness.git.objects import is_stored_as
from razzou_harness.protect.decoding import DecodeError, decode_json, read_bounded


def read_as_git(file: Path) -> bytes:
    """Of a link, the daemon gets only where it points."""
    return os.readlink(bytes(file)) if file.is_symlink() else read_bounded(file)


def _read(root: Path, path: str) -> bytes:
    try:
        return read_as_git(root / path) if path in PROMPT_PATHS else read_bounded(root / path)
    except OSError as error:
        raise InvalidInput(f"{path}: can't be read: {error.strerror}") from None


def read_config(root: Path) -> Config:
    return parse_config(_read(root, CONFIG), root.name)[0]


def config_if_any(root: Path) -> Config | None:
    return read_config(root) if (root / CONFIG).exists() else None


def paths_under(root: Path, top: str) -> list[str]:
    walk = os.walk(root / top)
    return [os.path.relpath(f"{folder}/{name}", root) for folder, _, names in walk for name in names]


def sized_design_files(root: Path, paths: Iterable[str]) -> list[str]:
    """Those of the paths that are design files. Raises DesignError past a limit, with none of them read."""
    files = {path: root / path for path in paths if is_design_file(path)}
    verify_sizes({path: file.stat().st_size if os.path.isfile(file) else 0 for path, file in files.items()})
    return list(files)


def read_design(root: Path) -> tuple[Design, list[Problem]]:
    paths = paths_under(root, "harness")
    files = {path: _read(root, path) for path in sized_design_files(root, paths)}
    return parse_design(files, dict.fromkeys(paths, ""), root.name)  # blob ids matter only to the daemon


def uncommitted(root: Path, blob_ids: Mapping[str, str]) -> list[str]:
    """Design files that differ from the committed ones. Asking git could run a filter on them."""

    def differs(path: str) -> bool:
        if not (file := root / path).is_file() or file.is_symlink() or "/." in path or "__pycache__" in path:
            return False
        return not is_stored_as(file.read_bytes(), blob_ids.get(path, ""))

    return sorted(filter(differs, ("init.sh", *paths_under(root, "harness"))))


def named_trunk(root: Path) -> str | None:
    """The one setting that is read from the work tree: it says where to find the others."""
    try:
        trunk = decode_json(read_bounded(root / CONFIG))["project"]["trunk"]
    except (OSError, DecodeError, LookupError, TypeError):
        return None
    return trunk if isinstance(trunk, str) and trunk.isprintable() else None

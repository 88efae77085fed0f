"""A project's own layer on the agents' image: `harness/Dockerfile`, with `harness/` as its context."""

import hashlib
import os
import re
from pathlib import Path
from typing import IO, cast

from razzou_harness.api.project import CONFIG
from razzou_harness.design.config import Config
from razzou_harness.machine.docker_engine import Json
from razzou_harness.sandbox.driver import HOME, NeedsRepair
from razzou_harness.sandbox.images import OUR_IMAGE

DOCKERFILE = "harness/Dockerfile"
OUR_REPOSITORY = OUR_IMAGE.partition(":")[0]
_DESIGN = ("config.json", "lock.json", "modules")  # a new plan is no reason to build again
_NAME = re.compile(r"([\w.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:\w[\w.-]{0,127})?", re.ASCII)


class Layer:
    def __init__(self, root: Path, config: Config) -> None:
        self._folder, self.name = root / "harness", config.sandbox.image
        self.rename = f'In {CONFIG}, set sandbox.image to a name like "{config.project.name.lower()}-agent:latest".'
        if self.name.partition(":")[0] == OUR_REPOSITORY:
            raise NeedsRepair(f"{DOCKERFILE} adds a layer, so the project needs an image name of its own.", self.rename)
        if not _NAME.fullmatch(self.name):
            raise NeedsRepair(f"sandbox.image is not a name that {DOCKERFILE}'s image can be tagged with.", self.rename)

    @classmethod
    def of(cls, root: Path, config: Config) -> "Layer | None":
        return cls(root, config) if (root / DOCKERFILE).is_file() else None

    def _paths(self) -> list[str]:
        from docker.utils.build import exclude_paths

        ignore = self._folder / ".dockerignore"
        lines = ignore.read_text("utf-8-sig", "replace").splitlines() if ignore.is_file() else []
        patterns = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
        return sorted(exclude_paths(str(self._folder), patterns))

    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in self._paths():
            path = self._folder / name
            if name.partition("/")[0] not in _DESIGN and (path.is_symlink() or path.is_file()):
                content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
                digest.update(b"%s\0%d\0%s" % (os.fsencode(name), len(content), content))
        return digest.hexdigest()

    def context(self) -> IO[bytes]:
        from docker.utils.build import create_archive

        return cast(IO[bytes], create_archive(str(self._folder), self._paths()))


def sits_on(image: Json, base: Json) -> bool:
    layers: list[str] = base["RootFS"]["Layers"]
    return bool(image["RootFS"]["Layers"][: len(layers)] == layers)


def check_built(image: Json, base: Json) -> None:
    """Here the mistake has a name. At the gateway it would be a sandbox that doesn't start."""
    if not sits_on(image, base):
        fix = "Begin it with the two lines `ARG HARNESS_IMAGE` and `FROM ${HARNESS_IMAGE}`."
        raise NeedsRepair(f"{DOCKERFILE} doesn't build on the agents' image.", fix)
    if (image["Config"].get("User") or "").partition(":")[0] not in ("agent", "1500"):
        raise NeedsRepair(f"{DOCKERFILE} ends as another user than agent.", "End it with the line `USER agent`.")
    if (image["Config"].get("WorkingDir") or "").rstrip("/") != HOME:
        raise NeedsRepair(
            f"{DOCKERFILE} ends in another folder than {HOME}.", f"End it with the line `WORKDIR {HOME}`."
        )

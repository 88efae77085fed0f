"""The image that OpenShell's sandboxes run: whether it is current, and building it."""

import hashlib
import re
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from razzou_harness import __version__
from razzou_harness.design.config import Config
from razzou_harness.machine.docker_engine import Json, build, connect, find
from razzou_harness.machine.layer import DOCKERFILE, OUR_REPOSITORY, Layer, check_built, sits_on
from razzou_harness.machine.shipped import shipped
from razzou_harness.sandbox.driver import NeedsRepair
from razzou_harness.sandbox.images import OUR_IMAGE, image_of

if TYPE_CHECKING:
    from docker import APIClient

_LABEL = "dev.razzou-harness."
# Every image of ours has the first, with or without Claude Code, and is known by it.
_CLAUDE_VERSION, _RECIPE, _LAYER = (_LABEL + name for name in ("claude-code", "recipe", "layer"))


@dataclass(frozen=True)
class ImageState:
    name: str
    exists: bool  # in this machine's Docker, which says nothing of a remote gateway
    outdated: str | None  # why, as a sentence
    buildable: bool  # whether `build_images` makes the image of this name


def inspect_image(root: Path, config: Config, needed: Mapping[str, Path | None]) -> ImageState:
    """`needed` are the binaries of the project's agents, and where the host has each."""
    name, layer = image_of(config), Layer.of(root, config)
    with connect() as api:
        image, base = find(api, name), find(api, OUR_IMAGE)
    outdated = _why_outdated(image, base, layer, needed) if image else None
    return ImageState(name, image is not None, outdated, bool(layer) or name == OUR_IMAGE)


def _why_outdated(image: Json, base: Json | None, layer: Layer | None, needed: Mapping[str, Path | None]) -> str | None:
    labels = _labels(image)
    if layer and labels.get(_LAYER) != layer.digest():
        return f"{DOCKERFILE}, or a file beside it, has changed since it was built."
    if layer and not (base and sits_on(image, base)):
        return f"It sits on an older base than {OUR_IMAGE}."
    if _CLAUDE_VERSION not in labels:
        return None  # the owner's own, of which we know nothing
    for name, path in needed.items():
        if not (digest := labels.get(_digest_label(name))):
            return f"It has no `{name}`."
        if path and digest != _digest(path):
            if name == "claude":
                return f"Its Claude Code ({labels[_CLAUDE_VERSION]}) differs from the host's ({_version(path)})."
            return f"Its `{name}` differs from the host's."
    if labels.get(_RECIPE) != _digest(*_recipe()):
        return "The harness's Dockerfile has changed since it was built."
    return None


def build_images(root: Path, config: Config, programs: Mapping[str, Path], show: Callable[[str], None]) -> None:
    """Builds our image, then the project's layer if it has one. `show` gets a line at a time."""
    layer = Layer.of(root, config)
    with connect() as api:
        if layer and (taken := find(api, layer.name)) and _CLAUDE_VERSION not in _labels(taken):
            raise NeedsRepair(f"sandbox.image names {layer.name}, which the build would replace.", layer.rename)
        show(f"Building {OUR_IMAGE}. The first time takes some minutes.")
        labels = {_digest_label(name): _digest(path) for name, path in programs.items()}
        version = _version(programs["claude"]) if "claude" in programs else "none"
        labels |= {_CLAUDE_VERSION: version, _RECIPE: _digest(*_recipe())}
        with _context(programs) as context:
            fix = "See that containers can reach the internet and Docker has room, and build again."
            base = build(api, context, {"AGENTS": " ".join(sorted(programs))}, labels, show, fix)
        _tag(api, base, OUR_IMAGE, show)
        if layer:
            show(f"Building {layer.name} from {DOCKERFILE}.")
            with layer.context() as context:
                fix = f"Correct {DOCKERFILE}, and build again."
                image = build(api, context, {"HARNESS_IMAGE": OUR_IMAGE}, {_LAYER: layer.digest()}, show, fix)
            check_built(image, base)
            _tag(api, image, layer.name, show)
        _remove_older(api, show)


def _tag(api: "APIClient", image: Json, name: str, show: Callable[[str], None]) -> None:
    from docker.utils import parse_repository_tag

    api.tag(image["Id"], *parse_repository_tag(name), force=True)
    show(f"Built {name}.")


def _remove_older(api: "APIClient", show: Callable[[str], None]) -> None:
    from docker.errors import APIError

    # Newest first, so that a layer goes before its base.
    for image in sorted(api.images(filters={"label": _CLAUDE_VERSION}), key=lambda image: -image["Created"]):
        names = [name for name in image["RepoTags"] or () if name != "<none>:<none>"]
        # Without force, Docker keeps an image that a container or another image uses.
        with suppress(APIError):
            # Labels are inherited. But only an image that we built has one of ours as its last step.
            last_step = api.history(image["Id"])[0]["CreatedBy"]  # type: ignore[no-untyped-call]
            if all(map(_is_older, names)) and f"LABEL {_LABEL}" in last_step:
                api.remove_image(image["Id"])
                show(f"Removed the older image {names[0] if names else image['Id'][7:19]}.")


def _is_older(name: str) -> bool:
    repository, _, tag = name.partition(":")
    theirs, ours = ([*map(int, re.findall(r"\d+", version))] for version in (tag, __version__))
    return repository == OUR_REPOSITORY and bool(re.fullmatch(r"[\d.]+", tag)) and theirs < ours


def _digest_label(program: str) -> str:
    return f"{_LABEL}{'claude-code' if program == 'claude' else program}-sha256"


def _labels(image: Json) -> dict[str, str]:
    return image["Config"].get("Labels") or {}


def _recipe() -> list[Path]:
    return [shipped("docker") / name for name in ("Dockerfile", "downloads.txt", "install-tool")]


def _context(programs: Mapping[str, Path]) -> IO[bytes]:
    archive = tempfile.TemporaryFile()  # noqa: SIM115
    with tarfile.open(fileobj=archive, mode="w") as tar:
        folder = tarfile.TarInfo("agents")  # it may be empty
        folder.type, folder.mode = tarfile.DIRTYPE, 0o755
        tar.addfile(folder)
        files = {path.name: path for path in _recipe()} | {f"agents/{name}": path for name, path in programs.items()}
        for name, path in files.items():
            entry = tarfile.TarInfo(name)  # with the same owner and mode on every machine
            entry.size, entry.mode = path.stat().st_size, 0o755
            with path.open("rb") as file:
                tar.addfile(entry, file)
    archive.seek(0)
    return archive


def _digest(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _version(claude: Path) -> str:
    """From the note beside our extra's binary, or the name that Claude's installer gives it. The host never runs it."""
    note = claude.with_name("claude.version")
    found = re.match(r"\d+(\.\d+)+", note.read_text(errors="replace") if note.is_file() else claude.resolve().name)
    return found[0] if found else "unknown"

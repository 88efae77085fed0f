"""Where the machine's folders are, and reading its `settings.json`."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from razzou_harness.design.problems import DesignError, Problem
from razzou_harness.design.validation import Report, validate
from razzou_harness.design.values import Model
from razzou_harness.errors import InvalidInput
from razzou_harness.protect.decoding import DecodeError, decode_json, read_bounded

M = TypeVar("M", bound=Model)


def harness_folder(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    return (Path(value) if value.startswith("/") else Path.home() / default) / "harness"


def config_folder() -> Path:
    return harness_folder("XDG_CONFIG_HOME", ".config")


def read_settings(model: type[M], folder: Path) -> M:
    file = folder / "settings.json"
    try:
        document = decode_json(data := read_bounded(file))
    except FileNotFoundError:
        return cast(M, model.model_construct())
    except OSError as error:
        raise InvalidInput(f"{file} can't be read: {error.strerror}. Make it a file that you may read.") from None
    except DecodeError as error:
        raise InvalidInput(f"{file}: {error}") from None
    report = Report({str(file): data})
    settings = validate(model, document, str(file), report)
    if settings is None or report.errors:
        raise DesignError([*map(_without_logins, report.errors)])
    return settings


def _without_logins(problem: Problem) -> Problem:
    """A value of the wrong kind is quoted, and a proxy's URL is often pasted whole."""
    message = re.sub(r'"[^"\s]*:[^"\s]*(@|\.\.\.)[^"\s]*"', '"..."', problem.message)
    if "not a known key" in message and re.search(r"(?i)\.\w*(key|password|token|secret)$", problem.field):
        message = "is not a known key; remove it, and store the secret with `harness keys set`"
    return replace(problem, message=message)

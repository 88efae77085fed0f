"""The design and the settings that are in effect, for showing."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel

from razzou_harness.api.reader import Json
from razzou_harness.design.config import Config
from razzou_harness.design.model import Design


class Setting(NamedTuple):
    path: str
    value: str
    about: str
    changed: bool = False  # from its default


def design_of(event: Json) -> Design:
    return Design.model_validate_json(json.dumps(event["design"]))


def project_settings(config: Config) -> list[Setting]:
    plain = {*_settings(Config.model_validate({"harnessVersion": "", "project": {"name": "a"}}))}
    return [each._replace(changed=each not in plain) for each in _settings(config)]


def _settings(model: BaseModel, prefix: str = "") -> Iterator[Setting]:
    values = model.model_dump(mode="json", by_alias=True)
    for name, field in type(model).model_fields.items():
        key = field.serialization_alias or name
        if isinstance(inner := getattr(model, name), BaseModel):
            yield from _settings(inner, f"{prefix}{key}.")
        elif key in values:
            value = dict.fromkeys(inner, "(hidden)") if name == "env" else values[key]  # in case one is a secret
            yield Setting(
                prefix + key, json.dumps(value, ensure_ascii=False), (field.description or "").replace("`", "")
            )


def machine_settings() -> dict[str, list[str]]:
    """Only what is named here is shown, so a secret in a new field stays out."""
    from razzou_harness.app.notify import services
    from razzou_harness.machine.settings import Folders, load_settings

    settings = load_settings(folders := Folders.find())
    return {
        "File": [str(folders.settings_file)],
        "Notifications": services(),
        "Routed hosts": [route.host for route in settings.routes],
        "Private registries": [registry.host for registry in settings.registries],
        "Company proxy": [settings.proxy.host_and_port[0]] if settings.proxy else [],
        "Toolchains": [*settings.toolchains],
    }

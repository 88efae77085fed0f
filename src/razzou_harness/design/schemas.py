"""JSON Schemas of the owner's files, for editors."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from .config import Config
from .plans import OwnerAction, Plan


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # a title would only repeat the key


def json_schemas() -> dict[str, dict[str, Any]]:
    schemas = {}
    for name, kind in (("config", Config), ("plan", Plan), ("owner-actions", list[OwnerAction])):
        schema = TypeAdapter(kind).json_schema(schema_generator=_Generator)
        if "properties" in schema:
            schema["properties"]["$schema"] = {"type": "string", "description": "Where an editor finds this schema."}
        schemas[name] = {"$schema": _Generator.schema_dialect, **schema}
    return schemas

"""A report by schema, from a CLI that gives it as its last message."""

import json
import re

from razzou_harness.agents.output import parse_object
from razzou_harness.agents.stream import Json

_LONGEST_REPORT = 100_000
_MOST_TRIES = 200
_OPENING = re.compile(r'\{\s*"')


def strict(schema: Json) -> Json:
    """The schema as OpenAI's strict mode takes it: closed objects, whose optional fields are null instead."""
    result = {key: value for key, value in schema.items() if key not in ("$schema", "default")}
    for key in ("properties", "$defs"):
        if key in result:
            result[key] = {name: strict(part) for name, part in result[key].items()}
    if "items" in result:
        result["items"] = strict(result["items"])
    if "anyOf" in result:
        result["anyOf"] = [strict(part) for part in result["anyOf"]]
    if result.get("type") == "object":
        fields, required = result.get("properties", {}), schema.get("required", ())
        properties = {name: part if name in required else _or_null(part) for name, part in fields.items()}
        result |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return result


def _or_null(schema: Json) -> Json:
    null = {"type": "null"}
    return schema if null in schema.get("anyOf", ()) else {"anyOf": [schema, null]}


def report_in(message: str) -> Json | None:
    """The message's last JSON object, whatever prose or code fence is around it. A null field is one left out."""
    text, found, end = message[-_LONGEST_REPORT:], None, 0
    decoder = json.JSONDecoder(strict=False)  # a model may break a line inside a string
    for opening in list(_OPENING.finditer(text))[-_MOST_TRIES:]:
        if opening.start() >= end:
            try:
                value, end = decoder.raw_decode(text, opening.start())
                found = parse_object(json.dumps(_without_nulls(value)))
            except (ValueError, RecursionError):
                continue
    return found


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value

"""Tables of fields, from the JSON schemas."""

import json

from pydantic import TypeAdapter

from razzou_harness.daemon.openapi import description
from razzou_harness.design.schemas import json_schemas
from razzou_harness.functions.policy import Policy
from razzou_harness.machine.settings import Settings
from tests.support.docs.tables import codes, prose, table

FILES, API = json_schemas(), description()
_OTHERS = {"settings": TypeAdapter(Settings).json_schema(), "policy": Policy.model_json_schema()}
_DEFINED = {name: shape for schema in (FILES | _OTHERS).values() for name, shape in schema.get("$defs", {}).items()}
SCHEMAS = FILES | _OTHERS | _DEFINED | API["components"]["schemas"]
# These are described once, and not at each use.
_APART = {"Check": "[checks](plans.md#checks)", "Feature": "[features](#feature)", "Fallback": "object"}
_TYPES = {"string": "text", "integer": "whole number", "boolean": "`true`, `false`", "null": "`null`"}


def _shape(schema):
    """What it is when it isn't null, and the name of that."""
    schema = schema.get("anyOf", [schema])[0]
    name = schema.get("$ref", "").rpartition("/")[2]
    return SCHEMAS.get(name, schema), name


def _inner(shape):
    return shape.get("items") or shape.get("additionalProperties")


def _values(schema):
    if options := schema.get("anyOf"):
        return ", ".join(map(_values, options))
    shape, name = _shape(schema)
    if "type" not in shape:
        return ""  # its owner judges it
    kinds = shape["type"] if isinstance(shape["type"], list) else [shape["type"]]
    if name in _APART:
        return _APART[name]
    if "enum" in shape:
        return codes(shape["enum"])
    if inner := _inner(shape):
        return f"{'list' if 'items' in shape else 'map'} of {_values(inner).replace('object', 'objects')}"
    if "maximum" in shape:
        least = f"{shape['minimum']:,}" if "minimum" in shape else f"above {shape['exclusiveMinimum']:,}"
        return f"{least} to {shape['maximum']:,}"
    bound = "".join(f" {word} {shape[key]:,}" for key, word in _BOUNDS.items() if key in shape)
    return ", ".join(_TYPES.get(kind, kind) + bound for kind in kinds)


_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above"}


def walk(schema, path=""):
    """Each field in it, at any depth: its path, its schema, and whether it is required."""
    shape, name = _shape(schema)
    if path and name in _APART:
        return
    if inner := _inner(shape):
        yield from walk(inner, path and path + ("[]" if "items" in shape else ".<name>"))
    for key, field in shape.get("properties", {}).items():
        if key != "$schema":
            yield (below := f"{path}.{key}".lstrip(".")), field, key in shape.get("required", ())
            yield from walk(field, below)


def _roles_once(found):
    """The Manager has just what every role has. The others keep the rows in which they differ."""
    common = {path.removeprefix("roles.manager."): rest for path, *rest in found if path.startswith("roles.manager.")}
    yield from ((f"roles.<role>.{key}", *rest) for key, rest in common.items())
    for path, *rest in found:
        if not (path.startswith("roles.") and common.get(path.split(".", 2)[-1]) == rest):
            yield path, *rest


def _is_section(field):
    """It has nothing to say beside its fields' rows."""
    return "$ref" in field


def _row(path, field, required):
    default = "" if field.get("default") is None else f"`{json.dumps(field['default']).removesuffix('.0')}`"
    return f"`{path}`", _values(field), "required" if required else default, prose(field["description"])


def of_schema(name, *sections):
    """All its fields, or those in these sections."""
    found = [each for each in walk(SCHEMAS[name]) if not sections or each[0].split(".")[0].rstrip("[]") in sections]
    rows = [_row(*each) for each in _roles_once(found) if not _is_section(each[1])]
    if name == "Status":  # a reply, in which all is there and nothing has a default
        return table(("Field", "Values", "Meaning"), ((*row[:2], row[3]) for row in rows))
    return table(("Field", "Values", "Default", "Meaning"), rows)


def routes():
    rows = []
    for path, item in API["paths"].items():
        if operation := item.get("post"):
            rows.append((f"`{path}`", "", prose(f"{operation['summary']} {operation.get('description', '')}")))
            for key, field, required in walk(operation["requestBody"]["content"]["application/json"]["schema"]):
                rows.append((f"&emsp;**`{key}`**" if required else f"&emsp;`{key}`", *_row(key, field, required)[1::2]))
    return table(("Route, and its fields", "Values", "Meaning"), rows)

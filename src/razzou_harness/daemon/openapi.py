"""The control API's OpenAPI description. All that it describes is public."""

import inspect
from dataclasses import fields
from typing import get_args

from pydantic import TypeAdapter

from razzou_harness.api.requests import PUBLIC, Request
from razzou_harness.daemon.status_schema import STATUS, Json, record, text

_ABOUT = (
    "HTTP/1.1 on the Unix socket `.harness/api.sock` of a project whose daemon is running. Whoever can enter that "
    "folder may use it. Keys are given in full, and a number may be sent as a string. Later releases keep all this "
    "working, and may add routes, fields and values. Texts that are meant for people may change."
)
_ERRORS = {
    "400": "The request, the config or the design is invalid. The command would exit with 2.",
    "409": "It has to wait for the owner, or for something else. The command would exit with 3.",
    "413": "The request is over 1 MiB.",
    "500": "It failed, or can't be done as things stand. The command would exit with 1.",
    "503": "Too many requests to this route are under way. Nothing was done.",
    "default": "Any other error, such as 405 for the wrong method, or 408 for a request that came too slowly.",
}


def description() -> Json:
    status = _reading("status", "The project's status.", _ref("schemas", "Status"))
    itself = _reading("openapi", "This description.", {"type": "object"})
    replies = {
        "Status": STATUS,
        "Reply": record("A command's reply.", message=text("What was done, for people.")),
        "Error": record("Any error.", error=text("What is wrong and how to fix it, for people.")),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "razzou-harness control API", "version": "1", "description": _ABOUT},
        "servers": [{"url": "http://localhost", "description": "Any host name will do, through the socket."}],
        "paths": {"/v1/status": status, "/v1/openapi.json": itself} | {p: _command(kind) for p, kind in PUBLIC.items()},
        "components": {
            "schemas": replies | {kind.__name__: _body(kind) for kind in PUBLIC.values()},
            "responses": {code: _json(_ref("schemas", "Error"), description=why) for code, why in _ERRORS.items()},
        },
    }


def _ref(section: str, name: str) -> Json:
    return {"$ref": f"#/components/{section}/{name}"}


def _json(schema: Json, **more: object) -> Json:
    return {**more, "content": {"application/json": {"schema": schema}}}


def _reading(name: str, summary: str, schema: Json) -> Json:
    responses = {"200": _json(schema, description=summary), "default": _ref("responses", "default")}
    return {"get": {"operationId": name, "summary": summary, "responses": responses}}


def _command(kind: type[Request]) -> Json:
    summary, _, more = inspect.cleandoc(kind.__doc__ or "").partition("\n\n")
    done = _json(_ref("schemas", "Reply"), description="Done.")
    operation = {
        "operationId": kind.__name__.lower(),
        "summary": summary,
        **({"description": " ".join(more.split())} if more else {}),
        "requestBody": _json(_ref("schemas", kind.__name__), required="required" in _body(kind)),
        "responses": {"200": done} | {code: _ref("responses", code) for code in _ERRORS},
    }
    return {"post": operation}


def _body(kind: type[Request]) -> Json:
    schema = TypeAdapter(kind).json_schema()
    schema.pop("description", None)  # the route has it
    for each in fields(kind):
        shape = schema["properties"][each.name]
        del shape["title"]
        _, shape["description"] = get_args(each.type)
    return schema | {"additionalProperties": False}

"""Nia's searches. Requests are as its client nia-ai-py 1.3 makes them. That types no reply, so the fields are those
that Nia's MCP server reads."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from razzou_harness.functions.built_in._hits import cut, first, given, hits, listed, unexpected
from razzou_harness.functions.context import Context, Reply
from razzou_harness.functions.signature import Json, text

HOST = "apigcp.trynia.ai"
Package = Annotated[str, text(214)]
Registry = Annotated[
    Literal["npm", "py_pi", "pypi", "crates_io", "golang_proxy", "go_modules", "ruby_gems"],
    AfterValidator(lambda name: "py_pi" if name == "pypi" else name),
]
_PASSAGE = {
    "source": "source.display_name repository metadata.repository metadata.source_name",
    "url": "source.url url metadata.url metadata.sourceURL",
    "file": "source.file_path source.document_name file_path metadata.file_path metadata.document_name",
}
_CODE = {
    "file": "result.file_path file_path metadata.filename",
    "line": "result.start_line start_line metadata.start_line",
}


def post(context: Context, path: str, *, check: bool = True, **body: object) -> Reply:
    headers = {"authorization": f"Bearer {context.key(HOST)}"}
    return context.request("POST", f"https://{HOST}/v2/{path}", headers=headers, json=given(**body), check=check)


def ask(context: Context, question: str, **options: Any) -> Json:
    messages = [{"role": "user", "content": question}]
    # Fast mode, the default, skips the model that writes the answer.
    return passages(post(context, "search", mode="query", messages=messages, fast_mode=False, **options), 10)


def passages(reply: Reply, most: int) -> Json:
    body = reply.json()
    if not isinstance(body, dict):
        raise unexpected(reply, "answer or results")
    answer, lists = first(body, "answer content"), ("results", "sources", "source_paths")
    items = [] if answer and not any(body.get(name) for name in lists) else listed(reply, *lists)[:most]
    items = [{"file_path": item} if isinstance(item, str) else item for item in items]
    return given(answer=cut(str(answer or ""), 8000), errors=cut(str(first(body, "errors") or ""), 500)) | {
        "results": hits(reply, items, _PASSAGE, {"content": "content preview"})
    }


def code(context: Context, kind: Literal["search", "grep"], registry: Registry, most: int, **body: object) -> Json:
    """A `version` that Nia doesn't have gives way to its default, and the result says which was searched."""
    registry = "golang_proxy" if registry == "go_modules" else registry
    reply = post(context, f"packages/{kind}", check=False, registry=registry, **body)
    if body.get("version") and reply.status in (400, 404, 422):
        return code(context, kind, registry, most, **(body | {"version": None}))
    context._checked(reply)
    found = hits(reply, listed(reply, "results")[:most], _CODE, {"content": "result.content content document"})
    return given(version=cut(str(first(reply.json(), "version_used") or ""), 100)) | {"results": found}

"""An MCP server that only reads, for a CLI whose one way to read is its shell.

It runs in the sandbox, from this source and with the standard library alone.
"""

from __future__ import annotations

import json
import subprocess
import sys
from itertools import islice
from typing import Any

_MOST_CHARACTERS = 40_000
_MOST_LINES = 1000


def read(path: str, first_line: int = 1) -> str:
    """A file's lines, numbered. A long file comes in parts: ask again from a later line."""
    with open(path, errors="replace") as file:
        lines = islice(enumerate(file, 1), first_line - 1, first_line - 1 + _MOST_LINES)
        return "".join(f"{number}\t{line[:2000].rstrip()}\n" for number, line in lines)


def grep(pattern: str, path: str = ".") -> str:
    """The checkout's lines that match an extended regular expression, in a file, a folder or a glob."""
    return _git("grep", "--untracked", "-EIn", "-e", pattern, "--", path)


def glob(path: str = ".") -> str:
    """The checkout's files in a folder, or those that match a glob such as `*.py`."""
    return _git("ls-files", "--cached", "--others", "--exclude-standard", "--", path)


def _git(*arguments: str) -> str:
    pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # An escaped name could not be passed on to `read`.
    with subprocess.Popen(["git", "-c", "core.quotePath=false", *arguments], errors="replace", **pipes) as git:
        return str(git.stdout and git.stdout.read(_MOST_CHARACTERS + 1))


_TOOLS: dict[str, Any] = {tool.__name__: tool for tool in (read, grep, glob)}


def _described(name: str, tool: Any) -> dict[str, Any]:
    kinds = {key: kind for key, kind in tool.__annotations__.items() if key != "return"}
    schema = {
        "type": "object",
        "properties": {key: {"type": "integer" if kind == "int" else "string"} for key, kind in kinds.items()},
        "required": list(kinds)[: -len(tool.__defaults__)],
    }
    return {"name": name, "description": tool.__doc__, "inputSchema": schema, "annotations": {"readOnlyHint": True}}


def _answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "files", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [_described(*item) for item in _TOOLS.items()]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "No such method."}}
    try:
        text, failed = _TOOLS[params["name"]](**params.get("arguments", {})) or "Nothing.", False
    except (KeyError, OSError, TypeError, ValueError) as error:
        text, failed = f"{type(error).__name__}: {error}", True
    text = text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}\n(The rest is cut.)"
    return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = _answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)

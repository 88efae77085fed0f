"""What the normalizers of CLIs that print JSON lines share."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from razzou_harness.agents.contract import Ending, Entry, Result
from razzou_harness.agents.output import Lines, head, number, parse_object, tail

Json = dict[str, Any]

_MAX_EVENT_BYTES = 1 << 20
_MOST_NAMES = 500
_TOOL_SUBJECTS = ("command", "pattern", "file_path", "path", "url", "query", "skill", "summary")
LIMIT_WORDING = re.compile(r"hit your [\w -]{0,30}limit|out of extra usage|reached your specified API usage limit")
_NO_CREDIT = re.compile(r"credit balance is too low|quota exceeded|exceeded your current quota", re.IGNORECASE)
_BAD_SETTING = re.compile(r"model_not_found|model \S{1,100} does not exist|Unsupported (value|parameter)")


class EventReader(ABC):
    def __init__(self) -> None:
        self._lines = Lines(_MAX_EVENT_BYTES)
        self._printed = False

    def feed(self, chunk: bytes) -> list[Entry]:
        entries: list[Entry] = []
        for line in self._lines.feed(chunk):
            self._printed = True
            if (event := parse_object(line)) is None:
                entries.append(Entry("notice", f"Unreadable or oversized output: {head(line[:1000], 200)}"))
            else:
                entries += self._read(event)
        return [replace(entry, text=text) for entry in entries if (text := _shown(entry))]

    def flush(self) -> list[Entry]:
        return self.feed(b"\n")

    def _without_result(self, cli: str, exit_code: int, stderr: str, known: Result) -> Result:
        """A CLI that printed nothing at all never started."""
        detail = tail(f"{stderr.rstrip()}\n{cli} exited with status {exit_code} and no result.")
        return replace(known, ending="error" if self._printed else "no_start", detail=detail)

    @abstractmethod
    def _read(self, event: Json) -> Iterator[Entry]: ...


def _shown(entry: Entry) -> str:
    # Each call gets its result, even a silent one: the daemon pairs them to see what keeps failing.
    return head(entry.text) or ("(no output)" if entry.kind == "result" else "")


def text_of(content: object) -> str:
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case list(parts):
            return "\n".join(filter(None, map(text_of, parts)))
    return ""


def tool_call(name: str, arguments: object) -> Entry:
    fields = arguments if isinstance(arguments, dict) else {}
    subject = next(filter(None, (text_of(fields.get(key)) for key in _TOOL_SUBJECTS)), text_of(arguments))
    # Two edits of one file differ in what isn't shown. A command is all there is to it, however it is described.
    detail = "" if "command" in fields else hashlib.sha256(json.dumps(arguments).encode()).hexdigest()
    return Entry("tool", f"{name}: {subject or json.dumps(arguments, ensure_ascii=False)}", detail=detail)


def objects(value: object) -> list[Json]:
    """The objects among a list's items or an object's values."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [item for item in items if isinstance(item, dict)]


def names(values: object) -> tuple[str, ...]:
    items = values[:_MOST_NAMES] if isinstance(values, list) else ()
    return tuple(head(item, 100) for item in items if isinstance(item, str))


def tokens(usages: list[Json], *kinds: str) -> int:
    return int(min(sum(number(usage.get(kind), 0, 1e12) or 0 for usage in usages for kind in kinds), 1e12))


def api_failure(status: float | None, message: str) -> Ending | None:
    """What a failed model call means, if that is known. The message must not be the agent's own."""
    if LIMIT_WORDING.search(message):
        return "usage_limit"
    if status == 401 or _NO_CREDIT.search(message):
        return "bad_key"
    if status in (408, 429) or (status or 0) >= 500:
        return "model_outage"
    # A mistyped model or an effort that it lacks is the owner's to fix, and must not use up every feature's attempts.
    return "no_start" if status == 404 or _BAD_SETTING.search(message) else None

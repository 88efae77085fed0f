"""An attempt's or a turn's story for `harness logs`: the harness's steps and the agent's, one JSON object a line."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from razzou_harness.agents.contract import Entry
from razzou_harness.core.records import CheckResult
from razzou_harness.text import printable

MOST_AGENT_ENTRIES = 100_000
_READ_BYTES = 256 * 1024


class Transcript:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._file = folder / "transcript.jsonl"
        self._seen = self._written = 0

    def note(self, text: str) -> None:
        """Not twice in a row, as a step that is taken again after a crash would."""
        entry = {"kind": "harness", "text": text}
        line = f"{json.dumps(entry)}\n".encode()
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - len(line), 0))
            if file.read() == line:
                return
        self._write([entry])

    def begin(self, step: str) -> None:
        """Only the end of a step's output is kept."""

    def check(self, result: CheckResult) -> None:
        text = f"{result.id} {result.verdict} ({result.duration_ms} ms)\n{result.output}".strip()
        self._write([{"kind": "check", "text": text}])

    def rewind(self) -> None:
        """The agent's stream is about to be read from its start: what is here already won't be written again."""
        self._seen = self._written = 0
        if self._file.exists():
            with self._file.open("r+b") as file:
                end = 0
                for line in file:
                    if line.endswith(b"\n"):
                        end += len(line)
                        self._written += not line.startswith((b'{"kind": "harness"', b'{"kind": "check"'))
                file.truncate(end)

    def agent(self, entries: list[Entry]) -> None:
        new = entries[max(self._written - self._seen, 0) : max(MOST_AGENT_ENTRIES - self._seen, 0)]
        self._seen += len(entries)
        self._write(
            {"kind": entry.kind, "text": entry.text} | ({"failed": True} if entry.failed else {}) for entry in new
        )

    def _write(self, entries: Iterable[Mapping[str, object]]) -> None:
        with self._file.open("a") as file:
            file.writelines(json.dumps(entry) + "\n" for entry in entries)


def read_transcript(folder: Path) -> str:
    """Its end, for the Manager. Only the start of an entry is at the margin, so none can be forged."""
    entries = []
    with suppress(FileNotFoundError), (folder / "transcript.jsonl").open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        for line in file:
            with suppress(ValueError, TypeError):  # the first may be cut
                entry = json.loads(line)
                entries.append(f"[{entry['kind']}] " + printable(entry["text"]).replace("\n", "\n    "))
    return "\n".join(entries)

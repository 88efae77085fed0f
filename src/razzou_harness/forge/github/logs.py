"""Why a CI job failed, as plain text."""

import asyncio
import re

from razzou_harness.core.records import Job
from razzou_harness.forge.contract import ForgeDown
from razzou_harness.forge.github.api import Shape
from razzou_harness.forge.github.failures import Rejected
from razzou_harness.forge.github.jobs import CommitStatus
from razzou_harness.forge.github.repository import Repository
from razzou_harness.text import printable

KEPT = 12_000
DOWNLOAD_BYTES = 8 * 1024 * 1024
_NOISE = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]{8,20}Z ?|\x1b\[[0-9;?]{0,40}[A-Za-z]")
_ERROR = "##[error]"


class _Output(Shape):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Check(Shape):
    output: _Output


async def log_of(repository: Repository, job: Job) -> str:
    api, (kind, _, key) = repository.api, job.id.partition(":")
    try:
        if kind == "job":
            text = await _download(repository, key)
        elif kind == "check":
            output = (await api.get(f"{repository.path}/check-runs/{key}", _Check)).output
            text = "\n\n".join(filter(None, (output.title, output.summary, output.text)))
        else:
            commit, _, key = key.partition(":")
            statuses = await api.pages(f"{repository.path}/commits/{commit}/statuses", CommitStatus)
            text = next((status.description or "" for status in statuses if str(status.id) == key), "")
    except Rejected as rejected:
        if rejected.status not in (404, 410):
            raise
        text = ""
    why = "it never started, or its log has expired" if kind == "job" else "it ran elsewhere, and posted no details"
    return printable(text).strip()[:KEPT] or f"GitHub has no log of {job.name}: {why}. {job.url}".strip()


async def _download(repository: Repository, job: str) -> str:
    reply = await repository.api.send("GET", f"{repository.path}/actions/jobs/{job}/logs", repeatable=True)
    if reply.status_code != 302:
        raise ForgeDown(f"{repository.site.host} didn't say where a job's log is.")
    content, headers = bytearray(), {"Accept-Encoding": "identity"}
    while True:  # The address is signed, and gets no token.
        async with repository.api.connection.stream("GET", reply.headers.get("location", ""), headers) as stored:
            if stored.status_code in (404, 410):
                return ""
            if not stored.is_success:
                raise ForgeDown(f"GitHub's storage of logs answered with an error ({stored.status_code}).")
            if (size := int(stored.headers.get("content-length", 0))) > DOWNLOAD_BYTES and "Range" not in headers:
                headers["Range"] = f"bytes={size - DOWNLOAD_BYTES}-"  # a failure is at the end
                continue
            async for chunk in stored.aiter_bytes():
                content += chunk
                if len(content) > DOWNLOAD_BYTES:
                    break
        text = await asyncio.to_thread(excerpt, content[:DOWNLOAD_BYTES].decode(errors="replace"))
        return text if len(content) <= DOWNLOAD_BYTES else f"{text[100 - KEPT :]}\n(The rest is too long to download.)"


def excerpt(log: str) -> str:
    """What leads up to the last error before the clean-up, and to the first if that is far above."""
    lines = [line for line in printable(_NOISE.sub("", log)).split("\n") if line != "##[endgroup]"]
    lines = [line if len(line) <= 2000 else f"{line[:1000]} [...] {line[-1000:]}" for line in lines]
    errors = [at for at, line in enumerate(lines) if line.startswith(_ERROR)]
    after = range(errors[0] if errors else 0, len(lines))
    end = next((at for at in after if lines[at] == "Post job cleanup."), len(lines))
    if errors:
        end = max(at for at in errors if at < end) + 1
    text = "\n".join(lines[:end]).strip()
    first = "\n".join(lines[: errors[0] + 1]).strip() if errors else text
    if len(text) - len(first) > KEPT * 3 // 4:
        return f"{_tail(first, KEPT // 2 - 1)}\n{_tail(text, KEPT // 2)}"
    return _tail(text, KEPT)


def _tail(text: str, most: int) -> str:
    return text if len(text) <= most else "[...]\n" + text[6 - most :].partition("\n")[2]

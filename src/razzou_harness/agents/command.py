"""Any program as an agent: the task on stdin, and exit 0 for done."""

from razzou_harness.agents.contract import Agent, Brief, Entry, Launch, Result
from razzou_harness.agents.output import MAX_TEXT, Lines, head, tail

_MAX_SUMMARY = 500


def launch(brief: Brief) -> Launch:
    return Launch(tuple(brief.settings.command or ()))


class CommandNormalizer:
    complete = False  # only its exit says that a command has finished

    def __init__(self) -> None:
        self._lines = Lines(4 * MAX_TEXT)
        self._last = ""
        self._tail = ""

    def feed(self, chunk: bytes) -> list[Entry]:
        # A progress bar redraws its line after each carriage return: keep what a terminal would show.
        texts = [text for line in self._lines.feed(chunk) if (text := head(line.rpartition("\r")[2]))]
        if texts:
            self._last = texts[-1]
            self._tail = "\n".join([self._tail, *texts])[-2 * MAX_TEXT :]
        return [Entry("text", text) for text in texts]

    def flush(self) -> list[Entry]:
        return self.feed(b"\n")

    def result(self, exit_code: int, stderr: str) -> Result:
        if exit_code == 0:
            summary = head(self._last.strip(), _MAX_SUMMARY) or "The command finished."
            return Result("finished", {"outcome": "done", "summary": summary})
        parts = [self._tail, tail(stderr), f"The command exited with status {exit_code}."]
        return Result("error", detail=tail("\n".join(filter(None, parts))))


AGENT = Agent(
    name="command",
    binary=None,
    model_host=None,
    skills_dir=None,
    launch=launch,
    normalizer=CommandNormalizer,
    key_variable=None,
    locate=None,
)

"""Runs handlers for the daemon, a JSON line at a time. One that hangs or crashes ends only this process."""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from razzou_harness.errors import HarnessError
from razzou_harness.functions import Context, Policy, Refused, Reply, paths
from razzou_harness.functions.context import Request, Unsent
from razzou_harness.functions.function import Function, size_of
from razzou_harness.functions.policy import Limits
from razzou_harness.functions.signature import Json
from razzou_harness.machine.functions import finding


class Line:
    """To the daemon. It takes the standard streams for itself, where no handler's `print` or `input` gets at it."""

    def __init__(self) -> None:
        self._in, self._out = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        self._messages: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._turn = threading.Lock()  # a handler may have threads
        for stream in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self._in:
            self._messages.put(json.loads(line))
        os.killpg(0, signal.SIGKILL)  # the daemon has died, and what a handler started goes too

    def exchange(self, message: Json) -> Json:
        with self._turn:
            self._out.write(json.dumps(message).encode() + b"\n")
            self._out.flush()
            return self._messages.get()


class HostMeans:
    def __init__(self, line: Line, root: Path, limits: Limits, role: str) -> None:
        self._line, self._root, self._limits, self._role = line, root, limits, role

    def send(self, request: Request) -> Reply:
        from razzou_harness.machine.functions.http import send
        from razzou_harness.machine.settings import Folders, load_settings

        try:
            settings = load_settings(folders := Folders.find())
        except HarnessError as error:
            raise Unsent(str(error)) from None
        return send(request, settings, folders)

    def key(self, host: str) -> str | None:
        from razzou_harness.machine.functions.keys import secret
        from razzou_harness.machine.settings import Folders

        return secret(Folders.find(), host)

    def ask(self, operation: str, arguments: Json) -> Any:
        if self._role == "owner" and operation in paths.OPERATIONS:
            from razzou_harness.sandbox.guest.workfiles import perform

            answer = perform(paths.file_request(operation, arguments, self._limits, str(self._root), on_host=True))
        else:
            answer = self._line.exchange({"ask": operation, "arguments": arguments})
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["result"]


class Worker:
    def __init__(self, root: Path) -> None:
        self._root, self._line = root, Line()
        self._found: dict[str, tuple[Function, str]] = {}

    def serve(self) -> None:
        answer: Json = {}
        while True:
            signal.alarm(0)
            order = self._line.exchange(answer)
            signal.alarm(int(order["seconds"]) + 5)  # should the daemon die while a handler holds the interpreter
            try:
                answer = self._carry_out(order)
            except Refused as refusal:
                answer = {"error": str(refusal)}

    def _carry_out(self, order: Json) -> Json:
        """With no name it lists the names, and with no arguments it describes."""
        if not (name := order["name"]):
            return {"result": [*finding.sources()]}
        function, source = self._found[name] = self._found.get(name) or finding.find(name, self._root)
        if "arguments" not in order:
            return {"result": function.describe(source).model_dump(mode="json")}
        limits, role = Limits(function.policy, Policy.model_construct(**order["grant"])), order["role"]
        context = Context(limits, HostMeans(self._line, self._root, limits, role), role, order["subject"])
        answer, most = function.call(context, order["arguments"]), int(limits.least("max_bytes"))
        if size_of(answer.get("result")) > most:
            raise Refused(f"The result of {name} has over {most:,} bytes. Ask for less.")
        return answer


if __name__ == "__main__":
    Worker(Path(sys.argv[1])).serve()

"""The terminal's side of doctor and setup: findings, questions and keys."""

import sys
from collections.abc import Callable
from contextlib import suppress
from getpass import getpass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from razzou_harness.api.project import Project
from razzou_harness.api.requests import Refresh
from razzou_harness.cli.common import ask, note
from razzou_harness.cli.keys import ask_for_key, store_key
from razzou_harness.errors import HarnessError
from razzou_harness.text import printable

if TYPE_CHECKING:
    from razzou_harness.app.doctor import Finding
    from razzou_harness.app.keys import KeyRing

_LABELS = {"ok": ("ok", 32), "warn": ("warn", 33), "fail": ("FAIL", 31), "skip": ("skip", 2)}
_KEY_TRIES = 3
_WHERE_FROM = {
    "api.anthropic.com": "Claude Code needs an API key, or a token from `claude setup-token`.",
    "api.openai.com": "OpenAI's models need an API key. A ChatGPT login won't do.",
}


class Guide:
    """Unless it `asks`, it takes every offer and asks for no key."""

    def __init__(self, root: Path, *, asks: bool) -> None:
        self._root, self.asks = root, asks

    def say(self, text: str) -> None:
        print(printable(text), flush=True)

    def show(self, finding: "Finding") -> None:
        label, colour = _LABELS[finding.status]
        text = f"{finding.name}: {finding.detail}" + (f"\nfix: {finding.fix}" if finding.fix else "")
        # Later lines are indented, so that no quoted text can pass for a finding.
        typer.echo(f"\x1b[{colour}m{label:4}\x1b[0m  " + printable(text).replace("\n", "\n      "))

    def confirm(self, question: str) -> bool:
        while self.asks:
            answer = _read(_line, f"{printable(question)} [Y/n] ").lower()
            if answer in ("", "y", "yes", "n", "no"):
                return not answer.startswith("n")
            note("Answer y or n.")
        return True

    def ask(self, question: str, *, hidden: bool = False) -> str:
        return _read(getpass if hidden else _line, f"{printable(question)}: ") if self.asks else ""

    def get_key(self, host: str, given: str | None = None) -> bool:
        from razzou_harness.app.keys import KeyRing

        if not (given or self.asks):
            return False
        ring = KeyRing(self._root)
        if given:
            store_key(ring, host, given)
        elif not _ask_key(ring, host):
            return False
        if (project := Project(self._root)).database.exists():
            with suppress(HarnessError):  # the key is stored, and a daemon looks again by itself
                ask(project, Refresh(key_stored=True))
        return True


def _line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError
    return line.decode(errors="replace")


def _read(reader: Callable[[str], str], prompt: str) -> str:
    try:
        return reader(prompt).strip()
    except UnicodeDecodeError:
        return "\ufffd"
    except (KeyboardInterrupt, EOFError):
        print(file=sys.stderr)  # or the shell's prompt would follow ours on its line
        raise


def _ask_key(ring: "KeyRing", host: str) -> bool:
    if host in _WHERE_FROM:
        note(_WHERE_FROM[host])
    for _ in range(_KEY_TRIES):
        try:
            if ring.takes_role(host):
                if arn := _read(_line, "ARN of the AWS view role (Enter skips): "):
                    ask_for_key(ring, host, arn)
                return bool(arn)
            if secret := _read(getpass, f"Key for {host} (hidden; Enter skips): "):
                ring.set(host, secret, typed=True)
            return bool(secret)
        except HarnessError as error:
            note(str(error))
    return False

"""progress.txt: one line for each piece of accepted work. Only the harness writes it."""

import re

from razzou_harness.text import one_line

FILE = "progress.txt"
_ACCEPTED = re.compile(rb"^\S+ feature\.accepted (\S+) attempt=(\d{1,9})\b", re.MULTILINE)
_FIXED = re.compile(rb"^\S+ fix\.accepted (\S+) round=(\d{1,9}) attempt=(\d{1,9})\b", re.MULTILINE)
_GATE = re.compile(rb"^\S+ gate\.satisfied (\S+) ", re.MULTILINE)


def accepted_line(time: str, feature: str, attempt: int, summary: str) -> str:
    return f"{time} feature.accepted {feature} attempt={attempt} {_quoted(summary)}"


def fix_line(time: str, feature: str, attempt: int, summary: str) -> str:
    plan, _, number = feature.rpartition("/fix")
    return f"{time} fix.accepted {plan} round={number} attempt={attempt} {_quoted(summary)}"


def gate_line(time: str, gate: str, title: str) -> str:
    return f"{time} gate.satisfied {gate} by=owner {_quoted(title)}"


def _quoted(text: str) -> str:
    return '"' + one_line(text, 160).replace('"', "'") + '"'


def append(ledger: bytes, lines: list[str]) -> bytes:
    return _ended(ledger) + "".join(f"{line}\n" for line in lines).encode()


def merge(trunk: bytes, branch: bytes) -> bytes:
    """The trunk's lines, then those that only the branch has."""
    known = set(trunk.splitlines())
    return _ended(trunk) + b"".join(line + b"\n" for line in branch.splitlines() if line not in known)


def accepted(ledger: bytes) -> dict[str, int]:
    """Each accepted feature, with the attempt that landed."""
    fixes = [(plan + b"/fix" + number, attempt) for plan, number, attempt in _FIXED.findall(ledger)]
    return {key.decode(errors="replace"): int(attempt) for key, attempt in (*_ACCEPTED.findall(ledger), *fixes)}


def satisfied_gates(ledger: bytes) -> list[str]:
    return [gate.decode(errors="replace") for gate in _GATE.findall(ledger)]


def _ended(ledger: bytes) -> bytes:
    return ledger if not ledger or ledger.endswith(b"\n") else ledger + b"\n"

"""What the daemon may ask of a driver: only what OpenShell can do too. No host path crosses this line."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from razzou_harness.core import places
from razzou_harness.core.records import Caps, Figures, Metered, Refusal
from razzou_harness.design.config import Price
from razzou_harness.errors import HarnessError
from razzou_harness.git.supplies import Extras
from razzou_harness.network.policy import Access
from razzou_harness.sandbox.guest import calls

HOME, WORK, FILES = places.HOME, places.WORK, places.FILES
FEED_BYTES = 768 * 1024  # a request to a gateway may have 1 MiB in all
CALL_BYTES = calls.CALL_BYTES


class SandboxError(HarnessError):
    """A call failed. The sandbox may well be there still."""


class SandboxGone(SandboxError):
    """The sandbox has ended for certain. A gateway that merely can't be reached never raises this."""


class _WithFix(SandboxError):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem}\n{fix}")
        self.problem, self.fix = problem, fix


class Unreachable(_WithFix):
    """The gateway doesn't answer, for now. Its sandboxes and their agents may well be at work."""


class Interrupted(Unreachable):
    """The gateway is there, and cut a command short or had no room for a call, as while its replicas are replaced."""


class NeedsRepair(_WithFix):
    """The driver refuses what it was asked, and will until the owner acts. Asking again is no use."""


class CheckoutFailed(SandboxError):
    """Git in the sandbox couldn't write the commit's files."""


class ProgramMissing(SandboxError):
    """An agent's binary isn't installed where sandboxes get it from."""


@dataclass(frozen=True)
class SandboxSpec:
    name: str  # at most 19 characters, and never used again
    access: Access
    programs: tuple[str, ...] = ()  # agent binaries that must be on its PATH
    caps: Caps = field(default_factory=Caps)
    image: str = ""  # for a driver that runs images


@dataclass(frozen=True)
class Inspection:
    state: Literal["starting", "running", "stopped", "ended"]
    created: float | None  # Unix time
    caps: Caps  # those that took hold, which may be fewer than were asked for


@dataclass(frozen=True)
class Process:
    """A command to run in the checkout. At the timeout its group gets TERM, and KILL after the grace."""

    argv: Sequence[str]
    timeout_sec: float
    env: Mapping[str, str] | None = None
    stdin: bytes = b""
    grace_sec: float = 10
    # These two are for `exec` alone.
    feed: Iterable[bytes] | None = None  # a stdin too large to hold, in pieces of at most FEED_BYTES
    watch: Callable[[bytes], object] | None = None  # gets all its output as it comes


@dataclass(frozen=True)
class Allowance:
    """What a sandbox's agent may spend on its model."""

    usd: float | None  # None: it is only counted
    model: str  # for figures that name none
    prices: Mapping[str, Price]  # the owner's, which win over ours
    figures: Figures | None  # for a driver that can't meter the requests itself


@dataclass(frozen=True)
class Exit:
    code: int
    timed_out: bool
    duration_ms: int
    tail: str  # the end of stderr; for `exec`, of both streams
    cut: bool = False  # the agent was stopped with its sandbox, whose files are still there


@dataclass(frozen=True)
class Call:
    """A harness tool call that waits for its reply. Anything in the sandbox can make one, so none is trusted."""

    id: str  # 16 hex digits
    body: bytes | None  # None: larger than CALL_BYTES


@dataclass(frozen=True)
class StoredKey:
    provider: str
    host: str
    variable: str


@dataclass(frozen=True)
class AwsRole:
    """The view role, and the key of the user who may assume it. As a `StoredKey`, its host is `AWS_HOST`."""

    arn: str
    region: str
    access_key_id: str
    secret_access_key: str = field(repr=False)


class Terminal(Protocol):
    """A command on a pseudo-terminal in a sandbox."""

    async def read(self) -> bytes | int:
        """Its next output, and at the end its exit status."""

    async def write(self, data: bytes) -> None: ...

    async def resize(self, columns: int, rows: int) -> None: ...

    async def close(self) -> None:
        """Hang up. The sandbox carries on."""


class Commits(Protocol):
    """Where a driver gets the commits that it checks out."""

    @property
    def landed_objects(self) -> Path:
        """A git object folder with the trunk's history and nothing else."""

    async def pack(self, commit: str) -> bytes:
        """A git pack with what `commit` needs beyond `landed_objects`."""

    async def whole_pack(self, commit: str) -> bytes:
        """A git pack with `commit` and all its history."""

    async def boundary(self) -> list[str]:
        """Where a shallow history ends. Ask before the pack."""

    async def extras(self, commit: str) -> Extras:
        """Its submodules and LFS content."""


class Keys(Protocol):
    """The driver's providers. A secret goes in, and never comes out."""

    async def list(self) -> list[StoredKey]: ...

    async def store(self, key: StoredKey, secret: str) -> None: ...

    async def store_role(self, provider: str, role: AwsRole) -> None:
        """Assumes the role once, and raises if AWS refuses. From then on the driver renews it."""

    async def remove(self, provider: str) -> None: ...


class Driver(Protocol):
    @property
    def keys(self) -> Keys: ...

    @property
    def starts_fast(self) -> bool:
        """Whether a sandbox costs so little that one may be made on the chance that it is needed."""

    async def ping(self) -> None:
        """Raises `Unreachable` or `NeedsRepair` unless the gateway answers, is of the right version and knows us."""

    async def open(self) -> None:
        """Adopt what an earlier daemon left running."""

    async def close(self) -> None:
        """Let go. Sandboxes carry on."""

    def environment(self) -> str:
        """A digest of the image or toolchains: a pass under one says nothing about another."""

    async def create(self, spec: SandboxSpec) -> None: ...

    async def checkout(self, name: str, commit: str) -> None:
        """Make WORK a git repository at `commit`."""

    async def exec(self, name: str, process: Process) -> Exit: ...

    async def allow(self, name: str, allowance: Allowance) -> None:
        """Before `start`, and harmless twice. It holds with the daemon down, and counts all that was spent before."""

    async def metered(self, name: str) -> Metered:
        """Until it is deleted. Of a sandbox that has ended, what was last known."""

    async def start(self, name: str, process: Process) -> None:
        """Start the sandbox's one agent, detached and with its deadline. A second call does nothing."""

    def follow(self, name: str, offset: int) -> AsyncGenerator[bytes | Call | Exit]:
        """The agent's stdout from `offset`, as it comes, and then how it ended. Among that, each waiting call once."""

    async def stop(self, name: str) -> None:
        """End the agent, and keep the sandbox."""

    async def terminal(self, name: str, argv: Sequence[str], columns: int, rows: int) -> Terminal:
        """Run a command in the checkout, with the sandbox's variables."""

    def python(self, name: str) -> str:
        """The path, in the sandbox, of the Python that the guest runs on: 3.9 or newer, and perhaps not on PATH."""

    async def put(self, name: str, path: str, data: bytes, *, executable: bool = False) -> None: ...

    async def get(self, name: str, path: str, limit: int) -> bytes | None:
        """None unless `path` is a regular file of at most `limit` bytes."""

    async def scan(self, name: str, pattern: str) -> dict[str, str]:
        """`protect.scan` of the checkout, by code that the sandbox can't alter."""

    async def refusals(self, name: str) -> list[Refusal]: ...

    async def inspect(self, name: str) -> Inspection: ...

    async def list(self) -> list[str]:
        """This project's sandboxes, dead ones included."""

    async def delete(self, name: str) -> None:
        """End every process in it and remove its files. Harmless twice."""

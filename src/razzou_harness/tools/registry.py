"""The one registry. A tool is a typed, documented function, from which its MCP listing and validation are made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, TypeVar

from pydantic import Field

from razzou_harness.core.events import Event
from razzou_harness.core.state import State, module_of
from razzou_harness.core.team.records import Item, SubmissionKind
from razzou_harness.functions.signature import Refused as Refused
from razzou_harness.functions.signature import Signature
from razzou_harness.functions.signature import text as text
from razzou_harness.text import printable, suggestion
from razzou_harness.tools.grants import grants_of

Role = Literal["architect", "manager", "developer", "reviewer"]
FeatureKey = Annotated[str, Field(max_length=130, description="The feature's full key, such as app/P1/F01.")]
PlanKey = Annotated[str, Field(max_length=90, description="The plan's full key, such as app/P1.")]


class Host(Protocol):
    """The daemon, as far as a tool may know it."""

    @property
    def state(self) -> State: ...

    def record(self, event: Event) -> None: ...

    async def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether it came true in that time."""

    async def save_draft(self, sandbox: str) -> str:
        """Keeps an Architect's files, and gives their commit."""

    async def read_draft(self, commit: str, path: str) -> bytes | None: ...

    async def submit(self, call: "Call", kind: SubmissionKind, summary: str) -> str: ...

    def attempt_log(self, feature: str, attempt: int) -> str: ...

    async def script(self, code: str) -> str:
        """What it prints, among the caller's host functions."""


@dataclass(frozen=True)
class Call:
    """Who calls follows from the sandbox alone."""

    host: Host
    sandbox: str
    role: Role
    subject: str  # a Developer's feature, or the subject of a turn's item
    id: str  # for `Called.call`

    @property
    def state(self) -> State:
        return self.host.state

    @property
    def module(self) -> str:
        return module_of(self.subject)

    @property
    def item(self) -> Item:
        return self.state.team.turns[self.sandbox].item

    @property
    def took_effect(self) -> bool:
        """It is being replayed after a crash."""
        turn = self.state.team.turns.get(self.sandbox)
        return self.id in (turn.calls if turn else self.state.attempts[self.subject].exchanges)


def known(call: Call, kind: Literal["feature", "plan"], key: str) -> None:
    """Refuses one that isn't the caller's module's. A turn for the owner's messages has them all."""
    listed = call.state.design.features if kind == "feature" else call.state.design.plans
    own = [name for name in listed if call.module in ("", module_of(name))]
    if key not in own:
        hint = f" Give its full key, like {own[0]}." if own else ""
        raise Refused(f"{call.module or 'The design'} has no {kind} {key}.{suggestion(key, own) or hint}")


Handler = Callable[..., Awaitable[str]]
H = TypeVar("H", bound=Handler)


@dataclass(frozen=True)
class Tool(Signature):
    limit_sec: int
    waits: bool  # for an answer, so a replay runs the handler again

    async def run(self, call: Call, arguments: object) -> str:
        valid = self.valid(arguments)
        if call.took_effect and not self.waits:
            return "This call has already been carried out."
        return str(await self.handler(call, **{k: printable(v) if isinstance(v, str) else v for k, v in valid.items()}))


TOOLS: dict[Role, dict[str, Tool]] = {"architect": {}, "manager": {}, "developer": {}, "reviewer": {}}


def tool(*roles: Role, limit_sec: int = 120, waits: bool = False) -> Callable[[H], H]:
    def register(handler: H) -> H:
        for role in roles:
            TOOLS[role][handler.__name__] = Tool(handler, limit_sec, waits)
        return handler

    return register


def tools_of(state: State, role: Role) -> dict[str, Tool]:
    of_use = {"ask_manager": state.managed, "run_python": grants_of(state.design.config, role)}
    return {name: each for name, each in TOOLS[role].items() if of_use.get(name, True)}

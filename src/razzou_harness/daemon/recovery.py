"""Reads from git what was accepted, for a project whose event log is gone or was never on this machine."""

from razzou_harness.core import ledger
from razzou_harness.core.events import PlanRecovered
from razzou_harness.core.state import branch_of
from razzou_harness.design.model import Design
from razzou_harness.forge.contract import Forge
from razzou_harness.git.mirror import Mirror


async def accepted_at(mirror: Mirror, commit: str) -> dict[str, int]:
    return ledger.accepted((await mirror.read([f"{commit}:{ledger.FILE}"]))[0] or b"")


async def find_lost_work(
    forge: Forge, mirror: Mirror, design: Design, trunk: str, heads: dict[str, str]
) -> list[PlanRecovered]:
    on_trunk, found = await accepted_at(mirror, trunk), []
    for name in design.plans:
        features, attempts = design.features_of(name), on_trunk
        merged = all(key in on_trunk for key in features)
        head = trunk if merged else heads.get(branch_of(name))
        if head and not merged:
            await forge.fetch(head, branch_of(name))
            attempts = on_trunk | await accepted_at(mirror, head)
        accepted = {
            key: (design.definitions[key], attempts[key], await _commit_of(mirror, key, head or trunk, trunk))
            for key in features
            if key in attempts
        }
        if accepted:
            found.append(PlanRecovered(plan=name, commit=head, merged=merged, accepted=accepted))
    return found


async def _commit_of(mirror: Mirror, feature: str, *tips: str) -> str | None:
    return (await mirror.git("rev-list", "-1", f"--grep=^Feature: {feature}$", *tips)).text or None

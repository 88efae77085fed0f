"""An agent's change, in the form that protect/ judges."""

from razzou_harness.daemon.parts import Parts
from razzou_harness.git.mirror import Difference, Mirror
from razzou_harness.git.survey import GITLINK
from razzou_harness.protect.changes import Change, attempt_violations, for_review, needs_content
from razzou_harness.protect.ci.repository import LINK
from razzou_harness.protect.rules import Rules


async def read_changes(mirror: Mirror, rules: Rules, differences: dict[str, Difference]) -> dict[str, Change]:
    wanted = [side.id for path, sides in differences.items() if needs_content(rules, path) for side in sides if side]
    contents = dict(zip(wanted, await mirror.read(wanted), strict=True))
    return {
        path: Change(
            contents.get(before.id) if before else None,
            contents.get(after.id) if after else None,
            symlink=bool(after and after.mode == LINK),
        )
        for path, (before, after) in differences.items()
    }


async def violations(parts: Parts, plan: str, differences: dict[str, Difference]) -> tuple[list[str], list[str]]:
    """What the work of a plan may not change, and the protected files that it may, for the owner to review."""
    design = parts.state.design
    changes = await read_changes(parts.mirror, design.rules, differences)
    faults = attempt_violations(design.rules, changes, parts.sandboxes.registries.npm_hosts)
    if (design.config.own_ci or design.config.terraform) and design.plans[plan].kind == "CODE":
        faults += [f"{path}: only a plan with an infra feature may change iac/" for path in under_iac(differences)]
    return faults, for_review(design.rules, changes)


def under_iac(differences: dict[str, Difference]) -> list[str]:
    return [path for path in differences if path.partition("/")[0] == "iac"]


def nested_repositories(differences: dict[str, Difference]) -> list[str]:
    """Also a submodule that is gone, and the file that says where the owner's git fetches them from."""
    return [
        path
        for path, sides in differences.items()
        if path == ".gitmodules" or any(side and side.mode == GITLINK for side in sides)
    ]

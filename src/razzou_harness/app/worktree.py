"""Commands that need no lock: they read the work tree and the machine's settings."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import Project
from razzou_harness.errors import InvalidInput
from razzou_harness.machine import init
from razzou_harness.machine.github.link import NO_FLAGS, Link
from razzou_harness.machine.players import agents_of
from razzou_harness.machine.settings import Folders, load_settings
from razzou_harness.machine.spend import assumed_prices
from razzou_harness.machine.support import ignored, unsupported
from razzou_harness.machine.worktree import config_if_any, read_config, read_design
from razzou_harness.network.policy import Role, build_access
from razzou_harness.network.registries import discover_registries

__all__ = ["Link", "initialize", "policy", "validate"]


def initialize(root: Path, flags: Link = NO_FLAGS) -> str:
    init.require_repository(root)
    config = None
    with suppress(*[InvalidInput] * (flags == NO_FLAGS)):  # the owner's own, which `validate` will speak of
        config = config_if_any(root)
    if link := flags.over(config):
        from razzou_harness.machine.github.offline import init_hosted

        return init_hosted(root, link, config)
    if not (written := init.init(root)):
        return "Nothing was missing."
    setup = "`harness setup` fills in init.sh and first checks, stores your key and checks this machine."
    return f"Wrote {', '.join(written)}.\n{setup}\n\n{init.next_steps(config)}"


def validate(project: Project) -> tuple[str, list[str]]:
    """A summary, and the warnings."""
    design, problems = read_design(project.root)
    settings = load_settings(Folders.find())
    warnings = [str(problem) for problem in (*problems, *ignored(design.config), *assumed_prices(design.config))]
    warnings += [f"{problem} (`harness up` refuses this)" for problem in unsupported(design)]
    warnings += [problem for problem in AGENTS.problems() if problem not in "".join(warnings)]
    if settings.notify is not None:
        from razzou_harness.app import notify

        warnings += notify.validate(project)
    if design.config.functions:
        from razzou_harness.machine.functions.grants import grant_faults

        warnings += grant_faults(design.config, project.root)
    plans, features = len(design.plans), len(design.features)
    return f"Valid: {plans} plan{'s' * (plans != 1)}, {features} feature{'s' * (features != 1)}.", warnings


def policy(project: Project, role: Role) -> tuple[dict[str, Any], dict[str, str]]:
    """The policy, and the host of each provider."""
    config = read_config(project.root)
    agents = [] if role == "checks" else agents_of(getattr(config.roles, role).players[:1])
    registries = discover_registries(Folders.find().cache)
    access = build_access(
        config, role, project.key(config.project.name), registries, agents[0].model_host if agents else None
    )
    return access.policy, {provider.name: provider.host for provider in access.providers}

"""What a valid design may ask for, and this release can't do."""

import os

from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import CONFIG
from razzou_harness.design.config import Config
from razzou_harness.design.model import Design
from razzou_harness.design.problems import Problem
from razzou_harness.machine.settings import Folders


def unsupported_driver(config: Config) -> list[Problem]:
    """An owner with a gateway expects its sandboxes, so the embedded one never takes its place unasked."""
    gateway = (
        os.environ.get("OPENSHELL_GATEWAY") or (Folders.find().config.parent / "openshell/active_gateway").exists()
    )
    if config.sandbox.driver == "openshell" or (config.sandbox.driver == "auto" and gateway):
        return [
            Problem(CONFIG, "sandbox.driver", 'selects OpenShell, which this release has no driver for; use "local"')
        ]
    return []


def unsupported(design: Design) -> list[Problem]:
    """`harness up` refuses these: going on without them would do something else than the owner asked."""
    config = design.config
    problems = unsupported_driver(config)
    if config.project.repo:
        message = "this release has no GitHub support; remove repo and bot to build on local branches"
        problems.append(Problem(CONFIG, "project.repo", message))
    if config.roles.developer.agent not in AGENTS:
        message = f"this release can't run {config.roles.developer.agent}; use {' or '.join(AGENTS)}"
        problems.append(Problem(CONFIG, "roles.developer.agent", message))
    needy = [(CONFIG, f"checks[{n}]") for n, check in enumerate(config.checks) if check.needs]
    for plan in design.plans.values():
        for index, feature in enumerate(plan.features):
            needy += [
                (plan.file, f"features[{index}].checks[{n}]") for n, check in enumerate(feature.checks) if check.needs
            ]
    for key, action in design.actions.items():
        if action.verify and action.verify.needs:
            needy.append((f"harness/modules/{key.partition('/')[0]}/owner-actions.json", f"{action.id}.verify"))
    message = "this release gives sandboxes neither AWS access nor a Terraform plan; remove it"
    return problems + [Problem(file, f"{field}.needs", message) for file, field in needy]


def ignored(config: Config) -> list[Problem]:
    """Worth a warning: the owner may count on these."""
    problems = [
        Problem(CONFIG, name, "has no effect in this release") for name in ("aws", "terraform") if getattr(config, name)
    ]
    if config.roles.manager.agent != "none":
        message = 'this release has no Manager, so the checks alone decide; "none" says so'
        problems.append(Problem(CONFIG, "roles.manager.agent", message))
    return problems

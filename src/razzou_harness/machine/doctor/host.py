"""Findings about this machine and its keys."""

from collections.abc import Iterator
from pathlib import Path

from razzou_harness import __version__
from razzou_harness.agents.registry import AGENTS
from razzou_harness.api.project import RESTART
from razzou_harness.git.run import LEAST_VERSION, Git, GitError, check_version
from razzou_harness.machine import service as systemd
from razzou_harness.machine.doctor.checkup import Checkup
from razzou_harness.machine.drivers import locate
from razzou_harness.machine.findings import Finding
from razzou_harness.network.policy import AWS_HOST, Provider
from razzou_harness.sandbox.driver import ProgramMissing


def git(checkup: Checkup) -> Iterator[Finding]:
    program = Git(Path("/"))
    try:
        check_version(program)
    except GitError as error:
        fix = f"Install git {'.'.join(map(str, LEAST_VERSION))} or newer."
        yield Finding("git", "fail", str(error).removesuffix(fix).strip(), fix)
    else:
        yield Finding("git", "ok", program.run("version").text.removeprefix("git "))


def settings(checkup: Checkup) -> Iterator[Finding]:
    file = checkup.drivers.folders.settings_file
    yield Finding("settings", "ok", f"{file} is valid" if file.exists() else "the defaults")


def packages(checkup: Checkup) -> Iterator[Finding]:
    if problems := AGENTS.problems():
        yield Finding("packages", "warn", "\n".join(problems))


def agent(checkup: Checkup) -> Iterator[Finding]:
    for program, name in checkup.binaries.items():
        label, roles = agent_label(checkup, name), checkup.roles_running(program)
        try:
            binary = locate(checkup.drivers.settings, program)
        except ProgramMissing as error:
            problem, _, fix = str(error).partition(". ")
            yield checkup.lack(label, roles, problem, fix)
            continue
        if binary.is_file() and binary.stat().st_mode & 0o111:
            yield Finding(label, "ok", f"{name}, at {binary}")
        else:
            yield checkup.lack(label, roles, f"{binary} is no program", "Correct programs in the machine's settings.")


def agent_label(checkup: Checkup, name: str) -> str:
    return "agent" if name == checkup.config.roles.developer.agent else f"agent {name}"


def missing_keys(checkup: Checkup) -> list[Provider]:
    needed = checkup.providers
    listed = checkup.use_driver(lambda driver: driver.keys.list()) if needed else []
    stored = {(key.provider, key.host) for key in listed}
    return [provider for provider in needed if (provider.name, provider.host) not in stored]


def keys(checkup: Checkup) -> Iterator[Finding]:
    missing = missing_keys(checkup)
    for provider in checkup.providers:
        name, good, bad = provider.host, "stored", "none is stored"
        if name == AWS_HOST and checkup.kind == "openshell":  # a gateway lists a role only while it renews it
            name, good, bad = (
                "aws",
                "the gateway renews the view role",
                "the gateway has no view role that it can assume",
            )
        elif name == AWS_HOST:
            name, good = "aws", "stored; AWS let it assume the view role at that time"
        if provider in missing and not checkup.repairs.ask_key(provider.host):
            yield checkup.lack(f"key {name}", checkup.roles_holding(provider), bad, f"harness keys set {name}")
        else:
            yield Finding(f"key {name}", "ok", good)


def daemon(checkup: Checkup) -> Iterator[Finding]:
    if (running := checkup.project.daemon()) and running.version != __version__:
        yield Finding("daemon", "warn", f"it runs version {running.version}, and this is {__version__}", RESTART)


def service(checkup: Checkup) -> Iterator[Finding]:
    found = systemd.status(checkup.project)
    again = "harness service install"
    if not found.installed:
        return
    if found.state == "failed":
        fix = f"See why with `journalctl --user -u {found.unit}`. Then: {again}"
        yield Finding("service", "fail", f"{found.unit} has failed", fix)
    elif found.state == "unknown":
        fix = "After `su` or `sudo`, log in as this user instead."
        yield Finding("service", "warn", f"{found.unit} is installed, but systemd doesn't answer", fix)
    elif not found.active:
        yield Finding("service", "warn", f"{found.unit} is {found.state}", again)
    elif found.outdated or not found.enabled:
        yield Finding("service", "warn", f"{found.unit} is {'out of date' if found.outdated else 'not enabled'}", again)
    elif not found.lingering:
        yield Finding("service", "warn", f"{found.unit} stops when you log out", f"{again} --linger")
    else:
        yield Finding("service", "ok", f"{found.unit} is running")

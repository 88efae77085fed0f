"""Readies a repository for `harness build`: the harness's files on its trunk, and the keys."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from razzou_harness.api.project import CONFIG, Project
from razzou_harness.design.config import Config
from razzou_harness.design.loading import parse_config
from razzou_harness.design.values import ID_PATTERN, to_id
from razzou_harness.errors import InvalidInput, OwnerNeeded
from razzou_harness.git.run import Git, check_version
from razzou_harness.machine import init
from razzou_harness.machine.doctor.checkup import Checkup, Repairs
from razzou_harness.machine.doctor.host import missing_keys
from razzou_harness.machine.drivers import Drivers
from razzou_harness.machine.setup.commit import Commit
from razzou_harness.machine.setup.guide import Guide
from razzou_harness.machine.setup.steps import RepositorySteps
from razzou_harness.machine.trunk import find_trunk
from razzou_harness.machine.worktree import config_if_any, read_config
from razzou_harness.sandbox.driver import Unreachable
from razzou_harness.sandbox.local.bubblewrap import require_linux
from razzou_harness.text import listing

_AGAIN = "Then run this again."
_EMPTY_WORDS = (
    "a an the this these my our its some new please i we want need would like can should be is are it let lets "
    "add build create implement make write support"
)
_JOINTS = "to for in into on of with without from by at as so and or when which that"


def prepare(root: Path, guide: Guide) -> None:
    """Whatever can be refused is refused before a file is written."""
    git = _repository(root)
    drivers = Drivers(Project(root))
    trunk = find_trunk(root)
    if committed := git.run("cat-file", "blob", f"refs/heads/{trunk}:{CONFIG}", ok=(0, 128)).out:
        config = _with_architect(parse_config(committed, root.name)[0], trunk)
        _check_system(drivers, config)
        _keys(root, config, guide)
        return
    Commit(root, (), lambda *_: None).check()
    _check_system(drivers, _with_architect(own, trunk) if (own := config_if_any(root)) else None)
    if written := init.init(root):
        guide.say(f"This repository is new to the harness. Wrote {listing(written)}.")
    _keys(root, read_config(root), guide)
    guide.say(f"The harness reads its files from {trunk}. Committing them leaves your other changes as they are.")
    for finding in RepositorySteps(root, guide, None).commit(None):
        if finding.status != "ok":
            raise OwnerNeeded(f"Nothing starts until {CONFIG} is on {trunk}. Commit it yourself, or answer y. {_AGAIN}")
        guide.say(f"Commit {finding.detail}.")


def _repository(root: Path) -> Git:
    init.require_repository(root)
    check_version(git := Git(root, owners=True))
    if not git.run("for-each-ref", "--count=1", "refs/heads/").text:
        first = 'git commit --allow-empty -m "First commit"'
        raise InvalidInput(f"This repository has no commit yet, so there is nothing to build on. Make one: {first}")
    return git


def _with_architect(config: Config, trunk: str) -> Config:
    if config.roles.architect.agent == "none":
        fix = f'Set it to "claude-code" or another agent, and commit that on {trunk}.'
        raise InvalidInput(f'{CONFIG}: roles.architect.agent is "none", so there is nobody to design it. {fix}')
    return config


def _check_system(drivers: Drivers, config: Config | None) -> None:
    if drivers.kind(config) == "local":
        require_linux()


def _keys(root: Path, config: Config, guide: Guide) -> None:
    checkup = Checkup(root, Repairs(guide.say))
    checkup.config = config  # the trunk's, whatever is checked out
    with suppress(Unreachable):  # the daemon waits for its gateway, and says so
        hosts = dict.fromkeys(provider.host for provider in missing_keys(checkup))
        if left := [host for host in hosts if not guide.get_key(host)]:
            command = " && ".join(f"harness keys set {host}" for host in left)
            raise OwnerNeeded(f"No key is stored for {listing(left)}. Store it with: {command}\n{_AGAIN}")


def check_id(name: str) -> None:
    if not re.fullmatch(ID_PATTERN, name):
        example = to_id(name) or "app"
        raise InvalidInput(f"--module: {name!r} is no id. Use up to 40 letters, digits and hyphens, like {example}.")


def module_ids(goal: str) -> Iterator[str]:
    """From the goal's first phrase: csv-export, then csv-export-2 and so on."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", goal) if not unicodedata.combining(letter))
    words: list[str] = []
    for word in re.findall("[a-z0-9]+|[.,;:!?](?= )|\n", re.sub("['\u2019]", "", plain.lower())):
        if not word.isalnum() or word in _JOINTS.split():
            if len(words) > 1:
                break
        elif word not in _EMPTY_WORDS.split():
            words.append(word)
    while len(name := "-".join(words[:3])) > 30 and len(words) > 1:
        words = words[:3][:-1]
    if (name := name[:30] or "work") != "manager":  # `harness logs manager` has that one
        yield name
    yield from (f"{name}-{number}" for number in count(2))

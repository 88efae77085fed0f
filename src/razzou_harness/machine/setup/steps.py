"""The steps that change the repository. Each looks at what is there first, so a run may be cut short anywhere."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from razzou_harness.api.project import CONFIG
from razzou_harness.design.problems import DesignError
from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.git.source import owners_git
from razzou_harness.machine import init, terraform
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.setup import files
from razzou_harness.machine.setup.called import called_files
from razzou_harness.machine.setup.commit import Commit
from razzou_harness.machine.setup.guide import Guide
from razzou_harness.machine.setup.proposal import Changes, Proposal, as_glob, as_json, describe, propose
from razzou_harness.machine.stacks import Stack, find_stacks
from razzou_harness.machine.stacks.hooks import HOOKS, INSTALL_HOOKS, pre_commit
from razzou_harness.machine.worktree import read_config, read_design
from razzou_harness.protect.rules import build_rules
from razzou_harness.text import listing

_YOURS_TO_FILL = "make init.sh install what your checks will need"
_PROTECTED: tuple[str, ...] = ("protect", "files")


class RepositorySteps:
    def __init__(self, root: Path, guide: Guide, driver: str | None) -> None:
        self._root, self._guide = root, guide
        self._changes: Changes = {("sandbox", "driver"): driver} if driver else {}
        self._unreadable: set[str] = set()

    def also_set(self, changes: Changes) -> None:
        """In the config, with its first files."""
        self._changes |= changes

    def repository(self) -> None:
        root = self._root
        if (root / ".git").exists():
            return
        if outer := next((parent for parent in root.parents if (parent / ".git").exists()), None):
            raise InvalidInput(f"{root} lies inside the repository {outer}. Go there, or run `git init` here first.")
        if Path.home().resolve().is_relative_to(root):
            raise InvalidInput(f"{root} is no folder for a project. Go to your project's, or make one.")
        if not self._guide.confirm(f"{root} is not a git repository. Make it one?"):
            raise HarnessError("The harness works on a git repository. Nothing was written.")
        git = owners_git(root)
        git.run("init", "-q", "-b", git.run("config", "init.defaultBranch", ok=(0, 1)).text or "main")

    def first_files(self) -> Iterator[Finding]:
        written = init.init(self._root)
        if self._changes and not files.change_config(self._root, self._changes):
            yield Finding("files", "fail", f"{CONFIG} can't be edited safely", f"Set {as_json(self._changes)}")
        else:
            yield Finding("files", "ok", f"wrote {listing(written)}" if written else "none was missing")

    @cached_property
    def _found(self) -> list[Stack]:
        return find_stacks(self._root, self._unreadable)

    @cached_property
    def _with_hooks(self) -> bool:
        """Asked while init.sh is blank. After that, the script holds the answer."""
        root, script = self._root, files.content(self._root, "init.sh")
        if not files.is_blank_script(script):
            return INSTALL_HOOKS.encode() in (script or b"")
        question = f"Make the hooks of {HOOKS} a check, over the files that each attempt changes?"
        return (root / HOOKS).is_file() and not read_config(root).checks and self._guide.confirm(question)

    @cached_property
    def _proposal(self) -> Proposal:
        taken = []
        with suppress(DesignError):
            features = read_design(self._root)[0].features.values()
            taken = [check.id for feature in features for check in feature.checks]
        return propose([*self._found, *[pre_commit(self._root)] * self._with_hooks], taken)

    def stacks(self) -> Iterator[Finding]:
        root, proposal = self._root, self._proposal
        names = listing([*map(str, self._found), *[HOOKS] * self._with_hooks])
        script = files.content(root, "init.sh")
        blank = files.is_blank_script(script)
        # Our checks count on what our init.sh installs, so they don't go with the owner's.
        ours = blank or script == proposal.script.encode()
        # Once ours is committed, what the config lacks is what the owner has refused or removed.
        settled = files.is_our_script(owners_git(root).run("cat-file", "blob", "HEAD:init.sh", ok=(0, 128)).out)
        changes = proposal.changes(read_config(root)) if ours and not settled else {}
        if self._unreadable:
            detail = f"passed over, since they can't be parsed: {listing(sorted(self._unreadable))}"
            yield Finding("manifests", "warn", detail, "Correct them, and run this again.")
        if not (self._found or self._with_hooks):
            yield Finding("stacks", "ok", "none found" + f"; {_YOURS_TO_FILL}" * blank)
            return
        if not blank and not changes:
            yield Finding("stacks", "ok", f"{names}; init.sh and the checks stay as they are")
            return
        old = files.content(root, ".gitignore") or b""
        ignored = init.with_lines(old, proposal.ignore)[len(old) :].decode()
        shown = {"init.sh": proposal.script * blank, CONFIG: describe(changes), ".gitignore": ignored}
        parts = [f"In {name}:\n{textwrap.indent(text, '    ')}" for name, text in shown.items() if text]
        self._guide.say("\n".join([f"\nFound {names}.\n", *parts]))
        if not self._guide.confirm("Write this?"):
            yield Finding("stacks", "skip", _YOURS_TO_FILL if blank else "the config stays as it is")
            return
        init.ignore(root, proposal.ignore)
        if blank:
            files.rewrite(root, "init.sh", proposal.script.encode())
        if changes and not files.change_config(root, changes):
            yield Finding("stacks", "warn", f"{CONFIG} can't be edited safely", f"Add:\n{as_json(changes)}")
        else:
            caution = "; keep these checks passing on your trunk, or all work waits"
            yield Finding("stacks", "ok", "written" + caution * (("checks",) in changes))

    @cached_property
    def _called(self) -> list[str]:
        """By the project's checks alone: a feature's may call the very thing that is to be built."""
        paths = called_files(self._root, [check.run for check in read_config(self._root).checks])
        built_in = build_rules((), {}, {}, ())
        return [as_glob(path) for path in paths if not built_in.is_whole(path)]

    def protect(self) -> Iterator[Finding]:
        if not self._called or "files" in read_config(self._root).protect.model_fields_set:
            return
        changes: Changes = {_PROTECTED: self._called}
        shown = "".join(f"    {path}\n" for path in self._called)
        self._guide.say(f"\nThe checks call these files, so an attempt could pass by changing one:\n{shown}")
        if not self._guide.confirm("Protect them?"):
            yield Finding("protect", "skip", "not wanted", "With `protect.files` set to [], setup doesn't ask again.")
        elif files.change_config(self._root, changes):
            yield Finding("protect", "ok", f"protect.files has {listing(self._called)}")
        else:
            yield Finding("protect", "warn", f"{CONFIG} can't be edited safely", f"Add:\n{as_json(changes)}")

    def commit(self, wanted: bool | None) -> Iterator[Finding]:
        changes: Changes = self._changes | ({_PROTECTED: self._called} if self._called else {})
        config, proposal = read_config(self._root), self._proposal
        if config.own_ci and config.terraform and config.aws:
            changes["aws", "region"], changes["aws", "provider"] = config.aws.region, config.aws.provider
            changes["terraform",] = {}
            proposal = replace(proposal, ignore=[*proposal.ignore, *terraform.IGNORED])
        commit = Commit(self._root, files.NAMES, partial(files.with_our_part, self._root, proposal, changes))
        if config.own_ci:
            from razzou_harness.machine.setup.hosted_files import add_to_commit  # slow to import

            add_to_commit(commit, self._root, config)
        if not commit.files:
            return
        names = listing(files.folded(commit.files), most=16)
        if wanted is None:
            wanted = self._guide.confirm(f"Commit {names} on {commit.check()}?")
        if not wanted:
            yield Finding("commit", "skip", f"left to you: {names}")
        else:
            yield Finding("commit", "ok", f"{commit.make()[:12]} has {names}")

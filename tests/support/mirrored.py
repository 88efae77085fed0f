"""A story whose commits are real, for the daemon's steps that read git and start no sandbox."""

from types import SimpleNamespace

from razzou_harness.core.events import TrunkMoved
from razzou_harness.git.mirror import Mirror
from tests.protect.pulls import Repository
from tests.support.memory import journal_of


class Mirrored:
    """`commit(files, *parents)` makes a commit in the mirror, and `parts` is what a step is handed."""

    def __init__(self, folder, story, files):
        self.story, self.mirror = story, Mirror(folder / "mirror", "sha1")
        repository = Repository(folder)
        repository.root = self.mirror.git.folder
        self.commit = repository.commit
        self.base = self.move_trunk(self.commit(files))
        journal, self.log, clock = journal_of(story)
        sandboxes = SimpleNamespace(registries=SimpleNamespace(npm_hosts={"registry.test"}))
        self.parts = SimpleNamespace(
            state=story.state, mirror=self.mirror, journal=journal, clock=clock, sandboxes=sandboxes
        )

    def move_trunk(self, commit):
        self.story.record(TrunkMoved(commit=commit))
        return commit

"""Whether this release can open a project's log, for commands that hold no lock."""

from razzou_harness.api import reader, soundness
from razzou_harness.api.damage import forbidden
from razzou_harness.api.project import Project
from razzou_harness.store.replay import replay


def verify(project: Project, *, to_write: bool = True) -> int:
    """Replays every event, as the first start after an upgrade does. Gives their number, or raises the refusal."""
    if to_write and (refusal := forbidden(project.database)):
        raise refusal
    # One of an earlier format can be replayed only once the lock's holder has migrated it.
    current = soundness.check(project.database) == reader.FORMAT
    return replay(project.database, from_snapshot=False).seq if current else 0

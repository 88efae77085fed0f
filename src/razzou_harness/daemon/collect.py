"""Takes an attempt's work out of its sandbox, whether the attempt failed or not."""

from razzou_harness.core.commands import Collect
from razzou_harness.core.events import AttemptEnded, WorkCollected
from razzou_harness.core.records import Failure
from razzou_harness.daemon.develop import sandbox_lost
from razzou_harness.daemon.parts import Parts
from razzou_harness.git.mirror import BadBundle
from razzou_harness.sandbox.driver import FILES, Process, SandboxGone
from razzou_harness.text import one_line

BUNDLE_BYTES = 256 * 1024 * 1024
_BUNDLE = f"{FILES}/work.bundle"
# The files as the agent left them, as one commit on the base: its own history may be anything.
_SQUASH = f"""set -e
g() {{ git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c pack.threads=1 "$@"; }}
rm -rf .git/index.lock {_BUNDLE}
mkdir -p {FILES}
g add --all --ignore-errors || true
work=$(g commit-tree --no-gpg-sign -p "$1" -m "$2" "$(g write-tree)")
printf '# v2 git bundle\\n-%s\\n%s refs/heads/work\\n\\n' "$1" "$work" > {_BUNDLE}
printf '%s\\n^%s\\n' "$work" "$1" | g pack-objects -q --revs --stdout >> {_BUNDLE}
"""


async def collect(parts: Parts, command: Collect) -> None:
    attempt = parts.state.attempts[command.subject]
    key, number = attempt.feature, attempt.number
    try:
        argv = ("sh", "-c", _SQUASH, "collect", attempt.base, f"{key}, attempt {number}")
        end = await parts.driver.exec(attempt.sandbox, Process(argv, 600))
        bundle = None if end.code else await parts.driver.get(attempt.sandbox, _BUNDLE, BUNDLE_BYTES)
        refusals = tuple(await parts.driver.refusals(attempt.sandbox))
    except SandboxGone:
        parts.journal.record(sandbox_lost(attempt))
        return
    try:
        if bundle is None:
            raise BadBundle(end.tail if end.code else f"it is larger than {BUNDLE_BYTES // 2**20} MiB")
        commit = await parts.mirror.take_bundle(bundle, f"refs/attempts/{key}/a{number}")
    except BadBundle as error:
        message = f"Its work could not be collected: {one_line(str(error), 500)}"
        failure = (attempt.failure or Failure(cause="error", message=message)).model_copy(update={"refusals": refusals})
        parts.journal.record(AttemptEnded(feature=key, attempt=number, failure=failure))
    else:
        parts.journal.record(WorkCollected(feature=key, attempt=number, commit=commit, refusals=refusals))

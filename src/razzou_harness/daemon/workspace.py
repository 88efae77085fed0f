"""The checkout in an agent's sandbox. Whatever the agent leaves there is committed for it, so what init.sh and
the checks left before it has to be told apart. All this runs inside the sandbox, and proves nothing."""

import os

from razzou_harness.git.lfs import Pointer
from razzou_harness.git.mirror import BadBundle, Bundle
from razzou_harness.sandbox.driver import FILES, WORK, Driver, Process, SandboxError, SandboxGone
from razzou_harness.sandbox.guest.extras import EDITS

BUNDLE_BYTES = 256 * 1024 * 1024
_BUNDLE = f"{FILES}/work.bundle"
_PRELUDE = r"""set -e
g() { git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c pack.threads=1 "$@"; }
extras() { [ ! -e .git/harness/extras ] || .git/harness/extras "$1"; }
"""
# Git distrusts files of the same second as the index: each command reads them all, and `add` stores them anew. With
# thousands of files it pays to make them a second older, which has them read once more.
_SETTLE = r"""[ "$(stat -c %s .git/index)" -gt 200000 ] || exit 0
before=$(($(stat -c %Y .git/index) - 1))
g ls-files -z | xargs -0 touch -hc -d @$before --
g update-index -q --refresh || true
"""
# Virtual environments and clones that init.sh made are ignored whole, since the agent will add to them. The index is
# copied with its time, by which git decides what to read again: else only the later `add` would change line endings.
_NOTE_INIT = r"""mkdir -p .git/info
printf '%s\n' __pycache__/ .pytest_cache/ node_modules/ .venv/ >> .git/info/exclude
if [ -e init.sh ]; then
  g ls-files --others --exclude-standard | sed -n 's,/pyvenv\.cfg$,/,; \,/$,s,^,/,p' >> .git/info/exclude
  g ls-files --others --exclude-standard --directory --no-empty-directory
fi
cp -p .git/index .git/init-index
export GIT_INDEX_FILE=.git/init-index
g add --all 2> .git/errors || { cat .git/errors; exit 1; }
g update-ref refs/harness/after-init "$(g write-tree)"
"""
_HAND_OVER = r"""export GIT_INDEX_FILE=.git/init-index
g ls-files -z --others --exclude-standard | xargs -0r rm -rf --
g ls-files -z --modified | xargs -0r git checkout-index --force --
extras note
"""
_SKILLS = r"""for skills in .agents/skills .claude/skills; do
  if [ -n "$1" ] && [ -d $skills ]; then mkdir -p "$1"; cp -RL $skills/. "$1" || true; fi
done
"""
# A run whose daemon died or lost its gateway may still be going. What init.sh changed, if anything, is left out.
_SQUASH = r"""! command -v flock > /dev/null || { command exec 9> /tmp/.harness-collect && flock 9; } || true
rm -rf .git/index.lock "$3"
mkdir -p "${3%/*}"
g add --all
tree=$(g write-tree)
if ! g diff-tree --quiet --ignore-submodules=none refs/harness/after-init "$1"; then
  g diff-tree -r --no-renames refs/harness/after-init "$tree" > .git/changes
  export GIT_INDEX_FILE=.git/work-index
  g read-tree "$1"
  sed -E 's/^\S+ (\S+) \S+ (\S+) ./\1 \2/' .git/changes | g update-index --index-info
  tree=$(g write-tree)
fi
work=$(g commit-tree --no-gpg-sign -p "$1" -m "$2" "$tree")
printf '# v2 git bundle\n-%s\n%s refs/heads/work\n\n' "$1" "$work" > "$3"
printf '%s\n^%s\n' "$work" "$1" | g pack-objects -q --revs --stdout >> "$3"
extras edits
[ ! -s "$4" ] || echo "$4"
"""


async def _run(driver: Driver, sandbox: str, script: str, *arguments: str, error: type[Exception]) -> str:
    end = await driver.exec(sandbox, Process(("sh", "-c", _PRELUDE + script, "harness", *arguments), 600))
    if end.code:
        # After a power cut its files may be torn, which is no agent's fault.
        raise (SandboxGone if end.cut else error)(end.tail.strip() or f"git exited {end.code}")
    return end.tail


async def settle(driver: Driver, sandbox: str) -> None:
    """Right after the checkout."""
    await _run(driver, sandbox, _SETTLE, error=SandboxError)


async def note_init(driver: Driver, sandbox: str) -> list[str]:
    """Gives the untracked files and folders that init.sh left."""
    return (await _run(driver, sandbox, _NOTE_INIT, error=SandboxError)).splitlines()


async def hand_over(driver: Driver, sandbox: str, skills_dir: str | None) -> None:
    """Undo what the checks wrote, and put the base's skills where the agent looks."""
    await _run(driver, sandbox, _HAND_OVER + _SKILLS, skills_dir or "", error=SandboxError)


async def stage_skills(driver: Driver, sandbox: str, skills_dir: str) -> None:
    await _run(driver, sandbox, _SKILLS, skills_dir, error=SandboxError)


async def bundle(driver: Driver, sandbox: str, base: str, message: str) -> Bundle:
    """The agent's change, as one commit on `base`. Its own history may be anything."""
    said = await _run(driver, sandbox, _SQUASH, base, message, _BUNDLE, EDITS, error=BadBundle)
    if (data := await driver.get(sandbox, _BUNDLE, BUNDLE_BYTES)) is None:
        raise BadBundle(f"it is larger than {BUNDLE_BYTES // 2**20} MiB")
    edits = await driver.get(sandbox, f"{WORK}/{EDITS}", 2**20) if EDITS in said else None

    async def read_lfs(pointer: Pointer) -> bytes | None:
        return await driver.get(sandbox, f"{WORK}/.git/lfs/{pointer.place}", pointer.size)

    return Bundle(base, data, read_lfs, os.fsdecode(edits).split("\0") if edits else ())

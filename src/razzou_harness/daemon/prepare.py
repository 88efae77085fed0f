"""An attempt up to the agent's launch: the base must be green, and the feature's own checks must fail."""

import json
from typing import NamedTuple

from razzou_harness.agents.contract import Brief
from razzou_harness.core import ledger
from razzou_harness.core.checks import own_checks, standing_checks
from razzou_harness.core.commands import Prepare
from razzou_harness.core.events import AttemptEnded, AttemptPrepared, AttemptStarted, Paused
from razzou_harness.core.records import Failure, Hold, Pause
from razzou_harness.core.state import Attempt, branch_of, plan_of
from razzou_harness.daemon.checking import CheckRun, Verdict, describe, proof
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.transcript import Transcript
from razzou_harness.files import write_atomically
from razzou_harness.git.run import TooLarge
from razzou_harness.roles import developer
from razzou_harness.sandbox.driver import FILES, Process, ProgramMissing, SandboxError
from razzou_harness.text import listing

INSTRUCTIONS = ("CLAUDE.md", "AGENTS.md")
_EARLIER_WORK = f"{FILES}/earlier-attempt.patch"
# Whatever the agent leaves uncommitted gets committed, so what init.sh and the tools made is set aside first.
_SET_UP = r"""set -e
printf '%s\n' __pycache__/ .pytest_cache/ node_modules/ .venv/ > .git/info/exclude
if [ -e init.sh ]; then
  made=$(git ls-files -z --others --exclude-standard | tr '\0\n' '\n?' | sed 's/[][*?\\ ]/\\&/g; s,^,/,')
  printf '%s\n' "$made" >> .git/info/exclude
fi
for skills in .agents/skills .claude/skills; do
  if [ -n "$1" ] && [ -d $skills ]; then mkdir -p "$1"; cp -RL $skills/. "$1" || true; fi
done
"""


class _Base(NamedTuple):
    commit: str
    proof: str


async def prepare(parts: Parts, command: Prepare) -> None:
    state, key = parts.state, command.subject
    if not await parts.keys.check():
        return
    if key not in state.attempts:
        parts.journal.record(AttemptStarted(feature=key, attempt=state.features[key].launched + 1))
    attempt, commit = state.attempts[key], state.base(plan_of(key))
    transcript = Transcript(parts.project.attempt_folder(key, attempt.number))
    base = _Base(commit, proof(parts, await parts.mirror.tree(commit), standing_checks(state, plan_of(key), key)))
    try:
        # A flaky check or a registry's hiccup gets one more run before the owner is troubled.
        verdict = await _try(parts, attempt, base, transcript) and await _try(parts, attempt, base, transcript)
    except ProgramMissing as error:
        parts.journal.record(Paused(pause=Pause(reason="no_start", message=str(error))))
        return
    if verdict:
        branch = branch_of(plan_of(key)) if state.plans[plan_of(key)].head else state.branch
        message = (
            f"{branch} fails before any work on {key}. Commit a repair, or resume to try again.\n{describe(verdict)}"
        )
        failure = Failure(cause="baseline_failed", message=message, results=tuple(verdict.failed))
        hold = Hold(reason="failing", message=message, command="harness resume")
        parts.journal.record(AttemptEnded(feature=key, attempt=attempt.number, failure=failure, hold=hold))


async def _try(parts: Parts, attempt: Attempt, base: _Base, transcript: Transcript) -> Verdict | None:
    """Records how it went, unless the base is broken: then it gives the verdict."""
    state, key, agent = parts.state, attempt.feature, parts.sandboxes.developer
    async with parts.sandboxes.fresh("developer", base.commit) as sandbox:
        transcript.note(f"Attempt {attempt.number} of {key} starts from {base.commit[:12]}.")
        run = await CheckRun.start(parts, sandbox, base.commit, transcript)
        set_up = await parts.driver.exec(sandbox, Process(("sh", "-c", _SET_UP, "set-up", agent.skills_dir or ""), 300))
        if set_up.code:
            raise SandboxError(f"sandbox {sandbox} could not be set up: {set_up.tail}")
        if base.proof not in state.proofs:
            await run.run(standing_checks(state, plan_of(key), key))
        baseline = len(run.results)
        if green := all(result.passed for result in run.results):
            transcript.note("The base is green. The feature's own checks must fail before the work:")
            await run.run(own_checks(state, key))
        if run.broken or not green:
            return Verdict(tuple(run.results), tuple(await parts.driver.refusals(sandbox)))

        failing = tuple(result.id for result in run.results[baseline:] if not result.passed)
        if not failing and not attempt.rebuild:
            passing = listing(result.id for result in run.results[baseline:])
            reason = f"Its checks pass before any work ({passing})" if passing else "It has no pre-merge check"
            message = f"{reason}, so nothing could show that it was built. Commit a check that fails without it."
            failure = Failure(cause="already_passing", message=message)
            parts.journal.record(AttemptEnded(feature=key, attempt=attempt.number, failure=failure))
            return None

        parts.sandboxes.expect("checks")
        await _brief(parts, attempt, base.commit, sandbox, transcript)
        parts.journal.record(
            AttemptPrepared(
                feature=key,
                attempt=attempt.number,
                sandbox=sandbox,
                base=base.commit,
                agent=agent.name,
                failed_before=failing,
                policy_digest=parts.sandboxes.access("developer").digest,
                proof=base.proof,
            )
        )
        return None


async def _brief(parts: Parts, attempt: Attempt, base: str, sandbox: str, transcript: Transcript) -> None:
    """Put the agent's files in place, and save its launch: a later design must not change a started attempt."""
    state, key = parts.state, attempt.feature
    settings, budget = state.design.config.roles.developer, state.features[key].budget
    progress, *texts = await parts.mirror.read([f"{base}:{name}" for name in (ledger.FILE, *INSTRUCTIONS)])
    instructions: dict[str, str] = {}
    for name, text in zip(INSTRUCTIONS, texts, strict=True):
        if text and text.decode(errors="replace") not in instructions.values():  # one is often a link to the other
            instructions[name] = text.decode(errors="replace")
    brief = Brief("developer", settings, developer.system_prompt(), developer.report_schema(), instructions)
    launch = parts.sandboxes.developer.launch(brief)
    files = dict(launch.files)
    try:
        if budget.saved_work and (patch := await parts.mirror.patch(*budget.saved_work)):
            files[_EARLIER_WORK] = patch
    except TooLarge:
        pass
    for path, content in files.items():
        await parts.driver.put(sandbox, path, content)
    earlier = _EARLIER_WORK if _EARLIER_WORK in files else None
    task = developer.task(state, attempt, (progress or b"").decode(errors="replace"), earlier)
    env = {**launch.env, **state.design.config.sandbox.env}
    env |= {"HARNESS_ROLE": "developer", "HARNESS_FEATURE": key, "HARNESS_ATTEMPT": str(attempt.number)}
    saved = {"argv": launch.argv, "env": env, "timeout_sec": settings.attempt_timeout_minutes * 60}
    write_atomically(transcript.folder / "task.md", task.encode(errors="replace"))
    write_atomically(transcript.folder / "launch.json", json.dumps(saved).encode())

"""What a reviewer is given, what is made of its report, and telling the forge."""

import asyncio
import re
from contextlib import suppress
from functools import partial

from pydantic import ValidationError

from razzou_harness.agents.reports import report_in
from razzou_harness.core.commands import PostReview
from razzou_harness.core.records import Failure
from razzou_harness.core.reviews import standing, wording
from razzou_harness.core.reviews.events import FindingsPosted, StatusPosted
from razzou_harness.core.reviews.records import Reviewer, Verdict
from razzou_harness.core.team.records import Item
from razzou_harness.daemon import review_text
from razzou_harness.daemon.parts import Parts
from razzou_harness.daemon.pulls import pulls_of
from razzou_harness.daemon.runs import Ran
from razzou_harness.daemon.transcript import Transcript
from razzou_harness.forge.contract import NoArtifact, RemarksRefused
from razzou_harness.git.run import TooLarge
from razzou_harness.roles import reviewer as role
from razzou_harness.roles import terraform_plan
from razzou_harness.roles.paid_calls import PaidCalls, paid_calls
from razzou_harness.sandbox.driver import FILES, WORK
from razzou_harness.text import one_line

TFPLAN_BYTES = 20_000_000
_PATCH, _TFPLAN = f"{FILES}/change.patch", f"{FILES}/terraform-changes.json"
_OUTPUT_BYTES = 1024 * 1024
# Also as a script prints it by mistake: with Python's quotes, escaped ones, or those that a shell took away.
_REPORTING = re.compile(rb"""(?i)["'](verdict|findings)\\?["']\s*:|verdict\W{1,4}block""")


async def fork_of(parts: Parts, head: str) -> str:
    """What a pull request's diff starts from."""
    return (await parts.mirror.git("merge-base", parts.state.trunk, head)).text.strip()


async def patch_to_read(parts: Parts, base: str, head: str) -> str | None:
    """None if it is too large."""
    with suppress(TooLarge):
        return (await parts.mirror.patch(base, head, to_read=True)).decode(errors="replace")
    return None


async def task_and_files(parts: Parts, item: Item, base: str) -> tuple[str, dict[str, bytes]]:
    patch, changed = await patch_to_read(parts, base, item.version), await parts.mirror.differences(base, item.version)
    files = {_PATCH: patch.encode()} if patch else {}
    paid = PaidCalls([], [*changed]) if patch is None else await asyncio.to_thread(paid_calls, patch)
    terraform = None
    if parts.state.deploys:
        try:
            files[_TFPLAN] = (await _terraform_changes(parts, item)).encode()
            terraform = f"Each resource that it would change is in {_TFPLAN}, with sensitive values hidden."
        except NoArtifact as error:
            terraform = f"There is none: {error}. Read the Terraform files themselves."
    return role.task(parts.state, item, role.Evidence([*changed], patch, _PATCH, paid, terraform)), files


async def _terraform_changes(parts: Parts, item: Item) -> str:
    """From CI, since making a plan here would run the change's providers and scripts."""
    jobs = parts.state.pulls[item.subject].ci_of(item.version).jobs
    if not (job := next((each for each in jobs if each.name == "tf-plan"), None)):
        raise NoArtifact("no job tf-plan has run")
    plan = await pulls_of(parts).artifact(item.version, job, "tfplan", "plan.json", TFPLAN_BYTES)
    if (changes := await asyncio.to_thread(terraform_plan.changes, plan)) is None:
        raise NoArtifact("plan.json isn't Terraform's")
    if len(changes) > TFPLAN_BYTES:
        raise NoArtifact("it is too large")
    return changes


def judge(ran: Ran, agent: str, transcript: Transcript) -> tuple[Verdict | None, Failure | None]:
    if ran.failure:
        return None, ran.failure
    report: object = ran.result.report
    if agent == "command" and ran.result.report:
        report = _of_command(transcript, ran.result.report["summary"])
    try:
        verdict = role.verdict(report, WORK)
    except ValidationError as error:
        fault = error.errors()[0]
        where = f" {'.'.join(map(str, fault['loc']))}: {fault['msg']}." * bool(fault["loc"])
        return None, Failure(cause="no_report", message=one_line(f"The Reviewer gave no valid report.{where}", 500))
    transcript.note(f"The Reviewer {'blocks' if verdict.blocks else 'passes'} it: {wording.report(verdict)}")
    return verdict, None


def _of_command(transcript: Transcript, last_line: str) -> object:
    """It has exited 0. Printing no report is a pass, but printing a broken one is not."""
    tail, reports = b"", False
    with (transcript.folder / "stream.jsonl").open("rb") as stream:
        while chunk := stream.read(_OUTPUT_BYTES):
            tail = tail[-_OUTPUT_BYTES:] + chunk
            reports = reports or bool(_REPORTING.search(tail))
    silent = {"verdict": "pass", "summary": last_line, "findings": []}
    return report_in(tail.decode(errors="replace")) if reports else silent


async def post(parts: Parts, command: PostReview) -> None:
    """The findings go first, so that no failing status stands unexplained."""
    state, subject, reviewer = parts.state, command.subject, command.reviewer
    commit, pull = command.commit, state.pulls[subject].pull
    facts = {"subject": subject, "commit": commit, "reviewer": reviewer}
    while True:
        if verdict := standing.findings_due(state, subject, reviewer):
            await post_findings(parts, pull.number, commit, reviewer, verdict)
            parts.journal.record(FindingsPosted(pull=pull.number, **facts))
        elif status := standing.status_due(state, subject, reviewer):
            await pulls_of(parts).post_status(commit, standing.context(reviewer), status, pull.url)
            parts.journal.record(StatusPosted(status=status, **facts))
        else:
            return


async def post_findings(parts: Parts, number: int, commit: str, reviewer: Reviewer, verdict: Verdict) -> None:
    text = partial(review_text.of_verdict, reviewer, commit, verdict, advice=not parts.state.swarming)
    shown = review_text.lines_shown(await patch_to_read(parts, await fork_of(parts, commit), commit) or "")
    try:
        await pulls_of(parts).post_review(number, commit, text(shown))
    except RemarksRefused:
        await pulls_of(parts).post_review(number, commit, text({}))

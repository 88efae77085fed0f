"""What the harness's own reviewers write to GitHub. Each write looks first, since a crash may have hidden it."""

from razzou_harness.core.reviews.records import Status
from razzou_harness.forge.contract import RemarksRefused, Review
from razzou_harness.forge.github.api import Shape
from razzou_harness.forge.github.failures import Rejected
from razzou_harness.forge.github.jobs import statuses_of
from razzou_harness.forge.github.repository import Repository


class _Posted(Shape):
    body: str | None = None


async def post_status(repository: Repository, commit: str, context: str, status: Status, url: str) -> None:
    for each in await statuses_of(repository, commit):
        if (each.context, each.state, each.description) == (context, status.state, status.text):
            return
    request = {"context": context, "state": status.state, "description": status.text, "target_url": url}
    await repository.api.write("POST", f"{repository.path}/statuses/{commit}", request)


async def post_review(repository: Repository, number: int, commit: str, review: Review) -> None:
    path = f"{repository.path}/pulls/{number}/reviews"
    if any(
        review.mark in (each.body or "").replace("\r\n", "\n") for each in await repository.api.pages(path, _Posted)
    ):
        return
    comments = [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.text} for each in review.remarks]
    # Nobody may ask for changes to their own pull request, so it is the status that blocks.
    request = {"commit_id": commit, "event": "COMMENT", "body": f"{review.body}\n\n{review.mark}", "comments": comments}
    try:
        await repository.api.write("POST", path, request)
    except Rejected as rejected:
        if rejected.status == 422 and comments:
            raise RemarksRefused(rejected.said) from None
        raise

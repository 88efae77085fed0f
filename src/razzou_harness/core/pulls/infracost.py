"""Reads the report that the CI job `cost` leaves as an artifact."""

from pydantic import Field, FiniteFloat, ValidationError

from razzou_harness.core.pulls.estimate import Estimate
from razzou_harness.core.records import Record
from razzou_harness.text import one_line

ARTIFACT, FILE = "cost", "cost.json"
MOST_BYTES = 20_000_000


class _Error(Record):
    message: str = ""


class _Metadata(Record):
    errors: list[_Error] | None = None


class _Project(Record):
    metadata: _Metadata | None = None


class _Report(Record):
    currency: str = "USD"
    projects: list[_Project] | None = None
    change: FiniteFloat | None = Field(None, alias="diffTotalMonthlyCost")
    total: FiniteFloat | None = Field(None, alias="totalMonthlyCost")


def from_infracost(content: bytes) -> Estimate:
    """Infracost exits 0 on a folder that it can't parse, and prices it at nothing."""
    try:
        report = _Report.model_validate_json(content, by_name=False)
    except ValidationError:
        return Estimate("none", why=f"{FILE} isn't Infracost's")
    for project in report.projects or ():
        if project.metadata and project.metadata.errors:
            return Estimate("none", why=f"Infracost had an error: {one_line(project.metadata.errors[0].message, 200)}")
    if report.currency != "USD":
        return Estimate("none", why="it isn't in US dollars")
    if (usd := report.total if report.change is None else report.change) is None:
        return Estimate("none", why=f"{FILE} holds no figure, as when the secret INFRACOST_API_KEY isn't set")
    return Estimate("known", usd)

"""What CI says of a commit: check runs and commit statuses."""

from collections.abc import Hashable, Iterable
from typing import Literal

from razzou_harness.core.records import Job
from razzou_harness.forge.github.api import Shape, T
from razzou_harness.forge.github.failures import Rejected
from razzou_harness.forge.github.repository import Repository
from razzou_harness.text import one_line

_State = Literal["pending", "passed", "failed", "cancelled", "skipped"]
_STATES: dict[str | None, _State] = {  # any other ending is a failure
    "success": "passed",
    "neutral": "passed",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "stale": "cancelled",
    "pending": "pending",
    None: "pending",
}
_WORST_FIRST = ("failed", "pending", "cancelled", "passed", "skipped")
_ACTIONS = "github-actions"  # its id is another on each Enterprise Server


class _App(Shape):
    slug: str = ""


class _Suite(Shape):
    id: int


class _Job(Shape):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None

    def job(self, native: bool) -> Job:
        state = _STATES.get(self.conclusion, "failed") if self.status == "completed" else "pending"
        name, kind = one_line(self.name, 300), "job" if native else "check"
        return Job(name=name, state=state, id=f"{kind}:{self.id}", url=_url(self.html_url), native=native)


class _Check(_Job):
    app: _App | None = None
    check_suite: _Suite | None = None


class _Run(Shape):
    """It is the key to its ended jobs, so a run that is repeated must differ in some field."""

    id: int
    workflow_id: int
    event: str
    check_suite_id: int | None = None
    status: str | None = None
    run_attempt: int = 1
    updated_at: str


class CommitStatus(Shape):
    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Jobs:
    def __init__(self, repository: Repository) -> None:
        self._repository, self._api, self._path = repository, repository.api, repository.path
        self._by_actions = False
        self._ended: dict[_Run, list[_Job]] = {}

    async def checks(self, commit: str) -> list[Job]:
        if not self._by_actions:
            try:
                return await self._check_runs(commit)
            except Rejected as rejected:
                # No fine-grained token can be given the permission, which a private repository asks for.
                if not (rejected.permission and self._api.login.shared):
                    raise
                self._by_actions = True
        found = [(run, job) for run in await self._runs(commit) for job in await self._jobs_of(run)]
        return _newest(((run.workflow_id, run.event), job.id, job.job(True)) for run, job in found)

    async def statuses(self, commit: str) -> list[Job]:
        def job(status: CommitStatus) -> Job:
            name, state = one_line(status.context, 300), _STATES.get(status.state, "failed")
            return Job(
                name=name, state=state, id=f"status:{commit}:{status.id}", url=_url(status.target_url), native=False
            )

        return _newest(("", each.id, job(each)) for each in await statuses_of(self._repository, commit))

    async def _check_runs(self, commit: str) -> list[Job]:
        checks = await _of_commit(self._repository, commit, "check-runs", _Check, "check_runs")
        apps = {check.id: check.app.slug if check.app else "" for check in checks}
        suites = {each.id: each.check_suite.id for each in checks if each.check_suite and apps[each.id] == _ACTIONS}
        names = {(check.name, suites[check.id]) for check in checks if check.id in suites}
        sources: dict[int | None, Hashable] = {}
        if len(names) > len({name for name, _ in names}):  # the same workflow once more, or another with that name?
            sources = {run.check_suite_id: (run.workflow_id, run.event) for run in await self._runs(commit)}

        def source(check: _Check) -> Hashable:
            return sources.get(suite, suite) if (suite := suites.get(check.id)) else apps[check.id]

        return _newest((source(check), check.id, check.job(apps[check.id] == _ACTIONS)) for check in checks)

    async def _runs(self, commit: str) -> list[_Run]:
        return await self._api.pages(f"{self._path}/actions/runs", _Run, key="workflow_runs", head_sha=commit)

    async def _jobs_of(self, run: _Run) -> list[_Job]:
        if run in self._ended:
            return self._ended[run]
        jobs = await self._api.pages(f"{self._path}/actions/runs/{run.id}/jobs", _Job, key="jobs")
        if {job.status for job in jobs} == {run.status} == {"completed"}:
            self._ended[run] = jobs
            if len(self._ended) > 1000:
                del self._ended[next(iter(self._ended))]
        return jobs


async def statuses_of(repository: Repository, commit: str) -> list[CommitStatus]:
    return await _of_commit(repository, commit, "status", CommitStatus, "statuses")


async def _of_commit(repository: Repository, commit: str, what: str, shape: type[T], key: str) -> list[T]:
    try:
        return await repository.api.pages(f"{repository.path}/commits/{commit}/{what}", shape, key=key)
    except Rejected as rejected:
        if rejected.status not in (404, 422):
            raise
    await repository.about()
    return []  # the repository is there, so the commit has only just been pushed


def _newest(runs: Iterable[tuple[Hashable, int, Job]]) -> list[Job]:
    """Each source's newest run of a name counts. Of several sources, the worst does."""
    newest = {(source, job.name): job for source, _, job in sorted(runs, key=lambda run: run[1])}
    return list(worst_of(newest.values()))


def worst_of(jobs: Iterable[Job]) -> tuple[Job, ...]:
    """One for each name and kind, in the order of the names."""
    best_first = sorted(jobs, key=lambda job: (-_WORST_FIRST.index(job.state), job.id))
    return tuple(job for _, job in sorted({(job.name, not job.native): job for job in best_first}.items()))


def _url(url: str | None) -> str:
    """Whoever posts a status chooses it."""
    return url if url and url.startswith(("https://", "http://")) and url.isprintable() and " " not in url else ""

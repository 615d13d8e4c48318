"""Loads series of jobs with their failure groups. Every statement reads a bounded range of an index."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, select, union_all
from sqlalchemy.orm import Session

from bot.classification.evidence import JobResult
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.db.statements import query_rows
from bot.domain.ci import is_sharded_key
from bot.history.suites import list_suite_keys

NEIGHBOR_COUNT = 6  # on each side of a reference time
MAX_JOBS_PER_CHANGE = 300
MAX_SHARD_COUNT = 256  # GitHub's limit for a matrix


@dataclass(frozen=True)
class JobSeriesKey:
    """Identifies the runs of one job key on one base branch."""

    repository_id: int
    job_key: str
    branch: str

    @property
    def bind_parameters(self) -> dict[str, object]:
        return {"repository": self.repository_id, "job_key": self.job_key, "branch": self.branch}


@dataclass(slots=True)
class JobSummary:
    """One job with all of its failure groups, or all shards of a suite in one attempt."""

    passed_result: JobResult  # its result for a failure group that it lacks
    job_id: int = 0
    tested: bool = True
    recovered_by_group_id: dict[int, bool] = field(default_factory=dict)  # the failure groups in it
    test_keys: set[str] = field(default_factory=set)
    run_id: int = 0
    job_name: str = ""
    shard_job_ids: tuple[int, ...] = ()  # empty for a single job
    is_partial: bool = False  # A shard is missing or ran no tests, so a test may not have run.

    @property
    def job_ids(self) -> tuple[int, ...]:
        return self.shard_job_ids or (self.job_id,)

    def find_group_result(self, failure_group: FailureGroup) -> JobResult | None:
        """Return the job's result for `failure_group`, or None if it ran no tests or the test failed in another way."""
        if failure_group.id in self.recovered_by_group_id:
            return self.passed_result._replace(
                failed=True, recovered=self.recovered_by_group_id[failure_group.id], is_conclusive=True
            )
        has_passed = self.tested and not self.is_partial and failure_group.test_key not in self.test_keys
        return self.passed_result if has_passed else None


def _select_jobs_with_failures(job_ids: Any) -> Select[Any]:
    return (
        select(Run.created_at, Job.finished_at, Job.job_key, Run.commit, Job.attempt, Job.url, Job.is_stress_run)
        .add_columns(Job.id, Job.tested, Job.complete, Job.failure_count, Job.gated)
        .add_columns(Occurrence.failure_group_id, Occurrence.recovered, FailureGroup.test_key, Job.run_id, Job.name)
        .join_from(Job, Run)
        .outerjoin(Occurrence)
        .outerjoin(FailureGroup)
        .where(Job.id.in_(job_ids))
        .order_by(Run.created_at, Job.finished_at, Job.id)
    )


def _select_change_jobs(same_change: ColumnElement[bool]) -> Select[Any]:
    jobs = select(Job.id).join(Run).where(Run.repository_id == bindparam("repository"), same_change)
    newest = (
        jobs.where(Job.job_key.in_(bindparam("job_keys"))).order_by(Run.created_at.desc()).limit(MAX_JOBS_PER_CHANGE)
    )
    return _select_jobs_with_failures(newest.correlate(None))


def _select_suite_jobs(*sides: tuple[Select[int], bool]) -> Select[Any]:
    """Select the jobs with `job_keys` in the nearest runs of each side, which is a query and whether it is earlier."""
    run_ids = []
    for side, is_earlier in sides:
        jobs = side.with_only_columns(Job.run_id, Job.finished_at).limit(NEIGHBOR_COUNT * MAX_SHARD_COUNT).subquery()
        order = func.max(jobs.c.finished_at).desc() if is_earlier else func.min(jobs.c.finished_at)
        runs = select(jobs.c.run_id).group_by(jobs.c.run_id).order_by(order).limit(NEIGHBOR_COUNT)
        run_ids.append(select(runs.subquery()))
    shards = select(Job.id).where(Job.run_id.in_(union_all(*run_ids)), Job.job_key.in_(bindparam("job_keys")))
    return _select_jobs_with_failures(shards.correlate(None))


_SUITE_JOBS = select(Job.id).where(
    Job.repository_id == bindparam("repository"), Job.job_key.in_(bindparam("job_keys")), Job.tested
)
_BASE_SUITE_JOBS = _SUITE_JOBS.where(Job.base_branch == bindparam("branch"))
_SUITE_JOBS_AROUND = _select_suite_jobs(
    (_BASE_SUITE_JOBS.where(Job.finished_at <= bindparam("reference_time")).order_by(Job.finished_at.desc()), True),
    (_BASE_SUITE_JOBS.where(Job.finished_at > bindparam("reference_time")).order_by(Job.finished_at), False),
)
_PEER_SUITE_JOBS = _select_suite_jobs(
    (
        _SUITE_JOBS.join(Run)
        .where(Job.base_branch == "", Job.finished_at.between(bindparam("since"), bindparam("reference_time")))
        .where(Run.branch == bindparam("branch"), Run.pull_number != bindparam("pull"))
        .order_by(Job.finished_at.desc()),
        True,
    )
)
_SERIES_JOBS = select(Job.id).where(
    Job.repository_id == bindparam("repository"),
    Job.job_key == bindparam("job_key"),
    Job.base_branch == bindparam("branch"),
    Job.conclusion != "cancelled",
    Job.conclusion != "skipped",
)
_JOBS_BEFORE = _SERIES_JOBS.where(Job.finished_at <= bindparam("reference_time")).order_by(Job.finished_at.desc())
_JOBS_AFTER = _SERIES_JOBS.where(Job.finished_at > bindparam("reference_time")).order_by(Job.finished_at)
_JOBS_AROUND = _select_jobs_with_failures(
    union_all(*(select(side.limit(NEIGHBOR_COUNT).subquery()) for side in (_JOBS_BEFORE, _JOBS_AFTER)))
)
_PEER_JOBS = _select_jobs_with_failures(
    select(Job.id)
    .join(Run)
    .where(Job.repository_id == bindparam("repository"), Job.job_key == bindparam("job_key"), Job.base_branch == "")
    .where(Job.finished_at.between(bindparam("since"), bindparam("reference_time")), Job.tested)
    .where(Run.branch == bindparam("branch"), Run.pull_number != bindparam("pull"))
    .order_by(Job.finished_at.desc())
    .limit(NEIGHBOR_COUNT)
    .correlate(None)
)
_PULL_REQUEST_JOBS = _select_change_jobs(Run.pull_number == bindparam("pull"))
_COMMIT_JOBS = _select_change_jobs(Run.commit == bindparam("commit"))
_DAILY_RUN_COUNTS = select(DailyRunCount.day, DailyRunCount.run_count).where(
    DailyRunCount.repository_id == bindparam("repository"),
    DailyRunCount.job_key == bindparam("job_key"),
    DailyRunCount.base_branch == bindparam("branch"),
    DailyRunCount.day.between(bindparam("first"), bindparam("last")),
)
_BASE_COMMIT_TIMES = (
    select(func.min(Run.created_at), func.min(Job.finished_at))
    .outerjoin_from(Run, Job, (Job.run_id == Run.id) & (Job.job_key == bindparam("job_key")))
    .where(Run.repository_id == bindparam("repository"), Run.commit == bindparam("commit"), Run.on_base)
)


def list_change_jobs(session: Session, run: Run, job_keys: Collection[str]) -> list[JobSummary]:
    """Return the jobs with `job_keys` of the pull request of `run`, or of its commit if it has none."""
    parameters = {
        "repository": run.repository_id,
        "pull": run.pull_number,
        "commit": run.commit,
        "job_keys": list(job_keys),
    }
    summaries = _build_summaries(
        query_rows(session, _PULL_REQUEST_JOBS if run.pull_number else _COMMIT_JOBS, parameters)
    )
    for key in {*filter(is_sharded_key, job_keys), *_list_repeated_keys(summaries)}:
        shards = [summary for summary in summaries if summary.passed_result.job_key == key]
        others = [summary for summary in summaries if summary.passed_result.job_key != key]
        summaries = sorted(others + _merge_shards(shards, key), key=lambda summary: summary.passed_result[:2])
    return summaries


def list_peer_jobs(session: Session, job: Job) -> list[JobSummary]:
    """Return the last runs of `job` on other pull requests to the same base, within the day before it."""
    series_key, reference_time = JobSeriesKey(job.repository_id, job.job_key, job.run.branch), job.finished_at
    parameters = {
        "pull": job.run.pull_number or 0,
        "since": reference_time - timedelta(days=1),
        "reference_time": reference_time,
    }
    return _load_series(session, series_key, _PEER_JOBS, _PEER_SUITE_JOBS, parameters)


def list_neighbor_jobs(session: Session, series_key: JobSeriesKey, reference_time: datetime) -> list[JobSummary]:
    """Return up to `NEIGHBOR_COUNT` jobs of the series on each side of `reference_time`, in the order of their runs."""
    return _load_series(session, series_key, _JOBS_AROUND, _SUITE_JOBS_AROUND, {"reference_time": reference_time})


def list_base_jobs_around(
    session: Session, series_key: JobSeriesKey, reference_time: datetime, now: datetime
) -> list[JobSummary]:
    """Return the neighbors, and a pass at the start of each day with runs that a backfill only counted."""
    if not (stored := list_neighbor_jobs(session, series_key, reference_time)):
        return []
    finish_times = sorted(summary.passed_result.finished_at for summary in stored)
    is_truncated = sum(finished_at > reference_time for finished_at in finish_times) >= NEIGHBOR_COUNT
    stored_counts = Counter(summary.passed_result.finished_at.date() for summary in stored if summary.tested)
    day_range = {"first": finish_times[0].date(), "last": (finish_times[-1] if is_truncated else now).date()}
    unlisted_days = [
        day
        for day, run_count in query_rows(session, _DAILY_RUN_COUNTS, series_key.bind_parameters | day_range)
        if run_count > stored_counts[day]
    ]
    starts = [
        datetime.combine(day, time(), UTC) for day in unlisted_days if not (is_truncated and day == day_range["last"])
    ]
    passes = [JobSummary(JobResult(start, start, series_key.job_key, "", 1, failed=False)) for start in starts]
    return sorted(stored + passes, key=lambda summary: summary.passed_result[:2])


def get_base_commit_times(
    session: Session, series_key: JobSeriesKey, commit: str
) -> tuple[datetime | None, datetime | None]:
    """Return when CI first started on `commit`, and when the job of `series_key` first finished on it."""
    [(started_at, finished_at)] = query_rows(
        session, _BASE_COMMIT_TIMES, series_key.bind_parameters | {"commit": commit}
    )
    return started_at, finished_at


def list_group_results(failure_group: FailureGroup, summaries: Iterable[JobSummary]) -> list[JobResult]:
    return [result for summary in summaries if (result := summary.find_group_result(failure_group))]


def _load_series(
    session: Session,
    series_key: JobSeriesKey,
    job_query: Select[Any],
    suite_query: Select[Any],
    parameters: dict[str, Any],
) -> list[JobSummary]:
    """Run `job_query` or, for a job that may be a shard or shares its name, `suite_query`, which loads whole runs."""
    parameters = series_key.bind_parameters | parameters
    if not (job_keys := list_suite_keys(session, series_key.repository_id, series_key.job_key)):
        summaries = _build_summaries(query_rows(session, job_query, parameters))
        if not (job_keys := _list_repeated_keys(summaries)):
            return summaries
    shards = _build_summaries(query_rows(session, suite_query, parameters | {"job_keys": job_keys}))
    return _merge_shards(shards, series_key.job_key)


def _list_repeated_keys(summaries: Iterable[JobSummary]) -> list[str]:
    """Return the job keys that several jobs of one attempt have. One's pass says nothing about another's failure."""
    counts = Counter((item.passed_result.job_key, item.run_id, item.passed_result.attempt) for item in summaries)
    return list({job_key for (job_key, *_), job_count in counts.items() if job_count > 1})


def _merge_shards(shards: Iterable[JobSummary], job_key: str) -> list[JobSummary]:
    """Return one summary for each attempt of a suite. It is partial if another run has more shards that ran tests."""
    runs, name_counts = defaultdict(list), Counter[tuple[int, int, str]]()
    # Jobs that share a name are numbered, failed ones first, because a re-run of fewer of them repeats those.
    for shard in sorted(shards, key=lambda shard: not shard.test_keys):
        name_counts[key := (shard.run_id, shard.passed_result.attempt, shard.job_name)] += 1
        runs[shard.run_id].append(replace(shard, job_name=f"{shard.job_name} #{name_counts[key]}"))
    shard_count = max((len({shard.job_name for shard in run}) for run in runs.values()), default=0)
    summaries = [
        _merge_attempt(run, attempt, job_key, shard_count)
        for run in runs.values()
        for attempt in {shard.passed_result.attempt for shard in run}
    ]
    return sorted(summaries, key=lambda summary: (*summary.passed_result[:2], summary.passed_result.attempt))


def _merge_attempt(run: list[JobSummary], attempt: int, job_key: str, shard_count: int) -> JobSummary:
    """Merge the shards of one attempt. A test that failed in a carried-over shard has neither failed nor passed."""
    shards = [shard for shard in run if shard.passed_result.attempt == attempt]
    by_attempt = sorted(run, key=lambda shard: shard.passed_result.attempt)
    current = {shard.job_name: shard for shard in by_attempt if shard.passed_result.attempt <= attempt}.values()
    is_partial = sum(shard.tested for shard in current) < shard_count
    representative = max(shards, key=lambda shard: bool(shard.test_keys))
    result = representative.passed_result._replace(
        job_key=job_key,
        finished_at=max(shard.passed_result.finished_at for shard in shards),
        is_conclusive=not is_partial and all(shard.passed_result.is_conclusive for shard in current),
    )
    summary = JobSummary(result, representative.job_id, any(shard.tested for shard in shards), is_partial=is_partial)
    summary.shard_job_ids = tuple(shard.job_id for shard in shards)
    summary.test_keys = {test_key for shard in (*current, *shards) for test_key in shard.test_keys}
    for group_id, is_recovered in (item for shard in shards for item in shard.recovered_by_group_id.items()):
        summary.recovered_by_group_id[group_id] = is_recovered and summary.recovered_by_group_id.get(group_id, True)
    return summary


def _build_summaries(rows: Iterable[Any]) -> list[JobSummary]:
    """Merge the rows of `_select_jobs_with_failures`, which has one for each occurrence, into one summary per job."""
    summaries: dict[int, JobSummary] = {}
    for row in rows:
        job_id, is_tested, is_complete, failure_count, is_gated, group_id, is_recovered, test_key = row[7:-2]
        if job_id not in summaries:
            is_conclusive = is_tested and not is_gated and (is_complete or not failure_count)
            passed_result = JobResult._make((*row[:5], False, False, row[5], is_conclusive, row[6]))
            summaries[job_id] = JobSummary(passed_result, job_id, is_tested, run_id=row[-2], job_name=row[-1])
        if group_id:
            recovered_by_group_id = summaries[job_id].recovered_by_group_id
            recovered_by_group_id[group_id] = is_recovered and recovered_by_group_id.get(group_id, True)
            summaries[job_id].test_keys.add(test_key)
    return list(summaries.values())

"""Marks the occurrences that a later job did not repeat, in whatever order the jobs are recorded."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.runs import Job, Run
from bot.db.statements import query_rows
from bot.domain.ci import Trigger, is_sharded_key
from bot.domain.failure import INCOMPLETE_RESULT_KINDS
from bot.history.job_results import MAX_SHARD_COUNT, JobSeriesKey, JobSummary, list_neighbor_jobs

MAX_COMPARED_ATTEMPTS = 30  # A schedule may run one commit without end.

_JOBS_OF_SAME_REVISION = (
    select(Job.id, Job.failure_count)
    .join(Run)
    .where(Run.repository_id == bindparam("repository"), Run.commit == bindparam("commit"))
    .where(
        Run.tested_revision == bindparam("revision"),
        Run.event == bindparam("event"),
        Job.job_key == bindparam("job_key"),
    )
    .order_by(Job.id.desc())
    .limit(bindparam("limit"))
)
_JOBS_OF_SAME_TREE = (
    select(Job.id, Job.failure_count, Run.created_at)
    .join(Run)
    .where(Run.repository_id == bindparam("repository"), Run.pull_number == bindparam("pull"))
    .where(Run.tree_id == bindparam("tree"), Run.base_commit == bindparam("base"), Run.commit != bindparam("commit"))
    .where(Run.event == bindparam("event"), Job.job_key == bindparam("job_key"))
    .order_by(Job.id.desc())
    .limit(bindparam("limit"))
)
_BASE_PUSH = (
    select(Run.id)
    .where(Run.repository_id == bindparam("repository"), Run.on_base, Run.branch == bindparam("branch"))
    .where(Run.created_at.between(bindparam("start"), bindparam("end")), Run.commit != bindparam("base"))
    .limit(1)
)
_OCCURRENCES_WITH_TEST_KEYS = (
    select(Occurrence, FailureGroup.id, FailureGroup.test_key)
    .join(FailureGroup)
    .where(Occurrence.job_id.in_(bindparam("jobs")))
)


def mark_recovered_occurrences(session: Session, job: Job) -> set[int]:
    """Mark the occurrences whose revision has since passed in the same job. Return their failure groups' ids."""
    run = job.run
    parameters: dict[str, object] = {
        "repository": run.repository_id,
        "commit": run.commit,
        "revision": run.tested_revision,
        "event": run.event,
    }
    limit = MAX_COMPARED_ATTEMPTS + (2 * MAX_SHARD_COUNT if is_sharded_key(job.job_key) else 0)
    parameters |= {"job_key": job.job_key, "limit": limit}
    rows = query_rows(session, _JOBS_OF_SAME_REVISION, parameters)
    rows = [*rows, *_list_jobs_of_same_tree(session, run, parameters)]
    if len(rows) < 2 or not any(failure_count for _, failure_count in rows):
        return set()
    attempts = defaultdict(list)  # Jobs may share a name, and then all of them must pass.
    for sibling in (siblings := [session.get_one(Job, job_id) for job_id, _ in rows]):
        attempts[sibling.run_id, sibling.attempt].append(sibling)
    unrecovered = [
        occurrence
        for failed in siblings
        if failed.failure_count
        for occurrence in failed.occurrences
        if not occurrence.recovered
    ]
    recovered = [
        occurrence
        for occurrence in unrecovered
        if any(_has_attempt_passed(jobs, occurrence) for jobs in attempts.values())
    ]
    for occurrence in recovered:
        occurrence.recovered = True
    return {occurrence.failure_group_id for occurrence in recovered if occurrence.failure_group_id}


def mark_absent_occurrences(session: Session, job: Job) -> set[int]:
    """Mark the occurrences that the base branch's next run lacks. Return their failure groups' ids."""
    if not job.base_branch or not job.tested:
        return set()
    series = list_neighbor_jobs(session, JobSeriesKey(job.repository_id, job.job_key, job.base_branch), job.finished_at)
    if (
        series
        and job.id in series[0].job_ids
        and any(other.passed_result.finished_at < job.finished_at for other in series)
    ):
        return set()  # A re-run of an old commit, whose real neighbors are not among these.
    tested, changed_group_ids = [summary for summary in series if summary.tested], set()
    for index, earlier in enumerate(tested):
        following = _truncate_after_conclusive(tested[index + 1 :]) if earlier.test_keys else []
        if following and any(job.id in summary.job_ids for summary in (earlier, *following)):
            absent_keys = _find_absent_test_keys(session, earlier, following)
            if absent_keys or job.id not in tested[-1].job_ids:  # A run that ends late may show that it was not absent.
                changed_group_ids |= _mark_absent(session, earlier, absent_keys)
    return changed_group_ids


def _list_jobs_of_same_tree(session: Session, run: Run, parameters: dict[str, object]) -> list[tuple[int, int]]:
    """Return the ids and failure counts of the jobs that tested the code of `run` under another commit id.

    That is an empty or reworded commit, or a re-queue, on the same base. A merge group's tree includes its base, but
    a pull request's run merges the base as it then stands, so the base must not have moved between the two runs.
    """
    if not (run.tree_id and run.pull_number and run.base_commit):
        return []
    parameters = parameters | {"pull": run.pull_number, "tree": run.tree_id, "base": run.base_commit}

    def has_base_moved(other_created_at: datetime) -> bool:
        start, end = sorted((other_created_at, run.created_at))
        return bool(query_rows(session, _BASE_PUSH, parameters | {"branch": run.branch, "start": start, "end": end}))

    return [
        (job_id, failure_count)
        for job_id, failure_count, created_at in query_rows(session, _JOBS_OF_SAME_TREE, parameters)
        if run.trigger != Trigger.PULL_REQUEST or not has_base_moved(created_at)
    ]


def _truncate_after_conclusive(series: Sequence[JobSummary]) -> Sequence[JobSummary]:
    counts = (count for count, summary in enumerate(series, 1) if summary.passed_result.is_conclusive)
    return series[: next(counts, None)]


def _find_absent_test_keys(session: Session, earlier: JobSummary, following: Sequence[JobSummary]) -> set[str]:
    """Return the test keys of `earlier` that are absent from the next run that got as far."""
    absent_keys = set(earlier.test_keys)
    for later in following:
        absent_keys -= later.test_keys
        if (
            not absent_keys
            or later.passed_result.is_conclusive
            or (
                not later.shard_job_ids
                and _has_same_interruptions(session.get_one(Job, earlier.job_id), session.get_one(Job, later.job_id))
            )
        ):
            return absent_keys
    return set()


def _has_same_interruptions(earlier: Job, later: Job) -> bool:
    """Return whether whatever interrupted `later` also interrupted `earlier`, without hiding its failures."""
    return bool(interruptions := _list_interruptions(later)) and interruptions <= _list_interruptions(earlier)


def _list_interruptions(job: Job) -> set[str]:
    return {
        occurrence.failure.headline
        for occurrence in job.occurrences
        if occurrence.failure.kind in INCOMPLETE_RESULT_KINDS
    }


def _mark_absent(session: Session, summary: JobSummary, absent_keys: Collection[str]) -> set[int]:
    changed_group_ids = set()
    for occurrence, failure_group_id, test_key in session.execute(
        _OCCURRENCES_WITH_TEST_KEYS, {"jobs": summary.job_ids}
    ):
        if occurrence.is_absent_in_next_run or test_key in absent_keys:
            occurrence.is_absent_in_next_run = test_key in absent_keys
            changed_group_ids.add(failure_group_id)
    return changed_group_ids


def _has_attempt_passed(jobs: Collection[Job], occurrence: Occurrence) -> bool:
    failed = occurrence.job
    if is_sharded_key(failed.job_key) and not (jobs := _select_deciding_shards(jobs, occurrence)):
        return False
    if _is_partial_rerun(jobs, failed):
        return False
    later = all(
        (job.finished_at, job.attempt, job.id) > (failed.finished_at, failed.attempt, failed.id) for job in jobs
    )
    return later and all(_has_job_passed(job, occurrence) for job in jobs)


def _is_partial_rerun(jobs: Collection[Job], failed: Job) -> bool:
    """Return whether `jobs` are fewer than the jobs with the name of `failed`, and are not known to include it."""
    is_included = all((job.run_id, job.attempt) == (failed.run_id, failed.replaced_in_attempt) for job in jobs)
    return not is_included and len(jobs) < failed.run.count_jobs_named(failed.name)


def _select_deciding_shards(shards: Collection[Job], occurrence: Occurrence) -> list[Job]:
    """Return the shards of one attempt that must pass the test of `occurrence`, or none if one is missing or fails it.

    A re-run repeats the failed shard. Another run may distribute the tests differently, so it needs all shards.
    """
    failed, test = occurrence.job, occurrence.failure.test
    names = {failed.name}
    if any(shard.run_id != failed.run_id for shard in shards):
        names = {job.name for job in failed.run.jobs if job.job_key == failed.job_key}
    has_failed = test and any(
        other.failure.test == test and not other.failure.passed_on_retry
        for shard in shards
        for other in shard.occurrences
    )
    deciding_shards = [shard for shard in shards if shard.name in names]
    return [] if has_failed or {shard.name for shard in deciding_shards} != names else deciding_shards


def _has_job_passed(job: Job, occurrence: Occurrence) -> bool:
    """Return whether `job` passed the test of `occurrence`.

    A failed job counts if it ran the same steps, its result is complete, and only other tests failed.
    """
    if not job.tested or job.gated:
        return False
    if job.conclusion == "success":
        return True
    ran_same_steps = job.complete and set(job.skipped_steps) <= set(occurrence.job.skipped_steps)
    test = occurrence.failure.test
    return ran_same_steps and all(other.failure.test not in (test, None) for other in job.occurrences)

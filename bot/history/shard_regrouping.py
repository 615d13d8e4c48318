"""Moves stored history to the key of its suite, when jobs turn out to be shards of one."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from bot.classification.evidence import HISTORY_WINDOW
from bot.db.models.failures import Occurrence
from bot.db.models.repositories import Repository
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.domain.ci import build_job_key, is_sharded_key
from bot.history.recording import increment_run_count
from bot.history.recovery import mark_absent_occurrences
from bot.history.suites import KEY_SEPARATOR, infer_suite, list_job_keys, resolve_job_key
from bot.workflows.shards import Suite

type RunCounts = Mapping[tuple[str, date], int]  # by base branch and day


def store_workflow_suites(
    session: Session, run: Run, find_suite: Callable[[str], Suite | None], now: datetime
) -> set[int]:
    """Store what `find_suite` says of the job names of the workflow of `run`, and regroup their history.

    Return the ids of the failure groups whose history changed. The caller holds the repository's lock.
    """
    repository, prefix = session.get_one(Repository, run.repository_id), run.workflow + KEY_SEPARATOR
    stored_keys = [key for key in list_job_keys(session, repository.id, prefix) if not is_sharded_key(key)]
    suites, changed_keys = dict(repository.job_suites or {}), set()
    for name in {*(key.removeprefix(prefix) for key in stored_keys), *(job.name for job in run.jobs)}:
        if suite := find_suite(name):
            name_key, suite = build_job_key(run.workflow, name), Suite(prefix + suite.name, suite.is_sharded)
            if suite != (Suite(*suites[name_key]) if name_key in suites else infer_suite(name_key)):
                suites[name_key] = [suite.name, suite.is_sharded]
                changed_keys.add(name_key)
    if changed_keys:
        repository.job_suites = suites
    moves = {(key, key) for key in stored_keys} | {
        (job.job_key, build_job_key(run.workflow, job.name)) for job in run.jobs
    }
    return _regroup_jobs(session, repository.id, moves, changed_keys, now)


def regroup_shards(session: Session, repository_id: int, now: datetime) -> set[int]:
    """Merge the history that is stored under the keys of single shards. Return the ids of the changed failure groups.

    The caller holds the repository's lock.
    """
    keys = [key for key in list_job_keys(session, repository_id) if not is_sharded_key(key)]
    return _regroup_jobs(session, repository_id, {(key, key) for key in keys}, set(), now)


def _regroup_jobs(
    session: Session, repository_id: int, key_pairs: Iterable[tuple[str, str]], changed_keys: set[str], now: datetime
) -> set[int]:
    """Rekey the jobs of each pair of a stored key and a name key, then decide again which failures left the base."""
    for stored_key, name_key in sorted(key_pairs):
        if (new_key := resolve_job_key(session, repository_id, name_key)) == stored_key:
            continue
        jobs = update(Job).filter_by(repository_id=repository_id, job_key=stored_key).values(job_key=new_key)
        _apply_minimum_run_counts(session, repository_id, new_key, _load_run_counts(session, repository_id, stored_key))
        if is_sharded_key(stored_key):  # The name only looked like a shard's. The suite's other jobs may stay.
            session.execute(jobs.filter_by(name=name_key.partition(KEY_SEPARATOR)[2]))
        else:
            session.execute(jobs)
            session.execute(delete(DailyRunCount).filter_by(repository_id=repository_id, job_key=stored_key))
        changed_keys.add(new_key)
    for key in filter(is_sharded_key, changed_keys):
        _apply_minimum_run_counts(session, repository_id, key, _count_stored_runs(session, repository_id, key))
    return _recompute_absence(session, repository_id, changed_keys, now) if changed_keys else set()


def _load_run_counts(session: Session, repository_id: int, job_key: str) -> RunCounts:
    counts = select(DailyRunCount.base_branch, DailyRunCount.day, DailyRunCount.run_count)
    rows = session.execute(counts.filter_by(repository_id=repository_id, job_key=job_key))
    return {(base_branch, day): run_count for base_branch, day, run_count in rows}


def _count_stored_runs(session: Session, repository_id: int, job_key: str) -> RunCounts:
    """Count the attempts in which any shard ran tests. Re-runs of different shards exceed each shard's own count."""
    attempts = select(Job.base_branch, func.min(Job.finished_at)).group_by(Job.base_branch, Job.run_id, Job.attempt)
    attempts = attempts.filter_by(repository_id=repository_id, job_key=job_key, tested=True, is_stress_run=False)
    return Counter((base_branch, finished_at.date()) for base_branch, finished_at in session.execute(attempts))


def _apply_minimum_run_counts(session: Session, repository_id: int, job_key: str, minimum_counts: RunCounts) -> None:
    """Raise the daily counts of `job_key` to `minimum_counts`: a suite ran at least as often as any of its shards."""
    counts = _load_run_counts(session, repository_id, job_key)
    for (base_branch, day), minimum_count in minimum_counts.items():
        if (difference := minimum_count - counts.get((base_branch, day), 0)) > 0:
            increment_run_count(session, repository_id, job_key, base_branch, day, difference)


def _recompute_absence(session: Session, repository_id: int, job_keys: set[str], now: datetime) -> set[int]:
    """Recompute `is_absent_in_next_run` under `job_keys`, and return the failure groups that occur there."""
    occurrences = select(Occurrence).join(Job).where(Job.repository_id == repository_id, Job.job_key.in_(job_keys))
    recent_occurrences = session.scalars(occurrences.where(Occurrence.occurred_at >= now - HISTORY_WINDOW)).all()
    for occurrence in recent_occurrences:
        occurrence.is_absent_in_next_run = False
    for job in {occurrence.job for occurrence in recent_occurrences}:
        mark_absent_occurrences(session, job)
    return {occurrence.failure_group_id for occurrence in recent_occurrences if occurrence.failure_group_id}

"""Queries for the passing jobs that can serve as references, and for the jobs that a gate may be running in."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session, undefer

from bot.db.models.failures import Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.domain.ci import is_sharded_key

MAX_CANDIDATES = 3  # per query. Each may cost one log download.
MAX_JOB_KEYS = 20


@dataclass(frozen=True)
class ReferenceScope:
    repository_id: int
    job_key: str
    base_branch: str
    default_branch: str
    pull_number: int | None = None  # A change is never its own reference.
    finished_before: datetime | None = None
    job_name: str = ""  # Selects one shard under a suite's key, since shards differ in their work.


def iterate_reference_candidates(session: Session, scope: ReferenceScope) -> Iterator[Job]:
    """Yield the passing jobs in `scope`, best first: of the base, of other pull requests, of the default branch.

    Jobs up to `finished_before` come first, so that a later pass does not change a decision, and a suite that the
    base gains later is not reported as missing.
    """
    queries = _build_candidate_queries(scope)
    if finished_before := scope.finished_before:
        earlier = [query.where(Job.finished_at <= finished_before) for query in queries]
        queries = [*earlier, queries[0].where(Job.finished_at > finished_before)]
    for query in queries:
        newest_first = query.order_by(Job.finished_at.desc(), Job.id.desc())
        yield from session.scalars(newest_first.options(undefer(Job.work)).limit(MAX_CANDIDATES)).all()


def list_latest_occurrences(session: Session, failure_group_id: int | None) -> list[Occurrence]:
    """Return the last occurrence of a failure group in each job key, newest first."""
    last_id = func.max(Occurrence.id)
    ids = select(last_id).join(Job).where(Occurrence.failure_group_id == failure_group_id).group_by(Job.job_key)
    latest = select(Occurrence).where(Occurrence.id.in_(ids)).order_by(Occurrence.id.desc())
    return list(session.scalars(latest.limit(MAX_JOB_KEYS)))


def list_unrecovered_occurrences(session: Session, failure_group_id: int | None, commit: str) -> list[Occurrence]:
    """Return the occurrences of a failure group on `commit` that no re-run has passed."""
    occurrences = select(Occurrence).filter_by(failure_group_id=failure_group_id, recovered=False).join(Job).join(Run)
    return list(session.scalars(occurrences.where(Run.commit == commit).order_by(Occurrence.id)))


def list_steps_skipped_when_passing(session: Session, job: Job) -> list[str]:
    """Return the steps that the last passing runs of `job` skipped, both on its base branch and on a change."""
    passed = select(Job.skipped_steps).filter_by(
        repository_id=job.repository_id, job_key=job.job_key, conclusion="success"
    )
    passed = passed.filter_by(name=job.name) if is_sharded_key(job.job_key) else passed
    step_lists = [
        steps
        for base_branch in (job.run.branch, "")
        for steps in session.scalars(
            passed.filter_by(base_branch=base_branch).order_by(Job.finished_at.desc()).limit(1)
        )
    ]
    return [step for step in step_lists[0] if step in step_lists[-1]] if step_lists else []


def find_job_key(session: Session, repository_id: int, workflow: str, job_name: str) -> str | None:
    """Return the key of the one job named `job_name`, in `workflow` unless that is empty."""
    suffix = f" / {job_name}"
    is_match = (
        DailyRunCount.job_key == workflow + suffix
        if workflow
        else DailyRunCount.job_key.endswith(suffix, autoescape=True)
    )
    job_keys = session.scalars(
        select(DailyRunCount.job_key).filter_by(repository_id=repository_id).where(is_match).distinct()
    ).all()
    return job_keys[0] if len(job_keys) == 1 else None


def _build_candidate_queries(scope: ReferenceScope) -> list[Select[Job]]:
    passed = select(Job).filter_by(
        repository_id=scope.repository_id, job_key=scope.job_key, conclusion="success", gated=False
    )
    passed = passed.filter_by(name=scope.job_name) if is_sharded_key(scope.job_key) else passed
    # A fork's pull request may have removed a suite, so it counts only once a maintainer has merged it.
    is_merged = exists().where(
        PullRequest.repository_id == Run.repository_id,
        PullRequest.head_commit == Run.commit,
        PullRequest.merged_at.is_not(None),
    )
    is_other_pull = (Run.pull_number != (scope.pull_number or 0)) & (Run.branch == scope.base_branch)
    queries = [
        passed.where(Job.base_branch == scope.base_branch),
        passed.where(Job.base_branch == "").join(Run).where(is_other_pull, ~Run.fork | is_merged),
    ]
    if scope.base_branch != scope.default_branch:  # A stacked pull request's base has no runs of its own.
        queries.append(passed.where(Job.base_branch == scope.default_branch))
    return queries

"""Queries about stored jobs and the samples of their output."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from bot import clock
from bot.db.models.failures import Occurrence
from bot.db.models.quarantines import Quarantine
from bot.db.models.runs import Job, OutputSample, Run
from bot.db.queries.quarantines import IS_ACTIVE
from bot.db.statements import query_rows

MAX_COMPARED_JOBS = 100

_EXTERNAL_IDS = select(Job.external_id).filter_by(run_id=bindparam("run_id"))
_UNPARSED_COUNT = select(func.count()).where(
    Job.run_id == bindparam("run_id"), ~Job.recorded, Job.output_error.is_(None)
)
_QUARANTINED_OCCURRENCE = (
    select(Occurrence.id)
    .join(Job)
    .join(Run)
    .where(Occurrence.failure_group_id.in_(select(Quarantine.failure_group_id).where(IS_ACTIVE)))
    .limit(1)
)
_QUARANTINED_IN_WORKFLOW = _QUARANTINED_OCCURRENCE.where(Run.workflow == bindparam("scope"))
_QUARANTINED_IN_JOB = _QUARANTINED_OCCURRENCE.where(Job.job_key == bindparam("scope"))


def list_job_external_ids(session: Session, run_id: int) -> Sequence[str]:
    return [row.external_id for row in query_rows(session, _EXTERNAL_IDS, {"run_id": run_id})]


def count_unsuccessful_jobs(session: Session, run_id: int, attempt: int) -> int:
    conditions = Job.run_id == run_id, Job.attempt == attempt, Job.conclusion.not_in(("success", "skipped"))
    return session.scalar(select(func.count()).where(*conditions)) or 0


def count_expected_jobs(session: Session, run: Run, job_key: str, name: str) -> int:
    """Return the most jobs named `name` in a recent attempt under `job_key`, of a change or on the branch of `run`."""
    attempts = select(Job.run_id, Job.attempt).filter_by(repository_id=run.repository_id, job_key=job_key, name=name)
    newest_first = attempts.order_by(Job.finished_at.desc())
    job_counts = Counter(
        row
        for branch in {"", run.branch}
        for row in session.execute(newest_first.filter_by(base_branch=branch).limit(MAX_COMPARED_JOBS))
    )
    return max(job_counts.values(), default=0)


def count_unparsed_run_jobs(session: Session, run_id: int) -> int:
    return session.scalar(_UNPARSED_COUNT, {"run_id": run_id}) or 0


def has_quarantined_occurrence(session: Session, job: Job, *, in_whole_workflow: bool) -> bool:
    """Return whether a quarantined failure has occurred under the job key of `job`, or else in its workflow."""
    query = _QUARANTINED_IN_WORKFLOW if in_whole_workflow else _QUARANTINED_IN_JOB
    scope = job.run.workflow if in_whole_workflow else job.job_key
    return bool(query_rows(session, query, {"repository_id": job.repository_id, "now": clock.now(), "scope": scope}))


def count_output_samples(session: Session, repository_id: int, since: datetime) -> int:
    conditions = OutputSample.repository_id == repository_id, OutputSample.sampled_at > since
    return session.scalar(select(func.count()).where(*conditions)) or 0


def has_other_tested_shard(session: Session, job: Job) -> bool:
    """Return whether another job with the key of `job` ran tests in the same attempt, and so was counted as its run."""
    shards = select(Job.id).filter_by(run_id=job.run_id, attempt=job.attempt, job_key=job.job_key, tested=True)
    return session.scalar(shards.where(Job.id != job.id).limit(1)) is not None

"""Queries about re-runs."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from bot.db.models.runs import Job, Retry, Run
from bot.db.statements import select_by

JOB_TIME_WINDOW = timedelta(days=7)
UNSENT_STATES = ("refused", "needless")  # A request in one of these started no re-run.

_SENT_RETRIES = (
    select(Retry)
    .filter_by(state="sent")
    .join(Run)
    .filter_by(repository_id=bindparam("repository_id"), commit=bindparam("commit"))
)


def count_automatic_retries(session: Session, run: Run) -> int:
    """Count the re-runs that the bot requested by itself for the commit and workflow of `run`."""
    retries = select(func.count(Retry.id)).filter_by(requested_by=None).join(Run)
    return (
        session.scalar(retries.filter_by(repository_id=run.repository_id, commit=run.commit, workflow=run.workflow))
        or 0
    )


def has_retry(session: Session, run: Run) -> bool:
    """Return whether anyone has requested a re-run of the current attempt of `run`."""
    return find_current_retry(session, run) is not None


def list_sent_retries(session: Session, repository_id: int, commit: str) -> Sequence[Retry]:
    """Return the re-runs that were started on `commit`, including those of runs that a later run has replaced."""
    return session.scalars(_SENT_RETRIES, {"repository_id": repository_id, "commit": commit}).all()


def find_current_retry(session: Session, run: Run) -> Retry | None:
    """Return the request to re-run the current attempt of `run`."""
    return select_by(session, Retry, run_id=run.id, attempt=run.attempt).first()


def list_waiting_retries(session: Session, run: Run) -> Sequence[Retry]:
    return select_by(session, Retry, run_id=run.id, state="waiting").all()


def count_retry_commands(session: Session, repository_id: int, commit: str, user: str) -> int:
    """Count the commands of `user` that started or will start a re-run on `commit`. One may cover several runs."""
    commands = select(func.count(Retry.requested_at.distinct())).filter_by(requested_by=user)
    effective = commands.where(Retry.state.not_in(UNSENT_STATES))
    return session.scalar(effective.join(Run).filter_by(repository_id=repository_id, commit=commit)) or 0


def sum_retry_seconds(session: Session, repository_id: int, since: datetime) -> int:
    """Return the job time that automatic re-runs have taken from the budget after `since`."""
    total = select(func.sum(Retry.cost_seconds)).join(Run).where(Run.repository_id == repository_id)
    return int(session.scalar(total.where(Retry.requested_at > since)) or 0)


def compute_mean_daily_job_seconds(session: Session, repository_id: int, now: datetime) -> float:
    """Return the mean job time per day in `JOB_TIME_WINDOW`, or since the first stored job if that is later."""
    totals = select(func.sum(Job.duration_seconds), func.min(Job.finished_at)).filter_by(repository_id=repository_id)
    total_seconds, first_finished_at = session.execute(totals.where(Job.finished_at > now - JOB_TIME_WINDOW)).one()
    return int(total_seconds) / max((now - first_finished_at) / timedelta(days=1), 1) if total_seconds else 0.0

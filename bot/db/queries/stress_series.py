"""Queries about the series of re-runs that `/stress` starts."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from bot.db.models.runs import Run, StressSeries

_ACTIVE_SERIES = (
    select(StressSeries)
    .filter_by(pull_number=bindparam("pull_number"), stop_reason=None)
    .join(Run)
    .filter_by(repository_id=bindparam("repository_id"))
)


def find_active_series(session: Session, repository_id: int, pull_number: int) -> StressSeries | None:
    """Return the series of the pull request that has not stopped. There is at most one."""
    return session.scalar(_ACTIVE_SERIES, {"repository_id": repository_id, "pull_number": pull_number})


def is_stress_attempt(session: Session, run: Run, attempt: int) -> bool:
    """Return whether a series requested `attempt` of `run`."""
    if attempt == 1:
        return False
    series = select(StressSeries.id).filter_by(run_id=run.id).limit(1)
    covers_attempt = (StressSeries.first_attempt <= attempt) & (StressSeries.last_attempt >= attempt)
    return session.scalar(series.where(covers_attempt)) is not None


def has_remaining_stress_runs(session: Session, run: Run) -> bool:
    """Return whether a series will request the next attempt of `run`."""
    series = select(StressSeries.id).filter_by(run_id=run.id, stop_reason=None)
    return (
        session.scalar(series.where(StressSeries.first_attempt + StressSeries.run_count > run.attempt + 1)) is not None
    )

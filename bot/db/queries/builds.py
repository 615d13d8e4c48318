"""Queries about external builds, their uploads, and the runs that they are assigned to."""

from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, defer

from bot.db.models.builds import Build, Upload
from bot.db.models.runs import Job, Run
from bot.db.statements import select_by


def list_builds(session: Session, repository_id: int, commit: str) -> Sequence[Build]:
    return select_by(session, Build, repository_id=repository_id, commit=commit).all()


def list_commit_uploads(session: Session, repository_id: int, commit: str) -> list[Upload]:
    """List the uploads of `commit`, oldest first. Each `parse_result` is loaded on first access."""
    uploads = select(Upload).filter_by(repository_id=repository_id, commit=commit)
    return list(session.scalars(uploads.options(defer(Upload.parse_result)).order_by(Upload.id)))


def find_run_build(session: Session, run: Run, attempt: int) -> Build | None:
    """Find the build that is `attempt` of `run`. An Actions run has none."""
    return select_by(
        session, Build, repository_id=run.repository_id, commit=run.commit, run_key=run.external_id, attempt=attempt
    ).first()


def find_assigned_run(session: Session, build: Build) -> Run | None:
    runs = select(Run).filter_by(repository_id=build.repository_id, commit=build.commit)
    return session.scalar(runs.filter_by(external_id=build.run_key))


def list_attempt_jobs(session: Session, run_id: int, attempt: int) -> Sequence[Job]:
    return session.scalars(select(Job).filter_by(run_id=run_id, attempt=attempt)).all()


def delete_attempt_jobs(session: Session, run_id: int, attempt: int) -> None:
    session.execute(delete(Job).filter_by(run_id=run_id, attempt=attempt))


def delete_run(session: Session, run_id: int) -> None:
    session.execute(delete(Run).filter_by(id=run_id))

"""Queries that depend on the order in which runs started, which may differ from the order of their deliveries."""

from collections.abc import Sequence

from sqlalchemy import bindparam, case, func, select
from sqlalchemy.orm import Session, selectinload

from bot.db.models.runs import Run
from bot.db.statements import select_by
from bot.domain.ci import ACTIONS_PROVIDER_NAME

# `created_at` has a resolution of one second. Actions assigns increasing decimal ids, which break a tie.
_ACTIONS_ID = case((Run.provider == ACTIONS_PROVIDER_NAME, Run.external_id), else_="")
_OLDEST_FIRST = (Run.created_at, func.length(_ACTIONS_ID), _ACTIONS_ID, Run.id)
_NEWEST_FIRST = tuple(column.desc() for column in _OLDEST_FIRST)
_LATEST_PULL_REQUEST_RUN = (
    select(Run)
    .filter_by(repository_id=bindparam("repository_id"), pull_number=bindparam("number"), trigger=bindparam("trigger"))
    .order_by(*_NEWEST_FIRST)
    .limit(1)
)
_COMMIT_RUNS = (
    select(Run)
    .filter_by(repository_id=bindparam("repository_id"), commit=bindparam("commit"))
    .order_by(*_OLDEST_FIRST)
    .options(selectinload(Run.jobs))
)


def list_commit_runs(session: Session, repository_id: int, commit: str) -> Sequence[Run]:
    """Return the runs of `commit` with their jobs loaded, oldest first."""
    return session.scalars(_COMMIT_RUNS, {"repository_id": repository_id, "commit": commit}).all()


def find_latest_pull_request_run(session: Session, repository_id: int, pull_number: int, trigger: str) -> Run | None:
    parameters = {"repository_id": repository_id, "number": pull_number, "trigger": trigger}
    return session.scalar(_LATEST_PULL_REQUEST_RUN, parameters)


def is_base_run_superseded(session: Session, run: Run) -> bool:
    """Return whether a run of another commit started after `run` on the same base branch."""
    branch_runs = select(Run.id).filter_by(repository_id=run.repository_id, on_base=True, branch=run.branch)
    candidates = branch_runs.where(Run.created_at >= run.created_at, (Run.id == run.id) | (Run.commit != run.commit))
    return session.scalar(candidates.order_by(*_NEWEST_FIRST).limit(1)) != run.id


def find_run_by_external_id(session: Session, repository_id: int, provider: str, external_id: str) -> Run | None:
    return select_by(session, Run, repository_id=repository_id, provider=provider, external_id=external_id).first()

"""Queries about pull requests."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from bot.db.models.failures import Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job, Run
from bot.db.statements import query_rows, select_by
from bot.domain.ci import RunInfo, Trigger

_AFFECTED_RUN_IDS = (
    select(Run.id)
    .join(Job)
    .join(Occurrence)
    .where(Occurrence.failure_group_id == bindparam("group_id"), Occurrence.occurred_at > bindparam("since"))
)
_IS_MERGE_GROUP = (Run.trigger == Trigger.MERGE_QUEUE) & (PullRequest.number == Run.pull_number)
_AFFECTED_QUERIES = tuple(
    select(PullRequest.number, Run.commit)
    .join(Run, (PullRequest.repository_id == Run.repository_id) & is_tested)
    .where(Run.id.in_(_AFFECTED_RUN_IDS), PullRequest.open)
    for is_tested in (PullRequest.head_commit == Run.commit, _IS_MERGE_GROUP)
)


def find_pull_request_by_number(session: Session, repository_id: int, number: int) -> PullRequest | None:
    return select_by(session, PullRequest, repository_id=repository_id, number=number).first()


def find_pull_request_by_branch(session: Session, repository_id: int, run_info: RunInfo) -> PullRequest | None:
    """Find a pull request from the run's branch. Prefer one at the run's commit, then an open one, then the newest."""
    candidates = select(PullRequest).filter_by(
        repository_id=repository_id, head_branch=run_info.branch, head_repository_id=run_info.head_repository_id
    )
    order = (PullRequest.head_commit == run_info.commit).desc(), PullRequest.open.desc(), PullRequest.number.desc()
    return session.scalar(candidates.order_by(*order).limit(1))


def list_open_pull_requests(session: Session, repository_id: int) -> Sequence[PullRequest]:
    return session.scalars(select(PullRequest).filter_by(repository_id=repository_id, open=True)).all()


def list_open_pull_requests_by_head(session: Session, repository_id: int, commit: str) -> list[PullRequest]:
    pull_requests = select_by(session, PullRequest, repository_id=repository_id, head_commit=commit, open=True)
    return sorted(pull_requests, key=lambda pull_request: pull_request.number)


def list_open_pull_requests_by_branch(session: Session, repository_id: int, branch: str) -> Sequence[PullRequest]:
    """List the open pull requests whose head branch, in any fork, is named `branch`, newest first."""
    pull_requests = select(PullRequest).filter_by(repository_id=repository_id, head_branch=branch, open=True)
    return session.scalars(pull_requests.order_by(PullRequest.number.desc())).all()


def is_pull_request_head(session: Session, repository_id: int, commit: str) -> bool:
    pull_requests = select(PullRequest.id).filter_by(repository_id=repository_id, head_commit=commit)
    return session.scalar(pull_requests.limit(1)) is not None


def list_affected_pull_requests(session: Session, failure_group_id: int, since: datetime) -> list[tuple[int, str]]:
    """List the number and tested commit of each open pull request whose head or merge group had the failure."""
    parameters = {"group_id": failure_group_id, "since": since}
    return [
        (number, commit) for query in _AFFECTED_QUERIES for number, commit in query_rows(session, query, parameters)
    ]


def list_unlinked_runs(session: Session, pull_request: PullRequest) -> Sequence[Run]:
    """List the runs of the head of `pull_request` that lack a pull request number or a base commit."""
    runs = select(Run).filter_by(
        repository_id=pull_request.repository_id, commit=pull_request.head_commit, on_base=False
    )
    return session.scalars(runs.where(Run.pull_number.is_(None) | Run.base_commit.is_(None))).all()


def find_merged_pull_request(session: Session, run: Run) -> PullRequest | None:
    """Return the pull request of `run` if it was merged with the commit of `run` as its head."""
    pull_request = select(PullRequest).filter_by(
        repository_id=run.repository_id, number=run.pull_number, head_commit=run.commit
    )
    return session.scalar(pull_request.where(PullRequest.merged_at.is_not(None)))


def list_pull_requests_from_own_branch(session: Session, repository_id: int, branch: str) -> list[PullRequest]:
    """Return the open pull requests whose head is `branch` of the repository itself."""
    own_branch = {"repository_id": repository_id, "head_repository_id": repository_id, "head_branch": branch}
    return list(session.scalars(select(PullRequest).filter_by(**own_branch, open=True).order_by(PullRequest.number)))


def list_open_or_merged_pull_requests(session: Session, run: Run) -> list[PullRequest]:
    """Return the pull request of a merge group's `run`, or else the open or merged ones with its commit as head."""
    if run.trigger == Trigger.MERGE_QUEUE:
        pull_request = find_pull_request_by_number(session, run.repository_id, run.pull_number or 0)
    elif pull_requests := list_open_pull_requests_by_head(session, run.repository_id, run.commit):
        return pull_requests
    else:
        pull_request = find_merged_pull_request(session, run)
    return [pull_request] if pull_request else []

"""Queries about failure groups."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from bot.classification.verdict import VerdictLabel
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job, Run
from bot.domain.failure import Failure


def list_declared_group_ids(session: Session, repository_id: int, declared_by: str) -> Sequence[int]:
    return session.scalars(
        select(FailureGroup.id).filter_by(repository_id=repository_id, declared_by=declared_by)
    ).all()


def count_open_verdicts(session: Session, group_ids: Collection[int], since: datetime) -> dict[int, Counter[str]]:
    """Count, for each of `group_ids`, the open pull requests whose head has each verdict. Omits groups with none."""
    is_head = (PullRequest.repository_id == Run.repository_id) & (PullRequest.head_commit == Run.commit)
    statement = (
        select(Occurrence.failure_group_id, Occurrence.verdict, func.count(PullRequest.id.distinct()))
        .select_from(Occurrence)
        .join(Job)
        .join(Run)
        .join(PullRequest, is_head)
        .where(Occurrence.failure_group_id.in_(list(group_ids)), Occurrence.occurred_at > since, PullRequest.open)
        .group_by(Occurrence.failure_group_id, Occurrence.verdict)
    )
    counts: dict[int, Counter[str]] = {}
    for group_id, verdict, pull_request_count in session.execute(statement):
        if group_id and verdict:
            counts.setdefault(group_id, Counter())[verdict] = pull_request_count
    return counts


def search_failure_groups(
    session: Session, repository_id: int, *, signature: str, test_key: str, limit: int
) -> Sequence[FailureGroup]:
    """Return the groups with `signature` or `test_key`: those with an issue first, then the newest."""
    is_match = (FailureGroup.signature == signature) if signature else (FailureGroup.test_key == test_key)
    groups = select(FailureGroup).filter_by(repository_id=repository_id).where(is_match)
    return session.scalars(groups.order_by(FailureGroup.issue_id.is_(None), FailureGroup.id.desc()).limit(limit)).all()


def list_flakes_without_owners(session: Session, repository_id: int, limit: int) -> Sequence[FailureGroup]:
    """List the groups with any sign of being a flake whose owners are not resolved, newest first."""
    occurrences = select(Occurrence.id).where(Occurrence.failure_group_id == FailureGroup.id)
    has_evidence = occurrences.where(Occurrence.recovered | (Occurrence.verdict == VerdictLabel.FLAKY.value)).exists()
    is_flake = FailureGroup.issue_id.is_not(None) | FailureGroup.declared_by.is_not(None) | has_evidence
    groups = select(FailureGroup).filter_by(repository_id=repository_id).where(FailureGroup.owners.is_(None), is_flake)
    return session.scalars(groups.order_by(FailureGroup.id.desc()).limit(limit)).all()


def clear_group_owners(session: Session, repository_id: int) -> None:
    resolved = update(FailureGroup).filter_by(repository_id=repository_id).where(FailureGroup.owners.is_not(None))
    session.execute(resolved.values(owners=None))


def iterate_undeclared_examples(session: Session, repository_id: int) -> Iterator[tuple[int, Failure]]:
    """Yield the id and example of each group that nobody has declared or withdrawn, loading them in batches."""
    groups = select(FailureGroup.id, FailureGroup.example).filter_by(
        repository_id=repository_id, declared_by=None, withdrawn_at=None
    )
    yield from session.execute(groups.execution_options(yield_per=500))


def list_recovered_group_ids(session: Session, repository_id: int, pull_number: int) -> Sequence[int]:
    """Return the groups that failed and then passed in the runs of one pull request."""
    group_ids = select(FailureGroup.id).distinct().join(Occurrence).join(Job).join(Run).where(Occurrence.recovered)
    return session.scalars(group_ids.where(Run.repository_id == repository_id, Run.pull_number == pull_number)).all()

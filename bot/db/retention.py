"""Deletes expired rows, in batches small enough not to block other tasks."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, exists, select, true, tuple_
from sqlalchemy.orm import Session, aliased

from bot import clock
from bot.classification.evidence import HISTORY_WINDOW
from bot.db.models.base import Base
from bot.db.models.builds import Build, Upload
from bot.db.models.deliveries import MissedDelivery
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Declaration, Issue
from bot.db.models.notifications import Notification
from bot.db.models.pull_requests import PublishedCheck, PullRequest, StickyComment
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Activity, Installation, Repository
from bot.db.models.runs import DailyRunCount, Job, OutputSample, Run, WorkflowFile
from bot.db.models.tasks import RateLimitRecord, Task
from bot.db.transactions import lock_repository, transaction
from config.repository.settings import SETTINGS_PATH

HISTORY_RETENTION = timedelta(days=90)
OPEN_ISSUE_RETENTION = timedelta(days=365)  # For deciding whether an open issue's flake is fixed.
REMOVED_REPOSITORY_RETENTION = timedelta(days=30)
COMPLETED_TASK_RETENTION = timedelta(days=14)  # Twice the longest redelivery period of any GitHub.
BATCH_SIZE = 200

type RetentionRule = tuple[type[Base], ColumnElement[bool]]


def delete_expired_global_rows(session: Session) -> bool:
    """Delete one batch of the rows that belong to no repository, and return whether more may remain."""
    now = clock.now()
    rules: list[RetentionRule] = [
        (Task, Task.due_at.is_(None) & Task.error.is_(None) & (Task.created_at < now - COMPLETED_TASK_RETENTION)),
        (Task, Task.due_at.is_(None) & (Task.created_at < now - HISTORY_RETENTION)),
        (MissedDelivery, MissedDelivery.attempted_at < now - COMPLETED_TASK_RETENTION),
        (RateLimitRecord, RateLimitRecord.resets_at < now - timedelta(days=1)),
        (Installation, Installation.paused_until.is_(None) | (Installation.paused_until < now)),
    ]
    return any(_delete_batch(session, *rule) for rule in rules)


def delete_expired_repository_rows(session: Session, repository_id: int) -> bool:
    """Delete one batch of a repository's expired rows, and return whether more may remain."""
    if not (repository := session.get(Repository, repository_id)):
        return False
    now, removed_at = clock.now(), repository.removed_at
    is_expired = removed_at is not None and removed_at < now - REMOVED_REPOSITORY_RETENTION
    # Failure groups and issues are deleted last and together, so a reinstallation cannot file an issue twice.
    rules = (
        [(table, true()) for table in (Run, DailyRunCount, Build, Upload, Activity)]
        if is_expired
        else _list_retention_rules(now)
    )
    for table, condition in rules:
        if _delete_batch(session, table, (table.__table__.c.repository_id == repository_id) & condition, repository_id):
            return True
    if is_expired:
        session.execute(delete(Repository).filter_by(id=repository_id, removed_at=removed_at))
        session.execute(delete(Task).filter_by(repository_id=repository_id, due_at=None))
    return False


def _list_retention_rules(now: datetime) -> Iterator[RetentionRule]:
    """Yield each table with its expiry condition. Deleting a run cascades, and may expire rows of later rules."""
    cutoff = now - HISTORY_RETENTION
    has_new_job = exists().where(Job.run_id == Run.id, Job.finished_at >= cutoff)
    is_reported_on = _repository_has_pull_request(Run, (PullRequest.head_commit == Run.commit) & PullRequest.open)
    yield Run, (Run.created_at < cutoff) & ~has_new_job & ~is_reported_on & ~_is_evidence_for_open_issue(now)
    yield DailyRunCount, DailyRunCount.day < (now - OPEN_ISSUE_RETENTION).date()
    yield Build, (Build.reported_at < cutoff) & ~_repository_has_run(Build, Run.commit == Build.commit)
    yield Upload, (Upload.received_at < cutoff) & ~_repository_has_run(Upload, Run.commit == Upload.commit)
    yield (
        PullRequest,
        ~PullRequest.open
        & (PullRequest.updated_at < cutoff)
        & ~_repository_has_run(PullRequest, Run.pull_number == PullRequest.number),
    )
    yield (
        PublishedCheck,
        ~_repository_has_run(PublishedCheck, Run.commit == PublishedCheck.commit)
        & ~_repository_has_pull_request(PublishedCheck, PullRequest.head_commit == PublishedCheck.commit),
    )
    has_issue = exists().where(Issue.repository_id == StickyComment.repository_id, Issue.number == StickyComment.number)
    yield (
        StickyComment,
        (StickyComment.written_at < cutoff)
        & ~_repository_has_pull_request(StickyComment, PullRequest.number == StickyComment.number)
        & ~has_issue,
    )
    yield OutputSample, OutputSample.sampled_at < cutoff
    yield WorkflowFile, WorkflowFile.used_at < cutoff
    yield Activity, Activity.created_at < cutoff
    yield Notification, Notification.created_at < now - OPEN_ISSUE_RETENTION  # It prevents a repeat until then.
    # A failure group with an issue is quarantined automatically only once, so its quarantines are kept.
    has_no_issue = exists().where(FailureGroup.id == Quarantine.failure_group_id, FailureGroup.issue_id.is_(None))
    yield Quarantine, (Quarantine.ends_at < cutoff) & has_no_issue
    yield FailureGroup, _is_unused_failure_group()


def _is_evidence_for_open_issue(now: datetime) -> ColumnElement[bool]:
    """Match the runs that closing an issue needs: those of the month up to its last failure, however old."""
    later = aliased(Occurrence)
    has_recent_window = exists().where(
        later.failure_group_id == FailureGroup.id, later.occurred_at >= now - HISTORY_RETENTION + HISTORY_WINDOW
    )
    jobs = select(Job.id).join(Occurrence).join(FailureGroup).join(Issue).where(Job.run_id == Run.id)
    return jobs.where(
        Issue.state == "open", Occurrence.occurred_at >= now - OPEN_ISSUE_RETENTION, ~has_recent_window
    ).exists()


def _is_unused_failure_group() -> ColumnElement[bool]:
    """Match the groups without references or a user's decision. A settings pattern is reapplied if it recurs."""
    is_unused = FailureGroup.issue_id.is_(None) & FailureGroup.withdrawn_at.is_(None)
    is_unused &= FailureGroup.declared_by.is_(None) | (FailureGroup.declared_by == SETTINGS_PATH)
    for foreign_key in (
        Occurrence.failure_group_id,
        Quarantine.failure_group_id,
        Declaration.failure_group_id,
        Activity.failure_group_id,
    ):
        is_unused &= ~exists().where(foreign_key == FailureGroup.id)
    return is_unused


def _repository_has_run(table: type[Base], condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Match the rows of `table` whose repository has a run that satisfies `condition`."""
    return exists().where(Run.repository_id == table.__table__.c.repository_id, condition)


def _repository_has_pull_request(table: type[Base], condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(PullRequest.repository_id == table.__table__.c.repository_id, condition)


def _delete_batch(
    session: Session, table: type[Base], condition: ColumnElement[bool], repository_id: int | None = None
) -> bool:
    """Delete up to `BATCH_SIZE` rows that match `condition`, and return whether the batch was full.

    The search holds no lock, so the deletion tests `condition` again under the lock of `repository_id`.
    """
    key_columns = table.__mapper__.primary_key
    keys = session.execute(select(*key_columns).where(condition).limit(BATCH_SIZE)).all()
    if keys:
        with transaction(session):
            if repository_id:
                lock_repository(session, repository_id)
            statement = delete(table).where(tuple_(*key_columns).in_(keys), condition)
            session.execute(statement.execution_options(synchronize_session=False))
    return len(keys) == BATCH_SIZE

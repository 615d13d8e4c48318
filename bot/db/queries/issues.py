"""Queries about flake issues, their declarations, mentions and outbox comments."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Select, bindparam, delete, func, select
from sqlalchemy.orm import Session

from bot.classification.evidence import HISTORY_WINDOW
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Declaration, Issue, IssueImport, Mention, OutboxComment
from bot.db.statements import build_upsert, select_by

_ANY_PENDING_ISSUE = select(Issue.id).filter_by(repository_id=bindparam("repository_id"), number=None).limit(1)


def is_issue_import_complete(session: Session, repository_id: int) -> bool:
    return session.scalar(select(IssueImport.ended_at).filter_by(repository_id=repository_id)) is not None


def count_imported_issues(session: Session, repository_id: int) -> int:
    imported = select(func.count()).select_from(Issue).filter_by(repository_id=repository_id, is_bot_authored=False)
    return session.scalar(imported.where(Issue.state != "gone")) or 0


def find_issue_by_number(session: Session, repository_id: int, number: int) -> Issue | None:
    return select_by(session, Issue, repository_id=repository_id, number=number).first()


def find_pending_issue(session: Session, repository_id: int, marker: str | None) -> Issue | None:
    """Return the issue with `marker` that has no number yet."""
    return session.scalar(select(Issue).filter_by(repository_id=repository_id, marker=marker, number=None))


def list_fileable_issue_ids(session: Session, repository_id: int, daily_limit: int, now: datetime) -> list[int]:
    """Return the pending issues that may be filed now.

    An issue that a writer requested, or whose filing has begun, is exempt from `daily_limit`. Of the others, those
    with the most failed jobs come first.
    """
    if not session.scalar(_ANY_PENDING_ISSUE, {"repository_id": repository_id}):
        return []
    issues = select(Issue.id).filter_by(repository_id=repository_id)
    filed_today = issues.with_only_columns(func.count(Issue.id)).where(Issue.attempted_at > now - timedelta(days=1))
    pending = issues.where(Issue.number.is_(None))
    exempt = pending.where(
        (Issue.desired_state == "open") | Issue.attempted_at.is_not(None), Issue.failure_groups.any()
    )
    most_frequent = (
        pending.join(FailureGroup)
        .join(Occurrence)
        .where(Issue.attempted_at.is_(None), Issue.desired_state.is_(None))
        .where(Occurrence.occurred_at > now - HISTORY_WINDOW)
        .group_by(Issue.id)
        .order_by(func.count(Occurrence.job_id.distinct()).desc(), Issue.id)
        .limit(max(daily_limit - (session.scalar(filed_today) or 0), 0))
    )
    return [*session.scalars(exempt), *session.scalars(most_frequent)]


def list_maintained_issues(session: Session, repository_id: int) -> Sequence[Issue]:
    """Return the open issues with failure groups in which the bot has written a block or a comment."""
    has_bot_text = Issue.is_bot_authored | Issue.digest.is_not(None)
    issues = _select_filed_issues(repository_id).filter_by(state="open")
    return session.scalars(issues.where(has_bot_text, Issue.failure_groups.any())).all()


def list_issues_with_pending_writes(session: Session, repository_id: int) -> Sequence[Issue]:
    """Return the filed issues with a requested state change, a rejected write or an unsent comment."""
    has_unsent_comment = Issue.id.in_(select(OutboxComment.issue_id).where(OutboxComment.text.is_not(None)))
    is_pending = Issue.desired_state.is_not(None) | Issue.refused_at.is_not(None) | has_unsent_comment
    return session.scalars(_select_filed_issues(repository_id).where(is_pending)).all()


def list_open_issues_by_test_key(session: Session, repository_id: int, test_key: str) -> list[tuple[Issue, str | None]]:
    """Return each open issue that has a failure group with `test_key`, with that group's test name."""
    groups = _select_open_issues(repository_id).add_columns(FailureGroup.example).join(FailureGroup)
    return [
        (issue, example.test) for issue, example in session.execute(groups.where(FailureGroup.test_key == test_key))
    ]


def list_open_issues_by_root_cause(session: Session, repository_id: int, root_cause_id: str) -> Sequence[Issue]:
    return session.scalars(_select_open_issues(repository_id).filter_by(root_cause_id=root_cause_id)).all()


def list_mentioning_issues(session: Session, repository_id: int, test_key: str) -> list[tuple[Issue, str]]:
    """Return each issue that mentions a test with `test_key`, with the test's name: open first, then newest."""
    mentions = select(Issue, Mention.test).join(Mention).where(Mention.test_key == test_key)
    ordered = mentions.order_by(Issue.state != "open", Issue.number.desc())
    return [(issue, test) for issue, test in session.execute(ordered.where(Issue.repository_id == repository_id))]


def replace_mentions(session: Session, issue: Issue, test_keys_by_name: Mapping[str, str]) -> None:
    session.execute(delete(Mention).filter_by(issue_id=issue.id))
    session.add_all(Mention(issue_id=issue.id, test=name, test_key=key) for name, key in test_keys_by_name.items())


def replace_declarations(session: Session, issue: Issue, declarers: Mapping[int, str | None]) -> dict[int, str | None]:
    """Make `declarers`, by failure group id, the only declarations of `issue`, and return the previous ones."""
    previous = select(Declaration.failure_group_id, Declaration.declared_by).filter_by(issue_id=issue.id)
    previous_declarers = dict(session.execute(previous).all())
    session.execute(delete(Declaration).filter_by(issue_id=issue.id))
    session.add_all(
        Declaration(issue_id=issue.id, failure_group_id=group_id, declared_by=login)
        for group_id, login in declarers.items()
    )
    return previous_declarers


def find_first_declarer(session: Session, failure_group_id: int) -> str | None:
    """Return the writer responsible for the oldest issue that declares the failure group a flake."""
    declarers = select(Declaration.declared_by).filter_by(failure_group_id=failure_group_id)
    return session.scalar(declarers.where(Declaration.declared_by.is_not(None)).order_by(Declaration.issue_id))


def insert_outbox_comment(session: Session, issue: Issue, key: str, text: str, state: str | None = None) -> None:
    """Store a comment unless `issue` already has one with `key`. With `state`, it is sent only in that state."""
    comment = build_upsert(session, OutboxComment).values(issue_id=issue.id, key=key, text=text, state=state)
    session.execute(comment.on_conflict_do_nothing())


def is_outbox_comment_sent(session: Session, issue: Issue, key: str) -> bool:
    return session.scalar(select(OutboxComment.id).filter_by(issue_id=issue.id, key=key, text=None)) is not None


def list_unsent_comments(session: Session, issue: Issue) -> Sequence[OutboxComment]:
    unsent = select(OutboxComment).filter_by(issue_id=issue.id).where(OutboxComment.text.is_not(None))
    return session.scalars(unsent.order_by(OutboxComment.id)).all()


def _select_filed_issues(repository_id: int) -> Select[Issue]:
    return select(Issue).filter_by(repository_id=repository_id).where(Issue.number > 0, Issue.state != "gone")


def _select_open_issues(repository_id: int) -> Select[Issue]:
    return select(Issue).filter_by(repository_id=repository_id, state="open").order_by(Issue.id)

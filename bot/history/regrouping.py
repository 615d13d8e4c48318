"""Regrouping stored failures after a change of the signature algorithm.

A group is defined by its example. It keeps its id, its signature id, its issue, its declarations and its quarantines.
An occurrence that no longer matches the example leaves without any of those, so a split never widens a quarantine.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Declaration, Issue, Mention
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Activity, Repository
from bot.db.models.runs import Job
from bot.history.grouping import find_or_create_failure_group
from bot.parsing.names import compute_test_key, tokenize_test_name
from bot.signatures.matching import is_same_failure
from bot.signatures.signature import compute_root_cause_id, compute_signature
from bot.signatures.version import SIGNATURE_VERSION

BATCH_SIZE = 1000


def list_outdated_repositories(session: Session) -> Sequence[Repository]:
    """List the repositories with a failure group from another version of the signature algorithm."""
    repository_ids = select(FailureGroup.repository_id).where(FailureGroup.signature_version != SIGNATURE_VERSION)
    return session.scalars(select(Repository).where(Repository.id.in_(repository_ids))).all()


def regroup_failures(session: Session, repository_id: int, now: datetime) -> set[int]:
    """Regroup the repository's failures by the current algorithm, and return the ids of the groups that changed."""
    # The first of several matching groups survives, so those that users have acted on come first.
    groups = session.scalars(
        select(FailureGroup)
        .filter_by(repository_id=repository_id)
        .order_by(FailureGroup.issue_id.is_(None), FailureGroup.declared_by.is_(None), FailureGroup.id)
    ).all()
    survivors_by_key: defaultdict[str, list[FailureGroup]] = defaultdict(list)
    changed_group_ids = set()
    for group in groups:
        if signature := compute_signature(group.example):
            group.test_key = signature.key
        group.signature_version = SIGNATURE_VERSION
        survivors = survivors_by_key[group.test_key]
        if survivor := next((survivor for survivor in survivors if _can_merge(survivor, group)), None):
            _merge_groups(session, survivor, group, now)
            changed_group_ids.add(survivor.id)
        else:
            survivors.append(group)
    changed_group_ids |= _reassign_occurrences(session, repository_id)
    _reindex_issues(session, repository_id)
    return changed_group_ids


def _can_merge(survivor: FailureGroup, duplicate: FailureGroup) -> bool:
    """Return whether the groups match, and one row can hold what users decided about both."""
    if duplicate.issue_id not in (None, survivor.issue_id):
        return False
    is_flake = any(group.issue_id or group.declared_by for group in (survivor, duplicate))
    if is_flake and survivor.withdrawn_at != duplicate.withdrawn_at and duplicate.withdrawn_at:
        return False
    return is_same_failure(survivor.example, duplicate.example)


def _merge_groups(session: Session, survivor: FailureGroup, duplicate: FailureGroup, now: datetime) -> None:
    """Move everything that references `duplicate` to `survivor`, and delete `duplicate`."""
    survivor.declared_by = survivor.declared_by or duplicate.declared_by
    survivor.withdrawn_at = max(filter(None, (survivor.withdrawn_at, duplicate.withdrawn_at)), default=None)
    declaring_issue_ids = session.scalars(select(Declaration.issue_id).filter_by(failure_group_id=survivor.id)).all()
    declarations = delete(Declaration).filter_by(failure_group_id=duplicate.id)
    session.execute(declarations.where(Declaration.issue_id.in_(declaring_issue_ids)))
    for model in (Occurrence, Declaration, Quarantine, Activity):
        session.execute(update(model).filter_by(failure_group_id=duplicate.id).values(failure_group_id=survivor.id))
    session.delete(duplicate)
    active = select(Quarantine).filter_by(failure_group_id=survivor.id).where(Quarantine.ends_at > now)
    for superseded in session.scalars(active.order_by(Quarantine.ends_at.desc())).all()[1:]:
        superseded.ends_at = now  # A group has at most one active quarantine.


def _reassign_occurrences(session: Session, repository_id: int) -> set[int]:
    """Move each occurrence that does not match its group's example, and return the ids of the affected groups."""
    changed_group_ids: set[int] = set()
    for occurrence in _iterate_occurrences(session, repository_id):
        old_group = occurrence.failure_group
        if old_group and is_same_failure(old_group.example, occurrence.failure):
            continue
        new_group = find_or_create_failure_group(session, repository_id, occurrence.failure)
        changed_group_ids |= {group.id for group in (old_group, new_group) if group}
        occurrence.failure_group = new_group
    return changed_group_ids


def _iterate_occurrences(session: Session, repository_id: int) -> Iterator[Occurrence]:
    """Yield the repository's occurrences in id order, loading `BATCH_SIZE` at a time."""
    occurrences = select(Occurrence).join(Job).where(Job.repository_id == repository_id).order_by(Occurrence.id)
    last_id = 0
    while batch := session.scalars(occurrences.where(Occurrence.id > last_id).limit(BATCH_SIZE)).all():
        yield from batch
        last_id = batch[-1].id


def _reindex_issues(session: Session, repository_id: int) -> None:
    """Recompute the keys by which a failure finds an issue. The issue's marker keeps its original root cause id."""
    for mention in session.scalars(select(Mention).join(Issue).where(Issue.repository_id == repository_id)).all():
        mention.test_key = compute_test_key(tokenize_test_name(mention.test))
    issues = select(Issue).filter_by(repository_id=repository_id).where(Issue.root_cause_id.is_not(None))
    for issue in session.scalars(issues).all():
        if issue.failure_groups:
            issue.root_cause_id = compute_root_cause_id(issue.failure_groups[0].example)

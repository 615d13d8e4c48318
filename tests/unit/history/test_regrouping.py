"""Regrouping databases in which another version of the algorithm split or joined failures differently."""

from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Declaration, Issue, Mention
from bot.db.models.quarantines import Quarantine
from bot.history.grouping import find_or_create_failure_group
from bot.history.regrouping import list_outdated_repositories, regroup_failures
from tests.support.samples import KEY_ERROR_FAILURE, TIMEOUT_FAILURE, UPLOAD_TEST


@pytest.fixture
def add_group(session, history):
    def add_group(*failures, issue_number=None, quarantine_days=None, **fields):
        """Record one job for each of `failures`, and put them all in one new group of an older version."""
        occurrences = [history.add_push_job(failure).occurrences[0] for failure in failures]
        example = occurrences[0].failure
        group = FailureGroup(repository_id=1, test_key="old key", signature="old id", example=example, **fields)
        group.signature_version = 0
        session.add(group)
        if issue_number:
            group.issue = session.scalar(select(Issue).filter_by(number=issue_number)) or Issue(
                repository_id=1, number=issue_number, marker=""
            )
            session.flush()
            session.add(Declaration(issue_id=group.issue_id, failure_group_id=group.id, declared_by="owner"))
        if quarantine_days:
            period = {"started_at": history.now, "ends_at": history.now + timedelta(days=quarantine_days)}
            session.add(Quarantine(repository_id=1, failure_group=group, reason="", **period))
        current_groups = {occurrence.failure_group for occurrence in occurrences}
        for occurrence in occurrences:
            occurrence.failure_group = group
        session.flush()
        for current_group in current_groups:
            session.delete(current_group)
        session.flush()
        return group

    return add_group


def list_group_ids(session, model):
    return session.scalars(select(model.failure_group_id).order_by(*model.__table__.primary_key)).all()


def test_merge_keeps_the_tracked_group_and_all_history(session, history, add_group):
    add_group(TIMEOUT_FAILURE, TIMEOUT_FAILURE)
    tracked = add_group(TIMEOUT_FAILURE, issue_number=7, quarantine_days=3, declared_by="owner")

    assert regroup_failures(session, 1, history.now) == {tracked.id}

    assert session.scalars(select(FailureGroup)).all() == [tracked]
    assert list_group_ids(session, Occurrence) == [tracked.id] * 3
    assert list_group_ids(session, Quarantine) == list_group_ids(session, Declaration) == [tracked.id]
    assert (tracked.signature, tracked.issue.number, tracked.declared_by) == ("old id", 7, "owner")
    assert find_or_create_failure_group(session, 1, tracked.example) is tracked


def test_merge_of_quarantined_groups_keeps_the_later_end(session, history, add_group):
    first = add_group(TIMEOUT_FAILURE, issue_number=7, quarantine_days=3)
    add_group(TIMEOUT_FAILURE, issue_number=7, quarantine_days=9)

    regroup_failures(session, 1, history.now)

    assert list_group_ids(session, Quarantine) == [first.id] * 2
    [active] = session.scalars(select(Quarantine).where(Quarantine.ends_at > history.now))
    assert active.ends_at == history.now + timedelta(days=9)
    assert list_group_ids(session, Declaration) == [first.id]


def test_groups_with_conflicting_decisions_are_not_merged(session, history, add_group):
    groups = [
        add_group(TIMEOUT_FAILURE, issue_number=7),
        add_group(TIMEOUT_FAILURE, issue_number=8),
        add_group(TIMEOUT_FAILURE, withdrawn_at=history.now),
    ]

    assert regroup_failures(session, 1, history.now) == set()
    assert list_group_ids(session, Occurrence) == [group.id for group in groups]


def test_split_leaves_the_quarantine_with_the_example(session, history, add_group):
    failures = (TIMEOUT_FAILURE, KEY_ERROR_FAILURE, TIMEOUT_FAILURE, KEY_ERROR_FAILURE)
    group = add_group(*failures, issue_number=7, quarantine_days=3, declared_by="owner")

    regroup_failures(session, 1, history.now)

    [split] = session.scalars(select(FailureGroup).where(FailureGroup.id != group.id))
    assert list_group_ids(session, Occurrence) == [group.id, split.id] * 2
    assert (split.example.error_type, split.issue, split.declared_by) == ("KeyError", None, None)
    assert list_group_ids(session, Quarantine) == list_group_ids(session, Declaration) == [group.id]


def test_occurrence_that_had_no_signature_joins_a_group(session, history, add_group):
    group = add_group(TIMEOUT_FAILURE, TIMEOUT_FAILURE)
    session.execute(update(Occurrence).values(failure_group_id=None))
    session.expire_all()

    regroup_failures(session, 1, history.now)

    assert list_group_ids(session, Occurrence) == [group.id] * 2


def test_group_that_loses_its_signature_keeps_its_issue_and_quarantine(session, history, add_group):
    group = add_group(TIMEOUT_FAILURE, issue_number=7, quarantine_days=3)
    group.example = replace(group.example, error_type="", message="Failed", statement="", frames=(), file=None)

    regroup_failures(session, 1, history.now)

    assert group.issue.number == 7
    assert list_group_ids(session, Quarantine) == [group.id]
    assert list_group_ids(session, Occurrence) != [group.id]


def test_issue_index_is_recomputed_and_regrouping_runs_once(session, history, add_group):
    group = add_group(TIMEOUT_FAILURE, issue_number=7)
    session.add(mention := Mention(issue_id=group.issue_id, test=UPLOAD_TEST, test_key="old key"))
    assert [repository.id for repository in list_outdated_repositories(session)] == [1]

    regroup_failures(session, 1, history.now)

    assert mention.test_key == group.test_key != "old key"
    assert list_outdated_repositories(session) == []

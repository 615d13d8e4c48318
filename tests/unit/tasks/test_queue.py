from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import event, select

from bot import clock
from bot.db.engine import create_database_engine, create_session_factory
from bot.db.migrations.runner import migrate_database
from bot.db.models.repositories import Installation
from bot.db.models.tasks import Task
from bot.tasks.queue import (
    MAX_ATTEMPTS,
    LeaseLostError,
    claim_task,
    complete_task,
    fail_task,
    fence_commits,
    insert_task,
    pause_installation,
)
from bot.tasks.types import Priority


def enqueue_task(session, subject, *, once=False, repository=1, priority=Priority.LIVE, after=0, **options):
    due_at = clock.now() + timedelta(seconds=after)
    where = {"installation_id": repository, "repository_id": repository}
    insert_task(
        session,
        is_unique=once,
        task_type="pull",
        task_key=subject,
        priority=priority,
        due_at=due_at,
        **where,
        **options,
    )
    session.commit()


def test_enqueues_with_one_key_merge_at_earliest_due_time(session):
    enqueue_task(session, "7", after=600)
    assert claim_task(session) is None
    enqueue_task(session, "7")
    enqueue_task(session, "7", after=600)
    complete_task(session, claim_task(session))
    assert claim_task(session) is None


def test_enqueue_during_lease_runs_after_completion(session):
    enqueue_task(session, "7")
    held = claim_task(session)
    enqueue_task(session, "7")
    assert claim_task(session) is None
    complete_task(session, held)
    assert claim_task(session).task_key == "7"


def test_unique_task_runs_once(session):
    enqueue_task(session, "guid", once=True)
    complete_task(session, claim_task(session))
    enqueue_task(session, "guid", once=True)
    assert claim_task(session) is None


def test_expired_lease_is_claimed_and_first_worker_cannot_complete(session, advance_clock):
    enqueue_task(session, "7")
    lost = claim_task(session)
    advance_clock(seconds=21)
    taken = claim_task(session)
    with pytest.raises(LeaseLostError):
        complete_task(session, lost)
    assert session.scalar(select(Task.lease_token)) == taken.lease_token


def test_expired_lease_precedes_backlog(session, advance_clock):
    enqueue_task(session, "backfill", priority=Priority.BACKGROUND)
    claim_task(session)
    enqueue_task(session, "backlog")
    advance_clock(seconds=21)
    assert [claim_task(session).task_key for _ in range(2)] == ["backfill", "backlog"]


def test_failing_task_is_dead_lettered_with_payload_and_error(session, advance_clock):
    enqueue_task(session, "7")
    tries = 0
    while task := claim_task(session):
        fail_task(session, task, "boom")
        tries += 1
        advance_clock(minutes=16)
    assert (tries, session.scalar(select(Task.error))) == (MAX_ATTEMPTS, "boom")


def test_commands_have_priority_and_repositories_alternate(session):
    for number in range(3):
        enqueue_task(session, f"busy {number}")
    enqueue_task(session, "backfill", repository=3, priority=Priority.BACKGROUND)
    enqueue_task(session, "quiet", repository=2)
    enqueue_task(session, "command", priority=Priority.COMMAND)
    assert [claim_task(session, skipped_repository_ids={1}).task_key for _ in range(2)] == ["command", "quiet"]
    assert claim_task(session, skipped_repository_ids={1}) is None
    assert claim_task(session).task_key == "busy 0"


def test_rate_limit_pauses_only_its_installation(session, advance_clock):
    enqueue_task(session, "limited")
    enqueue_task(session, "other", repository=2)
    pause_installation(session, 1, clock.now() + timedelta(seconds=10))
    assert (claim_task(session).task_key, claim_task(session)) == ("other", None)
    advance_clock(seconds=11)
    assert claim_task(session).task_key == "limited"


def test_concurrent_workers_never_claim_same_task(engine, session):
    for number in range(60):
        enqueue_task(session, str(number))

    def take_all(_):
        with create_session_factory(engine)() as own:
            return [task.task_key for task in iter(lambda: claim_task(own), None)]

    with ThreadPoolExecutor(4) as pool:
        taken = [int(subject) for subjects in pool.map(take_all, range(4)) for subject in subjects]
    assert sorted(taken) == list(range(60))


def fail_attempts(session, advance_clock, attempt_count):
    for _ in range(attempt_count):
        advance_clock(minutes=16)
        fail_task(session, claim_task(session), "boom")
        session.commit()


def test_enqueue_does_not_cancel_backoff(session, advance_clock):
    enqueue_task(session, "7")
    fail_attempts(session, advance_clock, 7)
    for _ in range(MAX_ATTEMPTS):
        enqueue_task(session, "7")
        assert claim_task(session) is None
    advance_clock(seconds=65)
    assert claim_task(session).attempt_count == 8


def test_reset_backoff_makes_task_due_with_all_attempts(session, advance_clock):
    enqueue_task(session, "7")
    fail_attempts(session, advance_clock, 7)
    enqueue_task(session, "7", reset_backoff=True)
    assert claim_task(session).attempt_count == 1


@pytest.mark.parametrize(
    ("earlier_attempts", "reset_backoff"), [(MAX_ATTEMPTS - 1, False), (7, True)], ids=["last", "reset"]
)
def test_enqueue_during_failing_attempt_restarts_task(session, advance_clock, earlier_attempts, reset_backoff):
    enqueue_task(session, "7")
    fail_attempts(session, advance_clock, earlier_attempts)
    advance_clock(minutes=16)
    task = claim_task(session)
    enqueue_task(session, "7", reset_backoff=reset_backoff)
    fail_task(session, task, "boom")
    assert claim_task(session).attempt_count == 1


def test_enqueue_during_last_attempt_survives_worker_crash(session, advance_clock):
    enqueue_task(session, "7")
    fail_attempts(session, advance_clock, MAX_ATTEMPTS - 1)
    advance_clock(minutes=16)
    claim_task(session)
    enqueue_task(session, "7")
    advance_clock(seconds=21)
    fail_task(session, claim_task(session), "the lease expired")
    assert claim_task(session).attempt_count == 1


def test_enqueue_revives_dead_lettered_task(session, advance_clock):
    enqueue_task(session, "7")
    fail_attempts(session, advance_clock, MAX_ATTEMPTS)
    enqueue_task(session, "7")
    assert claim_task(session).attempt_count == 1


def test_fence_rejects_commits_only_after_takeover(engine, session, advance_clock):
    enqueue_task(session, "7")
    with fence_commits(session, claim_task(session)), create_session_factory(engine)() as other_session:
        advance_clock(seconds=21)
        session.add(Installation(id=1))
        session.commit()
        assert claim_task(other_session)
        session.add(Installation(id=2))
        with pytest.raises(LeaseLostError):
            session.commit()
    session.rollback()
    assert session.scalars(select(Installation.id)).all() == [1]


def test_fence_blocks_claim_but_not_enqueue_until_commit_on_postgresql(postgres, advance_clock):
    migrate_database(engine := create_database_engine(postgres.create_database()))
    concurrent_claims = []
    with create_session_factory(engine)() as session, create_session_factory(engine)() as other_session:

        def claim_after_lease_check(_):
            enqueue_task(other_session, "7")
            concurrent_claims.append(claim_task(other_session))

        enqueue_task(session, "7")
        with fence_commits(session, claim_task(session)):
            advance_clock(seconds=21)
            event.listen(session, "before_commit", claim_after_lease_check)
            session.commit()
        assert concurrent_claims == [None]
        assert claim_task(other_session)
    engine.dispose()

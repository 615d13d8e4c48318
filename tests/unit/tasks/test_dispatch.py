"""The dispatcher and the transaction blocks, with a real database and handlers defined by each test."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from sqlalchemy import delete, select, text

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.models.repositories import Activity, Repository
from bot.db.models.tasks import Task
from bot.fakes.service_process import wait_until
from bot.services.context import RepositoryContext
from bot.tasks.queue import claim_task, enqueue_global_task, enqueue_repository_task
from bot.tasks.types import TaskType
from workers.dispatcher import run_due_tasks
from workers.handlers import GLOBAL_HANDLERS, REPOSITORY_HANDLERS, bind_row

ISSUE_ID = 5


@pytest.fixture
def run_handler(runtime, monkeypatch):
    """A function that runs its argument as the handler of one `issue` task, and returns the task's row."""
    with runtime.session_factory() as session:
        context = RepositoryContext(runtime, session, session.get_one(Repository, 1))
        with context.transaction():
            session.add(Issue(id=ISSUE_ID, repository_id=1, title="Flaky upload", marker="upload"))
            context.enqueue_task(TaskType.ISSUE, ISSUE_ID)

    def run_handler(handler):
        monkeypatch.setitem(REPOSITORY_HANDLERS, TaskType.ISSUE, bind_row(TaskType.ISSUE, Issue, handler))
        return run_next_task(runtime, TaskType.ISSUE)

    return run_handler


def run_next_task(runtime, task_type):
    run_due_tasks(runtime, should_stop=iter([False, True]).__next__)
    with runtime.session_factory() as session:
        return session.scalar(select(Task).filter_by(task_type=task_type))


def write_change(context, number):
    """Write one row and enqueue one task, both identified by `number`."""
    context.record_activity("changed", pull_number=number)
    context.enqueue_task(TaskType.PULL_REQUEST, number)


def list_committed_changes(runtime):
    with runtime.session_factory() as session:
        numbers = sorted(session.scalars(select(Activity.pull_number)))
        assert sorted(session.scalars(select(Task.task_key).filter_by(task_type=TaskType.PULL_REQUEST))) == [
            f"1/{n}" for n in numbers
        ]
        return numbers


def is_completed(task):
    return (task.due_at, task.lease_token, task.error) == (None, None, None)


def test_every_task_type_has_one_handler():
    assert sorted([*REPOSITORY_HANDLERS, *GLOBAL_HANDLERS]) == sorted(TaskType)


def test_nested_transaction_commits_with_outermost_block(runtime, run_handler):
    def handle_task(context, issue):
        assert issue.id == ISSUE_ID
        with context.transaction():
            with context.transaction():
                write_change(context, 1)
            assert list_committed_changes(runtime) == []
            write_change(context, 2)
        assert list_committed_changes(runtime) == [1, 2]

    assert is_completed(run_handler(handle_task))


def test_exception_rolls_back_rows_and_tasks_of_its_block_only(runtime, run_handler):
    def handle_task(context, _):
        with context.transaction():
            write_change(context, 1)
        with suppress(ValueError), context.transaction():
            write_change(context, 2)
            raise ValueError
        write_change(context, 3)

    assert is_completed(run_handler(handle_task))
    assert list_committed_changes(runtime) == [1, 3]


def test_final_transaction_commits_with_task_completion(runtime, run_handler):
    def handle_task(context, _):
        with context.final_transaction():
            write_change(context, 1)
        with context.transaction():
            write_change(context, 2)
        assert list_committed_changes(runtime) == []

    assert is_completed(run_handler(handle_task))
    assert list_committed_changes(runtime) == [1, 2]


def test_final_transaction_rolls_back_if_handler_fails_later(runtime, run_handler):
    def handle_task(context, _):
        with context.final_transaction():
            write_change(context, 1)
        raise ValueError("late")

    assert run_handler(handle_task).error == "ValueError: late"
    assert list_committed_changes(runtime) == []


def test_final_transaction_commits_immediately_outside_task(runtime):
    with runtime.session_factory() as session:
        context = RepositoryContext(runtime, session, session.get_one(Repository, 1))
        with context.final_transaction():
            write_change(context, 1)
        assert list_committed_changes(runtime) == [1]


def test_github_client_is_unavailable_in_transaction(run_handler):
    def handle_task(context, _):
        with context.transaction():
            context.github.pull_requests.fetch_pull_request(1)

    assert "was used in a transaction" in run_handler(handle_task).error


@pytest.mark.parametrize("ending", ["transaction", "session commit", "completion", "failure"])
def test_worker_commits_nothing_after_its_lease_is_taken_over(runtime, run_handler, advance_clock, ending):
    claimed_tasks = []

    def handle_task(context, _):
        advance_clock(seconds=21)
        with runtime.session_factory() as other_session:
            claimed_tasks.append(claim_task(other_session))
        write_change(context, 1)
        if ending == "transaction":
            with context.transaction():
                write_change(context, 2)
        elif ending == "session commit":
            context.session.commit()
        elif ending == "failure":
            raise ValueError

    task = run_handler(handle_task)
    assert (task.lease_token, task.error) == (claimed_tasks[0].lease_token, None)
    assert list_committed_changes(runtime) == []


def test_lease_of_each_task_is_renewed_while_it_runs(runtime, monkeypatch):
    monkeypatch.setattr("workers.dispatcher.LEASE_DURATION", timedelta(seconds=0.04))  # It sets the renewal interval.
    renewed_keys = []

    def wait_for_renewal(_, session, task):
        wait_until(lambda: session.scalar(select(Task.due_at).filter_by(id=task.id)) > task.due_at, timeout_seconds=10)
        renewed_keys.append(task.task_key)

    monkeypatch.setitem(GLOBAL_HANDLERS, TaskType.NOTIFICATION, wait_for_renewal)
    with runtime.session_factory.begin() as session:
        for key in "ab":
            enqueue_global_task(session, TaskType.NOTIFICATION, key)
    run_due_tasks(runtime, should_stop=lambda: False)
    assert renewed_keys == ["a", "b"]


def test_concurrent_task_writes_in_opposite_order_do_not_deadlock(servers, runtime, monkeypatch):
    barrier = threading.Barrier(2)

    def enqueue_and_wait(*arguments, **options):
        """Let the other thread lock its first row too. The wait times out if the threads exclude each other."""
        enqueue_repository_task(*arguments, **options)
        with suppress(threading.BrokenBarrierError):
            barrier.wait(timeout=1)

    def write_changes(numbers):
        with runtime.session_factory() as session:
            context = RepositoryContext(runtime, session, session.get_one(Repository, 1))
            with context.transaction(lock=False):
                for number in numbers:
                    context.enqueue_task(TaskType.PULL_REQUEST, number)

    monkeypatch.setattr("bot.services.context.enqueue_repository_task", enqueue_and_wait)
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(write_changes, [(1, 2), (2, 1)]))
    with runtime.session_factory() as session:
        assert sorted(session.scalars(select(Task.task_key))) == ["1/1", "1/2"]


def test_task_aborted_by_deadlock_runs_again_without_using_an_attempt(servers, runtime, run_handler):
    def handle_task(context, _):
        with context.transaction():
            write_change(context, 1)
            context.session.execute(text("DO $$ BEGIN RAISE SQLSTATE '40P01'; END $$"))

    task = run_handler(handle_task)
    assert (task.attempt_count, task.error, task.lease_token) == (0, None, None) and task.due_at <= clock.now()
    assert is_completed(run_handler(lambda context, _: write_change(context, 2)))
    assert list_committed_changes(runtime) == [2]


def test_missing_row_other_than_subject_fails_task(run_handler):
    task = run_handler(lambda context, _: context.session.get_one(FailureGroup, 404))
    assert task.error.startswith("NoResultFound") and task.due_at > task.created_at


@pytest.mark.parametrize("model", [Issue, Repository])
def test_subject_deleted_before_attempt_completes_task(runtime, run_handler, model):
    with runtime.session_factory.begin() as session:
        session.execute(delete(model))
    assert is_completed(run_handler(lambda context, _: write_change(context, 1)))
    assert list_committed_changes(runtime) == []


def test_subject_deleted_during_attempt_completes_task(runtime, run_handler):
    def handle_task(context, issue):
        with runtime.session_factory.begin() as other_session:
            other_session.execute(delete(Issue))
        with context.transaction():
            context.record_activity(issue.title)

    assert is_completed(run_handler(handle_task))


def test_retention_task_of_deleted_repository_completes(runtime):
    with runtime.session_factory.begin() as session:
        enqueue_global_task(session, TaskType.GLOBAL_MAINTENANCE, "retention/404", clock.now())
    assert is_completed(run_next_task(runtime, TaskType.GLOBAL_MAINTENANCE))

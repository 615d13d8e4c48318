"""What is deleted with time, and what is not."""

import pytest
from sqlalchemy import select

from bot import clock
from bot.db import retention
from bot.db.models.base import Base
from bot.db.models.builds import Build, Upload
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.pull_requests import PublishedCheck, PullRequest, StickyComment
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Activity, Repository
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.db.models.tasks import Task
from bot.tasks.types import TaskType
from tests.support.maintenance import count_rows, trigger_global_maintenance
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)


@pytest.fixture(autouse=True)
def reduce_batch_size(monkeypatch):
    monkeypatch.setattr(retention, "BATCH_SIZE", 2)


@pytest.fixture
def run_retention_after(bot, advance_clock):
    def run_retention_after(days):
        bot.wait_until_idle()
        advance_clock(days=days)
        trigger_global_maintenance(bot)

    return run_retention_after


def test_history_lasts_ninety_days(bot, repository_factory, run_retention_after):
    repository = repository_factory("required-checks: [test]")
    for _ in range(3):
        pull = repository.open_pull_request()
        pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
        bot.send_command(pull, "stranger", "/quarantine")
        pull.close_issue()
    with bot.runtime.session_factory.begin() as session:
        shared = {"repository_id": repository.id, "commit": pull.head.sha, "url": "", "branch": ""}
        session.add(
            Build(**shared, name="ci", source=Build.UPLOAD, serial=1, started_at=clock.now(), reported_at=clock.now())
        )
        session.add(
            Upload(**shared, digest="", job="ci", check_name="", attempt=1, parse_result="{}", received_at=clock.now())
        )
    tables = (Run, Job, Occurrence, FailureGroup, Build, Upload, PullRequest, StickyComment, PublishedCheck, Activity)
    run_retention_after(days=89)
    assert [table for table in tables if not count_rows(bot, table)] == []
    push_passing_commits(repository, 1)
    run_retention_after(days=2)
    assert [count_rows(bot, table) for table in tables] == [1, 1, 0, 0, 0, 0, 0, 0, 0, 0]
    run_retention_after(days=280)
    assert count_rows(bot, DailyRunCount) == 1


def test_an_open_pull_request_keeps_its_report(bot, repository, run_retention_after):
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    run_retention_after(days=100)
    pull.run_workflow(passed=["lint"], workflow="Lint")
    assert TOTAL_TEST in bot.get_sticky_comment(pull)
    assert count_rows(bot, Occurrence) == 1


def test_open_issue_keeps_its_last_failures_and_its_failure_group(bot, repository, run_retention_after):
    create_known_flake(repository)
    bot.wait_until_idle()
    [issue] = repository.issues
    bot.send_command(issue, "owner", "/quarantine")
    run_retention_after(days=100)
    assert [count_rows(bot, table) for table in (Run, Occurrence, Quarantine)] == [1, 1, 1]
    run_retention_after(days=270)
    assert [count_rows(bot, table) for table in (Run, Occurrence, FailureGroup)] == [0, 0, 1]
    create_known_flake(repository)
    bot.wait_until_idle()
    assert repository.issues == [issue]


def test_recurring_flake_loses_its_old_occurrences(bot, repository, run_retention_after):
    create_known_flake(repository)
    run_retention_after(days=50)
    create_known_flake(repository)
    run_retention_after(days=50)
    assert count_rows(bot, Occurrence) == 1


def test_command_is_kept_while_it_can_be_redelivered(bot, github, repository, run_retention_after):
    pull = repository.open_pull_request()
    run = pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    bot.send_command(pull, "owner", "/retry")
    run.finish_attempt(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    run_retention_after(days=7)
    for delivery in github.deliveries:
        github.webhooks.resend_delivery(delivery)
    bot.wait_until_idle()
    assert run.attempt == 2
    run_retention_after(days=15)
    assert (
        count_rows(bot, Task, Task.task_type.in_([TaskType.DELIVERY, TaskType.COMMAND, TaskType.REPLY, TaskType.JOB]))
        == 0
    )


def test_data_outlives_an_uninstall_by_thirty_days(bot, repository, repository_factory, run_retention_after):
    returning = repository_factory()
    for installed_repository in (repository, returning):
        create_known_flake(installed_repository)
        bot.wait_until_idle()
        installed_repository.installation.uninstall_app()
    run_retention_after(days=29)
    returning.install_app()
    run_retention_after(days=2)
    assert bot.run_query(lambda session: session.scalars(select(Repository.id)).all()) == [returning.id]
    tables = [table for table in Base.metadata.tables.values() if "repository_id" in table.c]
    assert [table.name for table in tables if count_rows(bot, table, table.c.repository_id == repository.id)] == []
    assert count_rows(bot, Occurrence) == 1
    pull = returning.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert f"#{returning.issues[0].number}" in bot.get_sticky_comment(pull)
    assert len(returning.issues) == 1

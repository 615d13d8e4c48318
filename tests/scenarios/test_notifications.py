from datetime import timedelta

import pytest

from bot import clock
from bot.policy.notifications import compute_next_digest_time
from bot.services.maintenance import PeriodicTask
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType
from tests.support.issues import add_pass_streak, advance_clock_and_wait, create_bot_issue, push_flaky_commit
from tests.support.notifications import receive_notifications
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)


@pytest.fixture
def receiver(bot, monkeypatch):
    with receive_notifications() as receiver:
        for channel in ("default", "storage"):
            monkeypatch.setitem(bot.runtime.settings.notify_urls, channel, receiver.build_url(channel))
        yield receiver


@pytest.fixture
def collect_messages(bot, receiver, advance_clock):
    def collect_messages(channel="default"):
        """Let the merge window pass, and return all messages that `channel` has received."""
        bot.wait_until_idle()
        advance_clock(seconds=61)
        bot.wait_until_idle()
        return receiver.list_messages(channel)

    return collect_messages


def push_failing_commit(repository, *failures):
    return repository.push_commit({"src/cart.py": str(len(repository.commits))}).run_workflow(
        failed={"test": build_pytest_log(*failures)}
    )


def run_digests(bot):
    with bot.runtime.session_factory.begin() as session:
        enqueue_global_task(session, TaskType.GLOBAL_MAINTENANCE, PeriodicTask.DIGESTS)


def test_new_flakes_of_several_repositories_merge_into_one_message(bot, repository_factory, collect_messages):
    repositories = [repository_factory(), repository_factory()]
    for repository in repositories:
        create_known_flake(repository)

    [message] = collect_messages()
    assert all(f"{repository.full_name}: new flake: `{UPLOAD_TEST}`" in message for repository in repositories)
    assert "TimeoutError" in message and "/flakes/" in message

    create_known_flake(repositories[0])
    assert collect_messages() == [message]


def test_failed_and_confirmed_fix_each_notify_once(bot, repository, collect_messages, advance_clock):
    issue = create_bot_issue(bot, repository)
    issue.close_issue()
    advance_clock_and_wait(bot, advance_clock, hours=1)
    push_flaky_commit(repository)
    earlier_messages = collect_messages()
    assert sum("has returned" in message for message in earlier_messages) == 1

    issue.close_issue()
    bot.wait_until_idle()
    add_pass_streak(bot, repository, advance_clock, run_count=15, days=4)
    advance_clock_and_wait(bot, advance_clock, days=1)
    assert sum("confirmed" in message for message in collect_messages()) == 1


def test_rules_select_by_event_and_owner(bot, receiver, repository_factory, collect_messages):
    rules = "notifications: [{channel: storage, owners: acme/Storage}, {events: broken-base}]"
    create_known_flake(repository_factory(rules), TIMEOUT_FAILURE, ASSERTION_FAILURE)

    [message] = collect_messages("storage")
    assert UPLOAD_TEST in message and TOTAL_TEST not in message
    assert receiver.list_messages("default") == []


def test_broken_base_and_its_recovery_are_each_sent_once(bot, repository, collect_messages):
    push_passing_commits(repository, 1)
    push_failing_commit(repository, ASSERTION_FAILURE)
    assert collect_messages() == []

    for _ in range(3):
        push_failing_commit(repository, ASSERTION_FAILURE)
        [broken] = collect_messages()
    assert "`main` is broken" in broken and TOTAL_TEST in broken

    for _ in range(2):
        push_passing_commits(repository, 1)
        [_, recovered] = collect_messages()
    assert "`main` has recovered" in recovered


def test_pass_from_before_the_breakage_is_no_recovery(bot, repository_factory, collect_messages):
    repository = repository_factory("notifications: [{events: broken-base}]")
    push_passing_commits(repository, 1)
    runs = [push_failing_commit(repository, ASSERTION_FAILURE) for _ in range(2)]
    [broken] = collect_messages()

    for run in runs:
        run.rerun_failed_jobs()
    bot.wait_until_idle()
    runs[0].finish_attempt()
    assert collect_messages() == [broken]

    runs[1].finish_attempt()
    assert "has recovered" in collect_messages()[1]


def test_quarantine_that_is_about_to_end_is_sent(bot, repository_factory, advance_clock, collect_messages):
    repository = repository_factory("notifications: [{events: quarantine-ending}]")
    create_known_flake(repository)
    bot.wait_until_idle()
    bot.send_command(repository.issues[0], "owner", "/quarantine for 6d")
    assert collect_messages() == []

    advance_clock(days=4)
    [message] = collect_messages()
    assert "a quarantine ends on" in message and UPLOAD_TEST in message


def test_digest_skips_the_first_week_and_is_sent_once_a_week(bot, repository_factory, advance_clock, collect_messages):
    repository = repository_factory("notifications: [{events: digest}, {events: digest, owners: acme/storage}]")
    create_known_flake(repository)
    run_digests(bot)
    assert collect_messages() == []

    advance_clock(seconds=(compute_next_digest_time(clock.now()) + timedelta(weeks=1) - clock.now()).total_seconds())
    create_known_flake(repository)
    for _ in range(2):
        bot.wait_until_idle()
        run_digests(bot)
        [message] = collect_messages()
    assert "last week 1 flake cost" in message and message.count(UPLOAD_TEST) == 1


def test_dry_run_sends_nothing_even_after_it_ends(bot, repository_factory, collect_messages):
    repository = repository_factory("dry-run: true")
    create_known_flake(repository)
    assert collect_messages() == []

    repository.push_commit({".github/flakebot.yml": "retry: {automatic: false}"})
    bot.wait_until_idle()
    create_known_flake(repository)
    assert collect_messages() == []


def test_flake_from_imported_history_is_not_new(bot, repository_factory, advance_clock, collect_messages):
    repository = repository_factory(install=False)
    create_known_flake(repository)
    advance_clock(hours=1)
    repository.install_app()
    assert collect_messages() == []

    create_known_flake(repository)
    assert collect_messages() == []


def test_failed_message_is_retried(bot, receiver, repository, advance_clock):
    receiver.failure_count = 1
    create_known_flake(repository)
    bot.wait_until_idle()
    advance_clock(seconds=61)
    bot.wait_until_retries_succeed()
    assert (receiver.failure_count, len(receiver.list_messages())) == (0, 1)

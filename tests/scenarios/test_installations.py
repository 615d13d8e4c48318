"""Renamed, transferred and removed repositories, and suspended or rate-limited installations."""

import pytest

from bot.db.models.repositories import Repository
from bot.fakes.github.error_injection import InjectedError
from bot.fakes.github.protocol import build_validation_error
from config.repository.settings import SETTINGS_PATH
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    build_pytest_log,
    create_known_flake,
    list_write_requests,
)


def load_repository(bot, repository):
    bot.wait_until_idle()
    return bot.run_query(lambda session: session.get(Repository, repository.id))


def open_failed_pull_request(repository, failure=ASSERTION_FAILURE):
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(failure)})
    return pull


def drop_next_delivery(bot, github, repository):
    """Drop one delivery and return it, to be redelivered after the repository has changed."""
    bot.wait_until_idle()
    with github.webhooks.drop_deliveries():
        repository.open_pull_request()
    return github.deliveries[-1]


def test_rename_without_an_event_is_detected(bot, github, repository):
    late_delivery = drop_next_delivery(bot, github, repository)
    with github.webhooks.drop_deliveries():
        repository.change_name(f"{repository.name}-renamed")
    assert TOTAL_TEST in bot.get_sticky_comment(open_failed_pull_request(repository))
    github.webhooks.resend_delivery(late_delivery)
    assert load_repository(bot, repository).full_name == repository.full_name


def test_transferred_repository_keeps_its_flakes_and_new_installation(bot, github, repository):
    create_known_flake(repository)
    late_delivery = drop_next_delivery(bot, github, repository)
    repository.transfer_ownership("globex")
    bot.wait_until_idle()
    github.webhooks.resend_delivery(late_delivery)
    row = load_repository(bot, repository)
    assert (row.full_name, row.installation_id, row.removed_at) == (
        repository.full_name,
        repository.installation.id,
        None,
    )
    assert "known flake" in bot.get_sticky_comment(open_failed_pull_request(repository, TIMEOUT_FAILURE))
    assert len(repository.issues) == 1


def test_a_late_delivery_never_makes_a_repository_public_again(bot, github, repository):
    late_delivery = drop_next_delivery(bot, github, repository)
    repository.private = True
    repository.emit_webhook("repository", "owner", action="privatized")
    assert load_repository(bot, repository).private
    github.error_injector.inject_error("GET /installation/repositories", times=2)  # Also at the smaller page size.
    github.webhooks.resend_delivery(late_delivery)
    bot.run_due_tasks()
    assert bot.list_task_errors()
    assert bot.run_query(lambda session: session.get(Repository, repository.id).private)
    bot.wait_until_retries_succeed()


@pytest.mark.parametrize("change", ["archive", "remove", "uninstall"])
def test_inaccessible_repository_gets_no_requests(bot, github, repository, advance_clock, change):
    create_known_flake(repository)
    late_delivery, installation = drop_next_delivery(bot, github, repository), repository.installation
    {
        "archive": repository.mark_archived,
        "remove": lambda: installation.remove_repository(repository),
        "uninstall": installation.uninstall_app,
    }[change]()
    removed_at, request_count = load_repository(bot, repository).removed_at, len(repository.requests)
    github.webhooks.resend_delivery(late_delivery)
    advance_clock(days=8)
    assert (load_repository(bot, repository).removed_at, len(repository.requests)) == (removed_at, request_count)


def test_suspended_installation_pauses_and_resumes(bot, github, repository, advance_clock):
    pull = repository.open_pull_request()
    run = pull.start_run()
    bot.wait_until_idle()
    repository.installation.suspend_app()
    bot.wait_until_idle()
    request_count = len(repository.requests)
    run.finish_attempt(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    repository.push_commit({SETTINGS_PATH: "required-checks: [test]"})
    advance_clock(days=2)
    bot.wait_until_idle()
    assert len(repository.requests) == request_count
    repository.installation.unsuspend_app()
    assert TOTAL_TEST in bot.get_sticky_comment(pull)
    assert "test" in str(load_repository(bot, repository).settings)


def test_reply_is_sent_after_a_concurrent_suspension(bot, github, repository, advance_clock):
    pull = repository.open_pull_request()
    bot.wait_until_idle()
    with github.webhooks.hold_deliveries() as held:
        pull.add_comment("owner", "/flakebot help")
        repository.installation.suspend_app()
        suspension = held.pop()
    bot.run_due_tasks()
    assert bot.list_task_errors()
    github.webhooks.resend_delivery(suspension)
    repository.installation.unsuspend_app()
    bot.wait_until_retries_succeed()
    assert len(bot.list_comments(pull)) == 1


def test_a_revoked_token_is_replaced(bot, github, repository):
    pull = repository.open_pull_request()
    bot.wait_until_idle()
    github.requests.clear()
    github.error_injector.inject_error(r"POST .*/issues/\d+/comments", 401)
    pull.add_comment("owner", "/flakebot help")
    bot.wait_until_retries_succeed()
    assert len(bot.list_comments(pull)) == 1
    assert sum(request.path.endswith("/access_tokens") for request in github.requests) == 1


def test_exhausted_quota_pauses_only_its_installation(bot, github, repository, repository_factory, advance_clock):
    sibling = repository_factory(install=repository.installation)
    bot.wait_until_idle()
    repository.installation.quota.exhaust_requests(seconds=1800)
    first = open_failed_pull_request(repository)
    bot.wait_until_idle()
    request_count = len(sibling.requests)
    waiting = [open_failed_pull_request(sibling) for _ in range(8)]  # More than there are workers to sleep on it.
    sibling.emit_webhook("repository", "owner", action="edited")
    bot.wait_until_idle()
    other = repository_factory()
    assert load_repository(bot, other)
    assert TOTAL_TEST in bot.get_sticky_comment(open_failed_pull_request(other))
    assert len(sibling.requests) == request_count
    advance_clock(seconds=1801)
    assert all(TOTAL_TEST in bot.get_sticky_comment(pull) for pull in [first, *waiting])


@pytest.mark.parametrize("status", [403, 429, 422])
def test_rate_limit_without_reset_time_backs_off_exponentially(bot, github, repository, advance_clock, status):
    route = f"POST /repos/{repository.full_name}/"
    if status == 422:
        github.error_injector.pending.append(
            InjectedError(route, 2, build_validation_error("IssueComment", "base", "was submitted too quickly"))
        )
    else:
        github.error_injector.inject_secondary_rate_limit(route, seconds=None, status=status, times=2)
    pull, request_counts = open_failed_pull_request(repository), []
    for seconds in (0, 30, 31, 70, 51):
        advance_clock(seconds=seconds)
        bot.wait_until_idle()
        request_counts.append(len(list_write_requests(repository)))
    assert request_counts == [1, 1, 2, 2, 3]
    assert TOTAL_TEST in bot.get_sticky_comment(pull)

"""Deliveries that never arrived."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import delete, select

from bot.db.models.deliveries import DeliveryScan, MissedDelivery
from bot.db.models.repositories import Repository
from bot.db.models.runs import Run
from bot.fakes.service_process import get_free_port
from bot.services.context import RepositoryContext
from bot.services.pull_requests import is_run_current
from bot.services.webhooks import redelivery
from bot.services.webhooks.events import is_delivery_needed
from tests.support.maintenance import count_rows, trigger_global_maintenance
from tests.support.samples import ASSERTION_FAILURE, TOTAL_TEST, build_pytest_log


@pytest.fixture(autouse=True)
def clean_state(bot):
    with bot.runtime.session_factory.begin() as session:
        session.execute(delete(DeliveryScan))
        session.execute(delete(MissedDelivery))


@contextmanager
def simulate_web_outage(bot, github):
    bot.wait_until_idle()
    url, github.webhook_url = github.webhook_url, f"http://127.0.0.1:{get_free_port()}/webhook"
    try:
        yield
        bot.wait_until_idle()
    finally:
        github.webhook_url = url


def list_redelivered_guids(github):
    return [delivery.guid for delivery in github.deliveries if delivery.redelivery]


def count_page_requests(github):
    return sum(request.path == "/app/hook/deliveries" for request in github.requests)


def test_missed_deliveries_are_requested_once_in_order(bot, github, repository, advance_clock):
    with simulate_web_outage(bot, github):
        pull = repository.open_pull_request()
        pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    failed_deliveries = (delivery for delivery in github.deliveries if delivery.status_code == 0)
    missed = [item.guid for item in failed_deliveries if is_delivery_needed(item.event, item.action, item.payload.copy)]
    assert bot.list_comments(pull) == []
    trigger_global_maintenance(bot)
    assert TOTAL_TEST in bot.get_sticky_comment(pull)
    for _ in range(3):
        advance_clock(minutes=4)
        bot.wait_until_idle()
    assert list_redelivered_guids(github) == missed


def test_lost_command_is_executed_within_minutes(bot, github, repository, advance_clock):
    pull = repository.open_pull_request()
    run = pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    trigger_global_maintenance(bot)
    with github.webhooks.drop_deliveries():
        pull.add_comment("owner", "/retry")
    advance_clock(minutes=4)
    bot.wait_until_idle()
    assert run.attempt == 2


def test_a_long_log_is_read_once_to_its_end(bot, github, repository, advance_clock):
    pull = repository.open_pull_request()
    bot.wait_until_idle()
    with github.webhooks.drop_deliveries():
        pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    for _ in range(3):
        advance_clock(minutes=10)
        for _ in range(70):
            repository.emit_webhook("merge_group", "owner", action="destroyed")
        bot.wait_until_idle()
    trigger_global_maintenance(bot)
    assert TOTAL_TEST in bot.get_sticky_comment(pull)
    assert count_page_requests(github) == 3
    advance_clock(minutes=4)
    bot.wait_until_idle()
    assert count_page_requests(github) == 4


def test_stored_delivery_is_not_redelivered_after_logged_timeout(bot, github, repository):
    pull = repository.open_pull_request()
    bot.wait_until_idle()
    [timed_out] = [delivery for delivery in github.deliveries if delivery.event == "pull_request"]
    timed_out.status_code = 504
    with github.webhooks.drop_deliveries():
        pull.add_comment("owner", "Thanks")
    manual_redelivery = github.deliveries[-1]
    github.webhooks.resend_delivery(manual_redelivery)
    trigger_global_maintenance(bot)
    assert list_redelivered_guids(github) == [manual_redelivery.guid]


def test_redelivery_stops_after_the_last_retry_delay(bot, github, repository, advance_clock, monkeypatch):
    monkeypatch.setattr(redelivery, "RETRY_DELAYS", [timedelta(0), timedelta(minutes=10)])
    with simulate_web_outage(bot, github):
        repository.emit_webhook("repository", "owner", action="edited")
        trigger_global_maintenance(bot)
        request_counts = []
        for minutes in (4, 4, 8, 60, 60):
            advance_clock(minutes=minutes)
            bot.wait_until_idle()
            request_counts.append(len(list_redelivered_guids(github)))
    assert request_counts == [1, 1, 2, 2, 2]


def test_errors_and_limits_of_the_deliveries_api_lose_nothing(bot, github, repository, advance_clock):
    pull = repository.open_pull_request()
    bot.wait_until_idle()
    with github.webhooks.drop_deliveries():
        pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    github.error_injector.inject_error("GET /app/hook/deliveries")
    github.error_injector.inject_secondary_rate_limit("POST /app/hook/deliveries")
    trigger_global_maintenance(bot)
    assert bot.list_comments(pull) == []
    advance_clock(seconds=61)
    assert TOTAL_TEST in bot.get_sticky_comment(pull)


def test_installations_are_found_at_the_start_and_daily(bot, github, repository_factory, advance_clock):
    with github.webhooks.drop_deliveries():
        first = repository_factory()
    github.webhooks.deliveries.clear()  # Too old to be sent again.
    trigger_global_maintenance(bot)
    assert count_rows(bot, Repository) == 1
    advance_clock(minutes=4)
    bot.wait_until_idle()
    with github.webhooks.drop_deliveries():
        second = repository_factory()
        first.installation.uninstall_app()
    github.webhooks.deliveries.clear()
    advance_clock(days=1)
    bot.wait_until_idle()
    assert count_rows(bot, Repository, Repository.id == first.id, Repository.removed_at.is_not(None)) == 1
    assert count_rows(bot, Repository, Repository.id == second.id, Repository.removed_at.is_(None)) == 1


@pytest.mark.parametrize("delay_seconds", [0, 600])
def test_late_delivery_of_older_run_does_not_supersede_latest_run(
    bot, github, repository, advance_clock, delay_seconds
):
    with github.webhooks.drop_deliveries():
        repository.push_commit({"a": "1"}).run_workflow()
    dropped_deliveries = [d for d in github.deliveries if d.event == "workflow_run" and d.status_code == 0]
    advance_clock(seconds=delay_seconds)
    latest_commit = repository.push_commit({"a": "2"})
    latest_commit.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    bot.wait_until_idle()
    github.webhooks.resend_delivery(dropped_deliveries[-1])
    bot.wait_until_idle()
    with bot.runtime.session_factory() as session:
        context = RepositoryContext(bot.runtime, session, session.get_one(Repository, repository.id))
        runs = session.scalars(select(Run).order_by(Run.id)).all()
        assert runs[0].commit == latest_commit.sha
        assert [is_run_current(context, run) for run in runs] == [True, False]

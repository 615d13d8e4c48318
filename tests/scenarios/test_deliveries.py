"""Forged, duplicated, reordered and lost deliveries, and GitHub errors."""

import hashlib
import hmac

import pytest
import requests

from bot.services.issues.filing import MAX_LISTING_LAG
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    build_pytest_log,
    create_known_flake,
    list_write_requests,
)


def post_webhook(github, body, secret):
    headers = {"X-GitHub-Event": "push", "X-GitHub-Delivery": "1"}
    if secret is not None:
        headers["X-Hub-Signature-256"] = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return requests.post(github.webhook_url, body, headers=headers).status_code


@pytest.mark.parametrize("secret", [None, "", "guess"])
def test_an_unsigned_or_badly_signed_delivery_is_refused(bot, github, secret):
    assert post_webhook(github, b"{}", secret) == 401


@pytest.mark.parametrize("body", [b"", b"payload=%7B%7D", b"\xff", b"7", b'{"installation": {}}'])
def test_signed_malformed_body_is_refused(bot, github, body):
    assert post_webhook(github, body, github.webhook_secret) == 400


def test_health_endpoint_responds(bot, runtime):
    assert requests.get(f"{runtime.settings.public_url}/healthz").status_code == 200


def test_redeliveries_are_idempotent(bot, github, repository):
    delivery_count = len(github.deliveries)
    create_known_flake(repository)
    pull = repository.open_pull_request()
    run = pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    bot.send_command(pull, "owner", "/retry")
    run.finish_attempt(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    bot.wait_until_idle()
    request_count = len(bot.list_requests(repository))
    for delivery in github.deliveries[delivery_count:]:
        github.webhooks.resend_delivery(delivery)
    bot.wait_until_idle()
    assert len(bot.list_requests(repository)) == request_count


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_deliveries_does_not_matter(bot, github, repository, seed):
    with github.webhooks.hold_deliveries(duplicate=True, shuffle_seed=seed):
        create_known_flake(repository)
        pull = repository.open_pull_request(fork=True)
        pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
        pull.push_commit({"src/cart.py": "fixed"})
        pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}, passed=["lint"])
    report = bot.get_sticky_comment(pull)
    [issue] = repository.issues
    assert f"Tracked in #{issue.number}" in report
    assert TOTAL_TEST not in report
    assert "still running" not in report


@pytest.mark.parametrize("lost_events", [("workflow_job",), ("workflow_run",), ("workflow_job", "workflow_run")])
def test_polling_recovers_lost_events(bot, github, repository, advance_clock, lost_events):
    pull = repository.open_pull_request()
    run = pull.start_run()
    bot.wait_until_idle()
    with github.webhooks.drop_deliveries(*lost_events):
        run.finish_attempt(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    bot.wait_until_idle()
    advance_clock(minutes=31)
    assert TOTAL_TEST in bot.get_sticky_comment(pull)
    assert "still running" not in bot.get_sticky_comment(pull)


@pytest.mark.parametrize("after_write", [False, True])
def test_server_error_neither_loses_nor_duplicates_writes(bot, github, repository, advance_clock, after_write):
    for route in ("POST .*/issues$", r"POST .*/issues/\d+/comments", "POST .*/rerun-failed-jobs"):
        github.error_injector.inject_error(route, after_write=after_write)
    create_known_flake(repository)
    pull = repository.open_pull_request()
    run = pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    pull.add_comment("owner", "/retry")
    bot.wait_until_retries_succeed()
    advance_clock(seconds=MAX_LISTING_LAG.seconds)
    bot.wait_until_idle()
    assert (len(repository.issues), len(bot.list_comments(pull)), run.attempt) == (1, 1, 2)
    assert github.error_injector.pending == []


def test_rate_limit_pauses_only_its_installation(bot, github, repository, repository_factory, advance_clock):
    github.error_injector.inject_secondary_rate_limit(f"POST /repos/{repository.full_name}/", seconds=300)
    limited, other = repository.open_pull_request(), repository_factory().open_pull_request()
    limited.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    other.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    bot.wait_until_idle()
    assert other.comments and not github.error_injector.pending
    assert (limited.comments, len(list_write_requests(repository))) == ([], 1)
    advance_clock(seconds=301)
    assert TOTAL_TEST in bot.get_sticky_comment(limited)


def test_a_renamed_repository_keeps_its_flakes(bot, repository):
    create_known_flake(repository)
    bot.wait_until_idle()
    repository.change_name(f"{repository.name}-renamed")
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "known flake" in bot.get_sticky_comment(pull)

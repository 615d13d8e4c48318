"""Errors, limits and unusual data that GitHub is documented or reported to produce."""

import json
import random
from datetime import timedelta

import pytest
from sqlalchemy import select
from typer.testing import CliRunner

from bot import clock
from bot.cli.app import app
from bot.db.models.runs import Job
from bot.db.models.tasks import Task
from bot.fakes.service_process import wait_until
from bot.services.doctor.github_app import check_github_app
from bot.services.webhooks.events import EVENT_HANDLERS
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType
from tests.support.samples import TIMEOUT_FAILURE, UPLOAD_TEST, build_pytest_log, create_known_flake

FLAKY_LOG = build_pytest_log(TIMEOUT_FAILURE)
ALWAYS = 10**6


def test_run_is_retried_although_large_job_pages_fail(bot, github, repository_factory):
    repository = repository_factory(retrying=True)
    create_known_flake(repository)
    bot.wait_until_idle()
    github.error_injector.inject_large_page_error("/jobs$")
    run = repository.open_pull_request().run_workflow(failed={"test": FLAKY_LOG})
    bot.wait_until_idle()
    assert run.attempt == 2


@pytest.mark.parametrize("status", [422, 503])
def test_pull_request_with_an_unreadable_diff_gets_a_comment(bot, github, repository, status):
    github.error_injector.inject_error(r"/pulls/\d+/files", status, times=ALWAYS)
    pull = repository.open_pull_request()
    run = pull.run_workflow(failed={"test": FLAKY_LOG})
    assert UPLOAD_TEST in bot.get_sticky_comment(pull)
    bot.send_command(pull, "owner", "/retry")
    assert run.attempt == 2


@pytest.fixture(params=[("jobs", 502), ("jobs", 404), ("log", 500), ("log", 403)], ids=str)
def repository_with_broken_run(request, github, repository_factory, advance_clock):
    repository = repository_factory(install=False)
    for _ in range(3):
        create_known_flake(repository)
        advance_clock(days=1)
    run = repository.push_commit({"a": "b"}).run_workflow(failed={"test": FLAKY_LOG})
    advance_clock(hours=1)
    resource, status = request.param
    route = f"/jobs/{run.jobs['test'].id}/logs" if resource == "log" else f"/runs/{run.id}/attempts/1/jobs"
    github.error_injector.inject_error(route, status, times=ALWAYS)
    return repository


def test_backfill_and_scan_continue_after_a_broken_run(bot, github, repository_with_broken_run, advance_clock):
    repository = repository_with_broken_run
    environment = {"GITHUB_TOKEN": github.create_personal_token("visitor"), "GITHUB_API_URL": github.url}
    result = CliRunner().invoke(app, ["scan", repository.full_name, "--json"], env=environment)
    assert (result.exit_code, UPLOAD_TEST in json.dumps(json.loads(result.stdout))) == (0, True)
    repository.install_app()
    bot.wait_until_idle()
    advance_clock(seconds=11)
    bot.wait_until_idle()
    assert any(UPLOAD_TEST in issue.body for issue in repository.issues)


def test_installing_on_many_repositories_leaves_requests_for_comments(bot, github, repository_factory, advance_clock):
    repositories = [repository_factory(install=False) for _ in range(10)]
    for repository in repositories:
        for index in range(2):
            repository.push_commit({"a": str(index)}).run_workflow(
                failed={"test": FLAKY_LOG}
            ).rerun_failed_jobs().finish_attempt()
    advance_clock(hours=1)
    with github.webhooks.hold_deliveries():
        installation = repositories[0].install_app()
        installation.quota.limit = 90
        for repository in repositories[1:]:
            repository.install_app(installation)
    bot.wait_until_idle()
    assert installation.quota.used < 45  # A third, and the requests that were in flight.
    pull = repositories[0].open_pull_request()
    pull.run_workflow(failed={"test": FLAKY_LOG})
    assert UPLOAD_TEST in bot.get_sticky_comment(pull)
    installation.quota.limit = 5000
    for minutes in (61, 1):
        advance_clock(minutes=minutes)
        bot.wait_until_idle()
    assert all(repository.issues for repository in repositories)


def test_low_rate_limit_drops_samples_and_defers_logs_but_not_commands(bot, repository, advance_clock):
    bot.wait_until_idle()
    repository.installation.quota.used = 4900
    pull = repository.open_pull_request()
    assert "flakebot" in bot.send_command(pull, "owner", "/flakebot help")
    repository.push_commit({"a": "b"}).run_workflow(passed=["lint"])
    pull.run_workflow(failed={"test": FLAKY_LOG})
    bot.wait_until_idle()
    assert not any(request.path.endswith("/logs") for request in repository.requests)
    advance_clock(minutes=61)
    assert UPLOAD_TEST in bot.get_sticky_comment(pull)
    assert sum(request.path.endswith("/logs") for request in repository.requests) == 1


def test_only_deliveries_that_the_bot_uses_are_redelivered(bot, github, repository):
    bot.wait_until_idle()
    github.webhooks.deliveries.clear()
    with github.webhooks.drop_deliveries():
        repository.open_pull_request().run_workflow(passed=["a", "b", "c"])
    deliveries = list(github.webhooks.deliveries.values())
    expected = {
        item.guid
        for item in deliveries
        if item.event in EVENT_HANDLERS and EVENT_HANDLERS[item.event].is_relevant(item.payload)
    }
    with bot.runtime.session_factory.begin() as session:
        enqueue_global_task(session, TaskType.GLOBAL_MAINTENANCE, "deliveries")
    bot.wait_until_idle()
    assert {item.guid for item in github.webhooks.deliveries.values() if item.redelivery} == expected
    assert 0 < len(expected) < len(deliveries) / 2


def test_doctor_does_not_blame_the_credentials_for_the_delivery_log(bot, github):
    github.error_injector.inject_error("/app/hook/deliveries", 404)
    problems = dict(check_github_app(bot.runtime))
    assert problems["Credentials"] == []
    assert "404 for the delivery log" in problems["Deliveries"][-1]


def test_timers_survive_a_clock_step_backwards(bot, workers, advance_clock):
    bot.wait_until_idle()
    with bot.runtime.session_factory.begin() as session:
        enqueue_global_task(session, TaskType.INSTALLATION, 1, clock.now() + timedelta(seconds=2))
    advance_clock(hours=-1)
    try:
        pending_task = select(Task.id).where(Task.task_type == TaskType.INSTALLATION, Task.due_at.is_not(None))
        wait_until(lambda: not bot.run_query(lambda session: session.scalar(pending_task)), timeout_seconds=20)
    finally:
        advance_clock(hours=1)


def test_count_of_a_mass_failure_is_a_lower_bound(bot, repository):
    failures = [(f"tests/test_cart.py::test_{index}", "pay()", "KeyError: 'a'") for index in range(5000)]
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(*failures)})
    assert "**At least 1,000 failures need a look" in bot.get_sticky_comment(pull)


@pytest.mark.parametrize("suffix", ["\0", "\ud83d", "long"], ids=["NUL", "surrogate", "long"])
def test_flake_is_recognized_under_any_job_and_test_name(bot, repository, suffix):
    if suffix == "long":
        suffix = "".join(map(chr, random.Random(1).choices(range(0x4E00, 0x9FFF), k=3000)))
    job_name = f"test {suffix}"
    log = build_pytest_log((UPLOAD_TEST + suffix[1:950], *TIMEOUT_FAILURE[1:]))
    for index in range(5):
        commit = repository.push_commit({"a": str(index)})
        if index == 2:
            commit.run_workflow(failed={job_name: log}).rerun_failed_jobs().finish_attempt()
        else:
            commit.run_workflow(passed=[job_name])
    bot.wait_until_idle()
    pull = repository.open_pull_request()
    pull.run_workflow(failed={job_name: log})
    assert "1 known flake" in bot.get_sticky_comment(pull)
    assert len(bot.run_query(lambda session: set(session.scalars(select(Job.job_key))))) == 1

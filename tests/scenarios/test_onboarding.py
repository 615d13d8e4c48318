"""The backfill of runs from before the installation, and `flakebot scan`."""

import json

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from bot.db.models.repositories import Backfill
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    UPLOAD_TEST,
    build_pytest_log,
    list_write_requests,
    push_passing_commits,
)


@pytest.fixture
def create_old_repository(repository_factory, advance_clock):
    """Ten days of runs, in which the upload flaked on main on every other one, and a pull request is still failing."""

    def create_repository(settings=""):
        repository = repository_factory(settings, install=False)
        for day in range(10):
            push_passing_commits(repository, 12)
            if day % 2:
                run = repository.push_commit({"a": str(day)}).start_run()
                run.finish_job("test", "failure", log=build_pytest_log(TIMEOUT_FAILURE), seconds=600)
                run.finish_attempt().rerun_failed_jobs().finish_attempt()
            advance_clock(days=1)
        repository.open_pull_request().run_workflow(
            failed={"test": build_pytest_log(TIMEOUT_FAILURE, ASSERTION_FAILURE)}
        ).rerun_failed_jobs().finish_attempt(failed={"test": build_pytest_log(TIMEOUT_FAILURE, ASSERTION_FAILURE)})
        advance_clock(hours=1)
        return repository

    return create_repository


def install_and_backfill(bot, repository, advance_clock):
    repository.install_app()
    bot.wait_until_idle()
    advance_clock(seconds=11)
    bot.wait_until_idle()
    return repository


def test_backfill_writes_only_one_summary_issue(bot, create_old_repository, advance_clock):
    repository = install_and_backfill(bot, create_old_repository(), advance_clock)
    [summary] = repository.issues
    assert all(part in summary.body for part in ("126 runs", UPLOAD_TEST, "50 min"))
    assert not any(part in summary.body for part in ("@", TOTAL_TEST))
    assert len([write for write in list_write_requests(repository) if write.path != "/graphql"]) == 1
    assert len(repository.requests) < 60


def test_backfilled_flake_gets_its_issue_at_its_next_occurrence(bot, create_old_repository, advance_clock):
    repository = install_and_backfill(bot, create_old_repository(), advance_clock)
    old_pull, pull = repository.issues_by_number[1], repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "1 known flake" in bot.get_sticky_comment(pull)
    assert repository.issues[-1].title == f"[FLAKY] {UPLOAD_TEST}"
    assert old_pull.comments == []


def test_backfill_reserves_rate_limit_and_resumes(bot, github, create_old_repository, advance_clock):
    repository = create_old_repository()
    with github.webhooks.hold_deliveries():
        repository.install_app().quota.limit = 45
    bot.wait_until_idle()
    assert (repository.issues, repository.installation.quota.used < 40) == ([], True)
    github.error_injector.inject_error("GET .*/logs")
    for _ in range(6):
        advance_clock(minutes=61)
        bot.wait_until_retries_succeed()
    assert "50 min" in repository.issues[0].body
    assert bot.run_query(lambda session: session.get(Backfill, repository.id).run_count) == 126


def test_dry_run_classifies_but_writes_nothing(bot, create_old_repository, advance_clock):
    repository = install_and_backfill(
        bot, create_old_repository("dry-run: true\nrequired-checks: test\nretry: {automatic: true}"), advance_clock
    )
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    bot.send_command(pull, "owner", "/retry")
    assert list_write_requests(repository) == []
    repository.push_commit({".github/flakebot.yml": "retry: {automatic: false}"})
    assert "1 known flake" in bot.get_sticky_comment(pull)


def run_scan(github, *arguments, token=None):
    variables = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": token or github.create_personal_token("visitor")}
    return CliRunner().invoke(app, ["scan", *arguments], env=variables)


def test_scan_prints_the_worst_flakes_and_only_reads(github, create_old_repository):
    repository = create_old_repository()
    [flake] = map(json.loads, run_scan(github, repository.full_name, "--json").stdout.splitlines())
    assert (flake["test"], flake["recovered"], flake["seconds"]) == (UPLOAD_TEST, 5, 3000)
    assert "50 min" in run_scan(github, f"http://127.0.0.1/{repository.full_name}.git").stdout
    assert list_write_requests(repository) == []


def test_scan_reports_errors(github, create_old_repository):
    repository = create_old_repository()
    assert "no repository acme/none" in run_scan(github, "acme/none").stderr
    assert "Bad credentials" in run_scan(github, repository.full_name, token="wrong").stderr
    assert "OWNER/REPO" in run_scan(github, "shop").stderr
    assert "Set GITHUB_API_URL" in run_scan(github, f"https://github.example/{repository.full_name}").stderr
    github.error_injector.inject_rate_limit("GET .*/logs")
    assert "Stopped early" in run_scan(github, repository.full_name).stderr

"""Flakes that a pull request introduces: found by a re-run, a retry inside the job, or `flakebot stress`."""

import pytest

from bot.db.models.failures import FailureGroup
from bot.db.models.runs import DailyRunCount
from bot.domain.stress import StressFailure, StressResult, StressSummary
from tests.support.maintenance import count_rows
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    build_pytest_log,
    create_known_flake,
)
from tests.support.stress import build_stress_log

HEADLINE = "**1 new flake in the tests that this pull request adds or changes**"
CHANGED_TEST = {"tests/test_cart.py": "def test_total(): ..."}
IN_JOB_RETRY_LOG = f"""\
=== test session starts ===
collected 40 items

=== rerun test summary info ===
RERUN {TOTAL_TEST}
RERUN {TOTAL_TEST}
=== 40 passed, 2 rerun in 3.21s ===
"""
TOKEN = "ghp_" + "a1B2" * 9
STRESS_FAILURE = StressFailure(TOTAL_TEST, "TimeoutError", f"@owner <b> {TOKEN}", "signature", 3)
FLAKY_SUMMARY = StressSummary(StressResult.FLAKY, 100, 3, failures=(STRESS_FAILURE,))


def run_with_rerun(pull_request, failure=ASSERTION_FAILURE):
    pull_request.run_workflow(failed={"test": build_pytest_log(failure)}).rerun_failed_jobs().finish_attempt()


def run_with_in_job_retry(pull_request):
    pull_request.run_workflow(passed={"test": IN_JOB_RETRY_LOG})


def get_check_conclusion(bot, pull_request):
    bot.wait_until_idle()
    return pull_request.head.check_runs[-1].conclusion


@pytest.mark.parametrize("run_workflow", [run_with_rerun, run_with_in_job_retry])
def test_new_flake_is_the_headline_and_blocks_nothing_by_default(bot, repository_factory, run_workflow):
    pull_request = repository_factory("required-checks: [test]").open_pull_request(files=CHANGED_TEST)
    run_workflow(pull_request)
    comment = bot.get_sticky_comment(pull_request)
    assert comment.splitlines()[1].startswith(HEADLINE)
    assert f"flakebot stress --fail-fast -- pytest {TOTAL_TEST}" in comment
    assert "All jobs passed" not in comment
    assert get_check_conclusion(bot, pull_request) == "success"


@pytest.mark.parametrize(
    ("settings", "run_workflow"), [("required-checks: [test]", run_with_rerun), ("", run_with_in_job_retry)]
)
def test_setting_fails_the_check_until_the_next_commit(bot, repository_factory, settings, run_workflow):
    pull_request = repository_factory(f"block-new-flakes: true\n{settings}").open_pull_request(files=CHANGED_TEST)
    run_workflow(pull_request)
    assert get_check_conclusion(bot, pull_request) == "failure"
    assert "new flake" in pull_request.head.check_runs[-1].output["summary"]
    pull_request.push_commit({"src/cart.py": "fixed"})
    pull_request.run_workflow()
    assert get_check_conclusion(bot, pull_request) == "success"
    assert "new flake" not in bot.get_sticky_comment(pull_request)


def test_writer_can_accept_a_new_flake(bot, repository_factory):
    pull_request = repository_factory("block-new-flakes: true").open_pull_request(files=CHANGED_TEST)
    run_with_rerun(pull_request)
    assert get_check_conclusion(bot, pull_request) == "failure"
    bot.send_command(pull_request, "owner", "/flaky test_total")
    assert get_check_conclusion(bot, pull_request) == "success"


def test_flake_that_the_changed_file_already_had_is_not_new(bot, repository_factory):
    repository = repository_factory("block-new-flakes: true")
    create_known_flake(repository)
    bot.wait_until_idle()
    pull_request = repository.open_pull_request(files={"tests/test_upload.py": "changed"})
    run_with_rerun(pull_request, TIMEOUT_FAILURE)
    assert get_check_conclusion(bot, pull_request) == "success"
    assert not any("new flake" in comment for comment in bot.list_comments(pull_request))


def test_passed_log_is_not_downloaded_if_no_test_changes(bot, repository):
    pull_request = repository.open_pull_request(files={"src/cart.py": "changed"})
    run_with_in_job_retry(pull_request)
    assert bot.list_comments(pull_request) == []
    assert not [request for request in repository.requests if request.path.endswith("/logs")]


def test_failed_stress_step_is_reported_and_neither_retried_nor_counted(bot, repository_factory):
    repository = repository_factory(retrying=True)
    pull_request = repository.open_pull_request(files=CHANGED_TEST)
    run = pull_request.run_workflow(failed={"stress": build_stress_log(FLAKY_SUMMARY)})
    comment = bot.get_sticky_comment(pull_request)
    assert "**Stress runs found a new flake**" in comment
    assert f"`{TOTAL_TEST}`, in 3 runs: `TimeoutError: @owner <b> " in comment
    assert TOKEN not in comment
    assert "needs a look" not in comment
    assert (run.attempt, count_rows(bot, FailureGroup)) == (1, 0)
    run.rerun_failed_jobs().finish_attempt(passed={"stress": build_stress_log(StressSummary(StressResult.STABLE, 100))})
    assert "3 of 100 runs failed" in bot.get_sticky_comment(pull_request)


def test_known_flake_beside_a_failed_stress_step_is_not_retried(bot, repository_factory):
    repository = repository_factory(retrying=True)
    create_known_flake(repository)
    bot.wait_until_idle()
    pull_request = repository.open_pull_request(files=CHANGED_TEST)
    failed = {"test": build_pytest_log(TIMEOUT_FAILURE), "stress": build_stress_log(FLAKY_SUMMARY)}
    run = pull_request.run_workflow(failed=failed)
    assert "**Stress runs found a new flake**" in bot.get_sticky_comment(pull_request)
    assert run.attempt == 1


def test_stable_stress_step_starts_no_comment_and_is_no_pass(bot, repository):
    pull_request = repository.open_pull_request(files=CHANGED_TEST)
    pull_request.run_workflow(passed={"stress": build_stress_log(StressSummary(StressResult.STABLE, 100))})
    assert (bot.list_comments(pull_request), count_rows(bot, DailyRunCount)) == ([], 0)
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}, workflow="Other")
    assert "stable. 0 of 100 runs failed" in bot.get_sticky_comment(pull_request)

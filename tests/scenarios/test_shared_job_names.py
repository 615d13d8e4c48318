"""Jobs that share a name, in one run or in several. The pass of one must not stand for the others."""

import pytest
from sqlalchemy import select

from bot.db.models.failures import Occurrence
from tests.support.pipelines import FLAKE_LOG, REGRESSION_LOG, get_check_conclusion
from tests.support.samples import ASSERTION_FAILURE, TIMEOUT_FAILURE

WORKFLOWS = {
    ".github/workflows/ci.yml": "jobs: {first: {name: test}, second: {name: test}, preview: {}}",
    ".github/workflows/browser.yml": "jobs: {test: {}, screenshots: {}}",
    ".github/workflows/docs.yml": "jobs: {build: {}}",
}


@pytest.fixture
def repository(repository_factory):
    return repository_factory("required-checks: [test]\nretry: {automatic: false}", WORKFLOWS)


def start_matrix_run(pull_request):
    """Start the jobs `first` and `second`, which GitHub both reports as `test`."""
    run = pull_request.start_run([])
    for name in ("first", "second"):
        run.start_job(name, reported_name="test")
    return run


def list_recovered_tests(bot):
    recovered = select(Occurrence.failure).filter_by(recovered=True)
    return bot.run_query(lambda session: [failure.test for failure in session.scalars(recovered)])


def test_check_waits_for_the_job_in_the_run_of_another_event(bot, repository):
    pull_request = repository.open_pull_request()
    merge_run = pull_request.start_run()
    pull_request.head.run_workflow()
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    merge_run.finish_attempt(failed={"test": REGRESSION_LOG})
    assert get_check_conclusion(bot, pull_request.head) == "failure"


def test_check_waits_for_as_many_jobs_of_the_name_as_the_workflow_file_has(bot, repository):
    pull_request = repository.open_pull_request()
    run = start_matrix_run(pull_request)
    run.finish_job("first")
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    run.finish_job("second")
    assert get_check_conclusion(bot, pull_request.head) == "success"


@pytest.mark.parametrize("first_job_fails", [True, False])
def test_rerun_of_one_job_keeps_the_failure_of_the_other(bot, repository, first_job_fails):
    pull_request = repository.open_pull_request()
    run = start_matrix_run(pull_request)
    run.finish_attempt(failed={"second": REGRESSION_LOG} | ({"first": FLAKE_LOG} if first_job_fails else {}))
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    run.rerun_job("first").finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    assert ASSERTION_FAILURE[0] not in list_recovered_tests(bot)
    run.rerun_job("second").finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == "success"


def test_rerun_of_the_failed_jobs_replaces_them_although_another_job_fails(bot, repository):
    pull_request = repository.open_pull_request()
    run = start_matrix_run(pull_request)
    run.start_job("preview")
    run.finish_attempt(failed={"first": FLAKE_LOG, "preview": REGRESSION_LOG})
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    run.rerun_failed_jobs().finish_attempt(failed={"preview": REGRESSION_LOG})
    assert get_check_conclusion(bot, pull_request.head) == "success"
    assert list_recovered_tests(bot) == [TIMEOUT_FAILURE[0]]


def test_rerun_of_the_passed_job_keeps_the_failure_although_another_job_fails(bot, repository):
    pull_request = repository.open_pull_request()
    run = start_matrix_run(pull_request)
    run.start_job("preview")
    run.finish_attempt(failed={"second": REGRESSION_LOG, "preview": FLAKE_LOG})
    run.rerun_job("first").finish_attempt()
    assert (get_check_conclusion(bot, pull_request.head), list_recovered_tests(bot)) == ("failure", [])
    run.rerun_job("second").finish_attempt(failed={"second": REGRESSION_LOG})
    assert (get_check_conclusion(bot, pull_request.head), list_recovered_tests(bot)) == ("failure", [])
    run.rerun_job("first").finish_attempt()
    assert (get_check_conclusion(bot, pull_request.head), list_recovered_tests(bot)) == ("failure", [])
    assert "a look" in bot.get_sticky_comment(pull_request)
    bot.send_command(pull_request, "owner", "/retry test")
    assert "second" in run.running_job_names
    run.finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == "success"


def test_check_waits_for_only_the_workflows_that_have_the_job(bot, repository):
    pull_request = repository.open_pull_request()
    browser_run = pull_request.start_run(["test", "screenshots"], workflow="Browser")
    pull_request.start_run(["build"], workflow="Docs")
    pull_request.run_workflow()
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    browser_run.finish_job("test")
    assert get_check_conclusion(bot, pull_request.head) == "success"


def test_check_waits_for_the_end_of_a_run_without_a_readable_workflow_file(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["build"], workflow="Unknown")
    pull_request.run_workflow()
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    run.finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == "success"

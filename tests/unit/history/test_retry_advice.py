"""The retry policy for one job, on recorded histories."""

import pytest

from bot.history.retry_advice import RetryAdvisor
from bot.policy.job_retry import is_tied_to_change
from tests.support.history_builder import RATE_LIMIT_LOG
from tests.support.paths import OUTPUT_FIXTURES
from tests.support.samples import (
    ASSERTION_FAILURE,
    EXIT_CODE_LINE,
    KEY_ERROR_FAILURE,
    LINT_LOG,
    TIMEOUT_FAILURE,
    UPLOAD_TEST,
    build_pytest_log,
)

OTHER_TIMEOUT = (UPLOAD_TEST, "wait_until(server.is_ready)", "TimeoutError: server never became ready")


def build_timeout_failure(index):
    return (f"tests/test_queue.py::test_drain_{index}", "wait_until(queue.is_empty)", "TimeoutError: queue is busy")


def create_advisor(history):
    return RetryAdvisor(history.session, history.classifier, history.now)


def get_skip_reason(history, job, changed_files=()):
    return create_advisor(history).advise_retry(job, changed_files).skip_reason


def is_tied(history, job, changed_files=()):
    return is_tied_to_change(create_advisor(history).load_input(job.occurrences[0], changed_files))


def add_transient_base_failures(history, count):
    for index in range(count):
        history.add_push_job(build_timeout_failure(index))
        history.add_passing_pushes(4)
        for _ in range(4):
            history.add_pull_request_job()


@pytest.mark.parametrize(
    "fixture_name", ["pytest/early_stop.log", "pytest/quiet.log", "vitest/bail.log", "gradle/full.log"]
)
def test_known_flake_is_retried_although_result_is_incomplete_or_halting(history, fixture_name):
    log = (OUTPUT_FIXTURES / fixture_name).read_text() + EXIT_CODE_LINE
    history.add_passing_pushes(30)
    history.add_rerun(history.add_push_job(log=log))
    history.add_passing_pushes(5)
    assert get_skip_reason(history, history.add_pull_request_job(log=log)) is None


def test_infrastructure_error_is_retried_without_history(history):
    assert get_skip_reason(history, history.add_pull_request_job(log=RATE_LIMIT_LOG)) is None


def test_deterministic_failures_are_not_retried_even_in_a_flaky_job(history):
    add_transient_base_failures(history, 6)
    mass_failure = [build_timeout_failure(index) for index in range(100, 111)]
    assert get_skip_reason(history, history.add_pull_request_job(log=LINT_LOG)) == "build_error"
    assert get_skip_reason(history, history.add_pull_request_job(*mass_failure)) == "mass_failure"
    job = history.add_pull_request_job(TIMEOUT_FAILURE)
    assert get_skip_reason(history, job, ["tests/test_upload.py"]) == "touched"
    assert get_skip_reason(history, history.add_rerun(job, TIMEOUT_FAILURE)) == "repeated"
    history.add_push_job(ASSERTION_FAILURE)
    assert get_skip_reason(history, history.add_pull_request_job(ASSERTION_FAILURE)) == "broken_base"


def test_first_occurrence_is_retried_in_a_job_whose_failures_are_usually_transient(history):
    add_transient_base_failures(history, 6)
    job = history.add_pull_request_job(TIMEOUT_FAILURE)
    assert (get_skip_reason(history, job), is_tied(history, job)) == (None, False)
    assert get_skip_reason(history, history.add_pull_request_job(conclusion="failure")) is None
    assert get_skip_reason(history, history.add_pull_request_job(KEY_ERROR_FAILURE)) == "unlikely_to_pass"


def test_first_occurrence_is_not_retried_where_changes_fail_far_more_often_than_the_base(history):
    add_transient_base_failures(history, 2)
    for index in range(10, 20):
        history.add_pull_request_job(build_timeout_failure(index))
    assert get_skip_reason(history, history.add_pull_request_job(TIMEOUT_FAILURE)) == "unlikely_to_pass"


def test_forks_reruns_justify_a_retry_in_a_job_that_never_runs_on_the_base(history):
    for index in range(4):
        history.add_rerun(history.add_pull_request_job(build_timeout_failure(index), fork=True))
    assert get_skip_reason(history, history.add_pull_request_job(TIMEOUT_FAILURE)) is None


def test_second_occurrence_is_retried_unless_the_first_persisted(history):
    history.add_passing_pushes(30)
    first = history.add_pull_request_job(TIMEOUT_FAILURE, author="bo", fork=True)
    second = history.add_pull_request_job(TIMEOUT_FAILURE)
    assert (get_skip_reason(history, second), is_tied(history, second)) == (None, False)
    history.add_rerun(first, TIMEOUT_FAILURE)
    assert (get_skip_reason(history, second), is_tied(history, second)) == ("unlikely_to_pass", False)


def test_flaky_test_justifies_a_retry_only_for_the_same_error_type(history):
    history.add_known_flake()
    assert get_skip_reason(history, history.add_pull_request_job(OTHER_TIMEOUT)) is None
    assert get_skip_reason(history, history.add_pull_request_job(KEY_ERROR_FAILURE)) == "unlikely_to_pass"


def test_push_is_retried_until_the_next_run_fails_too(history):
    history.add_passing_pushes(3)
    assert get_skip_reason(history, history.add_push_job(ASSERTION_FAILURE), None) is None
    assert get_skip_reason(history, history.add_push_job(ASSERTION_FAILURE), None) == "broken_base"


def test_fixed_flake_that_returns_is_retried_and_not_blamed(history):
    history.add_known_flake().fixed_at = history.now
    history.add_passing_pushes(1)
    job = history.add_pull_request_job(TIMEOUT_FAILURE)
    assert (get_skip_reason(history, job), is_tied(history, job)) == (None, False)
    assert is_tied(history, job, ["tests/test_upload.py"])


def test_first_occurrence_is_tied_to_the_change_only_by_its_diff_repeats_or_a_passing_history(history):
    job = history.add_pull_request_job(ASSERTION_FAILURE)
    assert (is_tied(history, job), is_tied(history, job, ["tests/test_cart.py"])) == (False, True)
    assert is_tied(history, history.add_pull_request_job(log=LINT_LOG, job="lint"))
    history.add_passing_pushes(20)
    assert is_tied(history, job)
    assert (is_tied(history, job, ["README.md", "setup.py"]), is_tied(history, job, ["README.md"])) == (True, False)


def test_known_flake_comes_first_in_the_budget_only_without_other_failures(history):
    history.add_known_flake()
    logs = [build_pytest_log(TIMEOUT_FAILURE), build_pytest_log(TIMEOUT_FAILURE, build_timeout_failure(1))]
    jobs = [history.add_pull_request_job(log=log) for log in logs]
    assert [create_advisor(history).advise_retry(job, ()).is_known_flake for job in jobs] == [True, False]

"""The history of jobs that have one name in a run, as a matrix gives them if the name omits an axis."""

import pytest

from tests.support.samples import ASSERTION_FAILURE


def add_matrix_run(history, failed_index=None):
    """Record a push with two jobs named `test`, and return the failed one or else the first."""
    failures = [[ASSERTION_FAILURE] * (index == failed_index) for index in range(2)]
    first = history.add_push_job(*failures[0])
    second = history.add_sibling_job(first, *failures[1], job=first.name)
    return second if failed_index else first


@pytest.mark.parametrize("failed_index", [0, 1])
def test_break_in_one_of_the_jobs_is_no_flake(history, failed_index):
    jobs = [add_matrix_run(history, index) for index in (None, None, *[failed_index] * 3)]
    assert not history.classifier.is_known_flake(jobs[-1].occurrences[0].failure_group)
    assert history.classify_job(history.add_pull_request_job(ASSERTION_FAILURE, author="ada")).label == "broken-on-base"


@pytest.mark.parametrize("failed_index", [0, 1])
def test_failure_that_a_whole_run_lacks_is_intermittent(history, failed_index):
    jobs = [add_matrix_run(history, index) for index in (None, failed_index, None, failed_index, None)]
    assert history.classifier.is_known_flake(jobs[1].occurrences[0].failure_group)

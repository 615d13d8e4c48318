"""Which runs are evidence of a flake."""

import pytest

from bot.db.models.pull_requests import PullRequest
from tests.support.paths import OUTPUT_FIXTURES
from tests.support.samples import ASSERTION_FAILURE, KEY_ERROR_FAILURE, LINT_LOG, TIMEOUT_FAILURE, build_pytest_log

FLAKY = "flaky known_flake"


@pytest.mark.parametrize("event", ["pull_request", "merge_group"])
def test_change_is_never_its_own_evidence(history, event):
    history.add_rerun(first := history.add_pull_request_job(TIMEOUT_FAILURE, number=7))
    assert history.get_verdict_summary(first) == "new only_here"
    assert (
        history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, number=7, event=event))
        == "new only_here"
    )
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, author="ada")) == "new unconfirmed"
    assert not history.classifier.is_known_flake(first.occurrences[0].failure_group)
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, author="bo")) == FLAKY


def test_forks_corroborate_but_do_not_establish(history):
    for author in ("bo", "cy"):
        history.add_rerun(history.add_pull_request_job(TIMEOUT_FAILURE, author=author, fork=True))
    job = history.add_pull_request_job(TIMEOUT_FAILURE)
    assert history.get_verdict_summary(job) == "new unconfirmed"
    history.add_passing_pushes(5)
    history.add_push_job(TIMEOUT_FAILURE)
    history.add_passing_pushes(5)
    assert history.get_verdict_summary(job) == FLAKY


def test_forks_rerun_does_not_turn_a_break_of_the_base_into_a_flake(history):
    history.add_passing_pushes(5)
    history.add_push_job(TIMEOUT_FAILURE)
    history.add_rerun(history.add_pull_request_job(TIMEOUT_FAILURE, author="bo", fork=True))
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) != FLAKY


def test_base_failure_is_a_flake_once_it_was_absent_and_recurred(history):
    history.add_push_job(TIMEOUT_FAILURE)
    history.add_passing_pushes(9)
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == "new never_passed"
    history.add_push_job(TIMEOUT_FAILURE)
    history.add_passing_pushes(9)
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == FLAKY


@pytest.mark.parametrize(
    ("rerun", "recovers"),
    [
        ({}, True),
        ({"log": build_pytest_log(ASSERTION_FAILURE)}, True),
        ({"log": build_pytest_log(KEY_ERROR_FAILURE)}, False),
        ({"log": build_pytest_log(ASSERTION_FAILURE).replace("1 failed", "2 failed")}, False),
        ({"log": LINT_LOG}, False),
        ({"conclusion": "cancelled"}, False),
        ({"tested_commit": "another merge"}, False),
        ({"job": "another job"}, False),
    ],
)
def test_only_a_conclusive_pass_of_the_same_code_is_a_recovery(history, rerun, recovers):
    job = history.add_push_job(TIMEOUT_FAILURE)
    history.add_sibling_job(job, **{"attempt": 2} | rerun)
    assert job.occurrences[0].recovered == recovers


def test_occurrences_before_a_withdrawal_are_not_evidence(history):
    failure_group = history.add_known_flake()
    failure_group.withdrawn_at = history.now
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == "new never_seen"
    history.add_known_flake()
    assert history.classifier.is_known_flake(failure_group)


def test_change_whose_diff_is_unknown_does_not_help_to_establish_a_flake(history):
    history.add_rerun(history.add_pull_request_job(TIMEOUT_FAILURE, author="bo"))
    job = history.add_pull_request_job(TIMEOUT_FAILURE, files=None)
    assert history.get_verdict_summary(job) == "new unconfirmed"
    history.add_pull_request_job(TIMEOUT_FAILURE, author="cy")
    assert history.get_verdict_summary(job) == FLAKY


def test_side_branch_is_no_base_and_its_unnamed_author_is_not_another(history):
    history.add_rerun(history.add_push_job(TIMEOUT_FAILURE, branch="adas-work"))
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == "new unconfirmed"


def test_branch_that_pull_requests_go_to_is_a_base(history):
    history.add_pull_request_job(branch="next")
    history.add_rerun(history.add_push_job(TIMEOUT_FAILURE, branch="next"))
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, branch="next")) == FLAKY


def test_pass_on_retry_inside_a_passing_job_is_evidence(history):
    failed = "=== FAIL: shop/pay TestPay (0.01s)\n    pay_test.go:9: the till is closed\n\n"
    history.add_push_job(log=f"{failed}DONE 2 runs, 9 tests, 1 failure in 0.3s\n", conclusion="success")
    assert (
        history.get_verdict_summary(history.add_pull_request_job(log=f"{failed}DONE 8 tests, 1 failure in 0.2s\n"))
        == FLAKY
    )


def test_failure_that_a_passing_job_tolerates_is_no_evidence(history):
    history.add_push_job(log=build_pytest_log(TIMEOUT_FAILURE), conclusion="success")
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == "new never_seen"


@pytest.mark.parametrize(
    "log",
    [
        "=== rerun test summary info ===\nRERUN tests/test_upload.py::test_resume\n=== 4 passed, 1 rerun in 0.1s ===\n",
        " RUN  v5.1.2 /app\n\n ✓ src/upload.spec.js > resumes 48ms (retry x1)\n\n"
        " Test Files  1 passed (1)\n      Tests  1 passed (1)\n",
    ],
    ids=["pytest", "vitest"],
)
def test_retry_without_printed_error_is_a_flake_that_excuses_no_real_error(history, log):
    history.add_passing_pushes(10)
    jobs = [history.add_push_job(log=log, conclusion="success") for _ in range(3)]
    [failure_group] = {occurrence.failure_group for job in jobs for occurrence in job.occurrences}
    assert history.classifier.is_known_flake(failure_group)
    for failure in (TIMEOUT_FAILURE, (TIMEOUT_FAILURE[0], "assert done", "AssertionError")):
        assert not history.classify_job(history.add_pull_request_job(failure)).is_unrelated


def test_retry_with_printed_traceback_excuses_the_same_error(history):
    history.add_passing_pushes(10)
    history.add_push_job(log=(OUTPUT_FIXTURES / "pytest/reruns_tracebacks.log").read_text(), conclusion="success")
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == FLAKY


@pytest.mark.parametrize(("merged_head", "expected"), [(None, FLAKY), ("a later commit", "new unconfirmed")])
def test_forks_rerun_is_evidence_once_that_commit_is_merged(history, merged_head, expected):
    history.add_rerun(job := history.add_pull_request_job(TIMEOUT_FAILURE, author="bo", fork=True))
    other = history.add_pull_request_job(TIMEOUT_FAILURE, fork=True)
    assert history.get_verdict_summary(other) == "new unconfirmed"
    commits = {"head_commit": merged_head or job.run.commit, "base_commit": "base"}
    branches = {"head_branch": "topic", "base_branch": "main"}
    times = {"updated_at": history.now, "merged_at": history.now}
    history.session.add(
        PullRequest(repository_id=1, number=job.run.pull_number, author="bo", open=False, **commits | branches | times)
    )
    assert history.get_verdict_summary(other) == expected


@pytest.mark.parametrize(("has_pull_request", "expected"), [(False, FLAKY), (True, "new unconfirmed")])
def test_version_branch_is_a_base_unless_it_is_a_pull_requests_own(history, has_pull_request, expected):
    history.add_job([], commit="first", branch="shop-1.2", pull=None)
    if has_pull_request:
        history.add_job([], commit="first", pull={"number": 99, "author": "ada", "fork": False})
    history.add_rerun(history.add_job([TIMEOUT_FAILURE], commit="second", branch="shop-1.2", pull=None))
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == expected

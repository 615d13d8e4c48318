"""The GitHub requests of large workloads, and the log archive that saves most of them."""

import re

import pytest
from sqlalchemy import func, select

from bot.db.models.runs import Job
from bot.db.models.tasks import Task
from bot.tasks.types import TaskType
from tests.support.maintenance import count_rows
from tests.support.samples import (
    ASSERTION_FAILURE,
    EXIT_CODE_LINE,
    KEY_ERROR_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)
from tests.support.workloads import (
    build_job_names,
    build_mass_failure_log,
    finish_jobs_in_turn,
    quarantine_flake_and_use_gate,
    upload_reports,
)

FAILED_LOG = build_pytest_log(ASSERTION_FAILURE)
ARCHIVE_ROUTE = r"/attempts/\d+/logs$"
JOB_LOG_ROUTE = r"/jobs/\d+/logs$"


def count_requests(repository, route):
    return sum(bool(re.search(route, request.path)) for request in repository.requests)


def start_matrix(bot, repository, job_names):
    pull_request = repository.open_pull_request()
    with bot.github.webhooks.drop_deliveries("check_run", "workflow_job"):  # The bot ignores a job's start.
        run = pull_request.start_run(job_names)
    bot.wait_until_idle()
    repository.requests.clear()
    return pull_request, run


def finish_without_job_events(bot, run, logs):
    with bot.github.webhooks.drop_deliveries("check_run", "workflow_job"):
        run.finish_attempt(failed=logs)


def test_failed_256_job_matrix_with_reports_costs_at_most_60_requests(bot, repository):
    pull_request, run = start_matrix(bot, repository, build_job_names(256))
    logs = upload_reports(run, FAILED_LOG)
    for job_name in run.running_job_names[:8]:
        run.finish_job(job_name, "failure", log=logs.pop(job_name))
        bot.wait_until_idle()
    finish_without_job_events(bot, run, logs)
    assert TOTAL_TEST in bot.get_sticky_comment(pull_request)
    assert count_rows(bot, Job, Job.failure_count == 1, Job.complete) == 256
    assert len(repository.requests) <= 60


def test_build_error_in_every_job_needs_no_annotations(bot, repository):
    _, run = start_matrix(bot, repository, build_job_names(8))
    finish_without_job_events(bot, run, dict.fromkeys(run.jobs, f"make: *** [all] Error 2\n{EXIT_CODE_LINE}"))
    bot.wait_until_idle()
    assert count_rows(bot, Job, Job.recorded) == 8
    assert count_requests(repository, "/actions/|/annotations") <= 3


def test_fail_fast_cancellations_need_no_annotations_but_later_timeout_does(bot, repository):
    pull_request, run = start_matrix(bot, repository, ["slow", "test", *build_job_names(8)])
    with bot.github.webhooks.drop_deliveries("workflow_job"):
        run.finish_job("test", "failure", log=FAILED_LOG)
        run.finish_job("slow", "timeout", seconds=600)
        for job_name in run.running_job_names:
            run.finish_job(job_name, "fail-fast")
        run.finish_attempt()
    assert all(text in bot.get_sticky_comment(pull_request) for text in (TOTAL_TEST, "maximum execution time"))
    assert count_rows(bot, Job, Job.recorded, Job.conclusion == "cancelled") == 8
    assert count_requests(repository, "/annotations") == 1


def test_only_first_failed_jobs_are_fetched_before_run_ends(bot, repository):
    job_names = build_job_names(12)
    pull_request, run = start_matrix(bot, repository, job_names)
    for job_name in job_names[:-1]:
        run.finish_job(job_name, "failure", log=FAILED_LOG)
        assert TOTAL_TEST in bot.get_sticky_comment(pull_request)
    run.finish_attempt(failed={job_names[-1]: build_pytest_log(KEY_ERROR_FAILURE)})
    assert "KeyError" in bot.get_sticky_comment(pull_request)
    assert (count_requests(repository, JOB_LOG_ROUTE), count_requests(repository, ARCHIVE_ROUTE)) == (5, 1)


def test_deferred_jobs_of_long_run_are_fetched_at_next_poll(bot, repository, advance_clock):
    _, run = start_matrix(bot, repository, build_job_names(8))
    for job_name in run.running_job_names[:7]:
        run.finish_job(job_name, "failure", log=FAILED_LOG)
        bot.wait_until_idle()
    assert count_rows(bot, Job, Job.recorded) == 5
    advance_clock(minutes=31)
    bot.wait_until_idle()
    assert count_rows(bot, Job, Job.recorded) == 7


def test_pull_request_with_10_failed_jobs_costs_at_most_5_requests_for_its_comment(bot, repository):
    pull_request, run = start_matrix(bot, repository, build_job_names(10))
    finish_without_job_events(bot, run, dict.fromkeys(run.jobs, FAILED_LOG))
    assert TOTAL_TEST in bot.get_sticky_comment(pull_request)
    assert count_requests(repository, "/actions/") == 2
    assert count_requests(repository, "/comments") <= 3


@pytest.mark.parametrize("is_pull_request", [False, True])
def test_passing_push_with_gate_and_quarantine_costs_at_most_3_requests(bot, repository, is_pull_request):
    job_names = ["test", *build_job_names(19)]
    quarantine_flake_and_use_gate(bot, repository)
    repository.requests.clear()
    subject = repository.open_pull_request() if is_pull_request else repository.push_commit({"a": "b"})
    bot.wait_until_idle()  # A run that is processed before its pull request costs a look-up.
    finish_jobs_in_turn(bot, subject.start_run(job_names))
    assert count_rows(bot, Job, ~Job.recorded) == 0
    assert count_requests(repository, ARCHIVE_ROUTE) == 1
    assert len(bot.list_requests(repository)) <= 3


@pytest.mark.parametrize("status", [404, 502])
def test_job_logs_are_fetched_individually_without_archive(bot, github, repository, status):
    pull_request, run = start_matrix(bot, repository, build_job_names(7))
    github.error_injector.inject_error(ARCHIVE_ROUTE, status, times=9)
    finish_without_job_events(bot, run, dict.fromkeys(run.jobs, FAILED_LOG))
    assert TOTAL_TEST in bot.get_sticky_comment(pull_request)
    assert count_rows(bot, Job, Job.failure_count == 1) == count_requests(repository, JOB_LOG_ROUTE) == 7


def test_job_without_log_does_not_get_log_of_job_with_same_file_name(bot, repository):
    create_known_flake(repository)
    _, run = start_matrix(bot, repository, ["a/b", "ab", *build_job_names(6)])
    with bot.github.webhooks.drop_deliveries("workflow_job"):
        run.finish_job("ab", "failure", log=FAILED_LOG).log_deleted = True
        run.finish_attempt(failed=dict.fromkeys(run.running_job_names, build_pytest_log(TIMEOUT_FAILURE)))
    bot.wait_until_idle()
    assert count_requests(repository, ARCHIVE_ROUTE) == 1
    assert count_rows(bot, Job, Job.name == "ab", Job.failure_count == 0) == 1
    assert count_rows(bot, Job, Job.name == "a/b", Job.failure_count == 1) == 1


def test_needed_reports_are_downloaded_and_one_error_delays_no_other_job(bot, github, repository):
    pull_request, run = start_matrix(bot, repository, build_job_names(7))
    github.error_injector.inject_error("/artifacts/.*/zip$")
    finish_without_job_events(bot, run, upload_reports(run, EXIT_CODE_LINE))
    assert "test_total" in bot.get_sticky_comment(pull_request)
    assert count_rows(bot, Job, Job.tested, Job.attempt == 1) == 7
    assert (count_requests(repository, "/zip$"), count_requests(repository, "/artifacts$")) == (8, 2)


def test_failures_of_broken_base_do_not_update_other_pull_requests(bot, repository):
    log = build_mass_failure_log(3)
    push_passing_commits(repository, 2)
    for _ in range(2):
        repository.push_commit({"CHANGES.md": str(len(repository.commits))}).run_workflow(failed={"test": log})
    first, second = repository.open_pull_request(), repository.open_pull_request()
    first.run_workflow(failed={"test": log})
    comment = bot.get_sticky_comment(first)
    last_enqueued = select(func.max(Task.received_at)).filter_by(task_type=TaskType.FAILURE_GROUP)
    last_enqueued_at = bot.run_query(lambda session: session.scalar(last_enqueued))

    second.run_workflow(failed={"test": log})

    assert bot.get_sticky_comment(second).splitlines()[1].split("`")[0] == comment.splitlines()[1].split("`")[0]
    assert bot.run_query(lambda session: session.scalar(last_enqueued)) == last_enqueued_at
    push_passing_commits(repository, 1)
    assert all("pdate" in bot.get_sticky_comment(pull_request) for pull_request in (first, second))
    assert bot.get_sticky_comment(first) != comment


def test_review_of_failure_on_many_pull_requests_is_delayed(bot, repository, advance_clock):
    def count_pending_reviews():
        bot.wait_until_idle()
        return count_rows(bot, Task, Task.task_type == TaskType.FAILURE_GROUP, Task.due_at.is_not(None))

    for index in range(6):
        pull_request = repository.open_pull_request()
        pull_request.run_workflow(failed={"test": FAILED_LOG})
        assert TOTAL_TEST in bot.get_sticky_comment(pull_request)
        assert count_pending_reviews() == (index == 5)
    advance_clock(seconds=61)
    assert count_pending_reviews() == 0

"""Which of two jobs named `test` a partial re-run replaces."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.db.models.runs import Job, Run
from bot.history.reruns import mark_replaced_jobs

START = datetime(2027, 1, 1, tzinfo=UTC)


def add_job(run, attempt, conclusion, minute):
    return Job(
        run=run, name="test", attempt=attempt, conclusion=conclusion, finished_at=START + timedelta(minutes=minute)
    )


def create_run(*conclusions, conclusion="failure"):
    """Return a run whose second attempt passed one job, and the jobs of its first attempt."""
    run = Run(provider="actions", attempt=2, conclusion=conclusion)
    jobs = [add_job(run, 1, job_conclusion, minute) for minute, job_conclusion in enumerate(conclusions)]
    add_job(run, 2, "success", 10)
    return run, jobs


@pytest.mark.parametrize("conclusions", [("failure", "success"), ("failure", "failure"), ("success", "cancelled")])
@pytest.mark.parametrize("index", [0, 1])
def test_only_the_carried_over_job_stays(conclusions, index):
    run, jobs = create_run(*conclusions)
    assert run.latest_jobs == run.jobs
    assert mark_replaced_jobs(run, 2, [jobs[index]]) == run.jobs[-1:]
    assert run.latest_jobs == [jobs[index], run.jobs[-1]]


def test_failures_that_cannot_be_told_apart_both_stay():
    run, jobs = create_run("failure", "failure")
    jobs[1].finished_at = jobs[0].finished_at
    mark_replaced_jobs(run, 2, jobs[:1])
    assert run.latest_jobs == run.jobs


@pytest.mark.parametrize(("conclusion", "has_failure"), [("failure", True), ("success", False)])
def test_failure_stays_if_github_omits_the_other_job_unless_the_run_passed(conclusion, has_failure):
    run, _ = create_run("failure", "success", conclusion=conclusion)
    mark_replaced_jobs(run, 2, [])
    assert bool(run.failed_jobs) is has_failure


def test_failure_that_the_workflow_tolerates_stays_in_a_passed_run():
    run, jobs = create_run("failure", "success", conclusion="success")
    mark_replaced_jobs(run, 2, jobs[:1])
    assert run.failed_jobs == jobs[:1]

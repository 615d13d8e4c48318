import io
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
import requests
import time_machine

from bot.fakes.github.protocol import ApiError


def shift_clock_by_days(days):
    return time_machine.travel(datetime.now(UTC) + timedelta(days=days))


@pytest.mark.parametrize(("fork", "numbers"), [(False, [1]), (True, [])])
def test_only_fork_run_lists_no_pull_request(repository, remote_repository, fork, numbers):
    pull = repository.open_pull_request(fork=fork)
    run = remote_repository.get_workflow_run(pull.run_workflow().id)
    assert [linked.number for linked in run.pull_requests] == numbers
    assert (
        remote_repository.get_pulls(head=f"{run.head_repository.owner.login}:{run.head_branch}")[0].head.sha
        == run.head_sha
    )


def test_partial_rerun_carries_over_passed_jobs(repository, remote_repository):
    run = repository.head.run_workflow(failed={"test": "boom"}, passed=["lint"])
    _, old_lint = remote_repository.get_workflow_run(run.id).jobs()

    assert remote_repository.get_workflow_run(run.id).rerun_failed_jobs()

    second = remote_repository.get_workflow_run(run.id)
    test, lint = second.jobs()
    assert (second.run_attempt, test.status, lint.conclusion) == (2, "in_progress", "success")
    assert lint.id != old_lint.id
    assert lint.started_at == old_lint.started_at < second.run_started_at <= test.started_at


def test_rerun_errors_have_github_messages(repository, http_session):
    run = repository.head.run_workflow(failed={"test": "boom"})
    old_job = run.jobs["test"]
    run.rerun_failed_jobs()
    assert "already running" in http_session.post(f"{run.url}/rerun").text
    run.finish_attempt()
    assert "current attempt" in http_session.post(f"{repository.url}/actions/jobs/{old_job.id}/rerun").text
    assert "cannot be retried" in http_session.post(f"{run.url}/rerun-failed-jobs").text
    with shift_clock_by_days(31), pytest.raises(ApiError, match="over a month ago"):
        run.rerun_all_jobs()


def test_log_is_served_from_storage_after_job_finishes(repository, remote_repository, http_session):
    run = repository.head.start_run()
    job = remote_repository.get_workflow_run(run.id).jobs()[0]
    assert "BlobNotFound" in requests.get(job.logs_url()).text

    run.finish_job("test", "failure", log=("x" * 999 + "\n") * 3000)

    log = requests.get(job.logs_url()).content.decode()
    assert log.startswith(f"\ufeff{job.started_at:%Y-%m-%dT%H:%M:%S}.0000000Z xxx")
    assert (log.count("\ufeff"), log.count("Z x")) == (2, 3000)
    assert http_session.get(job.logs_url()).status_code == 401
    run.jobs["test"].log_deleted = True
    assert http_session.get(f"{job.url}/logs").status_code == 410


def test_log_archive_has_github_file_names(repository, http_session):
    run = repository.head.start_run(["ci / test: unit", "x" * 89 + " long", "skipped"])
    run.finish_job("skipped", "skipped")
    assert http_session.get(f"{run.url}/attempts/1/logs").status_code == 404
    run.finish_attempt(failed={"ci / test: unit": "boom"})
    archive = zipfile.ZipFile(io.BytesIO(http_session.get(f"{run.url}/attempts/1/logs").content))
    assert [name for name in archive.namelist() if "/" not in name] == ["0_ci  test unit.txt", f"1_{'x' * 89}.txt"]
    assert archive.read("0_ci  test unit.txt") == run.jobs["ci / test: unit"].log


def test_timeout_is_cancellation_with_annotation(repository, remote_repository):
    run = repository.head.start_run(steps=["Build", "Test", "Package"])
    run.finish_job("test", "timeout")
    job = remote_repository.get_workflow_run(run.id).jobs()[0]
    assert [step.conclusion for step in job.steps] == ["success", "cancelled", "skipped"]
    assert "exceeded the maximum execution time" in remote_repository.get_check_run(job.id).get_annotations()[0].message


def test_only_full_rerun_deletes_artifacts(repository, remote_repository, http_session):
    run = repository.head.run_workflow(failed={"test": "boom"})
    run.upload_artifact("reports", {"junit.xml": "<a/>"})
    run.rerun_failed_jobs().finish_attempt()
    (artifact,) = remote_repository.get_workflow_run(run.id).get_artifacts()
    assert (
        zipfile.ZipFile(io.BytesIO(http_session.get(artifact.archive_download_url).content)).read("junit.xml")
        == b"<a/>"
    )
    run.rerun_all_jobs()
    assert not list(remote_repository.get_workflow_run(run.id).get_artifacts())


def test_runs_are_filtered_and_paged_newest_first(repository, remote_repository):
    with shift_clock_by_days(-40):
        old = repository.head.run_workflow()
    recent = [repository.head.run_workflow(failed={"test": "boom"}).id for _ in range(35)]
    month_ago = datetime.now(UTC) - timedelta(days=30)
    assert [run.id for run in remote_repository.get_workflow_runs(created=f">={month_ago:%Y-%m-%d}")] == recent[::-1]
    assert [run.id for run in remote_repository.get_workflow_runs(status="success", branch="main")] == [old.id]

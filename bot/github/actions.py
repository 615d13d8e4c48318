"""Workflow runs, their jobs and their logs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from bot.github.commits import format_timestamp
from bot.github.connection import PAGE_SIZE, GitHubConnection
from bot.github.log_archive import LogArchive, open_log_archive
from bot.github.payloads import Artifact, WorkflowJob, WorkflowRun


class ActionsApi:
    def __init__(self, api: GitHubConnection, root: str) -> None:
        self._api, self._repository, self._root = api, root, f"{root}/actions"
        self._log_archive: LogArchive | None = None
        self._cached_lists: dict[str, list[Any]] | None = None  # By path. None outside of `use_log_archive`.

    @property
    def is_rate_limit_low(self) -> bool:
        return self._api.is_rate_limit_low

    @contextmanager
    def use_log_archive(self, run_id: int, attempt: int, job_names_by_id: Mapping[int, str]) -> Iterator[LogArchive]:
        """Download the logs of a finished attempt, whose jobs are `job_names_by_id`, with one request.

        In the block, `download_log` reads from the archive, and each list of jobs or artifacts is fetched only once.
        """
        with open_log_archive(self._api.download_file(f"{self._root}/runs/{run_id}/attempts/{attempt}/logs")) as file:
            self._log_archive, self._cached_lists = LogArchive(file, job_names_by_id), {}
            try:
                yield self._log_archive
            finally:
                self._log_archive = self._cached_lists = None

    def fetch_run(self, run_id: int) -> WorkflowRun:
        return WorkflowRun.model_validate(self._api.get(f"{self._root}/runs/{run_id}"))

    def fetch_commit_runs(self, commit: str) -> list[WorkflowRun]:
        runs = self._api.fetch_all_pages(f"{self._root}/runs", "workflow_runs", head_sha=commit)
        return [WorkflowRun.model_validate(run) for run in runs]

    def fetch_runs_between(self, start: datetime, end: datetime) -> list[WorkflowRun]:
        """Fetch the newest page of the runs created from `start` to `end`."""
        period = f"{format_timestamp(start)}..{format_timestamp(end)}"
        page = self._api.get(f"{self._root}/runs", created=period, per_page=PAGE_SIZE, exclude_pull_requests="true")
        return [WorkflowRun.model_validate(run) for run in page["workflow_runs"]]

    def fetch_jobs(self, run_id: int, attempt: int) -> list[WorkflowJob]:
        jobs = self._fetch_list(f"{self._root}/runs/{run_id}/attempts/{attempt}/jobs", "jobs")
        return [WorkflowJob.model_validate(job) for job in jobs]

    def fetch_job(self, job_id: int) -> WorkflowJob:
        return WorkflowJob.model_validate(self._api.get(f"{self._root}/jobs/{job_id}"))

    def download_log(self, job_id: int) -> Iterator[bytes]:
        if self._log_archive and job_id in self._log_archive:
            return self._log_archive.read_log(job_id)
        return self._api.download_file(f"{self._root}/jobs/{job_id}/logs")

    def fetch_annotations(self, job_id: int) -> list[str]:
        check_run = self._api.get(f"{self._root}/jobs/{job_id}")["check_run_url"].rpartition("/")[2]
        annotations = self._api.get(f"{self._repository}/check-runs/{check_run}/annotations", per_page=PAGE_SIZE)
        return [annotation["message"] or "" for annotation in annotations]

    def fetch_artifacts(self, run_id: int) -> list[Artifact]:
        items = self._fetch_list(f"{self._root}/runs/{run_id}/artifacts", "artifacts")
        return [Artifact.model_validate(item) for item in items if not item["expired"]]

    def download_artifact(self, artifact_id: int) -> Iterator[bytes]:
        return self._api.download_file(f"{self._root}/artifacts/{artifact_id}/zip")

    def rerun_job(self, job_id: int) -> None:
        self._api.post(f"{self._root}/jobs/{job_id}/rerun")

    def rerun_failed_jobs(self, run_id: int) -> None:
        self._api.post(f"{self._root}/runs/{run_id}/rerun-failed-jobs")

    def _fetch_list(self, path: str, key: str) -> list[Any]:
        cached_lists = {} if self._cached_lists is None else self._cached_lists
        if path not in cached_lists:
            cached_lists[path] = list(self._api.fetch_all_pages(path, key))
        return cached_lists[path]

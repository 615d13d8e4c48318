"""The GitHub Actions provider, and the conversion of its payloads to domain values."""

import re
from contextlib import suppress

from bot.ci.artifacts import merge_artifact_reports
from bot.ci.log_markers import LogMarkers
from bot.ci.log_steps import omit_steps
from bot.ci.provider import InfrastructurePatterns, OutputPendingError, RerunRefusedError, RerunScope
from bot.domain.ci import (
    ACTIONS_PROVIDER_NAME,
    MERGE_QUEUE_BRANCH_PATTERN,
    TRIGGERS_BY_EVENT,
    UNFINISHED_STEP_SUFFIX,
    JobInfo,
    JobReference,
    RunInfo,
    RunReference,
    Trigger,
)
from bot.domain.failure import ParseResult
from bot.github.errors import GitHubClientError, GitHubNotFoundError
from bot.github.payloads import WorkflowJob, WorkflowRun
from bot.github.repository import RepositoryApi
from bot.parsing.logs import parse_log

RUNNER_ERROR_PATTERN = re.compile("exceeded the maximum execution time|lost communication with the server")


class ActionsProvider:
    name = ACTIONS_PROVIDER_NAME
    rerun_scope = RerunScope.FAILED_JOBS

    def __init__(self, github: RepositoryApi) -> None:
        self._github = github

    def fetch_run(self, external_id: str) -> RunInfo:
        return build_run_info(self._github.actions.fetch_run(int(external_id)))

    def fetch_jobs(self, run_external_id: str, attempt: int) -> tuple[list[JobInfo], list[JobInfo]]:
        """Fetch the finished jobs of `attempt`: those that ran in it, and those that it only carried over."""
        jobs = self._github.actions.fetch_jobs(int(run_external_id), attempt)
        executed = [job_info for job in jobs if (job_info := build_job_info(job))]
        return executed, [job_info for job in jobs if _is_carried_over(job) and (job_info := _convert_job(job))]

    def fetch_job_output(self, job: JobReference, custom_patterns: InfrastructurePatterns) -> ParseResult:
        if job.conclusion == "cancelled":
            return self._fetch_runner_error(job) or ParseResult()
        api, markers = self._github.actions, LogMarkers()
        try:
            chunks = markers.scan_chunks(api.download_log(int(job.external_id)))
            chunks = omit_steps(chunks, job.omitted_step_titles) if job.omitted_step_titles else chunks
            log = parse_log(chunks, custom_patterns, has_failed=job.failed)
        except GitHubNotFoundError:
            if job.failed and (runner_error := self._fetch_runner_error(job)):
                return runner_error
            raise OutputPendingError("GitHub has no log of it") from None
        if not job.failed:
            return log
        # A job that failed with an exit code, as a build error does, needs no annotation to explain it.
        has_step_error = markers.has_exit_code and job.conclusion == "failure"
        is_explained = log.complete or has_step_error or any(failure.test for failure in log.failures)
        if not is_explained and (runner_error := self._fetch_runner_error(job)):
            return runner_error
        return merge_artifact_reports(api, job, log, markers.uploaded_artifact_names)

    def rerun_jobs(self, run: RunReference, job: JobReference | None = None) -> None:
        try:
            if self.fetch_run(run.external_id).attempt != run.attempt:
                return
            if job:
                self._github.actions.rerun_job(self._fetch_current_job_id(run, job))
            else:
                self._github.actions.rerun_failed_jobs(int(run.external_id))
        except GitHubClientError as error:
            raise RerunRefusedError(str(error)) from None

    def _fetch_runner_error(self, job: JobReference) -> ParseResult | None:
        """Return the job's timeout or lost runner, which only an annotation reports."""
        with suppress(GitHubNotFoundError):
            for annotation in self._github.actions.fetch_annotations(int(job.external_id)):
                if RUNNER_ERROR_PATTERN.search(annotation):
                    return parse_log([f"##[error]{annotation}\n".encode()])
        return None

    def _fetch_current_job_id(self, run: RunReference, job: JobReference) -> int:
        """Return the id of `job` in the current attempt, which differs if the job was carried over into it."""
        is_carried_over = job.run.attempt < run.attempt
        current_jobs = self._github.actions.fetch_jobs(int(run.external_id), run.attempt) if is_carried_over else []
        namesakes = [current for current in current_jobs if current.name == job.name]
        namesakes.sort(key=lambda current: (current.completed_at != job.finished_at, current.conclusion == "success"))
        return namesakes[0].id if namesakes else int(job.external_id)


def build_run_info(run: WorkflowRun) -> RunInfo:
    # The merge queue pushes its branch, so a workflow with `on: push` tests the merge group too.
    queue_match = (
        MERGE_QUEUE_BRANCH_PATTERN.fullmatch(run.head_branch) if run.event in ("merge_group", "push") else None
    )
    trigger = Trigger.MERGE_QUEUE if queue_match else TRIGGERS_BY_EVENT.get(run.event, Trigger.OTHER)
    return RunInfo(
        provider=ACTIONS_PROVIDER_NAME,
        external_id=str(run.id),
        workflow=run.path.partition("@")[0].rpartition("/")[2] or run.name,  # `run-name:` makes the name vary
        event=run.event,
        trigger=trigger,
        commit=run.head_sha,
        # Each run of a pull request tests a merge with the base as it then stood; only its re-runs reuse that merge.
        tested_revision=f"{run.head_sha}+{run.id}" if trigger == Trigger.PULL_REQUEST else run.head_sha,
        branch=run.head_branch,
        author=run.actor.login,
        attempt=run.run_attempt,
        conclusion=(run.conclusion or "stale") if run.status == "completed" else None,
        url=run.html_url,
        created_at=run.created_at,
        head_owner=run.head_owner,
        head_repository_id=run.head_repository_id,
        pull_number=int(queue_match["number"]) if queue_match else None,
        base_commit=queue_match["base"] if queue_match else None,
        tree_id=run.tree_id,
    )


def build_job_info(job: WorkflowJob) -> JobInfo | None:
    """Convert `job`, or return None if it is unfinished or a re-run only carried it over."""
    return None if _is_carried_over(job) else _convert_job(job)


def _is_carried_over(job: WorkflowJob) -> bool:
    """Return whether `job` has the new `created_at` of a re-run, which is later than its start and its end."""
    has_ended = job.completed_at is not None and job.completed_at <= job.created_at
    return job.run_attempt > 1 and job.started_at < job.created_at and has_ended


def _convert_job(job: WorkflowJob) -> JobInfo | None:
    if not job.conclusion or not job.completed_at:
        return None
    return JobInfo(
        external_id=str(job.id),
        name=job.name,
        attempt=job.run_attempt,
        conclusion=job.conclusion,
        url=job.html_url,
        finished_at=job.completed_at,
        duration_seconds=max(0, int((job.completed_at - job.started_at).total_seconds())),
        failed_step_count=sum(step.conclusion == "failure" for step in job.steps),
        skipped_steps=_list_skipped_steps(job),
        failed_step_names=[step.name for step in job.steps if step.conclusion == "failure"],
    )


def has_stale_steps(job: WorkflowJob) -> bool:
    """Return whether the steps of a completed `job` lag behind its conclusion, as they can in a webhook."""
    has_unfinished_step = any(step.conclusion is None for step in job.steps)
    return job.conclusion in ("success", "failure") and (has_unfinished_step or not job.steps)


def _list_skipped_steps(job: WorkflowJob) -> list[str]:
    """List the steps that were skipped and, unless `job` passed, those without a conclusion.

    The suffix makes an unfinished step block a waiver even if passing runs skip it, since it may have failed.
    """
    # An action's clean-up step is skipped after any failure, and tests nothing.
    cleanup_names = {f"Post {step.name}" for step in job.steps}
    skipped = [step.name for step in job.steps if step.conclusion == "skipped" and step.name not in cleanup_names]
    unfinished = [step.name + UNFINISHED_STEP_SUFFIX for step in job.steps if step.conclusion is None]
    return skipped if job.conclusion == "success" else skipped + unfinished

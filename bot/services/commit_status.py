"""The latest runs and jobs of one commit."""

from collections import defaultdict
from dataclasses import dataclass

from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job, Run
from bot.db.queries.runs import find_latest_pull_request_run, list_commit_runs
from bot.domain.ci import ACTIONS_PROVIDER_NAME, Trigger
from bot.policy.job_names import is_expansion_of
from bot.services.context import RepositoryContext


@dataclass(frozen=True)
class CommitState:
    commit: str
    runs: list[Run]  # The latest run of each workflow and event, and earlier ones that it does not replace.
    jobs: list[Job]  # The latest attempt of each job in `runs`, less those in `ignore-checks`.

    @property
    def failed_jobs(self) -> list[Job]:
        """The jobs with a failure of their own."""
        return [job for job in self.jobs if job.failed and not job.is_derived]

    @property
    def has_failures(self) -> bool:
        """Whether a job failed, or passed only through the gate."""
        return any(job.failed or job.gated for job in self.jobs)

    @property
    def unfinished_runs(self) -> list[Run]:
        """The runs that are in progress or await approval, or that have a job whose output is not parsed yet."""
        unparsed_run_ids = {job.run_id for job in self.jobs if not job.recorded and not job.output_error}
        return [
            run for run in self.runs if not run.is_finalized or run.is_awaiting_approval or run.id in unparsed_run_ids
        ]

    @property
    def is_in_merge_queue(self) -> bool:
        return any(run.trigger == Trigger.MERGE_QUEUE for run in self.runs)


def load_commit_state(context: RepositoryContext, commit: str) -> CommitState:
    """Load the latest run of each workflow on `commit`, with the latest attempt of each job."""
    runs = list_commit_runs(context.session, context.repository.id, commit)
    # A run that skipped every job, as one triggered by a label may, does not replace one that ran them.
    skipped_first = sorted(runs, key=lambda run: run.conclusion != "skipped")
    runs_by_workflow = defaultdict(list)
    for run in skipped_first:
        if run.trigger != Trigger.OTHER:
            runs_by_workflow[run.workflow, run.event].append(run)
    jobs_by_run: dict[Run, list[Job]] = {}
    for _, workflow_runs in sorted(runs_by_workflow.items()):
        jobs_by_run |= _select_current_jobs(workflow_runs)
    jobs = [job for jobs in jobs_by_run.values() for job in jobs if not context.settings.is_check_ignored(job.name)]
    return CommitState(commit, list(jobs_by_run), sorted(jobs, key=lambda job: (job.job_key, job.external_id)))


def load_pull_request_state(context: RepositoryContext, pull_request: PullRequest) -> CommitState:
    """Load the state of the head commit, or of its merge group if that has failed since the last push."""
    queue_run = find_latest_pull_request_run(
        context.session, pull_request.repository_id, pull_request.number, Trigger.MERGE_QUEUE
    )
    if queue_run and (not pull_request.pushed_at or queue_run.created_at > pull_request.pushed_at):
        queue_state = load_commit_state(context, queue_run.commit)
        if queue_state.has_failures:
            return queue_state
    return load_commit_state(context, pull_request.head_commit)


def _select_current_jobs(runs: list[Run]) -> dict[Run, list[Job]]:
    """Return the jobs of the last of `runs`, and the unresolved ones of earlier runs that all later runs skipped.

    A run that a label or an edit triggers often skips the tests, which says nothing about their earlier result.
    """
    *earlier_runs, last_run = runs
    jobs_by_run = {last_run: last_run.latest_jobs}
    later_jobs = jobs_by_run[last_run]
    if last_run.provider != ACTIONS_PROVIDER_NAME:  # A build overwrites the status of the one before it.
        return jobs_by_run
    for run in reversed(earlier_runs):
        executed_names = {job.name for job in later_jobs if job.conclusion != "skipped"}
        if not (skipped_names := {job.name for job in jobs_by_run[last_run]} - executed_names):
            break
        jobs = [
            job
            for job in run.latest_jobs
            if job.name not in executed_names and any(is_expansion_of(job.name, name) for name in skipped_names)
        ]
        if not run.is_finalized or any(map(_is_unresolved, jobs)):
            # An aggregate job passes in the later run because its needs were skipped.
            jobs_by_run[run] = [job for job in run.latest_jobs if job in jobs or job.is_derived]
        later_jobs = later_jobs + run.latest_jobs
    return jobs_by_run


def _is_unresolved(job: Job) -> bool:
    """Return whether `job` started and has no pass of its own."""
    return job.failed or job.gated or not job.recorded or (job.conclusion == "cancelled" and job.duration_seconds > 0)

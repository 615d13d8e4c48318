"""An Actions run: starting, finishing and re-running it."""

from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any, Self

from bot.fakes.github.artifacts import Artifact, build_zip
from bot.fakes.github.git import GitCommit
from bot.fakes.github.jobs import Attempt, Job
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import ApiError, get_current_time
from bot.fakes.github.run_base import RunBase

type LogsByJob = Mapping[str, str | bytes]
DEFAULT_STEPS = ("Set up job", "Check out", "Run tests")
FAILED_CONCLUSIONS = ("failure", "timed_out", "cancelled")
RERUN_WINDOW, MAX_RERUNS = timedelta(days=30), 50


class Run(RunBase):
    def __init__(self, commit: GitCommit, event: str, workflow: str, steps: Iterable[str] = DEFAULT_STEPS) -> None:
        super().__init__(commit, event, workflow, steps, number=len(commit.repo.get_index(Run)) + 1)
        self.attempts = [Attempt(self, 1, commit.author, self.created_at)]
        self.artifacts: list[Artifact] = []

    @property
    def latest_attempt(self) -> Attempt:
        return self.attempts[-1]

    @property
    def attempt(self) -> int:
        return self.latest_attempt.number

    @property
    def jobs(self) -> dict[str, Job]:
        return self.latest_attempt.jobs

    @property
    def running_job_names(self) -> list[str]:
        return [name for name, job in self.jobs.items() if not job.conclusion]

    def start_first_attempt(self, jobs: Iterable[str]) -> Self:
        self.repo.get_index(Run)[self.id] = self.commit.get_index(Run)[self.id] = self
        self._emit_webhook("requested", status="queued")
        self._emit_webhook("in_progress")
        for name in jobs:
            self.start_job(name)
        return self

    @atomic
    def start_job(self, name: str, *, reported_name: str | None = None) -> Job:
        """Add a job to the latest attempt. GitHub lists a job only after the jobs that it needs have finished.

        `reported_name` replaces `name` in the API and in webhooks, where several jobs may have the same one.
        """
        self.jobs[name] = Job(self.latest_attempt, reported_name or name).start_execution()
        return self.jobs[name]

    def finish_job(self, name: str, outcome: str = "success", **details: Any) -> Job:
        return self.jobs[name].record_outcome(outcome, **details)

    @atomic
    def finish_attempt(
        self, *, failed: LogsByJob | None = None, passed: LogsByJob | None = None, conclusion: str | None = None
    ) -> Self:
        """Finish the attempt. Jobs that are still running pass, unless they are named in `failed`."""
        for name, log in (failed or {}).items():
            self.finish_job(name, "failure", log=log)
        for name in self.running_job_names:
            self.finish_job(name, log=(passed or {}).get(name, ""))
        self.latest_attempt.conclusion = conclusion or self._compute_conclusion()
        self._emit_webhook("completed")
        return self

    @atomic
    def upload_artifact(self, name: str, content: Mapping[str, str | bytes] | bytes) -> Artifact:
        """Upload an artifact. A mapping is zipped; bytes are stored unchanged, like an upload with `archive: false`."""
        data = content if isinstance(content, bytes) else build_zip(content)
        artifact = Artifact(self, name, data, max(get_current_time(), self.latest_attempt.started_at))
        self.artifacts.append(artifact)
        self.repo.get_index(Artifact)[artifact.id] = artifact
        return artifact

    @atomic
    def rerun_all_jobs(self, by: str = "owner") -> Self:
        self._start_attempt(self.jobs, by)
        while self.artifacts:
            del self.repo.get_index(Artifact)[self.artifacts.pop().id]
        return self

    @atomic
    def rerun_failed_jobs(self, by: str = "owner") -> Self:
        failed_names = [name for name, job in self.jobs.items() if job.conclusion in FAILED_CONCLUSIONS]
        return self._start_attempt(failed_names, by)

    @atomic
    def rerun_job(self, name: str, by: str = "owner") -> Self:
        return self._start_attempt([name], by)

    def _compute_conclusion(self) -> str:
        conclusions = {job.conclusion for job in self.jobs.values()}
        default = "success" if conclusions else "startup_failure"
        return next((conclusion for conclusion in FAILED_CONCLUSIONS if conclusion in conclusions), default)

    def _start_attempt(self, names: Collection[str], by: str) -> Self:
        self._validate_rerun(names)
        previous = self.latest_attempt
        started_at = max(get_current_time(), previous.updated_at, previous.started_at + timedelta(seconds=1))
        self.attempts.append(Attempt(self, previous.number + 1, by, started_at))
        self._emit_webhook("in_progress")
        for name, job in previous.jobs.items():
            new_job = Job(self.latest_attempt, job.name)
            self.jobs[name] = new_job.start_execution() if name in names else new_job.copy_result(job)
        return self

    def _validate_rerun(self, names: Collection[str]) -> None:
        if not self.latest_attempt.conclusion:
            raise ApiError(403, "This workflow is already running")
        if get_current_time() > self.created_at + RERUN_WINDOW:
            raise ApiError(403, "Unable to retry this workflow run because it was created over a month ago")
        if not names or self.attempt > MAX_RERUNS:
            raise ApiError(403, "This workflow run cannot be retried")

    def _emit_webhook(self, action: str, **overrides: str) -> None:
        run = self.latest_attempt.as_json() | overrides
        workflow = {"id": run["workflow_id"], "name": self.workflow, "path": run["path"]}
        self.repo.emit_webhook(
            "workflow_run", self.latest_attempt.actor, action=action, workflow_run=run, workflow=workflow
        )

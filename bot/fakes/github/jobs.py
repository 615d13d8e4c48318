"""The attempts of an Actions run and their jobs. A job shares its id with its check run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from bot.fakes.github.accounts import ACTIONS_APP_SLUG, build_user_json
from bot.fakes.github.artifacts import RETENTION_PERIOD, build_zip
from bot.fakes.github.checks import CheckRun
from bot.fakes.github.locking import atomic
from bot.fakes.github.logs import format_actions_log, format_archived_job_name
from bot.fakes.github.protocol import Json, format_optional_timestamp, get_current_time, to_bytes
from bot.fakes.github.run_base import RunBase

# Outcomes that only an annotation distinguishes from a plain failure or cancellation.
RUNNER_ERRORS = frozendict(
    {
        "timeout": ("cancelled", "The job has exceeded the maximum execution time of 6h0m0s"),
        "fail-fast": ("cancelled", 'The strategy configuration was canceled because "test" failed'),
        "by-hand": ("cancelled", "The run was canceled by @owner."),
        "runner-lost": ("failure", "The hosted runner lost communication with the server."),
    }
)


@dataclass(eq=False)
class Attempt:
    run: RunBase = field(repr=False)
    number: int
    actor: str
    started_at: datetime
    jobs: dict[str, Job] = field(default_factory=dict)
    conclusion: str | None = None

    @property
    def status(self) -> str:
        return "completed" if self.conclusion else "in_progress"

    @property
    def updated_at(self) -> datetime:
        return max([self.started_at, *(job.completed_at for job in self.jobs.values() if job.completed_at)])

    def build_log_archive(self) -> bytes:
        """Return the zip of the logs of the jobs that ran in this attempt, under GitHub's file names."""
        jobs = (job for job in self.jobs.values() if job.started_at >= self.started_at and not job.is_log_expired)
        files: dict[str, str | bytes] = {}
        for ordinal, job in enumerate(jobs):
            if job.log is not None:
                name = format_archived_job_name(job.name)
                files |= {f"{ordinal}_{name}.txt": job.log, f"{name}/system.txt": "Waiting for a runner\n"}
        return build_zip(files)

    def as_json(self) -> Json:
        return self.run.as_common_json() | {
            "run_attempt": self.number,
            "status": self.status,
            "conclusion": self.conclusion,
            "triggering_actor": build_user_json(self.actor),
            "run_started_at": format_optional_timestamp(self.started_at),
            "updated_at": format_optional_timestamp(self.updated_at),
        }


class Job:
    def __init__(self, attempt: Attempt, name: str) -> None:
        self.attempt, self.run, self.name = attempt, attempt.run, name
        self.check = CheckRun(self.run.commit, ACTIONS_APP_SLUG, self.run.suite_id)
        self.id = self.check.id
        self.status, self.labels = "queued", ["ubuntu-latest"]
        self.conclusion: str | None = None
        self.started_at = attempt.started_at
        self.completed_at: datetime | None = None
        self.steps: dict[str, str | None] = {}
        self.log: bytes | None = None
        self.log_deleted = False
        self.run.repo.get_index(Job)[self.id] = self

    def __repr__(self) -> str:
        return f"<job {self.name!r} {self.conclusion or self.status}>"

    @property
    def html_url(self) -> str:
        return f"{self.run.html_url}/job/{self.id}"

    @property
    def is_log_expired(self) -> bool:
        return self.log_deleted or get_current_time() > self.started_at + RETENTION_PERIOD

    def start_execution(self) -> Self:
        self._create_check_run()
        self._emit_webhook()
        self.status = self.check.status = "in_progress"
        self.steps = dict.fromkeys(self.run.steps)
        self._emit_webhook()
        return self

    def copy_result(self, previous: Job) -> Self:
        """Copy the result of a job that a partial re-run carries over."""
        self.started_at, self.completed_at = previous.started_at, previous.completed_at
        self.conclusion = previous.conclusion
        self.steps, self.labels, self.log = previous.steps, previous.labels, previous.log
        self._create_check_run()
        self.check.annotations = list(previous.check.annotations)
        self._mark_completed()
        return self

    @atomic
    def record_outcome(
        self,
        outcome: str = "success",
        *,
        log: str | bytes | None = "",
        steps: Mapping[str, str] | None = None,
        annotations: Iterable[str] = (),
        seconds: int = 0,
    ) -> Self:
        """Finish the job with `outcome`, which is a conclusion or a key of `RUNNER_ERRORS`.

        With `log=None`, downloading the log returns 404. `steps` maps step names to conclusions.
        """
        if self.conclusion:
            raise ValueError(f"{self} has finished already")
        self.conclusion, runner_message = RUNNER_ERRORS.get(outcome, (outcome, None))
        self.completed_at = max(get_current_time(), self.started_at + timedelta(seconds=seconds))
        self.steps = dict(steps or self._build_step_conclusions(self.conclusion))
        self.log = None if log is None or outcome == "skipped" else format_actions_log(to_bytes(log), self.started_at)
        messages = (
            [runner_message]
            if runner_message
            else ["Process completed with exit code 1."]
            if outcome == "failure"
            else []
        )
        self.check.annotations += map(_build_annotation_json, [*annotations, *messages])
        self._mark_completed()
        return self

    def as_json(self) -> Json:
        run = self.run
        return {
            "id": self.id,
            "run_id": run.id,
            "run_url": run.url,
            "run_attempt": self.attempt.number,
            "workflow_name": run.workflow,
            "head_sha": run.commit.sha,
            "head_branch": run.commit.branch,
            "url": f"{run.repo.url}/actions/jobs/{self.id}",
            "html_url": self.html_url,
            "check_run_url": f"{run.repo.url}/check-runs/{self.id}",
            "name": self.name,
            "status": self.status,
            "conclusion": self.conclusion,
            "created_at": format_optional_timestamp(self.attempt.started_at),
            "started_at": format_optional_timestamp(self.started_at),
            "completed_at": format_optional_timestamp(self.completed_at),
            "labels": list(self.labels),
            "runner_name": None if self.status == "queued" else "GitHub Actions 1",
            "steps": [self._build_step_json(number, name) for number, name in enumerate(self.steps, 1)],
        }

    def _build_step_conclusions(self, conclusion: str) -> dict[str, str]:
        """Give `conclusion` to the test step, or else the last step. Unless it passed, later steps are skipped."""
        names = [] if conclusion == "skipped" else self.run.steps
        deciding_index = next((index for index, name in enumerate(names) if "test" in name.lower()), len(names) - 1)
        later_conclusion = "success" if conclusion == "success" else "skipped"
        return dict(
            zip(names, ["success"] * deciding_index + [conclusion] + [later_conclusion] * len(names), strict=False)
        )

    def _build_step_json(self, number: int, name: str) -> Json:
        result = {"status": "completed" if self.steps[name] else "queued", "conclusion": self.steps[name]}
        times = {
            "started_at": format_optional_timestamp(self.started_at),
            "completed_at": format_optional_timestamp(self.completed_at),
        }
        return {"number": number, "name": name, **result, **times}

    def _create_check_run(self) -> None:
        self.check.record_creation(
            {"name": self.name, "details_url": self.html_url, "started_at": format_optional_timestamp(self.started_at)}
        )

    def _mark_completed(self) -> None:
        self.status = "completed"
        self.check.update_fields(conclusion=self.conclusion, completed_at=format_optional_timestamp(self.completed_at))
        self._emit_webhook()

    def _emit_webhook(self) -> None:
        self.run.repo.emit_webhook("workflow_job", self.attempt.actor, action=self.status, workflow_job=self.as_json())


def _build_annotation_json(message: str) -> Json:
    return {"path": ".github", "start_line": 1, "end_line": 1, "annotation_level": "failure", "message": message}

"""Provider-independent values that describe CI runs, jobs and builds."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

FAILED_CONCLUSIONS = ("failure", "timed_out")
UNSUCCESSFUL_CONCLUSIONS = (*FAILED_CONCLUSIONS, "cancelled")  # GitHub's "re-run failed jobs" covers these.
UNFINISHED_STEP_SUFFIX = " (unfinished)"  # Marks a step without a conclusion in `JobInfo.skipped_steps`.
SHARDED_KEY_SUFFIX = " [sharded]"  # Ends the job key that all shards of one suite share.
MERGE_QUEUE_BRANCH_PATTERN = re.compile(r"gh-readonly-queue/.+/pr-(?P<number>\d+)-(?P<base>[0-9a-f]+)")

ACTIONS_PROVIDER_NAME = "actions"
GENERATED_PROVIDER = "generated"  # The provider of the demo's runs, which imitate those of Actions.


class Trigger(StrEnum):
    PUSH = "push"  # A push or a schedule: the run tests the code of a branch.
    PULL_REQUEST = "pull"
    MERGE_QUEUE = "queue"
    OTHER = "other"  # The tested code is unknown, so the run is not evidence.


# Other events (workflow_run, issue_comment, a dispatch) name the default branch but may check out anything.
TRIGGERS_BY_EVENT = frozendict(
    push=Trigger.PUSH,
    schedule=Trigger.PUSH,
    pull_request=Trigger.PULL_REQUEST,
    pull_request_target=Trigger.PULL_REQUEST,
    merge_group=Trigger.MERGE_QUEUE,
)


@dataclass(frozen=True)
class RunInfo:
    """A run as its provider reports it."""

    provider: str
    external_id: str
    workflow: str
    event: str
    trigger: Trigger
    commit: str
    tested_revision: str
    branch: str  # The branch that contains the commit: a pull request's head branch, not its base.
    author: str
    attempt: int
    conclusion: str | None
    url: str
    created_at: datetime
    head_owner: str = ""
    head_repository_id: int | None = None
    pull_number: int | None = None
    base_commit: str | None = None
    tree_id: str | None = None


@dataclass(frozen=True)
class JobInfo:
    """A finished job as its provider reports it."""

    external_id: str
    name: str
    attempt: int
    conclusion: str
    url: str
    finished_at: datetime
    duration_seconds: int
    failed_step_count: int = 0
    skipped_steps: list[str] = field(default_factory=list)
    failed_step_names: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BuildInfo:
    """An external build as its provider's API describes it."""

    tested_revision: str
    branch: str  # Empty for a pull request.
    pull_number: int | None
    base_commit: str | None
    started_at: datetime
    jobs: list[JobInfo]  # Empty until the build has finished.


@dataclass(frozen=True)
class BuildReference:
    """An external build as its commit status, check run or upload reported it."""

    id: int
    name: str
    commit: str
    url: str
    attempt: int
    conclusion: str | None
    started_at: datetime
    reported_at: datetime
    check_run_id: int | None
    fetch_error: str | None  # Why the provider's API has not described the build.


@dataclass(frozen=True)
class RunReference:
    """One attempt of a stored run."""

    external_id: str
    attempt: int
    build: BuildReference | None  # None for GitHub Actions.

    def get_build(self) -> BuildReference:
        if not self.build:
            raise LookupError(f"attempt {self.attempt} of run {self.external_id} has no stored build")
        return self.build


@dataclass(frozen=True)
class JobReference:
    """A stored job."""

    run: RunReference
    external_id: str
    name: str
    conclusion: str
    finished_at: datetime
    duration_seconds: int
    omitted_step_titles: tuple[str, ...] = ()  # `fnmatch` patterns for the log headers of steps not to parse.

    @property
    def failed(self) -> bool:
        return self.conclusion in FAILED_CONCLUSIONS


@dataclass(frozen=True, slots=True)
class CommitSummary:
    commit: str
    subject: str


def build_job_key(workflow: str, job: str) -> str:
    """Return the key that identifies `job` across runs.

    The event suffix is removed, because a pipeline may report under different names for branches and pull requests.
    """
    pipeline = re.sub(r"(/(branch|push|pr|pr-head|pr-merge)| - (Branch|Pull Request))$", "", workflow)
    return f"{pipeline} / {pipeline if job == workflow else job}"


def is_sharded_key(job_key: str) -> bool:
    return job_key.endswith(SHARDED_KEY_SUFFIX)

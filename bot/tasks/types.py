"""Task types and priorities. Their values are stored, and appear in logs and metrics."""

from enum import IntEnum, StrEnum
from typing import Literal


class Priority(IntEnum):
    """The order in which due tasks are claimed, lowest value first."""

    COMMAND = -2
    PUBLISH = -1  # Results that are already parsed reach their pull request before more output is downloaded.
    LIVE = 0
    BULK = 1  # Work that comes in hundreds for one event, and must not delay other pull requests.
    BACKGROUND = 2

    @property
    def label(self) -> str:
        """The value of the `priority` label in metrics."""
        return {Priority.COMMAND: "command", Priority.BACKGROUND: "background"}.get(self, "live")


class TaskType(StrEnum):
    DELIVERY = "delivery"
    INSTALLATION = "installation"
    SETTINGS = "settings"
    RUN = "run"
    BUILD = "build"
    JOB = "job"
    FAILURE_GROUP = "fault"
    PULL_REQUEST = "pull"
    CHECK = "check"
    ISSUE = "issue"
    ISSUE_SYNC = "thread"
    QUARANTINE = "quarantine"
    COMMAND = "command"
    RETRY = "retry"
    STRESS = "stress"
    REPLY = "reply"
    IMPORT = "import"
    BACKFILL = "backfill"
    RECENT_RUNS = "recent_runs"
    OWNERS = "owners"
    REDACTION = "redaction"
    BASE_STATUS = "base_status"
    DIGEST = "digest"
    NOTIFICATION = "notification"
    REPOSITORY_MAINTENANCE = "upkeep"
    GLOBAL_MAINTENANCE = "housekeeping"

    @property
    def priority(self) -> Priority:
        if self in (
            TaskType.IMPORT,
            TaskType.BACKFILL,
            TaskType.RECENT_RUNS,
            TaskType.OWNERS,
            TaskType.REDACTION,
            TaskType.REPOSITORY_MAINTENANCE,
            TaskType.GLOBAL_MAINTENANCE,
        ):
            return Priority.BACKGROUND
        # A group's review may declare it a flake, so it must not wait behind the comment that classifies it.
        if self in (TaskType.FAILURE_GROUP, TaskType.PULL_REQUEST, TaskType.CHECK):
            return Priority.PUBLISH
        return Priority.COMMAND if self in (TaskType.COMMAND, TaskType.RETRY, TaskType.REPLY) else Priority.LIVE


# Task types by the type of their key. mypy checks `enqueue_task` and the handler table against these.
type RowTaskType = Literal[
    TaskType.RUN,
    TaskType.BASE_STATUS,
    TaskType.RETRY,
    TaskType.STRESS,
    TaskType.JOB,
    TaskType.FAILURE_GROUP,
    TaskType.QUARANTINE,
    TaskType.ISSUE,
]  # A row id.
type NumberTaskType = Literal[TaskType.PULL_REQUEST, TaskType.ISSUE_SYNC]  # The number of a pull request or an issue.
type CommitTaskType = Literal[TaskType.BUILD, TaskType.CHECK]  # A commit SHA.
type KeylessTaskType = Literal[
    TaskType.SETTINGS,
    TaskType.DIGEST,
    TaskType.IMPORT,
    TaskType.BACKFILL,
    TaskType.RECENT_RUNS,
    TaskType.OWNERS,
    TaskType.REDACTION,
    TaskType.REPOSITORY_MAINTENANCE,
]
type PayloadTaskType = Literal[TaskType.DELIVERY, TaskType.COMMAND, TaskType.REPLY]  # The key only deduplicates.

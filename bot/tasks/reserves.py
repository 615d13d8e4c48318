"""The order in which tasks stop using an installation's rate limit as it runs out."""

from bot.tasks.types import Priority, TaskType

BACKGROUND_RESERVE = 2 / 3
ISSUE_RESERVE = 1 / 4
INGESTION_RESERVE = 1 / 20
_RESERVES_BY_TASK_TYPE = frozendict(
    {
        TaskType.ISSUE: ISSUE_RESERVE,
        TaskType.DIGEST: ISSUE_RESERVE,
        TaskType.RUN: INGESTION_RESERVE,
        TaskType.JOB: INGESTION_RESERVE,
        TaskType.BUILD: INGESTION_RESERVE,
    }
)


def get_reserved_fraction(task_type: TaskType) -> float:
    """Return the fraction of the rate limit that `task_type` leaves unused: none for commands, checks and comments."""
    if task_type.priority == Priority.BACKGROUND:
        return BACKGROUND_RESERVE
    return _RESERVES_BY_TASK_TYPE.get(task_type, 0)

"""The active quarantines, and the queries that the waiver policy needs."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.orm import Session, joinedload

from bot import clock
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.quarantines import Quarantine, WaiverOverride
from bot.db.models.runs import Job, Retry, Run
from bot.domain.ci import Trigger

MAX_TRUSTED_OCCURRENCES = 50
MAX_MERGED_PULLS = 500

IS_ACTIVE = (Quarantine.repository_id == bindparam("repository_id")) & (Quarantine.ends_at > bindparam("now"))
_ACTIVE_OF_GROUP = select(Quarantine).where(IS_ACTIVE, Quarantine.failure_group_id == bindparam("group_id"))
_ACTIVE_WITH_ISSUES = (
    select(Quarantine).where(IS_ACTIVE).options(joinedload(Quarantine.failure_group).joinedload(FailureGroup.issue))
)


def select_active_quarantines(repository_id: int, since: datetime | None = None) -> Select[Quarantine]:
    return select(Quarantine).filter_by(repository_id=repository_id).where(Quarantine.ends_at > (since or clock.now()))


def find_active_quarantine(session: Session, failure_group: FailureGroup) -> Quarantine | None:
    parameters = {"repository_id": failure_group.repository_id, "now": clock.now(), "group_id": failure_group.id}
    return session.scalar(_ACTIVE_OF_GROUP, parameters)


def has_been_quarantined(session: Session, failure_group: FailureGroup) -> bool:
    return session.scalar(select(Quarantine.id).filter_by(failure_group_id=failure_group.id).limit(1)) is not None


def count_automatic_quarantines(session: Session, repository_id: int) -> int:
    """Count the active quarantines that the bot started by itself."""
    automatic = select_active_quarantines(repository_id).filter_by(created_by=None)
    return session.scalar(automatic.with_only_columns(func.count(Quarantine.id))) or 0


def list_applicable_quarantines(
    session: Session, repository_id: int, pull_requests: Collection[PullRequest], since: datetime | None = None
) -> list[Quarantine]:
    """Return the active quarantines, less those of flakes that `pull_requests` claim to fix, and so must pass.

    With `since`, those that have ended after that time are included.
    """
    fixed_issue_numbers = {number for pull_request in pull_requests for number in pull_request.fixed_issue_numbers}
    active = session.scalars(_ACTIVE_WITH_ISSUES, {"repository_id": repository_id, "now": since or clock.now()})
    return [
        quarantine
        for quarantine in active
        if not (quarantine.failure_group.issue and quarantine.failure_group.issue.number in fixed_issue_numbers)
    ]


def add_override(session: Session, quarantine: Quarantine, pull_request: PullRequest) -> None:
    session.merge(
        WaiverOverride(
            quarantine_id=quarantine.id, pull_number=pull_request.number, head_commit=pull_request.head_commit
        )
    )


def has_override(session: Session, quarantine: Quarantine, pull_request: PullRequest) -> bool:
    return session.get(WaiverOverride, (quarantine.id, pull_request.number, pull_request.head_commit)) is not None


def find_active_run(session: Session, pull_request: PullRequest) -> Run | None:
    """Return the newest unfinished run of the head commit of `pull_request` or of a merge group that contains it."""
    is_queued = (Run.trigger == Trigger.MERGE_QUEUE) & (Run.created_at >= (pull_request.pushed_at or Run.created_at))
    runs = select(Run).filter_by(
        repository_id=pull_request.repository_id, pull_number=pull_request.number, conclusion=None
    )
    newest_first = runs.order_by(Run.created_at.desc(), Run.id.desc())
    return session.scalar(newest_first.where(is_queued | (Run.commit == pull_request.head_commit)).limit(1))


def list_confirmed_attempts(session: Session, run: Run) -> list[int]:
    """Return the attempts of `run` that were re-run, or are about to be, to confirm a waiver."""
    attempts = select(Retry.attempt).filter_by(run_id=run.id, is_confirmation=True)
    return list(session.scalars(attempts.where(Retry.state.in_(("waiting", "sent")))))


def count_base_failures(
    session: Session, failure_group_id: int | None, branch: str | None = None, job_key: str = ""
) -> int:
    """Count the occurrences of a failure group in the last job that had it on `branch`, or on any base branch.

    A job with `job_key` is preferred, since platforms may run different parameters of a test.
    """
    is_on_base = Job.base_branch == branch if branch else Job.base_branch != ""
    counts = (
        select(func.count())
        .select_from(Occurrence)
        .join(Job)
        .where(Occurrence.failure_group_id == failure_group_id, is_on_base)
    )
    last_job = counts.group_by(Job.id).order_by((Job.job_key == job_key).desc(), Job.finished_at.desc()).limit(1)
    return session.scalar(last_job) or 0


def list_transient_occurrences(
    session: Session, failure_group_id: int, pull_number: int | None
) -> Sequence[Occurrence]:
    """Return the group's newest occurrences that did not recur. A fork's count only for its own `pull_number`."""
    is_trusted = ~Run.fork if pull_number is None else ~Run.fork | (Run.pull_number == pull_number)
    occurrences = select(Occurrence).filter_by(failure_group_id=failure_group_id).join(Job).join(Run)
    occurrences = occurrences.where(Occurrence.recovered | Occurrence.is_absent_in_next_run, is_trusted)
    return session.scalars(occurrences.order_by(Occurrence.occurred_at.desc()).limit(MAX_TRUSTED_OCCURRENCES)).all()


def list_merged_paths(session: Session, repository_id: int, since: datetime) -> list[str]:
    """Return the paths that the pull requests merged after `since` changed, where those are stored."""
    changes = (
        select(PullRequest.changed_files).filter_by(repository_id=repository_id).where(PullRequest.merged_at > since)
    )
    path_lists = session.scalars(changes.order_by(PullRequest.merged_at.desc()).limit(MAX_MERGED_PULLS))
    return list({path for paths in path_lists for path in paths or ()})

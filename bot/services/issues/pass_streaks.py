"""The passes since an issue's last failure, which close an open issue and confirm the fix of a closed one."""

from dataclasses import dataclass
from datetime import datetime

from bot import clock
from bot.db.models.issues import Issue
from bot.db.queries.issues import insert_outbox_comment
from bot.db.queries.occurrences import find_last_issue_failure_time, has_failed_in_quarantine, load_issue_pass_streak
from bot.messages.issue_notices import render_issue_notice
from bot.policy.execution import DISABLED_STATUSES, ExecutionStatus
from bot.policy.fixes import is_streak_conclusive
from bot.policy.issue_closing import PassStreak
from bot.services.context import RepositoryContext
from bot.services.issues.execution import ExecutionCheck, check_issue_execution


@dataclass(frozen=True)
class CurrentStreak:
    counts: PassStreak
    last_failed_at: datetime
    started_at: datetime
    is_conclusive: bool  # provided that the test still runs


def find_current_streak(context: RepositoryContext, issue: Issue) -> CurrentStreak | None:
    """Return the streak of `issue`, or None if its flake has not occurred.

    Passes do not count if they precede a reopening, the fix, or a check at which the test was not known to run.
    """
    session, now = context.session, clock.now()
    if not (last_failed_at := find_last_issue_failure_time(session, issue)):
        return None
    started_at = max(filter(None, (last_failed_at, issue.reopened_at, issue.fixed_at, issue.not_executed_at)))
    counts = load_issue_pass_streak(session, issue, last_failed_at, started_at)
    is_conclusive = is_streak_conclusive(counts, now - started_at) and not (
        issue.state == "open" and has_failed_in_quarantine(session, issue, now)
    )
    return CurrentStreak(counts, last_failed_at, started_at, is_conclusive)


def find_execution_obstacle(context: RepositoryContext, issue: Issue, streak: CurrentStreak) -> ExecutionCheck | None:
    """Return why `streak` says nothing about the flake, if its test may not run. That restarts it, with one comment.

    Logs are fetched, and an uncertain status counts, only once the streak is conclusive.
    """
    check = check_issue_execution(context, issue, with_logs=streak.is_conclusive)
    if check.status is ExecutionStatus.RUNNING or not (streak.is_conclusive or check.status in DISABLED_STATUSES):
        return None
    text = render_issue_notice(
        "not_running",
        check=check,
        streak=streak.counts,
        is_open=issue.state == "open",
        branch=context.repository.default_branch,
    )
    with context.transaction(lock=False):
        issue.not_executed_at = clock.now()
        insert_outbox_comment(context.session, issue, f"not running {check.status} {streak.last_failed_at}", text)
    return check

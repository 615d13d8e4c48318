"""Finds the reasons to close or reopen an issue. The keys of the reasons are stored, and hashed into markers."""

from datetime import datetime, timedelta

from bot import clock
from bot.db.models.issues import Issue
from bot.db.models.runs import Run
from bot.db.queries.fixes import find_fix_pull_number
from bot.db.queries.issues import is_outbox_comment_sent
from bot.db.queries.occurrences import find_last_issue_failure_time, load_issue_pass_streak
from bot.history.occurrences import list_trusted_failed_jobs
from bot.messages.issue_notices import render_issue_notice
from bot.messages.markdown import Link
from bot.parsing.source_files import find_test_file
from bot.services.context import RepositoryContext
from bot.services.issues.outbox import StateChangeReason
from bot.services.issues.pass_streaks import find_current_streak, find_execution_obstacle

MAX_RECURRENCE_AGE = timedelta(days=3)  # Older failures were checked when they occurred, or come from the backfill.
MAX_RECURRENCES_CHECKED = 5


def find_closing_reason(context: RepositoryContext, issue: Issue) -> StateChangeReason | None:
    """Return the reason to close the bot's issue, or to suggest closing a user's."""
    return _find_deleted_file_reason(context, issue) or _find_pass_streak_reason(context, issue)


def build_empty_issue_reason(issue: Issue) -> StateChangeReason:
    return StateChangeReason(f"emptied {issue.reopened_at}", render_issue_notice("emptied"))


def find_reopening_reason(context: RepositoryContext, issue: Issue) -> StateChangeReason | None:
    """Return a reason to reopen `issue` if its failure recurred on a commit that contains the fix.

    A pull request may have caused its own failure, so that counts only if a writer's re-run passed.
    """
    if not issue.fixed_at:
        return None
    since, branch = max(issue.fixed_at, clock.now() - MAX_RECURRENCE_AGE), context.repository.default_branch
    for job in list_trusted_failed_jobs(context.session, issue, since, MAX_RECURRENCES_CHECKED):
        fix_commit = _resolve_fix_commit(context, issue, issue.fixed_at)
        if fix_commit and _has_tested_commit(context, job.run, fix_commit):
            text = render_issue_notice(
                "recurred",
                job=Link(job.name, job.url),
                commit=job.run.commit,
                branch=branch,
                fix_commit=fix_commit,
                pull_number=find_fix_pull_number(context.session, issue, issue.fixed_at),
            )
            return _build_reopening_reason(issue, text)
    return None


def build_requested_reopening_reason(issue: Issue) -> StateChangeReason:
    return _build_reopening_reason(issue, render_issue_notice("requested"))


def _build_reopening_reason(issue: Issue, text: str) -> StateChangeReason:
    return StateChangeReason(f"reopening {issue.closed_at}", text)


def _find_pass_streak_reason(context: RepositoryContext, issue: Issue) -> StateChangeReason | None:
    """Return a reason if the passes since the last failure are conclusive, and the test still runs."""
    streak = find_current_streak(context, issue)
    if not streak or not streak.is_conclusive or find_execution_obstacle(context, issue, streak):
        return None
    since = streak.started_at
    text = render_issue_notice("passing", is_bot_authored=issue.is_bot_authored, streak=streak.counts, since=since)
    return StateChangeReason(f"passing {since}", text)


def _find_deleted_file_reason(context: RepositoryContext, issue: Issue) -> StateChangeReason | None:
    """Return a reason if the test's file was deleted. It applies once per path, so a reopened issue stays open."""
    contents_api, branch, key = context.github.contents, context.repository.default_branch, f"deleted {issue.path}"
    if not issue.path or is_outbox_comment_sent(context.session, issue, key):
        return None
    if contents_api.fetch_file(issue.path, branch) is not None:
        return None
    paths = contents_api.fetch_file_paths(branch)
    if new_path := next(filter(None, (find_test_file(group.example, paths) for group in issue.failure_groups)), None):
        with context.transaction(lock=False):
            issue.path = new_path
        return None
    last_failed_at = find_last_issue_failure_time(context.session, issue)
    streak = last_failed_at and load_issue_pass_streak(context.session, issue, last_failed_at, last_failed_at)
    text = render_issue_notice(
        "deleted", is_bot_authored=issue.is_bot_authored, path=issue.path, branch=branch, streak=streak
    )
    return StateChangeReason(key, text)


def _resolve_fix_commit(context: RepositoryContext, issue: Issue, fixed_at: datetime) -> str | None:
    """Return the default branch's head at `fixed_at`. It contains the fix, and most closings name no commit."""
    if not issue.fix_commit:
        head_commit = context.github.commits.fetch_head_at(context.repository.default_branch, fixed_at)
        with context.transaction(lock=False):
            issue.fix_commit = head_commit
    return issue.fix_commit


def _has_tested_commit(context: RepositoryContext, run: Run, ancestor: str) -> bool:
    """Return whether the tree that `run` tested contains `ancestor`. A pull request is merged with its base."""
    is_merged_with_base = run.event != "push" and not run.on_base
    commits = (run.base_commit, run.commit) if is_merged_with_base else (run.commit,)
    return any(context.github.commits.has_ancestor(commit, ancestor) for commit in commits if commit)

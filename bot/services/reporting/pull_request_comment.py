"""Decides whether a pull request gets a comment, and publishes it."""

from bot.classification.verdict import VerdictRule
from bot.db.models.pull_requests import PullRequest
from bot.history.verdict_outcomes import record_verdicts
from bot.messages.markdown import render_markdown_template
from bot.messages.pull_request_report import PullRequestReport, render_pull_request_report
from bot.services.comments import find_sticky_comment, write_sticky_comment
from bot.services.commit_status import CommitState, load_pull_request_state
from bot.services.context import RepositoryContext
from bot.services.ingestion.backfill import is_before_installation
from bot.services.pull_requests import find_pull_request, sync_changed_files
from bot.services.reference_runs import fetch_references
from bot.services.reporting.failures import FailureReporter
from bot.services.reporting.pull_request_report import build_pull_request_report
from bot.services.required_checks import sync_required_definitions
from bot.tasks.types import TaskType
from config.repository.settings import list_validation_errors


def publish_pull_request_comment(context: RepositoryContext, number: int) -> None:
    """Classify the failures of pull request `number`, store the verdicts, and create or update its comment."""
    pull_request = find_pull_request(context, number)
    if not pull_request or not pull_request.open:
        return
    sync_changed_files(context, pull_request)
    if context.repository.lacks_valid_settings:
        _report_settings_errors(context, pull_request)
    state = load_pull_request_state(context, pull_request)
    fetch_references(context, state.jobs)
    if state.has_failures:
        sync_required_definitions(context, state)
    reporter = FailureReporter(context, pull_request)
    report = build_pull_request_report(context, pull_request, state, reporter)
    with context.transaction(lock=False):
        record_verdicts(context.session, reporter.unrecovered_verdicts)
        pull_request.comment_skip_reason = _find_comment_skip_reason(context, pull_request, state, report)
    if pull_request.comment_skip_reason:
        return
    text, is_interim = render_pull_request_report(report), bool(report.running_jobs)
    if deferred_until := write_sticky_comment(context, number, text, report.summary_key, is_interim=is_interim):
        context.enqueue_task(TaskType.PULL_REQUEST, number, deferred_until)
    elif not find_sticky_comment(context, number):
        with context.transaction(lock=False):
            pull_request.comment_skip_reason = "GitHub refused it, as it does where a conversation is locked."


def _report_settings_errors(context: RepositoryContext, pull_request: PullRequest) -> None:
    """Comment on `pull_request` if it edits the settings file. This is the only write without valid settings."""
    if pull_request.proposed_settings is None:
        return
    errors = list_validation_errors(pull_request.proposed_settings)
    if errors or find_sticky_comment(context, pull_request.number):
        write_sticky_comment(context, pull_request.number, render_markdown_template("settings_errors", errors=errors))


def _find_comment_skip_reason(
    context: RepositoryContext, pull_request: PullRequest, state: CommitState, report: PullRequestReport
) -> str | None:
    """Return why `pull_request` gets no comment, as a sentence for the activity page."""
    if context.repository.lacks_valid_settings:
        return "The settings file is invalid, so flakebot is in a dry run and reports only errors in that file."
    if context.settings.dry_run or context.settings.comments == "never":
        return "The settings turn comments off, or ask for a dry run."
    if find_sticky_comment(context, pull_request.number):
        return None
    if state.jobs and is_before_installation(context, max(job.finished_at for job in state.jobs)):
        return "Its jobs ended before flakebot was installed."
    if report.proposed_settings_errors or report.unrelated_failures or report.retried:
        return None
    if context.settings.comments == "when-excused":
        return "Nothing is excused, and the settings ask for a comment only then."
    return None if _is_informative(report) else "No test has failed, and nothing is excused."


def _is_informative(report: PullRequestReport) -> bool:
    """Return whether `report` says more than CI's own result does, which it does not for a lint error."""
    return (
        report.stability.is_informative
        or (report.in_queue and bool(report.failures or report.unexplained_jobs))
        or any(reported.failure.test for reported in report.failures)
        or any(reported.verdict.rule == VerdictRule.ONLY_HERE for reported in report.recovered)
        or any(job.is_transient for job in report.unexplained_jobs)
    )

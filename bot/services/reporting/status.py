"""Evaluates a pull request from stored data, without a request or a write, so it also works in a dry run."""

from bot.analytics.pull_request_status import PullRequestStatus, build_pull_request_status
from bot.db.models.pull_requests import PullRequest
from bot.services.commit_status import load_commit_state, load_pull_request_state
from bot.services.context import RepositoryContext
from bot.services.reporting.check_run import build_check_content
from bot.services.reporting.failures import FailureReporter
from bot.services.reporting.pull_request_report import build_pull_request_report


def load_pull_request_status(context: RepositoryContext, pull_request: PullRequest) -> PullRequestStatus:
    state, reporter = load_pull_request_state(context, pull_request), FailureReporter(context, pull_request)
    report = build_pull_request_report(context, pull_request, state, reporter)
    return build_pull_request_status(report, is_open=pull_request.open)


def evaluate_check(context: RepositoryContext, commit: str) -> str | None:
    """Return `success`, `failure` or `pending` for the check on `commit`, or None if the settings ask for no check."""
    if not context.settings.has_check:
        return None
    return build_check_content(context, load_commit_state(context, commit)).conclusion or "pending"

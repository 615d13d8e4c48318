"""Finds out whether the tests of an issue still run, from their files and from the logs of their jobs."""

from contextlib import suppress
from dataclasses import dataclass

from bot import clock
from bot.classification.evidence import HISTORY_WINDOW
from bot.db.models.failures import Occurrence
from bot.db.models.issues import Issue
from bot.db.models.runs import Job
from bot.db.queries.fixes import find_passed_job, list_latest_issue_occurrences
from bot.domain.ci import ACTIONS_PROVIDER_NAME
from bot.github.errors import GitHubNotFoundError
from bot.history.visibility import hide_private_output
from bot.parsing.definitions import DefinitionStatus, compare_test_definitions
from bot.parsing.execution_counts import ExecutionCounts
from bot.parsing.execution_logs import ExecutionLog, parse_execution_log
from bot.parsing.source_files import find_test_file
from bot.policy.execution import ExecutionStatus, combine_execution_statuses, decide_execution_status
from bot.services.context import RepositoryContext

MAX_CHECKED_TESTS = 3
MAX_LOADED_OCCURRENCES = 50


@dataclass(frozen=True)
class ExecutionCheck:
    status: ExecutionStatus
    test: str | None  # one with that status, in a form that may be quoted


def check_issue_execution(context: RepositoryContext, issue: Issue, *, with_logs: bool) -> ExecutionCheck:
    """Check the tests of `issue` that failed last. Each costs two files and, `with_logs`, up to three logs."""
    occurrences_by_group_id: dict[int | None, Occurrence] = {}
    for occurrence in list_latest_issue_occurrences(context.session, issue, MAX_LOADED_OCCURRENCES):
        if occurrence.failure.test:
            occurrences_by_group_id.setdefault(occurrence.failure_group_id, occurrence)
    failures_by_status = {
        _fetch_status(context, issue, occurrence, with_logs): occurrence.failure
        for occurrence in list(occurrences_by_group_id.values())[:MAX_CHECKED_TESTS]
    }
    status = combine_execution_statuses(failures_by_status)
    failure = failures_by_status.get(status)
    return ExecutionCheck(status, hide_private_output(context.repository, failure).test if failure else None)


def fetch_definition_status(
    context: RepositoryContext, test: str, path: str, old_revision: str, new_revision: str
) -> DefinitionStatus:
    old_source, new_source = (context.github.contents.fetch_file(path, ref) for ref in (old_revision, new_revision))
    return compare_test_definitions(test, old_source, new_source)


def _fetch_status(context: RepositoryContext, issue: Issue, occurrence: Occurrence, with_logs: bool) -> ExecutionStatus:
    job, test, branch = occurrence.job, occurrence.failure.test or "", context.repository.default_branch
    path = _find_path(context, issue, occurrence)
    definition = (
        fetch_definition_status(context, test, path, job.run.commit, branch) if path else DefinitionStatus.UNKNOWN
    )
    latest_job = find_passed_job(context.session, job, branch, job.finished_at, clock.now()) if with_logs else None
    if not (latest_log := _fetch_log(context, latest_job, test)):
        return decide_execution_status(definition)
    earlier_counts = None if latest_log.has_passed else _fetch_earlier_counts(context, job, test)
    return decide_execution_status(definition, latest_log, earlier_counts)


def _find_path(context: RepositoryContext, issue: Issue, occurrence: Occurrence) -> str | None:
    if issue.path and find_test_file(occurrence.failure, [issue.path]):
        return issue.path
    with suppress(GitHubNotFoundError):  # The commit was on a branch that has been deleted.
        return find_test_file(occurrence.failure, context.github.contents.fetch_file_paths(occurrence.job.run.commit))
    return None


def _fetch_earlier_counts(context: RepositoryContext, failed_job: Job, test: str) -> ExecutionCounts | None:
    """Return the totals from when `failed_job` failed. A pass is preferred, because a failure may stop the runner."""
    branch, failed_at = context.repository.default_branch, failed_job.finished_at
    passed_job = find_passed_job(context.session, failed_job, branch, failed_at - HISTORY_WINDOW, failed_at)
    logs = (_fetch_log(context, job, test) for job in (passed_job, failed_job))
    return next((log.counts for log in logs if log and log.counts.executed_count is not None), None)


def _fetch_log(context: RepositoryContext, job: Job | None, test: str) -> ExecutionLog | None:
    if job and job.run.provider == ACTIONS_PROVIDER_NAME:
        with suppress(GitHubNotFoundError):  # The log has expired.
            return parse_execution_log(context.github.actions.download_log(int(job.external_id)), test)
    return None

"""Builds the part of a pull request's comment about new flakes, stress results and claimed fixes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.db.models.issues import Issue
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job
from bot.db.queries.fixes import find_issue_numbers_by_signature, list_claimed_issues, load_rate_before_fix
from bot.db.queries.occurrences import find_last_issue_failure_time, list_issue_job_keys
from bot.diagnosis.reproduction import build_reproduction_commands
from bot.domain.ci import ACTIONS_PROVIDER_NAME
from bot.domain.failure import Failure
from bot.domain.stress import StressResult, StressSummary
from bot.history.visibility import hide_private_output
from bot.messages.markdown import Link
from bot.messages.stability import FixClaim, NewFlake, ReportedStressFailure, ReportedStressResult, StabilityReport
from bot.parsing.source_files import find_test_file
from bot.policy.execution import ExecutionStatus, combine_execution_statuses, decide_execution_status
from bot.policy.fixes import FixEvidence, count_stress_passes, has_stress_failure
from bot.services.commit_status import CommitState
from bot.services.context import RepositoryContext
from bot.services.issues.execution import MAX_CHECKED_TESTS, fetch_definition_status
from bot.services.new_flakes import find_new_flakes, list_attempted_jobs

MAX_FIX_CLAIMS = 5


def build_stability_report(
    context: RepositoryContext, pull_request: PullRequest, state: CommitState
) -> StabilityReport:
    """Build the report on every attempt of `state`. It may fetch the files of the tests that are claimed as fixed."""
    jobs = list_attempted_jobs(context, state)
    # A claim is evaluated once CI has ended, and stays in the comment during re-runs.
    has_ended = bool(jobs) and all(run.attempt > 1 for run in state.unfinished_runs)
    issues = list_claimed_issues(context.session, pull_request)[:MAX_FIX_CLAIMS] if has_ended else ()
    return StabilityReport(
        new_flakes=_list_new_flakes(context, pull_request, state),
        stress_results=_list_stress_results(context, jobs),
        fix_claims=tuple(_build_fix_claim(context, pull_request, issue, jobs) for issue in issues),
        blocks_new_flakes=context.settings.block_new_flakes,
    )


def _list_new_flakes(context: RepositoryContext, pull_request: PullRequest, state: CommitState) -> tuple[NewFlake, ...]:
    paths, occurrences_by_test = find_new_flakes(context, pull_request, state), defaultdict(list)
    for occurrence in paths:
        occurrences_by_test[occurrence.failure.test].append(occurrence)
    new_flakes = []
    for first, *others in occurrences_by_test.values():
        failure = hide_private_output(context.repository, first.failure)
        links = {item.job.name: Link(item.job.name, item.job.url) for item in (*others, first)}
        commands = build_reproduction_commands(failure)
        command = commands.format_stress_command() if commands else None
        failure = replace(failure, passed_on_retry=first.failure.passed_on_retry)
        new_flakes.append(NewFlake(failure, paths[first], tuple(links.values()), command))
    return tuple(new_flakes)


def _list_stress_results(context: RepositoryContext, jobs: Sequence[Job]) -> tuple[ReportedStressResult, ...]:
    """Return the results of each job's last attempt that has any, unless an earlier attempt found a flake."""
    jobs_by_name: dict[tuple[int, str], Job] = {}
    for job in sorted((job for job in jobs if job.stress_summaries), key=lambda job: job.attempt):
        selected_job = jobs_by_name.get((job.run_id, job.name))
        if not selected_job or not any(summary.failed_run_count for summary in selected_job.stress_summaries):
            jobs_by_name[job.run_id, job.name] = job
    results = (
        _build_stress_result(context, job, summary)
        for job in jobs_by_name.values()
        for summary in job.stress_summaries
        if summary.result is not StressResult.SKIPPED
    )
    return tuple(sorted(results, key=lambda result: not result.has_failed))


def _build_stress_result(context: RepositoryContext, job: Job, summary: StressSummary) -> ReportedStressResult:
    is_private = job.run.provider != ACTIONS_PROVIDER_NAME
    signatures = [item.signature for item in summary.failures if item.signature]
    issue_numbers = find_issue_numbers_by_signature(context.session, job.repository_id, signatures)

    def build_quotable_failure(test: str | None, error_type: str, message: str) -> Failure:
        failure = Failure(test=test, error_type=error_type, message=message, private=is_private)
        return hide_private_output(context.repository, failure)

    failures = tuple(
        ReportedStressFailure(
            build_quotable_failure(item.test, item.error_type, item.message),
            item.count,
            issue_numbers.get(item.signature or ""),
        )
        for item in summary.failures
    )
    error = build_quotable_failure(None, "", summary.error or "").message
    return ReportedStressResult(Link(job.name, job.url), replace(summary, error=error), failures)


def _build_fix_claim(
    context: RepositoryContext, pull_request: PullRequest, issue: Issue, jobs: Sequence[Job]
) -> FixClaim:
    number, examples = issue.number or 0, [group.example for group in issue.failure_groups]
    history, last_failed_at = (
        load_rate_before_fix(context.session, issue),
        find_last_issue_failure_time(context.session, issue),
    )
    job_keys = list_issue_job_keys(context.session, issue, last_failed_at) if last_failed_at else ()
    # The shards of a suite share a key, and only one of them runs the test.
    passes = {
        (job.run_id, job.attempt, job.job_key)
        for job in jobs
        if job.conclusion == "success" and job.tested and not job.gated
    }
    summaries = [summary for job in jobs for summary in job.stress_summaries]
    stress_pass_count = count_stress_passes(summaries, number)
    group_ids = {group.id for group in issue.failure_groups}
    has_occurred = any(occurrence.failure_group_id in group_ids for job in jobs for occurrence in job.occurrences)
    evidence = FixEvidence(
        streak=replace(history, pass_count=stress_pass_count + sum(job_key in job_keys for *_, job_key in passes)),
        stress_pass_count=stress_pass_count,
        has_recurred=has_occurred
        or has_stress_failure(summaries, [example.test for example in examples if example.test]),
        execution=_fetch_execution_status(context, pull_request, examples),
    )
    commands = build_reproduction_commands(hide_private_output(context.repository, examples[0])) if examples else None
    rate = history.failure_count / max(history.run_count, 1)
    command = commands.format_stress_command(rate, baseline=f"origin/{pull_request.base_branch}") if commands else None
    return FixClaim(number, evidence, command)


def _fetch_execution_status(
    context: RepositoryContext, pull_request: PullRequest, examples: Sequence[Failure]
) -> ExecutionStatus:
    """Compare the definitions of those tests of `examples` whose file `pull_request` changes."""
    paths_by_test = {
        example.test: path
        for example in examples
        if example.test and (path := find_test_file(example, pull_request.changed_files or ()))
    }
    revisions = pull_request.base_commit, pull_request.head_commit
    return combine_execution_statuses(
        decide_execution_status(fetch_definition_status(context, test, path, *revisions))
        for test, path in list(paths_by_test.items())[:MAX_CHECKED_TESTS]
    )

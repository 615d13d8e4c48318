"""Builds the content of a pull request's comment from the state of its commit."""

from collections.abc import Iterator, Sequence

from bot.ci.provider import RerunScope
from bot.db.models.failures import Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job, Retry, Run
from bot.db.queries.retries import list_sent_retries
from bot.domain.stress import STRESS_FAILURE_PREFIX, has_failed_stress_step
from bot.history.occurrences import list_persistent_occurrences
from bot.history.recording import MAX_FAILURES_PER_JOB
from bot.messages.markdown import Link
from bot.messages.pull_request_report import PullRequestReport, ReportedFailure, UnexplainedJob
from bot.services.commit_status import CommitState
from bot.services.confirmations import restore_waived_jobs
from bot.services.context import RepositoryContext
from bot.services.reporting.failures import FailureReporter
from bot.services.reporting.stability import build_stability_report
from bot.services.required_checks import is_job_waived, list_requirements
from bot.services.waivers import WaiverEvaluator
from config.repository.settings import list_validation_errors

PASSING_CONCLUSIONS = ("success", "skipped", "neutral")


def build_pull_request_report(
    context: RepositoryContext, pull_request: PullRequest, state: CommitState, reporter: FailureReporter
) -> PullRequestReport:
    """Build the report on `state`, which is of the head of `pull_request` or of its merge group. Writes nothing."""
    state, evaluator = restore_waived_jobs(context, state), reporter.evaluator
    failed_jobs = [job for job in state.failed_jobs if job.recorded or job.output_error]
    unresolved_jobs = failed_jobs + [job for job in state.jobs if _is_blocked_after_gate(job, evaluator)]
    failures = reporter.report_failures(
        occurrence
        for job in unresolved_jobs
        for occurrence in list_persistent_occurrences(job)
        if not _is_stress_failure(occurrence)
    )
    has_quarantine = any(reported.quarantined_until for reported in failures)
    requirements = list_requirements(context, state, evaluator) if has_quarantine else []
    check_failures = tuple(result for result in requirements if result.evaluation.is_blocking)
    are_all_waived = bool(requirements) and all(is_job_waived(context, job, evaluator) for job in unresolved_jobs)
    retries = list_sent_retries(context.session, context.repository.id, state.commit)
    edits_settings = pull_request.proposed_settings is not None
    return PullRequestReport(
        commit=pull_request.head_commit,
        activity_url=f"{context.dashboard_url}/activity?pull={pull_request.number}",
        started=bool(state.runs),
        in_queue=state.commit != pull_request.head_commit,
        failures=failures,
        truncated_failure_count=max(
            (job.failure_count for job in unresolved_jobs if job.failure_count > MAX_FAILURES_PER_JOB), default=0
        ),
        unexplained_jobs=tuple(
            UnexplainedJob(_build_job_link(job), job.output_error, is_transient=not job.recorded)
            for job in failed_jobs
            if _is_unexplained(job, failures)
        ),
        stopped_jobs=tuple(link for run in state.runs for link in _list_stopped_jobs(run)),
        running_jobs=tuple(Link(run.workflow, run.url) for run in state.unfinished_runs),
        rerunning=bool(unresolved_jobs) and all(_is_rerunning(job, retries) for job in unresolved_jobs),
        retried=any(retry.requested_by is None for retry in retries),
        can_retry=any(context.get_provider(job.run).rerun_scope != RerunScope.NONE for job in failed_jobs),
        retry_skip_reasons=_list_retry_skip_reasons(failed_jobs) if context.settings.retry.automatic else (),
        are_all_failures_quarantined=are_all_waived and not check_failures,
        check_failures=check_failures,
        recovered=() if unresolved_jobs else reporter.report_failures(_iterate_resolved_occurrences(state)),
        stability=build_stability_report(context, pull_request, state),
        proposed_settings_errors=list_validation_errors(pull_request.proposed_settings),
        current_settings_errors=list_validation_errors(
            None if edits_settings else context.repository.invalid_settings_file
        ),
    )


def _is_blocked_after_gate(job: Job, evaluator: WaiverEvaluator) -> bool:
    """Return whether the gate passed `job`, and the service knows a reason against that which the gate did not."""
    if job.failed or not job.gated:
        return False
    decision = evaluator.decide_job(job)
    return bool(decision.not_quarantined or decision.objections or decision.missing_work)


def _is_stress_failure(occurrence: Occurrence) -> bool:
    """Return whether `occurrence` stands for a failed stress step, which the stability report describes."""
    is_placeholder = not occurrence.failure.test and occurrence.failure.message.startswith(STRESS_FAILURE_PREFIX)
    return is_placeholder and has_failed_stress_step(occurrence.job.stress_summaries)


def _list_retry_skip_reasons(failed_jobs: Sequence[Job]) -> tuple[str, ...]:
    reasons = (job.run.retry_skip_reason for job in failed_jobs if job.run.is_finalized)
    return tuple(dict.fromkeys(filter(None, reasons)))


def _is_rerunning(job: Job, sent_retries: Sequence[Retry]) -> bool:
    run = job.run
    is_requested = any((retry.run_id, retry.attempt) == (run.id, run.attempt) for retry in sent_retries)
    return is_requested or (job.attempt < run.attempt and not run.is_finalized)


def _is_unexplained(job: Job, failures: Sequence[ReportedFailure]) -> bool:
    """Return whether the parse result of `job` is incomplete, unless one of `failures` blocks the job in any case."""
    is_blocked = any(_build_job_link(job) in reported.jobs and reported.is_blocking for reported in failures)
    is_blocked = is_blocked or has_failed_stress_step(job.stress_summaries)
    return not is_blocked and not (job.complete and job.failure_count)


def _list_stopped_jobs(run: Run) -> list[Link]:
    """Return the cancelled jobs of a finished `run`, or the run itself if it did not pass and no job failed."""
    if not run.is_finalized or run.is_awaiting_approval:
        return []
    if run.conclusion not in PASSING_CONCLUSIONS and not any(job.failed for job in run.latest_jobs):
        return [Link(run.workflow, run.url)]
    return [_build_job_link(job) for job in run.latest_jobs if job.conclusion == "cancelled" and job.recorded]


def _iterate_resolved_occurrences(state: CommitState) -> Iterator[Occurrence]:
    """Yield the test failures that passed on a re-run, or that the gate waived."""
    for job in (job for run in state.runs for job in run.jobs if job.failure_count):
        for occurrence in job.occurrences:
            if occurrence.failure.test and (occurrence.recovered or job.gated):
                yield occurrence


def _build_job_link(job: Job) -> Link:
    return Link(job.name, job.url)

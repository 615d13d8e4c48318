"""Loads the inputs of the automatic-retry policy for one run."""

from datetime import timedelta

from bot import clock
from bot.ci.provider import RerunScope
from bot.db.models.runs import Job, Run
from bot.db.queries.pull_requests import find_merged_pull_request
from bot.db.queries.retries import compute_mean_daily_job_seconds, count_automatic_retries, has_retry, sum_retry_seconds
from bot.db.queries.stress_series import has_remaining_stress_runs
from bot.domain.stress import has_failed_stress_step
from bot.history.classifier import Classifier
from bot.history.retry_advice import RetryAdvisor
from bot.policy.automatic_retry import (
    RerunTarget,
    RetrySkipReason,
    RunState,
    check_budget,
    check_retry_settings,
    check_run_state,
    compute_budget_seconds,
)
from bot.policy.job_retry import combine_job_advice
from bot.services.commit_status import load_commit_state
from bot.services.confirmations import MAX_CONFIRMATIONS, needs_confirmation
from bot.services.context import RepositoryContext
from bot.services.pull_requests import find_pull_request, is_run_current
from bot.services.required_checks import is_job_required, is_job_waived
from bot.services.rerun_safety import find_never_retried_name
from bot.services.waivers import WaiverEvaluator


def find_retry_skip_reason(context: RepositoryContext, run: Run) -> RetrySkipReason | None:
    """Return why the failed `run` is not re-run automatically, or None if it should be."""
    if not run.is_finalized:
        return RetrySkipReason.RUNNING
    return (
        find_settings_skip_reason(context, run)
        or check_run_state(_load_run_state(context, run))
        or _check_failures(context, run)
    )


def find_settings_skip_reason(context: RepositoryContext, run: Run) -> RetrySkipReason | None:
    """Return why the settings or the provider rule out any automatic re-run of `run`, if they do."""
    scope = context.get_provider(run).rerun_scope
    target = RerunTarget(
        run.workflow,
        run.trigger,
        never_retried_name=find_never_retried_name(context, run),
        is_supported=scope != RerunScope.NONE,
        is_whole_pipeline=scope == RerunScope.ALL_JOBS,
    )
    return check_retry_settings(target, context.settings)


def is_confirmation(context: RepositoryContext, run: Run) -> bool:
    """Return whether a re-run of `run` would confirm the waiver of a required job."""
    evaluator = WaiverEvaluator(context.session)
    waived = (job for job in _list_waived_jobs(context, run, evaluator) if is_job_required(context, job))
    return any(needs_confirmation(context, evaluator, job) for job in waived)


def is_superseded(context: RepositoryContext, run: Run, *, is_confirmation: bool) -> bool:
    """Return whether the result of `run` no longer matters. A confirmation still does after the merge."""
    return not is_run_current(context, run) and not (is_confirmation and find_merged_pull_request(context.session, run))


def estimate_rerun_seconds(context: RepositoryContext, run: Run) -> int:
    """Return the job time that a re-run of `run` would take."""
    reruns_all_jobs = context.get_provider(run).rerun_scope == RerunScope.ALL_JOBS
    return sum(job.duration_seconds for job in run.latest_jobs if reruns_all_jobs or job.conclusion != "success")


def _load_run_state(context: RepositoryContext, run: Run) -> RunState:
    confirms = is_confirmation(context, run)
    is_replaced = run not in load_commit_state(context, run.commit).runs
    failure_times = [job.finished_at for job in run.failed_jobs]
    return RunState(
        is_superseded=is_replaced or is_superseded(context, run, is_confirmation=confirms),
        is_requested=has_retry(context.session, run),
        automatic_retry_count=count_automatic_retries(context.session, run),
        max_automatic_retries=MAX_CONFIRMATIONS if confirms and not _list_blocking_jobs(context, run) else 1,
        is_output_parsed=bool(failure_times) and all(job.recorded for job in run.latest_jobs),
        failure_age=clock.now() - max(failure_times, default=clock.now()),
        has_remaining_stress_runs=has_remaining_stress_runs(context.session, run),
        has_failed_stress_step=any(has_failed_stress_step(job.stress_summaries) for job in run.failed_jobs),
    )


def _check_failures(context: RepositoryContext, run: Run) -> RetrySkipReason | None:
    """Apply the retry policy to each failed job, and then the budget to the run."""
    jobs = _list_failed_jobs(context, run)
    if is_confirmation(context, run):
        jobs = _list_blocking_jobs(context, run)  # A waived job is re-run whatever its probability of passing.
    elif not jobs:
        return RetrySkipReason.IGNORED
    elif _are_all_failures_waived(context, run, jobs):
        return RetrySkipReason.BLOCKS_NOTHING
    pull_request = find_pull_request(context, run.pull_number or 0)
    changed_files = pull_request.changed_files if pull_request else None
    advisor = RetryAdvisor(context.session, Classifier(context.session, clock.now()), clock.now())
    advice = combine_job_advice([advisor.advise_retry(job, changed_files) for job in jobs])
    return advice.skip_reason or _check_budget(context, run, is_known_flake=advice.is_known_flake)


def _check_budget(context: RepositoryContext, run: Run, *, is_known_flake: bool) -> RetrySkipReason | None:
    session, repository_id, now = context.session, context.repository.id, clock.now()
    spent_seconds = sum_retry_seconds(session, repository_id, now - timedelta(days=1))
    cost_seconds, daily_minutes = estimate_rerun_seconds(context, run), context.settings.retry.daily_minutes

    def check_with_mean(mean_daily_job_seconds: float) -> RetrySkipReason | None:
        budget_seconds = compute_budget_seconds(daily_minutes, mean_daily_job_seconds)
        return check_budget(budget_seconds, spent_seconds, cost_seconds, is_known_flake=is_known_flake)

    # The mean reads many jobs, so it is computed only when the minimum budget does not suffice.
    return check_with_mean(0) and check_with_mean(compute_mean_daily_job_seconds(session, repository_id, now))


def _list_failed_jobs(context: RepositoryContext, run: Run) -> list[Job]:
    return [job for job in run.failed_jobs if not context.settings.is_check_ignored(job.name)]


def _are_all_failures_waived(context: RepositoryContext, run: Run, failed: list[Job]) -> bool:
    """Return whether all of `failed` are waived, so that a re-run would only make a successful check pending."""
    jobs = [job for job in run.latest_jobs if not context.settings.is_check_ignored(job.name)]
    have_all_run = all(job.failed or job.conclusion == "success" for job in jobs)
    waived = _list_waived_jobs(context, run, WaiverEvaluator(context.session))
    return have_all_run and all(job in waived for job in failed)


def _list_waived_jobs(context: RepositoryContext, run: Run, evaluator: WaiverEvaluator) -> list[Job]:
    failed = run.failed_jobs if context.settings.check_patterns else []
    return [job for job in failed if is_job_waived(context, job, evaluator)]


def _list_blocking_jobs(context: RepositoryContext, run: Run) -> list[Job]:
    """Return the required jobs of `run` that failed and are not waived."""
    waived = _list_waived_jobs(context, run, WaiverEvaluator(context.session))
    return [job for job in run.failed_jobs if is_job_required(context, job) and job not in waived]

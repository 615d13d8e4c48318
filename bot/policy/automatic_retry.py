"""The automatic-retry policy for a whole run: whether its settings, state and budget allow a re-run."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from bot.domain.ci import Trigger
from config.repository.settings import RepositorySettings, matches_any_wildcard

MAX_FAILURE_AGE = timedelta(hours=6)
MIN_PASS_PROBABILITY = 0.5
MIN_DEFAULT_BUDGET_SECONDS = 300 * 60
DEFAULT_BUDGET_FRACTION = 0.1  # Of the repository's mean daily job time.


class RetrySkipReason(StrEnum):
    """Why the bot does not re-run by itself. `bot.messages.retries` has the sentence for each."""

    DISABLED = "disabled"
    UNSUPPORTED_PROVIDER = "unsupported_provider"
    WHOLE_PIPELINE = "whole_pipeline"
    MERGE_GROUP = "merge_group"
    PUSH_WORKFLOW = "push_workflow"
    EXCLUDED_NAME = "excluded_name"
    RUNNING = "running"
    SUPERSEDED = "superseded"
    ALREADY_REQUESTED = "already_requested"
    OUTPUT_PENDING = "output_pending"
    TOO_OLD = "too_old"
    STRESS_SERIES = "stress_series"
    STRESS_FAILED = "stress_failed"
    OVER_BUDGET = "over_budget"
    IGNORED = "ignored"
    BLOCKS_NOTHING = "blocks_nothing"
    RESERVED_BUDGET = "reserved_budget"
    BUILD_ERROR = "build_error"
    MASS_FAILURE = "mass_failure"
    REPEATED = "repeated"
    TOUCHED = "touched"
    BROKEN_BASE = "broken_base"
    UNLIKELY_TO_PASS = "unlikely_to_pass"


@dataclass(frozen=True)
class RerunTarget:
    """What a re-run would execute."""

    workflow: str
    trigger: str
    never_retried_name: str | None = None  # The workflow, or a job that would run again, that matches `retry.never`.
    is_supported: bool = True  # The provider can re-run.
    is_whole_pipeline: bool = False  # The provider can only re-run every job.


@dataclass(frozen=True)
class RunState:
    is_superseded: bool = False
    is_requested: bool = False  # Someone has requested a re-run of the current attempt.
    automatic_retry_count: int = 0  # For this commit and workflow.
    max_automatic_retries: int = 1
    is_output_parsed: bool = True
    failure_age: timedelta = timedelta(0)
    has_remaining_stress_runs: bool = False
    has_failed_stress_step: bool = False


def check_retry_settings(target: RerunTarget, settings: RepositorySettings) -> RetrySkipReason | None:
    """Return why `settings` or the provider rule out an automatic re-run of `target`, if they do."""
    retry = settings.retry
    if not retry.automatic or settings.dry_run:
        return RetrySkipReason.DISABLED
    if not target.is_supported:
        return RetrySkipReason.UNSUPPORTED_PROVIDER
    if target.is_whole_pipeline and not retry.whole_pipelines:
        return RetrySkipReason.WHOLE_PIPELINE
    if target.trigger == Trigger.MERGE_QUEUE:
        return RetrySkipReason.MERGE_GROUP
    if target.trigger != Trigger.PULL_REQUEST and not matches_any_wildcard(target.workflow, retry.push_workflows):
        return RetrySkipReason.PUSH_WORKFLOW
    if target.never_retried_name:
        return RetrySkipReason.EXCLUDED_NAME
    return None


def check_run_state(state: RunState) -> RetrySkipReason | None:
    """Return why a run in `state` is not re-run, whatever its failures are."""
    if state.is_superseded:
        return RetrySkipReason.SUPERSEDED
    if state.is_requested or state.automatic_retry_count >= state.max_automatic_retries:
        return RetrySkipReason.ALREADY_REQUESTED
    if not state.is_output_parsed:
        return RetrySkipReason.OUTPUT_PENDING
    if state.has_remaining_stress_runs:
        return RetrySkipReason.STRESS_SERIES
    if state.has_failed_stress_step:
        return RetrySkipReason.STRESS_FAILED
    return RetrySkipReason.TOO_OLD if state.failure_age > MAX_FAILURE_AGE else None


def compute_budget_seconds(daily_minutes: int | None, mean_daily_job_seconds: float) -> float:
    """Return the job time that automatic re-runs may take in 24 hours. An explicit `daily_minutes` is exact."""
    if daily_minutes is not None:
        return daily_minutes * 60
    return max(MIN_DEFAULT_BUDGET_SECONDS, DEFAULT_BUDGET_FRACTION * mean_daily_job_seconds)


def check_budget(
    budget_seconds: float, spent_seconds: int, cost_seconds: int, *, is_known_flake: bool
) -> RetrySkipReason | None:
    """Return why the budget does not allow a re-run. Once half of it is spent, the rest is kept for known flakes."""
    if spent_seconds + cost_seconds > budget_seconds:
        return RetrySkipReason.OVER_BUDGET
    return None if is_known_flake or spent_seconds <= budget_seconds / 2 else RetrySkipReason.RESERVED_BUDGET

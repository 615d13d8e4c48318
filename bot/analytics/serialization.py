"""The schemas of the JSON API and of `flakebot flakes --json`.

Every key is public, so each is written out here instead of being derived from an attribute name.
"""

from collections.abc import Mapping
from datetime import date
from functools import singledispatch

from bot.analytics.activity import ActivityEvent, PendingTaskSummary
from bot.analytics.failed_runs import DailyFailedRuns, FailedRunStatistics
from bot.analytics.flake_detail import DiagnosisView, OccurrenceView
from bot.analytics.flake_list import FlakeSummary
from bot.analytics.organization import CostTotal
from bot.analytics.pagination import Page
from bot.analytics.pull_request_status import FailureStatus
from bot.analytics.repositories import RepositoryListItem, RepositoryStatus
from bot.analytics.run_views import FailureView, JobView, RetryView, RunView
from bot.analytics.summary import ExpiringQuarantine, ImportProgress
from bot.analytics.timeline import PullRequestView
from bot.diagnosis.onset import Onset, SuspectCommits
from bot.diagnosis.platforms import PlatformComparison, PlatformOutlier
from bot.diagnosis.rates import FailureRate
from bot.domain.ci import CommitSummary
from bot.history.verdict_outcomes import Accuracy
from config.repository.inheritance import EffectiveSetting

type JsonFields = dict[str, object]


def serialize_value(value: object) -> object:
    """Convert `value` to dicts, lists, dates and scalars, using the schema registered for each object in it."""
    match value:
        case None | str() | int() | float() | date():
            return value
        case Mapping():
            return {key: serialize_value(item) for key, item in value.items()}
        case list() | tuple() if not isinstance(value, EffectiveSetting):
            return [serialize_value(item) for item in value]
        case _:
            return serialize_value(_get_fields(value))


@singledispatch
def _get_fields(value: object) -> JsonFields:
    raise TypeError(f"no JSON schema is registered for {type(value).__name__}")


@_get_fields.register(Page)
def _get_page_fields(page: Page[object]) -> JsonFields:
    return {"items": page.items, "total": page.total, "page": page.page, "per_page": page.per_page}


@_get_fields.register
def _get_repository_fields(repository: RepositoryListItem) -> JsonFields:
    return {
        "name": repository.name,
        "private": repository.is_private,
        "open_issues": repository.open_issue_count,
        "quarantines": repository.quarantine_count,
    }


@_get_fields.register
def _get_status_fields(status: RepositoryStatus) -> JsonFields:
    return {
        "name": status.name,
        "url": status.url,
        "private": status.is_private,
        "generated": status.is_generated,
        "archived": status.is_archived,
        "dry_run": status.is_dry_run,
        "publishes_check": status.publishes_check,
        "suspended": status.is_suspended,
        "rate_limited_until": status.rate_limited_until,
        "settings_mistakes": status.settings_errors,
    }


@_get_fields.register
def _get_progress_fields(progress: ImportProgress) -> JsonFields:
    return {
        "days_read": progress.imported_day_count,
        "days": progress.total_day_count,
        "runs": progress.run_count,
        "runs_done": progress.is_backfill_complete,
        "issues": progress.issue_count,
        "issues_done": progress.is_issue_import_complete,
    }


@_get_fields.register
def _get_quarantine_fields(quarantine: ExpiringQuarantine) -> JsonFields:
    return {
        "flake": quarantine.flake_id,
        "name": quarantine.name,
        "until": quarantine.ends_at,
        "by": quarantine.created_by,
    }


@_get_fields.register
def _get_failed_runs_fields(runs: FailedRunStatistics) -> JsonFields:
    return {"total": runs.total, "excused": runs.unrelated_count, "pulls": runs.pull_request_count, "days": runs.days}


@_get_fields.register
def _get_daily_count_fields(counts: DailyFailedRuns) -> JsonFields:
    return {
        "day": counts.day,
        "total": counts.total,
        "flaky": counts.flaky,
        "infrastructure": counts.infrastructure,
        "broken_on_base": counts.broken_on_base,
        "not_excused": counts.not_excused,
    }


@_get_fields.register
def _get_accuracy_fields(accuracy: Accuracy) -> JsonFields:
    return {
        "passed_on_rerun": accuracy.passed_on_rerun,
        "kept_failing": accuracy.kept_failing,
        "broke_base": accuracy.broke_base,
        "not_known": accuracy.not_known,
        "base_was_broken": accuracy.base_was_broken,
        "retries_passed": accuracy.retries_passed,
        "retries_failed": accuracy.retries_failed,
    }


@_get_fields.register
def _get_flake_fields(flake: FlakeSummary) -> JsonFields:
    return {
        "id": flake.id,
        "repository": flake.repository_name,
        "name": flake.name,
        "test": flake.test,
        "error": flake.error,
        "kind": flake.kind,
        "failures": flake.failure_count,
        "recovered": flake.recovered_count,
        "pulls": flake.pull_request_count,
        "seconds": flake.lost_seconds,
        "last_seen": flake.last_seen_at,
        "daily": flake.daily_failure_counts,
        "trend": flake.trend,
        "owners": flake.owners,
        "issue": flake.issue_number,
        "fixed": flake.is_fixed,
        "quarantined_until": flake.quarantined_until,
    }


@_get_fields.register
def _get_occurrence_fields(occurrence: OccurrenceView) -> JsonFields:
    return {
        "at": occurrence.occurred_at,
        "pull": occurrence.pull_number,
        "branch": occurrence.branch,
        "commit": occurrence.commit,
        "job": occurrence.job_name,
        "url": occurrence.url,
        "recovered": occurrence.recovered,
        "verdict": occurrence.verdict,
        "error": occurrence.error,
        "excerpt": occurrence.excerpt,
        "seed": occurrence.seed,
    }


@_get_fields.register
def _get_diagnosis_fields(diagnosis: DiagnosisView) -> JsonFields:
    return {
        "advice": diagnosis.advice,
        "broken": diagnosis.is_broken,
        "platforms": diagnosis.platforms,
        "onset": diagnosis.onset,
        "suspects": diagnosis.suspects,
        "similar_issues": diagnosis.similar_issue_numbers,
        "commands": diagnosis.commands,
        "stress_command": diagnosis.stress_command,
    }


@_get_fields.register
def _get_rate_fields(rate: FailureRate) -> JsonFields:
    return {"failures": rate.failure_count, "runs": rate.run_count}


@_get_fields.register
def _get_platforms_fields(platforms: PlatformComparison) -> JsonFields:
    return {"lanes": platforms.rates_by_job_key, "standout": platforms.outlier}


@_get_fields.register
def _get_outlier_fields(outlier: PlatformOutlier) -> JsonFields:
    return {"name": outlier.name, "rate": outlier.rate, "elsewhere": outlier.other_rate}


@_get_fields.register
def _get_onset_fields(onset: Onset) -> JsonFields:
    return {
        "first_failure": onset.first_failed_at,
        "earliest": onset.earliest_day,
        "before": onset.before,
        "after": onset.after,
    }


@_get_fields.register
def _get_commit_range_fields(commit_range: SuspectCommits) -> JsonFields:
    return {"after": commit_range.start_commit, "up_to": commit_range.end_commit, "commits": commit_range.commits}


@_get_fields.register
def _get_suspect_fields(suspect: CommitSummary) -> JsonFields:
    return {"commit": suspect.commit, "subject": suspect.subject}


@_get_fields.register
def _get_event_fields(event: ActivityEvent) -> JsonFields:
    return {
        "at": event.created_at,
        "actor": event.actor,
        "did": event.action,
        "why": event.reason,
        "pull": event.pull_number,
        "flake": event.flake_id,
        "flake_name": event.flake_name,
    }


@_get_fields.register
def _get_task_fields(tasks: PendingTaskSummary) -> JsonFields:
    return {
        "chore": tasks.task_type,
        "state": tasks.state,
        "count": tasks.count,
        "due_at": tasks.due_at,
        "error": tasks.error_type,
    }


@_get_fields.register
def _get_pull_fields(pull_request: PullRequestView) -> JsonFields:
    return {
        "number": pull_request.number,
        "author": pull_request.author,
        "state": pull_request.state,
        "head_commit": pull_request.head_commit,
        "base_branch": pull_request.base_branch,
        "comment": pull_request.comment_id,
        "commented_at": pull_request.commented_at,
        "why_silent": pull_request.comment_skip_reason,
    }


@_get_fields.register
def _get_run_fields(run: RunView) -> JsonFields:
    return {
        "id": run.id,
        "workflow": run.workflow,
        "event": run.event,
        "is_evidence": run.is_evidence,
        "commit": run.commit,
        "attempt": run.attempt,
        "conclusion": run.conclusion,
        "url": run.url,
        "created_at": run.created_at,
        "jobs": run.jobs,
        "retries": run.retries,
        "why_not_retried": run.retry_skip_reason,
    }


@_get_fields.register
def _get_job_fields(job: JobView) -> JsonFields:
    return {
        "id": job.id,
        "name": job.name,
        "attempt": job.attempt,
        "conclusion": job.conclusion,
        "url": job.url,
        "remark": job.remark,
        "failures": job.failures,
        "more_failures": job.omitted_failure_count,
    }


@_get_fields.register
def _get_failure_fields(failure: FailureView) -> JsonFields:
    return {
        "flake": failure.flake_id,
        "test": failure.test,
        "error": failure.error,
        "recovered": failure.recovered,
        "verdict": failure.verdict,
        "reason": failure.reason,
        "judged_now": failure.is_classified_on_demand,
    }


@_get_fields.register
def _get_retry_fields(retry: RetryView) -> JsonFields:
    return {"attempt": retry.attempt, "asked_by": retry.requested_by, "state": retry.state}


@_get_fields.register
def _get_failure_status_fields(failure: FailureStatus) -> JsonFields:
    return {
        "test": failure.test,
        "error": failure.error,
        "verdict": failure.verdict,
        "reason": failure.reason,
        "issue": failure.issue_number,
        "blocking": failure.is_blocking,
        "jobs": failure.job_names,
    }


@_get_fields.register
def _get_total_fields(total: CostTotal) -> JsonFields:
    return {"name": total.name, "flakes": total.flake_count, "seconds": total.lost_seconds}


@_get_fields.register
def _get_setting_fields(setting: EffectiveSetting) -> JsonFields:
    return {"key": setting.key, "value": setting.value, "source": setting.source}

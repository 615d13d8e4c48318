"""A pull request's verdicts and next action, from the same report as its comment."""

from dataclasses import dataclass

from bot.classification.verdict import VerdictLabel
from bot.messages.pull_request_report import (
    NextAction,
    PullRequestReport,
    ReportedFailure,
    UnexplainedJob,
    render_report_headline,
    render_report_next_step,
)
from bot.messages.verdicts import render_verdict_reason


@dataclass(frozen=True)
class FailureStatus:
    test: str | None
    error: str
    verdict: str
    reason: str  # Markdown
    issue_number: int | None
    is_blocking: bool
    job_names: list[str]


@dataclass(frozen=True)
class PullRequestStatus:
    headline: str  # Markdown
    next_step: str | None  # Markdown
    action: NextAction
    failures: list[FailureStatus]  # blocking ones first


def build_pull_request_status(report: PullRequestReport, *, is_open: bool) -> PullRequestStatus:
    """Summarize `report`. A closed pull request has no next step."""
    return PullRequestStatus(
        headline=render_report_headline(report) or "Some jobs did not run to the end.",
        next_step=render_report_next_step(report) if is_open else None,
        action=report.next_action if is_open else NextAction.NONE,
        failures=[
            *map(_build_failure_status, report.blocking_failures),
            *map(_build_unexplained_job_status, report.unexplained_jobs),
            *map(_build_failure_status, report.unrelated_failures),
        ],
    )


def _build_failure_status(reported: ReportedFailure) -> FailureStatus:
    return FailureStatus(
        test=reported.failure.test,
        error=reported.failure.headline,
        verdict=reported.verdict.label.value,
        reason=render_verdict_reason(reported.verdict),
        issue_number=reported.issue,
        is_blocking=reported.is_blocking,
        job_names=[job.text for job in reported.jobs],
    )


def _build_unexplained_job_status(unexplained: UnexplainedJob) -> FailureStatus:
    reason = "The failures found in the job's output may not be all that went wrong."
    return FailureStatus(
        test=None,
        error="",
        verdict=VerdictLabel.UNKNOWN.value,
        reason="The job's output could not be read." if unexplained.problem else reason,
        issue_number=None,
        is_blocking=True,
        job_names=[unexplained.job.text],
    )

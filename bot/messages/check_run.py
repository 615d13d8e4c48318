"""The text of the `flakebot` check run."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.messages.markdown import Link, format_count, render_markdown_template, render_within_size_limit
from bot.policy.required_checks import JobEvaluation, RequiredCheckState, decide_check_conclusion

MAX_LISTED_RESULTS = 100


@dataclass(frozen=True)
class RequiredCheckResult:
    job: Link
    evaluation: JobEvaluation


def render_check_output(
    results: Sequence[RequiredCheckResult], patterns: Sequence[str], *, is_running: bool
) -> tuple[str | None, str, str]:
    """Return the check's conclusion, title and summary. They are constant while CI runs, to save a write per job."""
    evaluations = [result.evaluation for result in results]
    conclusion = decide_check_conclusion(evaluations)
    if not conclusion:
        missing_names = [result.job.text for result in results if result.evaluation.state == RequiredCheckState.WAITING]
        pending_names = patterns if is_running else missing_names
        summary = render_markdown_template("check", pending_names=pending_names, is_running=is_running)
        return None, "Waiting for the required checks", summary
    by_severity = sorted(results, key=lambda result: list(RequiredCheckState).index(result.evaluation.state))
    summary = render_within_size_limit(
        lambda max_items: render_markdown_template("check", pending_names=(), results=by_severity, max_items=max_items),
        MAX_LISTED_RESULTS,
    )
    if blocking_count := sum(evaluation.is_blocking for evaluation in evaluations):
        return conclusion, f"{format_count(blocking_count, 'required check')} did not pass", summary
    has_waiver = any(evaluation.state == RequiredCheckState.QUARANTINED for evaluation in evaluations)
    return conclusion, "Only quarantined failures" if has_waiver else "All required checks passed", summary

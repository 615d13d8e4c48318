"""The regression checks that object to waiving one quarantined failure."""

from collections.abc import Sequence
from dataclasses import replace

from bot.classification.base_branch import find_base_failure_streak
from bot.classification.evidence import ClassificationInput, JobResult
from bot.classification.flakiness import is_always_failing
from bot.classification.regression_checks import find_excess_failures, find_touched_path
from bot.classification.rules import build_verdict
from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule


def find_objection(evidence: ClassificationInput, head_commit: str) -> Verdict | None:
    """Return the first regression check that objects to waiving the failure in `evidence`, as a `new` verdict.

    `head_commit` is the pull request's head, which differs from the tested commit in a merge group.
    A failure rate says nothing about the change while the base is broken, so only the diff is checked then.
    `decide_waiver` checks for a mass failure, because that needs all of the job's failures.
    """
    head_results = _list_passing_head_results(evidence, head_commit)
    if not is_broken_on_base(evidence):
        later_results = [
            result for result in evidence.job_results if not _is_superseded(result, head_results, evidence)
        ]
        if streak := find_excess_failures(later_results, evidence.occurrence.job_key, evidence.flake_rate):
            return replace(build_verdict(evidence, VerdictLabel.NEW, VerdictRule.REPEATS), streak=streak)
        if not head_results and is_always_failing(evidence.history, evidence.occurrence.job_key):
            return build_verdict(evidence, VerdictLabel.NEW, VerdictRule.ALWAYS_FAILS)
    if head_results:
        return None
    if evidence.changed_files is None:
        return build_verdict(evidence, VerdictLabel.NEW, VerdictRule.TOUCHED)  # An unknown diff may edit any path.
    path = find_touched_path(evidence.failure, evidence.changed_files)
    return replace(build_verdict(evidence, VerdictLabel.NEW, VerdictRule.TOUCHED), path=path) if path else None


def is_broken_on_base(evidence: ClassificationInput) -> bool:
    """Return whether the base branch fails this way more often than the flake's rate explains."""
    return bool(find_base_failure_streak(evidence, is_flaky=True))


def _list_passing_head_results(evidence: ClassificationInput, head_commit: str) -> Sequence[JobResult]:
    """Return the results of earlier runs of `head_commit` if all ended in a pass and one is of this job, else none.

    Such a pass answers the objections up to that run. Failures since then are still compared with the rate.
    """
    results = [
        result for result in evidence.job_results if result.commit == head_commit and _is_earlier_run(result, evidence)
    ]
    has_passed = any(result.job_key == evidence.occurrence.job_key for result in results) and not any(
        result.is_persistent for result in results
    )
    return results if has_passed else ()


def _is_earlier_run(result: JobResult, evidence: ClassificationInput) -> bool:
    return result.commit != evidence.occurrence.commit or result.started_at < evidence.occurrence.started_at


def _is_superseded(result: JobResult, head_results: Sequence[JobResult], evidence: ClassificationInput) -> bool:
    """Return whether `result` is from a run no later than the one in which the head commit passed."""
    return bool(head_results) and result.started_at <= head_results[-1].started_at and _is_earlier_run(result, evidence)

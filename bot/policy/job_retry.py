"""The retry policy for one failed job: whether a re-run is more likely to pass than not.

A retry needs neither a complete result nor a proven flake, because the re-run executes whatever was skipped and a
regression fails again. docs/verdicts.md lists the same rules.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bot.classification.evidence import ClassificationInput
from bot.classification.regression_checks import (
    DEFAULT_SIGNIFICANCE_LEVEL,
    STRICT_SIGNIFICANCE_LEVEL,
    exceeds_flake_rate,
    find_excess_failures,
    find_touched_file,
)
from bot.classification.transience import (
    NEUTRAL_PROBABILITY,
    JobRecord,
    estimate_from_job,
    estimate_from_occurrences,
    smooth_fraction,
)
from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import FailureKind
from bot.policy.automatic_retry import MIN_PASS_PROBABILITY, RetrySkipReason

_REGRESSION_RULES = (VerdictRule.REPEATS, VerdictRule.REPEATS_ALONE, VerdictRule.MASS_FAILURE)
_REGRESSION_REASONS = (
    RetrySkipReason.BUILD_ERROR,
    RetrySkipReason.MASS_FAILURE,
    RetrySkipReason.REPEATED,
    RetrySkipReason.TOUCHED,
)
_DOCUMENTATION_SUFFIXES = (".md", ".rst", ".adoc")


@dataclass(frozen=True)
class RetryInput:
    """One failure of a job, or the job itself if its output shows none."""

    evidence: ClassificationInput
    verdict: Verdict
    job_record: JobRecord = field(default_factory=JobRecord)
    test_transient_count: int = 0  # Other changes on which the test was transient with a similar or unknown error.


@dataclass(frozen=True)
class RetryAdvice:
    pass_probability: float
    skip_reason: RetrySkipReason | None = None
    is_known_flake: bool = False  # Every failure is excused, so the re-run comes first in the budget.


def combine_job_advice(job_advice: Sequence[RetryAdvice]) -> RetryAdvice:
    """Return the advice for a run, which passes only if each of its failed jobs does."""
    probability = math.prod(advice.pass_probability for advice in job_advice)
    reasons = (advice.skip_reason for advice in sorted(job_advice, key=lambda advice: advice.pass_probability))
    skip_reason = next(filter(None, reasons), _check_probability(probability))
    return RetryAdvice(probability, skip_reason, all(advice.is_known_flake for advice in job_advice))


def advise_job_retry(inputs: Sequence[RetryInput]) -> RetryAdvice:
    """Return the advice for the failure that is least likely to pass. One job's failures often share a cause."""
    advice = min(map(advise_failure_retry, inputs), key=lambda advice: advice.pass_probability)
    return replace(advice, is_known_flake=all(retry_input.verdict.is_unrelated for retry_input in inputs))


def advise_failure_retry(retry_input: RetryInput) -> RetryAdvice:
    """Return the probability that a re-run lacks one failure, and the reason against trying, if there is one."""
    if reason := _find_deterministic_cause(retry_input.evidence, retry_input.verdict):
        return RetryAdvice(0.0, reason)
    probability = _estimate_pass_probability(retry_input)
    return RetryAdvice(probability, _check_probability(probability))


def is_tied_to_change(retry_input: RetryInput) -> bool:
    """Return whether the evidence justifies telling the author to fix the failure.

    That takes a regression check against a known flake, or a failure that nothing else has shown and that looks
    deterministic. A failure that was merely seen for the first time counts only in a job with enough passing history,
    and only if the change edits more than documentation.
    """
    evidence, verdict = retry_input.evidence, retry_input.verdict
    if verdict.rule in _REGRESSION_RULES or verdict.path:
        return True
    if verdict.rule == VerdictRule.WAS_FIXED:
        return find_touched_file(evidence) is not None
    if verdict.is_unrelated or evidence.other_occurrences:
        return False
    reason = advise_failure_retry(retry_input).skip_reason
    return reason in _REGRESSION_REASONS or (
        reason == RetrySkipReason.UNLIKELY_TO_PASS
        and verdict.rule == VerdictRule.NEVER_SEEN
        and evidence.flake_rate < DEFAULT_SIGNIFICANCE_LEVEL
        and not _is_documentation_only(evidence.changed_files)
    )


def _is_documentation_only(changed_files: Sequence[str] | None) -> bool:
    return {path.lower().endswith(_DOCUMENTATION_SUFFIXES) for path in changed_files or ()} == {True}


def _check_probability(probability: float) -> RetrySkipReason | None:
    return RetrySkipReason.UNLIKELY_TO_PASS if probability < MIN_PASS_PROBABILITY else None


def _find_deterministic_cause(evidence: ClassificationInput, verdict: Verdict) -> RetrySkipReason | None:
    """Return the reason to expect the same failure on every run, if there is one."""
    if verdict.label == VerdictLabel.BROKEN_ON_BASE or _continues_base_streak(evidence, verdict):
        return RetrySkipReason.BROKEN_BASE
    if evidence.failure.kind == FailureKind.BUILD and not verdict.is_unrelated:
        return RetrySkipReason.BUILD_ERROR
    if evidence.is_mass_failure:
        return RetrySkipReason.MASS_FAILURE
    if _has_repeated(evidence, verdict):
        return RetrySkipReason.REPEATED
    if verdict.rule == VerdictRule.ALWAYS_FAILS:
        return RetrySkipReason.UNLIKELY_TO_PASS
    return RetrySkipReason.TOUCHED if not _matches_known_flake(verdict) and find_touched_file(evidence) else None


def _matches_known_flake(verdict: Verdict) -> bool:
    return verdict.is_unrelated or verdict.rule in (VerdictRule.TOUCHED, VerdictRule.REPEATS)


def _has_repeated(evidence: ClassificationInput, verdict: Verdict) -> bool:
    """Return whether the change has failed this way too often for a re-run to be worth trying.

    A known flake needs the strict significance level, because a wrong retry costs less than a wrong verdict.
    """
    if verdict.is_unrelated or verdict.rule == VerdictRule.REPEATS_ALONE:
        return not verdict.is_unrelated
    level = STRICT_SIGNIFICANCE_LEVEL if _matches_known_flake(verdict) else DEFAULT_SIGNIFICANCE_LEVEL
    return bool(find_excess_failures(evidence.job_results, evidence.occurrence.job_key, evidence.flake_rate, level))


def _continues_base_streak(evidence: ClassificationInput, verdict: Verdict) -> bool:
    """Return whether a base branch failed this way in its previous run too, more often than a known flake would."""
    own = evidence.occurrence
    earlier = [result for result in evidence.base.around_failure if result.started_at < own.started_at]
    if not (own.on_base and earlier and earlier[-1].is_persistent):
        return False
    return not verdict.is_unrelated or exceeds_flake_rate(2, 2, evidence.flake_rate)


def _estimate_pass_probability(retry_input: RetryInput) -> float:
    """Estimate from the most specific evidence there is: the signature, then the test, then the job."""
    evidence, transient_count = retry_input.evidence, retry_input.test_transient_count
    if _matches_known_flake(retry_input.verdict):
        return 1 - evidence.flake_rate
    if evidence.other_occurrences:
        return min(estimate_from_occurrences(evidence.other_occurrences), 1 - evidence.flake_rate)
    if transient_count:
        return smooth_fraction(transient_count, transient_count, NEUTRAL_PROBABILITY)
    return estimate_from_job(evidence.failure, retry_input.job_record, on_base=evidence.occurrence.on_base)

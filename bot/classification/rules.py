"""The rules that give a failure its verdict. docs/verdicts.md lists the same rules in the same order."""

from dataclasses import replace
from datetime import timedelta

from bot.classification.base_branch import find_base_failure_streak, is_base_fixed
from bot.classification.evidence import ClassificationInput
from bot.classification.flakiness import is_always_failing, is_flake_established, list_occurrences_since_fix
from bot.classification.regression_checks import MIN_CONSECUTIVE_FAILURES, find_excess_failure_window, find_touched_file
from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import Failure, FailureKind
from bot.parsing.infrastructure_catalog import can_be_caused_by_change

OUTAGE_WINDOW = timedelta(hours=2)  # Infrastructure errors this close together may have one cause.
CLOSING_DELAY = timedelta(minutes=1)  # A fix's own run may start just before the merge closes its issue.


def classify_failure(evidence: ClassificationInput) -> Verdict:
    """Return the verdict of the first rule that applies."""
    if evidence.failure.kind == FailureKind.INFRASTRUCTURE and not evidence.failure.test:
        return _classify_infrastructure_error(evidence)
    is_flaky = _is_flake(evidence)
    if verdict := _check_base_branch(evidence, is_flaky=is_flaky):
        return verdict
    if not is_flaky:
        return build_verdict(evidence, VerdictLabel.NEW, _choose_unproven_rule(evidence))
    flaky = build_verdict(evidence, VerdictLabel.FLAKY, VerdictRule.KNOWN_FLAKE)
    return _check_for_regression(evidence) or replace(flaky, should_update_branch=_lacks_fix(evidence))


def classify_unsigned_failure(failure: Failure) -> Verdict:
    """Return the verdict on a failure that has no signature, and so no history."""
    return Verdict(VerdictLabel.NEW if failure.test else VerdictLabel.UNKNOWN, VerdictRule.UNRECOGNISABLE)


def build_verdict(evidence: ClassificationInput, label: VerdictLabel, rule: VerdictRule) -> Verdict:
    """Return a verdict with `label`, `rule` and the statistics from outside the change."""
    others = evidence.other_occurrences
    example = max(others, key=lambda other: (not other.fork, other.recovered, other.on_base), default=None)
    return Verdict(
        label,
        rule,
        failure_count=len(others),
        recovered_count=sum(other.recovered for other in others),
        run_count=evidence.other_run_count,
        day_count=evidence.history.day_count,
        is_declared=evidence.history.is_declared,
        branch=evidence.occurrence.branch,
        example_url=example.url if example else "",
    )


def _classify_infrastructure_error(evidence: ClassificationInput) -> Verdict:
    own = evidence.occurrence
    trusted = [
        other
        for other in evidence.other_occurrences
        if not other.fork and (other.on_base or other.author not in ("", own.author))
    ]
    if any(abs(other.occurred_at - own.occurred_at) <= OUTAGE_WINDOW for other in trusted):
        return build_verdict(evidence, VerdictLabel.INFRASTRUCTURE, VerdictRule.ENVIRONMENT)
    may_be_caused = can_be_caused_by_change(evidence.failure)
    is_independent = evidence.history.is_declared or any(other.on_base or other.recovered for other in trusted)
    if may_be_caused and not is_independent:
        return build_verdict(evidence, VerdictLabel.NEW, VerdictRule.COULD_BE_CAUSED)
    if streak := find_excess_failure_window(evidence) if may_be_caused else _find_consecutive_failures(evidence):
        repeated = build_verdict(evidence, VerdictLabel.NEW, VerdictRule.REPEATS_ALONE)
        return _check_base_branch(evidence, is_flaky=True) or replace(repeated, streak=streak)
    return build_verdict(evidence, VerdictLabel.INFRASTRUCTURE, VerdictRule.ENVIRONMENT)


def _find_consecutive_failures(evidence: ClassificationInput) -> tuple[int, int] | None:
    """Return the failure and run counts if this job's last runs all failed. One outage affects a whole matrix."""
    results = [result for result in evidence.job_results if result.job_key == evidence.occurrence.job_key]
    failure_count = sum(result.is_persistent for result in results[-MIN_CONSECUTIVE_FAILURES:])
    return (failure_count, failure_count) if failure_count == MIN_CONSECUTIVE_FAILURES else None


def _check_base_branch(evidence: ClassificationInput, *, is_flaky: bool) -> Verdict | None:
    if not (streak := find_base_failure_streak(evidence, is_flaky=is_flaky)):
        return None
    if evidence.exceeds_base_failures:
        return build_verdict(evidence, VerdictLabel.NEW, VerdictRule.MASS_FAILURE)
    return replace(
        build_verdict(evidence, VerdictLabel.BROKEN_ON_BASE, VerdictRule.BASE_FAILS),
        streak=(len(streak), len(streak)),
        example_url=streak[-1].url,
        should_update_branch=is_base_fixed(evidence, streak),
    )


def _is_flake(evidence: ClassificationInput) -> bool:
    own, others, is_declared = evidence.occurrence, evidence.other_occurrences, evidence.history.is_declared
    if _contains_fix(evidence):
        others = [other for other in list_occurrences_since_fix(evidence.history) if other.commit != own.commit]
        is_declared = False
    if evidence.changed_files is None and not own.on_base:  # The change may edit the test.
        return is_flake_established(evidence.failure, others, is_declared)
    return is_flake_established(evidence.failure, others, is_declared, own)


def _lacks_fix(evidence: ClassificationInput) -> bool:
    fixed_at, base_time = evidence.history.fixed_at, evidence.base.pushed_at or evidence.occurrence.started_at
    return fixed_at is not None and base_time < fixed_at - CLOSING_DELAY


def _contains_fix(evidence: ClassificationInput) -> bool:
    return evidence.history.fixed_at is not None and not _lacks_fix(evidence)


def _check_for_regression(evidence: ClassificationInput) -> Verdict | None:
    """Return the verdict of the first regression check that objects to calling the failure a flake."""
    if streak := find_excess_failure_window(evidence):
        return replace(build_verdict(evidence, VerdictLabel.NEW, VerdictRule.REPEATS), streak=streak)
    if evidence.occurrence.recovered:
        return None
    if is_always_failing(evidence.history, evidence.occurrence.job_key):
        return build_verdict(evidence, VerdictLabel.NEW, VerdictRule.ALWAYS_FAILS)
    if evidence.is_mass_failure:
        return build_verdict(evidence, VerdictLabel.NEW, VerdictRule.MASS_FAILURE)
    path = find_touched_file(evidence)
    return replace(build_verdict(evidence, VerdictLabel.NEW, VerdictRule.TOUCHED), path=path) if path else None


def _choose_unproven_rule(evidence: ClassificationInput) -> VerdictRule:
    """Return the rule that says why the failure is not a known flake."""
    if _contains_fix(evidence):
        return VerdictRule.WAS_FIXED
    if others := evidence.other_occurrences:
        return VerdictRule.UNCONFIRMED if any(other.recovered for other in others) else VerdictRule.NEVER_PASSED
    has_recovered = evidence.occurrence.recovered or any(result.recovered for result in evidence.job_results)
    return VerdictRule.ONLY_HERE if has_recovered and not evidence.occurrence.on_base else VerdictRule.NEVER_SEEN

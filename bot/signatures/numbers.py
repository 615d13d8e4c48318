"""Comparison of the numbers that masking removes, where they distinguish one failure from another."""

import math
import re
from dataclasses import dataclass

from bot.parsing.lazy_regex import compile_regex
from bot.parsing.tolerance import ToleranceViolation, parse_tolerance_violation
from bot.signatures.comparisons import NumericComparison, extract_counts, parse_numeric_comparison

# A flake's error varies, so one example bounds the next only loosely, and from below hardly at all.
_MAX_ERROR_GROWTH = 20
_MAX_ERROR_SHRINKAGE = 1000
_MAX_ERROR_GROWTH_TO_ZERO = 2  # A result of 0 usually means that nothing works.
_BOUND_MARGIN = 0.1  # As a fraction of an inequality's bound: a very small known error says nothing of the variance.
_MIN_TOTAL_COUNT = 5
_MIN_COUNTER_VALUE = 20
_MIN_CLOCK_VALUE = 1e6  # Larger numbers are timestamps or ids.
_MAX_LITERAL_DIGITS = 4

# The wording of a project's own assertion helper.
_STATED_ERROR = compile_regex(
    r"\b(?:err(?:or)?|diff\w*|distance|deviation|delta|drift|residual|off by)\b[a-z ]{0,20}[:=]? ?"
    r"(\d{1,30}\.\d{1,30}(?:e[+-]?\d\d?)?|\d+e[+-]?\d\d?)(?![.\d])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class NumericFeatures:
    violation: ToleranceViolation | None = None
    comparison: NumericComparison | None = None
    counts: tuple[int, ...] = ()


def extract_numeric_features(message: str) -> NumericFeatures:
    violation, comparison = parse_tolerance_violation(message), parse_numeric_comparison(message)
    if not violation and not comparison and (stated := _STATED_ERROR.search(message)):
        violation = ToleranceViolation(absolute_error=float(stated[1]))
    return NumericFeatures(violation, comparison, extract_counts(message))


def are_numeric_features_similar(known: NumericFeatures, observed: NumericFeatures, is_same_assertion: bool) -> bool:
    """Return whether the numbers of `observed` are within what the flake `known` may produce.

    `is_same_assertion` means that the statement or the line shows both to come from one assertion.
    """
    first, second = known.comparison, observed.comparison
    if first and second and _are_operands_swapped(first, second) and not first.is_discrete:
        return False
    if known.violation or observed.violation:
        return not (known.violation and observed.violation) or _are_violations_similar(
            known.violation, observed.violation
        )
    if not first or not second:
        return not _is_total_failure(known.counts, observed.counts)
    return _are_differences_similar(first, second) and (is_same_assertion or _can_be_same_assertion(first, second))


def are_field_values_similar(known: NumericComparison, observed: NumericComparison) -> bool:
    """Return whether a field of two compared objects is wrong by a similar amount in `known` and `observed`."""
    if min(map(abs, known.operands + observed.operands)) > _MIN_CLOCK_VALUE and known.difference:
        is_timestamp = abs(known.difference) < abs(known.operands[0]) / _MIN_CLOCK_VALUE
        return not is_timestamp or abs(observed.difference) <= abs(known.difference) * _MAX_ERROR_SHRINKAGE
    return not _has_common_operand(known, observed) or _are_differences_similar(known, observed)


def _is_total_failure(known: tuple[int, ...], observed: tuple[int, ...]) -> bool:
    """Return whether, of two counts in an unknown wording, one has fallen to 0 from nearly the other, constant one."""
    if len(known) != 2 or len(observed) != 2:
        return False
    total = max(known)
    is_nearly_complete = total >= _MIN_TOTAL_COUNT and total * 0.75 <= min(known) < total
    return is_nearly_complete and observed == tuple(count if count == total else 0 for count in known)


def _are_violations_similar(known: ToleranceViolation, observed: ToleranceViolation) -> bool:
    """Compare by any measure that both have. Near an expected value of 0, the relative ones are unstable."""
    if known.is_non_finite != observed.is_non_finite or (known.rtol and observed.rtol and known.rtol != observed.rtol):
        return False
    measures = (
        (known.ratio, observed.ratio),
        (known.relative_error, observed.relative_error),
        (known.absolute_error, observed.absolute_error),
    )
    factors = [second / first for first, second in measures if first and second and math.isfinite(first)]
    return not factors or any(1 / _MAX_ERROR_SHRINKAGE <= factor <= _MAX_ERROR_GROWTH for factor in factors)


def _are_differences_similar(known: NumericComparison, observed: NumericComparison) -> bool:
    """Compare the sign and the size of the differences: too few is not too many, and none is not one too few."""
    if known.is_discrete and observed.is_discrete and known.difference * observed.difference < 0:
        return False
    known_size, observed_size = (min(map(abs, comparison.operands)) for comparison in (known, observed))
    known_error, observed_error = abs(known.difference), abs(observed.difference)
    margin = known_size * _BOUND_MARGIN if known.is_inequality and known_size < _MIN_CLOCK_VALUE else 0
    if not known_error:  # A strict inequality failed on equal operands.
        return observed_error <= max(margin, _MAX_ERROR_GROWTH if known.is_discrete else 1)
    if known_size and not observed_size:
        return observed_error <= max(known_error * _MAX_ERROR_GROWTH_TO_ZERO, margin)
    growth = _MAX_ERROR_GROWTH * (max(1, observed_size / known_size) if _have_both_moved(known, observed) else 1)
    is_known_zero = known.is_discrete and not known_size and observed_size > known_error / 2
    shrinkage = _MAX_ERROR_GROWTH if is_known_zero else _MAX_ERROR_SHRINKAGE
    is_too_small = known_error > observed_error * shrinkage and not known.is_inequality
    return observed_error <= max(known_error * growth, margin) and not is_too_small


def _can_be_same_assertion(known: NumericComparison, observed: NumericComparison) -> bool:
    """Return whether the two have one expected value, or both of their operands are measured."""
    operands = known.operands + observed.operands
    is_counter = known.difference == observed.difference and min(operands) >= _MIN_COUNTER_VALUE
    is_clock = any(min(pair) > _MIN_CLOCK_VALUE for pair in zip(known.operands, observed.operands, strict=True))
    has_no_literal = all(float(f"{operand:.{_MAX_LITERAL_DIGITS}g}") != operand for operand in operands)
    return _has_common_operand(known, observed) or is_counter or is_clock or has_no_literal


def _has_common_operand(known: NumericComparison, observed: NumericComparison) -> bool:
    return known.operands[0] == observed.operands[0] or known.operands[1] == observed.operands[1]


def _have_both_moved(known: NumericComparison, observed: NumericComparison) -> bool:
    return 0 not in known.operands and not _has_common_operand(known, observed)


def _are_operands_swapped(known: NumericComparison, observed: NumericComparison) -> bool:
    """Return whether each expects the value that the other got, which means that the expectation has changed."""
    tolerance = abs(known.difference) / 1000
    return all(abs(a - b) < tolerance for a, b in zip(known.operands, reversed(observed.operands), strict=True))

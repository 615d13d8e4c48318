"""Summarizes a failure's numerical tolerance violations, and suggests a tolerance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_UP, Context

from bot.parsing.tolerance import ToleranceViolation

_MARGIN = 1.5
_MAX_BOUNDARY_FRACTION = 0.05


@dataclass(frozen=True, slots=True)
class SuggestedTolerance:
    """Tolerances that would have covered every violation."""

    rtol: float | None
    atol: float | None
    margin: float  # the minimum ratio of these tolerances to the worst violation


@dataclass(frozen=True, slots=True)
class ViolationSummary:
    count: int
    worst: ToleranceViolation
    suggested_tolerance: SuggestedTolerance | None  # None where a wider tolerance would hide a bug

    @property
    def is_boundary_case(self) -> bool:
        """Whether a few elements have a large error and the rest are correct."""
        is_large_and_finite = self.worst.is_large and not self.worst.is_non_finite
        return is_large_and_finite and 0 < (self.worst.mismatch_fraction or 0) <= _MAX_BOUNDARY_FRACTION


def summarize_violations(violations: Sequence[ToleranceViolation]) -> ViolationSummary | None:
    if not violations:
        return None
    worst = max(violations, key=_get_severity)
    return ViolationSummary(len(violations), worst, None if worst.is_large else _suggest_tolerance(violations))


def _get_severity(violation: ToleranceViolation) -> tuple[bool, bool, float, float]:
    return violation.is_non_finite, violation.is_large, violation.ratio or 0, violation.absolute_error or 0


def _suggest_tolerance(violations: Sequence[ToleranceViolation]) -> SuggestedTolerance | None:
    rtol = _find_maximum(v.ratio * v.rtol for v in violations if v.ratio and v.rtol and not v.is_expected_zero)
    atol = _find_maximum(v.ratio * (v.atol or 0) if v.ratio else v.absolute_error or 0 for v in violations)
    if not (margins := [_add_margin(required) / required for required in (rtol, atol) if required]):
        return None
    return SuggestedTolerance(rtol and _add_margin(rtol), atol and _add_margin(atol), min(margins))


def _find_maximum(values: Iterable[float]) -> float | None:
    return max(values, default=None) or None


def _add_margin(required: float) -> float:
    """Multiply by `_MARGIN` and round up to one significant digit, as tolerances are usually written."""
    return float(Context(prec=1, rounding=ROUND_UP).create_decimal(f"{required * _MARGIN:.6g}"))

"""The size of a numeric tolerance violation, parsed from an assertion's message."""

import math
from dataclasses import dataclass
from functools import lru_cache

from bot.parsing.tolerance_patterns import NON_FINITE_PATTERN, extract_tolerance_values

_LARGE_RATIO = 10
_LARGE_RELATIVE_ERROR = 0.01  # Applies if the message has no tolerance.
_MAX_ROUNDING_ERROR = 1e-5  # About 100 ulps in single precision.


@dataclass(frozen=True, slots=True)
class ToleranceViolation:
    ratio: float | None = None  # Error over tolerance. An upper bound if the message has only the maxima.
    rtol: float | None = None
    atol: float | None = None  # For pytest.approx, the combination of its two tolerances.
    absolute_error: float | None = None
    relative_error: float | None = None
    mismatch_fraction: float | None = None  # The fraction of the elements that mismatched.
    is_non_finite: bool = False  # A value is NaN or infinite.
    is_expected_zero: bool = False  # The expected value is 0, so no relative tolerance applies.

    @property
    def is_large(self) -> bool:
        """Whether the error is too large to be a rounding error."""
        error = self.absolute_error if self.is_expected_zero else self.relative_error
        if self.is_non_finite or (error is not None and error < _MAX_ROUNDING_ERROR):
            return self.is_non_finite
        if self.ratio is None:
            return self.is_expected_zero or (self.relative_error or 0) > _LARGE_RELATIVE_ERROR
        return self.ratio > _LARGE_RATIO


@lru_cache(maxsize=1024)
def parse_tolerance_violation(message: str) -> ToleranceViolation | None:
    """Return the largest violation that `message` reports, if any."""
    is_non_finite = bool(NON_FINITE_PATTERN.search(message))
    violations = [_build_violation(values, is_non_finite) for values in extract_tolerance_values(message)]
    return max(
        filter(None, violations), key=lambda violation: (violation.is_non_finite, violation.ratio or 0), default=None
    )


def _build_violation(values: dict[str, float], is_non_finite: bool) -> ToleranceViolation | None:
    rtol, atol, fraction = values.get("rtol"), _get_absolute_tolerance(values), _compute_mismatch_fraction(values)
    if is_non_finite or any(not math.isfinite(values.get(name, 0)) for name in ("actual", "expected", "absolute")):
        return ToleranceViolation(rtol=rtol, atol=atol, mismatch_fraction=fraction, is_non_finite=True)
    absolute, relative = _compute_errors(values)
    if absolute is None and "ratio" not in values:
        return None
    # NumPy leaves expected zeros out of the relative difference: if that is within `rtol`, the zeros mismatched.
    is_expected_zero = relative == math.inf or (
        relative is not None and relative < (rtol or 0) and "ratio" not in values
    )
    ratio = values.get("ratio") or _compute_ratio((absolute, atol), (None if is_expected_zero else relative, rtol))
    return ToleranceViolation(
        ratio if ratio and math.isfinite(ratio) else None,
        rtol,
        atol,
        absolute,
        relative,
        fraction,
        False,
        is_expected_zero,
    )


def _get_absolute_tolerance(values: dict[str, float]) -> float | None:
    if "decimals" in values:
        return 1.5 * 10 ** -values["decimals"]
    return 0.5 * 10 ** -values["places"] if "places" in values else values.get("atol")


def _compute_mismatch_fraction(values: dict[str, float]) -> float | None:
    if values.get("total"):
        return values["wrong"] / values["total"]
    return values["percent"] / 100 if "percent" in values else None


def _compute_errors(values: dict[str, float]) -> tuple[float | None, float | None]:
    """Return the absolute and the relative error."""
    if "actual" in values and "expected" in values:
        absolute = abs(values.get("absolute", values["actual"] - values["expected"]))
        return absolute, absolute / abs(values["expected"]) if values["expected"] else math.inf
    return values.get("absolute"), values.get("relative")


def _compute_ratio(*errors_and_tolerances: tuple[float | None, float | None]) -> float | None:
    """Return the smallest ratio of an error to its tolerance, because an element is allowed both tolerances.

    The result is at least 1: printed values are rounded.
    """
    ratios = [error / tolerance for error, tolerance in errors_and_tolerances if error and tolerance]
    return max(min(ratios), 1.0) if ratios else None

"""Confidence intervals and tests for rates."""

from math import exp, lgamma, log, sqrt

_Z_SCORE = 1.96  # for 95%


def compute_wilson_interval(event_count: int, trial_count: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for a rate, which remains valid for few trials and rare events."""
    trial_count = max(trial_count, event_count)
    if not trial_count:
        return 0.0, 1.0
    center = event_count + _Z_SCORE**2 / 2
    spread = _Z_SCORE * sqrt(event_count * (trial_count - event_count) / trial_count + _Z_SCORE**2 / 4)
    low, high = ((center + side * spread) / (trial_count + _Z_SCORE**2) for side in (-1, 1))
    return low if event_count else 0.0, high if event_count < trial_count else 1.0


def compute_binomial_tail(event_count: int, trial_count: int, rate: float) -> float:
    """Return the probability of at least `event_count` events in `trial_count` trials at `rate`."""
    if event_count > trial_count or rate <= 0 or rate >= 1 or event_count <= 0:
        return float(event_count <= 0 or (event_count <= trial_count and rate >= 1))
    if event_count <= trial_count * rate:
        return max(
            0.0, 1 - sum(_compute_binomial_probability(count, trial_count, rate) for count in range(event_count))
        )
    return min(
        1.0,
        sum(_compute_binomial_probability(count, trial_count, rate) for count in range(event_count, trial_count + 1)),
    )


def _compute_binomial_probability(event_count: int, trial_count: int, rate: float) -> float:
    log_combinations = lgamma(trial_count + 1) - lgamma(event_count + 1) - lgamma(trial_count - event_count + 1)
    return exp(log_combinations + event_count * log(rate) + (trial_count - event_count) * log(1 - rate))

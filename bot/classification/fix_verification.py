"""How many runs reproduce a flake, and the sequential test that verifies its fix.

The test runs the baseline until its 7th failure, and the fix must then pass as many runs as that took. If both fail
independently at rate p, the fix outlasts each of the 7 geometric waiting times with probability (1 - p) / (2 - p),
which is below 1/2. The false positive rate is therefore below 2**-7, or 0.78%, although the data decide when to stop.
"""

from math import ceil, log, log1p, prod

SIGNIFICANCE_LEVEL = 0.01
BASELINE_FAILURE_TARGET = 7
_POISSON_MEAN_FOR_TARGET = 11.85  # A Poisson count with this mean reaches BASELINE_FAILURE_TARGET 95% of the time.


def compute_required_run_count(failure_rate: float) -> int:
    """Return the fewest runs that show a flake of `failure_rate` at least once, with probability 99%."""
    _validate_rate(failure_rate)
    return 1 if failure_rate == 1 else ceil(log(SIGNIFICANCE_LEVEL) / log1p(-failure_rate))


def compute_baseline_run_count(failure_rate: float) -> int:
    """Return a `--runs` with which `--baseline` verifies a real fix of a flake of `failure_rate` 95% of the time."""
    _validate_rate(failure_rate)
    return ceil(_POISSON_MEAN_FOR_TARGET / failure_rate)


def is_baseline_sufficient(failed_run_count: int, run_count: int) -> bool:
    """Return whether `run_count` passes of the fix would be significant by Fisher's exact test.

    That holds for BASELINE_FAILURE_TARGET failures in any number of runs, and for 5 or 6 in a very short series.
    """
    p_value = prod((run_count - index) / (2 * run_count - index) for index in range(failed_run_count))
    return p_value < SIGNIFICANCE_LEVEL


def is_fix_verified(baseline_failed_run_count: int, baseline_run_count: int, passed_run_count: int) -> bool:
    """Return whether `passed_run_count` runs of a fix, none of which failed, show that the failure rate fell."""
    is_sufficient = is_baseline_sufficient(baseline_failed_run_count, baseline_run_count)
    return is_sufficient and passed_run_count >= baseline_run_count


def _validate_rate(failure_rate: float) -> None:
    if not 0 < failure_rate <= 1:
        raise ValueError(f"failure_rate must be above 0 and at most 1, not {failure_rate}")

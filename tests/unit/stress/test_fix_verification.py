from math import comb
from random import Random

import pytest

from bot.classification.fix_verification import (
    BASELINE_FAILURE_TARGET,
    compute_baseline_run_count,
    compute_required_run_count,
    is_baseline_sufficient,
    is_fix_verified,
)


def simulate_comparison(random, baseline_rate, fixed_rate, max_run_count):
    """Follow the stopping rules of `compare_with_baseline`, and return whether the fix is verified."""
    run_count = failed_run_count = 0
    while run_count < max_run_count and failed_run_count < BASELINE_FAILURE_TARGET:
        run_count += 1
        failed_run_count += random.random() < baseline_rate
    has_failure = random.binomialvariate(run_count, fixed_rate) > 0
    return not has_failure and is_fix_verified(failed_run_count, run_count, run_count)


def compute_false_positive_rate(rate, max_run_count):
    """Sum the probability of every path on which unchanged code is verified."""
    target = BASELINE_FAILURE_TARGET
    paths = [(target, count, comb(count - 1, target - 1)) for count in range(target, max_run_count + 1)]
    paths += [(count, max_run_count, comb(max_run_count, count)) for count in range(min(target, max_run_count + 1))]
    return sum(
        order_count * rate**failed_count * (1 - rate) ** (2 * run_count - failed_count)
        for failed_count, run_count, order_count in paths
        if is_fix_verified(failed_count, run_count, run_count)
    )


@pytest.mark.parametrize(("rate", "max_run_count"), [(0.02, 500), (0.1, 500), (0.1, 70), (0.3, 12), (0.6, 500)])
def test_simulated_false_positive_rate_is_below_one_percent(rate, max_run_count):
    random = Random(1)
    assert sum(simulate_comparison(random, rate, rate, max_run_count) for _ in range(10_000)) < 100


@pytest.mark.parametrize("max_run_count", [*range(1, 25), 100, 2000])
def test_exact_false_positive_rate_is_below_one_percent(max_run_count):
    rates = [0.005, *(percent / 100 for percent in range(1, 100, 2))]
    assert max(compute_false_positive_rate(rate, max_run_count) for rate in rates) < 0.01


@pytest.mark.parametrize("rate", [0.02, 0.2, 0.9])
def test_recommended_run_count_verifies_a_real_fix(rate):
    random, run_count = Random(2), compute_baseline_run_count(rate)
    assert sum(simulate_comparison(random, rate, 0, run_count) for _ in range(1000)) > 930


@pytest.mark.parametrize(
    ("failed_run_count", "run_count", "expected"),
    [(0, 0, False), (0, 500, False), (4, 4, False), (5, 5, True), (6, 10, True), (6, 40, False), (7, 10**6, True)],
)
def test_baseline_sufficiency(failed_run_count, run_count, expected):
    assert is_baseline_sufficient(failed_run_count, run_count) == expected


def test_fix_needs_as_many_runs_as_the_baseline():
    assert [is_fix_verified(7, 50, run_count) for run_count in (49, 50)] == [False, True]


def test_required_run_count():
    assert [compute_required_run_count(rate) for rate in (0.02, 0.5, 1)] == [228, 7, 1]
    with pytest.raises(ValueError, match="failure_rate"):
        compute_required_run_count(0)

from datetime import UTC, datetime, timedelta
from math import comb

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.classification.statistics import compute_binomial_tail, compute_wilson_interval
from bot.history.replay import replay_history
from bot.history.replay_input import ReplayJob
from tests.support.samples import TIMEOUT_FAILURE, build_pytest_log

counts = st.integers(0, 60)


@given(counts, counts)
def test_interval_contains_the_ratio_and_narrows_with_more_trials(event_count, other_count):
    trial_count = event_count + other_count + 1
    (low, high), (closer_low, closer_high) = (
        compute_wilson_interval(event_count, trial_count),
        compute_wilson_interval(event_count * 4, trial_count * 4),
    )
    assert 0 <= low <= closer_low <= event_count / trial_count <= closer_high <= high <= 1


@given(counts, counts, st.floats(0, 1))
def test_tail_is_the_binomial_sum(event_count, trial_count, rate):
    exact = sum(
        comb(trial_count, k) * rate**k * (1 - rate) ** (trial_count - k) for k in range(event_count, trial_count + 1)
    )
    assert compute_binomial_tail(event_count, trial_count, rate) == pytest.approx(exact, abs=1e-9)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 1), st.booleans()), max_size=20))
def test_fork_runs_never_cause_an_unrelated_verdict(steps):
    start, history = datetime(2026, 3, 2, tzinfo=UTC), []
    for index, (number, commit, fails) in enumerate([*steps, (5, 0, True)]):
        pull = {"number": number, "author": f"visitor{number}", "fork": True}
        outcome = (
            {"conclusion": "failure", "log": build_pytest_log(TIMEOUT_FAILURE)} if fails else {"conclusion": "success"}
        )
        identity = {"job": "test", "attempt": index + 1, "commit": f"{number}-{commit}", "branch": "main", "pull": pull}
        history.append(ReplayJob(id=index, finished_at=start + timedelta(hours=index), **identity, **outcome))
    assert {job.is_unrelated for job in replay_history(history)} == {False}

import random
from collections import Counter
from datetime import timedelta

import pytest

from bot.db.models.failures import FailureGroup
from bot.diagnosis.onset import find_onset
from bot.diagnosis.platforms import compare_platforms
from bot.diagnosis.rates import FailedJob, FailureRate, FailureTimeSeries
from bot.diagnosis.similar_issues import SimilarIssue, rank_similar_issues
from bot.domain.failure import Failure
from bot.history.diagnosis import diagnose_failure_group
from tests.support.diagnosis_history import NOW, DiagnosisHistoryBuilder

JOB_KEYS = [
    f"CI / test ({system}, {python})" for system in ("ubuntu", "windows", "macos") for python in ("3.11", "3.12")
]


def simulate_time_series(seed, rate):
    """Simulate ten runs a day per job key. `rate` maps a job key and an age in days to a failure probability."""
    generator, today = random.Random(seed), NOW.date()
    runs = [(job_key, days_ago) for days_ago in range(56) for job_key in JOB_KEYS for _ in range(10)]
    failed_jobs = [
        FailedJob(NOW - timedelta(days_ago), job_key, None, 60, True)
        for job_key, days_ago in runs
        if generator.random() < rate(job_key, days_ago)
    ]
    failed_job_keys = {job.job_key for job in failed_jobs}
    daily = Counter(today - timedelta(days_ago) for job_key, days_ago in runs if job_key in failed_job_keys)
    return FailureTimeSeries(
        today, today - timedelta(55), tuple(failed_jobs), daily, dict.fromkeys([*JOB_KEYS, "CI / lint"], 300)
    )


def test_uniform_rate_rarely_yields_outlier_or_onset():
    samples = [simulate_time_series(seed, lambda job_key, days_ago: 0.02) for seed in range(100)]
    assert sum(compare_platforms(time_series).outlier is not None for time_series in samples) <= 2
    assert sum(find_onset(time_series) is not None for time_series in samples) <= 2


def test_platform_shared_by_several_jobs_is_outlier():
    platforms = compare_platforms(
        simulate_time_series(1, lambda job_key, days_ago: 0.05 if "windows" in job_key else 0.002)
    )
    assert (platforms.outlier.name, platforms.outlier.rate.run_count) == ("windows", 600)
    assert set(platforms.rates_by_job_key) == set(JOB_KEYS)


def test_onset_range_contains_true_day():
    onsets = [
        find_onset(simulate_time_series(seed, lambda job_key, days_ago: 0.05 if days_ago <= 12 else 0.001))
        for seed in range(20)
    ]
    assert sum(onset.earliest_day <= NOW.date() - timedelta(12) <= onset.day for onset in onsets) >= 17


def test_similar_issues_are_ranked_closed_first():
    def build_failure(test, message):
        return Failure(test, error_type="AssertionError", message=message)

    others = [
        SimilarIssue(4, False, build_failure("b", "the queue did not drain in 5s")),
        SimilarIssue(3, False, build_failure("c", "assert 1 == 2")),
        SimilarIssue(2, True, build_failure("d", "the queue did not drain in 30s")),
    ]
    ranked = rank_similar_issues(build_failure("a", "the queue did not drain in 9s"), others)
    assert [issue.number for issue in ranked] == [2, 4]
    assert rank_similar_issues(build_failure("a", "assert 5 == 6"), others) == ()


def test_very_frequent_failure_shortens_window_and_keeps_rate(session, monkeypatch):
    monkeypatch.setattr("bot.history.diagnosis.MAX_FAILED_JOB_COUNT", 7)
    history = DiagnosisHistoryBuilder(session)
    for day in range(9, -1, -1):
        for failures in ([], [], *[[Failure("test_a", error_type="KeyError", message="'offset'")]] * 2):
            history.add_job(day, *failures)
    time_series = diagnose_failure_group(
        session, history.repository, session.query(FailureGroup).one(), NOW
    ).time_series
    assert (time_series.window_days, time_series.rate) == (3, FailureRate(6, 12))


@pytest.mark.parametrize(
    ("failure_counts", "expected"),
    [
        ((7, 2, 2, 0, 0), None),
        ((9, 1, 1, 0, 0), "CI / test (os0)"),
        ((4, 0), None),
        ((8, 0), None),
        ((9, 0), "CI / test (os0)"),
        ((3, *[0] * 9), None),
        ((4, *[1] * 19), None),
    ],
)
def test_outlier_is_corrected_for_platform_count(failure_counts, expected):
    counts = {f"CI / test (os{index})": count for index, count in enumerate(failure_counts)}
    jobs = tuple(FailedJob(NOW, job_key, None, 60, True) for job_key, count in counts.items() for _ in range(count))
    outlier = compare_platforms(FailureTimeSeries(NOW.date(), NOW.date(), jobs, {}, dict.fromkeys(counts, 770))).outlier
    assert (outlier and outlier.name) == expected

"""Failure rates over time and by job, and the significance test for a subset of the runs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from math import log

from bot.classification.evidence import HISTORY_WINDOW
from bot.classification.statistics import compute_binomial_tail, compute_wilson_interval

TREND_WEEK_COUNT = 8
SIGNIFICANCE_LEVEL = 0.01


@dataclass(frozen=True, slots=True)
class FailureRate:
    failure_count: int = 0
    run_count: int = 0

    def __post_init__(self) -> None:
        """Count every failure as a run, because a job may fail before it reaches its tests and is counted."""
        object.__setattr__(self, "run_count", max(self.run_count, self.failure_count))

    def __add__(self, other: FailureRate) -> FailureRate:
        return FailureRate(self.failure_count + other.failure_count, self.run_count + other.run_count)

    def __sub__(self, other: FailureRate) -> FailureRate:
        return FailureRate(self.failure_count - other.failure_count, self.run_count - other.run_count)

    @property
    def fraction(self) -> float:
        return self.failure_count / self.run_count if self.run_count else 0.0

    @property
    def is_mostly_failing(self) -> bool:
        return compute_wilson_interval(self.failure_count, self.run_count)[0] > 0.5


@dataclass(frozen=True, slots=True)
class FailedJob:
    """A job in which the failure occurred."""

    failed_at: datetime
    job_key: str
    pull_number: int | None
    seconds_lost: int  # 0 if the job passed regardless
    recovered: bool


@dataclass(frozen=True)
class FailureTimeSeries:
    today: date
    start: date  # `TREND_WEEK_COUNT` weeks ago, or later for a very frequent failure
    failed_jobs: tuple[FailedJob, ...]  # newest first
    run_counts_by_day: Mapping[date, int]  # of the job keys in `failed_jobs`
    run_counts_by_job_key: Mapping[str, int]  # of every job key, in the history window

    @cached_property
    def recent_failed_jobs(self) -> tuple[FailedJob, ...]:
        since = compute_window_start(self.start, self.today)
        return tuple(job for job in self.failed_jobs if job.failed_at.date() >= since)

    @property
    def window_days(self) -> int:
        return (self.today - compute_window_start(self.start, self.today)).days + 1

    @cached_property
    def rate(self) -> FailureRate:
        job_keys = {job.job_key for job in self.recent_failed_jobs or self.failed_jobs}
        return FailureRate(
            len(self.recent_failed_jobs), sum(self.run_counts_by_job_key.get(job_key, 0) for job_key in job_keys)
        )

    @cached_property
    def daily_rates(self) -> dict[date, FailureRate]:
        """The rate of each day with a run, oldest first."""
        failure_counts = Counter(job.failed_at.date() for job in self.failed_jobs)
        return {
            day: FailureRate(failure_counts[day], self.run_counts_by_day.get(day, 0))
            for day in sorted({*failure_counts, *self.run_counts_by_day})
        }

    @property
    def weekly_rates(self) -> list[FailureRate]:
        """The rates from the first week with a run to the week that ends today."""
        weeks = [FailureRate()] * TREND_WEEK_COUNT
        for day, rate in self.daily_rates.items():
            weeks[-1 - max(0, (self.today - day).days) // 7] += rate
        return weeks[next((index for index, week in enumerate(weeks) if week.run_count), TREND_WEEK_COUNT) :]

    @property
    def pull_request_count(self) -> int:
        return len({job.pull_number for job in self.recent_failed_jobs if job.pull_number})

    @property
    def recovered_count(self) -> int:
        return sum(job.recovered for job in self.recent_failed_jobs)

    @property
    def seconds_lost(self) -> int:
        return sum(job.seconds_lost for job in self.recent_failed_jobs)


def compute_window_start(start: date, today: date) -> date:
    """Return the first day of the history window. With whole days, time changes a diagnosis only at midnight."""
    return max(start, today - HISTORY_WINDOW + timedelta(days=1))


def find_significant_outlier[Key](
    subsets: Mapping[Key, FailureRate], total: FailureRate, *, is_two_sided: bool = False
) -> Key | None:
    """Return the subset of the runs whose rate most clearly exceeds that of `total`, if the excess is significant.

    The p-value has a Bonferroni correction for the number of `subsets`, and for both directions if `is_two_sided`.
    """
    candidates = {
        key: rate for key, rate in subsets.items() if rate.fraction > total.fraction and rate.failure_count > 1
    }
    if not candidates:
        return None
    key, rate = max(candidates.items(), key=lambda item: _compute_split_log_likelihood(item[1], total))
    p_value = compute_binomial_tail(rate.failure_count, total.failure_count, rate.run_count / total.run_count)
    return key if p_value * len(subsets) * (2 if is_two_sided else 1) <= SIGNIFICANCE_LEVEL else None


def _compute_split_log_likelihood(subset: FailureRate, total: FailureRate) -> float:
    return sum(rate.failure_count * log(rate.fraction) for rate in (subset, total - subset) if rate.failure_count)

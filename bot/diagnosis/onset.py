"""Finds the day on which a failure's rate rose."""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import accumulate

from bot.diagnosis.rates import FailureRate, FailureTimeSeries, find_significant_outlier
from bot.domain.ci import CommitSummary

_MIN_EXPECTED_FAILURES = 3  # The rule of three: at rate p, 3/p consecutive runs pass with a probability of 5%.


@dataclass(frozen=True, slots=True)
class Onset:
    first_failed_at: datetime
    earliest_day: date  # The cause may date from this day, with the runs since then passing by chance.
    before: FailureRate
    after: FailureRate

    @property
    def day(self) -> date:
        return self.first_failed_at.date()


@dataclass(frozen=True, slots=True)
class SuspectCommits:
    """The commits of a range that change the test or its frames."""

    start_commit: str  # exclusive
    end_commit: str
    commits: tuple[CommitSummary, ...]  # newest first


def find_onset(time_series: FailureTimeSeries) -> Onset | None:
    """Return the day that best separates a low rate from a high one, if the difference is significant."""
    daily_rates = time_series.daily_rates
    *rates_before, total = accumulate(daily_rates.values(), initial=FailureRate())
    rates_since = {
        day: total - rate_before
        for day, rate_before in zip(daily_rates, rates_before, strict=True)
        if daily_rates[day].failure_count and rate_before.run_count
    }
    if not (day := find_significant_outlier(rates_since, total)):
        return None
    rate = rates_since[day]
    first_failed_at = min(job.failed_at for job in time_series.failed_jobs if job.failed_at.date() == day)
    return Onset(first_failed_at, _find_earliest_day(time_series, day, rate.fraction), total - rate, rate)


def _find_earliest_day(time_series: FailureTimeSeries, onset_day: date, failure_rate: float) -> date:
    """Go back from `onset_day` until `failure_rate` would very probably have produced a failure."""
    days = [day for day in reversed(time_series.daily_rates) if day < onset_day]
    expected_counts = (
        count * failure_rate for count in accumulate(time_series.daily_rates[day].run_count for day in days)
    )
    candidates = (day for day, count in zip(days, expected_counts, strict=True) if count >= _MIN_EXPECTED_FAILURES)
    return next(candidates, days[-1])

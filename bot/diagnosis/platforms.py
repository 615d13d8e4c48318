"""Compares a failure's rate across jobs and platforms."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from bot.diagnosis.rates import FailureRate, FailureTimeSeries, find_significant_outlier
from bot.domain.ci import SHARDED_KEY_SUFFIX
from bot.parsing.lazy_regex import compile_regex

_PLATFORM = compile_regex(
    r"(?<![a-z\d])(?:windows|win(?:32|64)?|mac(?:os)?|osx|darwin|linux|ubuntu|alpine|freebsd"
    r"|aarch64|arm(?:64)?|x86(?:_64)?|x64|amd64|i[36]86|s390x|ppc64le|[cg]pu|cuda|rocm)(?![a-z\d])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class PlatformOutlier:
    name: str  # a job key, or a platform or matrix value that several share
    rate: FailureRate
    other_rate: FailureRate


@dataclass(frozen=True, slots=True)
class PlatformComparison:
    rates_by_job_key: Mapping[str, FailureRate]  # highest first
    outlier: PlatformOutlier | None


def compare_platforms(time_series: FailureTimeSeries) -> PlatformComparison:
    """Compare the jobs that failed and the other jobs of their matrices, which probably run the same tests."""
    failure_counts = Counter(job.job_key for job in time_series.recent_failed_jobs)
    run_counts, matrices = time_series.run_counts_by_job_key, set(map(_get_matrix_name, failure_counts))
    job_keys = {*failure_counts, *(job_key for job_key in run_counts if _get_matrix_name(job_key) in matrices)}
    rates = {job_key: FailureRate(failure_counts[job_key], run_counts.get(job_key, 0)) for job_key in sorted(job_keys)}
    return PlatformComparison(dict(sorted(rates.items(), key=lambda item: -item[1].fraction)), _find_outlier(rates))


def _find_outlier(rates: Mapping[str, FailureRate]) -> PlatformOutlier | None:
    total, subsets = sum(rates.values(), FailureRate()), {**rates, **_sum_by_matrix_value(rates)}
    # A platform may differ in either direction, and a low rate on some shows as a high rate on the others.
    name = find_significant_outlier(subsets, total, is_two_sided=True)
    return PlatformOutlier(name, subsets[name], total - subsets[name]) if name else None


def _sum_by_matrix_value(rates: Mapping[str, FailureRate]) -> dict[str, FailureRate]:
    """Return the combined rate of each platform or matrix value that several jobs share."""
    members = defaultdict(list)
    for job_key, rate in rates.items():
        for value in _parse_matrix_values(job_key):
            members[value].append(rate)
    return {value: sum(group, FailureRate()) for value, group in sorted(members.items()) if len(group) > 1}


def _parse_matrix_values(job_key: str) -> set[str]:
    values = job_key.removesuffix(SHARDED_KEY_SUFFIX).partition(" (")[2].removesuffix(")").split(", ")
    return {*map(str.lower, _PLATFORM.findall(job_key)), *filter(None, values)}


def _get_matrix_name(job_key: str) -> tuple[str, ...]:
    """Return the words of `job_key` without its platform, numbers and matrix values."""
    return tuple(re.findall(r"[^\W\d_]+", _PLATFORM.sub("", job_key.partition(" (")[0])))

"""The regression checks, which turn the verdict on a known flake into `new`."""

import re
from collections.abc import Iterator, Sequence
from posixpath import basename

from bot.classification.evidence import ClassificationInput, JobResult
from bot.classification.statistics import compute_binomial_tail
from bot.domain.failure import Failure
from bot.parsing.source_files import find_test_file, is_path_suffix

DEFAULT_SIGNIFICANCE_LEVEL, STRICT_SIGNIFICANCE_LEVEL = 0.05, 0.01
MIN_CONSECUTIVE_FAILURES = 3  # No rate explains this many.
MASS_FAILURE_THRESHOLD = 10  # More test cases than this do not flake in one job. Each parameter counts as one.


def exceeds_flake_rate(
    failure_count: int, run_count: int, flake_rate: float, significance_level: float = DEFAULT_SIGNIFICANCE_LEVEL
) -> bool:
    """Return whether `failure_count` in `run_count` runs is significantly above `flake_rate`.

    The binomial test excludes the first failure, because it triggered the classification.
    Always true if all of at least `MIN_CONSECUTIVE_FAILURES` runs failed.
    """
    return (
        failure_count == run_count >= MIN_CONSECUTIVE_FAILURES
        or compute_binomial_tail(failure_count - 1, run_count - 1, flake_rate) < significance_level
    )


def find_excess_failure_window(evidence: ClassificationInput) -> tuple[int, int] | None:
    """Return the failure and run counts of a window of this change's results that the flake's rate does not explain."""
    return find_excess_failures(evidence.job_results, evidence.occurrence.job_key, evidence.flake_rate)


def find_excess_failures(
    results: Sequence[JobResult],
    job_key: str,
    flake_rate: float,
    significance_level: float = DEFAULT_SIGNIFICANCE_LEVEL,
) -> tuple[int, int] | None:
    """Return the failure and run counts of the first suffix of `results` that `flake_rate` does not explain."""
    for window in _iterate_result_windows(results, job_key):
        failure_count = sum(result.failed for result in window)
        level = STRICT_SIGNIFICANCE_LEVEL if _has_passed_after_failure(window) else significance_level
        if exceeds_flake_rate(failure_count, len(window), flake_rate, level):
            return failure_count, len(window)
    return None


def find_touched_file(evidence: ClassificationInput) -> str | None:
    """Return a changed file that the failure points at, unless this commit has passed in spite of it."""
    has_passed = any(
        result.commit == evidence.occurrence.commit and not result.is_persistent for result in evidence.job_results
    )
    return (
        None
        if has_passed or not evidence.changed_files
        else find_touched_path(evidence.failure, evidence.changed_files)
    )


def find_touched_path(failure: Failure, changed_files: Sequence[str]) -> str | None:
    """Return the path in `changed_files` that holds the failed test or one of its stack frames."""
    frames = {re.sub(r"^(\.+/)+", "", frame.path.replace("\\", "/")) for frame in failure.frames}
    names = set(map(basename, frames))
    candidates = (path for path in changed_files if basename(path) in names)
    frame_paths = (
        path
        for path in candidates
        if any(is_path_suffix(path, frame) or is_path_suffix(frame, path) for frame in frames)
    )
    return find_test_file(failure, changed_files) or next(frame_paths, None)


def _has_passed_after_failure(window: Sequence[JobResult]) -> bool:
    """Return whether a job passed after it had failed, as it does with a flake and not with a regression."""
    failed_job_keys = set()
    for result in window:
        if result.failed:
            failed_job_keys.add(result.job_key)
        elif result.job_key in failed_job_keys:
            return True
    return False


def _iterate_result_windows(results: Sequence[JobResult], job_key: str) -> Iterator[Sequence[JobResult]]:
    """Yield the results of the last commit, the last two and so on: first those of `job_key`, then all.

    Any of the commits may have introduced the failure.
    """
    for series in ([result for result in results if result.job_key == job_key], results):
        for start in reversed(range(len(series))):
            if start == 0 or series[start - 1].commit != series[start].commit:
                yield series[start:]

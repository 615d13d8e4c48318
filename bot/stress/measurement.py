"""The two measurements: the failure rate of a command, and its comparison with a baseline."""

import time
from dataclasses import dataclass, replace
from os.path import lexists

from bot.classification.fix_verification import BASELINE_FAILURE_TARGET, is_baseline_sufficient, is_fix_verified
from bot.domain.stress import BaselineSummary, StressError, StressResult, StressSummary
from bot.stress.git import check_out_baseline
from bot.stress.repetition import CommandRepeater, SeriesLimits
from bot.stress.series import RunSeries

BASELINE_TIME_FRACTION = 0.4  # of the time limit. The fix needs as many runs, and passes are often slower.


@dataclass(frozen=True, slots=True)
class Measurement:
    series: RunSeries
    baseline: RunSeries | None = None

    @property
    def has_fewer_tests(self) -> bool:
        """Whether the baseline executed more tests, as it does if the fix skips or deletes the flaky one."""
        if not self.baseline or not self.series.test_count:
            return False
        return self.series.test_count < (self.baseline.test_count or self.baseline.max_test_count or 0)

    @property
    def result(self) -> StressResult:
        if not self.baseline:
            return self.series.result
        if self.series.failed_run_count:
            return StressResult.NOT_FIXED
        is_verified = is_fix_verified(self.baseline.failed_run_count, self.baseline.run_count, self.series.run_count)
        return StressResult.FIXED if is_verified and not self.has_fewer_tests else StressResult.INCONCLUSIVE

    def build_summary(self) -> StressSummary:
        series, baseline = self.series, self.baseline
        return StressSummary(
            self.result,
            series.run_count,
            series.failed_run_count,
            BaselineSummary(baseline.result, baseline.run_count, baseline.failed_run_count) if baseline else None,
            tuple(failure.build_summary() for failure in series.list_failures()),
            series.test_count,
            series.skipped_test_count,
        )


def measure_failure_rate(repeater: CommandRepeater, limits: SeriesLimits) -> Measurement:
    series = repeater.run_series("run", limits)
    _require_finished_run(series, repeater)
    return Measurement(series)


def compare_with_baseline(repeater: CommandRepeater, limits: SeriesLimits, revision: str) -> Measurement:
    """Run the sequential test of `bot.classification.fix_verification`. `limits.run_count` applies to each side."""
    paths = [path for argument in repeater.command if lexists(path := argument.partition("::")[0])]
    with check_out_baseline(revision, repeater.output_directory):
        if missing_path := next((path for path in paths if not lexists(path)), None):
            raise StressError(f"{missing_path} does not exist in the baseline {revision}, so it cannot run there")
        now = time.monotonic()
        deadline = now + (limits.deadline - now) * BASELINE_TIME_FRACTION
        try:
            baseline = repeater.run_series(
                "baseline", SeriesLimits(limits.run_count, BASELINE_FAILURE_TARGET, deadline)
            )
        except StressError as error:
            raise StressError(f"in the baseline {revision}, {error}", error.output) from None
    _require_finished_run(baseline, repeater)
    if baseline.build_failure_count == baseline.run_count:
        excerpt = baseline.list_failures()[0].examples[0].excerpt
        raise StressError(f"the baseline {revision} does not build, so it cannot reproduce the flake", excerpt)
    if is_baseline_sufficient(baseline.failed_run_count, baseline.run_count):
        limits = replace(limits, run_count=baseline.run_count)
    return Measurement(repeater.run_series("run", replace(limits, failed_run_count=1)), baseline)


def _require_finished_run(series: RunSeries, repeater: CommandRepeater) -> None:
    if not series.run_count:
        cause = "the interruption" if repeater.cancellation.is_requested else "the time limit"
        raise StressError(f"no run finished before {cause}")

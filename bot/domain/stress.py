"""The result of `flakebot stress`, as `--json` and the result line of a job log serialize it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

STRESS_FAILURE_PREFIX = "flakebot stress exited with status "  # of the one failure that a failed stress step parses to


class StressResult(StrEnum):
    STABLE = "stable"
    FLAKY = "flaky"
    BROKEN = "broken"
    FIXED = "fixed"
    NOT_FIXED = "not-fixed"
    INCONCLUSIVE = "inconclusive"
    SKIPPED = "skipped"  # `--changed` selected no test
    ERROR = "error"  # nothing was measured, for example because no test ran

    @property
    def exit_status(self) -> int:
        if self is StressResult.ERROR:
            return 2
        return int(self in (StressResult.FLAKY, StressResult.BROKEN, StressResult.NOT_FIXED))


@dataclass(frozen=True, slots=True)
class StressFailure:
    test: str | None
    error_type: str
    message: str
    signature: str | None
    count: int  # of runs
    seeds: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class BaselineSummary:
    result: StressResult
    run_count: int
    failed_run_count: int


@dataclass(frozen=True, slots=True)
class StressSummary:
    result: StressResult
    run_count: int = 0
    failed_run_count: int = 0
    baseline: BaselineSummary | None = None
    failures: tuple[StressFailure, ...] = ()  # most frequent first
    test_count: int | None = None  # the fewest tests that a passing run executed, if the runner prints a count
    skipped_test_count: int = 0  # the most that one run skipped
    test_files: tuple[str, ...] = ()  # selected by `--changed`, relative to the working directory
    issues: tuple[int, ...] = ()  # the flaky issues whose tests `--changed` selected
    interrupted: bool = False  # by a signal
    output_directory: str | None = None  # holds the output of the failed runs
    error: str | None = None


class StressError(Exception):
    """The command cannot be measured. `output` is the end of the output that shows the cause, if there is one."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def has_failed_stress_step(summaries: Iterable[StressSummary]) -> bool:
    return any(summary.result.exit_status for summary in summaries)

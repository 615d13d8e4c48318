"""Repeating a command until a run count, a failure count, a deadline or a signal ends the series."""

import math
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bot.stress.processes import Cancellation, ExitReason, ProcessResult, run_process
from bot.stress.runs import parse_run
from bot.stress.series import RunSeries

# A run that the time limit kills counts as hung if it took this long, and this many times as long as any other.
MIN_HANG_SECONDS = 5
HANG_FACTOR = 10
GO_TEST_FLAGS = "-count=1 -v"  # The first disables the result cache, and the second shows skipped tests.


@dataclass(frozen=True, slots=True)
class SeriesLimits:
    run_count: float = math.inf
    failed_run_count: float = math.inf
    deadline: float = math.inf  # in `time.monotonic()`


@dataclass(frozen=True, slots=True)
class CommandRepeater:
    command: Sequence[str]
    output_directory: Path
    cancellation: Cancellation
    report_progress: Callable[[str, RunSeries, SeriesLimits], None]
    parallel_count: int = 1
    timeout_seconds: float = math.inf
    environment: dict[str, str] = field(default_factory=lambda: build_environment())

    def run_series(self, name: str, limits: SeriesLimits) -> RunSeries:
        """Repeat the command, and keep the output of each failed run as `name`-N.log.

        Runs in progress finish after the failure limit is reached: killing them would favour whichever of a pass
        and a failure is faster, and bias the rate.
        """
        series, started_count = RunSeries(), 0
        pending: set[Future[ProcessResult]] = set()
        with ThreadPoolExecutor(self.parallel_count) as executor:
            try:
                while True:
                    while len(pending) < self.parallel_count and self._can_start(started_count, series, limits):
                        started_count += 1
                        pending.add(executor.submit(self._run_once, name, started_count, limits.deadline))
                    if not pending:
                        return series
                    self.report_progress(name, series, limits)
                    finished, pending = wait(pending, timeout=1, return_when=FIRST_COMPLETED)
                    for future in finished:
                        _record_process(series, future.result())
            except BaseException:
                self.cancellation.is_requested = True
                raise

    def _can_start(self, started_count: int, series: RunSeries, limits: SeriesLimits) -> bool:
        return (
            started_count < limits.run_count
            and series.failed_run_count < limits.failed_run_count
            and time.monotonic() < limits.deadline
            and not self.cancellation.is_requested
        )

    def _run_once(self, name: str, run_number: int, deadline: float) -> ProcessResult:
        return run_process(
            self.command,
            self.environment | {"FLAKEBOT_STRESS_RUN": str(run_number)},
            self.output_directory / f"{name}-{run_number}.log",
            timeout_seconds=self.timeout_seconds,
            deadline=deadline,
            cancellation=self.cancellation,
        )


def build_environment() -> dict[str, str]:
    """Return the environment of a run, without the token that the action passes to flakebot alone.

    GOFLAGS also reaches a `go test` that a script or Makefile starts.
    """
    go_flags = os.environ.get("GOFLAGS", "")
    if not go_flags and (go_path := shutil.which("go")):  # The variable would hide the value of `go env -w`.
        environment = os.environ | {"GOTOOLCHAIN": "local"}
        result = subprocess.run([go_path, "env", "GOFLAGS"], env=environment, capture_output=True, check=False)
        go_flags = os.fsdecode(result.stdout).strip()
    inherited = {name: value for name, value in os.environ.items() if name != "FLAKEBOT_GITHUB_TOKEN"}
    return inherited | {"GOFLAGS": f"{GO_TEST_FLAGS} {go_flags}".strip()}


def _record_process(series: RunSeries, process: ProcessResult) -> None:
    hang_seconds = max(MIN_HANG_SECONDS, HANG_FACTOR * series.max_duration_seconds)
    is_hung = series.run_count > 0 and process.duration_seconds > hang_seconds
    if process.reason is ExitReason.CANCELLED or (process.reason is ExitReason.TIME_LIMIT and not is_hung):
        series.unfinished_run_count += 1
    else:
        run = parse_run(process)
        series.add_run(run)
        if run.failures:
            return
    with suppress(OSError):  # On Windows, a process that the run left behind may still have the file open.
        process.output_path.unlink()

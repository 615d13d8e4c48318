"""The implementation of `flakebot stress`: select, measure and print."""

import json
import math
import os
import shlex
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from bot.cli.stress.changes import ChangedTests, select_changed_tests
from bot.cli.stress.options import StressOptions
from bot.cli.stress.output import ProgressDisplay, print_report, print_status
from bot.domain.stress import StressError, StressResult, StressSummary
from bot.parsing.stress_result import format_result_line
from bot.stress.git import BACKUP_PATCH_NAME
from bot.stress.processes import Cancellation, cancel_on_signals, generate_cpu_load
lazy from bot.stress.measurement import Measurement, compare_with_baseline, measure_failure_rate
lazy from bot.stress.repetition import CommandRepeater, SeriesLimits
lazy from bot.stress.report import quote_output, render_measurement

DEFAULT_RUN_COUNT = 100
DEFAULT_BASELINE_RUN_COUNT = 500
DEFAULT_CHANGED_TIME_LIMIT_SECONDS = 600
CI_VARIABLES = ("CI", "JENKINS_URL", "TF_BUILD")


def run_stress(options: StressOptions) -> int:
    """Return the exit status: that of the result, or 128 plus the number of the signal that stopped the runs."""
    cancellation = Cancellation()
    try:
        tests = select_changed_tests(options) if options.changed else ChangedTests(options.command)
        if not tests.command:
            return _print_result(options, StressSummary(StressResult.SKIPPED), "there is no changed test to run")
        with cancel_on_signals() as cancellation, _create_output_directory(options.output_directory) as directory:
            measurement = _measure_tests(options, tests, directory, cancellation)
    except (StressError, OSError) as error:
        summary = StressSummary(StressResult.ERROR, interrupted=bool(cancellation.signal_number), error=str(error))
        exit_status = _print_result(options, summary, str(error), quote_output(getattr(error, "output", "")))
    else:
        summary = replace(
            measurement.build_summary(),
            test_files=tests.test_files,
            issues=tests.issue_numbers,
            interrupted=bool(cancellation.signal_number),
            output_directory=str(directory) if directory.exists() else None,
        )
        headline, details = render_measurement(measurement)
        if summary.result is StressResult.STABLE and (objection := _find_objection_to_fix(tests, summary)):
            summary, details = replace(summary, result=StressResult.INCONCLUSIVE), [*details, objection]
        exit_status = _print_result(options, summary, headline + ", until interrupted" * summary.interrupted, details)
    return 128 + cancellation.signal_number if cancellation.signal_number else exit_status


def _measure_tests(
    options: StressOptions, tests: ChangedTests, directory: Path, cancellation: Cancellation
) -> Measurement:
    time_limit = options.time_limit_seconds or (DEFAULT_CHANGED_TIME_LIMIT_SECONDS if options.changed else math.inf)
    limits = SeriesLimits(
        _get_run_count(options, tests), 1 if options.fail_fast else math.inf, time.monotonic() + time_limit
    )
    if options.changed:
        print_status(f"repeating {shlex.join(tests.command)}")
    with ProgressDisplay() as progress, generate_cpu_load(options.cpu_load_count):
        repeater = CommandRepeater(
            tests.command,
            directory,
            cancellation,
            progress.show_progress,
            options.parallel_count,
            options.timeout_seconds or math.inf,
        )
        if options.baseline is None:
            return measure_failure_rate(repeater, limits)
        print_status(f"running the baseline {options.baseline} in this work tree. Do not edit files until it ends")
        return compare_with_baseline(repeater, limits, options.baseline)


def _find_objection_to_fix(tests: ChangedTests, summary: StressSummary) -> str | None:
    """Return why the passes in `summary` may not include the flaky tests that the change claims to fix."""
    if tests.disabled_tests:
        return f"This shows no fix: the change skips, renames or deletes {tests.disabled_tests[0]}."
    if tests.issue_numbers and summary.skipped_test_count:
        return "This shows no fix: the flaky test may be among the skipped ones. Run it alone, with --baseline."
    return None


def _get_run_count(options: StressOptions, tests: ChangedTests) -> float:
    if options.run_count:
        return options.run_count
    if options.changed:
        return max(DEFAULT_RUN_COUNT, tests.required_run_count)
    if options.time_limit_seconds:
        return math.inf
    return DEFAULT_RUN_COUNT if options.baseline is None else DEFAULT_BASELINE_RUN_COUNT


@contextmanager
def _create_output_directory(parent: Path | None) -> Iterator[Path]:
    """Yield a new directory, and delete it afterwards if it is empty."""
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix="flakebot-stress-", dir=parent))
    try:
        yield directory
    except StressError:
        if any(path.stat().st_size for path in directory.iterdir()):
            print_status(f"the output is kept in {directory}")
        raise
    finally:
        if (patch_path := directory / BACKUP_PATCH_NAME).exists():
            print_status(f"tracked files changed during the baseline runs. The changes are saved in {patch_path}")
        with suppress(OSError):
            directory.rmdir()


def _print_result(options: StressOptions, summary: StressSummary, headline: str, details: Iterable[str] = ()) -> int:
    is_for_service = options.changed or any(map(os.environ.get, CI_VARIABLES))
    is_error = summary.result is StressResult.ERROR
    if is_for_service:
        details = [*details, format_result_line(summary)]
    if is_for_service or is_error or not options.as_json:
        print_report(summary.result, headline, details, to_stderr=is_error or options.as_json)
    if options.as_json:
        print(json.dumps(asdict(summary)))
    return summary.result.exit_status

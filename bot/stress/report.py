"""The text report of a measurement.

Every line after the header is indented, which is how `bot.parsing.errors.stress` finds its end in a job log.
"""

import textwrap
from collections.abc import Iterable, Iterator

from bot.classification.fix_verification import compute_baseline_run_count, is_baseline_sufficient
from bot.classification.statistics import compute_wilson_interval
from bot.diagnosis.advice import build_advice
from bot.domain.stress import StressResult
from bot.messages.advice import format_percentage, render_advice_items
from bot.stress.measurement import Measurement
from bot.stress.series import DistinctFailure, RunSeries

MAX_LISTED_FAILURES = 10
MAX_LISTED_SEEDS = 10
MAX_HEADLINE_LENGTH = 300


def render_measurement(measurement: Measurement) -> tuple[str, list[str]]:
    """Return the headline and the detail lines."""
    series, baseline = measurement.series, measurement.baseline
    details = []
    if baseline:
        details += [f"Baseline: {_format_rate(baseline)}.", _explain_comparison(measurement, baseline)]
        if baseline.result is StressResult.BROKEN:
            details.append("Every baseline run failed, so check that the failure below is the flake.")
    if series.skipped_test_count:
        details.append(f"Skipped or deselected tests in a run: {series.skipped_test_count}.")
    if series.unfinished_run_count:
        details.append(f"Unfinished runs, which are not counted: {series.unfinished_run_count}.")
    details += _render_failures(series, "runs")
    if baseline and not series.failed_run_count:
        details += _render_failures(baseline, "baseline runs")
    return _format_rate(series), details


def quote_output(output: str) -> Iterable[str]:
    return textwrap.indent(output, "  > ", lambda _: True).splitlines()


def _format_rate(series: RunSeries) -> str:
    if not series.run_count:
        return "no run finished"
    low, high = map(format_percentage, compute_wilson_interval(series.failed_run_count, series.run_count))
    rate = format_percentage(series.failed_run_count / series.run_count)
    runs = "run" if series.run_count == 1 else "runs"
    return f"{series.failed_run_count} of {series.run_count} {runs} failed ({rate}; 95% interval {low} to {high})"


def _explain_comparison(measurement: Measurement, baseline: RunSeries) -> str:
    if measurement.result is StressResult.FIXED:
        return "If the failure rate had not changed, this result would be under 1% likely."
    if measurement.result is StressResult.NOT_FIXED:
        return "A run still failed, so no further run was started."
    if measurement.has_fewer_tests:
        return "The baseline executed more tests. Check that the flaky test was not skipped or deleted."
    if not baseline.failed_run_count:
        return "The baseline did not reproduce the flake. Raise --runs, or try --cpu-load or --parallel."
    if is_baseline_sufficient(baseline.failed_run_count, baseline.run_count):
        return f"The runs ended before the {baseline.run_count} passes that would verify the fix."
    run_count = compute_baseline_run_count(baseline.failed_run_count / baseline.run_count)
    return f"The baseline failed too rarely to show a fix. Its rate calls for --runs {run_count}."


def _render_failures(series: RunSeries, unit: str) -> Iterator[str]:
    failures = series.list_failures()
    for failure in failures[:MAX_LISTED_FAILURES]:
        yield ""
        yield f"In {failure.run_count} of {series.run_count} {unit}: {failure.examples[0].test or 'the command'}"
        yield from _render_failure_details(failure)
    if len(failures) > MAX_LISTED_FAILURES:
        yield ""
        yield f"{len(failures) - MAX_LISTED_FAILURES} more distinct failures are listed by --json."


def _render_failure_details(failure: DistinctFailure) -> Iterator[str]:
    example, advice = failure.examples[0], build_advice(failure.examples)
    items = [
        ("Error", example.headline[:MAX_HEADLINE_LENGTH]),
        ("Retry", "it passed on a retry inside the run" if example.passed_on_retry else ""),
        *render_advice_items(advice),
        ("Seeds", ", ".join(failure.list_seeds()[:MAX_LISTED_SEEDS])),
        ("Reproduce", advice.commands and advice.commands.seeded),
        ("Output", str(failure.output_path)),
    ]
    yield from (f"  {label}: {text}" for label, text in items if text)
    yield from quote_output(example.excerpt)

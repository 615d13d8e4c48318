from dataclasses import replace

import pytest

from bot.cli.stress.output import print_report
from bot.domain.stress import BaselineSummary, StressFailure, StressResult, StressSummary
from bot.parsing.logs import parse_log
from bot.parsing.stress_result import MAX_RESULT_LINE_LENGTH, format_result_line, parse_result_line
from bot.signatures.signature import compute_signature

FAILURE = StressFailure("test_cart.py::test_total", "OSError", "No space left on device ##[error] é", "9f2c41d07ab3", 3)
SUMMARY = StressSummary(StressResult.FLAKY, 40, 3, None, (FAILURE,), test_files=("test_cart.py",), issues=(7,))
PYTEST_FAILURE = "FAILED test_pool.py::test_half - assert 1 == 2\n===== 1 failed, 3 passed in 0.12s =====\n"
EXIT_LINE = "##[error]Process completed with exit code 1.\n"


@pytest.fixture
def format_report(capsys):
    def format_summary(summary):
        print_report(summary.result, "headline", [PYTEST_FAILURE, format_result_line(summary)], to_stderr=False)
        return capsys.readouterr().out

    return format_summary


def parse_job_log(text):
    return parse_log(["".join(f"2026-03-02T10:00:00.0000000Z {line}\n" for line in text.splitlines()).encode()])


def test_round_trip():
    summary = replace(SUMMARY, result=StressResult.NOT_FIXED, baseline=BaselineSummary(StressResult.FLAKY, 20, 7))
    assert "##[" not in format_result_line(summary)
    assert parse_result_line(format_result_line(summary)) == summary


def test_long_summary_keeps_its_counts():
    failures = (replace(FAILURE, test="é" * 1000),) * 100
    line = format_result_line(replace(SUMMARY, failures=failures, test_files=("x" * 500,) * 100))
    assert len(line) <= MAX_RESULT_LINE_LENGTH
    assert parse_result_line(line).failed_run_count == 3


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{", '{"result":"good"}', '{"result":"flaky","run_count":1,"failed_run_count":2}', "[" * 5000],
    ids=range(6),
)
def test_invalid_line_is_ignored(text):
    assert parse_result_line(f"flakebot-stress-result: {text}") is None


def test_failed_step_has_one_failure_that_nothing_can_match(format_report):
    result = parse_job_log(format_report(SUMMARY) + EXIT_LINE)
    assert result.stress_summaries == (SUMMARY,)
    assert [(failure.test, compute_signature(failure)) for failure in result.failures] == [(None, None)]
    assert not result.complete


def test_baseline_failures_of_a_verified_fix_are_no_occurrences(format_report):
    result = parse_job_log(format_report(StressSummary(StressResult.FIXED, 14, 0)))
    assert (result.failures, result.stress_summaries[0].result) == ((), StressResult.FIXED)


def test_report_hides_no_other_failure(format_report):
    report = format_report(StressSummary(StressResult.STABLE, 100, 0))
    for prefix in (report, report.partition("\n")[0] + "\n"):
        failures = parse_job_log(prefix + PYTEST_FAILURE + EXIT_LINE).failures
        assert [failure.test for failure in failures] == ["test_pool.py::test_half"]


def test_late_progress_line_does_not_end_the_report(format_report):
    report = format_report(SUMMARY).replace("\n", "\nflakebot stress: 39/40 runs, failed: 3, 9 s\n", 1)
    assert parse_job_log(report + EXIT_LINE).stress_summaries == (SUMMARY,)

"""The comment's text about stress results and claimed fixes."""

import pytest

from bot.domain.failure import Failure
from bot.domain.stress import BaselineSummary, StressResult, StressSummary
from bot.messages.markdown import Link
from bot.messages.pull_request_report import PullRequestReport, UnexplainedJob, render_pull_request_report
from bot.messages.stability import FixClaim, NewFlake, ReportedStressFailure, ReportedStressResult, StabilityReport
from bot.policy.execution import ExecutionStatus
from bot.policy.fixes import FixEvidence
from bot.policy.issue_closing import PassStreak

JOB = Link("stress", "https://github.example/job/1")
FAILURE = Failure(test="tests/test_cart.py::test_total", error_type="TimeoutError")
FLAKY_SUMMARY = StressSummary(StressResult.FLAKY, 100, 3)


def build_stress_report(summary, *failures):
    return StabilityReport(stress_results=(ReportedStressResult(JOB, summary, failures),))


def build_claim_report(streak, **evidence):
    return StabilityReport(fix_claims=(FixClaim(7, FixEvidence(streak, **evidence), None),))


@pytest.mark.parametrize(
    ("stability", "expected_text", "expected_action"),
    [
        (build_stress_report(FLAKY_SUMMARY, ReportedStressFailure(FAILURE, 3, None)), "found a new flake", "fix"),
        (build_stress_report(FLAKY_SUMMARY, ReportedStressFailure(FAILURE, 3, 7)), "found a known flake", "inspect"),
        (build_stress_report(StressSummary(StressResult.ERROR, error="@owner")), "measured: @\u200bowner.", "inspect"),
        (
            build_stress_report(StressSummary(StressResult.FIXED, 80, 0, BaselineSummary(StressResult.FLAKY, 80, 7))),
            "against 7 of 80 in the baseline",
            "none",
        ),
        (build_claim_report(PassStreak(50, 1000, 3)), "3 passes; the unfixed flake would do that 86% of", "none"),
        (build_claim_report(PassStreak(50, 100, 3)), "a writer can comment `/stress 4`", "none"),
        (build_claim_report(PassStreak(0, 0, 3)), "CI has no record of this flake", "none"),
        (build_claim_report(PassStreak(5, 100, 0)), "no job in which the flake occurs has passed", "none"),
        (build_claim_report(PassStreak(5, 100, 9), execution=ExecutionStatus.SKIPPED), "disables the test", "inspect"),
    ],
)
def test_text_and_next_action(stability, expected_text, expected_action):
    report = PullRequestReport("3f2a9c1d0", "https://flakebot.example", stability=stability)
    assert expected_text in render_pull_request_report(report)
    assert report.next_action == expected_action


def test_blocking_failure_precedes_a_new_flake():
    stability = StabilityReport(new_flakes=(NewFlake(FAILURE, "tests/test_cart.py", (JOB,), None),))
    report = PullRequestReport("3f2a9c1d0", "", unexplained_jobs=(UnexplainedJob(JOB),), stability=stability)
    assert render_pull_request_report(report).index("**1 new flake") > 0

from dataclasses import replace

import pytest
from hypothesis import given

from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import Failure
from bot.messages.markdown import Link
from bot.messages.pull_request_report import (
    PullRequestReport,
    ReportedFailure,
    UnexplainedJob,
    render_pull_request_report,
)
from config.repository.errors import SettingsValidationError
from tests.support.markdown import extract_active_elements, untrusted_text

HEAD = "3f2a9c1d", "https://flakebot.example/acme/shop/activity?pull=7"
JOB = Link("test (ubuntu)", "https://github.example/job/1")
RUN = Link("ci.yml", "https://github.example/run/1")
NEW = ReportedFailure(
    Failure("tests/test_cart.py::test_total", error_type="AssertionError", message="assert 90 == 100"),
    Verdict(VerdictLabel.NEW, VerdictRule.NEVER_SEEN),
    (JOB,),
    is_tied_to_change=True,
)
UNCERTAIN = replace(NEW, is_tied_to_change=False)
SEEN_ELSEWHERE = replace(UNCERTAIN, verdict=Verdict(VerdictLabel.NEW, VerdictRule.NEVER_PASSED, 2, 0, 212))
FLAKY = ReportedFailure(
    Failure("tests/test_upload.py::test_resume", error_type="TimeoutError", message="not done after 5s"),
    Verdict(VerdictLabel.FLAKY, VerdictRule.KNOWN_FLAKE, 9, 9, 212),
    (JOB,),
    issue=481,
)
REPORTS = {
    "mixed": {"failures": (FLAKY, NEW), "running_jobs": (RUN,)},
    "uncertain": {"failures": (UNCERTAIN,), "retry_skip_reasons": ("It failed too long ago.",)},
    "seen elsewhere": {"failures": (SEEN_ELSEWHERE,)},
    "partly tied": {"failures": (NEW, replace(SEEN_ELSEWHERE, failure=FLAKY.failure))},
    "retrying": {"failures": (UNCERTAIN,), "running_jobs": (RUN,), "rerunning": True, "retried": True},
    "possible new flake": {"recovered": (replace(NEW, verdict=Verdict(VerdictLabel.NEW, VerdictRule.ONLY_HERE)),)},
    "excused": {"failures": (FLAKY,)},
    "unexplained": {
        "failures": (FLAKY,),
        "unexplained_jobs": (UnexplainedJob(JOB), UnexplainedJob(JOB, "GitHub has no log of it")),
    },
    "rerunning": {"failures": (FLAKY,), "running_jobs": (RUN,), "rerunning": True},
    "waiting": {"running_jobs": (RUN,)},
    "stopped": {"stopped_jobs": (RUN,)},
    "passed": {"recovered": (FLAKY,)},
    "settings": {
        "proposed_settings_errors": (
            SettingsValidationError(3, "`retries` is not a setting.", "Did you mean `retry`?"),
        )
    },
}


@pytest.mark.parametrize("name", REPORTS)
def test_whole_comments(name, snapshot):
    assert render_pull_request_report(PullRequestReport(*HEAD, **REPORTS[name])) == snapshot


def render_report_with_text(text, count=1):
    failure, job = Failure(text, error_type=text, message=text), Link(text, JOB.url)
    failures = tuple(replace(reported, failure=failure, jobs=(job,) * count) for reported in (NEW, FLAKY)) * count
    errors = (SettingsValidationError(1, text, text),) * count
    return render_pull_request_report(
        PullRequestReport(
            *HEAD,
            failures=failures,
            unexplained_jobs=(UnexplainedJob(job, text),) * count,
            current_settings_errors=errors,
        )
    )


@given(untrusted_text)
def test_untrusted_text_stays_text(text):
    assert extract_active_elements(render_report_with_text(text)) == extract_active_elements(
        render_report_with_text("harmless")
    )


def test_mass_of_long_failures_fits_in_a_comment():
    assert len(render_report_with_text("😀`" * 5000, count=300).encode()) < 65_536

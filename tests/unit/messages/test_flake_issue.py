from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
from hypothesis import given
from hypothesis.strategies import booleans
from sqlalchemy import select

from bot.db.models.failures import FailureGroup, SuspectRange
from bot.db.models.issues import Issue
from bot.db.models.quarantines import Quarantine
from bot.diagnosis.advice import build_advice
from bot.diagnosis.onset import Onset, SuspectCommits
from bot.diagnosis.platforms import PlatformComparison, PlatformOutlier
from bot.diagnosis.rates import FailedJob, FailureRate, FailureTimeSeries
from bot.diagnosis.summary import Diagnosis, OccurrenceDetail
from bot.domain.ci import CommitSummary
from bot.domain.failure import Failure, Frame
from bot.messages.flake_issue import FlakeIssueContent, render_issue_block, render_issue_comment, render_issue_title
from bot.services.context import RepositoryContext
from bot.services.issues.content import load_issue_content
from tests.support.diagnosis_history import NOW, REPOSITORY_URL, DiagnosisHistoryBuilder
from tests.support.markdown import extract_active_elements, untrusted_text


def build_failure(test, error, function="test", **fields):
    error_type, _, message = error.partition(": ")
    frames = (Frame(test.partition("::")[0], function),)
    return Failure(test, "test", "pytest", error_type, message, frames=frames, excerpt=f"E   {error}", **fields)


def build_violation(relative, **fields):
    error = (
        "AssertionError: Not equal to tolerance rtol=0.001, atol=0\nMismatched elements: 2 / 400 (0.5%)\n"
        f"Max absolute difference: 0.004\nMax relative difference: {relative}"
    )
    return build_failure("tests/test_tax.py::test_rates", error, **fields)


TIMEOUT_FAILURE = build_failure(
    "tests/test_upload.py::test_resume", "TimeoutError: the upload is not done after 5s", "wait_until"
)
RUNTIME = Mock(settings=SimpleNamespace(public_url="https://flakebot.example"))


@pytest.fixture
def history(session):
    return DiagnosisHistoryBuilder(session)


def add_issue(history, number=7, **fields):
    failure_groups = list(
        history.session.scalars(select(FailureGroup).filter_by(issue_id=None).order_by(FailureGroup.id))
    )
    issue = Issue(repository_id=1, number=number, marker="abc", failure_groups=failure_groups, **fields)
    history.session.add(issue)
    history.session.flush()
    return issue


def load_content(history, issue=None, now=NOW):
    with patch("bot.clock.now", return_value=now):
        return load_issue_content(
            RepositoryContext(RUNTIME, history.session, history.repository), issue or add_issue(history)
        )


def test_small_violation_on_one_platform(history, snapshot):
    history.add_job(50, replace(build_violation(0.002), test="tests/test_tax.py::test_bands"))
    add_issue(history, 3, state="closed")
    for day in range(20, -1, -1):
        failures = [build_violation(0.0011 + day / 40_000, seed=f"SHOP_SEED={day}")] if day % 3 == 1 else []
        history.add_job(day, *failures, name="test (aarch64)", pull=100 + day if day % 2 else None)
        for name in ("test (linux)", "test (windows)", "test (macos)", "lint"):
            history.add_job(day, name=name)
    issue = add_issue(history, path="tests/test_tax.py", owners=["@ada", "@acme/billing"])
    ends = {"started_at": NOW, "ends_at": NOW + timedelta(days=14)}
    history.session.add(Quarantine(repository_id=1, failure_group=issue.failure_groups[0], reason="", **ends))
    assert render_issue_block(load_content(history, issue)) == snapshot


def test_large_violation_that_nearly_always_fails(history, snapshot):
    for day in range(12, 0, -1):
        history.add_job(day, *[build_violation(0.9)] * (day != 5))
    assert render_issue_block(load_content(history)) == snapshot


def test_distinct_failures_of_one_test(history, snapshot):
    history.add_job(40, TIMEOUT_FAILURE)
    history.add_job(9)
    history.add_job(
        2,
        build_failure(
            TIMEOUT_FAILURE.test, "OSError: [Errno 98] Address already in use", "serve", passed_on_retry=True
        ),
    )
    assert render_issue_block(load_content(history)) == snapshot


def test_one_cause_across_many_tests(history, snapshot):
    refused = [
        build_failure(f"tests/test_api.py::test_{n:03}", "ConnectionError: Connection refused") for n in range(150)
    ]
    for day in range(9, 0, -1):
        history.add_job(day, *refused * (day in (2, 8)))
    issue = load_content(history)
    assert render_issue_title(issue) == "[FLAKY] tests/test_api.py::test_000 and other tests"
    assert render_issue_comment(issue) == snapshot


@pytest.mark.parametrize("commits", [0, 6])
def test_onset_with_suspect_commits(history, snapshot, commits):
    for day in range(25, 0, -1):
        for run in range(3):
            history.add_job(day, *[TIMEOUT_FAILURE] * (day < 5 and run == 1))
    suspects = [[f"{n}" * 40, f"Wait less for @acme/storage, part {n} (#{n})"] for n in range(commits)]
    day = NOW.date() - timedelta(days=4)
    issue = add_issue(history)
    history.session.add(
        SuspectRange(
            failure_group_id=issue.failure_groups[0].id,
            day=day,
            start_commit="a" * 40,
            end_commit="0000065",
            commits=suspects,
        )
    )
    assert render_issue_block(load_content(history, issue)).partition("<details>")[0] == snapshot


def test_private_output_is_neither_quoted_nor_diagnosed(history, snapshot):
    history.add_job(1, build_violation(0.002, private=True, seed="4711"))
    assert render_issue_block(load_content(history)) == snapshot


def test_time_changes_text_only_at_midnight(history):
    for day in (30, 29, 3):
        history.add_job(day, TIMEOUT_FAILURE)
        history.add_job(day)
    issue = add_issue(history)
    evening, night, morning = (
        render_issue_block(load_content(history, issue, NOW + timedelta(hours=h))) for h in (0, 5.9, 6)
    )
    assert evening == night != morning


def build_issue_content(text, count=1):
    failed = Failure(text, "test", "pytest", text, text, text, (Frame(text, text),), text, text, seed=text)
    job_rates = {f"{n}{text}": FailureRate(1, 9) for n in range(count + 1)}
    diagnosis = Diagnosis(
        failure=failed,
        tests=list(job_rates),
        occurrences=[OccurrenceDetail(NOW, text, None, n, text, REPOSITORY_URL, True, failed) for n in range(count)],
        advice=build_advice([replace(failed, test=f"a.py::{text[:20] if text.isprintable() else ''}")]),
        time_series=FailureTimeSeries(NOW.date(), NOW.date(), (FailedJob(NOW, text, None, 60, True),), {}, {}),
        platforms=PlatformComparison(job_rates, PlatformOutlier(text, FailureRate(9, 9), FailureRate(0, 90))),
        onset=Onset(NOW, NOW.date(), FailureRate(0, 90), FailureRate(9, 9)),
        suspects=SuspectCommits("aaa", "bbb", (CommitSummary("bbb", text),) * count),
        is_classified_broken=True,
    )
    return FlakeIssueContent(
        "abc",
        text,
        (f"x{text}",) * count,
        (diagnosis,) * min(count, 5),
        REPOSITORY_URL,
        REPOSITORY_URL,
        (failed,) * (count - 1),
    )


@given(untrusted_text, booleans())
def test_untrusted_text_stays_text(text, has_several_failures):
    hostile, harmless = (
        render_issue_block(build_issue_content(words, 1 + has_several_failures)) for words in (text, "harmless")
    )
    assert extract_active_elements(hostile) == extract_active_elements(harmless)
    assert hostile.count("<!--") == 2


@pytest.mark.parametrize("text", ["😀`" * 5000, "`" * 5000, ("😀" * 400 + "\n") * 40], ids=range(3))
def test_many_long_failures_fit_size_limit(text):
    issue = build_issue_content(text, count=300)
    assert len(render_issue_block(issue).encode()) < 61_000
    assert len(render_issue_title(issue)) <= 256

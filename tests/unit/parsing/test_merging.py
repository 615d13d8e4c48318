"""A log with its reports, loose or in a zip."""

from dataclasses import replace
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import Failure, ParseError, ParseResult
from bot.parsing.files import parse_file
from bot.parsing.logs import parse_log
from bot.parsing.merging import merge_reports_into_log
from bot.parsing.reports.parser import parse_report
from tests.support.paths import OUTPUT_FIXTURES

LOG = (OUTPUT_FIXTURES / "pytest/tb_line.log").read_bytes()
XML = (OUTPUT_FIXTURES / "junit/pytest.xml").read_bytes()
SHORT_LOG_RESULT, REPORT = parse_log([LOG]), parse_report(XML)
EXIT_CODE_LINE = b"##[error]Process completed with exit code 1.\n"


def build_zip(members):
    with ZipFile(data := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize("is_same_job", [True, False])
def test_merged_failure_has_the_logs_name_and_the_reports_detail(is_same_job):
    result = merge_reports_into_log(SHORT_LOG_RESULT, [REPORT], reports_belong_to_job=is_same_job)
    assert [(failure.test, failure.frames) for failure in result.failures] == [
        (logged.test, reported.frames)
        for logged, reported in zip(SHORT_LOG_RESULT.failures, REPORT.failures, strict=True)
    ]
    assert result.complete


def test_only_a_jobs_own_report_adds_failures():
    other = ParseResult((replace(REPORT.failures[0], message="boom"), Failure("test_tax", message="no")), complete=True)
    assert merge_reports_into_log(SHORT_LOG_RESULT, [other], reports_belong_to_job=False) == SHORT_LOG_RESULT
    assert (
        merge_reports_into_log(SHORT_LOG_RESULT, [other], reports_belong_to_job=True).failures
        == SHORT_LOG_RESULT.failures + other.failures
    )


@pytest.mark.parametrize(
    "later_output", [b"fatal: no licence\n" + EXIT_CODE_LINE, b"##[error]The operation was canceled.\n"]
)
def test_report_does_not_complete_a_log_with_another_error(later_output):
    assert not merge_reports_into_log(
        parse_log([LOG, EXIT_CODE_LINE, later_output]), [REPORT], reports_belong_to_job=True
    ).complete


def test_a_missing_log_or_a_damaged_report_is_never_complete():
    assert not merge_reports_into_log(ParseResult(), [REPORT], reports_belong_to_job=True).complete
    assert not merge_reports_into_log(SHORT_LOG_RESULT, [parse_report(XML[:-200])], reports_belong_to_job=True).complete


def test_a_report_explains_a_step_that_shows_its_error():
    log = parse_log([b"TillError: the till is closed\n", EXIT_CODE_LINE])
    report = ParseResult((Failure("Cart.pays", error_type="TillError", message="the till is closed"),), complete=True)
    assert merge_reports_into_log(log, [report], reports_belong_to_job=True) == report


def test_zip_merges_its_logs_and_reports():
    members = {"1_setup.txt": "ok\n", "2_test.txt": LOG, "a/junit.xml": XML, "cov.xml": "<coverage/>", "a.png": "\0"}
    assert parse_file("-", BytesIO(build_zip(members))) == merge_reports_into_log(
        SHORT_LOG_RESULT, [REPORT], reports_belong_to_job=True
    )


def test_unparseable_report_makes_its_zip_incomplete():
    assert parse_file("a.zip", BytesIO(build_zip({"a.xml": XML}))).complete
    assert not parse_file("a.zip", BytesIO(build_zip({"a.xml": XML, "b.xml": ""}))).complete


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: build_zip({"a.log": bytes(30 << 20)}), "would unpack to 30 MB"),
        (lambda: build_zip({"inner.zip": build_zip({"a.log": LOG})}), "another zip"),
        (lambda: build_zip({"a.log": build_zip({"a.log": LOG})}), "another zip"),
        (lambda: build_zip({"a.png": "\0"}), "no logs or test reports"),
        (lambda: build_zip({"a.log": LOG})[:-30], "damaged"),
    ],
)
def test_invalid_zip_is_rejected_with_the_cause(data, cause):
    with pytest.raises(ParseError, match=cause):
        parse_file("a.zip", BytesIO(data()))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 10_000), st.binary(min_size=1, max_size=4))
def test_corrupted_zip_is_parsed_or_rejected(offset, corruption):
    data = bytearray(build_zip({"a.log": "Error: no\n", "b.xml": "<testsuite/>"}))
    offset %= len(data)
    data[offset : offset + len(corruption)] = corruption
    try:
        assert not parse_file("a.zip", BytesIO(data)).gated
    except ParseError as error:
        assert "zip" in str(error)

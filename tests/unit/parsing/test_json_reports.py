"""CTRF and `jest --json` reports, and other JSON files."""

import json
from io import BytesIO
from zipfile import ZipFile

import pytest

from bot.domain.failure import ParseError
from bot.parsing.files import parse_file
from bot.signatures.matching import is_same_failure
from tests.support.paths import OUTPUT_FIXTURES

JEST_REPORT = (OUTPUT_FIXTURES / "jest_json/default.json").read_bytes()
PASSED = {"name": "opens", "status": "passed"}
FAILED = {"name": "closes", "status": "failed", "message": "stuck"}


def parse_bytes(data, name="report.json"):
    return parse_file(name, BytesIO(data))


def build_ctrf(*entries, **counts):
    summary = {"tests": len(entries), "failed": sum(test["status"] == "failed" for test in entries)} | counts
    return json.dumps({"results": {"tool": {"name": "mocha"}, "summary": summary, "tests": entries}}).encode()


@pytest.mark.parametrize("name", ["report.json", "REPORT.JSON", "output.log", "-"])
@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", b"\r\n"])
def test_report_is_recognized_by_its_content(name, prefix):
    assert parse_bytes(prefix + JEST_REPORT, name) == parse_bytes(JEST_REPORT)


def test_report_longer_than_one_chunk_is_recognized():
    assert parse_bytes(build_ctrf(*[PASSED] * 40_000, FAILED), "-").failures[0].test == "closes"


@pytest.mark.parametrize("name", ["jest_json/default.json", "ctrf/jest.json"])
def test_failures_match_those_of_the_log(name):
    reported = parse_bytes((OUTPUT_FIXTURES / name).read_bytes()).failures
    logged = parse_bytes((OUTPUT_FIXTURES / "jest/github_actions.log").read_bytes(), "job.log").failures
    assert [sum(is_same_failure(failure, other) for other in reported) for failure in logged] == [1, 1]


def test_ctrf_retry_that_passed_has_the_error_of_its_failed_attempt():
    flaky = PASSED | {"flaky": True, "retryAttempts": [{"status": "failed", "message": "not yet"}]}
    result = parse_bytes(build_ctrf(flaky))
    assert [(f.message, f.passed_on_retry) for f in result.failures] == [("not yet", True)]
    assert result.complete


@pytest.mark.parametrize(
    "report",
    [
        build_ctrf(FAILED, failed=2),
        build_ctrf(FAILED, tests=2),
        build_ctrf(FAILED, PASSED | {"status": "skipped"}),
        build_ctrf(PASSED | {"status": "other"}, FAILED),
        build_ctrf(FAILED | {"name": 'till "before all" hook'}),
        *(
            json.dumps(json.loads(JEST_REPORT) | change).encode()
            for change in ({"wasInterrupted": True}, {"numTotalTestSuites": 3}, {"numFailedTests": 5})
        ),
    ],
    ids=range(8),
)
def test_report_with_missing_or_unrun_tests_is_incomplete(report):
    result = parse_bytes(report)
    assert result.failures
    assert not result.complete


def test_lone_surrogate_in_a_message_is_replaced():
    [failure] = parse_bytes(build_ctrf(FAILED | {"name": "closes \ud83d", "message": "cut \ud83d"})).failures
    assert (failure.test + failure.message).encode()


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b'{"stats": {}, "suites": []}', "output.log", "not a known JSON test report.*'stats', 'suites'"),
        (b'[{"uri": "a.feature"}]', "report.json", "not a known JSON test report.*an array"),
        (JEST_REPORT[:900], "report.json", "not valid JSON"),
        (b'{"a":' * 200_000, "report.json", "not valid JSON"),
        (build_ctrf(FAILED | {"name": 3}), "report.json", "invalid at results.tests.0.name"),
    ],
    ids=["object", "array", "truncated", "nested", "mistyped"],
)
def test_other_json_is_refused_with_its_cause(data, name, message):
    with pytest.raises(ParseError, match=message):
        parse_bytes(data, name)


def test_json_lines_are_parsed_as_a_log():
    events = [{"Action": action, "Package": "shop", "Test": "TestTill"} for action in ("run", "fail")]
    lines = "".join(json.dumps({"Time": "2026-03-02T10:00:00Z"} | event, separators=",:") + "\n" for event in events)
    assert "TestTill" in parse_bytes(lines.encode(), "go.json").failures[0].test


def test_archive_yields_its_json_reports_and_ignores_other_json():
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr("jest.json", JEST_REPORT)
        archive.writestr("coverage.json", '{"total": 90}')
        archive.writestr("empty.json", "")
        archive.writestr("metadata", '{"version": 1}')
    assert parse_bytes(buffer.getvalue(), "artifact.zip") == parse_bytes(JEST_REPORT)

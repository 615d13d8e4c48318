"""Completeness and pasted output for the parsers that extend `BlockParser`."""

import re

import pytest

from bot.parsing.issues.parser import parse_issue
from bot.parsing.logs import parse_log
from bot.signatures.matching import is_same_failure
from tests.support.paths import OUTPUT_FIXTURES

RUNNERS = (
    "ava bun catch2 dart deno julia junit_console lit pest prove regrtest robot sbt swift_testing testthat webdriverio"
    " xctest"
)
LOGS = [path for runner in RUNNERS.split() for path in sorted((OUTPUT_FIXTURES / runner).glob("*.log"))]

# A fixture, the first line of one failure's output, and the first line after it.
FRAGMENTS = [
    ("ava/default.log", r"  ✘ .*counts", r"  cart › adds up"),
    ("bun/default.log", r"2 \| function", r"1 \| import"),
    ("catch2/default.log", r"prices$", r"prices$"),
    ("dart/expanded.log", r".*adds up \[E\]", r"To run"),
    ("dart/flutter.log", r"══╡", r".*Some tests failed"),
    ("deno/default.log", r"adds up =>", r"prices \.\.\. dairy"),
    ("julia/default.log", r"adds up", r"prices milk"),
    ("junit_console/default.log", r"  JUnit Jupiter:CartTest:adds", r"  JUnit Jupiter"),
    ("lit/verbose.log", r"\*+ TEST .*prices", r"FAIL"),
    ("pest/default.log", r"   FAILED .*adds up", r"  ─"),
    ("prove/default.log", r"#   Failed test 'adds", r"$"),
    ("regrtest/rerun.log", r"FAIL: test_total", r"Ran 2"),
    ("robot/default.log", r"Adds Up", r"-----"),
    ("sbt/scalatest.log", r".*should add up", r".*should price milk"),
    ("sbt/munit.log", r"==> X", r"==> X"),
    ("swift_testing/default.log", r'✘ Test "Prices', r"✘"),
    ("testthat/check.log", r"── Error", r"\[ FAIL"),
    ("webdriverio/spec.log", r".* 1\) Cart", r".* 2\) Cart"),
    ("xctest/linux.log", r".*: error: ", r"Test Case"),
]


def read_fixture(name):
    return (OUTPUT_FIXTURES / name).read_text(encoding="utf-8")


def list_failed_tests(result):
    return {failure.test for failure in result.failures if not failure.passed_on_retry}


def extract_fragment(log, start_pattern, end_pattern):
    lines = log.split("\n")
    start = next(index for index, line in enumerate(lines) if re.match(start_pattern, line))
    end = next(index for index in range(start + 1, len(lines)) if re.match(end_pattern, lines[index]))
    return lines[start:end]


@pytest.mark.parametrize("path", LOGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_truncated_log_is_incomplete_or_has_every_failure(path):
    lines = path.read_bytes().splitlines(keepends=True)
    expected = list_failed_tests(parse_log(lines))
    for line_count in range(len(lines)):
        result = parse_log(lines[:line_count])
        assert not result.complete or list_failed_tests(result) >= expected, line_count


@pytest.mark.parametrize("is_indented", [True, False])
@pytest.mark.parametrize(("name", "start_pattern", "end_pattern"), FRAGMENTS, ids=[name for name, *_ in FRAGMENTS])
def test_pasted_failure_matches_only_its_failure_in_the_log(name, start_pattern, end_pattern, is_indented):
    log = read_fixture(name)
    lines = extract_fragment(log, start_pattern, end_pattern)
    fragment = "\n".join(lines if is_indented else map(str.lstrip, lines))
    [pasted] = parse_issue("Flaky test", [f"```\n{fragment}\n```"]).failures
    assert sum(is_same_failure(pasted, failure) for failure in parse_log([log.encode()]).failures) == 1


@pytest.mark.parametrize(
    ("name", "heading"),
    [
        ("bun/default.log", "(fail) cart > waits"),
        ("catch2/default.log", "cart.cpp:15: FAILED:"),
        ("dart/expanded.log", "prices milk [E]"),
        ("deno/default.log", "leaks =>"),
        ("julia/default.log", "Error During Test"),
        ("junit_console/default.log", "MethodSource"),
        ("lit/quiet.log", "XPASS"),
        ("pest/default.log", "it adds up"),
        ("prove/default.log", "Failed test 'adds up'"),
        ("regrtest/rerun.log", "FAIL: test_total"),
        ("robot/dotted.log", "FAIL: Shop.Till"),
        ("sbt/scalatest.log", "counts *** FAILED ***"),
        ("swift_testing/default.log", "addsUp() recorded"),
        ("testthat/check.log", "── Error"),
        ("webdriverio/spec.log", "2) Cart pays"),
        ("xctest/linux.log", "CartTests.swift:10: error"),
    ],
)
def test_log_that_lacks_one_error_is_incomplete(name, heading):
    log = read_fixture(name)
    assert parse_log([log.encode()]).complete
    assert not parse_log([log.replace(heading, "").encode()]).complete


@pytest.mark.parametrize(
    ("name", "start"),
    [("bun/default.log", "bun test v1.5.0"), ("xctest/linux.log", "Test Suite 'All tests' started at 10:00")],
)
def test_earlier_run_without_a_summary_makes_the_log_incomplete(name, start):
    assert not parse_log([f"{start}\n{read_fixture(name)}".encode()]).complete


def test_spec_file_that_fails_without_a_report_makes_the_log_incomplete():
    log = read_fixture("webdriverio/spec.log").replace("1 failed, 2 total", "2 failed, 3 total")
    assert not parse_log([log.encode()]).complete


def test_r_cmd_check_output_is_parsed_despite_its_indentation():
    log = read_fixture("testthat/check.log")
    quoted = "Running the tests in 'tests/testthat.R' failed.\n" + "".join(f"  {line}\n" for line in log.split("\n"))
    assert list_failed_tests(parse_log([quoted.encode()])) == {"adds up", "prices milk"}


def test_junit_summary_is_parsed_behind_an_ant_prefix():
    log = read_fixture("junit_console/default.log")
    result = parse_log([f"     [java] {line}\n".encode() for line in log.split("\n")])
    assert result.complete
    assert [failure.message for failure in result.failures] == [f.message for f in parse_log([log.encode()]).failures]


def test_julia_failure_needs_a_reference_run_to_rule_out_skipped_test_sets():
    result = parse_log([read_fixture("julia/default.log").encode()])
    assert result.needs_reference
    assert [(item.name, item.run_count, item.test_count) for item in result.work[0].items] == [("julia", 1, 6)]


@pytest.mark.parametrize(
    ("log", "test"),
    [
        ("Failed Tests (1):\n  Shop :: total.test\n", "Shop :: total.test"),
        ("Test Summary Report\nt/cart.t (Wstat: 256 Tests: 4 Failed: 1)\nFiles=1, Tests=4\n", "t/cart.t"),
        ("== Tests result: FAILURE ==\n\n1 test failed:\n    test_cart\n\nTotal duration: 3 sec\n", "test_cart"),
        ("Error in testset cart:\nTest Failed at /app/cart.jl:3\n  Expression: 1 == 2\n", "cart"),
        ("    ✖ testAddsUp, XCTAssertTrue failed\n", "testAddsUp"),
        ("shop.TvSpec:\nFeature: power\n  Scenario: on *** FAILED ***\n", "shop.TvSpec: Feature: power Scenario: on"),
    ],
)
def test_excerpt_names_its_test_but_is_incomplete(log, test):
    result = parse_log([log.encode()])
    assert list_failed_tests(result) == {test}
    assert not result.complete


@pytest.mark.parametrize(
    "line", ["[info] [error] Failed: Total 5, Failed 1, Errors 0, Passed 4", "<3> *** 1 TEST FAILED ***"]
)
def test_failed_run_behind_an_unknown_prefix_makes_the_log_incomplete(line):
    assert not parse_log([f"{line}\n{read_fixture('deno/default.log')}".encode()]).complete

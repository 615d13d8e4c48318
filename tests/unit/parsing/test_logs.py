import json
import subprocess
import sys
from itertools import chain, repeat
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import MAX_FAILURES, FailureKind
from bot.parsing.cleaning import clean_line, clean_lines
from bot.parsing.logs import parse_log
from bot.parsing.prefilter import extract_required_subpattern
from bot.parsing.scanner import BLOCK_BYTES
from bot.parsing.traces.parser import parse_trace
from tests.support.paths import OUTPUT_FIXTURES, PROJECT_ROOT

FAILED_RUN = (OUTPUT_FIXTURES / "pytest/tb_auto.log").read_bytes()
PASSED_RUN = (OUTPUT_FIXTURES / "pytest/green.log").read_bytes()
TIMESTAMP = "2026-03-02T10:00:00Z "
UNITTEST_RUN = (OUTPUT_FIXTURES / "unittest/verbose.log").read_bytes()


def format_step(output, status=0):
    ending = b"##[error]Process completed with exit code %d.\n" % status if status else b""
    return b"##[group]Run make\n##[endgroup]\n" + output + ending


def test_step_explained_by_its_tests_is_complete():
    result = parse_log(
        [format_step(b"ERROR: pip's resolver has doubts\n"), format_step(FAILED_RUN, 1), format_step(b"uploaded\n")]
    )
    assert (len(result.failures), result.complete) == (3, True)


def test_second_failed_step_is_reported_and_incomplete():
    result = parse_log([format_step(FAILED_RUN, 1), format_step(b"building\nfatal: no licence file\nbye\n", 2)])
    assert (result.failures[-1].kind, result.failures[-1].message) == (FailureKind.OTHER, "fatal: no licence file")
    assert not result.complete


def test_final_error_annotation_fails_the_step():
    result = parse_log(
        [format_step(FAILED_RUN, 1), format_step(b"##[error]Artifact name is not valid\n"), b"Post job cleanup.\n"]
    )
    assert (result.failures[-1].message, result.complete) == ("Artifact name is not valid", False)


def test_step_that_fails_after_passed_tests_has_one_failure_without_a_test():
    result = parse_log([format_step(PASSED_RUN + b"coverage is too low\n", 1)])
    assert ([failure.test for failure in result.failures], result.complete) == ([None], False)


@pytest.mark.parametrize(
    "log",
    [
        format_step(FAILED_RUN, 137),
        format_step(FAILED_RUN) + b"##[error]The operation was canceled.\n",
        FAILED_RUN[:-200],
    ],
)
def test_killed_cancelled_or_truncated_run_is_incomplete(log):
    result = parse_log([log])
    assert result.failures[0].test == "tests/test_cart.py::test_total"
    assert not result.complete


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"a.* went wrong \d+|b|(x|yy)z.+c", r" went wrong \d+|b|(x|yy)z"),
        (r"run (.* )?-f", "run "),
        ("(?i)a.*bc", "(?i)a.*bc"),
    ],
)
def test_required_subpattern_is_the_longest_part_without_a_wildcard(pattern, expected):
    assert extract_required_subpattern(pattern) == expected


def test_count_mismatch_is_incomplete():
    assert not parse_log([FAILED_RUN.replace(b"3 failed", b"4 failed")]).complete


def test_errors_printed_by_a_passed_job_are_not_failures():
    output = b"##[error]cart.py:3: unused name\nError: retrying\nok\n"
    assert parse_log([format_step(output), format_step(PASSED_RUN), b"Post job cleanup.\n"]).failures == ()


def test_carriage_returns_alone_may_end_the_lines():
    assert parse_log([FAILED_RUN.replace(b"\n", b"\r")]) == parse_log([FAILED_RUN])


def test_failures_of_several_runs_are_combined():
    result = parse_log([FAILED_RUN, PASSED_RUN, UNITTEST_RUN, FAILED_RUN])
    assert [failure.runner for failure in result.failures] == ["pytest"] * 3 + ["unittest"] * 2
    assert result.complete


@pytest.mark.parametrize("overlap", [1, 500, 900, len(FAILED_RUN) - 1])
def test_failure_is_parsed_across_a_block_boundary(overlap):
    lines, rest = divmod(2 * BLOCK_BYTES - overlap, 100)
    padding = [b"x" * rest, (b"x" * 99 + b"\n") * lines]
    padded, plain = parse_log([*padding, FAILED_RUN, *padding]), parse_log([FAILED_RUN])
    assert [(f.excerpt, f.line - lines) for f in padded.failures] == [(f.excerpt, f.line) for f in plain.failures]
    assert padded.complete


def test_oversized_line_is_skipped():
    result = parse_log(chain(repeat(b"x" * BLOCK_BYTES, 5), [b"\n", FAILED_RUN]))
    assert (len(result.failures), result.complete) == (3, False)


@pytest.mark.parametrize("template", [b"FAILED a.py::test_%d - boom\n", b"___ test_%d ___\nE   boom\n"])
def test_failures_are_limited_to_max_failures(template):
    result = parse_log([*(template % number for number in range(5000)), b"=== 5000 failed in 1.00s ===\n"])
    assert (len(result.failures), result.complete) == (MAX_FAILURES, False)


@pytest.mark.parametrize("data", [b"", Random(1).randbytes(100_000)], ids=["empty", "binary"])
def test_empty_or_binary_input_is_incomplete(data):
    assert not parse_log([data]).complete


@given(st.lists(st.sampled_from(["\n", "\t", " ", "\r", "at a", "é", "#1 0.1 ", "10:00:00 ", "##[error]", TIMESTAMP])))
@settings(derandomize=True, deadline=None)
def test_clean_lines_equals_clean_line(parts):
    text = "".join(parts)
    assert clean_lines(text) == [clean_line(line) for line in text.encode().split(b"\n")]


def test_lucene_seed_is_parsed_from_the_top_frame():
    frame = "\tat __randomizedtesting.SeedInfo.seed([7C53AE61:BEBB6D44]:0)"
    assert parse_trace(lines := ["java.lang.AssertionError", frame]).build_failure("a", lines).seed == (
        "-Dtests.seed=7C53AE61:BEBB6D44"
    )


@pytest.mark.parametrize(("subtest", "name"), [("(i=2)", "[i=2]"), ("[row]", "[row]"), ("[row] (i=2)", "[row, i=2]")])
def test_subtest_title_and_parameters_are_in_brackets(subtest, name):
    log = f"{'=' * 70}\nFAIL: test_rows (test_cart.Cart) {subtest}\n{'-' * 70}\nAssertionError\n"
    assert parse_log([log.encode()]).failures[0].test == f"test_cart.Cart.test_rows{name}"


@pytest.mark.parametrize(
    "command",
    [
        "python -m unittest -v -f",
        "go test ./... -failfast",
        "ginkgo -r --fail-fast",
        "mvn test -Dsurefire.skipAfterFailureCount=1",
        "./gradlew test --fail-fast",
        "npx mocha --bail",
        "npx jasmine --fail-fast",
        "bundle exec rspec --fail-fast",
        "phpunit --stop-on-failure",
        "./cart_test --gtest_fail_fast",
        "ctest --stop-on-failure",
    ],
)
def test_fail_fast_command_is_complete_only_if_it_passed(command):
    echo = f"+ {command}\n".encode()
    assert (parse_log([echo, FAILED_RUN]).complete, parse_log([echo, PASSED_RUN]).complete) == (False, True)


def test_documented_example_parser_is_discovered_and_works(tmp_path):
    manual = (PROJECT_ROOT / "docs/adding-a-runner.md").read_text(encoding="utf-8")
    (tmp_path / "checker.py").write_text(manual.partition("```python\n")[2].partition("```")[0])
    script = f"import flakebot, bot.parsing.runners as r; r.__path__.append({str(tmp_path)!r}); flakebot.main()"
    log = b"BROKE adds up: one short\n3 checks, 1 broken\n"
    row = json.loads(subprocess.check_output([sys.executable, "-c", script, "explain", "--json", "-"], input=log))
    assert ([(f["test"], f["message"]) for f in row["failures"]], row["complete"]) == ([("adds up", "one short")], True)

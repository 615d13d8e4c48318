"""Failures outside tests."""

import pytest

from bot.domain.failure import FailureKind
from bot.parsing.infrastructure_catalog import can_be_caused_by_change
from bot.parsing.logs import parse_log
from bot.signatures.matching import is_same_failure
from tests.support.paths import OUTPUT_FIXTURES

FAILED_RUN = (OUTPUT_FIXTURES / "pytest/tb_auto.log").read_text()
DNS_ERROR = "curl: (6) Could not resolve host: files.example.org\n"
SHUTDOWN = "##[error]The runner has received a shutdown signal.\n##[error]The operation was canceled.\n"


def format_step(output, status=1):
    ending = f"##[error]Process completed with exit code {status}.\n" if status else ""
    return f"##[group]Run make\n##[endgroup]\n{output}{ending}"


def parse_text(*parts, **options):
    return parse_log([part.encode() for part in parts], **options)


def summarize_result(result):
    return [failure.kind for failure in result.failures], result.complete


@pytest.mark.parametrize(
    ("line", "name", "is_caused_by_change"),
    [
        (DNS_ERROR, "dns", True),
        ("cart.c:9:1: fatal error: error writing to /tmp/cc1.s: No space left on device", "disk-full", True),
        ("FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory", "out-of-memory", True),
        ("curl: (28) Operation timed out after 30001 milliseconds", "network-timeout", True),
        ("Error response from daemon: toomanyrequests: slow down", "rate-limit", False),
        ("npm error 503 Service Unavailable - GET https://npm.example.org/left-pad", "registry-error", False),
        ("npm ERR! code ECONNRESET", "registry-reset", False),
    ],
)
def test_final_infrastructure_error_explains_the_step(line, name, is_caused_by_change):
    result = parse_text(format_step(f"{line}\nmake: *** [Makefile:3: all] Error 1\n"))
    [failure] = result.failures
    assert (failure.kind, failure.error_type, result.complete) == (FailureKind.INFRASTRUCTURE, name, True)
    assert can_be_caused_by_change(failure) == is_caused_by_change


@pytest.mark.parametrize(
    "output",
    [
        DNS_ERROR + "Successfully installed shop\ncoverage is too low\n",
        DNS_ERROR + "+ ./check-licences\nmissing: cart.py\n",
        DNS_ERROR + "Error: the changelog has no entry\n",
        DNS_ERROR + "compiling\n" * 300,
        "Warning: Could not resolve host: files.example.org, retrying\nno\n",
        "npm error code ECONNRESET\n  ✗ pays by card\n",
    ],
)
def test_infrastructure_error_followed_by_progress_is_not_the_cause(output):
    assert summarize_result(parse_text(format_step(output))) == ([FailureKind.OTHER], False)


def test_infrastructure_error_in_a_passed_step_or_test_output_is_ignored():
    assert summarize_result(parse_text(format_step(DNS_ERROR, 0), format_step(FAILED_RUN + DNS_ERROR))) == (
        [FailureKind.TEST] * 3,
        True,
    )


def test_host_is_part_of_the_signature():
    one, again, other = (
        parse_text(format_step(output)).failures[0]
        for output in (DNS_ERROR, "x\n" + DNS_ERROR, DNS_ERROR.replace("files", "flies"))
    )
    assert (is_same_failure(one, again), is_same_failure(one, other)) == (True, False)


@pytest.mark.parametrize(("progress", "complete"), [("....", True), ("..F.", False)])
def test_lost_runner_explains_a_run_without_failures(progress, complete):
    result = parse_text(format_step(f"=== test session starts ===\ntests/test_cart.py {progress}\n", 0), SHUTDOWN)
    assert (result.failures[0].error_type, result.complete) == ("runner-lost", complete)


@pytest.mark.parametrize("pattern", [r"licence server \w+ is down", r"^licence server [^ ]+ is down$"])
def test_custom_pattern_is_treated_like_a_catalog_entry(pattern):
    log = format_step("2026-03-02T10:00:00.1234567Z licence server a is down\r\n")
    result = parse_text(log, custom_infrastructure_patterns=[("licences", pattern)])
    assert (result.failures[0].error_type, summarize_result(result)) == (
        "licences",
        ([FailureKind.INFRASTRUCTURE], True),
    )
    assert summarize_result(parse_text(log)) == ([FailureKind.OTHER], False)


def test_custom_pattern_with_a_built_in_name_can_be_caused_by_change():
    assert can_be_caused_by_change(
        parse_text(format_step("boom\n"), custom_infrastructure_patterns=[("rate-limit", "boom")]).failures[0]
    )


@pytest.mark.parametrize(
    "error",
    [
        "cart.c:3:5: error: 'total' undeclared (first use in this function)",
        "./cart.go:8:2: undefined: total",
        "error[E0425]: cannot find value `total` in this scope\n --> src/lib.rs:2:5",
        "[ERROR] /app/src/Cart.java:[7,16] cannot find symbol total",
        "src/cart.ts(4,1): error TS2304: Cannot find name 'total'.",
        "/app/cart.js\n  4:1  error  'total' is not defined  no-undef",
        "cart.py:4:1: F821 undefined name 'total'",
        'cart.py:4: error: Name "total" is not defined  [name-defined]',
    ],
)
def test_build_error_explains_its_step_and_another_changes_the_signature(error):
    result, extended_result = (
        parse_text(format_step(f"{error}\n")),
        parse_text(format_step(f"{error}\n{error.replace('total', 'tax')}\n")),
    )
    assert summarize_result(result) == summarize_result(extended_result) == ([FailureKind.BUILD], True)
    assert is_same_failure(result.failures[0], parse_text(format_step(f"{error.replace(':4', ':14')}\n")).failures[0])
    assert not is_same_failure(result.failures[0], extended_result.failures[0])


def test_build_error_is_reported_beside_test_and_infrastructure_errors():
    error = "./cart.go:8:2: undefined: total\n"
    assert FailureKind.BUILD in summarize_result(parse_text(format_step(error + FAILED_RUN)))[0]
    assert summarize_result(parse_text(format_step(error + DNS_ERROR)))[0] == [FailureKind.BUILD]


def test_tolerated_lint_error_is_not_the_cause():
    assert summarize_result(parse_text(format_step("cart.py:4:1: E501 line too long\n+ ./deploy\nno\n"))) == (
        [FailureKind.OTHER],
        False,
    )


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("run.sh: line 3:  812 Segmentation fault      (core dumped) ./cart", FailureKind.CRASH),
        ("##[error]The action 'Test' has timed out after 30 minutes.", FailureKind.TIMEOUT),
    ],
)
def test_crash_or_timeout_is_incomplete(line, kind):
    assert summarize_result(parse_text(format_step(f"{line}\n"))) == ([kind], False)


@pytest.mark.parametrize("wrap_output", [format_step, str])
def test_crash_is_reported_only_after_the_run(wrap_output):
    crash = "Segmentation fault (core dumped)\n"
    during, after = parse_text(wrap_output(crash + FAILED_RUN)), parse_text(wrap_output(FAILED_RUN + crash))
    assert (FailureKind.CRASH in summarize_result(during)[0], during.complete) == (False, True)
    assert (FailureKind.CRASH in summarize_result(after)[0], after.complete) == (True, False)


def test_gate_marker_matches_only_at_the_start_of_a_line():
    assert parse_text(FAILED_RUN, "2026-03-02T10:00:00.1234567Z flakebot gate: let through 3 failures\n").gated
    assert not parse_text(FAILED_RUN, "echo flakebot gate: let through\n").gated


def test_import_errors_explain_a_run_that_never_started():
    log = (OUTPUT_FIXTURES / "pytest/collection.log").read_text()
    assert summarize_result(parse_text(format_step(log))) == ([FailureKind.BUILD, FailureKind.BUILD], True)
    assert summarize_result(parse_text(format_step(log.replace("ModuleNotFoundError", "ConnectionError")))) == (
        [FailureKind.TEST, FailureKind.BUILD],
        False,
    )
    assert len(parse_text(format_step(f"cart.py:4:1: F821 undefined name 'total'\n{log}")).failures) == 3


def test_each_script_that_fails_within_a_step_needs_its_own_explanation():
    test, lint = 'ERROR: "test" exited with 3.\n', 'ERROR: "lint" exited with 1.\n'
    assert parse_text(format_step(FAILED_RUN + test)).complete
    assert not parse_text(format_step(FAILED_RUN + test + lint)).complete


def test_travis_command_may_span_lines():
    exit_line = 'The command "if true; then\n  ./run\nfi\n" exited with {}.\n'
    assert parse_text(FAILED_RUN, exit_line.format(1)).complete
    assert not parse_text(FAILED_RUN, exit_line.format(0), "no\n", exit_line.format(1)).complete


def format_diff(hunk_count):
    return (
        "--- a/cart.py\n+++ b/cart.py\n"
        + "@@ -1,2 +1,2 @@\n def pay():\n-  raise OSError: 1\n+  failed = 1\n" * hunk_count
    )


@pytest.mark.parametrize("hunk_count", [1, 500])
@pytest.mark.parametrize(
    ("before", "after", "kind", "expected"),
    [
        ("would reformat cart.py\n", "", FailureKind.BUILD, "would reformat cart.py"),
        ("", "1 file would be reformatted\n", FailureKind.BUILD, "1 file would be reformatted"),
        (
            "black....Failed\n- hook id: black\n- files were modified by this hook\n",
            "",
            FailureKind.BUILD,
            "hook black",
        ),
        ("Error: generated files are stale\n", "", FailureKind.OTHER, "generated files are stale"),
        ("", "", FailureKind.OTHER, "cart.py"),
    ],
)
def test_line_of_a_diff_is_never_the_error(before, after, kind, expected, hunk_count):
    [failure] = parse_text(format_step(before + format_diff(hunk_count) + after)).failures
    assert (failure.kind, expected in failure.message) == (kind, True)


@pytest.mark.parametrize(
    "output",
    [
        "gzip: stdin: unexpected end of file\ntar: Unexpected EOF in archive\ntar: Error is not recoverable",
        "  End-of-central-directory signature not found.\nunzip:  cannot find zipfile directory",
        "http.client.IncompleteRead: IncompleteRead(512 bytes read, 4096 more expected)",
    ],
)
def test_truncated_download_is_an_infrastructure_error_that_a_change_can_cause(output):
    [failure] = parse_text(format_step(f"{output}\n")).failures
    assert (failure.error_type, can_be_caused_by_change(failure)) == ("truncated-download", True)


def test_go_result_that_a_test_logged_is_not_a_failure():
    log = (
        "=== RUN   TestRunsSuite\n    run_test.go:9: output:\n        --- FAIL: TestInner (0.00s)\n        FAIL\n"
        "--- PASS: TestRunsSuite (0.10s)\nPASS\nok  \tshop\t0.2s\n"
    )
    assert parse_text(log).failures == ()


def test_failure_of_another_runner_within_a_passed_run_still_explains_a_failed_step():
    outer_start, outer_end = "=== test session starts ===\n", "=== 2 passed in 0.1s ===\n"
    log = outer_start + (OUTPUT_FIXTURES / "unittest/verbose.log").read_text() + outer_end
    assert any(failure.test for failure in parse_text(format_step(log)).failures)
    assert not any(failure.test for failure in parse_text(format_step(log, 0), format_step("no\n")).failures)

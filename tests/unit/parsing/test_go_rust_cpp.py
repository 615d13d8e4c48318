"""Assertions that expected.yml cannot express: frames, and which outputs show the same failure."""

import pytest

from bot.parsing.logs import parse_log
from bot.signatures.matching import is_same_failure
from tests.support.paths import OUTPUT_FIXTURES


def load_log(name):
    return (OUTPUT_FIXTURES / f"{name}.log").read_text(encoding="utf-8")


def parse_text(text):
    return parse_log([text.encode()])


def get_failure(text, test):
    return next(failure for failure in parse_text(text).failures if (failure.test or "").endswith(test))


@pytest.mark.parametrize(
    ("name", "functions"),
    [
        ("go/panic", ["TestPick.func1", "pick"]),
        ("go/timeout", ["TestRestock", "waitForStock"]),
        ("go/race", ["(*Till).Add", "(*Till).Sum"]),
        ("cargo/backtrace", ["shop::tests::milk", "shop::price"]),
        ("gtest/race", ["Till::Add", "Till::Sum"]),
        ("gtest/freed", ["Odd_Freed_Test::TestBody", "Weigh"]),
    ],
)
def test_frames_are_project_frames(name, functions):
    assert [frame.function for frame in parse_text(load_log(name)).failures[0].frames] == functions


@pytest.mark.parametrize(
    ("test", "names"),
    [
        ("TestLeft", ["go/plain", "go/verbose", "go/json", "go/gotestsum"]),
        ("TestTotal", ["go/plain", "go/verbose", "go/json", "go/gotestsum"]),
        ("TestPick/last", ["go/old_panic", "go/panic", "go/json_crashes", "go/gotestsum_testname"]),
        ("TestRestock", ["go/old_timeout", "go/timeout", "go/json_timeout", "go/gotestsum_timeout"]),
        ("adds up", ["ginkgo/v1", "ginkgo/v2"]),
        ("tests::total", ["cargo/old_wording", "cargo/plain", "cargo/nocapture", "nextest/retries"]),
        ("tests::milk", ["cargo/plain", "cargo/backtrace", "nextest/old_format", "nextest/no_capture"]),
        ("Cart.Total", ["gtest/plain", "gtest/brief", "ctest/output", "ctest/verbose", "bazel/errors"]),
    ],
)
def test_failure_matches_in_every_format(test, names):
    first, *others = (get_failure(load_log(name), test) for name in names)
    assert [is_same_failure(first, other) for other in others] == [True] * len(others)


@pytest.mark.parametrize("name", ["go/race", "gtest/race"])
def test_race_is_identified_by_both_functions_in_either_order(name):
    text = load_log(name)
    swapped = text.replace("Add(", "?(").replace("Sum(", "Add(").replace("?(", "Sum(")
    known = parse_text(text).failures[0]
    assert is_same_failure(known, parse_text(swapped).failures[0])
    assert not is_same_failure(known, parse_text(text.replace("Add(", "Clear(")).failures[0])


def test_additional_go_error_changes_the_signature():
    text = load_log("go/plain")
    one, other = (text.replace("adding 30 teas", message) for message in ("got no receipt", "unexpected tax"))
    assert not is_same_failure(get_failure(one, "TestTotal"), get_failure(other, "TestTotal"))


@pytest.mark.parametrize(
    ("name", "end"),
    [
        ("go/plain", "\nFAIL\n"),
        ("go/gotestsum_reruns_verbose", "=== FAIL: flaky TestRefund"),
        ("ginkgo/v2", "Summarizing"),
        ("cargo/plain", "error: 2 targets failed"),
        ("nextest/retries", "Summary"),
        ("gtest/plain", "[  PASSED  ]"),
        ("ctest/output", "33% tests passed"),
        ("bazel/errors", "Executed 4"),
    ],
)
def test_truncated_output_is_incomplete(name, end):
    result = parse_text(load_log(name).partition(end)[0])
    assert result.failures
    assert not result.complete


def test_aborted_gotestsum_rerun_passes_no_test():
    result = parse_text(
        load_log("go/gotestsum_reruns") + "ERROR rerun aborted because previous run had a suspected panic\n"
    )
    assert not any(failure.passed_on_retry for failure in result.failures)
    assert not result.complete


def test_cargo_error_may_precede_the_test_output():
    error = "error: test failed, to rerun pass `--lib`\n"
    text = load_log("cargo/backtrace").replace(error, "").replace("thread '", f"{error}thread '")
    result = parse_text(text)
    assert [(failure.test, failure.message) for failure in result.failures] == [("tests::milk", "no price")]
    assert not result.complete


def test_go_tests_inside_bazel_are_named_once():
    text = load_log("bazel/errors").replace("error: receipt differs", load_log("go/plain").partition("FAIL\t")[0])
    tests = [failure.test for failure in parse_text(text).failures if failure.runner != "gtest"]
    assert tests == ["TestTotal", "TestPrices/oat_milk", "TestLeft"]

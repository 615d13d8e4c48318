"""Recorded output of Go 1.26, Jest, Vitest and Playwright, and the summary lines of other runners."""

from pathlib import Path

import pytest

from bot.domain.stress import StressError
from bot.parsing.execution_counts import count_executed_tests
from bot.stress.processes import ExitReason, ProcessResult
from bot.stress.runs import parse_run

FIXTURES = Path(__file__).parent / "fixtures"


def parse_fixture(name, exit_status=0):
    return parse_run(ProcessResult(ExitReason.EXITED, exit_status, 1, FIXTURES / f"{name}.log"))


@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        *((f"{runner}_passed", (1, 1)) for runner in ("go", "jest", "vitest", "playwright")),
        ("go_json_passed", (1, 0)),
        ("go_quiet", (None, 0)),
    ],
)
def test_passing_run(name, expected_counts):
    run = parse_fixture(name)
    assert (run.failures, (run.counts.executed_count, run.counts.skipped_count)) == ((), expected_counts)


@pytest.mark.parametrize("exit_status", [0, 1])
@pytest.mark.parametrize(
    "name",
    [
        *(f"{runner}_{case}" for runner in ("go", "jest", "vitest", "playwright") for case in ("skipped", "no_files")),
        "go_no_match",
        "go_json_no_match",
    ],
)
def test_run_without_a_test(name, exit_status):
    with pytest.raises(StressError, match="no test ran"):
        parse_fixture(name, exit_status)


@pytest.mark.parametrize("name", ["go_cached", "go_json_cached"])
def test_cached_result(name):
    with pytest.raises(StressError, match="-count=1"):
        parse_fixture(name)


@pytest.mark.parametrize(
    ("output", "expected_count"),
    [
        ("all done", None),
        ("no tests ran in 0.01s\r\n", 0),
        ("==== 2 failed, 3 passed, 1 skipped, 4 warnings in 65.10s (0:01:05) ====", 5),
        ("no tests ran in 0.01s\n3 passed in 0.20s", 3),
        ("Ran 2 tests in 0.001s\n\nOK (skipped=2)", 0),
        ("Ran 3 tests in 0.001s\n\nOK (skipped=2)", 1),
        ("test result: ok. 4 passed; 0 failed; 1 ignored\ntest result: ok. 0 passed; 0 failed; 0 ignored", 4),
        ("  0 passing (1ms)\n  2 pending", 0),
        ("ℹ pass 2\nℹ fail 0\nℹ skipped 1", 2),
        ("2 examples, 0 failures, 2 pending", 0),
        ("[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1", 4),
    ],
)
def test_executed_count(output, expected_count):
    assert count_executed_tests([output.encode()]).executed_count == expected_count


@pytest.mark.parametrize(
    ("line", "is_cached"),
    [
        ("//cart:total_test     (cached) PASSED in 0.1s", True),
        ("> Task :cart:test UP-TO-DATE", True),
        ("> Task :cart:compileTestJava UP-TO-DATE", False),
        ("cart:test: cache hit, replaying logs 9f2c41d0", True),
        ("cart:build: cache hit, replaying logs 9f2c41d0", False),
        ("> nx run cart:test  [local cache]", True),
    ],
)
def test_only_a_cached_test_task_is_refused(line, is_cached):
    assert bool(count_executed_tests([line.encode()]).no_cache_option) == is_cached

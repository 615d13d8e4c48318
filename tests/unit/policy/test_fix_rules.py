"""The rules for fixes, new flakes, test execution and `/stress`."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import Failure, FailureKind
from bot.domain.stress import StressResult, StressSummary
from bot.parsing.definitions import DefinitionStatus
from bot.parsing.execution_counts import ExecutionCounts
from bot.parsing.execution_logs import ExecutionLog
from bot.policy.execution import ExecutionStatus, combine_execution_statuses, decide_execution_status
from bot.policy.fixes import (
    FixEvidence,
    compute_required_pass_count,
    count_stress_passes,
    decide_fix_outcome,
    is_streak_conclusive,
)
from bot.policy.issue_closing import PassStreak
from bot.policy.new_flakes import find_new_flake_path, may_change_tests
from bot.policy.stress_series import StressArguments, find_stop_reason, match_job_names, parse_stress_arguments

FAILURE = Failure(test="tests/test_cart.py::test_total")
FIRST_SEEN = Verdict(VerdictLabel.NEW, VerdictRule.ONLY_HERE)
EARLIER_COUNTS = ExecutionCounts(40, 1)


def test_three_passes_of_a_five_percent_flake_are_not_significant():
    evidence = FixEvidence(PassStreak(50, 1000, 3))
    assert (round(evidence.streak.p_value, 2), decide_fix_outcome(evidence)) == (0.86, "unproven")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "verified"),
        ({"has_recurred": True}, "not_fixed"),
        ({"execution": ExecutionStatus.SKIPPED}, "disabled"),
        ({"execution": ExecutionStatus.MISSING}, "disabled"),
        ({"streak": PassStreak(0, 0, 500)}, "unproven"),
    ],
)
def test_outcome_of_many_passes(changes, expected):
    assert decide_fix_outcome(replace(FixEvidence(PassStreak(5, 100, 500)), **changes)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_recommended_run_count_is_the_least_that_verifies(seed):
    generator = random.Random(seed)
    history = PassStreak(generator.randint(1, 20), generator.randint(20, 5000), 0)
    run_count = compute_required_pass_count(history)
    outcomes = [
        decide_fix_outcome(FixEvidence(replace(history, pass_count=count))) for count in (run_count - 1, run_count)
    ]
    assert outcomes == ["unproven", "verified"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({}, 100), ({"issues": (8,)}, 0), ({"skipped_test_count": 1}, 0), ({"result": StressResult.INCONCLUSIVE}, 0)],
)
def test_stress_passes_count_only_if_the_issues_test_ran(changes, expected):
    assert (
        count_stress_passes([replace(StressSummary(StressResult.STABLE, 100, issues=(7,)), **changes)], 7) == expected
    )


def test_required_pass_count_is_where_the_streak_becomes_conclusive():
    assert compute_required_pass_count(PassStreak(9, 212, 0)) == 122
    assert is_streak_conclusive(PassStreak(9, 212, 122), timedelta(days=3))
    assert not is_streak_conclusive(PassStreak(9, 212, 121), timedelta(days=3))
    assert not is_streak_conclusive(PassStreak(9, 212, 500), timedelta(days=2))


@pytest.mark.parametrize(
    ("definition", "log", "expected"),
    [
        ("present", None, "running"),
        ("unknown", None, "unknown"),
        ("unknown", ExecutionLog(ExecutionCounts()), "unknown"),
        ("unknown", ExecutionLog(ExecutionCounts(45, 1)), "running"),
        ("skipped", ExecutionLog(ExecutionCounts(45, 1)), "skipped"),
        ("skipped", ExecutionLog(ExecutionCounts(39, 2), has_passed=True), "running"),  # only on another platform
        ("missing", ExecutionLog(ExecutionCounts(40, 1), has_passed=True), "missing"),
        ("present", ExecutionLog(ExecutionCounts(45, 1), is_skipped=True), "skipped"),
        ("present", ExecutionLog(ExecutionCounts(45, 2)), "fewer_tests"),
        ("present", ExecutionLog(ExecutionCounts(39, 1)), "fewer_tests"),
    ],
)
def test_execution_status(definition, log, expected):
    assert decide_execution_status(DefinitionStatus(definition), log, EARLIER_COUNTS) == expected


def test_one_test_that_does_not_run_decides_for_its_issue():
    assert combine_execution_statuses([ExecutionStatus.RUNNING, ExecutionStatus.MISSING]) == "missing"
    assert combine_execution_statuses([]) == "running"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "tests/test_cart.py"),
        ({"is_recovered": False}, None),
        ({"changed_files": ["src/cart.py"]}, None),
        ({"changed_files": None}, None),
        ({"verdict": replace(FIRST_SEEN, failure_count=1)}, None),
        ({"verdict": replace(FIRST_SEEN, is_declared=True)}, None),
        ({"failure": replace(FAILURE, kind=FailureKind.INFRASTRUCTURE)}, None),
    ],
)
def test_new_flake_needs_a_changed_file_a_pass_and_no_history(changes, expected):
    arguments = {"failure": FAILURE, "verdict": FIRST_SEEN, "changed_files": ["tests/test_cart.py"]}
    assert find_new_flake_path(**arguments | {"is_recovered": True} | changes) == expected


@pytest.mark.parametrize(
    ("argument", "job_name", "run_count"),
    [
        ("", "", 10),
        ("5", "", 5),
        ("test 5", "test", 5),
        ("test (3.15) 5 times", "test (3.15)", 5),
        ("Shard 2", "Shard 2", 10),
        ("shard 2 3", "shard 2", 3),
        ('"shard 2" x3', "shard 2", 3),
        ("test -1", "test", -1),
    ],
)
def test_stress_arguments(argument, job_name, run_count):
    assert parse_stress_arguments(argument, ["test", "shard 2"]) == StressArguments(job_name, run_count)


def test_test_files_are_recognized_by_name():
    test_paths = ["tests/a.py", "a_test.go", "a.spec.ts", "src/__tests__/a.js", "CartTest.java", "Shop.Tests/A.cs"]
    assert all(may_change_tests([path]) for path in test_paths)
    assert not may_change_tests(["README.md", "src/latest.py", "src/inspect.js", "contest/a.go"])


def test_exact_job_name_takes_precedence_over_a_substring():
    assert match_job_names("Test", ["test", "test (arm)"]) == ["test"]
    assert match_job_names("arm", ["test", "test (arm)"]) == ["test (arm)"]


@pytest.mark.parametrize(
    ("conclusions", "is_current", "expected"),
    [
        ([], True, None),
        (["failure"], True, None),
        (["success", "timed_out"], False, "completed"),
        (["success"], False, "superseded"),
        (["success", "cancelled"], True, "interrupted"),
        ([None], True, "interrupted"),
    ],
)
def test_stop_reason(conclusions, is_current, expected):
    assert find_stop_reason(conclusions, 2, is_current=is_current) == expected

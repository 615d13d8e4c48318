"""The waiver policy and its regression checks, without a database."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.classification.evidence import (
    BaseBranchEvidence,
    ClassificationInput,
    FailureHistory,
    JobResult,
    OccurrenceEvidence,
)
from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import Failure, FailureKind, Frame
from bot.policy.objections import find_objection
from bot.policy.waiver import QuarantineEntry, WaiverOutcome, decide_waiver

FLAKE = Failure(
    "tests/test_upload.py::test_resume",
    error_type="TimeoutError",
    message="upload not done after 5s",
    frames=(Frame("tests/test_upload.py", "test_resume"), Frame("src/upload.py", "wait")),
)
REGRESSION = replace(FLAKE, error_type="KeyError", message="'offset'")
ENTRY = QuarantineEntry(FLAKE)
OBJECTED_ENTRY = replace(ENTRY, objection=Verdict(VerdictLabel.NEW, VerdictRule.REPEATS))
OVERRIDDEN_ENTRY = replace(OBJECTED_ENTRY, is_overridden=True)
BUILD_ERROR = replace(FLAKE, kind=FailureKind.BUILD)
START = datetime(2026, 3, 2, tzinfo=UTC)
COMMITS = ["base-1", "base-2", "base", "first", "second", "head", "group"]  # In the order of their runs.


def build_parameter_failures(count):
    return [replace(FLAKE, test=f"{FLAKE.test}[case{index}]") for index in range(count)]


@pytest.mark.parametrize(
    ("failures", "entry", "expected"),
    [
        ([FLAKE], ENTRY, WaiverOutcome.WAIVED),
        ([FLAKE, replace(REGRESSION, passed_on_retry=True)], ENTRY, WaiverOutcome.WAIVED),
        ([FLAKE, REGRESSION], OVERRIDDEN_ENTRY, WaiverOutcome.NOT_QUARANTINED),
        ([BUILD_ERROR], QuarantineEntry(BUILD_ERROR), WaiverOutcome.NOT_QUARANTINED),
        ([], ENTRY, WaiverOutcome.INCOMPLETE),
        ([replace(FLAKE, halting=True)], OVERRIDDEN_ENTRY, WaiverOutcome.HALTED),
        ([FLAKE], OBJECTED_ENTRY, WaiverOutcome.OBJECTED),
        ([FLAKE], OVERRIDDEN_ENTRY, WaiverOutcome.WAIVED),
        (build_parameter_failures(10), ENTRY, WaiverOutcome.WAIVED),
        (build_parameter_failures(11), ENTRY, WaiverOutcome.OBJECTED),
        (build_parameter_failures(39), OVERRIDDEN_ENTRY, WaiverOutcome.WAIVED),
        (build_parameter_failures(39), replace(ENTRY, base_failure_count=39), WaiverOutcome.WAIVED),
        (build_parameter_failures(39), replace(ENTRY, base_failure_count=1), WaiverOutcome.OBJECTED),
    ],
)
def test_outcome_of_complete_result(failures, entry, expected):
    assert decide_waiver(failures, [entry], is_complete=True).outcome == expected


failure_lists = st.lists(st.sampled_from([REGRESSION, BUILD_ERROR, *build_parameter_failures(14)]), max_size=30)
entry_lists = st.lists(st.sampled_from([ENTRY, OBJECTED_ENTRY, OVERRIDDEN_ENTRY]), max_size=3)


@given(failure_lists, entry_lists)
def test_incomplete_result_is_never_waived(failures, entries):
    assert not decide_waiver(failures, entries, is_complete=False).is_waived


@given(failure_lists.filter(bool), failure_lists, entry_lists)
def test_more_failures_never_unblock(failures, more_failures, entries):
    if decide_waiver(failures + more_failures, entries, is_complete=True).is_waived:
        assert decide_waiver(failures, entries, is_complete=True).is_waived


@given(failure_lists, entry_lists)
def test_decision_is_independent_of_order(failures, entries):
    forward, backward = (decide_waiver(failures[::step], entries[::step], is_complete=True) for step in (1, -1))
    assert (forward.outcome, forward.objections) == (backward.outcome, backward.objections)


def test_policy_imports_no_service_library():
    script = "import sys, bot.policy.waiver; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sqlalchemy", "flask", "celery", "github", "jinja2"} & set(modules)


def build_result(commit, job_key="linux", *, failed=True, recovered=False):
    started_at = START + timedelta(hours=COMMITS.index(commit))
    return JobResult(started_at, started_at, job_key, commit, 1, failed, recovered)


def find_rule(*results, changed_files=("README.md",), other_failures=2, other_runs=100, base=BaseBranchEvidence()):  # noqa: B008
    """Return the rule that objects to the last of `results`, which are the pull request's."""
    last = results[-1]
    own = OccurrenceEvidence(
        last.started_at, last.started_at, last.job_key, last.commit, "main", False, 1, "ada", False, False
    )
    others = tuple(own._replace(commit=f"other{n}", pull_number=n + 2, job_key="linux") for n in range(other_failures))
    history = FailureHistory(others, {"linux": other_runs + len(results)})
    objection = find_objection(ClassificationInput(FLAKE, own, history, results, base, changed_files), "head")
    return objection and objection.rule


HEAD_FAILURE, GROUP_FAILURE = build_result("head"), build_result("group")
HEAD_RECOVERED, HEAD_PASS = build_result("head", recovered=True), build_result("head", failed=False)


@pytest.mark.parametrize("changed_files", [["tests/test_upload.py"], ["src/upload.py"], None])
def test_diff_that_may_touch_test_objects_until_same_job_passes_on_head(changed_files):
    other_pass = build_result("head", "windows", failed=False)
    for earlier in ([], [other_pass], [build_result("second", failed=False)]):
        assert find_rule(*earlier, HEAD_FAILURE, changed_files=changed_files) == VerdictRule.TOUCHED
        assert find_rule(*earlier, GROUP_FAILURE, changed_files=changed_files) == VerdictRule.TOUCHED
    for earlier in ([HEAD_PASS], [HEAD_RECOVERED, HEAD_PASS]):
        assert find_rule(*earlier, GROUP_FAILURE, changed_files=changed_files) is None


def test_failures_beyond_rate_object_on_one_commit_across_commits_and_across_jobs():
    assert find_rule(HEAD_FAILURE) is None
    for earlier in (HEAD_FAILURE, build_result("second"), build_result("head", "windows")):
        assert find_rule(earlier, HEAD_FAILURE) == VerdictRule.REPEATS


def test_without_history_only_third_failure_objects():
    rules = [find_rule(*[HEAD_FAILURE] * count, other_failures=0, other_runs=0) for count in (1, 2, 3)]
    assert rules == [None, None, VerdictRule.REPEATS]


def test_passing_rerun_carries_into_merge_group_whose_own_repeats_still_object():
    head_results = [HEAD_RECOVERED] * 4 + [HEAD_PASS]
    assert find_rule(*head_results, GROUP_FAILURE) is None
    assert find_rule(*head_results, build_result("group", "windows"), GROUP_FAILURE) == VerdictRule.REPEATS


def test_job_that_always_fails_objects_unless_base_is_broken():
    always = {"other_failures": 20, "other_runs": 20}
    broken_base = BaseBranchEvidence(
        "base", START + timedelta(hours=2), [build_result(commit) for commit in COMMITS[:3]]
    )
    assert find_rule(HEAD_FAILURE, **always) == VerdictRule.ALWAYS_FAILS
    assert find_rule(*[HEAD_FAILURE] * 5, base=broken_base, **always) is None
    assert find_rule(HEAD_FAILURE, base=broken_base, changed_files=["src/upload.py"], **always) == VerdictRule.TOUCHED

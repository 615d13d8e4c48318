"""Choosing the reference with which a failed job's work is compared."""

import pytest

from bot.cli.ci_variables import get_tested_change
from bot.domain.work import StepWork, WorkItem, WorkKind
from bot.policy.reference_runs import MissingWork, compare_with_references

TESTS, MYPY = WorkItem(WorkKind.TEST_RUN, "pytest", test_count=40), WorkItem(WorkKind.COMMAND, "mypy")
FAILED = (StepWork(("make test",), (TESTS,), failed=True),)
ONE_SUITE, WITH_MYPY = ((StepWork(("make test",), items),) for items in ((TESTS,), (TESTS, MYPY)))
DOCS_ONLY = (StepWork(("sphinx-build",), (WorkItem(WorkKind.COMMAND, "sphinx-build"),)),)
COMMIT = "a" * 40


@pytest.mark.parametrize(
    ("work", "references", "expected"),
    [
        (FAILED, [ONE_SUITE, WITH_MYPY], None),
        (FAILED, [WITH_MYPY, ONE_SUITE], MissingWork(True, ("mypy",))),
        (FAILED, [DOCS_ONLY, WITH_MYPY], MissingWork(True, ("mypy",))),
        (FAILED, [DOCS_ONLY], MissingWork(False)),
        (FAILED, [], MissingWork(False)),
        ((), [ONE_SUITE], MissingWork(False)),
    ],
)
def test_first_reference_that_ran_the_failed_step_decides(work, references, expected):
    assert compare_with_references(work, references) == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"GITHUB_ACTIONS": "1", "GITHUB_SHA": COMMIT, "GITHUB_REF_NAME": "topic"}, (None, COMMIT)),
        ({"GITHUB_ACTIONS": "1", "GITHUB_SHA": COMMIT, "GITHUB_REF_NAME": "gh-readonly-queue/a/pr-7-f0"}, (7, None)),
        ({"JENKINS_URL": "u", "CHANGE_ID": "7", "GIT_COMMIT": COMMIT}, (7, None)),
        ({"BUILDKITE": "1", "BUILDKITE_COMMIT": "HEAD", "BUILDKITE_PULL_REQUEST": "7"}, (7, None)),
    ],
)
def test_gate_sends_a_commit_only_if_it_is_the_head(variables, expected):
    change = get_tested_change(variables)
    assert (change.pull, change.commit) == expected

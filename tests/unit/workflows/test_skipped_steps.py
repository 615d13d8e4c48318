"""Whether a step that a failed job skipped would have been skipped anyway."""

import json

import pytest

from bot.workflows.conditions import Event
from bot.workflows.parser import parse_workflow
from bot.workflows.run_definition import RunDefinition

PULL_REQUEST = Event("pull_request", "acme/shop", "refs/pull/7/merge", is_fork=False, base_branch="main")
TEST_STEP = {"name": "Test", "run": "pytest"}
PATH_FILTER = "steps.changes.outputs.backend == 'true'"


def build_workflow(condition, earlier_steps=(TEST_STEP,), later_steps=()):
    steps = [*earlier_steps, {"name": "Check", "run": "make check", "if": condition}, *later_steps]
    job = {"strategy": {"matrix": {"os": ["linux", "windows"]}}, "steps": steps}
    return parse_workflow(json.dumps({"jobs": {"test": job}}))


def list_decisions(*versions):
    """Return the decision if a passing run executed the step, and if it skipped it."""
    definition = RunDefinition(versions, PULL_REQUEST)
    return [
        definition.is_step_skipped_regardless("test (linux)", "Check", ["Test"], is_skipped_when_passing=is_skipped)
        for is_skipped in (False, True)
    ]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("github.event_name == 'push'", [True, True]),
        ("github.ref == 'refs/heads/main'", [True, True]),
        ("matrix.os == 'windows'", [False, True]),
        ("runner.os == 'Windows'", [False, True]),
        ("github.event_name == 'pull_request' && matrix.os == 'windows'", [False, True]),
        ("github.event_name == 'pull_request' && matrix.os == 'linux'", [False, False]),
        ("contains(github.event.pull_request.labels.*.name, 'full')", [False, False]),
        (PATH_FILTER, [False, False]),
        ("", [False, False]),
    ],
)
def test_condition_of_a_step_after_the_failure(condition, expected):
    assert list_decisions(build_workflow(condition)) == expected


def test_step_before_the_failure_follows_the_passing_run_unless_an_earlier_step_may_have_failed():
    assert list_decisions(build_workflow(PATH_FILTER, [], [TEST_STEP])) == [False, True]
    tolerated_step = {"run": "pytest", "continue-on-error": True}
    assert list_decisions(build_workflow(PATH_FILTER, [tolerated_step], [TEST_STEP])) == [False, False]


def test_pull_request_cannot_disable_a_step_of_the_base():
    assert list_decisions(build_workflow("false"), build_workflow("")) == [False, False]


def test_passing_run_decides_without_a_workflow_file():
    assert list_decisions() == list_decisions(None) == [False, True]

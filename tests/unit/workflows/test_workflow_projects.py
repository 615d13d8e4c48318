from pathlib import Path

import pytest

from bot.workflows.conditions import Event, evaluate_job_conditions, list_rerun_dependents
from bot.workflows.derived import is_aggregate_step, is_upload_step
from bot.workflows.names import find_job, list_step_matches
from bot.workflows.parser import parse_workflow
from bot.workflows.shards import Suite, get_suite

FIXTURES = Path(__file__).parents[2] / "fixtures" / "workflows"
PULL_REQUEST = Event("pull_request", "o/r", "refs/pull/7/merge", is_fork=True)
PUSH = Event("push", "o/r", "refs/heads/main")


def load_workflow(project):
    called_sources = {"./jest-called.yml": (FIXTURES / "jest-called.yml").read_bytes()}
    return parse_workflow((FIXTURES / f"{project}.yml").read_bytes(), called_sources)


@pytest.mark.parametrize(
    ("project", "job_name", "step_name", "job_id", "suite_name"),
    [
        ("sentry", "backend test (2, 16)", "Test (3 of 3)", "test", "backend test (16)"),
        ("sentry", "backend test", None, "test", None),
        ("cargo", "Tests macOS nightly", "Run cargo test", "test", None),
        ("cargo", "Tests ${{ matrix.name }}", None, "test", None),
        ("cargo", "result", "Run exit 1", "failed", None),
        ("jest", "linux (2/2) / Node v26.x", "Test", "linux/test", "linux / Node v26.x"),
        ("jest", "linux", None, "linux", None),
        ("jest", "Coverage (1/2)", "Run node merge.mjs", "coverage", "Coverage"),
        ("prometheus", "Build (0)", "Run make build", "build", "Build"),
        ("prometheus", "scan / Analyze (go)", None, "scan", None),
        ("pydantic", "Lint 3.10", "Run make lint", "lint", None),
        ("pydantic", "core / Wheel linux - musl", "Run make wheel", "wheel", None),
        ("pydantic", "core / Wheel macos", None, "wheel", None),
        ("vite", "Test: node-26, windows", "Unit tests", "test", None),
        ("celery", "Unit (3.15, windows)", "Test on 3.15\n", "unit", None),
        ("osu", "Report (Linux, serial)", "Publish", "report", None),
    ],
)
def test_api_name_maps_to_job_and_suite(project, job_name, step_name, job_id, suite_name):
    match = find_job(load_workflow(project), job_name, step_name)
    assert match.job.id == job_id
    assert get_suite(job_name, match) == Suite(suite_name or job_name, suite_name is not None)


def test_ambiguous_or_excluded_name_has_no_job():
    assert find_job(load_workflow("cargo"), "result") is None
    assert find_job(load_workflow("pydantic"), "core / Wheel windows") is None


@pytest.mark.parametrize(
    ("project", "aggregates", "uploads"),
    [
        ("sentry", ["Verify"], []),
        ("cargo", ["Run exit 1"], []),
        ("jest", [], ["Run codecov/codecov-action@v5"]),
        ("prometheus", [], []),
        ("pydantic", [], []),
        ("celery", [], ["Coverage", "Results"]),
        ("osu", [], ["Publish"]),
        ("vite", ["Run echo failed"], []),
    ],
)
def test_only_expected_steps_are_derived(project, aggregates, uploads):
    steps = [(job, step) for job in load_workflow(project).jobs.values() for step in job.steps]
    assert all(list_step_matches(job, step.name) for job, step in steps)
    assert [step.name for job, step in steps if is_aggregate_step(job, step.name)] == aggregates
    assert [step.name for _, step in steps if is_upload_step(step)] == uploads


@pytest.mark.parametrize(
    ("project", "event", "failed_id", "skipped_ids", "expected"),
    [
        ("prometheus", PULL_REQUEST, "go", [], set()),
        ("prometheus", PUSH, "go", ["publish_main"], {"publish_main"}),
        ("prometheus", Event("push", "o/r", "refs/tags/v3"), "go", [], {"publish_tag"}),
        ("prometheus", PULL_REQUEST, "scan", ["publish_ui"], {"publish_ui"}),
        ("sentry", PULL_REQUEST, "paths", ["test"], {"required"}),
        ("sentry", PUSH, "paths", ["test"], {"test", "required"}),
        ("celery", PULL_REQUEST, "unit", ["smoke"], {"smoke"}),
        ("jest", PULL_REQUEST, "cache", ["linux"], {"linux", "linux/test", "coverage"}),
    ],
)
def test_rerun_dependents(project, event, failed_id, skipped_ids, expected):
    assert {
        job.id for job in list_rerun_dependents(load_workflow(project), event, [failed_id], skipped_ids)
    } == expected


def test_unknown_condition_propagates_to_dependents():
    workflow = load_workflow("pydantic")
    assert evaluate_job_conditions(workflow, PULL_REQUEST) == {"lint": True, "wheel": None, "install": None}
    assert evaluate_job_conditions(workflow, Event("push", "o/r", "refs/heads/x"))["install"] is False

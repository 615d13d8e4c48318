"""Workflows modelled on well-known projects: a known flake needs no human action, and a regression blocks."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.pipelines import (
    FLAKE_LOG,
    SKIPPED,
    WORKFLOW_PATH,
    build_failed_job,
    build_step_log,
    create_flake_history,
    get_check_conclusion,
    run_jobs,
)
from tests.support.samples import ASSERTION_FAILURE, TIMEOUT_FAILURE, TOTAL_TEST, build_pytest_log

WORKFLOW_DIRECTORY = Path(__file__).parent.parent / "fixtures" / "workflows"


@dataclass(frozen=True)
class Project:
    required: str
    test_job: str
    test_step: str
    other_jobs: list[str]
    is_waived: bool  # False if the failure skips required work, so that only a re-run can pass the check.
    skipped_steps: tuple[str, ...] = ()
    always_skipped_jobs: tuple[str, ...] = ()
    consequences: dict = field(default_factory=dict)  # The jobs that end differently after a failure.


PROJECTS = {
    "sentry": Project(
        "Backend",
        "backend test (1, 16)",
        "Test (2 of 3)",
        ["paths", "backend test (0, 16)", "backend test (2, 16)", "Backend"],
        is_waived=True,
        consequences={
            "Backend": build_failed_job(build_step_log('echo "A needed job did not pass" && exit 1'), ["Verify"])
        },
    ),
    "jest": Project(
        "ci.yml",
        "Coverage (1/2)",
        "Run yarn jest --coverage",
        ["cache", "Coverage (2/2)", "linux (1/2) / Node v26.x", "linux (2/2) / Node v26.x"],
        is_waived=False,
        skipped_steps=("Run node merge.mjs", "Run codecov/codecov-action@v5"),
    ),
    "vite": Project(
        "ci.yml",
        "Test: node-26, windows",
        "Unit tests",
        ["changes", "Test: node-24, ubuntu", "Test: node-26, ubuntu"],
        is_waived=True,
        always_skipped_jobs=("report",),
        consequences={"report": {}},
    ),
    "celery": Project(
        "Unit (*)",
        "Unit (3.15, linux)",
        "Test on 3.15",
        ["Unit (3.14, linux)", "Unit (3.15, windows)", "Smoke"],
        is_waived=True,
        skipped_steps=("Coverage",),
        consequences={"Smoke": SKIPPED},
    ),
    "prometheus": Project(
        "ci.yml",
        "Go tests",
        "Run go test ./...",
        ["scan / scan", "Build (0)", "Build (1)", "Build (2)", "publish_ui"],
        is_waived=True,
        always_skipped_jobs=("publish_main", "publish_tag"),
    ),
    "cargo": Project(
        "ci.yml",
        "Tests Linux stable",
        "Run cargo test",
        ["Tests macOS nightly"],
        is_waived=True,
        always_skipped_jobs=("result",),
    ),
}


def read_workflow_files(name):
    workflow = (
        (WORKFLOW_DIRECTORY / f"{name}.yml").read_text().replace("uses: ./jest", "uses: ./.github/workflows/jest")
    )
    return {
        WORKFLOW_PATH: workflow,
        ".github/workflows/jest-called.yml": (WORKFLOW_DIRECTORY / "jest-called.yml").read_text(),
    }


@pytest.mark.parametrize("name", PROJECTS)
def test_flake_needs_no_human_action_and_a_regression_blocks(bot, repository_factory, name):
    project = PROJECTS[name]
    settings = f"{{required-checks: '{project.required}', quarantine: {{automatic: true}}}}"
    repository = repository_factory(settings, read_workflow_files(name), retrying=True)
    passing_jobs = {job: {} for job in (project.test_job, *project.other_jobs)} | dict.fromkeys(
        project.always_skipped_jobs, SKIPPED
    )

    def build_failing_jobs(log):
        return {
            project.test_job: build_failed_job(log, [project.test_step], project.skipped_steps)
        } | project.consequences

    create_flake_history(bot, repository, passing_jobs, build_failing_jobs(FLAKE_LOG), pass_count=8)
    pull = repository.open_pull_request(fork=True)
    run = run_jobs(pull, passing_jobs | build_failing_jobs(FLAKE_LOG))
    assert (get_check_conclusion(bot, pull.head) == "success") == project.is_waived
    assert run.attempt == 2 and "needs a look" not in bot.get_sticky_comment(pull)
    run.finish_attempt()
    assert get_check_conclusion(bot, pull.head) == "success"

    pull = repository.open_pull_request(fork=True, files={"tests/test_cart.py": "changed"})
    run = run_jobs(pull, passing_jobs | build_failing_jobs(build_pytest_log(TIMEOUT_FAILURE, ASSERTION_FAILURE)))
    assert (get_check_conclusion(bot, pull.head), run.attempt) == ("failure", 1)
    assert "1 failure needs a look" in bot.get_sticky_comment(pull) and TOTAL_TEST in bot.get_sticky_comment(pull)

"""Aggregate jobs, steps that republish a result, and skipped uploads."""

import pytest
from sqlalchemy import select

from bot.db.models.failures import FailureGroup
from tests.support.pipelines import (
    FLAKE_LOG,
    REGRESSION_LOG,
    SKIPPED,
    WORKFLOW_PATH,
    build_failed_job,
    build_step_log,
    create_flake_history,
    get_check_conclusion,
    run_jobs,
)
from tests.support.samples import ASSERTION_FAILURE, TIMEOUT_FAILURE, TOTAL_TEST, build_pytest_log

WORKFLOW = """
on: [push, pull_request, merge_group]
jobs:
  lint: {steps: [{run: ruff check}]}
  test:
    steps:
      - {name: Test, run: pytest}
      - {name: Repeat, if: failure(), run: pytest --lf -vv && exit 1}
      - {name: Report, if: always(), uses: dorny/test-reporter@v2}
      - {name: Coverage, uses: codecov/codecov-action@v5}
      - {name: Notify, run: ./notify.sh}
  deploy: {needs: test, if: "startsWith(github.ref, 'refs/tags/')", steps: [{run: ./deploy.sh}]}
  all-green:
    needs: [lint, test]
    if: always()
    steps:
      - {name: Verify, uses: re-actors/alls-green@release/v1, with: {jobs: '${{ toJSON(needs) }}'}}
      - {name: Done, run: echo done}
      - {name: Threshold, if: always(), run: coverage report --fail-under=90}
"""
AGGREGATE_LOG = build_step_log("re-actors/alls-green@release/v1", "##[error]Some of the required jobs failed\n")
PASSING_JOBS = {"lint": {}, "test": {}, "deploy": SKIPPED, "all-green": {}}
FLAKY_JOBS = {
    "test": build_failed_job(skipped=["Coverage"]),
    "all-green": build_failed_job(AGGREGATE_LOG, ["Verify"], ["Done"]),
}
EXCUSED = "Nothing points to this change: 1 known flake"


@pytest.fixture
def create_repository(bot, repository_factory):
    def create_flaky_repository(settings="", workflow=WORKFLOW, *, retrying=False):
        repository = repository_factory(settings, {WORKFLOW_PATH: workflow}, retrying=retrying)
        create_flake_history(bot, repository, PASSING_JOBS, FLAKY_JOBS, pass_count=8 if retrying else 4)
        if "required-checks" in settings:
            assert "now lets it through" in bot.send_command(repository.issues[0], "owner", "/quarantine")
        return repository

    return create_flaky_repository


def run_pull_request(repository, jobs=frozendict(), **options):
    pull = repository.open_pull_request(**options)
    return pull, run_jobs(pull, PASSING_JOBS | FLAKY_JOBS | dict(jobs))


def list_workflow_requests(repository):
    return [
        request.path for request in repository.requests if "/workflows" in request.path or "/blobs/" in request.path
    ]


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_aggregate_job_takes_the_verdict_of_the_flake(bot, github, create_repository, seed):
    repository = create_repository(retrying=True)
    with github.webhooks.hold_deliveries(duplicate=True, shuffle_seed=seed):
        pull, run = run_pull_request(repository, fork=True)
    report = bot.get_sticky_comment(pull)
    assert "1 known flake" in report and "needs a look" not in report and "all-green" not in report
    assert run.attempt == 2
    assert len(bot.run_query(lambda session: session.scalars(select(FailureGroup.id)).all())) == 1


def test_workflow_file_is_fetched_once_and_never_for_a_passing_run(bot, create_repository):
    repository = create_repository()
    assert len(list_workflow_requests(repository)) <= 4  # Two failed jobs may fetch it concurrently.
    request_count = len(list_workflow_requests(repository))
    run_jobs(repository.open_pull_request(), PASSING_JOBS)
    bot.wait_until_idle()
    assert len(list_workflow_requests(repository)) == request_count
    run_pull_request(repository, {"all-green": {}})
    bot.wait_until_idle()
    [path] = list_workflow_requests(repository)[request_count:]
    assert path.endswith("/contents/.github/workflows")


@pytest.mark.parametrize("required", ["all-green", "ci.yml"])
def test_check_waives_an_aggregate_job_only_with_all_of_its_needs(bot, create_repository, required):
    repository = create_repository(f"required-checks: [{required}]")
    cases = {
        "only the flake": ({}, "success"),
        "a regression beside it": (
            {"test": build_failed_job(build_pytest_log(TIMEOUT_FAILURE, ASSERTION_FAILURE))},
            "failure",
        ),
        "another need fails": ({"lint": build_failed_job(REGRESSION_LOG)}, "failure"),
        "another need is cancelled": ({"lint": {"outcome": "fail-fast"}}, "failure"),
        "an unidentified job fails": ({"extra": build_failed_job(REGRESSION_LOG)}, "failure"),
        "its own step fails": ({"all-green": build_failed_job(AGGREGATE_LOG, ["Verify", "Threshold"])}, "failure"),
        "its own step is skipped": (
            {"all-green": build_failed_job(AGGREGATE_LOG, ["Verify"], ["Threshold"])},
            "failure",
        ),
        "no need fails": ({"test": {}}, "failure"),
    }
    conclusions = {
        name: get_check_conclusion(bot, run_pull_request(repository, jobs)[0].head) for name, (jobs, _) in cases.items()
    }
    assert conclusions == {name: expected for name, (_, expected) in cases.items()}


def test_waiver_through_an_aggregate_job_is_confirmed_and_stays_successful(bot, create_repository):
    pull, run = run_pull_request(create_repository("required-checks: [all-green]", retrying=True))
    assert (get_check_conclusion(bot, pull.head), run.attempt) == ("success", 2)
    run.finish_job("test")
    assert get_check_conclusion(bot, pull.head) == "success"
    run.finish_attempt()
    assert get_check_conclusion(bot, pull.head) == "success"


def test_aggregate_job_of_a_merge_group_is_waived(bot, create_repository):
    commit = create_repository("required-checks: [all-green]").open_pull_request().add_to_merge_queue()
    run_jobs(commit, PASSING_JOBS | FLAKY_JOBS)
    assert get_check_conclusion(bot, commit) == "success"


def test_pull_request_cannot_declare_work_derived_or_optional(bot, create_repository):
    repository = create_repository("{required-checks: [all-green], quarantine: {optional-steps: Notify}}")
    edits = [
        ("run: echo unrelated", "run: ruff check", {}, "success"),
        (
            "uses: codecov/codecov-action@v5}",
            "run: coverage report --fail-under=90}",
            {"all-green": build_failed_job(AGGREGATE_LOG, ["Verify"], ["Threshold"])},
            "failure",
        ),
        ("run: mypy", "uses: codecov/codecov-action@v5", {}, "failure"),
        ("run: mypy", "run: ./notify.sh", {"test": build_failed_job(skipped=["Notify"])}, "failure"),
        ("needs: [test]", "needs: [lint, test]", {"lint": build_failed_job(REGRESSION_LOG)}, "failure"),
        ("jobs: [", "jobs:\n", {}, "failure"),
    ]
    for new, old, jobs, expected in edits:
        pull, _ = run_pull_request(repository, jobs, fork=True, files={WORKFLOW_PATH: WORKFLOW.replace(old, new)})
        assert get_check_conclusion(bot, pull.head) == expected, new


def test_setting_names_further_optional_steps(bot, create_repository):
    jobs = {"test": build_failed_job(skipped=["Coverage", "Notify"])}
    for settings, expected in ("", "failure"), ("\nquarantine: {optional-steps: 'notif*'}", "success"):
        pull, _ = run_pull_request(create_repository(f"required-checks: [test]{settings}"), jobs)
        assert get_check_conclusion(bot, pull.head) == expected


def test_republishing_steps_repeat_the_test_failure(bot, create_repository):
    repository = create_repository("required-checks: [test]")
    reporter_log = build_step_log("dorny/test-reporter@v2", "##[error]Failed tests were found\n")

    def run_with_output(test_log, failed_steps=("Test", "Repeat", "Report")):
        log = test_log + test_log.replace("pytest\n", "pytest --lf -vv && exit 1\n") + reporter_log
        return run_pull_request(repository, {"test": build_failed_job(log, failed_steps)})[0]

    pull = run_with_output(FLAKE_LOG)
    assert get_check_conclusion(bot, pull.head) == "success"
    assert "needs a look" not in bot.get_sticky_comment(pull)
    pull = run_with_output(REGRESSION_LOG)
    assert get_check_conclusion(bot, pull.head) == "failure"
    assert "1 failure needs a look" in bot.get_sticky_comment(pull) and TOTAL_TEST in bot.get_sticky_comment(pull)
    for pull in run_with_output(FLAKE_LOG, ["Test", "Report", "Notify"]), run_with_output("", ["Report"]):
        assert get_check_conclusion(bot, pull.head) == "failure"


def test_step_that_repeats_a_suppressed_test_failure_is_derived(bot, repository_factory):
    workflow = """
    on: [push, pull_request]
    jobs:
      test:
        steps:
          - {id: tests, name: Test, run: pytest, continue-on-error: true}
          - {name: Fail, if: steps.tests.outcome == 'failure', run: exit 1}
    """
    repository = repository_factory(files={WORKFLOW_PATH: workflow})
    jobs = {"test": build_failed_job(FLAKE_LOG + build_step_log("exit 1"), ["Fail"])}
    create_flake_history(bot, repository, {"test": {}}, jobs)
    run_jobs(pull := repository.open_pull_request(), jobs)
    assert EXCUSED in bot.get_sticky_comment(pull)


def test_aggregate_job_in_a_workflow_of_another_repository_is_derived(bot, github, repository_factory):
    shared = repository_factory(
        files={WORKFLOW_PATH: WORKFLOW.replace("[push, pull_request, merge_group]", "workflow_call")}
    )
    workflow = f"on: [push, pull_request]\njobs: {{ci: {{uses: {shared.full_name}/{WORKFLOW_PATH}@main}}}}"
    repository = repository_factory(files={WORKFLOW_PATH: workflow}, install=shared.installation)
    passing_jobs, flaky_jobs = (
        {f"ci / {name}": job for name, job in jobs.items()} for jobs in (PASSING_JOBS, FLAKY_JOBS)
    )
    create_flake_history(bot, repository, passing_jobs, flaky_jobs)
    run_jobs(pull := repository.open_pull_request(), passing_jobs | flaky_jobs)
    assert EXCUSED in bot.get_sticky_comment(pull)


@pytest.mark.parametrize(
    ("jobs", "workflow", "expected"),
    [
        ({"test": build_failed_job(skipped=["Notify"])}, WORKFLOW, "the step `Notify` is then skipped"),
        ({"lint": {"outcome": "fail-fast"}}, WORKFLOW, "`lint` is then cancelled"),
        ({"lint": SKIPPED}, WORKFLOW.replace("lint: {", "lint: {needs: test, "), "`lint` is then skipped"),
        ({"all-green": build_failed_job(AGGREGATE_LOG, ["Threshold"])}, WORKFLOW, "`all-green` then fails too"),
    ],
    ids=["step", "fail-fast", "dependent", "aggregate with work"],
)
def test_quarantine_reply_names_what_prevents_the_waiver(bot, repository_factory, jobs, workflow, expected):
    repository = repository_factory("required-checks: [all-green]", {WORKFLOW_PATH: workflow})
    pull, _ = run_pull_request(repository, jobs)
    reply = bot.send_command(pull, "owner", "/quarantine test_resume")
    assert expected in reply and "now lets it through" not in reply
    assert get_check_conclusion(bot, pull.head) == "failure"

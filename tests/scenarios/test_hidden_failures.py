"""Orders of events and workflows in which a failure, or a check that never ran, could pass the `flakebot` check."""

import pytest
import requests

from bot.db.models.repositories import Repository
from bot.services.gate_list import GateRequest, UnknownChangeError, build_gate_list
from tests.support.pipelines import (
    FLAKE_LOG,
    REGRESSION_LOG,
    SKIPPED,
    WORKFLOW_PATH,
    build_failed_job,
    create_flake_history,
    get_check_conclusion,
    run_jobs,
)
from tests.support.samples import EXIT_CODE_LINE

GATED_LOG = FLAKE_LOG.removesuffix(EXIT_CODE_LINE) + "flakebot gate: let through 1 quarantined\n"
EDITS_TEST = {"tests/test_upload.py": "changed"}
WORKFLOWS = {
    WORKFLOW_PATH: """
jobs:
  test:
    steps:
      - {name: Test, run: pytest}
      - {name: Check coverage, run: diff-cover, if: "github.event_name == 'pull_request' && github.base_ref == 'main'"}
      - {name: Publish, run: make publish, if: "github.event_name == 'push'"}
""",
    ".github/workflows/browser.yml": """
jobs:
  build: {}
  test: {needs: build, strategy: {matrix: {browser: [chromium, firefox]}}}
""",
    ".github/workflows/docs.yml": "jobs: {build: {}, test-links: {needs: build}}",
}


@pytest.fixture
def quarantined_repository(bot, repository_factory):
    repository = repository_factory("required-checks: [test]", WORKFLOWS)
    passed = {"steps": {"Test": "success", "Check coverage": "skipped", "Publish": "success"}}
    create_flake_history(bot, repository, {"test": passed}, {"test": build_failed_job()})
    run_jobs(repository.push_commit({"NOTES.md": "2"}), {"test": passed | {"seconds": 5}})
    assert "Quarantined" in bot.send_command(repository.issues[0], "owner", "/quarantine")
    return repository


def test_later_run_that_skips_a_job_does_not_replace_its_result(bot, repository_factory):
    pull_request = repository_factory("required-checks: [test]", WORKFLOWS).open_pull_request()
    first_run = pull_request.start_run(["test"])
    run_jobs(pull_request, {"test": SKIPPED, "label": {}})
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    first_run.finish_attempt(failed={"test": REGRESSION_LOG})
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    assert "a look" in bot.get_sticky_comment(pull_request)
    run_jobs(pull_request, {"test": {}, "label": SKIPPED})
    assert get_check_conclusion(bot, pull_request.head) == "success"


def test_wildcard_with_a_match_requires_the_matches_that_never_started(bot, repository_factory):
    repository = repository_factory("required-checks: ['test (*)']", WORKFLOWS)
    failed_build = build_failed_job(REGRESSION_LOG)
    for workflow, jobs, expected in (
        ("Browser", {"build": failed_build, "test": SKIPPED}, "failure"),
        ("Browser", {}, "failure"),
        ("Docs", {"build": failed_build, "test-links": SKIPPED}, "success"),
        ("Docs", {}, "success"),
    ):
        pull_request = repository.open_pull_request()
        run_jobs(pull_request, {"test (unit)": {}})
        run_jobs(pull_request, jobs, workflow=workflow)
        assert get_check_conclusion(bot, pull_request.head) == expected, (workflow, list(jobs))


def test_skipped_step_is_evaluated_for_the_event_of_its_own_run(bot, quarantined_repository):
    for step, expected in ("Check coverage", "failure"), ("Publish", "success"):
        pull_request = quarantined_repository.open_pull_request()
        run_jobs(pull_request, {"test": build_failed_job(skipped=[step])})
        assert get_check_conclusion(bot, pull_request.head) == expected, step


def test_objection_to_a_gated_job_outlasts_the_quarantine(bot, quarantined_repository):
    pull_request = quarantined_repository.open_pull_request(files=EDITS_TEST)
    pull_request.run_workflow(passed={"test": GATED_LOG})
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    bot.send_command(quarantined_repository.issues[0], "owner", "/unquarantine")
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    assert "a look" in bot.get_sticky_comment(pull_request)


@pytest.mark.parametrize(("command", "expected"), [("/unquarantine", "success"), ("/not-flaky", "failure")])
def test_gated_job_keeps_its_waiver_unless_the_flake_is_withdrawn(bot, quarantined_repository, command, expected):
    pull_request, fix = (quarantined_repository.open_pull_request() for _ in range(2))
    for target in (pull_request, fix):
        target.run_workflow(passed={"test": GATED_LOG})
    bot.wait_until_idle()
    fix.edit_text(body=f"Fixes #{quarantined_repository.issues[0].number}")
    assert get_check_conclusion(bot, fix.head) == "failure"
    bot.send_command(quarantined_repository.issues[0], "owner", command)
    assert get_check_conclusion(bot, pull_request.head) == expected


@pytest.mark.parametrize(("needs", "expected"), [("test", "failure"), ("lint", "success")])
def test_objection_to_a_gated_job_blocks_the_required_job_that_needs_it(bot, repository_factory, needs, expected):
    workflow = f"jobs: {{test: {{}}, lint: {{}}, all-green: {{needs: {needs}}}}}"
    repository = repository_factory("required-checks: [all-green]", {WORKFLOW_PATH: workflow})
    create_flake_history(bot, repository, {"test": {}}, {"test": build_failed_job()})
    bot.send_command(repository.issues[0], "owner", "/quarantine")
    requests.get(f"{bot.runtime.settings.public_url}/api/quarantine", {"repository": repository.full_name}, timeout=30)
    pull_request = repository.open_pull_request(files=EDITS_TEST)
    run = pull_request.start_run(["test", "lint", "all-green", "docs"])
    for name, log in ("test", GATED_LOG), ("lint", ""), ("all-green", ""):
        run.finish_job(name, log=log)
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    run.finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == expected


@pytest.mark.parametrize("required", ["ci.yml", "test*", "all-green"])
def test_waived_flake_does_not_hide_a_matrix_that_could_not_be_evaluated(bot, repository_factory, required):
    workflow = """
    jobs:
      plan: {}
      test: {}
      test-e2e: {needs: plan, strategy: {matrix: "${{ fromJSON(needs.plan.outputs.matrix) }}"}}
      all-green:
        needs: [test, test-e2e]
        if: always()
        steps: [{name: Check, uses: re-actors/alls-green@v1, with: {jobs: "${{ toJSON(needs) }}"}}]
    """
    repository = repository_factory(f"required-checks: ['{required}']", {WORKFLOW_PATH: workflow})
    create_flake_history(bot, repository, {"test": {}}, {"test": build_failed_job()})
    bot.send_command(repository.issues[0], "owner", "/quarantine")
    jobs = {"plan": {}, "test": build_failed_job(), "all-green": build_failed_job(EXIT_CODE_LINE, ["Check"])}
    for matrix_jobs, expected in ({"test-e2e (firefox)": {}}, "success"), ({}, "failure"):
        pull_request = repository.open_pull_request()
        run_jobs(pull_request, matrix_jobs | jobs)
        assert get_check_conclusion(bot, pull_request.head) == expected
    assert "**Next:** nothing" not in bot.get_sticky_comment(pull_request)


def test_diff_is_fetched_again_for_another_base_branch(bot, advance_clock, quarantined_repository):
    parent = quarantined_repository.open_pull_request(files=EDITS_TEST)
    pull_request = quarantined_repository.open_pull_request(files={"README.md": "changed"}, base=parent.head.branch)
    bot.wait_until_idle()
    advance_clock(seconds=2)
    pull_request.change_base("main")
    pull_request.run_workflow(failed={"test": FLAKE_LOG})
    assert get_check_conclusion(bot, pull_request.head) == "failure"


def test_gate_waives_nothing_on_a_branch_whose_diff_is_unknown(bot, quarantined_repository):
    def list_objections(commit, branch):
        bot.wait_until_idle()
        request = GateRequest(commit=commit.sha, branch=branch)
        gate_list = bot.run_query(
            lambda session: build_gate_list(session, session.get(Repository, quarantined_repository.id), request)
        )
        return [bool(item.entry.objection) for item in gate_list.quarantines]

    base_commit = quarantined_repository.branches["main"]
    assert list_objections(base_commit, "main") == list_objections(base_commit, "nightly-tag") == [False]
    assert list_objections(quarantined_repository.open_pull_request(files=EDITS_TEST, fork=True).head, "main") == [True]
    with pytest.raises(UnknownChangeError):
        list_objections(quarantined_repository.push_commit(EDITS_TEST, branch="feature"), "feature")

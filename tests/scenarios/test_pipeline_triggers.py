"""Path filters, approval of a fork's run, merge groups tested on push, dispatched runs and `retry.never`."""

import pytest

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
from tests.support.samples import create_known_flake


def build_deploy_workflow(deploy_keys):
    return f"jobs:\n  test: {{steps: [{{run: pytest}}]}}\n  deploy: {{{deploy_keys}, steps: [{{run: ./deploy.sh}}]}}"


def test_required_if_run_passes_once_no_run_can_appear(bot, repository_factory, advance_clock):
    repository = repository_factory("required-if-run: ['test (*)', docs.yml]")
    filtered, late, linted = (repository.open_pull_request() for _ in range(3))
    lint_run = linted.start_run(["lint"])
    assert get_check_conclusion(bot, filtered.head) == "pending"
    late.run_workflow(failed={"build": REGRESSION_LOG}, workflow="Docs")
    bot.wait_until_idle()
    advance_clock(seconds=61)
    assert [get_check_conclusion(bot, pull.head) for pull in (filtered, late, linted)] == [
        "success",
        "failure",
        "pending",
    ]
    lint_run.finish_attempt(failed={"lint": REGRESSION_LOG})
    assert get_check_conclusion(bot, linted.head) == "success"


def test_required_if_run_blocks_if_a_failure_prevented_the_job(bot, repository_factory, advance_clock):
    repository = repository_factory("required-if-run: ['test (*)']")
    skipped, invalid, failed, unrelated = (repository.open_pull_request() for _ in range(4))
    run_jobs(skipped, {"build": build_failed_job(REGRESSION_LOG), "test": SKIPPED})
    invalid.start_run([]).finish_attempt()
    failed.run_workflow(failed={"test (3.15)": REGRESSION_LOG})
    run_jobs(unrelated, {"build": build_failed_job(REGRESSION_LOG), "preview": SKIPPED})
    bot.wait_until_idle()
    advance_clock(seconds=61)
    conclusions = [get_check_conclusion(bot, pull.head) for pull in (skipped, invalid, failed, unrelated)]
    assert conclusions == ["failure", "failure", "failure", "success"]


@pytest.mark.parametrize(
    "settings", ["required-checks: [ci.yml]", "required-checks: [test]", "required-if-run: [test]"]
)
def test_run_that_awaits_approval_is_pending(bot, repository_factory, advance_clock, settings):
    pull = repository_factory(settings).open_pull_request(fork=True)
    run = pull.start_run([]).finish_attempt(conclusion="action_required")
    bot.wait_until_idle()
    advance_clock(seconds=61)
    assert get_check_conclusion(bot, pull.head) == "pending"
    assert "Nothing was re-run" in bot.send_command(pull, "contributor", "/retry")
    run.latest_attempt.conclusion = None  # The approval starts the jobs.
    run.start_job("test")
    run.finish_attempt()
    assert get_check_conclusion(bot, pull.head) == "success"


def test_check_appears_on_a_merge_group_that_is_tested_on_push(bot, repository_factory):
    repository = repository_factory("required-checks: [test]")
    create_known_flake(repository)
    bot.wait_until_idle()
    bot.send_command(repository.issues[0], "owner", "/quarantine")
    for log, expected in (FLAKE_LOG, "success"), (REGRESSION_LOG, "failure"):
        commit = repository.open_pull_request().add_to_merge_queue()
        commit.run_workflow(failed={"test": log}, event="push")
        assert get_check_conclusion(bot, commit) == expected


def test_retry_reruns_a_dispatched_run_for_a_writer_only(bot, repository):
    pull = repository.open_pull_request(author="contributor")
    run = pull.run_workflow(failed={"test": FLAKE_LOG}, event="workflow_dispatch")
    assert "Nothing was re-run" in bot.send_command(pull, "contributor", "/retry")
    assert bot.send_command(pull, "owner", "/retry") == "+1"
    assert run.attempt == 2


@pytest.mark.parametrize(
    ("definition", "deploy_job", "is_retried"),
    [
        ("needs: test", SKIPPED, False),
        ("needs: test, if: always()", {}, False),
        ("needs: test, if: \"github.event_name == 'pull_request'\"", SKIPPED, False),
        ("needs: test, if: \"startsWith(github.ref, 'refs/tags/')\"", SKIPPED, True),
        ("needs: test, if: \"vars.PREVIEW == 'on'\"", SKIPPED, True),
        ("runs-on: linux", {}, True),
        (None, SKIPPED, True),
        (None, {}, True),
    ],
)
def test_retry_never_concerns_only_jobs_that_would_run_again(
    bot, repository_factory, definition, deploy_job, is_retried
):
    workflow = build_deploy_workflow(definition)
    repository = repository_factory(files={WORKFLOW_PATH: workflow} if definition else {}, retrying=True)
    create_flake_history(bot, repository, {"test": {}}, {"test": build_failed_job()}, pass_count=8)
    run = run_jobs(repository.open_pull_request(), {"deploy": deploy_job, "test": build_failed_job()})
    bot.wait_until_idle()
    assert (run.attempt == 2) == is_retried


def test_confirmation_follows_retry_never(bot, repository_factory):
    workflow = build_deploy_workflow("needs: test")
    repository = repository_factory("required-checks: [test]", {WORKFLOW_PATH: workflow}, retrying=True)
    create_flake_history(bot, repository, {"test": {}}, {"test": build_failed_job()})
    bot.send_command(repository.issues[0], "owner", "/quarantine")
    run = run_jobs(pull := repository.open_pull_request(), {"test": build_failed_job(), "deploy": SKIPPED})
    assert (get_check_conclusion(bot, pull.head), run.attempt) == ("success", 1)

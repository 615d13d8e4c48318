"""The `/stress` command."""

import pytest
from sqlalchemy import func, select

from bot.db.models.runs import DailyRunCount
from tests.support.issues import advance_clock_and_wait, create_bot_issue, render_current_issue_block
from tests.support.samples import TIMEOUT_FAILURE, build_pytest_log
from tests.support.tensorkit import CPU_PASSING_STAGE, GPU_PASSING_STAGE, GPU_REGRESSION_STAGE


@pytest.fixture
def pull_request(repository):
    return repository.open_pull_request(author="contributor")


def finish_attempt(bot, run, **results):
    bot.wait_until_idle()
    assert run.running_job_names == ["test"]
    run.finish_attempt(**results)
    bot.wait_until_idle()


def get_reply(bot, pull_request):
    [reply] = [comment for comment in bot.list_comments(pull_request) if "Stress runs of" in comment]
    return reply


def test_passed_job_is_rerun_in_sequence_with_one_reply(bot, pull_request):
    run = pull_request.run_workflow(passed=["test", "lint"])
    assert "0 of 2 finished" in bot.send_command(pull_request, "owner", "/stress test 2")
    assert "still in progress" in bot.send_command(pull_request, "owner", "/stress lint")
    finish_attempt(bot, run)
    assert "1 of 2 finished, 0 failed" in get_reply(bot, pull_request)
    finish_attempt(bot, run)
    assert "No run failed. The job's failure rate may still be 0% to 66%" in get_reply(bot, pull_request)
    assert (run.attempt, run.running_job_names) == (3, [])


def test_series_on_a_fix_finds_the_flake_and_changes_no_rate(bot, repository_factory):
    repository = repository_factory(retrying=True)
    issue = create_bot_issue(bot, repository)
    pull_request = repository.open_pull_request(author="maintainer", body=f"Fixes #{issue.number}")
    run = pull_request.run_workflow(passed=["test", "lint"])
    bot.send_command(pull_request, "owner", "/stress 3")
    finish_attempt(bot, run)
    finish_attempt(bot, run, failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    finish_attempt(bot, run)
    assert "**The job is flaky**" in get_reply(bot, pull_request)
    assert "This does not fix" in bot.get_sticky_comment(pull_request)
    assert run.attempt == 4
    assert "1 of 3 runs" in render_current_issue_block(bot, issue)
    run_count = select(func.sum(DailyRunCount.run_count)).where(DailyRunCount.job_key.endswith("test"))
    assert bot.run_query(lambda session: session.scalar(run_count)) == 3


def test_passes_of_a_series_count_towards_the_proof_of_a_fix(bot, repository):
    issue = create_bot_issue(bot, repository)
    pull_request = repository.open_pull_request(author="maintainer", body=f"Fixes #{issue.number}")
    run = pull_request.run_workflow()
    bot.send_command(pull_request, "owner", "/stress 1")
    finish_attempt(bot, run)
    assert "2 passes; the unfixed flake" in bot.get_sticky_comment(pull_request)


def test_new_commit_stops_the_series(bot, pull_request):
    run = pull_request.run_workflow()
    bot.send_command(pull_request, "owner", "/stress")
    pull_request.push_commit({"src/cart.py": "changed"})
    finish_attempt(bot, run)
    assert "Stopped: the pull request has a new commit" in get_reply(bot, pull_request)
    assert run.attempt == 2


def test_cancelled_attempt_stops_the_series(bot, pull_request):
    run = pull_request.run_workflow()
    bot.send_command(pull_request, "owner", "/stress")
    run.finish_job("test", "cancelled")
    run.finish_attempt()
    assert "Stopped: an attempt was cancelled" in get_reply(bot, pull_request)
    assert run.attempt == 2


def test_series_waits_for_the_run_and_survives_an_ambiguous_error(bot, github, pull_request, advance_clock):
    run = pull_request.start_run(["test", "lint"])
    run.finish_job("test")
    bot.send_command(pull_request, "owner", "/stress test 1")
    assert run.attempt == 1
    github.error_injector.inject_error("POST .*/rerun$", after_write=True)
    run.finish_attempt()
    bot.wait_until_retries_succeed()
    finish_attempt(bot, run)
    advance_clock_and_wait(bot, advance_clock, hours=1)
    assert (run.attempt, "1 of 1 finished" in get_reply(bot, pull_request)) == (2, True)


def test_refusal_by_github_stops_the_series(bot, github, pull_request):
    pull_request.run_workflow()
    github.error_injector.inject_error("POST .*/rerun$", status=403)
    assert "could not be re-run" in bot.send_command(pull_request, "owner", "/stress")


def test_invalid_requests_rerun_nothing(bot, pull_request):
    run = pull_request.run_workflow(passed=["test", "lint", "deploy"])
    for author, command, expected in [
        ("contributor", "/stress test", "write access"),
        ("owner", "/stress test 21", "from 1 to 20"),
        ("owner", "/stress 5", "- `/stress lint 5`"),
        ("owner", "/stress deploy", "`deploy` matches `retry.never`"),
    ]:
        assert expected in bot.send_command(pull_request, author, command)
    assert run.attempt == 1


def test_job_with_a_never_retried_dependent_is_refused(bot, repository_factory):
    workflow = """\
on: pull_request
jobs:
  test: {runs-on: ubuntu-latest, steps: [{run: pytest}]}
  lint: {runs-on: ubuntu-latest, steps: [{run: ruff check}]}
  deploy: {runs-on: ubuntu-latest, needs: test, steps: [{run: ./deploy}]}
"""
    pull_request = repository_factory(files={".github/workflows/ci.yml": workflow}).open_pull_request()
    run = pull_request.run_workflow(passed=["test", "lint", "deploy"])
    assert "would also run `deploy`" in bot.send_command(pull_request, "owner", "/stress test")
    bot.send_command(pull_request, "owner", "/stress lint")
    assert run.running_job_names == ["lint"]


def test_jenkins_pipeline_is_rebuilt_in_sequence(bot, jenkins, pull_request):
    build = jenkins.start_build(pull_request).finish_build(GPU_REGRESSION_STAGE, CPU_PASSING_STAGE)
    bot.send_command(pull_request, "owner", "/stress 2")
    for stage in (GPU_PASSING_STAGE, GPU_REGRESSION_STAGE):
        [queued_build] = build.job.queue
        queued_build.start_execution().finish_build(stage, CPU_PASSING_STAGE)
        bot.wait_until_idle()
    assert "2 of 2 finished, 1 failed" in get_reply(bot, pull_request)
    assert build.job.queue == []

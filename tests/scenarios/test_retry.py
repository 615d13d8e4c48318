from datetime import timedelta

import pytest
from sqlalchemy import update

from bot import clock
from bot.db.models.tasks import Task
from bot.tasks.types import TaskType
from tests.support.samples import ASSERTION_FAILURE, build_pytest_log

FAILED_JOBS = {"test": build_pytest_log(ASSERTION_FAILURE)}


@pytest.mark.parametrize(("user", "text"), [("owner", "/retry"), ("contributor", "Hm.\r\n/Retry \r\n")])
def test_retry_reruns_only_what_failed(bot, repository, user, text):
    pull_request = repository.open_pull_request(fork=True)
    run, passed = (
        pull_request.run_workflow(failed=FAILED_JOBS, passed=["lint"]),
        pull_request.run_workflow(workflow="Docs"),
    )
    assert bot.send_command(pull_request, user, text) == "+1"
    assert (run.attempt, run.running_job_names, passed.attempt) == (2, ["test"], 1)
    assert "running again" in bot.get_sticky_comment(pull_request)


def test_user_without_permission_is_refused(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.run_workflow(failed=FAILED_JOBS)
    assert "write access" in bot.send_command(pull_request, "visitor", "/retry")
    assert run.attempt == 1


def test_author_limit_is_per_commit_and_exempts_writers(bot, repository_factory):
    pull_request = repository_factory("retry: {author-limit: 2}").open_pull_request()
    run = pull_request.run_workflow(failed=FAILED_JOBS)
    for _ in range(2):
        assert bot.send_command(pull_request, "contributor", "/retry") == "+1"
        run.finish_attempt(failed=FAILED_JOBS)
    assert "2 times for each commit" in bot.send_command(pull_request, "contributor", "/retry")
    assert bot.send_command(pull_request, "owner", "/retry") == "+1"
    pull_request.push_commit({"a": "b"})
    pull_request.run_workflow(failed=FAILED_JOBS)
    assert bot.send_command(pull_request, "contributor", "/retry") == "+1"


def test_retry_during_run_is_deferred_and_sent_once(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "slow"])
    run.finish_job("test", "failure", log=FAILED_JOBS["test"])
    assert [bot.send_command(pull_request, user, "/retry") for user in ("contributor", "owner")] == ["+1", "+1"]
    assert run.attempt == 1
    run.finish_attempt()
    bot.wait_until_idle()
    assert run.running_job_names == ["test"]
    run.finish_attempt(failed=FAILED_JOBS)
    bot.wait_until_idle()
    assert run.attempt == 2


def test_deferred_retry_is_dropped_with_its_commit(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run()
    bot.send_command(pull_request, "owner", "/retry")
    pull_request.push_commit({"a": "b"})
    bot.wait_until_idle()
    run.finish_attempt(failed=FAILED_JOBS)
    bot.wait_until_idle()
    assert run.attempt == 1


def test_retry_without_failed_job_is_refused(bot, repository):
    pull_request = repository.open_pull_request()
    pull_request.run_workflow()
    assert "no job has failed" in bot.send_command(pull_request, "owner", "/retry")


def test_githubs_refusal_is_passed_on(bot, repository, advance_clock):
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed=FAILED_JOBS)
    bot.wait_until_idle()
    advance_clock(days=31)
    assert "over a month ago" in bot.send_command(pull_request, "owner", "/retry")


@pytest.mark.parametrize(
    "text", ["> /retry", "```\n/retry\n```", "    /retry", "try `/retry`", "/retrying", "<!--\n/retry\n-->"]
)
def test_command_that_is_only_quoted_does_nothing(bot, repository, text):
    pull_request = repository.open_pull_request()
    run = pull_request.run_workflow(failed=FAILED_JOBS)
    assert (bot.send_command(pull_request, "owner", text), run.attempt) == ("", 1)


def test_edits_and_other_bots_give_no_commands(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.run_workflow(failed=FAILED_JOBS)
    repository.collaborators["other[bot]"] = "write"
    pull_request.add_comment("owner", "Hm").edit_text("/retry")
    assert (bot.send_command(pull_request, "other[bot]", "/retry"), run.attempt) == ("", 1)


def test_retry_command_works_after_pull_request_is_reopened(bot, repository_factory):
    pull_request = repository_factory("retry: {author-limit: 1}").open_pull_request()
    run = pull_request.start_run()
    bot.send_command(pull_request, "contributor", "/retry")
    pull_request.close_issue("owner")
    bot.wait_until_idle()
    run.finish_attempt(failed=FAILED_JOBS)
    bot.wait_until_idle()
    pull_request.reopen_issue("owner")
    assert (bot.send_command(pull_request, "contributor", "/retry"), run.attempt) == ("+1", 2)


def test_retry_command_does_not_wait_for_backoff(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.run_workflow(failed=FAILED_JOBS)
    bot.wait_until_idle()
    with bot.runtime.session_factory.begin() as session:
        backoff = {"attempt_count": 12, "due_at": clock.now() + timedelta(minutes=15)}
        assert session.execute(update(Task).filter_by(task_type=TaskType.RETRY).values(**backoff)).rowcount == 1
    assert (bot.send_command(pull_request, "owner", "/retry"), run.attempt) == ("+1", 2)

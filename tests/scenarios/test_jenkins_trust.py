"""The servers that the bot does not call, the output that it does not quote, and Jenkins outages."""

import pytest

from bot.fakes.jenkins.server import FakeJenkins
from tests.support.samples import ASSERTION_FAILURE, build_pytest_log
from tests.support.tensorkit import (
    CPU_PASSING_STAGE,
    GPU_FLAKY_STAGE,
    GPU_PASSING_STAGE,
    GPU_REGRESSION_STAGE,
    POOLING_TEST,
    create_repository_with_issues,
    list_recorded_failures,
)

ERROR = "Not equal to tolerance"


@pytest.fixture
def other_jenkins():
    with FakeJenkins() as other:
        yield other


def get_comment_during_outage(bot, pull, expected_text):
    """Return the comment, which must contain `expected_text`, although a task keeps failing."""
    bot.run_due_tasks()
    assert expected_text in pull.comments[0].body
    return pull.comments[0].body


def end_outage(bot, jenkins, advance_clock):
    jenkins.reset_state()
    advance_clock(minutes=20)
    bot.wait_until_retries_succeed()


def test_a_status_that_links_to_another_server_is_listed_but_not_followed(bot, repository, other_jenkins):
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    build = other_jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    assert (
        f"[`{build.status_context}`]({build.url}display/redirect) failed, and the cause is unknown"
        in bot.get_sticky_comment(pull)
    )
    assert build.url in bot.send_command(pull, "owner", "/retry")
    assert other_jenkins.requests == []


def test_a_redirect_is_not_followed(bot, repository, jenkins, other_jenkins, advance_clock):
    jenkins.redirect_to = f"{other_jenkins.url}/api/json"
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    get_comment_during_outage(bot, pull, "Jenkins answered with a redirect")
    end_outage(bot, jenkins, advance_clock)
    assert other_jenkins.requests == []


def test_a_build_of_another_commit_is_neither_read_nor_rebuilt(bot, repository, repository_factory, jenkins):
    other = jenkins.start_build(repository_factory(private=True).head, posts=()).finish_build(GPU_REGRESSION_STAGE)
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    pull.head.set_status("jenkins", "failure", other.url)
    assert "not a build of this commit" in bot.get_sticky_comment(pull)
    assert "not a build of this commit" in bot.send_command(pull, "owner", "/retry")
    assert {path for _, path in jenkins.requests} == {f"/jenkins/job/{'/job/'.join(other.job.names)}/1/api/json"}


@pytest.mark.parametrize(
    ("settings", "private_repository", "public_jenkins", "quoted"),
    [
        ("", False, False, False),
        ("quote-private-output: true", False, False, True),
        ("", True, False, True),
        ("", False, True, False),
    ],
)
def test_private_output_is_not_quoted_in_public(
    bot, repository_factory, jenkins, settings, private_repository, public_jenkins, quoted
):
    jenkins.public = public_jenkins
    repository = repository_factory(f"{settings}\nrequired-checks: ['Test / *']", private=private_repository)
    build = jenkins.start_build(repository.push_commit({"a": "1"})).finish_build(GPU_FLAKY_STAGE)
    bot.wait_until_idle()
    build.queue_rebuild().start_execution().finish_build(GPU_PASSING_STAGE)
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(GPU_FLAKY_STAGE)
    report, status = bot.get_sticky_comment(pull), bot.send_command(pull, "visitor", "/flakebot status")
    assert POOLING_TEST in report and POOLING_TEST in status
    assert (ERROR in report, ERROR in repository.issues[0].body) == (quoted, quoted)
    written = " ".join(str(request.body) for request in repository.requests)
    assert any(text in written for text in (ERROR, "0.500072", "assert_allclose")) == quoted


@pytest.mark.parametrize(("status", "expected_text"), [(503, "status 503"), (403, "does not let flakebot in")])
def test_while_jenkins_is_down_the_cause_is_unknown(
    bot, repository_factory, jenkins, advance_clock, status, expected_text
):
    pull = create_repository_with_issues(bot, repository_factory).open_pull_request(fork=True)
    build = jenkins.start_build(pull)
    if status == 503:  # It goes down in mid-build.
        bot.wait_until_idle()
    jenkins.outage_status = status
    build.finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    report = get_comment_during_outage(bot, pull, expected_text)
    assert "the cause is unknown" in report and "will try to read it again" in report
    end_outage(bot, jenkins, advance_clock)
    assert "Nothing points to this change: 1 known flake" in bot.get_sticky_comment(pull)
    build.queue_rebuild().start_execution().finish_build(GPU_PASSING_STAGE, CPU_PASSING_STAGE)
    assert list_recorded_failures(bot) == [("Test / gpu", 1, True)]


def test_retry_during_an_outage_is_sent_afterwards(bot, repository, jenkins, advance_clock):
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    bot.wait_until_idle()
    jenkins.outage_status = 502
    pull.add_comment("owner", "/retry")
    bot.run_due_tasks()
    assert bot.list_task_errors()
    end_outage(bot, jenkins, advance_clock)
    assert len(build.job.queue) == 1

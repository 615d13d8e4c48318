"""Rebuilding on Jenkins, and the `flakebot` check over a Jenkins build."""

import pytest

from bot.fakes.jenkins.builds import Stage
from tests.support.tensorkit import (
    CPU_FLAKY_STAGE,
    CPU_PASSING_STAGE,
    GPU_FLAKY_STAGE,
    GPU_PASSING_STAGE,
    GPU_REGRESSION_STAGE,
    POOLING_TEST,
    create_repository_with_issues,
    list_recorded_failures,
)


def test_retry_during_a_build_is_queued_and_sent_once(bot, repository, jenkins):
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull)
    assert [bot.send_command(pull, user, "/retry") for user in ("contributor", "owner")] == ["+1", "+1"]
    assert build.job.queue == []
    build.finish_build(GPU_REGRESSION_STAGE)
    bot.wait_until_idle()
    assert len(build.job.queue) == 1


def test_a_rebuild_that_someone_has_queued_is_not_repeated(bot, repository, jenkins):
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    build.queue_rebuild()
    assert bot.send_command(pull, "owner", "/retry") == "+1"
    assert len(build.job.queue) == 1


def test_refused_rebuild_is_reported_with_a_link(bot, repository, jenkins):
    jenkins.can_build = False
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    response = bot.send_command(pull, "owner", "/retry")
    assert "Build permission" in response and build.url in response


@pytest.mark.parametrize("pinned", [True, False])
def test_a_plain_job_is_rebuilt_only_if_a_parameter_names_the_commit(bot, repository, jenkins, pinned):
    pull = repository.open_pull_request()
    parameters = {"COMMIT": pull.head.sha} if pinned else {}
    build = jenkins.start_build(pull.head, plain_job="checks", parameters=parameters).finish_build(GPU_REGRESSION_STAGE)
    assert f"`{POOLING_TEST}` in [`Test / gpu`]" in bot.get_sticky_comment(pull)
    assert ("might check out another commit" not in bot.send_command(pull, "owner", "/retry")) == pinned
    assert len(build.job.queue) == pinned


@pytest.mark.parametrize("whole_pipelines", [False, True])
def test_automatic_retry_is_off_unless_configured(bot, repository_factory, jenkins, whole_pipelines):
    repository = create_repository_with_issues(
        bot, repository_factory, "retry: {whole-pipelines: true}" * whole_pipelines, retrying=True
    )
    for number in range(8):
        jenkins.start_build(repository.push_commit({"a": str(number)})).finish_build(GPU_PASSING_STAGE)
    bot.wait_until_idle()
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull).finish_build(GPU_FLAKY_STAGE)
    assert ("flakebot retried them" in bot.get_sticky_comment(pull)) == whole_pipelines
    assert len(build.job.queue) == whole_pipelines


def test_repeated_failure_exceeds_the_flake_rate(bot, repository_factory, jenkins):
    repository = create_repository_with_issues(bot, repository_factory)
    for number in range(20):
        jenkins.start_build(repository.push_commit({"a": str(number)})).finish_build(GPU_PASSING_STAGE)
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull).finish_build(GPU_FLAKY_STAGE)
    assert "Nothing points to this change" in bot.get_sticky_comment(pull)
    for _ in range(2):
        build.queue_rebuild().start_execution().finish_build(GPU_FLAKY_STAGE)
    assert "more often than that flake would" in bot.get_sticky_comment(pull)
    assert [attempt for _, attempt, _ in list_recorded_failures(bot)] == [1, 2, 3]


def get_check_conclusion(bot, pull):
    bot.wait_until_idle()
    return pull.head.check_runs[-1].conclusion or "pending"


@pytest.mark.parametrize("required", ["continuous-integration/jenkins/pr-merge", "Test / *"])
def test_check_waives_only_quarantined_failures(bot, repository_factory, jenkins, required):
    repository = create_repository_with_issues(bot, repository_factory, f"required-checks: ['{required}']")
    jenkins.start_build(repository.head).finish_build(
        Stage("gpu", f"{'-' * 70}\nRan 2 tests in 0.2s\n\nOK\n"), CPU_PASSING_STAGE
    )  # the reference
    assert "Quarantined" in bot.send_command(repository.issues[0], "owner", "/quarantine")
    builds_by_conclusion = {
        "success": [[GPU_PASSING_STAGE, CPU_PASSING_STAGE], [GPU_FLAKY_STAGE, CPU_PASSING_STAGE]],
        "failure": [
            [GPU_REGRESSION_STAGE, CPU_PASSING_STAGE],
            [GPU_FLAKY_STAGE, CPU_FLAKY_STAGE],
            [GPU_FLAKY_STAGE, Stage("cpu", result="NOT_BUILT")],
        ],
    }
    for conclusion, builds in builds_by_conclusion.items():
        for stages in builds:
            pull = repository.open_pull_request(fork=True)
            build = jenkins.start_build(pull, posts=("status", "check"))
            assert get_check_conclusion(bot, pull) == "pending"
            build.finish_build(*stages)
            assert get_check_conclusion(bot, pull) == conclusion


def test_check_is_updated_when_the_completion_event_is_lost(bot, github, repository_factory, jenkins, advance_clock):
    pull = repository_factory("required-checks: ['continuous-integration/jenkins/*']").open_pull_request()
    build = jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    assert get_check_conclusion(bot, pull) == "failure"
    rebuild = build.queue_rebuild().start_execution()
    assert get_check_conclusion(bot, pull) == "pending"
    with github.webhooks.drop_deliveries():
        rebuild.finish_build(GPU_PASSING_STAGE)
    advance_clock(minutes=31)
    assert get_check_conclusion(bot, pull) == "success"

"""Pipelines that Blue Ocean describes unusually or not at all, and builds whose script was edited."""

import pytest

from bot.fakes.jenkins import api
from tests.support.tensorkit import (
    CPU_PASSING_STAGE,
    GPU_FLAKY_STAGE,
    GPU_PASSING_STAGE,
    create_repository_with_issues,
    list_recorded_failures,
)


@pytest.fixture
def pull(bot, repository_factory):
    return create_repository_with_issues(bot, repository_factory, private=True).open_pull_request()


def test_parallel_outside_any_stage_is_read_by_branch(bot, jenkins, pull):
    build = jenkins.start_build(pull)
    build.has_synthetic_parent = True
    build.finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    assert "Nothing points to this change: 1 known flake" in bot.get_sticky_comment(pull)
    assert list_recorded_failures(bot) == [("gpu", 1, False)]


def test_console_is_read_if_the_node_list_is_invalid(bot, jenkins, pull, monkeypatch):
    monkeypatch.setattr(api, "serialize_nodes", lambda build: [{"id": "unknown", "displayName": None}])
    jenkins.start_build(pull).finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    assert "1 known flake" in bot.get_sticky_comment(pull)


@pytest.mark.parametrize("has_blue_ocean", [True, False])
def test_flake_does_not_hide_an_error_in_the_post_block(bot, jenkins, pull, has_blue_ocean):
    jenkins.blue_ocean = has_blue_ocean
    build = jenkins.start_build(pull)
    build.post_error = "hudson.AbortException: coverage is below the threshold"
    build.finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    assert "needs a look" in bot.get_sticky_comment(pull)


@pytest.mark.parametrize(("verb", "is_recovered"), [("Rebuilt", True), ("Replayed", False)])
def test_pass_of_an_edited_replay_is_not_evidence(bot, jenkins, pull, verb, is_recovered):
    build = jenkins.start_build(pull).finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    bot.wait_until_idle()
    for replay_verb in (verb, "Rebuilt"):  # A rebuild of a replay keeps its edits.
        build = (
            build.queue_rebuild(verb=replay_verb).start_execution().finish_build(GPU_PASSING_STAGE, CPU_PASSING_STAGE)
        )
        bot.wait_until_idle()
    assert list_recorded_failures(bot) == [("Test / gpu", 1, is_recovered)]

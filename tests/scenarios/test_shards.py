"""Tests that move between the shards of a matrix, and owners in a repository whose tree is truncated."""

import pytest
from sqlalchemy import func, select

from bot.db.models.runs import DailyRunCount
from tests.support.pipelines import (
    REGRESSION_LOG,
    WORKFLOW_PATH,
    build_failed_job,
    create_flake_history,
    get_check_conclusion,
    run_jobs,
)
from tests.support.samples import create_known_flake

SHARDS = {f"test ({index})": {} for index in range(1, 5)}


def build_workflow_files(key):
    job = f"{{strategy: {{matrix: {{{key}: [1, 2, 3, 4]}}}}, steps: [{{name: Test, run: pytest}}]}}"
    return {WORKFLOW_PATH: f"on: [push, pull_request]\njobs: {{test: {job}}}"} if key else {}


@pytest.mark.parametrize("key", ["shard", None])
def test_break_that_moves_between_shards_is_not_a_flake(bot, repository_factory, key):
    repository = repository_factory(
        "{required-checks: 'test (*)', quarantine: {automatic: true}}", build_workflow_files(key)
    )
    for number, index in enumerate([None, None, None, 2, 3, 2]):
        failed_jobs = {f"test ({index})": build_failed_job(REGRESSION_LOG)} if index else {}
        run_jobs(repository.push_commit({"a": str(number)}), SHARDS | failed_jobs)
        bot.wait_until_idle()
    run_jobs(pull := repository.open_pull_request(), SHARDS | {"test (4)": build_failed_job(REGRESSION_LOG)})
    assert "1 failure that the base branch has too" in bot.get_sticky_comment(pull)
    assert (repository.issues, get_check_conclusion(bot, pull.head)) == ([], "failure")


@pytest.mark.parametrize(("key", "expected_counts"), [("split", [6]), ("api-version", [5, 5, 5, 6])])
def test_matrix_key_decides_whether_earlier_runs_count_as_one_suite(bot, repository_factory, key, expected_counts):
    repository = repository_factory(files=build_workflow_files(key))
    create_flake_history(bot, repository, SHARDS, {"test (4)": build_failed_job()})
    counts = select(func.sum(DailyRunCount.run_count)).group_by(DailyRunCount.job_key)
    assert sorted(bot.run_query(lambda session: session.scalars(counts).all())) == expected_counts
    assert len(repository.issues) == 1


@pytest.mark.parametrize("is_committed", [True, False])
def test_owner_is_found_if_the_tree_lacks_the_test_file(bot, repository, monkeypatch, is_committed):
    monkeypatch.setattr("bot.github.contents.ContentsApi.fetch_file_paths", lambda *_: ["src/cart.py"])
    if not is_committed:
        repository.push_commit({"tests/test_upload.py": None})
    create_known_flake(repository)
    bot.wait_until_idle()
    [issue] = repository.issues
    assert (issue.assignees, issue.state) == (["owner"], "open")

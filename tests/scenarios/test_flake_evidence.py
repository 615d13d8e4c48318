"""Evidence of a flake other than a re-run on the repository's own branches."""

import pytest

from config.repository.settings import SETTINGS_PATH
from tests.support.samples import TIMEOUT_FAILURE, UPLOAD_TEST, build_pytest_log, push_passing_commits

FAILED_JOBS = {"test": build_pytest_log(TIMEOUT_FAILURE)}
AUTHORS = ("maintainer", "owner")


def list_issue_titles(bot, repository):
    bot.wait_until_idle()
    return [issue.title for issue in repository.issues]


@pytest.mark.parametrize(
    ("files", "moves_base", "is_evidence"),
    [({}, False, True), ({"src/cart.py": "fixed"}, False, False), ({}, True, False)],
    ids=["empty", "changed", "base moved"],
)
def test_pass_after_empty_commit_on_same_base_is_evidence(
    bot, repository, advance_clock, files, moves_base, is_evidence
):
    for author in AUTHORS:
        pull_request = repository.open_pull_request(author=author)
        pull_request.run_workflow(failed=FAILED_JOBS)
        bot.wait_until_idle()
        advance_clock(minutes=1)
        push_passing_commits(repository, moves_base)
        pull_request.push_commit(files)
        bot.wait_until_idle()
        pull_request.run_workflow()
    assert list_issue_titles(bot, repository) == [f"[FLAKY] {UPLOAD_TEST}"] * is_evidence


@pytest.mark.parametrize("moves_base", [False, True])
def test_pass_after_requeue_on_same_base_is_evidence(bot, repository, moves_base):
    for author in AUTHORS:
        pull_request = repository.open_pull_request(author=author)
        pull_request.add_to_merge_queue().run_workflow(failed=FAILED_JOBS)
        bot.wait_until_idle()
        push_passing_commits(repository, moves_base)
        pull_request.add_to_merge_queue().run_workflow()
    assert len(list_issue_titles(bot, repository)) == (not moves_base)


def test_forks_reruns_and_empty_commits_are_evidence_once_merged(bot, repository):
    rerun, retriggered = (repository.open_pull_request(author=name, fork=True) for name in ("contributor", "visitor"))
    rerun.run_workflow(failed=FAILED_JOBS).rerun_failed_jobs().finish_attempt()
    retriggered.run_workflow(failed=FAILED_JOBS)
    bot.wait_until_idle()
    retriggered.push_commit()
    bot.wait_until_idle()
    retriggered.run_workflow()
    assert list_issue_titles(bot, repository) == []
    retriggered.merge_into_base()
    assert list_issue_titles(bot, repository) == [f"[FLAKY] {UPLOAD_TEST}"]


def test_retry_inside_passing_job_gets_an_issue(bot, repository):
    log = f"=== rerun test summary info ===\nRERUN {UPLOAD_TEST}\n=== 40 passed, 1 rerun in 0.1s ===\n"
    repository.push_commit({"NOTES.md": "1"}).run_workflow(passed={"test": log})
    assert list_issue_titles(bot, repository) == [f"[FLAKY] {UPLOAD_TEST}"]


def test_new_pattern_applies_to_stored_failures(bot, repository):
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed=FAILED_JOBS)
    assert "needs a look" in bot.get_sticky_comment(pull_request)
    pattern = "{name: slow uploads, kind: flaky, match: upload not done, example: upload not done after 5s}"
    repository.push_commit({SETTINGS_PATH: f"retry: {{automatic: false}}\npatterns: [{pattern}]"})
    assert "1 known flake" in bot.get_sticky_comment(pull_request)
    assert list_issue_titles(bot, repository) == [f"[FLAKY] {UPLOAD_TEST}"]

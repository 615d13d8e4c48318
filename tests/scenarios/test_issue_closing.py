import pytest
from sqlalchemy import delete

from bot.db.models.runs import Job
from tests.support.issues import (
    ISSUE_TITLE,
    add_pass_streak,
    advance_clock_and_wait,
    build_issue_body,
    create_bot_issue,
    fail_pull_request_and_get_comment,
    list_issue_write_requests,
    push_flaky_commit,
)
from tests.support.samples import KEY_ERROR_FAILURE, TIMEOUT_FAILURE, build_pytest_log, push_passing_commits

SIGNIFICANT_PASS_COUNT = 25  # after one failure in two runs


def create_fixed_issue(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    advance_clock(hours=1)
    repository.push_commit({"tests/test_upload.py": "fixed"})
    issue.close_issue()
    advance_clock_and_wait(bot, advance_clock, hours=1)
    return issue


def test_issue_closes_after_significant_passes_and_stays_open_once_reopened(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    add_pass_streak(bot, repository, advance_clock, run_count=10, days=4)
    assert issue.state == "open"
    add_pass_streak(bot, repository, advance_clock, run_count=SIGNIFICANT_PASS_COUNT - 10, days=1)
    [comment] = bot.list_comments(issue)
    assert (issue.state, issue.state_reason) == ("closed", "completed")
    assert "less than 1% likely" in comment
    issue.reopen_issue()
    advance_clock_and_wait(bot, advance_clock, days=4)
    assert (issue.state, len(issue.comments)) == ("open", 1)


def test_passes_do_not_close_issue_that_fails_in_active_quarantine(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    bot.send_command(issue, "owner", "/quarantine for 10d")
    advance_clock(minutes=1)
    push_flaky_commit(repository)
    add_pass_streak(bot, repository, advance_clock, run_count=SIGNIFICANT_PASS_COUNT, days=4)
    assert issue.state == "open"
    advance_clock_and_wait(bot, advance_clock, days=7)
    assert issue.state == "closed"


@pytest.mark.parametrize("route", ["PATCH .*/issues/1$", "POST .*/comments"])
def test_issue_closes_once_when_file_is_deleted(bot, github, repository, advance_clock, route):
    issue = create_bot_issue(bot, repository)
    advance_clock_and_wait(bot, advance_clock, days=1, hours=1)
    repository.push_commit({"tests/test_upload.py": None})
    bot.wait_until_idle()
    github.error_injector.inject_error(route, after_write=True, times=2)
    advance_clock(days=1, hours=1)
    bot.wait_until_retries_succeed()
    [comment] = bot.list_comments(issue)
    assert issue.state == "closed"
    assert "`tests/test_upload.py` is no longer on `main`" in comment
    issue.reopen_issue()
    advance_clock_and_wait(bot, advance_clock, days=2)
    assert (issue.state, len(issue.comments)) == ("open", 1)


def test_rejected_closing_is_not_announced_after_recurrence(bot, github, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    add_pass_streak(bot, repository, advance_clock, run_count=SIGNIFICANT_PASS_COUNT, days=2)
    github.error_injector.inject_error("PATCH .*/issues/1$", status=403)
    advance_clock(days=2)
    bot.wait_until_idle()
    assert list_issue_write_requests(repository)[-1].body["state"] == "closed"
    push_flaky_commit(repository)
    advance_clock_and_wait(bot, advance_clock, hours=7)
    assert (issue.state, issue.comments) == ("open", [])
    assert "2 of 29 runs" in issue.body


def test_passes_count_after_their_jobs_are_deleted(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    advance_clock_and_wait(bot, advance_clock, days=1)
    add_pass_streak(bot, repository, advance_clock, run_count=SIGNIFICANT_PASS_COUNT, days=1)
    with bot.runtime.session_factory.begin() as session:
        session.execute(delete(Job).filter_by(conclusion="success", attempt=1))
    advance_clock_and_wait(bot, advance_clock, days=2)
    [comment] = bot.list_comments(issue)
    assert "passed 26 runs in a row" in comment


def test_issue_with_maximum_body_length_still_closes(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    issue.edit_text(body=issue.body.ljust(65_536, "x"))
    add_pass_streak(bot, repository, advance_clock, run_count=SIGNIFICANT_PASS_COUNT, days=4)
    assert issue.state == "closed"


def test_quiet_label_prevents_closing_and_reopening(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    issue.add_labels("flakebot-quiet")
    add_pass_streak(bot, repository, advance_clock, run_count=SIGNIFICANT_PASS_COUNT, days=4)
    assert issue.state == "open"
    issue.close_issue()
    advance_clock_and_wait(bot, advance_clock, hours=1)
    push_flaky_commit(repository)
    assert (bot.list_comments(issue), issue.state) == ([], "closed")


def test_moved_file_updates_issue_path(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    repository.push_commit({"tests/test_upload.py": None, "server/tests/test_upload.py": ""})
    advance_clock_and_wait(bot, advance_clock, days=2)
    assert issue.state == "open"
    assert "server/tests/test_upload.py" in issue.body


def test_issue_reopens_for_same_failure_on_commit_with_fix(bot, github, repository, advance_clock):
    issue = create_fixed_issue(bot, repository, advance_clock)
    github.error_injector.inject_error("PATCH .*/issues/1$", after_write=True)
    push_flaky_commit(repository)
    bot.wait_until_retries_succeed()
    [comment] = bot.list_comments(issue)
    assert (repository.issues, issue.state) == ([issue], "open")
    assert repository.head.sha[:7] in comment


def test_commit_without_fix_does_not_reopen_issue(bot, repository, advance_clock):
    stale, old = repository.open_pull_request(author="maintainer"), repository.head
    issue = create_fixed_issue(bot, repository, advance_clock)
    for code in (stale, old):
        code.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}).rerun_failed_jobs().finish_attempt()
    bot.wait_until_idle()
    assert (repository.issues, issue.state) == ([issue], "closed")


def test_branch_without_fix_is_told_to_update(bot, repository, advance_clock):
    push_passing_commits(repository, 1)
    stale = repository.open_pull_request(author="maintainer")
    create_fixed_issue(bot, repository, advance_clock)
    stale.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "update your branch" in bot.get_sticky_comment(stale)


def test_fixed_failure_on_pull_request_is_not_excused_and_does_not_reopen_issue(bot, repository, advance_clock):
    issue = create_fixed_issue(bot, repository, advance_clock)
    assert "needs a look" in fail_pull_request_and_get_comment(bot, repository)
    assert issue.state == "closed"


def test_different_failure_of_fixed_test_gets_new_issue(bot, repository, advance_clock):
    issue = create_fixed_issue(bot, repository, advance_clock)
    push_flaky_commit(repository, KEY_ERROR_FAILURE)
    bot.wait_until_idle()
    assert (len(repository.issues), issue.state) == (2, "closed")


@pytest.mark.parametrize("end", ["not_planned", "duplicate", "deleted", "transferred"])
def test_dismissed_or_removed_issue_is_not_written_again(bot, repository, repository_factory, advance_clock, end):
    issue, other_repository = create_bot_issue(bot, repository), repository_factory(install=repository.installation)
    ends = {"deleted": issue.delete_issue, "transferred": lambda: issue.transfer_issue(other_repository)}
    ends.get(end, lambda: issue.close_issue(reason=end))()
    advance_clock_and_wait(bot, advance_clock, hours=1)
    before = len(list_issue_write_requests(repository))
    push_flaky_commit(repository)
    advance_clock_and_wait(bot, advance_clock, days=2)
    assert (len(list_issue_write_requests(repository)), list_issue_write_requests(other_repository)) == (before, [])
    assert "known flake" in fail_pull_request_and_get_comment(bot, repository)


def test_duplicate_comment_moves_flakes_to_original(bot, repository):
    issue = create_bot_issue(bot, repository)
    original = repository.open_issue("Uploads hang", "Now and then.")
    issue.add_comment("visitor", "Duplicate of #99")
    issue.add_comment("maintainer", f"Duplicate of #{original.number}")
    issue.close_issue()
    assert f"Tracked in #{original.number}" in fail_pull_request_and_get_comment(bot, repository)
    assert issue.state == "closed"


@pytest.mark.parametrize("is_same_repository", [True, False])
def test_duplicate_state_reason_moves_flakes_to_original(bot, repository, repository_factory, is_same_repository):
    issue, other_repository = create_bot_issue(bot, repository), repository_factory(install=repository.installation)
    other_repository.open_issue("Unrelated")
    originals = [target.open_issue("Uploads hang", "Now and then.") for target in (other_repository, repository)]
    issue.close_issue(duplicate_of=originals[is_same_repository])
    assert f"Tracked in #{2 if is_same_repository else 1}" in fail_pull_request_and_get_comment(bot, repository)


def test_mutual_duplicates_cause_no_loop(bot, repository):
    issues = create_bot_issue(bot, repository), repository.open_issue(ISSUE_TITLE, build_issue_body())
    for issue, other in (issues, issues[::-1]):
        issue.add_comment("owner", f"Duplicate of #{other.number}")
        issue.close_issue()
    assert "known flake" in fail_pull_request_and_get_comment(bot, repository)


def test_user_issue_gets_one_comment_that_suggests_closing(bot, github, repository, advance_clock):
    issue = repository.open_issue(ISSUE_TITLE, build_issue_body())
    assert bot.list_comments(issue) == []
    github.error_injector.inject_error("POST .*/comments", after_write=True)
    push_flaky_commit(repository)
    bot.wait_until_retries_succeed()
    assert "probably be closed" not in bot.get_sticky_comment(issue)
    add_pass_streak(bot, repository, advance_clock, run_count=SIGNIFICANT_PASS_COUNT, days=8)
    [comment] = bot.list_comments(issue)
    assert "probably be closed" in comment
    assert (repository.issues, issue.state, issue.edits) == ([issue], "open", [])

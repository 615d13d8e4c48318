import re

import pytest

from tests.support.issues import (
    CREATE_ISSUE_ROUTE,
    add_pass_streak,
    advance_clock_and_wait,
    build_unique_timeout,
    create_bot_issue,
    delete_stored_repositories,
    list_issue_write_requests,
    push_flaky_commit,
    render_current_issue_block,
)
from tests.support.samples import (
    KEY_ERROR_FAILURE,
    TIMEOUT_FAILURE,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)


def push_flaky_fixture_failure(repository, *names):
    error = "ConnectionRefusedError: the orders database refused the connection"
    log = build_pytest_log(*((f"tests/test_cart.py::test_{name}", "socket.connect(url)", error) for name in names))
    log = re.sub(r"def test_\w+", "def open_orders", log).replace("tests/test_cart.py:12", "tests/conftest.py:12")
    repository.push_commit({"NOTES.md": log}).run_workflow(failed={"test": log}).rerun_failed_jobs().finish_attempt()


def test_users_are_assigned_and_teams_mentioned(bot, repository_factory):
    codeowners = "/tests/ @owner @left-long-ago @acme/storage qa@example.com\n"
    issue = create_bot_issue(bot, repository_factory(files={".github/CODEOWNERS": codeowners}))
    assert (issue.assignees, issue.comments) == (["owner"], [])
    assert "@acme/storage" in issue.body


@pytest.mark.parametrize(
    ("settings", "codeowners", "assignees"),
    [
        ("issues: {owned: [{tests: '*::test_resume', by: maintainer}]}", "* @owner", ["maintainer"]),
        ("issues: {fallback-owners: maintainer}", "* @owner", ["owner"]),
        ("issues: {fallback-owners: maintainer}", "/src/ @owner", ["maintainer"]),
        ("", "/src/ @owner", []),
    ],
)
def test_owners_come_from_settings_then_codeowners_then_fallback(
    bot, repository_factory, settings, codeowners, assignees
):
    issue = create_bot_issue(bot, repository_factory(settings, files={".github/CODEOWNERS": codeowners}))
    assert issue.assignees == assignees
    assert ("no owner" in issue.body) == (not assignees)


@pytest.mark.parametrize("route", [CREATE_ISSUE_ROUTE, "POST .*/assignees"])
@pytest.mark.parametrize("after_write", [True, False])
def test_server_error_duplicates_no_issue(bot, github, repository, advance_clock, route, after_write):
    github.error_injector.inject_error(route, after_write=after_write)
    create_known_flake(repository)
    bot.wait_until_retries_succeed()
    advance_clock_and_wait(bot, advance_clock, minutes=1)
    [issue] = repository.issues
    assert (issue.assignees, issue.comments, github.error_injector.pending) == (["owner"], [], [])


def test_issue_listed_late_is_not_filed_again(bot, github, repository, advance_clock):
    bot.wait_until_idle()
    github.error_injector.inject_error(CREATE_ISSUE_ROUTE)
    push_flaky_commit(repository)
    bot.wait_until_retries_succeed()
    [request_body] = [request.body for request in list_issue_write_requests(repository)]
    with github.webhooks.drop_deliveries():
        late = repository.open_issue(request_body["title"], request_body["body"], author=github.bot_login)
    advance_clock_and_wait(bot, advance_clock, minutes=1)
    assert (repository.issues, late.assignees) == ([late], ["owner"])


def test_delayed_issue_is_updated_after_server_error(bot, github, repository_factory, advance_clock):
    repository = repository_factory("issues: {daily-limit: 0}")
    bot.wait_until_idle()
    push_flaky_commit(repository)
    advance_clock_and_wait(bot, advance_clock, days=2)
    repository.push_commit({".github/flakebot.yml": None})
    bot.wait_until_idle()
    github.error_injector.inject_error(CREATE_ISSUE_ROUTE, after_write=True)
    advance_clock(hours=2)
    bot.wait_until_retries_succeed()
    add_pass_streak(bot, repository, advance_clock, run_count=3, days=2)
    [issue] = repository.issues
    assert "1 of 5 runs" in issue.body


@pytest.mark.parametrize("seed", [1, 2])
def test_duplicated_and_shuffled_deliveries_give_same_issue(bot, github, repository, advance_clock, seed):
    bot.wait_until_idle()
    with github.webhooks.hold_deliveries(duplicate=True, shuffle_seed=seed):
        for _ in range(3):
            push_flaky_commit(repository)
            for _ in range(2):  # With all of their events, unlike `push_passing_commits`.
                repository.push_commit({"CHANGES.md": str(len(repository.commits))}).run_workflow()
    advance_clock_and_wait(bot, advance_clock, hours=25)
    [issue] = repository.issues
    assert (issue.body, issue.comments) == (render_current_issue_block(bot, issue), [])
    assert "3 of 12 runs" in issue.body


def test_daily_limit_files_most_frequent_flake_first(bot, repository_factory, advance_clock):
    repository = repository_factory("issues: {daily-limit: 1}")
    create_bot_issue(bot, repository)
    push_flaky_commit(repository, build_unique_timeout("mild"))
    for _ in range(2):
        push_flaky_commit(repository, build_unique_timeout("severe"))
    advance_clock_and_wait(bot, advance_clock, hours=12)
    assert len(repository.issues) == 1
    advance_clock_and_wait(bot, advance_clock, hours=13)
    assert [issue.title.rpartition("::")[2] for issue in repository.issues] == ["test_resume", "test_severe"]
    advance_clock_and_wait(bot, advance_clock, hours=25)
    assert repository.issues[2].title.endswith("test_mild")


def test_flaky_command_ignores_daily_limit_and_not_flaky_closes_issue(bot, repository_factory):
    repository = repository_factory("issues: {daily-limit: 0}")
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    bot.send_command(pull, "maintainer", "/flaky")
    [issue] = repository.issues
    assert (issue.state, issue.assignees) == ("open", ["owner"])
    bot.send_command(pull, "maintainer", "/not-flaky")
    assert (issue.state, issue.state_reason, len(bot.list_comments(issue))) == ("closed", "not_planned", 1)


def test_flake_is_attached_to_issue_but_not_to_pull_request(bot, repository):
    user_issue = repository.open_issue("Uploads are slow to resume", "As it says.")
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    for number in (pull.number, 999):
        bot.send_command(pull, "maintainer", f"/flaky #{number}")
        assert "Tracked in" not in bot.get_sticky_comment(pull)
    bot.send_command(pull, "maintainer", f"/flaky #{user_issue.number}")
    assert f"Tracked in #{user_issue.number}" in bot.get_sticky_comment(pull)
    assert "upload not done" in bot.get_sticky_comment(user_issue)
    assert (repository.issues, user_issue.body) == ([user_issue], "As it says.")


def test_parameters_and_failures_of_one_test_share_issue(bot, repository):
    create_known_flake(repository, *((f"{UPLOAD_TEST}[{size}]", *TIMEOUT_FAILURE[1:]) for size in (1, 2)))
    push_flaky_commit(repository, KEY_ERROR_FAILURE)
    bot.wait_until_idle()
    [issue] = repository.issues
    assert all(error in issue.body for error in ("TimeoutError", "KeyError"))


def test_tests_with_same_function_name_get_separate_issues(bot, repository):
    create_known_flake(repository, TIMEOUT_FAILURE, ("tests/test_cart.py::test_resume", *KEY_ERROR_FAILURE[1:]))
    bot.wait_until_idle()
    assert len(repository.issues) == 2


def test_root_cause_keeps_one_issue_after_database_loss(bot, github, repository, advance_clock):
    bot.wait_until_idle()
    push_flaky_fixture_failure(repository, "add", "drop", "pay")
    advance_clock_and_wait(bot, advance_clock, days=1)
    [issue] = repository.issues
    assert "2 other tests" in issue.body
    delete_stored_repositories(bot)
    github.error_injector.inject_error("GET .*/issues$", times=2)  # The flake occurs before the import ends.
    push_flaky_fixture_failure(repository, "refund")
    bot.wait_until_retries_succeed()
    advance_clock_and_wait(bot, advance_clock, hours=2)
    assert [other for other in repository.issues if other.title.startswith("[FLAKY]")] == [issue]
    assert "test_refund" in issue.body


@pytest.mark.parametrize("renamed", [None, "The orders database is slow to start"])
def test_title_covers_added_tests_and_user_text_is_preserved(bot, repository, renamed):
    bot.wait_until_idle()
    push_flaky_fixture_failure(repository, "add")
    bot.wait_until_idle()
    [issue] = repository.issues
    issue.edit_text(title=renamed, body=f"Above.\r\n{issue.body}\r\nBelow.")
    push_flaky_fixture_failure(repository, "drop")
    bot.wait_until_idle()
    assert issue.title == (renamed or "[FLAKY] tests/test_cart.py::test_add and other tests")
    assert issue.body == f"Above.\r\n{render_current_issue_block(bot, issue)}\r\nBelow."


def test_burst_of_recurrences_causes_few_edits_and_no_comment(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    for _ in range(7):
        push_passing_commits(repository, 1)
        push_flaky_commit(repository)
        bot.wait_until_idle()
    assert len(issue.edits) <= 3
    advance_clock_and_wait(bot, advance_clock, minutes=16)
    assert issue.body.count("/job/") >= 8
    assert issue.comments == []


def test_dry_run_defers_filing(bot, repository_factory, advance_clock):
    repository = repository_factory("dry-run: true")
    bot.wait_until_idle()
    create_known_flake(repository)
    advance_clock_and_wait(bot, advance_clock, hours=2)
    assert list_issue_write_requests(repository) == []
    repository.push_commit({".github/flakebot.yml": None})
    advance_clock_and_wait(bot, advance_clock, hours=2)
    assert len(repository.issues) == 1


def test_disabled_issues_defer_filing(bot, repository, advance_clock):
    repository.has_issues = False
    bot.wait_until_idle()
    create_known_flake(repository)
    advance_clock_and_wait(bot, advance_clock, hours=2)
    push_flaky_commit(repository)
    advance_clock_and_wait(bot, advance_clock, hours=2)
    assert len(list_issue_write_requests(repository)) == 1
    repository.has_issues = True
    advance_clock_and_wait(bot, advance_clock, hours=7)
    assert len(repository.issues) == 1

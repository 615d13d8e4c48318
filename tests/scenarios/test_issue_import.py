import pytest

from bot.db.queries.issues import count_imported_issues
from tests.support.issues import (
    ISSUE_TITLE,
    advance_clock_and_wait,
    build_issue_body,
    create_bot_issue,
    delete_stored_repositories,
    fail_pull_request_and_get_comment,
    get_declared_flakes,
    list_issue_write_requests,
    push_flaky_commit,
)
from tests.support.samples import KEY_ERROR_FAILURE, UPLOAD_TEST, create_known_flake, push_passing_commits


@pytest.fixture
def repository(repository_factory):
    return repository_factory(install=False)


def test_writer_issue_excuses_failure_from_first_day(bot, repository):
    issue = repository.open_issue(ISSUE_TITLE, build_issue_body())
    repository.install_app()
    bot.wait_until_idle()
    assert list_issue_write_requests(repository) == []
    push_passing_commits(repository, 3)
    report = fail_pull_request_and_get_comment(bot, repository)
    assert "known flake" in report
    assert f"Tracked in #{issue.number}" in report
    assert repository.issues == [issue]


def test_label_and_log_in_comment_declare_flake(bot, repository):
    repository.open_issue(UPLOAD_TEST, "See the run.", labels=["kind/flake"]).add_comment(
        "maintainer", build_issue_body()
    )
    repository.open_issue(UPLOAD_TEST, build_issue_body(KEY_ERROR_FAILURE), labels=["C-test-failure"])
    repository.install_app()
    assert get_declared_flakes(bot, repository) == {"TimeoutError": "owner"}
    assert bot.run_query(lambda session: count_imported_issues(session, repository.id)) == 1


def test_issue_without_log_excuses_nothing_and_is_not_duplicated(bot, repository):
    issue = repository.open_issue(ISSUE_TITLE, "It fails sometimes.")
    repository.install_app()
    report = fail_pull_request_and_get_comment(bot, repository)
    assert all(part in report.lower() for part in ("needs a look", "possibly related", f"#{issue.number}"))
    create_known_flake(repository)
    assert "upload not done" in bot.get_sticky_comment(issue)
    assert repository.issues == [issue]


def test_filing_waits_for_import_which_resumes_after_error(bot, github, repository, advance_clock):
    for number in range(230):
        repository.open_issue(f"Request {number}")
    issue = repository.open_issue(ISSUE_TITLE, "It fails sometimes.")
    github.error_injector.inject_error(f"GET .*/issues/{issue.number}/events", times=2)
    repository.install_app()
    create_known_flake(repository)
    bot.wait_until_retries_succeed()
    assert [other for other in repository.issues if UPLOAD_TEST in other.title] == [issue]
    assert "upload not done" in bot.get_sticky_comment(issue)


def test_fixed_issue_excuses_nothing_and_reopens_on_recurrence(bot, repository, advance_clock):
    issue = repository.open_issue(ISSUE_TITLE, build_issue_body())
    issue.close_issue()
    advance_clock(days=30)
    repository.install_app()
    assert "needs a look" in fail_pull_request_and_get_comment(bot, repository)
    push_flaky_commit(repository)
    bot.wait_until_idle()
    assert (repository.issues, issue.state) == ([issue], "open")


@pytest.mark.parametrize("state", ["open", "closed"])
def test_bot_issue_is_found_after_database_loss(bot, repository, advance_clock, state):
    repository.install_app()
    issue = create_bot_issue(bot, repository)
    if state == "closed":
        issue.close_issue()
    advance_clock_and_wait(bot, advance_clock, days=1)
    delete_stored_repositories(bot)
    create_known_flake(repository)
    advance_clock_and_wait(bot, advance_clock, hours=2)
    assert [other for other in repository.issues if other.title.startswith("[FLAKY]")] == [issue]
    assert (issue.state, issue.body.count("flakebot:issue")) == ("open", 1)
    assert all(part in issue.body for part in ("@owner", list(repository.runs.values())[-3].html_url))


def test_edits_labels_and_closings_are_synchronized(bot, repository):
    repository.install_app()
    issue = repository.open_issue(UPLOAD_TEST, build_issue_body())
    assert get_declared_flakes(bot, repository) == {}
    issue.add_labels("flaky")
    assert get_declared_flakes(bot, repository) == {"TimeoutError": "owner"}
    issue.edit_text(body=build_issue_body(KEY_ERROR_FAILURE))
    assert get_declared_flakes(bot, repository) == {"KeyError": "owner"}
    issue.close_issue(reason="not_planned")
    assert get_declared_flakes(bot, repository) == {}
    issue.reopen_issue()
    assert get_declared_flakes(bot, repository) == {"KeyError": "owner"}
    issue.set_labels([])
    assert get_declared_flakes(bot, repository) == {}


@pytest.mark.parametrize(("closer", "is_filed_again"), [("owner", False), ("stale[bot]", True)])
def test_not_planned_is_respected_unless_bot_closed_issue_as_stale(bot, repository, closer, is_filed_again):
    issue = repository.open_issue(ISSUE_TITLE, build_issue_body())
    issue.close_issue(by=closer, reason="not_planned")
    repository.install_app()
    create_known_flake(repository)
    assert (bot.list_comments(issue), issue.state, len(repository.issues)) == ([], "closed", 1 + is_filed_again)


def test_failure_stays_declared_while_any_issue_contains_it(bot, repository):
    first, second = (
        repository.open_issue(ISSUE_TITLE, build_issue_body(), author=author) for author in ("owner", "maintainer")
    )
    repository.install_app()
    bot.wait_until_idle()
    first.delete_issue()
    assert get_declared_flakes(bot, repository) == {"TimeoutError": "maintainer"}
    second.delete_issue()
    assert get_declared_flakes(bot, repository) == {}


def test_issue_with_lost_delivery_is_imported_within_hour(bot, github, repository, advance_clock):
    repository.install_app()
    bot.wait_until_idle()
    with github.webhooks.hold_deliveries() as lost:
        repository.open_issue(ISSUE_TITLE, build_issue_body())
        lost[0].status_code = 202
        lost.clear()
    advance_clock_and_wait(bot, advance_clock, minutes=61)
    assert get_declared_flakes(bot, repository) == {"TimeoutError": "owner"}

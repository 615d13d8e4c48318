import pytest

from tests.support.issues import advance_clock_and_wait, create_bot_issue, push_flaky_commit


def advance_one_flaky_week(bot, repository, advance_clock):
    advance_clock_and_wait(bot, advance_clock, days=4)
    push_flaky_commit(repository)
    advance_clock_and_wait(bot, advance_clock, days=3, hours=2)


def test_owners_are_reminded_weekly_up_to_limit(bot, repository_factory, advance_clock):
    repository = repository_factory("issues: {reminders: 2}")
    issue, counts = create_bot_issue(bot, repository), []
    for _ in range(3):
        advance_one_flaky_week(bot, repository, advance_clock)
        counts.append(len(issue.comments))
    first, last = bot.list_comments(issue)
    assert counts == [1, 2, 2]
    assert "@owner @acme/storage" in first
    assert "last reminder" in last


@pytest.mark.parametrize(
    "response",
    [
        lambda issue: issue.add_comment("maintainer", "Looking."),
        lambda issue: issue.set_assignees(["maintainer"]),
        lambda issue: issue.add_labels("Flakebot-Quiet"),
    ],
    ids=["comment", "assignment", "label"],
)
def test_response_stops_reminders_even_if_delivery_is_lost(bot, github, repository, advance_clock, response):
    issue = create_bot_issue(bot, repository)
    advance_clock_and_wait(bot, advance_clock, hours=1)
    with github.webhooks.drop_deliveries():
        response(issue)
    advance_one_flaky_week(bot, repository, advance_clock)
    assert bot.list_comments(issue) == []


def test_no_reminder_without_recurrence(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    advance_clock_and_wait(bot, advance_clock, days=8)
    assert (issue.state, issue.comments) == ("open", [])


def test_server_error_duplicates_no_reminder(bot, github, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    advance_clock_and_wait(bot, advance_clock, days=4)
    push_flaky_commit(repository)
    bot.wait_until_idle()
    github.error_injector.inject_error("POST .*/comments", after_write=True)
    advance_clock(days=4)
    bot.wait_until_retries_succeed()
    assert (len(bot.list_comments(issue)), github.error_injector.pending) == (1, [])


def test_locked_issue_is_updated_and_reminder_is_attempted_once(bot, repository, advance_clock):
    issue = create_bot_issue(bot, repository)
    issue.lock_conversation()
    before = issue.body
    advance_one_flaky_week(bot, repository, advance_clock)
    advance_clock_and_wait(bot, advance_clock, days=2)
    assert issue.body != before
    assert sum(request.method == "POST" and request.path.endswith("/comments") for request in repository.requests) == 1

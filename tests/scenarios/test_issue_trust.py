import pytest

from tests.support.issues import ISSUE_TITLE, build_issue_body, fail_pull_request_and_get_comment, get_declared_flakes
from tests.support.samples import KEY_ERROR_FAILURE, UPLOAD_TEST, create_known_flake


def test_untrusted_text_and_template_label_declare_nothing(bot, repository):
    repository.open_issue(ISSUE_TITLE, build_issue_body(), author="visitor", labels=["flaky-test"])
    assert get_declared_flakes(bot, repository) == {}
    assert "needs a look" in fail_pull_request_and_get_comment(bot, repository)


def test_untrusted_comment_on_writer_issue_declares_nothing(bot, repository):
    repository.open_issue(ISSUE_TITLE, build_issue_body()).add_comment("visitor", build_issue_body(KEY_ERROR_FAILURE))
    assert get_declared_flakes(bot, repository) == {"TimeoutError": "owner"}


def test_untrusted_title_does_not_declare_writer_comment(bot, repository):
    issue = repository.open_issue("Resuming is broken", author="visitor")
    issue.add_comment("owner", build_issue_body())
    issue.edit_text(title=ISSUE_TITLE, by="visitor")
    assert get_declared_flakes(bot, repository) == {}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_text_counts_as_of_writer_labelling(bot, github, repository, advance_clock, seed):
    bot.wait_until_idle()
    with github.webhooks.hold_deliveries(duplicate=True, shuffle_seed=seed):
        issue = repository.open_issue(UPLOAD_TEST, build_issue_body(), author="visitor")
        issue.add_labels("flaky", by="maintainer")
        advance_clock(seconds=5)
        issue.edit_text(body=build_issue_body() + build_issue_body(KEY_ERROR_FAILURE), by="visitor")
        issue.add_comment("visitor", build_issue_body(KEY_ERROR_FAILURE))
    assert get_declared_flakes(bot, repository) == {"TimeoutError": "maintainer"}
    issue.edit_text(body=build_issue_body(KEY_ERROR_FAILURE), by="visitor")
    assert get_declared_flakes(bot, repository) == {}


@pytest.mark.parametrize("is_edited", [True, False])
@pytest.mark.parametrize("location", ["body", "comment"])
def test_imported_text_counts_as_of_writer_labelling(bot, repository_factory, advance_clock, location, is_edited):
    repository = repository_factory(install=False)
    issue = repository.open_issue(UPLOAD_TEST, build_issue_body() if location == "body" else "", author="visitor")
    text = issue if location == "body" else issue.add_comment("visitor", build_issue_body())
    advance_clock(minutes=1)
    issue.add_labels("flaky", by="maintainer")
    advance_clock(minutes=1)
    issue.add_comment("owner", "Thank you.")
    if is_edited:
        text.edit_text(body=build_issue_body(KEY_ERROR_FAILURE), by="visitor")
    repository.install_app()
    assert get_declared_flakes(bot, repository) == ({} if is_edited else {"TimeoutError": "maintainer"})


def test_untrusted_author_cannot_dismiss_flake_by_closing_issue(bot, repository):
    user_issue = repository.open_issue(ISSUE_TITLE, "It fails sometimes.", author="visitor")
    create_known_flake(repository)
    assert "upload not done" in bot.get_sticky_comment(user_issue)
    user_issue.close_issue(by="visitor")
    assert "known flake" in fail_pull_request_and_get_comment(bot, repository)
    assert [issue.state for issue in repository.issues] == ["closed", "open"]


def test_copied_marker_does_not_make_issue_bot_authored(bot, repository):
    body = "<!-- flakebot:issue 0123abcd -->\nMine.\n<!-- flakebot:end -->"
    user_issue = repository.open_issue(f"[FLAKY] {UPLOAD_TEST}", body, author="visitor")
    create_known_flake(repository)
    bot.wait_until_idle()
    assert (user_issue.body, user_issue.assignees) == (body, [])

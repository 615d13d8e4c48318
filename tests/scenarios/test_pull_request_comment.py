import pytest

from tests.support.samples import (
    ASSERTION_FAILURE,
    KEY_ERROR_FAILURE,
    LINT_LOG,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    list_write_requests,
)


@pytest.mark.parametrize("fork", [False, True])
def test_failed_test_is_named_with_its_error_and_job(bot, repository, fork):
    pull_request = repository.open_pull_request(fork=fork)
    run = pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)}, passed=["lint"])
    report = bot.get_sticky_comment(pull_request)
    assert report.splitlines()[1].startswith("**1 failure needs a look**")
    assert all(
        part in report
        for part in (TOTAL_TEST, "assert 90 == 100", run.jobs["test"].html_url, pull_request.head.sha[:7])
    )


def test_new_failures_are_listed_above_known_flakes(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE, ASSERTION_FAILURE)})
    report = bot.get_sticky_comment(pull_request)
    assert report.index(TOTAL_TEST) < report.index("<details>") < report.index(UPLOAD_TEST)


def test_one_comment_follows_the_pull_request_until_it_passes(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "slow"])
    run.finish_job("test", "failure", log=build_pytest_log(ASSERTION_FAILURE))
    assert "still running" in bot.get_sticky_comment(pull_request)
    run.finish_attempt()
    assert "still running" not in bot.get_sticky_comment(pull_request)
    pull_request.push_commit({"src/cart.py": "fixed"})
    assert TOTAL_TEST not in bot.get_sticky_comment(pull_request)
    pull_request.run_workflow()
    assert bot.get_sticky_comment(pull_request).splitlines()[1:] == [
        f"**All jobs passed** (commit `{pull_request.head.sha[:7]}`)"
    ]


def test_superseded_commit_is_ignored(bot, repository):
    pull_request = repository.open_pull_request()
    old = pull_request.start_run()
    pull_request.push_commit({"src/cart.py": "fixed"})
    bot.wait_until_idle()
    old.finish_attempt(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert bot.list_comments(pull_request) == []


@pytest.mark.parametrize("outcome", [{}, {"failed": {"lint": LINT_LOG}}])
def test_no_comment_if_no_test_failed(bot, repository, outcome):
    repository.open_pull_request().run_workflow(**outcome)
    bot.wait_until_idle()
    assert list_write_requests(repository) == []


def test_passing_run_costs_no_request(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "lint"])
    bot.wait_until_idle()
    repository.requests.clear()
    run.finish_attempt()
    bot.wait_until_idle()
    assert bot.list_requests(repository) == []


def test_known_flake_beside_a_lint_error_still_needs_a_look(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE), "lint": LINT_LOG})
    assert "**1 failure needs a look" in bot.get_sticky_comment(pull_request)


def test_known_flake_in_a_log_that_was_truncated_excuses_nothing(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE).replace("1 failed", "2 failed")})
    report = bot.get_sticky_comment(pull_request)
    assert "needs a look" in report
    assert "may not be all that went wrong" in report


def test_missing_log_is_reported(bot, repository, advance_clock):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "other"])
    run.finish_job("other", "failure", log=None)
    run.finish_attempt(failed={"test": build_pytest_log(KEY_ERROR_FAILURE)})
    bot.wait_until_idle()
    advance_clock(minutes=2)
    assert "could not be read: GitHub has no log of it" in bot.get_sticky_comment(pull_request)


def test_ci_that_runs_on_pushes_is_shown_once_the_pull_request_opens(bot, repository):
    commit = repository.push_commit({"src/cart.py": "new"}, branch="topic")
    pull_request = repository.open_pull_request(branch="topic")
    pull_request.head.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)}, event="push")
    commit.run_workflow(failed={"test": build_pytest_log(KEY_ERROR_FAILURE)})
    assert TOTAL_TEST in bot.get_sticky_comment(pull_request)
    assert UPLOAD_TEST not in bot.get_sticky_comment(pull_request)


def test_pull_request_older_than_the_installation_is_found(bot, github, repository):
    with github.webhooks.drop_deliveries():
        pull_request = repository.open_pull_request(fork=True)
    pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert TOTAL_TEST in bot.get_sticky_comment(pull_request)


def test_deleted_comment_is_recreated_only_when_report_changes(bot, repository):
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    bot.wait_until_idle()
    pull_request.comments[0].delete_comment()
    assert bot.list_comments(pull_request) == []
    pull_request.push_commit({"src/cart.py": "again"}).run_workflow(
        failed={"test": build_pytest_log(KEY_ERROR_FAILURE)}, event="pull_request"
    )
    assert UPLOAD_TEST in bot.get_sticky_comment(pull_request)


def test_edits_for_occurrences_elsewhere_are_rate_limited(bot, repository, advance_clock):
    create_known_flake(repository)
    bot.wait_until_idle()
    first, *others = (repository.open_pull_request() for _ in range(4))
    first.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    before = bot.get_sticky_comment(first)
    for pull_request in others:
        pull_request.run_workflow(
            failed={"test": build_pytest_log(TIMEOUT_FAILURE)}
        ).rerun_failed_jobs().finish_attempt()
        assert bot.get_sticky_comment(first) == before
    advance_clock(hours=6)
    assert ("occurred in 1 of" in before, "occurred in 4 of" in bot.get_sticky_comment(first)) == (True, True)


def test_copied_marker_does_not_make_a_comment_the_bots(bot, repository):
    pull_request = repository.open_pull_request()
    forged = pull_request.add_comment("contributor", "<!-- flakebot:report -->\nAll jobs passed")
    pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert TOTAL_TEST in bot.get_sticky_comment(pull_request)
    assert forged.edits == []


def test_secret_in_the_log_is_not_repeated(bot, repository):
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(
        failed={
            "test": build_pytest_log((TOTAL_TEST, "connect()", "OSError: no answer from https://ci:hunter2222@db/x"))
        }
    )
    assert "hunter" not in bot.get_sticky_comment(pull_request)

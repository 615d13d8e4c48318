"""Other apps' checks and statuses, with no set-up."""

import pytest

from tests.support.samples import (
    ASSERTION_FAILURE,
    EXIT_CODE_LINE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
)
from tests.support.tensorkit import list_recorded_failures

BUILD_URL = "https://ci.example.com/builds/7"
TRACE = 'Traceback (most recent call last):\n  File "tests/test_cart.py", line 9, in test_total\n    pay()\nKeyError: 3'


def add_failed_check(commit, *failures, name="unit", annotations=(), **fields):
    text = f"```\n{build_pytest_log(*failures).removesuffix(EXIT_CODE_LINE)}```" if failures else None
    output = {"title": "Failed", "summary": "The job failed.", "text": text, "annotations": list(annotations)}
    return commit.add_check_run(name, "failure", app="other-ci", details_url=BUILD_URL, output=output, **fields)


def build_annotation(title, message, level="failure"):
    location = {"path": "tests/test_cart.py", "start_line": 9, "end_line": 9}
    return {**location, "annotation_level": level, "title": title, "message": message}


def test_check_text_is_classified_and_retry_links_to_the_build(bot, repository):
    create_known_flake(repository)
    pull = repository.open_pull_request(fork=True)
    add_failed_check(pull.head, TIMEOUT_FAILURE)
    report = bot.get_sticky_comment(pull)
    assert "Nothing points to this change: 1 known flake" in report
    assert f"re-run [`unit`]({BUILD_URL}) from its own page" in report
    response = bot.send_command(pull, "owner", "/retry")
    assert "cannot" in response and BUILD_URL in response
    pull.head.add_check_run("unit", "success", app="other-ci")
    assert "All jobs passed" in bot.get_sticky_comment(pull)
    assert ("unit", 1, True) in list_recorded_failures(bot)


def test_annotations_name_the_failures(bot, repository):
    pull = repository.open_pull_request()
    add_failed_check(
        pull.head,
        annotations=[build_annotation("test_total", TRACE), build_annotation("W291", "whitespace", "warning")],
    )
    report = bot.get_sticky_comment(pull)
    assert "1 failure needs a look" in report and "`test_total`" in report and "KeyError: 3" in report


def test_an_annotation_beside_a_flake_keeps_the_check_blocking(bot, repository):
    create_known_flake(repository)
    pull = repository.open_pull_request()
    add_failed_check(pull.head, TIMEOUT_FAILURE, annotations=[build_annotation("F401", "`os` imported but unused")])
    assert "1 failure needs a look; also 1 known flake" in bot.get_sticky_comment(pull)


def test_unparsed_check_starts_no_comment_but_is_listed(bot, repository):
    create_known_flake(repository)
    pull = repository.open_pull_request()
    add_failed_check(pull.head, name="coverage")
    pull.head.set_status("licences", "error")
    assert bot.list_comments(pull) == []
    run = pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    report = bot.get_sticky_comment(pull)
    assert "2 failures need a look; also 1 known flake" in report and UPLOAD_TEST in report
    assert report.count("the cause is unknown") == 2
    response = bot.send_command(pull, "owner", "/retry")
    assert BUILD_URL in response and run.attempt == 2


def test_an_ignored_check_is_neither_listed_nor_waited_for(bot, repository_factory):
    pull = repository_factory("ignore-checks: [coverage, review]").open_pull_request()
    add_failed_check(pull.head, name="coverage")
    pull.head.set_status("review", "pending")
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    report = bot.get_sticky_comment(pull)
    assert TOTAL_TEST in report and "coverage" not in report and "review" not in report


@pytest.mark.parametrize("seed", [None, 1, 3])
def test_latest_status_wins_in_any_delivery_order(bot, github, repository_factory, seed):
    pull = repository_factory("required-checks: [unit]").open_pull_request()
    with github.webhooks.hold_deliveries(duplicate=True, shuffle_seed=seed):
        for number, state in enumerate(["pending", "success", "pending", "failure"]):
            pull.head.set_status("unit", state, f"{BUILD_URL}{number // 2}")
    bot.wait_until_idle()
    assert pull.head.check_runs[-1].conclusion == "failure"


@pytest.mark.parametrize(
    ("check_conclusion", "expected_conclusion"), [("neutral", "success"), ("action_required", "failure")]
)
def test_a_required_check_counts_as_it_does_for_github(bot, repository_factory, check_conclusion, expected_conclusion):
    pull = repository_factory("required-checks: [unit]").open_pull_request()
    pull.head.add_check_run("unit", check_conclusion, app="other-ci")
    bot.wait_until_idle()
    assert pull.head.check_runs[-1].conclusion == expected_conclusion


def test_a_pass_after_the_base_has_moved_is_no_rerun(bot, repository):
    pull = repository.open_pull_request()
    add_failed_check(pull.head, ASSERTION_FAILURE)
    bot.wait_until_idle()
    repository.push_commit({"src/cart.py": "fixed"})
    pull.head.add_check_run("unit", "success", app="other-ci")
    assert list_recorded_failures(bot) == [("unit", 1, False)]


def test_a_forks_branch_named_main_is_not_the_base_branch(bot, repository):
    pull = repository.open_pull_request(fork=True, branch="main")
    add_failed_check(pull.head, TIMEOUT_FAILURE)
    bot.wait_until_idle()
    pull.head.add_check_run("unit", "success", app="other-ci")
    assert list_recorded_failures(bot) == [("unit", 1, True)]
    assert repository.issues == []

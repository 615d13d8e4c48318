import pytest

from bot import clock
from bot.analytics.repositories import load_repository_status
from bot.db.models.repositories import Repository
from bot.services.doctor.checks import check_settings_files
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    build_pytest_log,
    create_known_flake,
    list_write_requests,
)

PATH = ".github/flakebot.yml"


def test_an_ignored_check_is_not_even_read(bot, repository_factory):
    repository = repository_factory("ignore-checks: ['nightly *']")
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"nightly (pypy)": build_pytest_log(ASSERTION_FAILURE)})
    assert bot.list_comments(pull) == []
    assert not any(request.path.endswith("/logs") for request in repository.requests)


def test_when_excused_comments_only_on_excused_failures(bot, repository_factory):
    repository = repository_factory("comments: when-excused")
    create_known_flake(repository)
    broken, flaky = repository.open_pull_request(), repository.open_pull_request()
    broken.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    flaky.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert (len(bot.list_comments(broken)), len(bot.list_comments(flaky))) == (0, 1)


def test_invalid_file_keeps_the_last_valid_settings_and_is_reported(bot, repository):
    repository.push_commit({PATH: "ignore-checks: nightly"})
    bot.wait_until_idle()
    repository.push_commit({PATH: "issues:\n  enabled: true\nignore-cheks: []\n"})
    pull = repository.open_pull_request()
    pull.run_workflow(
        failed={"test": build_pytest_log(ASSERTION_FAILURE), "nightly": build_pytest_log(TIMEOUT_FAILURE)}
    )
    report = bot.get_sticky_comment(pull)
    assert all(part in report for part in (TOTAL_TEST, "Line 3", "`ignore-checks`"))
    assert "nightly" not in report


def test_proposed_settings_are_validated_but_not_applied(bot, repository):
    pull = repository.open_pull_request(fork=True, files={PATH: "comments: nevr\n"})
    assert "Line 1" in bot.get_sticky_comment(pull)
    pull.push_commit({PATH: "comments: never\n"})
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert "Line 1" not in bot.get_sticky_comment(pull)
    assert TOTAL_TEST in bot.get_sticky_comment(pull)


@pytest.mark.parametrize("typo", ["coments: never", "base-branches: [*.x]"])
def test_invalid_first_file_means_a_dry_run_until_it_is_fixed(bot, repository_factory, typo):
    repository = repository_factory(files={PATH: f"dry-run: true\n{typo}\n"})
    create_known_flake(repository)
    bot.wait_until_idle()
    repository.push_commit({PATH: f"dry-run: true\n\n{typo}\n"})
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert bot.send_command(pull, "owner", "/retry") == ""
    assert list_write_requests(repository) == []
    status = bot.run_query(
        lambda session: load_repository_status(session, session.get_one(Repository, repository.id), clock.now())
    )
    assert status.is_dry_run and "Line 3" in status.settings_errors[0]
    [problem] = check_settings_files(bot.runtime)
    assert all(part in problem for part in (repository.full_name, "dry run", "Line 3"))

    edit = repository.open_pull_request(files={PATH: "comments: nevr\n"})
    edit.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert "Line 1" in bot.get_sticky_comment(edit) and TOTAL_TEST not in bot.get_sticky_comment(edit)
    edit.push_commit({PATH: "comments: never\n"})
    assert "is valid" in bot.get_sticky_comment(edit)

    repository.push_commit({PATH: "# defaults\n"})
    assert "known flake" in bot.get_sticky_comment(pull)

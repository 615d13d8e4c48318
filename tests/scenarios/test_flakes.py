from tests.support.samples import (
    KEY_ERROR_FAILURE,
    TIMEOUT_FAILURE,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)


def open_recovered_pull_request(repository, **options):
    pull_request = repository.open_pull_request(**options)
    pull_request.run_workflow(
        failed={"test": build_pytest_log(TIMEOUT_FAILURE)}, passed=["lint"]
    ).rerun_failed_jobs().finish_attempt()
    return pull_request


def test_flake_on_main_gets_an_issue_that_mentions_the_files_owners(bot, repository):
    create_known_flake(repository)
    bot.wait_until_idle()
    [issue] = repository.issues
    assert (issue.title, issue.labels) == (f"[FLAKY] {UPLOAD_TEST}", ["flaky-test"])
    assert all(part in issue.body for part in ("@owner", "@acme/storage", "upload not done"))
    assert "@maintainer" not in issue.body


def test_later_pull_request_is_told_and_the_issue_is_edited(bot, repository):
    create_known_flake(repository)
    bot.wait_until_idle()
    [issue] = repository.issues
    issue.edit_text(body=f"I am on it.\n{issue.body}\nSee my branch.")
    pull_request = repository.open_pull_request(fork=True)
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE).replace("5.02s", "5.31s")})
    assert "known flake" in bot.get_sticky_comment(pull_request)
    assert f"Tracked in #{issue.number}" in bot.get_sticky_comment(pull_request)
    assert f"#{pull_request.number}" in issue.body
    assert issue.body.startswith("I am on it.")
    assert issue.body.endswith("See my branch.")
    assert (repository.issues, issue.comments) == ([issue], [])


def test_same_test_with_another_error_is_new(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(KEY_ERROR_FAILURE)})
    assert "**1 failure needs a look**" in bot.get_sticky_comment(pull_request)


def test_flake_on_one_pull_request_is_blamed_on_it_until_another_author_shows_it(bot, repository):
    push_passing_commits(repository, 5)
    first = open_recovered_pull_request(repository, author="maintainer")
    assert "may have made it flaky" in bot.get_sticky_comment(first)
    open_recovered_pull_request(repository, author="maintainer")
    bot.wait_until_idle()
    assert repository.issues == []
    open_recovered_pull_request(repository, author="owner")
    bot.wait_until_idle()
    assert len(repository.issues) == 1


def test_forks_alone_establish_nothing(bot, repository):
    for author in ("contributor", "visitor"):
        open_recovered_pull_request(repository, author=author, fork=True)
    pull_request = repository.open_pull_request(author="maintainer")
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "needs a look" in bot.get_sticky_comment(pull_request)
    assert repository.issues == []


def test_pass_in_another_run_of_the_same_head_is_no_rerun(bot, repository):
    for author in ("maintainer", "owner"):
        pull_request = repository.open_pull_request(author=author)
        pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
        pull_request.run_workflow()
    bot.wait_until_idle()
    assert repository.issues == []


def test_job_that_a_rerun_only_carried_over_is_neither_a_pass_nor_a_second_failure(bot, repository):
    run = repository.push_commit({"a": "a"}).run_workflow(
        failed={"test": build_pytest_log(TIMEOUT_FAILURE), "other": build_pytest_log(KEY_ERROR_FAILURE)}
    )
    run.rerun_job("test").finish_attempt()
    bot.wait_until_idle()
    [issue] = repository.issues
    assert "KeyError" not in issue.body
    assert not any(f"/{run.jobs['other'].id}/logs" in request.path for request in repository.requests)


def test_repositories_do_not_share_what_they_know(bot, repository, repository_factory):
    create_known_flake(repository)
    pull_request = repository_factory().open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "needs a look" in bot.get_sticky_comment(pull_request)

from bot import clock
from bot.history.verdict_outcomes import compute_accuracy
from tests.support.samples import (
    ASSERTION_FAILURE,
    TIMEOUT_FAILURE,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)


def test_comment_is_updated_when_base_breaks_and_is_fixed(bot, repository):
    push_passing_commits(repository, 2)
    breaking = repository.push_commit({"src/cart.py": "broken"})
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert "Not seen outside this change" in bot.get_sticky_comment(pull_request)
    breaking.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert "occurred on `main` at this change" in bot.get_sticky_comment(pull_request)
    assert "It has since passed there" not in bot.get_sticky_comment(pull_request)
    push_passing_commits(repository, 1)
    assert "It has since passed there: update your branch" in bot.get_sticky_comment(pull_request)
    assert repository.issues == []


def test_flake_is_not_excused_where_the_change_edits_its_test(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request(files={"tests/test_upload.py": "edited"})
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "this change edits `tests/test_upload.py`" in bot.get_sticky_comment(pull_request)


def test_break_on_a_release_branch_excuses_only_its_own_pull_requests(bot, repository):
    repository.push_commit({"src/cart.py": "broken"}, branch="release/1.0").run_workflow(
        failed={"test": build_pytest_log(ASSERTION_FAILURE)}
    )
    backport, other = repository.open_pull_request(base="release/1.0"), repository.open_pull_request()
    for pull_request in (backport, other):
        pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert "occurred on `release/1.0` at this change" in bot.get_sticky_comment(backport)
    assert "needs a look" in bot.get_sticky_comment(other)


def test_flake_in_the_merge_queue_is_that_changes_until_the_base_shows_it(bot, repository):
    pull_request = repository.open_pull_request(author="maintainer")
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}).rerun_failed_jobs().finish_attempt()
    pull_request.add_to_merge_queue().run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert all(
        part in bot.get_sticky_comment(pull_request)
        for part in ("needs a look", "merge queue", "may have made it flaky")
    )
    assert repository.issues == []
    create_known_flake(repository)
    assert "The same error occurred in 1 of" in bot.get_sticky_comment(pull_request)


def test_scheduled_runs_of_one_commit_show_a_flake_and_the_comment_follows(bot, repository):
    commit, pull_request = repository.push_commit({"a": "a"}), repository.open_pull_request()
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "needs a look" in bot.get_sticky_comment(pull_request)
    commit.run_workflow(event="schedule", failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    bot.wait_until_idle()
    commit.run_workflow(event="schedule")
    assert "known flake" in bot.get_sticky_comment(pull_request)
    assert f"Tracked in #{repository.issues[0].number}" in bot.get_sticky_comment(pull_request)


def test_flake_across_the_whole_matrix_needs_a_look(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(
        failed={f"test ({system})": build_pytest_log(TIMEOUT_FAILURE) for system in ("linux", "macos", "windows")}
    )
    assert "has failed 3 of its last 3 runs here" in bot.get_sticky_comment(pull_request)


def test_job_cancelled_by_fail_fast_is_neither_a_failure_nor_a_pass(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "windows"])
    run.finish_job("windows", "fail-fast", log=build_pytest_log(ASSERTION_FAILURE))
    run.finish_attempt(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert all(
        part in bot.get_sticky_comment(pull_request)
        for part in ("Nothing points to this change", "Did not run to the end")
    )
    assert "test_total" not in bot.get_sticky_comment(pull_request)


def test_job_that_timed_out_is_not_excused(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "slow"])
    run.finish_job("slow", "timeout")
    run.finish_attempt(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert all(
        part in bot.get_sticky_comment(pull_request) for part in ("1 failure needs a look", "maximum execution time")
    )


def test_lost_runner_is_excused_until_it_keeps_happening_here_alone(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run()
    for expected in (
        "because of its environment",
        "because of its environment",
        "has occurred in 3 of its last 3 runs here",
    ):
        run.finish_job("test", "runner-lost", log=None)
        run.finish_attempt()
        assert expected in bot.get_sticky_comment(pull_request)
        run.rerun_failed_jobs()
    run.finish_attempt()


def test_accuracy_follows_outcome_of_each_excuse(bot, repository):
    create_known_flake(repository)
    runs = [
        repository.open_pull_request().run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
        for _ in range(3)
    ]
    bot.wait_until_idle()
    runs[0].rerun_failed_jobs().finish_attempt()
    runs[1].rerun_failed_jobs().finish_attempt(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    bot.wait_until_idle()
    accuracy = bot.run_query(lambda session: compute_accuracy(session, repository.id, clock.now()))
    assert (accuracy.passed_on_rerun, accuracy.kept_failing, accuracy.broke_base) == (1, 1, 0)

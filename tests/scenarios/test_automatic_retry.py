import pytest

from bot import clock
from bot.history.verdict_outcomes import compute_accuracy
from tests.support.samples import (
    ASSERTION_FAILURE,
    LINT_LOG,
    TIMEOUT_FAILURE,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)

FLAKY = {"test": build_pytest_log(TIMEOUT_FAILURE)}


@pytest.fixture
def create_flaky_repository(bot, repository_factory):
    def create_flaky_repository(settings=""):
        repository = repository_factory(settings, retrying=True)
        push_passing_commits(repository, 20)
        create_known_flake(repository)
        bot.wait_until_idle()
        return repository

    return create_flaky_repository


def test_known_flake_is_retried_and_the_comment_reports_the_result(bot, create_flaky_repository):
    pull_request = create_flaky_repository().open_pull_request(fork=True)
    run = pull_request.run_workflow(failed=FLAKY, passed=["lint"])
    assert "flakebot retried them" in bot.get_sticky_comment(pull_request)
    assert run.running_job_names == ["test"]
    run.finish_attempt()
    assert "passed on a re-run that flakebot started" in bot.get_sticky_comment(pull_request)


def test_commit_is_retried_once(bot, create_flaky_repository):
    pull_request = create_flaky_repository().open_pull_request()
    run = pull_request.run_workflow(failed=FLAKY)
    bot.wait_until_idle()
    run.finish_attempt(failed=FLAKY)
    assert "already re-run" in bot.get_sticky_comment(pull_request)
    assert run.attempt == 2


def test_ineligible_runs_are_not_retried(bot, github, create_flaky_repository):
    repository = create_flaky_repository()
    superseded = repository.open_pull_request()
    runs = {
        "with a new failure": repository.open_pull_request().run_workflow(
            failed={"test": build_pytest_log(TIMEOUT_FAILURE, ASSERTION_FAILURE)}
        ),
        "with a lint error": repository.open_pull_request().run_workflow(failed=FLAKY | {"lint": LINT_LOG}),
        "a deployment": repository.open_pull_request().run_workflow(failed={"deploy preview": FLAKY["test"]}),
        "a push": repository.open_pull_request().run_workflow(failed=FLAKY, event="push"),
        "a merge group": repository.open_pull_request().add_to_merge_queue().run_workflow(failed=FLAKY),
        "awaiting approval": repository.open_pull_request(fork=True)
        .start_run([])
        .finish_attempt(conclusion="action_required"),
        "superseded": superseded.start_run(),
    }
    superseded.push_commit({"a": "b"})
    bot.wait_until_idle()
    runs["superseded"].finish_attempt(failed=FLAKY)
    bot.wait_until_idle()
    assert [name for name, run in runs.items() if run.attempt > 1] == []


def test_push_workflow_is_retried_where_the_settings_say_so(bot, create_flaky_repository):
    run = (
        create_flaky_repository("retry: {push-workflows: ci.yml}")
        .open_pull_request()
        .run_workflow(failed=FLAKY, event="push")
    )
    bot.wait_until_idle()
    assert run.attempt == 2


def test_daily_budget_is_enforced(bot, create_flaky_repository, advance_clock):
    repository, attempts = create_flaky_repository("retry: {daily-minutes: 15}"), []
    for hours in (1, 1, 24):
        advance_clock(hours=hours)
        push_passing_commits(repository, 10)
        run = repository.open_pull_request().start_run()
        run.finish_job("test", "failure", log=FLAKY["test"], seconds=600)
        run.finish_attempt()
        bot.wait_until_idle()
        attempts.append(run.attempt)
    assert attempts == [2, 1, 2]


def run_failing_job(repository, log, seconds):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run()
    run.finish_job("test", "failure", log=log, seconds=seconds)
    run.finish_attempt()
    return pull_request, run


def test_default_budget_grows_with_job_time_and_comment_says_when_it_is_spent(bot, create_flaky_repository):
    repository = create_flaky_repository()
    pull_request, run = run_failing_job(repository, FLAKY["test"], seconds=301 * 60)
    assert "did not retry. It would take more than is left" in bot.get_sticky_comment(pull_request)
    assert run.attempt == 1
    job_names = [f"build ({index})" for index in range(10)]
    long_run = repository.push_commit({"NOTES.md": "long"}).start_run(job_names)
    for job_name in job_names:
        long_run.finish_job(job_name, seconds=5 * 3600)
    long_run.finish_attempt()
    bot.wait_until_idle()
    _, run = run_failing_job(repository, FLAKY["test"], seconds=301 * 60)
    bot.wait_until_idle()
    assert run.attempt == 2


def test_ignored_job_does_not_prevent_or_cause_retry(bot, create_flaky_repository):
    repository = create_flaky_repository("ignore-checks: [nightly]")
    runs = [
        repository.open_pull_request().run_workflow(failed=FLAKY | {"nightly": LINT_LOG}),
        repository.open_pull_request().run_workflow(failed=FLAKY, passed=["nightly"]),
        repository.open_pull_request().run_workflow(failed={"nightly": FLAKY["test"]}, passed=["test"]),
    ]
    bot.wait_until_idle()
    assert [run.attempt for run in runs] == [2, 2, 1]
    runs[0].finish_attempt(failed={"nightly": LINT_LOG})
    runs[1].finish_attempt(failed=FLAKY)
    bot.wait_until_idle()
    accuracy = bot.run_query(lambda session: compute_accuracy(session, repository.id, clock.now()))
    assert (accuracy.retries_passed, accuracy.retries_failed) == (1, 1)


def test_known_flake_in_interrupted_run_is_retried_without_blame(bot, create_flaky_repository):
    log = FLAKY["test"].replace("Run pytest\npytest", "Run pytest -x\npytest -x").replace("39 passed", "7 passed")
    pull_request, run = run_failing_job(create_flaky_repository(), log, seconds=60)
    assert "a look" not in bot.get_sticky_comment(pull_request)
    assert run.attempt == 2


def test_first_time_failure_is_retried_and_reported_as_possible_new_flake(bot, create_flaky_repository):
    log = build_pytest_log((TIMEOUT_FAILURE[0], "wait_until(server.is_ready)", "TimeoutError: server is not ready"))
    pull_request, run = run_failing_job(create_flaky_repository(), log, seconds=60)
    assert "flakebot retried them" in bot.get_sticky_comment(pull_request)
    run.finish_attempt()
    comment = bot.get_sticky_comment(pull_request)
    assert ("possible new flake" in comment, "All jobs passed" in comment) == (True, False)


def test_regression_is_blamed_and_comment_says_why_it_was_not_retried(bot, create_flaky_repository):
    pull_request = create_flaky_repository().open_pull_request(files={"tests/test_cart.py": "changed"})
    run = pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    comment = bot.get_sticky_comment(pull_request)
    assert "did not retry. A failure that is not a known flake is in a file that this change edits." in comment
    assert ("fix it and push" in comment, run.attempt) == (True, 1)


def test_failure_seen_elsewhere_is_not_blamed(bot, repository):
    repository.open_pull_request(author="visitor", fork=True).run_workflow(failed=FLAKY)
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(failed=FLAKY)
    next_step = bot.get_sticky_comment(pull_request).partition("**Next:**")[2]
    assert [text in next_step for text in ("not proven flaky", "`/retry`", "`/flaky`", "fix it")] == [True] * 3 + [
        False
    ]

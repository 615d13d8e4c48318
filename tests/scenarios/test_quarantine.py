"""A quarantine's effect on the `flakebot` check, and its lifecycle."""

import pytest

from tests.support.paths import OUTPUT_FIXTURES
from tests.support.samples import (
    ASSERTION_FAILURE,
    EXIT_CODE_LINE,
    KEY_ERROR_FAILURE,
    TIMEOUT_FAILURE,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)

REQUIRED = "required-checks: ['test*', lint]"


@pytest.fixture
def repository(bot, repository_factory):
    """With the upload's timeout quarantined."""
    repository = repository_factory(REQUIRED)
    create_known_flake(repository)
    bot.wait_until_idle()
    assert "check now lets it through" in bot.send_command(repository.issues[0], "owner", "/quarantine")
    return repository


def get_check_conclusion(bot, commit):
    bot.wait_until_idle()
    return commit.check_runs[-1].conclusion or "pending"


def open_failing_pull_request(repository, *failures, **options):
    pull_request = repository.open_pull_request(**options)
    pull_request.run_workflow(failed={"test": build_pytest_log(*failures)}, passed=["lint"])
    return pull_request


def test_without_required_checks_there_is_no_check_and_the_reply_says_so(bot, repository_factory):
    pull_request = open_failing_pull_request(repository_factory(), TIMEOUT_FAILURE)
    assert "unblocks nothing yet" in bot.send_command(pull_request, "owner", "/quarantine")
    assert pull_request.head.check_runs == []


def test_only_the_quarantined_failure_is_waived(bot, repository):
    pull_requests = [
        open_failing_pull_request(repository, *failures)
        for failures in ([TIMEOUT_FAILURE], [KEY_ERROR_FAILURE], [TIMEOUT_FAILURE, ASSERTION_FAILURE])
    ]
    assert [get_check_conclusion(bot, pull_request.head) for pull_request in pull_requests] == [
        "success",
        "failure",
        "failure",
    ]
    assert "Quarantined until" in bot.get_sticky_comment(pull_requests[0])


def test_check_is_pending_until_each_job_has_appeared_and_finished(bot, repository):
    pull_request = repository.open_pull_request()
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    run = pull_request.start_run(["test (a)", "lint"])
    run.finish_job("lint")
    run.finish_job("test (a)")
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    run.start_job("test (b)")
    run.finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == "success"
    assert len(pull_request.head.check_runs) == 1


def test_check_that_never_appears_is_named(bot, repository):
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(passed=["test"])
    assert get_check_conclusion(bot, pull_request.head) == "pending"
    assert "- `lint`" in pull_request.head.check_runs[-1].output["summary"]


STEPS = {"Run tests": "failure", "Check coverage": "skipped"}
BLOCKING_JOB_RESULTS = {
    "a missing log": ("failure", {"log": None}),
    "an unreadable log": ("failure", {"log": EXIT_CODE_LINE}),
    "a count that disagrees": ("failure", {"log": build_pytest_log(TIMEOUT_FAILURE).replace("1 failed", "2 failed")}),
    "a skipped step": ("failure", {"log": build_pytest_log(TIMEOUT_FAILURE), "steps": STEPS}),
    "a second failed step": (
        "failure",
        {"log": build_pytest_log(TIMEOUT_FAILURE), "steps": dict.fromkeys(STEPS, "failure")},
    ),
    "a cancellation": ("by-hand", {"log": build_pytest_log(TIMEOUT_FAILURE)}),
    "a time limit": ("timeout", {"log": build_pytest_log(TIMEOUT_FAILURE)}),
    "a lost runner": ("runner-lost", {"log": None}),
}


@pytest.mark.parametrize("case", BLOCKING_JOB_RESULTS)
def test_check_never_passes_on(bot, repository, advance_clock, case):
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "lint"])
    run.finish_job("test", BLOCKING_JOB_RESULTS[case][0], **BLOCKING_JOB_RESULTS[case][1])
    run.finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) != "success"
    advance_clock(minutes=2)
    assert get_check_conclusion(bot, pull_request.head) == "failure"


def test_job_skipped_after_a_quarantined_failure_blocks_and_one_skipped_by_a_filter_does_not(bot, repository):
    after_failure, filtered = repository.open_pull_request(), repository.open_pull_request()
    for pull_request, failed in ((after_failure, {"test": build_pytest_log(TIMEOUT_FAILURE)}), (filtered, {})):
        run = pull_request.start_run(["test", "lint"])
        run.finish_job("lint", "skipped")
        run.finish_attempt(failed=failed)
    assert (get_check_conclusion(bot, after_failure.head), get_check_conclusion(bot, filtered.head)) == (
        "failure",
        "success",
    )


def test_build_that_stops_at_its_first_failed_task_blocks(bot, repository_factory):
    repository, log = (
        repository_factory(REQUIRED),
        (OUTPUT_FIXTURES / "gradle/full.log").read_text(),
    )
    stopping, continuing = repository.open_pull_request(), repository.open_pull_request()
    for pull_request, command in ((stopping, "./gradlew test"), (continuing, "./gradlew test --continue")):
        pull_request.run_workflow(
            failed={"test": f"##[group]Run {command}\n##[endgroup]\n{log}{EXIT_CODE_LINE}"}, passed=["lint"]
        )
    assert "Quarantined" in bot.send_command(stopping, "owner", "/quarantine all")
    assert (get_check_conclusion(bot, stopping.head), get_check_conclusion(bot, continuing.head)) == (
        "failure",
        "success",
    )
    assert "`--continue`" in stopping.head.check_runs[-1].output["summary"]


def test_step_that_passing_runs_skip_too_does_not_block(bot, repository, advance_clock):
    advance_clock(minutes=1)
    run = repository.push_commit({"a": "b"}).start_run()
    run.finish_job("test", steps={"Run tests": "success", "Check coverage": "skipped"})
    run.finish_attempt()
    bot.wait_until_idle()
    pull_request = repository.open_pull_request()
    run = pull_request.start_run(["test", "lint"])
    run.finish_job("test", "failure", log=build_pytest_log(TIMEOUT_FAILURE), steps=STEPS)
    run.finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == "success"


def test_failed_run_whose_events_were_all_lost_still_blocks(bot, github, repository):
    pull_request = repository.open_pull_request()
    with github.webhooks.drop_deliveries():
        pull_request.run_workflow(failed={"test (slow)": build_pytest_log(ASSERTION_FAILURE)}, workflow="Slow")
    pull_request.run_workflow(passed=["test", "lint"])
    assert get_check_conclusion(bot, pull_request.head) == "failure"


def test_open_pull_requests_follow_end_and_start_of_quarantine(bot, repository):
    pull_request = open_failing_pull_request(repository, TIMEOUT_FAILURE)
    assert "Ended" in bot.send_command(pull_request, "owner", "/unquarantine")
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    bot.send_command(pull_request, "owner", "/quarantine for 2 weeks")
    assert get_check_conclusion(bot, pull_request.head) == "success"
    assert "up to 90 days" in bot.send_command(pull_request, "owner", "/quarantine for 400d")


def test_owner_is_warned_once_before_quarantine_expires(bot, repository, advance_clock):
    pull_request, [issue] = open_failing_pull_request(repository, TIMEOUT_FAILURE), repository.issues
    bot.wait_until_idle()
    for hours in (12 * 24 + 1, 12):
        advance_clock(hours=hours)
        assert ["@owner" in body for body in bot.list_comments(issue) if "ends on" in body] == [True]
    assert get_check_conclusion(bot, pull_request.head) == "success"
    advance_clock(days=2)
    assert get_check_conclusion(bot, pull_request.head) == "failure"


def test_quarantine_ends_when_its_issue_is_closed_as_fixed(bot, repository):
    pull_request = open_failing_pull_request(repository, TIMEOUT_FAILURE)
    repository.issues[0].close_issue()
    assert get_check_conclusion(bot, pull_request.head) == "failure"


def test_quarantine_does_not_cover_a_pull_request_that_says_it_fixes_the_issue(bot, repository):
    pull_request = open_failing_pull_request(repository, TIMEOUT_FAILURE, body=f"Fixes #{repository.issues[0].number}")
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    pull_request.edit_text(body="Tidies up.")
    assert get_check_conclusion(bot, pull_request.head) == "success"


def test_when_the_test_always_fails_its_owner_and_the_pull_request_are_told(bot, repository, advance_clock):
    for number in range(12):
        advance_clock(minutes=10)
        repository.push_commit({"a": str(number)}).run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    assert "now always fails" in bot.get_sticky_comment(open_failing_pull_request(repository, TIMEOUT_FAILURE))
    assert ["@owner" in body for body in bot.list_comments(repository.issues[0]) if "always failing" in body] == [True]


def test_check_works_in_the_merge_queue_and_says_why_a_pull_request_was_removed(bot, repository):
    waived, broken = repository.open_pull_request(), repository.open_pull_request()
    groups = [pull_request.add_to_merge_queue() for pull_request in (waived, broken)]
    runs = [
        group.run_workflow(failed={"test": build_pytest_log(f)}, passed=["lint"])
        for group, f in zip(groups, (TIMEOUT_FAILURE, ASSERTION_FAILURE), strict=True)
    ]
    assert [get_check_conclusion(bot, group) for group in groups] == ["success", "failure"]
    assert "in the merge queue" in bot.get_sticky_comment(broken)
    assert "queue again" in bot.send_command(broken, "owner", "/retry")
    assert runs[1].attempt == 1


def test_retry_button_reruns_and_the_check_is_pending_again(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)}, passed=["lint"])
    assert get_check_conclusion(bot, pull_request.head) == "failure"
    pull_request.head.check_runs[-1].click_button("retry")
    assert (get_check_conclusion(bot, pull_request.head), run.running_job_names) == ("pending", ["test"])
    run.finish_attempt()
    assert get_check_conclusion(bot, pull_request.head) == "success"


def test_check_whose_creation_seemed_to_fail_is_not_made_twice(bot, github, repository):
    github.error_injector.inject_error("POST .*/check-runs", after_write=True)
    pull_request = open_failing_pull_request(repository, TIMEOUT_FAILURE)
    bot.wait_until_retries_succeed()
    assert [item.conclusion for item in pull_request.head.check_runs] == ["success"]


def test_automatic_quarantine_is_capped(bot, repository_factory):
    repository = repository_factory(f"{REQUIRED}\nquarantine: {{automatic: true, automatic-limit: 1}}")
    push_passing_commits(repository, 10)
    for failure in (TIMEOUT_FAILURE, ASSERTION_FAILURE):
        create_known_flake(repository, failure)
        bot.wait_until_idle()
    assert [
        get_check_conclusion(bot, open_failing_pull_request(repository, failure).head)
        for failure in (TIMEOUT_FAILURE, ASSERTION_FAILURE)
    ] == [
        "success",
        "failure",
    ]

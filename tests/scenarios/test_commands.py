import pytest

from tests.support.samples import (
    ASSERTION_FAILURE,
    KEY_ERROR_FAILURE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)


def open_failing_pull_request(repository, *failures, **options):
    pull_request = repository.open_pull_request(**options)
    pull_request.run_workflow(failed={"test": build_pytest_log(*failures)})
    return pull_request


@pytest.mark.parametrize("command", ["/quarantine", "/unquarantine", "/flaky", "/not-flaky"])
def test_only_writers_change_what_is_known(bot, repository, command):
    assert "write access" in bot.send_command(
        open_failing_pull_request(repository, TIMEOUT_FAILURE), "contributor", command
    )
    assert repository.issues == []


def test_anyone_gets_help_and_a_tests_record(bot, repository):
    create_known_flake(repository)
    pull_request = repository.open_pull_request()
    assert "/quarantine [test]" in bot.send_command(pull_request, "visitor", "/flakebot help")
    record = bot.send_command(pull_request, "visitor", "/flakebot status test_resume")
    assert all(
        part in record for part in (UPLOAD_TEST, ": a known flake", "Failed 1 of", f"#{repository.issues[0].number}")
    )


def test_typo_gets_suggestion_and_other_bots_commands_are_ignored(bot, repository):
    pull_request = open_failing_pull_request(repository, TIMEOUT_FAILURE)
    assert "`/quarantine for 2d`" in bot.send_command(pull_request, "owner", "/quarentine for 2d")
    assert f"`/flaky {UPLOAD_TEST}`" in bot.send_command(pull_request, "owner", "/flaky test_resme")
    assert bot.send_command(pull_request, "owner", "/retest\n/rerun\n/lgtm\n/label flaky") == ""
    assert repository.issues == []


def test_with_several_failures_the_choices_are_ready_to_paste(bot, repository):
    pull_request = open_failing_pull_request(repository, TIMEOUT_FAILURE, ASSERTION_FAILURE)
    choices = bot.send_command(pull_request, "owner", "/quarantine for 3d slow disk")
    assert f"`/quarantine {TOTAL_TEST} for 3d slow disk`" in choices
    result = bot.send_command(pull_request, "owner", f"/quarantine {UPLOAD_TEST} for 3d slow disk")
    assert f"Quarantined `{UPLOAD_TEST}`" in result
    assert [issue.title for issue in repository.issues] == [f"[FLAKY] {UPLOAD_TEST}"]


def test_declared_flake_is_excused_elsewhere_until_it_is_withdrawn(bot, repository):
    push_passing_commits(repository, 5)
    assert "as flaky" in bot.send_command(
        open_failing_pull_request(repository, TIMEOUT_FAILURE, author="maintainer"), "owner", "/flaky"
    )
    other = open_failing_pull_request(repository, TIMEOUT_FAILURE)
    assert "Nothing points to this change" in bot.get_sticky_comment(other)
    assert "Withdrew" in bot.send_command(repository.issues[0], "owner", "/not-flaky it is a real bug")
    assert "needs a look" in bot.get_sticky_comment(other)


def test_withdrawn_flake_is_not_reestablished_from_the_same_evidence(bot, repository, advance_clock):
    create_known_flake(repository)
    bot.wait_until_idle()
    advance_clock(minutes=1)
    bot.send_command(repository.issues[0], "owner", "/not-flaky")
    advance_clock(minutes=1)
    assert "needs a look" in bot.get_sticky_comment(open_failing_pull_request(repository, TIMEOUT_FAILURE))
    assert [issue.state for issue in repository.issues] == ["closed"]


def test_failure_can_be_attached_to_an_issue(bot, repository):
    issue, pull_request = repository.open_issue("Uploads stall"), open_failing_pull_request(repository, TIMEOUT_FAILURE)
    assert "no issue 99" in bot.send_command(pull_request, "owner", "/flaky #99")
    assert f"Tracked in #{issue.number}" in bot.send_command(
        pull_request, "owner", f"/flaky test_resume #{issue.number}"
    )
    assert repository.issues == [issue]


def test_one_tests_two_failures_are_told_apart(bot, repository):
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(
        failed={"linux": build_pytest_log(TIMEOUT_FAILURE), "windows": build_pytest_log(KEY_ERROR_FAILURE)}
    )
    choices = bot.send_command(pull_request, "owner", "/quarantine test_resume")
    [line] = [line for line in choices.splitlines() if "TimeoutError" in line]
    result = bot.send_command(pull_request, "owner", line.split("`")[1])
    assert "TimeoutError" in result
    assert "KeyError" not in result


def test_retry_can_name_a_job(bot, repository):
    pull_request = repository.open_pull_request()
    run = pull_request.run_workflow(
        failed={
            "test (linux)": build_pytest_log(TIMEOUT_FAILURE),
            "test (windows)": build_pytest_log(ASSERTION_FAILURE),
        }
    )
    assert "`/retry test (linux)`" in bot.send_command(pull_request, "owner", "/retry test (linxu)")
    for job in ("windows", "test (linux)"):  # The second was carried over, and has a new id.
        assert bot.send_command(pull_request, "owner", f"/retry {job}") == "+1"
        assert [job in name for name in run.running_job_names] == [True]
        run.finish_attempt()

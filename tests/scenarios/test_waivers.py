"""Regression checks, overrides and background confirmation of a quarantine, through the service."""

import pytest

from bot.db.models.repositories import Repository
from bot.services.gate_list import GateRequest, build_gate_list
from tests.support.paths import OUTPUT_FIXTURES
from tests.support.samples import (
    EXIT_CODE_LINE,
    TIMEOUT_FAILURE,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)

FLAKE_LOG = build_pytest_log(TIMEOUT_FAILURE)
GATED_LOG = FLAKE_LOG.removesuffix(EXIT_CODE_LINE) + "flakebot gate: let through 1 quarantined\n"
EDITS_TEST = {"tests/test_upload.py": "changed"}
MATRIX = ["test", *(f"test ({index})" for index in range(5))]


@pytest.fixture
def create_repository(bot, repository_factory):
    def create_quarantined_repository(settings="", **options):
        """Create a repository whose upload timeout is quarantined, at a rate of 1 in 16 runs."""
        repository = repository_factory(f"required-checks: ['test*']\n{settings}", **options)
        push_passing_commits(repository, 10)
        create_known_flake(repository)
        bot.wait_until_idle()
        assert "Quarantined" in bot.send_command(repository.issues[0], "owner", "/quarantine for 30d")
        return repository

    return create_quarantined_repository


def get_conclusion(bot, commit):
    bot.wait_until_idle()
    return commit.check_runs[-1].conclusion or "pending"


def assert_blocked(bot, pull_request, reason):
    """Assert that the check and the comment both block `pull_request` for `reason`, and say how to unblock it."""
    assert get_conclusion(bot, pull_request.head) == "failure"
    comment = bot.get_sticky_comment(pull_request)
    for text in (pull_request.head.check_runs[-1].output["summary"], comment):
        assert reason in text
        assert "a writer comments `/quarantine`" in text
    assert "a look" in comment


def assert_waived(bot, pull_request):
    assert get_conclusion(bot, pull_request.head) == "success"
    assert "**Next:** nothing" in bot.get_sticky_comment(pull_request)
    assert "a look" not in bot.get_sticky_comment(pull_request)


def is_listed_for_gate(bot, repository, pull_request):
    bot.wait_until_idle()
    gate_list = bot.run_query(
        lambda session: build_gate_list(
            session, session.get(Repository, repository.id), GateRequest(pull_request.number)
        )
    )
    return any(item.entry.is_overridden or not item.entry.objection for item in gate_list.quarantines)


def build_step_log(command, fixture_name):
    return f"##[group]Run {command}\n##[endgroup]\n{(OUTPUT_FIXTURES / fixture_name).read_text()}{EXIT_CODE_LINE}"


def build_parameter_log(count):
    return build_pytest_log(*[(f"{UPLOAD_TEST}[case{index}]", *TIMEOUT_FAILURE[1:]) for index in range(count)])


def test_edited_test_blocks_until_rerun_passes_which_carries_into_merge_group(bot, create_repository):
    repository = create_repository()
    pull_request = repository.open_pull_request(files=EDITS_TEST)
    assert not is_listed_for_gate(bot, repository, pull_request)
    run = pull_request.run_workflow(failed={"test": FLAKE_LOG})
    assert_blocked(bot, pull_request, "this change edits `tests/test_upload.py`")
    run.rerun_failed_jobs().finish_attempt()
    assert get_conclusion(bot, pull_request.head) == "success"
    group = pull_request.add_to_merge_queue()
    group_run = group.start_run(["test"])
    assert is_listed_for_gate(bot, repository, pull_request)
    group_run.finish_attempt(failed={"test": FLAKE_LOG})
    assert get_conclusion(bot, group) == "success"
    assert_waived(bot, pull_request)


def test_objection_blocks_merge_group(bot, create_repository):
    pull_request = create_repository().open_pull_request(files=EDITS_TEST)
    group = pull_request.add_to_merge_queue()
    group.run_workflow(failed={"test": FLAKE_LOG})
    assert get_conclusion(bot, group) == "failure"
    assert "when a writer comments `/quarantine`" in bot.get_sticky_comment(pull_request)


def test_override_holds_for_head_commit_and_its_merge_group_only(bot, create_repository):
    repository = create_repository(retrying=True)
    pull_request, other_pull = (repository.open_pull_request(files=EDITS_TEST) for _ in range(2))
    runs = [pull_request.start_run(["test", "docs"]), other_pull.run_workflow(failed={"test": FLAKE_LOG})]
    runs[0].finish_job("test", "failure", log=FLAKE_LOG)
    bot.wait_until_idle()
    runs[1].finish_attempt(failed={"test": FLAKE_LOG})  # The automatic retry of a known flake fails too.
    end_date = bot.get_sticky_comment(pull_request).partition("Quarantined until ")[2][:10]
    assert "Nothing was done" in bot.send_command(pull_request, "contributor", "/quarantine")
    assert f"until {end_date}" in bot.send_command(pull_request, "owner", "/quarantine")
    runs[0].finish_attempt()
    assert_waived(bot, pull_request)
    assert is_listed_for_gate(bot, repository, pull_request)
    assert_blocked(bot, other_pull, "this change edits")
    group = pull_request.add_to_merge_queue()
    runs.append(group.run_workflow(failed={"test": FLAKE_LOG}))
    assert get_conclusion(bot, group) == "success"
    assert [run.attempt for run in runs] == [1, 2, 1]
    pull_request.push_commit({"README.md": "changed"})
    pull_request.run_workflow(failed={"test": FLAKE_LOG})
    assert_blocked(bot, pull_request, "may be a regression")


@pytest.mark.parametrize(
    ("logs", "reason"),
    [
        (dict.fromkeys(MATRIX, FLAKE_LOG), "of its last"),
        ({"test": build_parameter_log(39)}, "too many test cases"),
    ],
    ids=["matrix", "parameters"],
)
def test_widespread_failure_blocks(bot, create_repository, logs, reason):
    pull_request = create_repository().open_pull_request()
    pull_request.run_workflow(failed=logs)
    assert_blocked(bot, pull_request, reason)


def test_gate_list_counts_asking_job_on_successive_commits(bot, create_repository):
    repository = create_repository()
    pull_request, listed = repository.open_pull_request(), []
    for index in range(3):
        pull_request.push_commit({"src/cart.py": str(index)})
        listed.append(is_listed_for_gate(bot, repository, pull_request))
        pull_request.run_workflow(failed={"test": FLAKE_LOG})
    assert listed == [True, True, False]
    assert_blocked(bot, pull_request, "failed 3 of its last 3 runs")


def test_gated_jobs_are_not_rerun_and_block_on_later_objection(bot, create_repository):
    repository = create_repository(retrying=True)
    for name in MATRIX[1:3]:
        repository.push_commit({"NOTES.md": name}).run_workflow(
            failed={name: FLAKE_LOG}
        ).rerun_failed_jobs().finish_attempt()
    single, parallel = repository.open_pull_request(), repository.open_pull_request()
    bot.wait_until_idle()
    runs = [
        single.run_workflow(passed={"test": GATED_LOG}),
        parallel.run_workflow(passed=dict.fromkeys(MATRIX[:3], GATED_LOG)),
    ]
    assert get_conclusion(bot, single.head) == "success"
    assert_blocked(bot, parallel, "failed 3 of its last 3 runs")
    bot.send_command(parallel, "owner", "/quarantine")
    assert get_conclusion(bot, parallel.head) == "success"
    assert [run.attempt for run in runs] == [1, 1]


def test_comment_reports_later_objection_to_gated_job_in_merge_group(bot, create_repository):
    repository = create_repository()
    unrelated, edited = repository.open_pull_request(), repository.open_pull_request(files=EDITS_TEST)
    groups = [pull_request.add_to_merge_queue() for pull_request in (unrelated, edited)]
    for group in groups:
        group.run_workflow(passed={"test": GATED_LOG})
    assert [get_conclusion(bot, group) for group in groups] == ["success", "failure"]
    assert bot.list_comments(unrelated) == []
    assert "but not waived here" in bot.get_sticky_comment(edited)


def test_failure_of_broken_base_is_waived_without_rerun_unless_more_parameters_fail(
    bot, create_repository, advance_clock
):
    repository = create_repository(retrying=True)
    for index in range(3):
        advance_clock(minutes=10)
        repository.push_commit({"NOTES.md": f"broken {index}"}).run_workflow(failed={"test": build_parameter_log(12)})
    advance_clock(minutes=10)
    same, worse = repository.open_pull_request(), repository.open_pull_request()
    bot.wait_until_idle()
    run = same.run_workflow(failed={"test": build_parameter_log(12)})
    worse.run_workflow(failed={"test": build_parameter_log(39)})
    assert_waived(bot, same)
    assert run.attempt == 1
    assert_blocked(bot, worse, "too many test cases")


def test_check_stays_successful_throughout_passing_confirmation(bot, create_repository):
    pull_request = create_repository(retrying=True).open_pull_request()
    run = pull_request.run_workflow(failed={"test": FLAKE_LOG}, passed=["test (other)"])
    assert_waived(bot, pull_request)
    assert run.running_job_names == ["test"]
    run.finish_attempt()
    assert get_conclusion(bot, pull_request.head) == "success"
    assert len(pull_request.head.check_runs) == 1  # A completed check run becomes pending only by being replaced.
    assert "All jobs passed" in bot.get_sticky_comment(pull_request)


def test_check_fails_when_confirmation_shows_regression(bot, create_repository):
    pull_request = create_repository(retrying=True).open_pull_request()
    run = pull_request.run_workflow(failed={"test": FLAKE_LOG})
    for attempt in (2, 3):
        assert_waived(bot, pull_request)
        assert run.attempt == attempt
        run.finish_attempt(failed={"test": FLAKE_LOG})
    assert_blocked(bot, pull_request, "failed 3 of its last 3 runs")
    assert (run.attempt, len(pull_request.head.check_runs)) == (3, 1)


def test_issue_is_told_of_regression_confirmed_after_merge(bot, create_repository):
    repository = create_repository(retrying=True)
    pull_request = repository.open_pull_request()
    run = pull_request.run_workflow(failed={"test": FLAKE_LOG})
    assert_waived(bot, pull_request)
    pull_request.merge_into_base()
    for _ in range(2):
        bot.wait_until_idle()
        run.finish_attempt(failed={"test": FLAKE_LOG})
    [notice] = [body for body in bot.list_comments(repository.issues[0]) if "was merged" in body]
    assert f"#{pull_request.number} was merged" in notice
    assert "3 of its last 3 runs" in notice


@pytest.mark.parametrize("settings", ["retry: {never: [test]}", "retry: {automatic: false}"])
def test_confirmation_follows_retry_settings(bot, create_repository, settings):
    pull_request = create_repository(settings, retrying=True).open_pull_request()
    run = pull_request.run_workflow(failed={"test": FLAKE_LOG})
    assert_waived(bot, pull_request)
    assert run.attempt == 1


def test_comment_says_why_check_fails_although_failure_is_waived(bot, create_repository):
    pull_request = create_repository().open_pull_request()
    run = pull_request.start_run(["test", "test (dependent)"])
    run.finish_job("test (dependent)", "skipped")
    run.finish_attempt(failed={"test": FLAKE_LOG})
    assert get_conclusion(bot, pull_request.head) == "failure"
    assert "**Skipped** in a run that did not pass" in bot.get_sticky_comment(pull_request)
    assert "**Next:** nothing" not in bot.get_sticky_comment(pull_request)


def test_real_runner_log_is_waived_while_regression_beside_it_blocks(bot, repository_factory):
    flake_log = build_step_log("pytest -n 2", "pytest/xdist.log")
    regression_log = build_step_log("go test ./...", "go/plain.log")
    repository = repository_factory("required-checks: ['test*']")
    push_passing_commits(repository, 10)
    reporter = repository.open_pull_request(author="maintainer")
    reporter.run_workflow(failed={"test": flake_log}).rerun_failed_jobs().finish_attempt()
    assert "Quarantined" in bot.send_command(reporter, "owner", "/quarantine all")
    unrelated, broken = repository.open_pull_request(), repository.open_pull_request()
    unrelated.run_workflow(failed={"test": flake_log}, passed=["test (go)"])
    broken.run_workflow(failed={"test": flake_log, "test (go)": regression_log})
    assert_waived(bot, unrelated)
    assert get_conclusion(bot, broken.head) == "failure"
    assert "a look" in bot.get_sticky_comment(broken)
    group = unrelated.add_to_merge_queue()
    group.run_workflow(failed={"test": flake_log}, passed=["test (go)"])
    assert get_conclusion(bot, group) == "success"


def test_new_line_blocks_until_a_rerun_passes(bot, create_repository):
    repository = create_repository()
    log = FLAKE_LOG.replace(".py:12:", ".py:31:")
    first = repository.open_pull_request(files={"README.md": "1"})
    run = first.run_workflow(failed={"test": log})
    assert_blocked(bot, first, "fails at a line, or with a further error, that the flake has not shown")
    run.rerun_failed_jobs().finish_attempt()
    assert get_conclusion(bot, first.head) == "success"

    second = repository.open_pull_request(files={"README.md": "2"})
    second.run_workflow(failed={"test": log})
    assert_waived(bot, second)


def test_new_line_is_retried(bot, create_repository):
    pull_request = create_repository(retrying=True).open_pull_request(files={"README.md": "1"})
    run = pull_request.run_workflow(failed={"test": FLAKE_LOG.replace(".py:12:", ".py:31:")})
    assert (get_conclusion(bot, pull_request.head), run.attempt) == ("pending", 2)


def test_line_that_a_merged_change_moved_is_waived(bot, create_repository):
    repository = create_repository()
    edit = repository.open_pull_request(files=EDITS_TEST)
    edit.run_workflow(passed=["test"])
    assert get_conclusion(bot, edit.head) == "success"
    edit.merge_into_base()

    pull_request = repository.open_pull_request(files={"README.md": "1"})
    pull_request.run_workflow(failed={"test": FLAKE_LOG.replace(".py:12:", ".py:31:")})
    assert_waived(bot, pull_request)

"""The activity page explains what the bot did, and why it did nothing."""

from datetime import timedelta

import pytest
import requests
from sqlalchemy import delete, update

from bot import clock
from bot.db.models.tasks import Task
from bot.tasks.queue import pause_installation
from tests.support.dashboard import extract_page_text
from tests.support.issues import advance_clock_and_wait, build_unique_timeout, push_flaky_commit
from tests.support.samples import (
    ASSERTION_FAILURE,
    LINT_LOG,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)


@pytest.fixture
def fetch_page(bot, github, runtime):
    def fetch_text(repository, path="/activity", *, wait=True, **query):
        if wait:
            bot.wait_until_idle()
        headers = {"Authorization": f"Bearer {github.create_personal_token('owner')}"}
        return extract_page_text(
            requests.get(f"{runtime.settings.public_url}/{repository.full_name}{path}", query, headers=headers)
        )

    return fetch_text


@pytest.fixture
def fetch_json(bot, github, runtime):
    def fetch_json(repository, path="/activity", **query):
        bot.wait_until_idle()
        headers = {"Authorization": f"Bearer {github.create_personal_token('owner')}"}
        url = f"{runtime.settings.public_url}/api/repos/{repository.full_name}{path}"
        return requests.get(url, query, headers=headers).json()

    return fetch_json


def assert_contains(text, *parts):
    assert [part for part in parts if part not in text] == [], text


def test_retried_flake_keeps_its_reason(bot, fetch_page, repository_factory):
    repository = repository_factory(retrying=True)
    push_passing_commits(repository, 20)
    create_known_flake(repository)
    bot.wait_until_idle()
    pull = repository.open_pull_request()
    run = pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}, passed=["lint"])
    bot.wait_until_idle()
    run.finish_attempt()
    text = fetch_page(repository, pull=pull.number)
    assert_contains(
        text,
        UPLOAD_TEST,
        "Flaky",
        "Passed later",
        "The same error occurred in 1 of",
        "flakebot chose one after attempt 1",
    )
    assert_contains(text, "flakebot's comment was last written", "1 job passed or skipped", "Nothing is waiting")
    assert "No automatic re-run" not in text
    assert_contains(
        fetch_page(repository, ""),
        UPLOAD_TEST,
        "@acme/storage",
        f"Issue #{repository.issues[0].number}",
        "0 wrong of 1",
    )


def test_real_failure_is_found_by_number_commit_or_link(fetch_page, repository_factory):
    repository = repository_factory(retrying=True)
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    sha, link = pull.head.sha, f"{repository.html_url}/pull/{pull.number}"
    for query in (
        {"commit": sha[:7].upper()},
        {"q": f" #{pull.number}"},
        {"q": f"{link}/files"},
        {"q": f"{link}/commits/{sha}"},
    ):
        assert_contains(
            fetch_page(repository, **query),
            TOTAL_TEST,
            "Not seen outside this change",
            "No automatic re-run.",
        )


def test_missing_comment_is_explained(fetch_page, repository_factory):
    repository = repository_factory("ignore-checks: [docs]")
    pull = repository.open_pull_request()
    assert_contains(fetch_page(repository, pull=pull.number), "No CI has reported on it.")
    pull.run_workflow(failed={"lint": LINT_LOG, "docs": build_pytest_log(ASSERTION_FAILURE)})
    assert_contains(
        fetch_page(repository, pull=pull.number),
        "None. No test has failed",
        "The settings ignore it.",
        "Automatic retry was off",
    )
    assert_contains(fetch_page(repository, pull=999), "knows nothing of it")
    assert_contains(fetch_page(repository, commit="0" * 40), "knows nothing of it")


def test_dry_run_shows_verdicts_and_commands(fetch_page, repository_factory):
    repository = repository_factory("dry-run: true")
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    pull.add_comment("owner", "/retry")
    assert_contains(
        fetch_page(repository, pull=pull.number), "Dry run.", "Not seen outside this change", "owner gave /retry"
    )


def test_base_branch_failure_is_classified_on_demand(fetch_page, repository):
    commit = repository.push_commit({"NOTES.md": "1"})
    commit.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert_contains(
        fetch_page(repository, commit=commit.sha), "this commit belongs to none", TOTAL_TEST, "Classified just now"
    )


def test_dead_lettered_task_shows_only_error_type(bot, fetch_page, repository, runtime):
    pull, other = repository.open_pull_request(), repository.open_pull_request()
    bot.wait_until_idle()
    with runtime.session_factory.begin() as session:
        task = update(Task).filter_by(task_type="pull", task_key=f"{repository.id}/{pull.number}")
        session.execute(task.values(error="Unreachable: intranet.example is down"))
        pause_installation(session, repository.installation.id, clock.now() + timedelta(minutes=30, seconds=20))
    for text in (fetch_page(repository, wait=False), fetch_page(repository, wait=False, pull=pull.number)):
        assert_contains(text, "Updating comments: given up after failing many times (Unreachable)", "Rate limited.")
        assert "intranet" not in text
    assert_contains(fetch_page(repository, wait=False, pull=other.number), "Nothing is waiting")
    with runtime.session_factory.begin() as session:
        session.execute(delete(Task))


def test_real_failure_comes_before_many_flakes(bot, fetch_page, fetch_json, repository):
    flakes = [build_unique_timeout(name) for name in "abcdef"]
    push_passing_commits(repository, 10)
    for flake in flakes:
        push_flaky_commit(repository, flake)
    bot.wait_until_idle()
    pull = repository.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(*flakes, ASSERTION_FAILURE)})
    body = fetch_json(repository, pull=pull.number)
    [job] = body["runs"]["items"][0]["jobs"]
    for failures in (body["failures"], job["failures"]):
        assert (failures[0]["test"], failures[0]["verdict"], len(failures)) == (TOTAL_TEST, "new", 7)
    assert all(failure["verdict"] == "flaky" and failure["reason"] for failure in body["failures"][1:])
    issue_numbers = {issue.title.removeprefix("[FLAKY] "): issue.number for issue in repository.issues}
    assert {failure["test"]: failure["issue"] for failure in body["failures"] if failure["issue"]} == issue_numbers
    assert issue_numbers
    assert f"**Next:** {body['next_step']}" in bot.get_sticky_comment(pull)
    text = fetch_page(repository, pull=pull.number)
    assert text.index(TOTAL_TEST) < min(text.index(flake[0]) for flake in flakes)


@pytest.mark.parametrize(
    ("is_dry_run", "check_texts"), [(False, ("failed.", "passed.")), (True, ("would fail.", "would pass."))]
)
def test_summary_has_verdict_next_step_and_check_conclusion(
    bot, fetch_page, fetch_json, repository_factory, is_dry_run, check_texts
):
    repository = repository_factory(f"required-checks: [test]\ndry-run: {is_dry_run}\nretry: {{automatic: false}}")
    push_passing_commits(repository, 10)
    create_known_flake(repository)
    bot.wait_until_idle()
    pull = repository.open_pull_request()
    assert fetch_json(repository, pull=pull.number)["action"] == "wait"
    run = pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    body, text = fetch_json(repository, pull=pull.number), fetch_page(repository, pull=pull.number)
    assert (body["commit"], body["action"], body["check_conclusion"]) == (pull.head.sha, "retry", "failure")
    assert_contains(text, "Nothing points to this change", "/retry", f"{pull.head.sha[:7]} {check_texts[0]}")
    assert "nothing has failed" not in text
    run.rerun_failed_jobs().finish_attempt()
    body = fetch_json(repository, pull=pull.number)
    assert (body["action"], body["failures"], body["check_conclusion"]) == ("none", [], "success")
    assert_contains(fetch_page(repository, pull=pull.number), f"{pull.head.sha[:7]} {check_texts[1]}")


def test_only_attempted_comment_is_reported_as_refused(bot, fetch_page, repository_factory, advance_clock):
    repository = repository_factory(install=False)
    old_pull = repository.open_pull_request()
    old_pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}).rerun_failed_jobs().finish_attempt()
    advance_clock(hours=1)
    repository.install_app()
    text = fetch_page(repository, pull=old_pull.number)
    assert UPLOAD_TEST in text and "refused" not in text
    locked_pull = repository.open_pull_request()
    locked_pull.lock_conversation()
    locked_pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    assert "GitHub refused it" in fetch_page(repository, pull=locked_pull.number)


def test_runs_just_before_installation_are_imported_silently(bot, fetch_json, repository_factory, advance_clock):
    repository = repository_factory(install=False)
    pull = repository.open_pull_request(author="maintainer")
    pull.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}).rerun_failed_jobs().finish_attempt()
    advance_clock(minutes=3)
    repository.install_app()
    advance_clock_and_wait(bot, advance_clock, seconds=30)
    overview = fetch_json(repository, "")
    assert [(flake["test"], flake["pulls"]) for flake in overview["costliest"]] == [(UPLOAD_TEST, 1)]
    assert (overview["red_runs"]["pulls"], bot.list_comments(pull)) == (1, [])


@pytest.mark.parametrize("is_imported", [True, False])
def test_owner_filter_follows_codeowners_without_issue(bot, fetch_json, repository_factory, advance_clock, is_imported):
    files = {".github/CODEOWNERS": "/tests/ @acme/storage"}
    repository = repository_factory("dry-run: true", files=files, install=not is_imported)
    create_known_flake(repository)
    if is_imported:
        advance_clock(hours=1)
        repository.install_app()

    def count_flakes(owner):
        return fetch_json(repository, "/flakes", owner=owner)["flakes"]["total"]

    assert (count_flakes("@acme/storage"), count_flakes("nobody"), repository.issues) == (1, 0, [])
    repository.push_commit({".github/CODEOWNERS": "/tests/ @acme/uploads"})
    assert (count_flakes("@acme/storage"), count_flakes("@acme/uploads")) == (0, 1)

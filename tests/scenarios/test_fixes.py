"""A pull request that claims to fix a flake, and the issue after the merge."""

import pytest

from bot.domain.stress import StressFailure, StressResult, StressSummary
from config.repository.settings import SETTINGS_PATH
from tests.support.issues import add_pass_streak, advance_clock_and_wait, push_flaky_commit
from tests.support.samples import TIMEOUT_FAILURE, UPLOAD_TEST, build_pytest_log, push_passing_commits
from tests.support.stress import build_stress_log

TEST_PATH = "tests/test_upload.py"
TEST_SOURCE = "def test_resume():\n    upload()\n"
FIXED_FILES = {TEST_PATH: TEST_SOURCE + "    wait()\n"}
SKIPPED_FILES = {TEST_PATH: "@pytest.mark.skip\n" + TEST_SOURCE}
RENAMED_FILES = {TEST_PATH: TEST_SOURCE.replace("resume", "continue")}
REQUIRED_PASS_COUNT = 23  # after one failure in two runs


@pytest.fixture
def repository(repository_factory):
    return repository_factory(files={TEST_PATH: TEST_SOURCE})


@pytest.fixture
def issue(bot, repository, advance_clock):
    push_passing_commits(repository, 1)
    run = repository.push_commit({"NOTES.md": "text"}).run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    advance_clock_and_wait(bot, advance_clock, minutes=1)
    run.rerun_failed_jobs().finish_attempt()
    bot.wait_until_idle()
    return repository.issues[0]


@pytest.fixture
def open_fix(repository, issue):
    return lambda files=FIXED_FILES: repository.open_pull_request(
        author="maintainer", files=files, body=f"Fixes #{issue.number}"
    )


@pytest.fixture
def merge_fix(bot, issue, open_fix, advance_clock):
    def merge_pull_request(files=FIXED_FILES):
        advance_clock(hours=1)
        pull_request = open_fix(files)
        pull_request.merge_into_base()
        bot.wait_until_idle()
        issue.close_issue()
        advance_clock_and_wait(bot, advance_clock, hours=1)
        return pull_request

    return merge_pull_request


def test_one_pass_is_reported_as_no_proof(bot, issue, open_fix):
    assert "flakebot stress --fail-fast --runs 12 -- pytest tests/test_upload.py::test_resume" in issue.body
    pull_request = open_fix()
    assert bot.list_comments(pull_request) == []
    pull_request.run_workflow(passed=["test", "lint"])
    comment = bot.get_sticky_comment(pull_request)
    assert "is not proven**: 1 pass; the unfixed flake would do that 50% of the time" in comment
    assert f"flakebot stress --baseline origin/main --runs 24 -- pytest {UPLOAD_TEST}" in comment


def test_reference_to_an_ordinary_issue_gets_no_comment(bot, repository):
    issue = repository.open_issue("owner", "Add a currency")
    pull_request = repository.open_pull_request(author="maintainer", files=FIXED_FILES, body=f"Fixes #{issue.number}")
    pull_request.run_workflow()
    assert bot.list_comments(pull_request) == []


def test_stress_step_catches_a_false_fix_and_verifies_a_real_one(bot, issue, open_fix):
    pull_request, body = open_fix(), issue.body
    failures = (StressFailure(UPLOAD_TEST, "TimeoutError", "upload not done", None, 3),)
    log = build_stress_log(StressSummary(StressResult.FLAKY, 100, 3, failures=failures, issues=(issue.number,)))
    pull_request.run_workflow(failed={"stress": log})
    comment = bot.get_sticky_comment(pull_request)
    assert f"**This does not fix #{issue.number}**" in comment
    assert "3 of 100 runs failed" in comment
    pull_request.push_commit({"src/upload.py": "fixed"})
    log = build_stress_log(StressSummary(StressResult.STABLE, 100, issues=(issue.number,)))
    pull_request.run_workflow(passed={"stress": log})
    assert f"The runs support the fix of #{issue.number}**: 100 passes" in bot.get_sticky_comment(pull_request)
    assert (issue.state, issue.body) == ("open", body)


def test_recurrence_refutes_the_fix_although_the_rerun_passes(bot, issue, open_fix):
    pull_request = open_fix({"src/upload.py": "fixed"})
    pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)}).rerun_failed_jobs().finish_attempt()
    comment = bot.get_sticky_comment(pull_request)
    assert f"**This does not fix #{issue.number}**" in comment
    assert "All jobs passed" not in comment


@pytest.mark.parametrize(
    ("files", "skipped_test_count", "expected"),
    [(SKIPPED_FILES, 0, "skips the test"), (RENAMED_FILES, 0, "renames or deletes"), (FIXED_FILES, 1, "is not proven")],
)
def test_stress_passes_without_the_test_are_no_proof(bot, issue, open_fix, files, skipped_test_count, expected):
    pull_request = open_fix(files)
    summary = StressSummary(StressResult.STABLE, 100, skipped_test_count=skipped_test_count, issues=(issue.number,))
    pull_request.run_workflow(passed={"stress": build_stress_log(summary)})
    comment = bot.get_sticky_comment(pull_request)
    assert expected in comment
    assert "support the fix" not in comment


def test_progress_is_shown_and_the_fix_is_confirmed_once(bot, repository, issue, merge_fix, advance_clock):
    fix = merge_fix()
    assert f"**The fix in #{fix.number} is not confirmed yet**: 0 of the {REQUIRED_PASS_COUNT} passes" in issue.body
    add_pass_streak(bot, repository, advance_clock, run_count=REQUIRED_PASS_COUNT, days=1)
    assert f"{REQUIRED_PASS_COUNT} of the {REQUIRED_PASS_COUNT} passes" in issue.body
    assert issue.comments == []
    for _ in range(2):
        advance_clock_and_wait(bot, advance_clock, days=3)
        [comment] = bot.list_comments(issue)
        assert all(f"**The fix in #{fix.number} is confirmed**" in text for text in (comment, issue.body))


def test_recurrence_reopens_the_issue_and_links_the_fix(bot, repository, issue, merge_fix):
    fix = merge_fix()
    push_flaky_commit(repository)
    [comment] = bot.list_comments(issue)
    assert issue.state == "open"
    assert f"That includes #{fix.number}, so that fix was not enough" in comment
    assert "confirmed" not in issue.body


@pytest.mark.parametrize("is_fork", [False, True])
def test_next_author_is_not_blamed_for_a_failed_fix(bot, repository, issue, merge_fix, is_fork):
    merge_fix()
    push_passing_commits(repository, 1)
    pull_request = repository.open_pull_request(author="maintainer", fork=is_fork, files={"docs/faq.md": "text"})
    run = pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    comment = bot.get_sticky_comment(pull_request)
    assert f"#{issue.number}" in comment
    assert "/retry" in comment
    assert "fix it and push" not in comment
    run.rerun_failed_jobs().finish_attempt()
    assert "new flake" not in bot.get_sticky_comment(pull_request)
    assert issue.state == ("closed" if is_fork else "open")


def test_flake_that_survived_its_fix_is_retried(bot, repository, issue, merge_fix):
    merge_fix()
    repository.push_commit({SETTINGS_PATH: "retry: {automatic: true}"})
    push_passing_commits(repository, 3)
    bot.wait_until_idle()
    pull_request = repository.open_pull_request(fork=True, files={"docs/faq.md": "text"})
    run = pull_request.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    bot.wait_until_idle()
    assert run.attempt == 2


def test_merged_skip_is_never_confirmed(bot, repository, issue, merge_fix, advance_clock):
    merge_fix(SKIPPED_FILES)
    add_pass_streak(bot, repository, advance_clock, run_count=REQUIRED_PASS_COUNT, days=4)
    [comment] = bot.list_comments(issue)
    assert all(f"not confirmed**: `{UPLOAD_TEST}` is now skipped" in text for text in (comment, issue.body))


@pytest.mark.parametrize(
    ("files", "log", "expected"),
    [
        (SKIPPED_FILES, "", "is now skipped or deselected"),
        (RENAMED_FILES, "=== 40 passed in 3.21s ===", "it was renamed or deleted"),
        ({"pytest.ini": "-k 'not resume'"}, "=== 41 passed, 1 deselected in 3.21s ===", "now skips more tests"),
    ],
)
def test_issue_stays_open_if_its_test_does_not_run(bot, repository, issue, advance_clock, files, log, expected):
    add_pass_streak(bot, repository, advance_clock, run_count=REQUIRED_PASS_COUNT, days=1)
    repository.push_commit(files).run_workflow(passed={"test": log})
    advance_clock_and_wait(bot, advance_clock, days=3)
    [comment] = bot.list_comments(issue)
    assert "**Not closing**" in comment
    assert expected in comment
    # The passes without the test do not count once it runs again.
    repository.push_commit({TEST_PATH: TEST_SOURCE}).run_workflow(passed={"test": "=== 40 passed in 3.21s ==="})
    advance_clock_and_wait(bot, advance_clock, days=4)
    assert (issue.state, len(issue.comments)) == ("open", 1)


def test_issue_closes_if_the_log_shows_its_test_passing(bot, repository, issue, advance_clock):
    add_pass_streak(bot, repository, advance_clock, run_count=REQUIRED_PASS_COUNT, days=1)
    log = f"{UPLOAD_TEST} PASSED\n=== 35 passed, 5 skipped in 3.21s ==="
    repository.push_commit(FIXED_FILES).run_workflow(passed={"test": log})
    advance_clock_and_wait(bot, advance_clock, days=3)
    advance_clock_and_wait(bot, advance_clock, days=4)
    assert (issue.state, len(issue.comments)) == ("closed", 1)

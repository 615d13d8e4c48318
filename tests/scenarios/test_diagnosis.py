import re

from markdown_it import MarkdownIt

from tests.support.issues import advance_clock_and_wait, push_flaky_commit, render_current_issue_block
from tests.support.samples import UPLOAD_TEST, build_pytest_log, push_passing_commits


def push_flaky_commits(bot, repository, advance_clock, commit_count):
    for _ in range(commit_count):
        push_flaky_commit(repository)
    advance_clock_and_wait(bot, advance_clock, hours=1)  # Edits to an issue are throttled.


def test_onset_lists_commits_that_change_test_and_mentions_no_author(bot, repository, advance_clock):
    repository.push_commit({"tests/test_upload.py": "old"}, message="Add the upload test").run_workflow()
    push_passing_commits(repository, 25)
    bot.wait_until_idle()
    advance_clock(days=1)
    suspect = repository.push_commit(
        {"tests/test_upload.py": "new"}, author="contributor", message="Wait less, as @visitor asked"
    )
    repository.push_commit({"src/cart.py": "new"}, message="Round totals")
    push_flaky_commits(bot, repository, advance_clock, commit_count=3)
    [issue] = repository.issues
    assert "3 of 6 runs, up from 0 of 26 runs" in issue.body
    assert f"/commit/{suspect.sha}) `Wait less, as @visitor asked`" in issue.body
    assert not any(text in issue.body for text in ("contributor", "Round totals", "Add the upload test"))

    push_flaky_commits(bot, repository, advance_clock, commit_count=1)
    assert "4 of 8 runs" in issue.body
    assert sum(request.path.endswith("/commits") for request in repository.requests) == 1


def build_violation_log(relative, test="rates", seed=""):
    error = "AssertionError: Not equal to tolerance rtol=0.001, atol=0"
    log = build_pytest_log((f"tests/test_cart.py::test_{test}", "assert_allclose(got, want, rtol=1e-3)", error))
    differences = f"E       Max absolute difference: 0.004\nE       Max relative difference: {relative}"
    return log.replace(f"E       {error}", f"E       {error}\n{differences}").replace("collected", f"{seed}\ncollected")


def test_issue_contains_full_diagnosis(bot, repository, advance_clock):
    repository.open_issue("Flaky: test_bands", f"```\n{build_violation_log(0.002, 'bands')}```").close_issue()
    repository.open_issue("Flaky: test_zones", f"```\n{build_violation_log(0.9, 'zones')}```")
    others, pull = ["test (linux)", "test (macos)"], repository.open_pull_request(author="maintainer")
    bot.wait_until_idle()
    for number, code in enumerate([*(repository.push_commit({"NOTES.md": str(n)}) for n in range(5)), pull]):
        log = build_violation_log(0.0011 + number / 10_000, seed=f"Using --randomly-seed={number}")
        code.run_workflow(failed={"test (aarch64)": log}, passed=others).rerun_failed_jobs().finish_attempt()
        push_passing_commits(repository, 1, jobs=others)
        advance_clock_and_wait(bot, advance_clock, minutes=20)
    advance_clock_and_wait(bot, advance_clock, days=1)
    for expected_text in (
        "failed **6 of 12 runs**",
        "**Likely cause:** a tight tolerance",
        "1.60 times the tolerance, the worst of 6. `rtol=0.003` would have covered them all, with a margin of 1.9×",
        "only on `ci.yml / test (aarch64)`: 6 of 12 runs, against 0 of 24 runs",
        "**Similar:** #1 (closed).",
        "1 pull request hit",
        "pytest tests/test_cart.py::test_rates --randomly-seed=5",
        f"| #{pull.number} | [`test (aarch64)`]({repository.html_url}/actions/runs/",
    ):
        assert expected_text in repository.issues[-1].body


def test_advice_covers_violation_pasted_by_user(bot, repository):
    issue = repository.open_issue("Flaky: test_rates", f"```\n{build_violation_log(0.0025)}```")
    bot.wait_until_idle()
    repository.push_commit({"NOTES.md": "1"}).run_workflow(failed={"test": build_violation_log(0.0011)})
    assert "2.50 times the tolerance, the worst of 2. `rtol=0.004`" in bot.get_sticky_comment(issue)


def test_large_violation_that_rarely_passes_is_reported_as_broken(bot, repository, advance_clock):
    bot.wait_until_idle()
    run = repository.push_commit({"NOTES.md": "1"}).run_workflow(failed={"test": build_violation_log(62.764)})
    for _ in range(9):
        run.rerun_failed_jobs().finish_attempt(failed={"test": build_violation_log(62.764)})
    run.rerun_failed_jobs().finish_attempt()
    advance_clock_and_wait(bot, advance_clock, days=1)
    [issue] = repository.issues
    assert all(words in issue.body for words in ("retrying will not help", "62,764 times", "too far off"))
    assert "would have covered" not in issue.body


def test_hostile_name_and_log_mention_nobody_and_forge_no_marker(bot, repository_factory):
    words = "@visitor #1 `</details> <!-- flakebot:end --> ```"
    repository = repository_factory(files={".github/CODEOWNERS": ""})
    bot.wait_until_idle()
    for _ in range(2):
        push_flaky_commit(repository, (f"{UPLOAD_TEST}[{words}]", words, f"ValueError: {words} {'long ' * 20_000}"))
        bot.wait_until_idle()
    [issue] = repository.issues
    assert (issue.body, issue.body.count("<!--")) == (render_current_issue_block(bot, issue), 2)
    assert "@visitor" not in issue.title + re.sub(r"(?s)<code.*?</code>", "", MarkdownIt().render(issue.body))

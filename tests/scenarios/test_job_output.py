"""Job output other than a failed log: report artifacts, annotations, and retries within a passed job."""

from tests.support.samples import (
    ASSERTION_FAILURE,
    EXIT_CODE_LINE,
    TIMEOUT_FAILURE,
    TOTAL_TEST,
    UPLOAD_TEST,
    build_pytest_log,
    create_known_flake,
    push_passing_commits,
)

REPORT = """<testsuite name="shop"><testcase classname="tests.test_cart" name="test_total">
<failure message="AssertionError: assert 90 == 100"/></testcase></testsuite>"""
IN_JOB_RETRY_LOG = """\
[INFO] Running com.acme.UploadTest
[ERROR] com.acme.UploadTest.resumes -- Time elapsed: 5.01 s <<< FAILURE!
java.lang.AssertionError: upload not done after 5s
\tat com.acme.UploadTest.resumes(UploadTest.java:31)

[INFO] Results:
[WARNING] Flakes:
[WARNING] com.acme.UploadTest.resumes
[ERROR]   Run 1: UploadTest.resumes:31 upload not done after 5s
[INFO]   Run 2: PASS
[INFO]
[WARNING] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0, Flakes: 1
[INFO] BUILD SUCCESS
"""


def test_report_supplies_failures_that_the_log_lacks(bot, repository):
    pull = repository.open_pull_request()
    run = pull.start_run(["test", "lint"])
    run.finish_job("lint")
    run.upload_artifact("test-results", {"junit.xml": REPORT})
    run.finish_attempt(failed={"test": EXIT_CODE_LINE})
    assert "test_total" in bot.get_sticky_comment(pull)


def test_report_applies_only_to_the_job_that_uploaded_it(bot, repository):
    pull = repository.open_pull_request()
    run = pull.start_run(["test", "other"])
    run.upload_artifact("junit", {"junit.xml": REPORT})
    uploaded = "Artifact junit has been successfully uploaded! Final size is 200 bytes.\n"
    run.finish_attempt(failed={"test": build_pytest_log(ASSERTION_FAILURE) + uploaded, "other": EXIT_CODE_LINE})
    [line] = [line for line in bot.get_sticky_comment(pull).splitlines() if "test_total" in line]
    assert TOTAL_TEST in line
    assert "other" not in line


def test_timeout_blocks_but_fail_fast_cancellation_does_not(bot, repository):
    create_known_flake(repository)
    reports = []
    for outcome in ("timeout", "fail-fast"):
        pull = repository.open_pull_request()
        run = pull.start_run(["test", "slow"])
        run.finish_job("slow", outcome)
        run.finish_attempt(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
        reports.append(bot.get_sticky_comment(pull))
    assert "needs a look" in reports[0]
    assert "maximum execution time" in reports[0]
    assert "needs a look" not in reports[1]
    assert "Did not run to the end" in reports[1]


def test_a_lost_runner_is_infrastructure(bot, repository):
    pull = repository.open_pull_request()
    run = pull.start_run()
    run.finish_job("test", "runner-lost", log=None)
    run.finish_attempt()
    assert "1 infrastructure error" in bot.get_sticky_comment(pull)


def test_passed_base_runs_are_sampled_for_in_job_retries(bot, repository, advance_clock):
    push_passing_commits(repository, 10)
    bot.wait_until_idle()
    advance_clock(hours=4)
    repository.push_commit({"a": "b"}).run_workflow(passed={"test": IN_JOB_RETRY_LOG})
    bot.wait_until_idle()
    assert [issue.title for issue in repository.issues] == ["[FLAKY] com.acme.UploadTest.resumes"]
    assert sum(request.path.endswith("/logs") for request in repository.requests) == 2


def test_custom_patterns(bot, repository_factory):
    repository = repository_factory("""
        patterns:
          - {name: slow uploads, kind: flaky, match: 'upload not done after \\d', example: upload not done after 5s}
          - {name: licence server, kind: infrastructure, match: no licence seats, example: no licence seats left}
    """)
    push_passing_commits(repository, 5)
    flaky, offline = repository.open_pull_request(), repository.open_pull_request()
    flaky.run_workflow(failed={"test": build_pytest_log(TIMEOUT_FAILURE)})
    offline.run_workflow(failed={"test": f"simulator: no licence seats left\n{EXIT_CODE_LINE}"})
    repository.push_commit({"a": "b"}).run_workflow(
        failed={"other": f"simulator: no licence seats left\n{EXIT_CODE_LINE}"}
    )
    assert all(part in bot.get_sticky_comment(flaky) for part in ("1 known flake", UPLOAD_TEST))
    assert "Nothing points to this change" in bot.get_sticky_comment(offline)


def test_pattern_that_misses_its_example_or_matches_anything_is_invalid(bot, repository):
    patterns = """patterns:
      - {name: a, kind: flaky, match: boom, example: bang}
      - {name: b, kind: flaky, match: '.*', example: x}"""
    report = bot.get_sticky_comment(repository.open_pull_request(files={".github/flakebot.yml": patterns}))
    assert all(part in report for part in ("Line 2", "Paste a line", "Line 3", "more specific"))

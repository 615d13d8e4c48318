from bot.history.retry_advice import RetryAdvisor
from bot.messages.verdicts import render_verdict_reason
from tests.support.samples import ASSERTION_FAILURE, KEY_ERROR_FAILURE, TIMEOUT_FAILURE, build_pytest_log

FLAKY = "flaky known_flake"
MASS_FAILURES = [(f"tests/test_cart.py::test_line_{n}", "assert fits()", "KeyError: 'line'") for n in range(11)]


def test_known_flake_is_excused_with_statistics_that_exclude_this_change(history):
    history.add_known_flake()
    job = history.add_pull_request_job(TIMEOUT_FAILURE, fork=True)
    assert history.classifier.is_job_unrelated(job, None)
    assert render_verdict_reason(history.classify_job(job)) == (
        "The same error occurred in 1 of 62 other runs in 30 days (0.29% to 8.6%), and passed on a re-run 1 time."
    )
    advice = RetryAdvisor(history.session, history.classifier, history.now).advise_retry(job, None)
    assert 0.95 < advice.pass_probability < 0.98


def test_another_error_in_a_flaky_test_is_new(history):
    history.add_known_flake()
    assert history.get_verdict_summary(history.add_pull_request_job(KEY_ERROR_FAILURE)) == "new never_seen"


def test_evidence_expires(history):
    history.add_known_flake()
    history.advance_clock(days=91)
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == "new never_seen"


def test_rare_flake_uses_occurrences_up_to_90_days_old(history):
    history.add_known_flake()
    history.advance_clock(days=60)
    job = history.add_pull_request_job(TIMEOUT_FAILURE)
    assert history.get_verdict_summary(job) == FLAKY
    assert "1 of 62 other runs in 90 days" in render_verdict_reason(history.classify_job(job))


def test_frequent_failure_ignores_occurrences_over_30_days_old(history):
    history.add_known_flake()
    history.advance_clock(days=60)
    jobs = [history.add_pull_request_job(TIMEOUT_FAILURE) for _ in range(5)]
    assert (history.get_verdict_summary(jobs[-1]), history.classify_job(jobs[-1]).day_count) == ("new never_passed", 30)


def test_job_is_excused_only_if_its_result_is_complete_and_unrelated(history):
    history.add_known_flake()
    assert not history.classifier.is_job_unrelated(
        history.add_pull_request_job(TIMEOUT_FAILURE, ASSERTION_FAILURE), None
    )
    assert not history.classifier.is_job_unrelated(
        history.add_pull_request_job(log=build_pytest_log(TIMEOUT_FAILURE).replace("1 failed", "2 failed")), None
    )
    assert not history.classifier.is_job_unrelated(
        history.add_pull_request_job(TIMEOUT_FAILURE, conclusion="timed_out"), None
    )
    assert not history.classifier.is_job_unrelated(history.add_pull_request_job(conclusion="failure"), None)


def test_flake_that_repeats_is_new(history):
    history.add_known_flake()
    assert (
        history.get_verdict_summary(history.add_rerun(history.add_pull_request_job(TIMEOUT_FAILURE), TIMEOUT_FAILURE))
        == "new repeats"
    )


def test_flake_that_fails_across_a_matrix_is_new(history):
    history.add_known_flake()
    assert (
        history.get_verdict_summary(
            history.add_sibling_job(history.add_pull_request_job(TIMEOUT_FAILURE), TIMEOUT_FAILURE, job="windows")
        )
        == "new repeats"
    )


def test_earlier_passing_commits_do_not_hide_repeats(history):
    history.add_known_flake()
    for _ in range(20):
        history.add_pull_request_job(number=7)
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, number=7)) == FLAKY
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, number=7)) == "new repeats"


def test_frequent_flake_may_fail_twice_but_not_three_times(history):
    for _ in range(5):
        history.add_rerun(history.add_push_job(TIMEOUT_FAILURE))
        history.add_passing_pushes(1)
    second = history.add_rerun(history.add_pull_request_job(TIMEOUT_FAILURE), TIMEOUT_FAILURE)
    assert history.get_verdict_summary(second) == FLAKY
    assert history.get_verdict_summary(history.add_rerun(second, TIMEOUT_FAILURE)) == "new repeats"


def test_editing_the_test_blocks_until_the_commit_has_passed(history):
    history.add_known_flake()
    assert (
        history.get_verdict_summary(
            history.add_pull_request_job(TIMEOUT_FAILURE, files=["src/cart.py", "other/test_upload.py"])
        )
        == FLAKY
    )
    job = history.add_pull_request_job(TIMEOUT_FAILURE, files=["tests/test_upload.py"])
    assert (history.get_verdict_summary(job), history.classify_job(job).path) == ("new touched", "tests/test_upload.py")
    history.add_rerun(job)
    assert history.get_verdict_summary(job) == FLAKY


def test_mass_failure_excuses_no_flake(history):
    history.add_known_flake()
    assert (
        history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, *MASS_FAILURES)) == "new mass_failure"
    )
    history.add_push_job(*MASS_FAILURES)
    assert not history.classifier.is_mass_failure(history.add_pull_request_job(TIMEOUT_FAILURE, *MASS_FAILURES))


def test_each_parameter_counts_towards_mass_failure(history):
    failures = [(f"{TIMEOUT_FAILURE[0]}[case{index}]", *TIMEOUT_FAILURE[1:]) for index in range(39)]
    history.add_known_flake(failures[0])
    assert history.get_verdict_summary(history.add_pull_request_job(*failures[:10])) == FLAKY
    assert history.get_verdict_summary(history.add_pull_request_job(*failures)) == "new mass_failure"
    for _ in range(3):
        history.add_push_job(*failures[:12])
    assert history.get_verdict_summary(history.add_pull_request_job(*failures[:12])) == "broken-on-base base_fails"
    assert history.get_verdict_summary(history.add_pull_request_job(*failures)) == "new mass_failure"


def test_flake_that_fails_always_on_one_platform_is_not_excused_there(history):
    failure_group = history.add_known_flake()
    jobs = [history.add_pull_request_job(TIMEOUT_FAILURE, job="windows") for _ in range(6)]
    assert history.get_verdict_summary(jobs[-1]) == "new always_fails"
    assert history.classifier.is_broken(failure_group)


def test_declared_flake_is_excused_but_still_checked_for_regression(history):
    history.add_passing_pushes(40)
    job = history.add_pull_request_job(TIMEOUT_FAILURE)
    job.occurrences[0].failure_group.declared_by = "maintainer"
    assert history.get_verdict_summary(job) == FLAKY
    assert history.get_verdict_summary(history.add_rerun(job, TIMEOUT_FAILURE)) == "new repeats"


def test_fixed_flake_excuses_only_runs_that_lack_the_fix(history):
    failure_group, old = history.add_known_flake(), history.base_head
    history.add_passing_pushes(1)
    failure_group.fixed_at = history.now
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, base=old)) == f"{FLAKY}, update"
    assert (
        history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE))
        == history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, base=None))
        == "new was_fixed"
    )
    assert not history.classifier.is_known_flake(failure_group)
    history.add_known_flake()
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE)) == FLAKY


def test_flake_that_has_recovered_here_needs_stronger_evidence_of_regression(history):
    history.add_known_flake()
    history.add_passing_pushes(150)
    history.add_rerun(history.add_pull_request_job(TIMEOUT_FAILURE, number=7))
    history.add_rerun(second := history.add_pull_request_job(TIMEOUT_FAILURE, number=7))
    assert history.get_verdict_summary(second) == FLAKY
    assert history.get_verdict_summary(history.add_pull_request_job(TIMEOUT_FAILURE, number=7)) == "new repeats"


def test_editing_a_file_in_the_trace_blocks_too(history):
    log = build_pytest_log(TIMEOUT_FAILURE).replace(
        "tests/test_upload.py:12: TimeoutError", "src/upload.py:40: TimeoutError"
    )
    history.add_rerun(history.add_push_job(log=log))
    assert history.get_verdict_summary(history.add_pull_request_job(log=log, files=["src/upload.py"])) == "new touched"

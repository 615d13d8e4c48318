from datetime import timedelta

from bot.history.recording import increment_run_count
from tests.support.samples import ASSERTION_FAILURE, EXIT_CODE_LINE, TIMEOUT_FAILURE, build_pytest_log

BROKEN = "broken-on-base base_fails"
BOTH_FAILURES = [TIMEOUT_FAILURE, ASSERTION_FAILURE]


def test_failure_of_the_base_commit_is_excused_and_later_says_to_update(history):
    history.add_passing_pushes(3)
    history.add_push_job(ASSERTION_FAILURE)
    job = history.add_rerun(
        history.add_rerun(history.add_pull_request_job(ASSERTION_FAILURE), ASSERTION_FAILURE), ASSERTION_FAILURE
    )
    assert history.get_verdict_summary(job) == BROKEN
    history.add_passing_pushes(20)
    assert history.get_verdict_summary(job) == f"{BROKEN}, update"


def test_fixed_break_excuses_nothing_on_a_newer_base(history):
    broken = [history.add_push_job(ASSERTION_FAILURE) for _ in range(3)]
    history.add_passing_pushes(10)
    for old in broken:
        history.add_rerun(old, ASSERTION_FAILURE)
    assert history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE)) == "new never_passed"
    assert not history.classifier.is_known_flake(broken[0].occurrences[0].failure_group)


def test_base_may_turn_out_to_be_broken_afterwards(history):
    job = history.add_pull_request_job(ASSERTION_FAILURE, base="slow")
    assert history.get_verdict_summary(job) == "new never_seen"
    history.add_job([ASSERTION_FAILURE], commit="slow", pull=None)
    assert history.get_verdict_summary(job) == BROKEN


def test_without_the_base_commit_two_runs_must_fail_and_most_other_changes_too(history):
    history.add_push_job(ASSERTION_FAILURE)
    assert history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE, base=None)) == "new never_passed"
    history.add_push_job(ASSERTION_FAILURE)
    assert history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE, base=None)) == BROKEN
    for _ in range(3):
        history.add_pull_request_job()
    assert history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE, base=None)) == "new never_passed"


def test_break_belongs_to_its_branch_and_its_platform(history):
    for _ in range(3):
        job = history.add_push_job(ASSERTION_FAILURE, branch="release", job="windows")
        history.add_sibling_job(job, job="linux")
    assert (
        history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE, branch="release", job="windows"))
        == BROKEN
    )
    assert (
        history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE, branch="release", job="linux"))
        == "new never_passed"
    )
    assert (
        history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE, branch="main", job="windows"))
        == "new never_passed"
    )
    assert history.classifier.is_broken(job.occurrences[0].failure_group)
    history.add_push_job(branch="release", job="windows")
    assert not history.classifier.is_broken(job.occurrences[0].failure_group)


def test_job_that_only_pull_requests_have_is_compared_with_the_bases_own(history):
    history.add_push_job(ASSERTION_FAILURE, job="nightly", event="schedule")
    assert history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE)) == BROKEN


def test_merge_queues_run_is_not_the_bases(history):
    for _ in range(3):
        history.add_push_job(ASSERTION_FAILURE, event="merge_group")
    assert history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE)) == "new never_passed"


def test_known_flake_on_the_base_commit_does_not_disable_regression_checks(history):
    history.add_known_flake()
    history.add_push_job(TIMEOUT_FAILURE)
    job = history.add_pull_request_job(TIMEOUT_FAILURE)
    assert history.get_verdict_summary(job) == "flaky known_flake"
    assert history.get_verdict_summary(history.add_rerun(job, TIMEOUT_FAILURE)) == "new repeats"


def test_base_run_that_was_truncated_shows_no_fix(history):
    history.add_push_job(ASSERTION_FAILURE)
    job = history.add_pull_request_job(ASSERTION_FAILURE)
    history.add_push_job(TIMEOUT_FAILURE, conclusion="timed_out")
    history.add_push_job(conclusion="cancelled")
    assert history.get_verdict_summary(job) == BROKEN


def test_passing_runs_that_a_backfill_only_counted_end_a_break(history):
    history.advance_clock(days=5)
    for days in (2, 3, 4):
        job = history.add_push_job(ASSERTION_FAILURE, finished_at=history.now - timedelta(days=days))
    assert history.classifier.is_broken(job.occurrences[0].failure_group)
    increment_run_count(history.session, 1, job.job_key, "main", (history.now - timedelta(days=1)).date(), 4)
    assert not history.classifier.is_broken(job.occurrences[0].failure_group)
    assert history.get_verdict_summary(history.add_pull_request_job(ASSERTION_FAILURE, base=None)) == "new never_passed"


def test_base_run_that_stopped_early_does_not_make_a_break_intermittent(history):
    failure_group = history.add_push_job(ASSERTION_FAILURE).occurrences[0].failure_group
    history.add_push_job(TIMEOUT_FAILURE, conclusion="timed_out")
    history.add_push_job(ASSERTION_FAILURE)
    history.add_passing_pushes(2)
    assert not history.classifier.is_known_flake(failure_group)


def test_crash_that_every_run_has_does_not_hide_a_flake(history):
    crash = "Segmentation fault (core dumped)\n"
    jobs = [
        history.add_push_job(log=build_pytest_log(*failures).replace(EXIT_CODE_LINE, crash + EXIT_CODE_LINE))
        for failures in [BOTH_FAILURES, [ASSERTION_FAILURE], BOTH_FAILURES]
    ]
    assert not any(job.complete for job in jobs)
    assert history.classifier.is_known_flake(
        next(o.failure_group for o in jobs[0].occurrences if o.failure.test == TIMEOUT_FAILURE[0])
    )


def test_broken_commit_whose_job_ends_after_the_fix_does_not_make_a_flake(history):
    failure_group = history.add_push_job(ASSERTION_FAILURE).occurrences[0].failure_group
    slow = history.add_push_job(job="lint")
    history.add_passing_pushes(1)
    history.add_sibling_job(slow, ASSERTION_FAILURE)
    assert not history.classifier.is_known_flake(failure_group)


def test_build_error_may_be_the_bases_but_is_never_a_flake(history):
    log = f"src/cart.c:3:1: error: unknown type name 'price'\n{EXIT_CODE_LINE}"
    job = history.add_push_job(log=log)
    assert history.get_verdict_summary(history.add_pull_request_job(log=log)) == BROKEN
    history.add_rerun(job)
    assert not history.classify_job(history.add_pull_request_job(log=log)).is_unrelated


def test_broken_base_is_detected_for_parametrized_test(history):
    failures = [(f"{ASSERTION_FAILURE[0]}[{index}]", *ASSERTION_FAILURE[1:]) for index in range(10)]
    history.add_passing_pushes(5)
    for _ in range(3):
        history.add_push_job(*failures)
    assert {
        history.get_verdict_summary(history.add_pull_request_job(*failures, author=f"dev{index}"))
        for index in range(25)
    } == {BROKEN}

from tests.support.history_builder import DISK_FULL_LOG, RATE_LIMIT_LOG
from tests.support.samples import EXIT_CODE_LINE

EXCUSED = "infrastructure environment"


def test_error_that_no_change_can_cause_is_excused_at_once_across_a_matrix(history):
    first = history.add_pull_request_job(log=RATE_LIMIT_LOG)
    jobs = [first, *(history.add_sibling_job(first, log=RATE_LIMIT_LOG, job=name) for name in ("windows", "macos"))]
    assert all(history.classifier.is_job_unrelated(job, None) for job in jobs)


def test_error_that_repeats_on_one_change_only_is_new(history):
    job = history.add_rerun(
        history.add_rerun(history.add_pull_request_job(log=RATE_LIMIT_LOG), log=RATE_LIMIT_LOG), log=RATE_LIMIT_LOG
    )
    assert history.get_verdict_summary(job) == "new repeats_alone"
    history.add_push_job(log=RATE_LIMIT_LOG)
    assert history.get_verdict_summary(job) == EXCUSED


def test_full_disk_must_be_seen_in_a_trusted_run_elsewhere(history):
    history.add_pull_request_job(log=DISK_FULL_LOG, author="bo", fork=True)
    assert history.get_verdict_summary(history.add_pull_request_job(log=DISK_FULL_LOG)) == "new could_be_caused"
    history.add_push_job(log=DISK_FULL_LOG)
    history.add_passing_pushes(120)
    job = history.add_pull_request_job(log=DISK_FULL_LOG)
    assert history.get_verdict_summary(job) == EXCUSED
    assert history.get_verdict_summary(history.add_rerun(job, log=DISK_FULL_LOG)) == "new repeats_alone"


def test_bare_exit_code_is_unknown_however_often_it_passed(history):
    history.add_rerun(history.add_push_job(log=EXIT_CODE_LINE))
    assert history.get_verdict_summary(history.add_pull_request_job(log=EXIT_CODE_LINE)) == "unknown unrecognisable"

from bot.db.models.pull_requests import PullRequest
from bot.history.verdict_outcomes import Accuracy, compute_accuracy, record_verdicts, update_verdict_outcomes
from tests.support.samples import ASSERTION_FAILURE, KEY_ERROR_FAILURE, TIMEOUT_FAILURE


def record_verdict(history, job):
    record_verdicts(history.session, {job.occurrences[0]: history.classify_job(job)})
    return job


def merge_pull_request(history, job):
    head = {
        "head_commit": job.run.commit,
        "head_branch": "topic",
        "base_commit": history.base_head,
        "base_branch": "main",
    }
    times = {"updated_at": history.now, "merged_at": history.now}
    history.session.add(
        PullRequest(repository_id=1, number=job.run.pull_number, author="ada", open=False, **head, **times)
    )


def test_each_excuse_is_counted_by_its_outcome(history):
    failure_group = history.add_known_flake()
    history.add_rerun(record_verdict(history, history.add_pull_request_job(TIMEOUT_FAILURE)))
    wrong = record_verdict(history, history.add_pull_request_job(TIMEOUT_FAILURE))
    history.add_rerun(wrong, TIMEOUT_FAILURE)
    history.add_passing_pushes(100)
    assert record_verdict(history, wrong).occurrences[0].verdict == "new"
    record_verdict(history, history.add_pull_request_job(KEY_ERROR_FAILURE))
    merge_pull_request(history, record_verdict(history, history.add_pull_request_job(TIMEOUT_FAILURE)))
    history.add_push_job(TIMEOUT_FAILURE)
    history.add_passing_pushes(1)
    merge_pull_request(history, record_verdict(history, history.add_pull_request_job(TIMEOUT_FAILURE)))
    history.add_push_job(TIMEOUT_FAILURE)
    history.add_push_job(TIMEOUT_FAILURE)
    history.add_push_job(ASSERTION_FAILURE)
    record_verdict(history, history.add_pull_request_job(ASSERTION_FAILURE))
    update_verdict_outcomes(history.session, failure_group.id, history.now)
    accuracy = compute_accuracy(history.session, 1, history.now)
    assert accuracy == Accuracy(passed_on_rerun=1, kept_failing=1, broke_base=1, not_known=1, base_was_broken=1)
    assert (accuracy.wrong_count, accuracy.decided_count) == (2, 3)
    assert compute_accuracy(history.session, 2, history.now) == Accuracy()


def test_verdict_after_a_passed_rerun_is_not_counted(history):
    history.add_known_flake()
    history.add_rerun(job := history.add_pull_request_job(TIMEOUT_FAILURE))
    record_verdict(history, job)
    assert compute_accuracy(history.session, 1, history.now) == Accuracy()


def test_later_failure_with_a_pass_between_is_not_counted_against_an_excuse(history):
    failure_group = history.add_known_flake()
    record_verdict(history, history.add_pull_request_job(TIMEOUT_FAILURE, number=7))
    history.add_pull_request_job(number=7)
    history.add_pull_request_job(TIMEOUT_FAILURE, number=7)
    update_verdict_outcomes(history.session, failure_group.id, history.now)
    assert compute_accuracy(history.session, 1, history.now) == Accuracy(not_known=1)


def test_blaming_the_base_was_wrong_if_the_failure_outlasts_the_break(history):
    history.add_push_job(ASSERTION_FAILURE)
    record_verdict(history, history.add_pull_request_job(ASSERTION_FAILURE, number=7))
    record_verdict(history, history.add_pull_request_job(ASSERTION_FAILURE, number=7))
    assert compute_accuracy(history.session, 1, history.now) == Accuracy(base_was_broken=2)
    history.add_passing_pushes(1)
    record_verdict(history, history.add_pull_request_job(ASSERTION_FAILURE, number=7))
    assert compute_accuracy(history.session, 1, history.now) == Accuracy(base_was_broken=1, kept_failing=1)

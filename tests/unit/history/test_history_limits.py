"""History limits count jobs, and one pull request cannot use them up."""

from dataclasses import replace
from datetime import timedelta

from bot.db.models.issues import Issue
from bot.history import diagnosis, occurrences, verdict_outcomes
from bot.history.diagnosis import load_failure_time_series
from bot.history.grouping import MAX_CANDIDATE_COUNT, find_or_create_failure_group
from bot.history.occurrences import MAX_HISTORY_JOBS, MAX_JOBS_PER_PULL, list_trusted_failed_jobs, load_failure_history
from bot.history.verdict_outcomes import Accuracy, compute_accuracy, record_verdicts, update_verdict_outcomes
from tests.support.samples import TIMEOUT_FAILURE

FLAKY = "flaky known_flake"


def build_parametrized_failures(parameter_count):
    return [(f"{TIMEOUT_FAILURE[0]}[{index}]", *TIMEOUT_FAILURE[1:]) for index in range(parameter_count)]


def test_pull_request_with_many_failed_parameters_keeps_flake_evidence(history):
    [failure] = build_parametrized_failures(1)
    history.add_known_flake(failure)
    history.add_pull_request_job(*build_parametrized_failures(250))
    job = history.add_pull_request_job(failure, author="grace")
    assert (history.get_verdict_summary(job), history.classify_job(job).failure_count) == (FLAKY, 2)


def test_pull_request_with_many_failed_jobs_keeps_flake_evidence(history):
    history.add_known_flake()
    for _ in range(MAX_HISTORY_JOBS + 10):
        broken_job = history.add_pull_request_job(TIMEOUT_FAILURE, number=9000)
    own_verdict = history.classify_job(broken_job)
    assert (history.get_verdict_summary(broken_job), own_verdict.failure_count, own_verdict.run_count) == (
        "new repeats",
        1,
        62,
    )
    job = history.add_pull_request_job(TIMEOUT_FAILURE, author="grace")
    verdict = history.classify_job(job)
    assert history.get_verdict_summary(job) == FLAKY
    assert (verdict.failure_count, verdict.run_count) == (1 + MAX_JOBS_PER_PULL, 62 + MAX_JOBS_PER_PULL)


def test_history_is_limited_to_newest_jobs(history, monkeypatch):
    monkeypatch.setattr(occurrences, "MAX_HISTORY_JOBS", 4)
    jobs = [history.add_pull_request_job(*build_parametrized_failures(3)) for _ in range(6)]
    evidence = load_failure_history(history.session, jobs[0].occurrences[0].failure_group, history.now).occurrences
    assert [occurrence.commit for occurrence in evidence] == [job.run.commit for job in jobs[:1:-1]]


def test_job_is_recovered_only_if_all_parameters_are(history):
    job = history.add_pull_request_job(*build_parametrized_failures(3))
    job.occurrences[0].recovered = job.occurrences[2].recovered = True
    [occurrence] = load_failure_history(history.session, job.occurrences[0].failure_group, history.now).occurrences
    assert not occurrence.recovered


def test_diagnosis_and_reopening_limits_count_jobs(history, monkeypatch):
    monkeypatch.setattr(diagnosis, "MAX_FAILED_JOB_COUNT", 4)
    jobs = [history.add_push_job(*build_parametrized_failures(5)) for _ in range(3)]
    failure_group = jobs[0].occurrences[0].failure_group
    failure_group.issue = Issue(repository_id=1, title="Flaky upload", marker="upload")
    history.session.flush()
    assert len(load_failure_time_series(history.session, [failure_group], history.now.date()).failed_jobs) == 3
    assert (
        list_trusted_failed_jobs(history.session, failure_group.issue, history.now - timedelta(days=1), 2)
        == jobs[:0:-1]
    )


def test_outcome_update_limit_counts_jobs(history, monkeypatch):
    monkeypatch.setattr(verdict_outcomes, "MAX_UPDATED_OUTCOMES", 2)
    failures = build_parametrized_failures(3)
    failure_group = history.add_known_flake(*failures)
    jobs = [history.add_pull_request_job(*failures) for _ in range(3)]
    for job in jobs:
        record_verdicts(history.session, dict.fromkeys(job.occurrences, history.classify_job(job)))
    for job in jobs:
        history.add_rerun(job)
    update_verdict_outcomes(history.session, failure_group.id, history.now)
    assert compute_accuracy(history.session, 1, history.now) == Accuracy(passed_on_rerun=6, not_known=3)


def test_distinct_failures_of_parameters_do_not_displace_known_flake(history):
    failure_group = history.add_known_flake(*build_parametrized_failures(1))
    failures = build_parametrized_failures(MAX_CANDIDATE_COUNT)
    job = history.add_pull_request_job(
        *((test, statement, f"Case{i}Error: bad") for i, (test, statement, _) in enumerate(failures))
    )
    assert len({occurrence.failure_group_id for occurrence in job.occurrences}) == MAX_CANDIDATE_COUNT
    assert (
        find_or_create_failure_group(history.session, 1, replace(failure_group.example, statement="", frames=()))
        is failure_group
    )

"""The history of suites whose tests move between shards."""

import random

import pytest

from bot.db.models.issues import Issue
from bot.db.queries.occurrences import load_issue_pass_streak
from bot.history.occurrences import load_failure_history
from bot.history.shard_regrouping import regroup_shards
from tests.support.samples import ASSERTION_FAILURE, TIMEOUT_FAILURE

NAME_FORMATS = ["test {}/4", "test (3.15, shard {})", "test ({})"]


def add_sharded_run(history, failed_index=None, name_format="test {}/4", indexes=(1, 2, 3, 4), **pull_request):
    """Record the shards `indexes` of one run, in that order, and return the failed one or else the first."""
    add_first_job = history.add_pull_request_job if pull_request else history.add_push_job
    jobs = {}
    for index in indexes:
        failures, name = [ASSERTION_FAILURE] * (index == failed_index), name_format.format(index)
        if jobs:
            jobs[index] = history.add_sibling_job(jobs[indexes[0]], *failures, job=name)
        else:
            jobs[index] = add_first_job(*failures, job=name, **pull_request)
    return jobs.get(failed_index, jobs[indexes[0]])


@pytest.mark.parametrize("name_format", NAME_FORMATS)
def test_break_that_moves_between_shards_is_broken_on_base(history, name_format):
    jobs = [add_sharded_run(history, index, name_format) for index in (None, None, 2, 3, 2)]
    assert not history.classifier.is_known_flake(jobs[-1].occurrences[0].failure_group)
    assert history.classify_job(add_sharded_run(history, 4, name_format, author="ada")).label == "broken-on-base"


@pytest.mark.parametrize("name_format", NAME_FORMATS)
def test_failure_that_a_whole_run_lacks_is_intermittent(history, name_format):
    jobs = [add_sharded_run(history, index, name_format) for index in (None, 2, None, 2, None)]
    assert history.classifier.is_known_flake(jobs[1].occurrences[0].failure_group)


def test_platforms_are_not_shards(history):
    jobs = [add_sharded_run(history, index, "test (3.1{})") for index in (None, 2, 3, 2)]
    assert len({job.job_key for job in jobs}) == 3
    assert jobs[1].occurrences[0].is_absent_in_next_run


def test_run_with_a_missing_shard_does_not_clear_a_failure(history):
    occurrence = add_sharded_run(history, 2).occurrences[0]
    partial_run = add_sharded_run(history, indexes=(2, 1, 4))
    assert not occurrence.is_absent_in_next_run
    history.add_sibling_job(partial_run, job="test 3/4")
    assert occurrence.is_absent_in_next_run


def test_rate_counts_each_run_of_the_suite_once(history):
    jobs = [add_sharded_run(history, index) for index in (None, 3, *[None] * 6)]
    failure_history = load_failure_history(history.session, jobs[1].occurrences[0].failure_group, history.now)
    assert (len(failure_history.occurrences), failure_history.run_count) == (1, 8)


def test_only_a_rerun_of_the_failed_shard_recovers_its_failure(history):
    add_sharded_run(history)
    job = add_sharded_run(history, 2)
    history.add_sibling_job(job, job="test 3/4", attempt=2)
    assert not job.occurrences[0].recovered and not job.occurrences[0].is_absent_in_next_run
    history.add_sibling_job(job, job="test 2/4", attempt=3)
    assert job.occurrences[0].recovered


def test_another_run_of_the_commit_must_pass_in_every_shard(history):
    job = add_sharded_run(history, 2)
    scheduled_runs = []
    for failed_index in (2, 3, None):
        history.advance_clock(days=1)
        for index in (2, 1, 3, 4):
            failures = [TIMEOUT_FAILURE] * (index == failed_index)
            scheduled_runs.append(history.add_sibling_job(job, *failures, job=f"test {index}/4", event="schedule"))
        assert scheduled_runs[0].occurrences[0].recovered == (failed_index is None)


def test_history_under_the_keys_of_single_shards_is_regrouped(history, monkeypatch):
    with monkeypatch.context() as patch:  # Record as the first release did.
        patch.setattr("bot.history.recording.infer_job_key", lambda name_key: name_key)
        jobs = [add_sharded_run(history, index) for index in (None, 2, 3, 2)]
    group = jobs[1].occurrences[0].failure_group
    assert history.classifier.is_known_flake(group)
    assert regroup_shards(history.session, 1, history.now) == {group.id}
    assert not history.classifier.is_known_flake(group)
    assert load_failure_history(history.session, group, history.now).run_count == 4
    assert regroup_shards(history.session, 1, history.now) == set()


@pytest.mark.parametrize("seed", range(8))
def test_absence_does_not_depend_on_the_shard_or_the_order(history, seed):
    generator = random.Random(seed)
    add_sharded_run(history)
    failed_indexes = [generator.choice([None, 1, 2, 3, 4, 4]) for _ in range(8)]
    jobs = [add_sharded_run(history, index, indexes=generator.sample(range(1, 5), 4)) for index in failed_indexes]
    for job, next_index in zip(jobs, failed_indexes[1:], strict=False):
        assert all(occurrence.is_absent_in_next_run == (next_index is None) for occurrence in job.occurrences)


def test_pass_streak_counts_each_run_of_the_suite_once(history):
    job = add_sharded_run(history, 4)
    issue = Issue(repository_id=1, marker="shards")
    job.occurrences[0].failure_group.issue = issue
    for _ in range(3):
        add_sharded_run(history)
    assert load_issue_pass_streak(history.session, issue, job.finished_at, job.finished_at).pass_count == 3

from dataclasses import replace
from datetime import timedelta

import pytest

from bot.domain.ci import Trigger
from bot.messages.retries import describe_retry_skip_reason
from bot.policy.automatic_retry import (
    RerunTarget,
    RetrySkipReason,
    RunState,
    check_budget,
    check_retry_settings,
    check_run_state,
    compute_budget_seconds,
)
from bot.policy.job_retry import RetryAdvice, combine_job_advice
from config.repository.settings import parse_repository_settings

TARGET = RerunTarget("ci.yml", Trigger.PULL_REQUEST)


@pytest.mark.parametrize(
    ("changes", "settings", "expected"),
    [
        ({}, "", None),
        ({}, "retry: {automatic: false}", "disabled"),
        ({}, "dry-run: true", "disabled"),
        ({"is_supported": False}, "", "unsupported_provider"),
        ({"is_whole_pipeline": True}, "", "whole_pipeline"),
        ({"is_whole_pipeline": True}, "retry: {whole-pipelines: true}", None),
        ({"trigger": Trigger.MERGE_QUEUE}, "retry: {push-workflows: ci.yml}", "merge_group"),
        ({"trigger": Trigger.PUSH}, "", "push_workflow"),
        ({"trigger": Trigger.PUSH}, "retry: {push-workflows: ci.yml}", None),
        ({"never_retried_name": "Deploy preview"}, "", "excluded_name"),
        ({"workflow": "release.yml", "never_retried_name": "release.yml"}, "", "excluded_name"),
    ],
)
def test_settings_and_provider(changes, settings, expected):
    assert check_retry_settings(replace(TARGET, **changes), parse_repository_settings(settings.encode())) == expected


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (RunState(), None),
        (RunState(is_superseded=True), "superseded"),
        (RunState(is_requested=True), "already_requested"),
        (RunState(automatic_retry_count=1), "already_requested"),
        (RunState(automatic_retry_count=1, max_automatic_retries=2), None),
        (RunState(is_output_parsed=False), "output_pending"),
        (RunState(failure_age=timedelta(hours=7)), "too_old"),
    ],
)
def test_run_state(state, expected):
    assert check_run_state(state) == expected


def test_every_skip_reason_has_its_own_sentence():
    assert len(set(map(describe_retry_skip_reason, RetrySkipReason))) == len(RetrySkipReason)


@pytest.mark.parametrize(
    ("daily_minutes", "mean_daily_minutes", "expected_minutes"),
    [(None, 0, 300), (None, 2000, 300), (None, 9000, 900), (15, 9000, 15), (0, 9000, 0)],
)
def test_budget_size(daily_minutes, mean_daily_minutes, expected_minutes):
    assert compute_budget_seconds(daily_minutes, mean_daily_minutes * 60) == expected_minutes * 60


@pytest.mark.parametrize(
    ("spent_seconds", "expected"),
    [(50, (None, None)), (51, (None, "reserved_budget")), (91, ("over_budget", "over_budget"))],
)
def test_second_half_of_budget_is_kept_for_known_flakes(spent_seconds, expected):
    assert (
        tuple(check_budget(100, spent_seconds, 10, is_known_flake=is_known) for is_known in (True, False)) == expected
    )


def test_run_is_retried_only_if_all_of_its_jobs_are_likely_to_pass_together():
    likely, build_error = RetryAdvice(0.75), RetryAdvice(0.0, RetrySkipReason.BUILD_ERROR)
    runs = ([likely] * 2, [likely] * 3, [likely, build_error])
    assert [combine_job_advice(jobs).skip_reason for jobs in runs] == [None, "unlikely_to_pass", "build_error"]

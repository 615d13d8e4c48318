from datetime import UTC, datetime

import pytest

from bot.policy.notifications import compute_next_digest_time, find_base_breakages, select_channels
from config.environment.channels import read_channel_urls, validate_channel_urls
from config.repository.settings import RepositorySettings, list_validation_errors, parse_repository_settings


def test_default_channel_gets_every_event_without_settings():
    assert select_channels(RepositorySettings().notifications, "digest", ()) == {"default"}


def test_rules_replace_the_default():
    rules = parse_repository_settings(
        b"notifications: [{channel: Team_A, events: new-flake, owners: ada}]"
    ).notifications
    assert select_channels(rules, "new-flake", ["@Ada", "@bob"]) == {"team-a"}
    assert select_channels(rules, "new-flake", ["@bob"]) == select_channels(rules, "digest", ["@ada"]) == set()


@pytest.mark.parametrize(
    ("rule", "fix"),
    [
        ("{channel: 'https://example.org/hook'}", "Name a channel"),
        ("{events: [new-flak]}", "Did you mean `new-flake`?"),
    ],
)
def test_invalid_rule_is_reported(rule, fix):
    [error] = list_validation_errors(f"notifications: [{rule}]".encode())
    assert fix in error.fix


def test_channels_are_read_from_the_environment():
    environment = {"NOTIFY_URL": " json://a ", "NOTIFY_URL_TEAM_A": "json://b", "NOTIFY_URL_X": "", "NOTIFY_URLS": "c"}
    assert read_channel_urls(environment) == {"default": "json://a", "team-a": "json://b"}


@pytest.mark.parametrize("url", ["hidden", "nosuch://hidden", "json://127.0.0.1/hidden, json://127.0.0.1/other"])
def test_invalid_url_is_reported_without_its_value(url):
    with pytest.raises(ValueError, match="NOTIFY_URL_TEAM_A") as error:
        validate_channel_urls({"team-a": url})
    assert "hidden" not in str(error.value)


@pytest.mark.parametrize(
    ("failures_by_run", "expected"),
    [
        ([], set()),
        ([{"bug"}], set()),
        ([{"bug"}, {"other"}, {"bug"}], set()),
        ([{"bug", "flake"}, {"bug", "flake"}, set()], {"bug"}),
        ([{"flake"}] * 3, {"flake"}),
        ([set(), {"bug"}, {"bug"}], set()),
    ],
)
def test_base_breakage_needs_consecutive_failures(failures_by_run, expected):
    assert find_base_breakages(failures_by_run, {"flake"}) == expected


@pytest.mark.parametrize(("day", "hour", "expected_day"), [(4, 8, 4), (4, 9, 11), (10, 23, 11)])
def test_digest_is_due_on_the_next_monday_morning(day, hour, expected_day):
    now = datetime(2027, 1, day, hour, tzinfo=UTC)
    assert compute_next_digest_time(now) == datetime(2027, 1, expected_day, 9, tzinfo=UTC)

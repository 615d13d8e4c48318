import random
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.messages.issue_notices import render_issue_notice
from bot.messages.markdown import Link
from bot.parsing.issues.keywords import is_flaky_label, is_flaky_title, parse_duplicate_number
from bot.policy.issue_closing import PassStreak
from config.repository.errors import InvalidSettingsError
from config.repository.settings import parse_repository_settings

FLAKY_LABELS = ["test: flaky", "Flaky", "module: flaky-tests", "kind/flake", "area/test flakes", "Known Build Error"]
FLAKY_LABELS += ["A-spurious", "Quarantine", "Intermittent Failure", "flaky_test"]
OTHER_LABELS = [">test-failure", "C-test-failure", "failed-test", "flake8", "not-flaky", "flakebot-quiet", "unstable"]
FLAKY_TITLES = ["[FLAKY] test_a", "[Flaky Test]tests/a.py::test_a", "Flaky-test:CartTest.pays", "test_a is flakey"]
FLAKY_TITLES += ["DISABLED test_a (__main__.Cart)", "test_a fails randomly", "Sporadic failure in TestCart"]
OTHER_TITLES = [
    "test_flaky_network fails",
    "Upgrade flake8",
    "Snowflake export is empty",
    "test_a is broken, not flaky",
]
OTHER_TITLES += ["Failing test: test_a", "flake.nix does not build", "tests/flaky/test_a.py::test_a is broken"]
OTHER_TITLES += ["Build fails on Debian unstable", "Nix flake does not build", "Disabled tests are counted twice"]


@pytest.mark.parametrize("label", FLAKY_LABELS + OTHER_LABELS)
def test_labels(label):
    assert is_flaky_label(label) == (label in FLAKY_LABELS)


@pytest.mark.parametrize("title", [*FLAKY_TITLES, "test_a is unstable", *OTHER_TITLES])
def test_titles(title):
    assert is_flaky_title(title) == (title not in OTHER_TITLES)


def test_duplicate_is_named_at_the_start_of_a_line():
    comments = ["Duplicate of #12", "Thanks.\r\nduplicate of #12.", "Not a duplicate of #12", "> Duplicate of #12"]
    assert list(map(parse_duplicate_number, comments)) == [12, 12, None, None]


@given(st.integers(1, 500), st.integers(0, 10_000), st.integers(0, 100_000))
def test_each_pass_makes_the_p_value_smaller(failures, passed, passes):
    p_values = [PassStreak(failures, failures + passed, count).p_value for count in (0, passes, passes + 10)]
    assert p_values[0] == pytest.approx(1)
    assert p_values[2] <= p_values[1] <= 1 + 1e-6


def test_p_value_agrees_with_a_simulation_over_every_rate():
    generator = random.Random(1)
    rates = (generator.random() for _ in range(60_000))
    fitting = [rate for rate in rates if sum(generator.random() < rate for _ in range(10)) == 2]
    silent = sum((1 - rate) ** 8 for rate in fitting) / len(fitting)
    assert PassStreak(2, 10, 8).p_value == pytest.approx(silent, rel=0.05)


def test_owner_that_is_no_login_is_an_error():
    with pytest.raises(InvalidSettingsError, match=r"Line 2.*Name a person or a team"):
        parse_repository_settings(b"issues:\n  fallback-owners: [the storage team]\n")


def test_notices(snapshot):
    streak, since = PassStreak(9, 212, 140), datetime(2026, 3, 4, tzinfo=UTC)
    job = Link("test (@everyone)", "https://github.com/acme/shop/actions/runs/1/job/2")
    reminder = {"owners": ["@octocat", "@acme/storage"], "failure_count": 3, "label": "flakebot-quiet"}
    notices = [
        *(render_issue_notice("reminder", is_last=last, **reminder) for last in (False, True)),
        *(render_issue_notice("passing", is_bot_authored=own, streak=streak, since=since) for own in (True, False)),
        render_issue_notice("deleted", is_bot_authored=True, path="tests/@a.py", branch="main", streak=streak),
        render_issue_notice(
            "recurred", job=job, commit="3f2a9c1d0", branch="main", fix_commit="b71e0aa42", pull_number=None
        ),
        render_issue_notice("emptied"),
        render_issue_notice("requested"),
    ]
    assert "\n\n---\n".join(notices) == snapshot

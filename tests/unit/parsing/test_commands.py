from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.domain.commands import Command
from bot.parsing.commands import parse_commands, split_name, split_period

COMMANDS = st.sampled_from(["/retry", "/quarantine test_a for 3d slow", "/not-flaky", "/flakebot status"])


@pytest.mark.parametrize(
    ("comment", "command"),
    [
        ("/RETRY.", Command("retry")),
        ("Odd.\r\n\r\n  /retry  test (linux) \r\n", Command("retry", "test (linux)")),
        ("/flakebot", Command("help")),
        ("/flakebot retry lint", Command("retry", "lint")),
        ("/flakebot staus x", Command("status", "x", misspelt=True)),
        ("/notflaky", Command("not-flaky", misspelt=True)),
    ],
)
def test_command_variants_are_parsed(comment, command):
    assert parse_commands(comment) == [command]


@given(
    COMMANDS,
    st.sampled_from(["> {}", "> Hm\n{}", "```\n{}\n```", "~~~sh\n{}", "    {}", "- {}", "`{}`", "<!--\n{}\n-->"]),
)
def test_quoted_command_is_ignored(command, template):
    assert parse_commands(command)
    assert parse_commands(template.format(command)) == []


@given(st.text())
def test_arbitrary_argument_is_preserved(text):
    [command] = parse_commands(f"/quarantine {' '.join(text.split())}")
    assert command.name == "quarantine"
    assert command.argument.endswith(split_period(split_name(command.argument)[1])[1])


def test_periods_and_names_are_split():
    assert split_period("for 2 Weeks: slow disk") == (timedelta(days=14), "slow disk")
    assert split_period("for now") == (None, "for now")
    assert [split_period(text)[0] for text in ("10d", "3 tests hang")] == [timedelta(days=10), None]
    assert split_name("“adds to cart” for 1d") == ("adds to cart", "for 1d", True)

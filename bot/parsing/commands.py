"""Parsing the slash commands in a comment, and their arguments."""

import re
from datetime import timedelta
from difflib import get_close_matches

from markdown_it import MarkdownIt

from bot.domain.commands import Command

COMMAND_NAMES = ("retry", "stress", "quarantine", "unquarantine", "flaky", "not-flaky")
SUBCOMMAND_NAMES = ("help", "status")
MAX_COMMANDS_PER_COMMENT = 5

_markdown = MarkdownIt().disable("inline")
_LINE = re.compile(r"^[ \t]*/([a-z][\w-]{3,20})(?:[.!]?[ \t]*$|[ \t]+(.*))", re.IGNORECASE | re.MULTILINE)
_QUOTED = re.compile(r"""(`+|["'“”])(.+?)(?:\1|”)(?=\s|$)""")
_PERIOD = re.compile(r"\s*(for\s+)?(\d{1,4})\s*([a-z]*)(?=[\s,:;.]|$)", re.IGNORECASE)
_HOURS_BY_UNIT = {"h": 1, "hour": 1, "d": 24, "day": 24, "w": 168, "week": 168}


def parse_commands(comment: str) -> list[Command]:
    """Return the commands in the paragraphs of `comment`, ignoring quotes, lists, code blocks and HTML."""
    if not _LINE.search(comment.replace("\r", "")):
        return []
    prose = (token.content for token in _markdown.parse(comment) if token.type == "inline" and token.level == 1)
    commands = (_parse_command(*line) for paragraph in prose for line in _LINE.findall(paragraph))
    return list(dict.fromkeys(command for command in commands if command))[:MAX_COMMANDS_PER_COMMENT]


def split_name(argument: str) -> tuple[str, str, bool]:
    """Return the leading name of `argument`, the remainder, and whether the name was quoted."""
    if quoted := _QUOTED.match(argument):
        return quoted[2].strip(), argument[quoted.end() :].strip(), True
    name, _, rest = argument.partition(" ")
    return name, rest.strip(), False


def split_period(argument: str) -> tuple[timedelta | None, str]:
    """Return a leading period such as `for 14d` or `14d`, and the remainder. An unknown unit gives zero."""
    period = _PERIOD.match(argument)
    hours = _HOURS_BY_UNIT.get(period[3].lower().removesuffix("s"), 0) if period else 0
    if not period or not (period[1] or hours):
        return None, argument
    return timedelta(hours=int(period[2]) * hours), argument[period.end() :].lstrip(" ,:;.")


def _parse_command(word: str, argument: str) -> Command | None:
    word, argument = word.lower(), " ".join(argument.split())[:1000]
    if word in COMMAND_NAMES:
        return Command(word, argument)
    if word == "flakebot":
        name, _, rest = argument.partition(" ")
        name = name.lower() or "help"
        nearest = get_close_matches(name, COMMAND_NAMES + SUBCOMMAND_NAMES, 1)
        return Command(nearest[0], rest, nearest[0] != name) if nearest else Command("help")
    # The cutoff accepts typos, but not other bots' commands such as /retest and /rerun.
    nearest = get_close_matches(word, (*COMMAND_NAMES, "flakebot"), 1, cutoff=0.8)
    return Command(nearest[0], argument, misspelt=True) if nearest else None

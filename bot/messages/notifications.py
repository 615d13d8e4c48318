"""The plain text of notifications. Apprise converts it to each service's format."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate

from bot.domain.failure import Failure
from bot.messages.durations import format_duration
from bot.messages.markdown import ZERO_WIDTH_SPACE, format_count, truncate_to_line

MAX_LISTED_FAILURES = 5
MAX_LIST_LENGTH = 950  # With the longest heading and URL, a notification must fit in one message.

# Chat services detect mentions and links in plain text too: `@here`, `<!channel>`, `<#C1>`, `https://`, `www.`.
_ACTIVE_TEXT = re.compile(r"[@<]|:(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def quote_text(text: str, max_length: int = 200) -> str:
    """Return untrusted `text` as one line that mentions nobody and links nowhere.

    The quotes are backticks, because Discord renders Markdown in plain text too.
    """
    inert_text = _ACTIVE_TEXT.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", truncate_to_line(text, max_length))
    return f"`{truncate_to_line(inert_text, max_length).replace('`', "'")}`"


def render_notification_title(notification_count: int) -> str:
    return "flakebot" if notification_count == 1 else f"flakebot: {notification_count} updates"


def render_new_flake(failure: Failure, url: str) -> str:
    return f"new flake: {_describe_failure(failure)}\n{url}"


def render_broken_base(branch: str, workflow: str, failures: Sequence[Failure], url: str) -> str:
    lines = _list_with_remainder([_describe_failure(failure) for failure in failures])
    return "\n".join([f"{quote_text(branch)} is broken: {quote_text(workflow)} keeps failing", *lines, url])


def render_recovered_base(branch: str, workflow: str, url: str) -> str:
    return f"{quote_text(branch)} has recovered: {quote_text(workflow)} passes again\n{url}"


def render_quarantine_ending(failure: Failure, ends_at: datetime, url: str) -> str:
    return f"a quarantine ends on {ends_at:%Y-%m-%d} at {ends_at:%H:%M} UTC: {_describe_failure(failure)}\n{url}"


def render_fix_outcome(failure: Failure, *, is_confirmed: bool, url: str) -> str:
    outcome = "fix confirmed" if is_confirmed else "a fixed flake has returned"
    return f"{outcome}: {_describe_failure(failure)}\n{url}"


def render_digest(flakes: Sequence[tuple[Failure, int, int]], url: str) -> str:
    """Render the week's `flakes`, each with its failure count and lost seconds, costliest first."""
    lost_time = format_duration(sum(lost_seconds for *_, lost_seconds in flakes))
    lines = _list_with_remainder(
        [
            f"{_describe_failure(failure)}: {format_count(failure_count, 'failure')}, {format_duration(lost_seconds)}"
            for failure, failure_count, lost_seconds in flakes
        ]
    )
    return "\n".join([f"last week {format_count(len(flakes), 'flake')} cost {lost_time} of CI time", *lines, url])


def _describe_failure(failure: Failure) -> str:
    return " with ".join(map(quote_text, filter(None, (failure.test, failure.headline)))) or "a failure without output"


def _list_with_remainder(items: Sequence[str]) -> list[str]:
    """Return a line for each of the first `items`, within both limits, and one that counts the rest."""
    listed_count = sum(length <= MAX_LIST_LENGTH for length in accumulate(map(len, items[:MAX_LISTED_FAILURES])))
    remainder = [f"and {len(items) - listed_count:,} more"] if len(items) > listed_count else []
    return [f"• {item}" for item in (*items[:listed_count], *remainder)]

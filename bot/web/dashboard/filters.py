"""The templates' filters."""

import json
from collections.abc import Callable
from datetime import date, datetime
from functools import partial
from urllib.parse import quote, urlencode

from flask import request
from markdown_it import MarkdownIt
from markupsafe import Markup

from bot import clock
from bot.messages.advice import format_percentage
from bot.messages.durations import format_duration
from bot.messages.markdown import ZERO_WIDTH_SPACE, format_count, truncate_to_line

_UNITS = {"day": 86400, "hour": 3600, "minute": 60}
_markdown = MarkdownIt("zero").enable(["backticks", "emphasis", "entity", "escape", "link"])


def build_page_url(**changes: object) -> str:
    """Return the current URL with `changes` applied to its query. A value of None removes the parameter."""
    query = urlencode({name: value for name, value in (request.args.to_dict() | changes).items() if value})
    return quote(request.script_root + request.path) + (f"?{query}" if query else "")


def render_inline_markdown(markdown: str) -> Markup:
    """Render the bot's own Markdown, in which untrusted text is already escaped. HTML in it stays text."""
    return Markup(_markdown.renderInline(markdown.replace(ZERO_WIDTH_SPACE, "")))


def render_relative_time(timestamp: datetime) -> Markup:
    seconds = (clock.now() - timestamp).total_seconds()
    durations = (
        format_count(round(abs(seconds) / size), unit) for unit, size in _UNITS.items() if abs(seconds) >= size
    )
    duration = next(durations, "a moment")
    text = f"{duration} ago" if seconds >= 0 else f"in {duration}"
    exact = f"{timestamp:%Y-%m-%d %H:%M} UTC"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        timestamp.isoformat(timespec="seconds"), exact, text
    )


def format_short_date(value: date) -> str:
    return f"{value.day} {value:%b}"


def format_number(value: int) -> str:
    return f"{value:,}"


TEMPLATE_FILTERS = frozendict[str, Callable[..., object]](
    {
        "inline_markdown": render_inline_markdown,
        "relative_time": render_relative_time,
        "short_date": format_short_date,
        "number": format_number,
        "json": partial(json.dumps, ensure_ascii=False),
        "percent": format_percentage,
        "duration": format_duration,
        "truncate_line": truncate_to_line,
        "pluralize": format_count,
    }
)

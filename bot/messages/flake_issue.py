"""Renders a flake's issue. The bot's text is between two markers, and users' text around them is preserved."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from bot.diagnosis.rates import FailureRate
from bot.diagnosis.summary import Diagnosis
from bot.domain.failure import Failure
from bot.messages import advice
from bot.messages.markdown import (
    ZERO_WIDTH_SPACE,
    Link,
    format_count,
    render_markdown_template,
    render_marker,
    render_within_size_limit,
    truncate_to_line,
)

ISSUE_END_MARKER = str(render_marker("end"))  # Concatenation with `Markup` would escape the other operand.
_START_MARKER = re.compile(r"<!-- flakebot:issue (\w+) -->")
_PARAMETERS = re.compile(r"(?<=\w)\[.*")
_BARS = "▁▂▃▄▅▆▇█"
_MAX_ROWS = 10


@dataclass(frozen=True)
class FlakeIssueContent:
    marker: str
    path: str | None
    owners: tuple[str, ...]
    diagnoses: tuple[Diagnosis, ...]  # the most recent failure first
    repository_url: str
    page_url: str  # on the dashboard
    other_failures: tuple[Failure, ...] = ()  # distinct failures beyond the limit on diagnoses
    fix_status: str = ""  # Markdown that precedes the rest, while a fix awaits or has its confirmation

    @property
    def tests(self) -> list[str]:
        return sorted({test for diagnosis in self.diagnoses for test in diagnosis.tests})

    @property
    def subject(self) -> str:
        failure = self.diagnoses[0].failure
        return failure.test or failure.headline or "A job"


def render_issue_title(issue: FlakeIssueContent) -> str:
    """Render the title, without a count of tests because that would become outdated."""
    if len(issue.tests) <= 1:
        return _format_title(issue.subject)
    others = " and other tests" if len(set(map(_strip_parameters, issue.tests))) > 1 else ""
    return _format_title(_strip_parameters(issue.subject)) + others


def render_updated_issue_title(current_title: str, issue: FlakeIssueContent) -> str:
    """Return the title after more tests have joined the issue. A title that a user edited is preserved."""
    generated_titles = {_format_title(name) for test in issue.tests for name in (test, _strip_parameters(test))}
    return render_issue_title(issue) if len(issue.tests) > 1 and current_title in generated_titles else current_title


def render_issue_block(issue: FlakeIssueContent) -> str:
    return f"{render_marker(f'issue {issue.marker}')}\n{_render_text(issue, is_bot_authored=True)}\n{ISSUE_END_MARKER}"


def render_issue_comment(issue: FlakeIssueContent) -> str:
    """Render the bot's comment on a user's issue."""
    return _render_text(issue, is_bot_authored=False)


def find_issue_marker(body: str) -> str | None:
    return match[1] if (match := _START_MARKER.search(body)) else None


def replace_issue_block(body: str, block: str) -> str:
    """Replace the marked block in `body`, or append `block` if a marker is missing."""
    start = _START_MARKER.search(body)
    end = body.find(ISSUE_END_MARKER, start.end()) if start else -1
    if not start or end < 0:
        return f"{body}\n\n{block}".lstrip()
    return body[: start.start()] + block + body[end + len(ISSUE_END_MARKER) :]


def _format_title(subject: str) -> str:
    return "[FLAKY] " + truncate_to_line(subject, 200).replace("@", f"@{ZERO_WIDTH_SPACE}")


def _strip_parameters(test: str) -> str:
    return _PARAMETERS.sub("", test)


def _render_text(issue: FlakeIssueContent, is_bot_authored: bool) -> str:
    def render_draft(max_rows: int) -> str:
        return render_markdown_template(
            "flake_issue",
            issue=issue,
            is_bot_authored=is_bot_authored,
            max_rows=max_rows,
            advice=advice,
            format_sparkline=_format_sparkline,
            format_lost_time=_format_lost_time,
            Link=Link,
        )

    return f"{issue.fix_status}\n\n{render_within_size_limit(render_draft, _MAX_ROWS)}".lstrip()


def _format_sparkline(weeks: Sequence[FailureRate]) -> str:
    """Return one bar per week. The lowest bar is reserved for a week without a failure."""
    worst = max(week.fraction for week in weeks) or 1
    return "".join(_BARS[ceil(week.fraction / worst * (len(_BARS) - 1))] if week.run_count else "·" for week in weeks)


def _format_lost_time(seconds: int) -> str:
    return format_count(ceil(seconds / 60), "minute") if seconds < 7200 else f"{seconds / 3600:,.0f} hours"

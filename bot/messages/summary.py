"""Renders the issue that summarizes a repository's past runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.failure import Failure
from bot.messages.durations import format_duration
from bot.messages.markdown import render_markdown_template, render_marker

SUMMARY_ISSUE_TITLE = "flakebot: what the last 30 days of CI show"
SUMMARY_ISSUE_MARKER = render_marker("summary")


@dataclass(frozen=True)
class FlakeCost:
    failure: Failure
    issue_number: int | None
    failure_count: int
    recovered_count: int
    pull_request_count: int
    lost_seconds: int

    @property
    def formatted_duration(self) -> str:
        return format_duration(self.lost_seconds)


def render_summary_issue(costs: Sequence[FlakeCost], run_count: int, imported_count: int) -> str:
    text = render_markdown_template("summary", costs=costs, run_count=run_count, imported_count=imported_count)
    return f"{SUMMARY_ISSUE_MARKER}\n{text}"

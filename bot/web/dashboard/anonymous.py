"""Removes the service's errors and the repository's settings from the data of an anonymous request."""

from dataclasses import replace

from bot.analytics.activity import ActivityEvent
from bot.analytics.pagination import Page
from bot.analytics.repositories import RepositoryStatus
from bot.analytics.run_views import RunView
from bot.analytics.timeline import Timeline


def redact_repository_status(status: RepositoryStatus) -> RepositoryStatus:
    return replace(status, is_dry_run=None, publishes_check=None, rate_limited_until=None, settings_errors=[])


def redact_events(events: Page[ActivityEvent]) -> Page[ActivityEvent]:
    """Remove every reason, since one may quote an error or a setting."""
    return replace(events, items=[replace(event, reason="") for event in events.items])


def redact_timeline(timeline: Timeline) -> Timeline:
    return replace(
        timeline,
        pull_request=timeline.pull_request and replace(timeline.pull_request, comment_skip_reason=None),
        build_errors={},
        tasks=[],
        runs=replace(timeline.runs, items=[_redact_run(run) for run in timeline.runs.items]),
        events=timeline.events and redact_events(timeline.events),
    )


def _redact_run(run: RunView) -> RunView:
    return replace(run, jobs=[replace(job, remark=None) for job in run.jobs], retry_skip_reason=None)

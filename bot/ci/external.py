"""Helpers for the providers other than GitHub Actions."""

from dataclasses import replace

from bot.domain.ci import BuildReference, JobInfo
from bot.domain.failure import Failure, ParseResult


def convert_build_to_job(build: BuildReference) -> JobInfo:
    """Return the single job that represents a finished `build` whose stages are unknown."""
    return JobInfo(
        external_id=f"{build.id}/",
        name=build.name,
        attempt=build.attempt,
        conclusion=build.conclusion or "",
        url=build.url,
        finished_at=build.reported_at,
        duration_seconds=max(0, int((build.reported_at - build.started_at).total_seconds())),
    )


def mark_private(result: ParseResult) -> ParseResult:
    """Mark the failures of `result` as output that the repository's readers may not be allowed to see."""
    return replace(result, failures=tuple(map(_mark_failure_private, result.failures)))


def _mark_failure_private(failure: Failure) -> Failure:
    return replace(failure, private=True, logged=failure.logged and replace(failure.logged, private=True, logged=None))

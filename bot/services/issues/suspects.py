"""Fetches the commits that may have raised a failure group's rate."""

from datetime import UTC, datetime, time

from bot.db.models.failures import FailureGroup, SuspectRange
from bot.db.queries.occurrences import find_onset_commit_range
from bot.diagnosis.onset import Onset
from bot.diagnosis.summary import Diagnosis
from bot.domain.failure import Failure
from bot.github.errors import GitHubClientError
from bot.parsing.source_files import find_test_file
from bot.services.context import RepositoryContext

MAX_SUSPECT_FRAMES = 5


def sync_suspect_commits(
    context: RepositoryContext, failure_group: FailureGroup, diagnosis: Diagnosis, onset: Onset
) -> None:
    """Store the suspect commits of `onset`: once, and again when the failure first occurs on the default branch."""
    start_commit, end_commit = find_onset_commit_range(
        context.session,
        failure_group,
        branch=context.repository.default_branch,
        job_key=diagnosis.time_series.failed_jobs[0].job_key,
        start=datetime.combine(onset.earliest_day, time(), UTC),
        first_failed_at=onset.first_failed_at,
    )
    stored_range = context.session.get(SuspectRange, failure_group.id)
    is_current = stored_range and (stored_range.day, stored_range.end_commit) == (onset.day, end_commit)
    if not start_commit or not end_commit or start_commit == end_commit or is_current:
        return
    suspect_range = SuspectRange(
        failure_group_id=failure_group.id,
        day=onset.day,
        start_commit=start_commit,
        end_commit=end_commit,
        commits=_fetch_suspect_commits(context, diagnosis.failure, start_commit, end_commit),
    )
    with context.transaction(lock=False):
        context.session.merge(suspect_range)


def _fetch_suspect_commits(
    context: RepositoryContext, failure: Failure, start_commit: str, end_commit: str
) -> list[list[str]] | None:
    """Return the id and subject of each commit that changes the test or its frames, or None if that is unknown."""
    try:
        paths = context.github.contents.fetch_file_paths(end_commit)
        locations = [failure, *(Failure(file=frame.path) for frame in failure.frames[-MAX_SUSPECT_FRAMES:])]
        files = sorted({file for location in locations if (file := find_test_file(location, paths))})
        commits = (
            context.github.commits.fetch_commits_changing_paths(files, start_commit, end_commit) if files else None
        )
    except GitHubClientError:  # A force-push has removed the commits.
        return None
    return None if commits is None else [[suspect.commit, suspect.subject] for suspect in commits]

"""The test reports among the artifacts of an Actions run. GitHub does not record which job uploaded an artifact."""

import io
import re
from contextlib import suppress
from datetime import timedelta

from bot.ci.external import mark_private
from bot.domain.ci import JobReference
from bot.domain.failure import ParseError, ParseResult
from bot.github.actions import ActionsApi
from bot.github.errors import GitHubNotFoundError
from bot.github.payloads import Artifact
from bot.parsing.files import parse_file
from bot.parsing.merging import merge_reports_into_log

MAX_ARTIFACT_BYTES = 50 * 1024 * 1024
MAX_ARTIFACT_COUNT = 3
MAX_OPTIONAL_REPORT_COUNT = 5  # In a run with more reports, a job whose log is sufficient gets no download.
CLOCK_SKEW = timedelta(seconds=30)
_REPORT_NAME = re.compile(r"test|unit|report|result|surefire|trx|\.xml$", re.IGNORECASE)


def merge_artifact_reports(
    api: ActionsApi, job: JobReference, log: ParseResult, uploaded_names: set[str]
) -> ParseResult:
    """Merge the test reports that `job` uploaded into `log`.

    A report that may belong to another job can add detail to the log's failures, but no new failure.
    """
    if (log.complete and not uploaded_names) or (api.is_rate_limit_low and _is_sufficient(log)):
        return log
    candidates = [
        artifact for artifact in api.fetch_artifacts(int(job.run.external_id)) if _is_candidate_report(job, artifact)
    ]
    if len(candidates) > MAX_OPTIONAL_REPORT_COUNT and _is_sufficient(log):
        return log
    own_artifacts = [artifact for artifact in candidates if artifact.name in uploaded_names]
    if not own_artifacts and candidates and not log.complete and _is_only_failed_job(api, job):
        own_artifacts = candidates
    if not own_artifacts and (log.complete or len(candidates) > MAX_ARTIFACT_COUNT):
        return log
    reports = [
        report
        for artifact in (own_artifacts or candidates)[:MAX_ARTIFACT_COUNT]
        for report in _fetch_reports(api, artifact)
    ]
    if not reports:
        return log
    return merge_reports_into_log(log, reports, reports_belong_to_job=0 < len(own_artifacts) <= MAX_ARTIFACT_COUNT)


def _is_sufficient(log: ParseResult) -> bool:
    """Return whether `log` lists every failure, each with the location that its signature needs."""
    return log.complete and all(failure.frames or failure.statement for failure in log.failures)


def _is_candidate_report(job: JobReference, artifact: Artifact) -> bool:
    started_at = job.finished_at - timedelta(seconds=job.duration_seconds)
    is_concurrent = (
        artifact.created_at is not None and started_at <= artifact.created_at <= job.finished_at + CLOCK_SKEW
    )
    return is_concurrent and artifact.size_in_bytes <= MAX_ARTIFACT_BYTES and bool(_REPORT_NAME.search(artifact.name))


def _is_only_failed_job(api: ActionsApi, job: JobReference) -> bool:
    run_jobs = api.fetch_jobs(int(job.run.external_id), job.run.attempt)
    return all(other.conclusion in ("success", "skipped") for other in run_jobs if str(other.id) != job.external_id)


def _fetch_reports(api: ActionsApi, artifact: Artifact) -> list[ParseResult]:
    """Parse `artifact` as private output: Actions masks secrets in logs, but not in artifacts."""
    with suppress(GitHubNotFoundError, ParseError):
        return [mark_private(parse_file(artifact.name, io.BytesIO(b"".join(api.download_artifact(artifact.id)))))]
    return []

"""Calls to a run's CI provider. Converts stored rows to the provider's arguments, and adds uploaded output."""

from dataclasses import replace
from operator import attrgetter

from bot.ci.external import mark_private
from bot.ci.uploads import is_check_covered
from bot.db.models.builds import Build, Upload
from bot.db.models.runs import Job, Run
from bot.db.queries.builds import find_run_build, list_commit_uploads
from bot.domain.ci import BuildReference, JobReference, RunReference
from bot.domain.failure import ParseResult
from bot.domain.serialization import PARSE_RESULT_ADAPTER
from bot.parsing.merging import combine_parse_results, merge_reports_into_log
from bot.services.context import RepositoryContext


def fetch_job_output(context: RepositoryContext, job: Job, omitted_step_titles: tuple[str, ...] = ()) -> ParseResult:
    """Fetch and parse the output of `job`, without the steps whose log headers match `omitted_step_titles`.

    Uploads replace the text of a check run. For an Actions job they only complete the log.
    """
    build = find_run_build(context.session, job.run, job.attempt)
    if build and not build.provider_path and (uploaded := _load_build_uploads(context, build)):
        return uploaded
    patterns = context.settings.custom_infrastructure_patterns
    reference = replace(_build_job_reference(context, job), omitted_step_titles=omitted_step_titles)
    result = context.get_provider(job.run).fetch_job_output(reference, patterns)
    if build or result.complete or not job.failed:
        return result
    return merge_reports_into_log(result, _load_job_uploads(context, job), reports_belong_to_job=True)


def rerun_jobs(context: RepositoryContext, run: Run, job: Job | None = None) -> None:
    """Re-run `job`, or else the failed jobs of `run`. Raise `RerunRefusedError` if the provider refuses."""
    job_reference = _build_job_reference(context, job) if job else None
    context.get_provider(run).rerun_jobs(_build_run_reference(context, run, run.attempt), job_reference)


def convert_build_to_reference(build: Build) -> BuildReference:
    return BuildReference(
        id=build.id,
        name=build.name,
        commit=build.commit,
        url=build.url,
        attempt=build.attempt,
        conclusion=build.conclusion,
        started_at=build.started_at,
        reported_at=build.reported_at,
        check_run_id=build.serial if build.is_check else None,
        fetch_error=build.fetch_error,
    )


def _build_run_reference(context: RepositoryContext, run: Run, attempt: int) -> RunReference:
    build = find_run_build(context.session, run, attempt)
    return RunReference(run.external_id, attempt, convert_build_to_reference(build) if build else None)


def _build_job_reference(context: RepositoryContext, job: Job) -> JobReference:
    run = _build_run_reference(context, job.run, job.attempt)
    return JobReference(run, job.external_id, job.name, job.conclusion, job.finished_at, job.duration_seconds)


def _load_job_uploads(context: RepositoryContext, job: Job) -> list[ParseResult]:
    """Load the results that the Actions job `job` uploaded."""
    return [
        mark_private(_parse_upload(upload))
        for upload in list_commit_uploads(context.session, job.repository_id, job.run.commit)
        if (upload.attempt, upload.name.lower()) == (job.attempt, job.name.lower())
        and upload.url.endswith(f"/runs/{job.run.external_id}")
    ]


def _load_build_uploads(context: RepositoryContext, build: Build) -> ParseResult | None:
    """Combine the uploads of the last attempt of each job of `build`. Return None if it has no uploads."""
    commit_uploads = list_commit_uploads(context.session, build.repository_id, build.commit)
    uploads = sorted((upload for upload in commit_uploads if upload.build_id == build.id), key=attrgetter("attempt"))
    last_attempts = {upload.job: upload.attempt_key for upload in uploads}
    uploads = [upload for upload in uploads if last_attempts[upload.job] == upload.attempt_key]
    if not uploads:
        return None
    result = combine_parse_results(list(map(_parse_upload, uploads)))
    is_covered = all(
        is_check_covered(build.name, upload.job, last_attempts, is_explicit=bool(upload.check_name))
        for upload in uploads
    )
    return mark_private(replace(result, complete=result.complete and is_covered))


def _parse_upload(upload: Upload) -> ParseResult:
    return PARSE_RESULT_ADAPTER.validate_json(upload.parse_result)

"""Assigns uploads to builds. An upload without a check becomes a build of its own."""

from datetime import timedelta

from bot.ci.uploads import is_actions_url, is_check_of_job, is_same_build_url
from bot.db.models.builds import Build, Upload
from bot.db.queries.builds import list_commit_uploads
from bot.domain.serialization import PARSE_RESULT_ADAPTER
from bot.services.context import RepositoryContext
from bot.services.ingestion.builds.attempts import remove_build_jobs
from bot.services.ingestion.builds.events import list_commit_builds
from bot.services.ingestion.builds.origins import find_or_fetch_pull_request

CLOCK_SKEW = timedelta(seconds=2)


def assign_uploads_to_builds(context: RepositoryContext, commit: str) -> None:
    """Assign each upload of `commit` to its build. Uploads from Actions jobs are merged with their logs instead."""
    if not (uploads := list_commit_uploads(context.session, context.repository.id, commit)):
        return
    for number in {upload.pull_number for upload in uploads if upload.pull_number and not upload.build_id}:
        find_or_fetch_pull_request(context, number)
    with context.transaction():
        builds = list_commit_builds(context, commit)
        uploads = list_commit_uploads(context.session, context.repository.id, commit)
        for upload in uploads:
            if not is_actions_url(upload.url):
                _assign_upload(context, upload, uploads, builds)


def _list_matching_builds(upload: Upload, builds: list[Build]) -> list[Build]:
    """List the attempts of the check of the uploading job, or else of its pipeline's check."""
    checks = [build for build in builds if build.source != Build.UPLOAD]
    if upload.check_name:
        return [build for build in checks if build.name.lower() == upload.check_name.lower()]
    job_checks = [build for build in checks if is_check_of_job(build.name, upload.job)]
    return job_checks or [build for build in checks if is_same_build_url(upload.url, build.url)]


def _assign_upload(context: RepositoryContext, upload: Upload, uploads: list[Upload], builds: list[Build]) -> None:
    assigned_build = next((build for build in builds if build.id == upload.build_id), None)
    if assigned_build and assigned_build.source != Build.UPLOAD:
        return
    candidates = _list_matching_builds(upload, builds)
    if not candidates and not assigned_build:
        _assign_to_upload_build(context, upload, builds)
    elif check := _find_upload_attempt(upload, candidates, uploads):
        if assigned_build:
            remove_build_jobs(context, assigned_build, remove_attempt=True)
            context.session.delete(assigned_build)
            builds.remove(assigned_build)
        _attach_upload(context, upload, check)


def _find_upload_attempt(upload: Upload, candidates: list[Build], uploads: list[Upload]) -> Build | None:
    """Find the attempt that was running when `upload` arrived, or else the last. None if its event is pending."""
    used_build_ids = {
        other.build_id for other in uploads if other.job == upload.job and other.attempt_key != upload.attempt_key
    }
    for build in candidates:
        if not build.conclusion or (
            upload.received_at <= build.reported_at + CLOCK_SKEW and build.id not in used_build_ids
        ):
            return build
    if not candidates or candidates[-1].id in used_build_ids:
        return None
    is_own_attempt = (
        is_same_build_url(upload.url, candidates[-1].url) if upload.url else upload.attempt <= len(candidates)
    )
    return candidates[-1] if is_own_attempt else None


def _assign_to_upload_build(context: RepositoryContext, upload: Upload, builds: list[Build]) -> None:
    result = PARSE_RESULT_ADAPTER.validate_json(upload.parse_result)
    failed = any(not failure.passed_on_retry for failure in result.failures) and not result.gated
    if not failed and not result.complete:  # The job's conclusion is unknown.
        return
    upload_builds = (build for build in builds if build.source == Build.UPLOAD and build.name == upload.name)
    if not (build := next((build for build in upload_builds if (build.url, build.serial) == upload.attempt_key), None)):
        builds.append(build := _create_upload_build(context, upload))
    build.conclusion = "failure" if failed or build.conclusion == "failure" else "success"
    _attach_upload(context, upload, build)


def _create_upload_build(context: RepositoryContext, upload: Upload) -> Build:
    build = Build(
        repository_id=upload.repository_id,
        commit=upload.commit,
        name=upload.name,
        source=Build.UPLOAD,
        serial=upload.attempt,
        url=upload.url,
        branch="" if upload.pull_number else upload.branch,
        started_at=upload.received_at,
        reported_at=upload.received_at,
    )
    context.session.add(build)
    context.session.flush()
    return build


def _attach_upload(context: RepositoryContext, upload: Upload, build: Build) -> None:
    """Attach `upload` to `build`, which is then recorded again unless its provider's API supplies the output."""
    upload.build_id = build.id
    if not build.provider_path:
        remove_build_jobs(context, build, remove_attempt=False)
        build.version += 1

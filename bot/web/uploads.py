"""Receives the parse results of `flakebot upload`."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, ValidationError

from bot import clock
from bot.db.engine import Session
from bot.db.models.base import ColumnValues
from bot.db.models.builds import Upload
from bot.db.queries.uploads import count_commit_uploads, insert_upload
from bot.domain.failure import MAX_FAILURES, ParseResult
from bot.domain.serialization import PARSE_RESULT_ADAPTER
from bot.domain.text import sanitize_json
from bot.domain.uploads import MAX_UPLOAD_BYTES
from bot.parsing.redaction import redact_failure, redact_secrets
from bot.services.context import RepositoryContext
from bot.services.runtime import Runtime
from bot.tasks.types import TaskType
from bot.web.ci_auth import abort_with_json_error, authenticate_ci_request

MAX_UPLOADS_PER_COMMIT = 1000

NameField = Annotated[str, Field(max_length=255, pattern=r"^[^\x00-\x1f]*$"), AfterValidator(redact_secrets)]


class UploadRequest(BaseModel):
    """The request body of `/api/uploads`. The aliases are its public keys."""

    commit: str = Field(alias="commit", pattern=r"^[0-9a-f]{40}$")
    job: NameField = Field(alias="job", min_length=1)
    check_name: NameField = Field("", alias="check_name")
    url: HttpUrl | None = Field(None, alias="url")
    branch: NameField = Field("", alias="branch")
    pull_number: int | None = Field(None, alias="pull_number", gt=0, lt=2**31)
    attempt: int = Field(1, alias="attempt", gt=0, lt=2**63)
    parse_result: ParseResult = Field(alias="reading")


def create_uploads_blueprint(runtime: Runtime, notify_workers: Callable[[], None]) -> Blueprint:
    blueprint = Blueprint("uploads", __name__)

    @blueprint.post("/api/uploads")
    def receive_upload() -> ResponseReturnValue:
        with runtime.session_factory() as session:
            context = RepositoryContext(runtime, session, authenticate_ci_request(runtime, session))
            upload = _parse_request()
            with context.transaction(lock=False):
                if is_stored := _store_upload(session, context.repository.id, upload):
                    context.enqueue_task(TaskType.BUILD, upload.commit)
        notify_workers()
        return {"stored": is_stored}, 202

    return blueprint


def _parse_request() -> UploadRequest:
    if (request.content_length or 0) > MAX_UPLOAD_BYTES:
        abort_with_json_error(413, f"an upload may be {MAX_UPLOAD_BYTES >> 20} MB at most")
    request.max_content_length = MAX_UPLOAD_BYTES
    try:
        upload = UploadRequest.model_validate_json(sanitize_json(request.get_data(as_text=True)))
    except ValidationError as error:
        first_error = error.errors()[0]
        abort_with_json_error(400, f"{'.'.join(map(str, first_error['loc'])) or 'the upload'}: {first_error['msg']}")
    if len(upload.parse_result.failures) > MAX_FAILURES:
        abort_with_json_error(413, f"an upload may hold {MAX_FAILURES} failures at most")
    return upload


def _store_upload(session: Session, repository_id: int, upload: UploadRequest) -> bool:
    """Store `upload` with its secrets redacted. Return False if it is a duplicate."""
    if count_commit_uploads(session, repository_id, upload.commit) >= MAX_UPLOADS_PER_COMMIT:
        abort_with_json_error(429, f"a commit may have {MAX_UPLOADS_PER_COMMIT} uploads at most")
    redacted = replace(upload.parse_result, failures=tuple(map(redact_failure, upload.parse_result.failures)))
    url, parse_result = redact_secrets(str(upload.url or "")), PARSE_RESULT_ADAPTER.dump_json(redacted).decode()
    # Digests are stored, so the keys and their order must not change.
    hashed_fields = {
        "commit": upload.commit,
        "job": upload.job,
        "check_name": upload.check_name,
        "url": url,
        "branch": upload.branch,
        "pull_number": upload.pull_number,
        "attempt": upload.attempt,
        "repository_id": repository_id,
        "reading": parse_result,
    }
    values: ColumnValues = {
        Upload.repository_id: repository_id,
        Upload.commit: upload.commit,
        Upload.job: upload.job,
        Upload.check_name: upload.check_name,
        Upload.url: url,
        Upload.branch: upload.branch,
        Upload.pull_number: upload.pull_number,
        Upload.attempt: upload.attempt,
        Upload.parse_result: parse_result,
        Upload.digest: hashlib.sha256(repr(hashed_fields).encode()).hexdigest(),
        Upload.received_at: clock.now(),
    }
    return insert_upload(session, values)

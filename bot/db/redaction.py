"""Queries for the redaction of text that was stored before schema 0002."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum

from sqlalchemy import ColumnElement, Text, select, type_coerce, union, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from bot.db.models.builds import Upload
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.issues import Issue, OutboxComment
from bot.db.models.pull_requests import StickyComment
from bot.db.models.repositories import Activity, Repository
from bot.db.models.runs import Job, Run
from bot.domain.ci import ACTIONS_PROVIDER_NAME
from bot.domain.failure import Failure
from bot.domain.serialization import PARSE_RESULT_ADAPTER
from bot.parsing.redaction import redact_failure, redact_secrets
from bot.signatures.signature import compute_signature


class RedactionStage(StrEnum):
    """The values of `Repository.redaction_stage`, in order."""

    STORED_TEXT = "stored_text"  # Apply the current redaction rules.
    JOB_LOGS = "job_logs"  # Find out which text the logs have.
    COMMENTS = "comments"  # Rewrite what was published.
    MASKS = "masks"  # Delete the values that the logs mask.


def redact_stored_text(session: Session) -> None:
    """Apply the current redaction rules in each repository that awaits it.

    This precedes the start of the service, so that no failure is matched against an example redacted by older rules.
    """
    for repository in session.scalars(select(Repository).filter_by(redaction_stage=RedactionStage.STORED_TEXT)).all():
        rewrite_stored_text(session, repository.id, redact_failure, redact_secrets)
        uploads = (
            select(Upload).filter_by(repository_id=repository.id).where(Upload.parse_result.contains('"failures"'))
        )
        for upload in session.scalars(uploads):
            result = PARSE_RESULT_ADAPTER.validate_json(upload.parse_result)
            if (failures := tuple(map(redact_failure, result.failures))) != result.failures:
                upload.parse_result = PARSE_RESULT_ADAPTER.dump_json(replace(result, failures=failures)).decode()
        repository.redaction_stage = RedactionStage.JOB_LOGS
        session.flush()


def rewrite_stored_text(
    session: Session,
    repository_id: int,
    rewrite_failure: Callable[[Failure], Failure],
    rewrite_text: Callable[[str], str],
) -> None:
    """Rewrite a repository's failures and the text derived from them. Signature ids stay, as comments cite them."""
    for group in session.scalars(select(FailureGroup).filter_by(repository_id=repository_id)).all():
        if (example := rewrite_failure(group.example)) != group.example:
            signature = compute_signature(example)
            group.example, group.test_key = example, signature.key if signature else group.test_key
    occurrences = select(Occurrence.id, Occurrence.failure).join(Job).where(Job.repository_id == repository_id)
    changes = [
        {"id": occurrence_id, "failure": rewritten}
        for occurrence_id, failure in session.execute(occurrences.execution_options(yield_per=1000))
        if (rewritten := rewrite_failure(failure)) != failure
    ]
    if changes:
        session.execute(update(Occurrence), changes)
    for activity in session.scalars(select(Activity).filter_by(repository_id=repository_id)):
        activity.reason = rewrite_text(activity.reason)
    for issue in session.scalars(select(Issue).filter_by(repository_id=repository_id)):
        issue.title = rewrite_text(issue.title)
        issue.labelled_text = issue.labelled_text and list(map(redact_secrets, issue.labelled_text))
    for comment in session.scalars(select(OutboxComment).join(Issue).where(Issue.repository_id == repository_id)):
        comment.text = comment.text and rewrite_text(comment.text)


def list_jobs_with_private_output(session: Session, repository_id: int, below_id: int | None, limit: int) -> list[Job]:
    """List the Actions jobs that have a private failure, newest first."""
    has_private_output = Job.occurrences.any(_is_private(Occurrence.failure))
    jobs = select(Job).filter_by(repository_id=repository_id).join(Run).where(Run.provider == ACTIONS_PROVIDER_NAME)
    jobs = jobs.where(Job.id < below_id) if below_id else jobs
    return list(session.scalars(jobs.where(has_private_output).order_by(Job.id.desc()).limit(limit)))


def list_thread_numbers(session: Session, repository_id: int, below_number: int | None, limit: int) -> list[int]:
    """List the issues and pull requests on which the bot may have written, newest first."""
    number = union(
        select(StickyComment.number).filter_by(repository_id=repository_id),
        select(Issue.number).filter_by(repository_id=repository_id).where(Issue.state != "gone"),
        select(Activity.pull_number).filter_by(repository_id=repository_id),
    ).subquery().c.number  # fmt: skip
    is_pending = number < below_number if below_number else number.is_not(None)
    return list(session.scalars(select(number).where(is_pending).order_by(number.desc()).limit(limit)))


def list_quotable_failures(session: Session, repository_id: int, numbers: Sequence[int]) -> list[Failure]:
    """List the failures that the threads `numbers` may quote: their own occurrences, and every group's example."""
    occurrences = select(Occurrence.failure).join(Job).join(Run).where(Job.repository_id == repository_id)
    groups = select(FailureGroup.id).join(Issue).where(Issue.repository_id == repository_id, Issue.number.in_(numbers))
    occurrences = occurrences.where(Run.pull_number.in_(numbers) | Occurrence.failure_group_id.in_(groups))
    examples = select(FailureGroup.example).filter_by(repository_id=repository_id)
    return [*session.scalars(examples), *session.scalars(occurrences.distinct())]


def _is_private(column: InstrumentedAttribute[Failure]) -> ColumnElement[bool]:
    return type_coerce(column, Text).contains('"private":true')
